"""Changing what a job in the queue asks for."""

import re
from dataclasses import dataclass, replace

from negotiator.config.knobs import INT_MAX
from negotiator.errors import NegotiatorError
from negotiator.expr import ClassAd
from negotiator.model import attributes as attr
from negotiator.model.jobs import JobStatus, time_limit
from negotiator.model.layouts import layouts_of, write_layouts
from negotiator.model.text import duration
from negotiator.policy.policy import Policy
from negotiator.pools.local.jobs import EDITED_VARIABLES, Job
from negotiator.submit.arguments import SCRIPT_DIALECT, declared_environment
from negotiator.submit.job_limits import MAX_MEMORY, limited_memory, limited_time, limits_in
from negotiator.submit.submission import Texts, literal

#: The clause that a request for GPUs has put in a job's `Requirements`.
_GPU_CLAUSE = re.compile(
    r"(?:TARGET\.GPUs|countMatches\(MY\.RequireGPUs, ?TARGET\.AvailableGPUs\)) >= RequestGPUs",
    re.IGNORECASE,
)
_UNSET = "undefined"
_MEMORY_PER_UNIT = ("SLURM_MEM_PER_CPU", "SLURM_MEM_PER_GPU")


@dataclass(frozen=True, slots=True)
class Edit:
    """The new requests of some jobs. None leaves one as it is."""

    cpus: int | None = None
    #: MiB.
    memory: int | None = None
    gpus: int | None = None
    #: Seconds: the new limit, with 0 for none, or what to add to each job's own.
    time: int | None = None
    more_time: int | None = None

    def __post_init__(self) -> None:
        for name, least in (("cpus", 1), ("memory", 1), ("gpus", 0), ("time", 0), ("more_time", 1)):
            amount = getattr(self, name)
            if amount is not None and not (type(amount) is int and least <= amount <= INT_MAX):
                raise NegotiatorError(f"{name} must be a whole number from {least} to {INT_MAX:,}")

    @property
    def amounts(self) -> dict[str, int]:
        """What it sets of a slot's resources, by their names."""
        given = {"Cpus": self.cpus, "Memory": self.memory, "GPUs": self.gpus}
        return {resource: amount for resource, amount in given.items() if amount is not None}


@dataclass(frozen=True, slots=True)
class Editor:
    """Applies one edit to jobs, as far as its author may. An administrator may pass a maximum."""

    edit: Edit
    policy: Policy
    administrator: bool
    now: float

    def edited(self, job: Job) -> Job:
        """Return the job with its new requests, or refuse."""
        try:
            if job.status == JobStatus.RUNNING:
                return self._running(job)
            ad = job.ad()
            texts = self._amounts(ad) if self.edit.amounts else {}
            if variables := _variables(ad, self.edit):
                pairs = (job.edited_variables() | variables).items()
                texts[EDITED_VARIABLES] = literal(" ".join(f"{n}={v or ''}" for n, v in pairs))
            if (seconds := self._seconds(time_limit(ad))) is not None:
                texts |= _time_attributes(ad, seconds)
            if not self.administrator:
                self._require_within_maxima(job.with_texts(texts).ad(), seconds)
            return job.with_texts(texts)
        except NegotiatorError as error:
            raise NegotiatorError(f"cannot edit job {job.id}: {error.cause}") from None

    def _running(self, job: Job) -> Job:
        """Return a running job with its new time limit, also in its lease, which backfill reads."""
        assert job.run is not None
        ad, lease = job.ad(), job.run.lease
        before, elapsed = lease.time_limit(ad), self.now - lease.start
        if self.edit.amounts or (seconds := self._seconds(before)) is None:
            raise NegotiatorError("it is running, so only its time can change; hold it first")
        if before and not (self.administrator or 0 < seconds <= before):
            raise NegotiatorError("only an administrator may extend a running job")
        if 0 < min(seconds or INT_MAX, before or INT_MAX) <= elapsed:
            raise NegotiatorError(f"it has run for {duration(elapsed)}, so its time is up by then")
        run = job.run._replace(lease=lease._replace(seconds=seconds))
        return job.with_texts(_time_attributes(ad, seconds))._replace(run=run)

    def _seconds(self, before: float | None) -> float | None:
        if self.edit.more_time is None:
            return self.edit.time
        if before is None:
            raise NegotiatorError("it has no time limit to add to")
        return before + self.edit.more_time

    def _require_within_maxima(self, job: ClassAd, seconds: float | None) -> None:
        limits = limits_in(job.string(attr.QUEUE), self.policy)
        if seconds == 0 and limits.time.most:
            raise NegotiatorError(f"it needs a time limit of at most {duration(limits.time.most)}")
        if seconds:
            limited_time(job, limits.time)
        if self.edit.memory:
            limited_memory(job, limits.memory)

    def _amounts(self, job: ClassAd) -> Texts:
        edit = self.edit
        texts = {attr.REQUEST.spelling(name): str(n) for name, n in edit.amounts.items()}
        if edit.memory:
            texts |= {"MemoryLimit": "RequestMemory"}
            texts |= {MAX_MEMORY: _UNSET} if MAX_MEMORY in job else {}
        if "ResourceRequest" in job:
            texts["ResourceRequest"] = _UNSET
        if layouts_of(job):
            texts[attr.spelling(attr.LAYOUTS)] = self._layout(job)
        elif edit.gpus is not None:
            texts["Requirements"] = _requirements(job, edit.gpus)
        return texts

    def _layout(self, job: ClassAd) -> str:
        """Return the layout of a job on one host, as a single unit of the new amounts."""
        (layout, *alternatives), hosts = layouts_of(job), len(self.policy.hosts)
        (part, *others) = layout.parts
        if alternatives or others or (part.count > 1 and (hosts > 1 or part.apart is not None)):
            raise NegotiatorError("its request has several parts, so only its time can change")
        each = {name: n for name, n in (layout.least() | self.edit.amounts).items() if n}
        whole = replace(part, count=1, each=each, per_host={})
        return write_layouts([replace(layout, parts=(whole,))]).text


def _time_attributes(job: ClassAd, seconds: float) -> Texts:
    texts = {attr.spelling(attr.JOB_DURATION): _UNSET} if attr.JOB_DURATION in job else {}
    return texts | {attr.spelling(attr.TIME_LIMIT): repr(seconds) if seconds else _UNSET}


def _requirements(job: ClassAd, gpus: int) -> str:
    """Return `Requirements` with a clause on GPUs just if the job wants some."""
    own = job.attributes[attr.REQUIREMENTS].text if attr.REQUIREMENTS in job else "true"
    if not gpus:
        return _GPU_CLAUSE.sub("true", own)
    if _GPU_CLAUSE.search(own):
        return own
    suitable = "countMatches(MY.RequireGPUs, TARGET.AvailableGPUs)"
    return f"({own}) && ({suitable if 'RequireGPUs' in job else 'TARGET.GPUs'} >= RequestGPUs)"


def _variables(job: ClassAd, edit: Edit) -> dict[str, int | None]:
    """Return the new values of the variables that tell a script what it asked for."""
    dialect, changes = job.string(SCRIPT_DIALECT), dict[str, int | None]()
    declared = declared_environment(job) if dialect and edit.amounts else {}
    if dialect == "PBS" and edit.cpus and declared.get("NCPUS", "1") != "1":
        changes = dict.fromkeys(("NCPUS", "OMP_NUM_THREADS"), edit.cpus)
    elif dialect == "SBATCH":
        if edit.cpus:
            tasks = int(text) if (text := declared.get("SLURM_NTASKS", "")).isdecimal() else 1
            if not tasks or edit.cpus % tasks:
                raise NegotiatorError(f"its {tasks} tasks cannot share {edit.cpus} cores evenly")
            changes |= {"SLURM_CPUS_PER_TASK": edit.cpus // tasks, "SLURM_CPUS_PER_GPU": None}
        # Its memory does not follow its cores or GPUs, so only the total is still true.
        if edit.memory or declared.keys() & _MEMORY_PER_UNIT:
            changes |= dict.fromkeys(_MEMORY_PER_UNIT)
            changes["SLURM_MEM_PER_NODE"] = edit.memory or int(job.number("requestmemory", 0))
        if edit.gpus is not None:
            changes |= dict.fromkeys(f"SLURM_GPUS_PER_{of}" for of in ("NODE", "SOCKET", "TASK"))
            changes["SLURM_GPUS"] = edit.gpus or None
    return changes
