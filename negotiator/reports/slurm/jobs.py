"""A job's ad as Slurm would see it: its id, state, reason, times and amounts."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property
from itertools import groupby
from pathlib import PurePosixPath

from negotiator.errors import NegotiatorError
from negotiator.expr import ClassAd
from negotiator.model.ads import number, string
from negotiator.model.jobs import ATTACHED, NO_QUEUE, JobId, JobStatus, time_limit
from negotiator.pools.local.jobs import LIMIT_EXCEEDED
from negotiator.pools.local.runfiles import HoldCode
from negotiator.reports.slurm import text
from negotiator.submit.arguments import IS_ARRAY, SCRIPT_FILE
from negotiator.submit.job_ids import task_number

#: All that is read of a job, but for its files. The waiting tasks of an array agree in these.
ATTRIBUTES = (
    *("ClusterId", "TotalSubmitProcs", IS_ARRAY, "JobBatchName", "Comment", "Owner", "AcctGroup"),
    *("ProjectName", "Queue", "JobPrio", "Cmd", SCRIPT_FILE, "Iwd", ATTACHED, "ConcurrencyLimits"),
    *("JobStatus", "WaitingFor", "HoldReasonCode", "AfterJobs", "RemoteHost"),
    *("QDate", "JobCurrentStartDate", "EnteredCurrentStatus", "NumJobStarts", "LastRemoteHost"),
    *("AllowedExecuteDuration", "AllowedJobDuration", "RequestCpus", "CpusProvisioned"),
    *("RequestMemory", "RequestGPUs", "RequestDisk", "ResidentSetSize", "RemoteUserCpu"),
    *("RemoteSysCpu", "ExitCode", "ExitBySignal", "ExitSignal", "JobSuccessExitCode"),
    LIMIT_EXCEEDED,
)


class State(StrEnum):
    """The states that our jobs can have, with Slurm's short names, in Slurm's order."""

    PENDING = "PD"
    RUNNING = "R"
    SUSPENDED = "S"
    COMPLETING = "CG"
    COMPLETED = "CD"
    CANCELLED = "CA"
    FAILED = "F"
    TIMEOUT = "TO"
    OUT_OF_MEMORY = "OOM"


ACTIVE = frozenset({State.PENDING, State.RUNNING, State.SUSPENDED, State.COMPLETING})
#: Slurm's other states, which may be asked for.
_NEVER_HAD = (
    "BF BOOT_FAIL CF CONFIGURING DL DEADLINE NF NODE_FAIL PR PREEMPTED RD RESV_DEL_HOLD RF "
    "REQUEUE_FED RH REQUEUE_HOLD RQ REQUEUED RS RESIZING RV REVOKED SI SIGNALING SE SPECIAL_EXIT "
    "SO STAGE_OUT ST STOPPED"
)
_AT_LIMITS = {"time": State.TIMEOUT, "memory": State.OUT_OF_MEMORY}
_FAILURES = {State.TIMEOUT: "TimeLimit", State.OUT_OF_MEMORY: "OutOfMemory"}
#: By how `q` begins its few words for why a job waits. Any other means `Resources`.
_PENDING = {
    "never": "BadConstraints",
    "fair share": "Priority",
    "reserved for": "Priority",
    "quota of": "AssocGrpBilling",
    "ceiling": "AssocGrpBilling",
    "limit array_": "JobArrayTaskLimit",
    "limit": "AssociationResourceLimit",
    "machine drained": "ReqNodeNotAvail",
    "about to start": "None",
}
_HELD: dict[int, str] = {
    HoldCode.USER_REQUEST: "JobHeldUser",
    HoldCode.SUBMITTED_ON_HOLD: "JobHeldUser",
    HoldCode.FAILED_TO_CREATE_PROCESS: "JobLaunchFailure",
    HoldCode.UNABLE_TO_OPEN_INPUT: "JobLaunchFailure",
    HoldCode.UNABLE_TO_OPEN_OUTPUT: "JobLaunchFailure",
    HoldCode.IWD_ERROR: "JobLaunchFailure",
}
#: What Slurm records for a job that ran out of memory, in place of a signal.
_OUT_OF_MEMORY_SIGNAL = 125


def read_states(names: Iterable[str]) -> frozenset[State]:
    """Read states by their short or long names in any case, or `all`."""
    known = {word: {state} for state in State for word in (state.name, state.value)}
    known |= {"ALL": set(State)} | {word: set() for word in _NEVER_HAD.split()}
    for name in (names := list(names)):
        if name.upper() not in known:
            raise NegotiatorError(f"Invalid job state specified: {name}")
    return frozenset(state for name in names for state in known[name.upper()])


@dataclass(frozen=True)
class SlurmJob:
    """A job, or tasks of one array that are alike, at one moment."""

    ad: ClassAd
    procs: Sequence[int]
    now: float
    #: The pool's few words for why it waits, if they were asked for.
    why: str = ""
    #: Likewise, by when its reservation should let it start.
    reserved_start: float | None = None

    def whole(self, name: str) -> int:
        """Return one of the ad's numbers, or 0."""
        return int(number(self.ad, name))

    @cached_property
    def cluster(self) -> int:
        """The id of the job, or of its array."""
        return self.whole("clusterid")

    @property
    def ids(self) -> list[JobId]:
        """The pool's own ids for it."""
        return [JobId(self.cluster, proc) for proc in self.procs]

    @cached_property
    def in_array(self) -> bool:
        """Whether it is a task of an array, as any of several jobs of one cluster is here."""
        return self.ad.flag(IS_ARRAY) or self.whole("totalsubmitprocs") > 1

    @property
    def indexes(self) -> str:
        """Its index, or those of several tasks with the array's cap, as in `3-9%2`."""
        if len(self.procs) == 1:
            return str(self.procs[0])
        from negotiator.accountant.concurrency import array_cap

        cap = array_cap(string(self.ad, "concurrencylimits"))
        return text.ranges(self.procs) + (f"%{cap}" if cap else "")

    @property
    def id(self) -> str:
        """`12`, `12_3` or `12_[3-9]`."""
        if len(self.procs) > 1:
            return f"{self.cluster}_[{self.indexes}]"
        return f"{self.cluster}_{self.indexes}" if self.in_array else str(self.cluster)

    @property
    def raw_id(self) -> int:
        """Its `$SLURM_JOB_ID`. Several tasks have that of their array."""
        alone = self.in_array and len(self.procs) == 1
        return task_number(self.ids[0]) if alone else self.cluster

    @property
    def name(self) -> str:
        """Its name, or else that of its command."""
        return string(self.ad, "jobbatchname") or PurePosixPath(self.command).name or "sbatch"

    @property
    def command(self) -> str:
        """The script or program that was submitted, unless the script had no file."""
        path = string(self.ad, SCRIPT_FILE) or string(self.ad, "cmd")
        return path if "/" in path or SCRIPT_FILE not in self.ad else ""

    @property
    def user(self) -> str:
        """Its owner."""
        return string(self.ad, "owner")

    @property
    def account(self) -> str:
        """The group that it is charged to, if any."""
        return string(self.ad, "acctgroup")

    @property
    def partition(self) -> str:
        """Its queue."""
        return string(self.ad, "queue") or NO_QUEUE

    @property
    def is_batch(self) -> bool:
        """Whether it runs by itself, and not at somebody's terminal."""
        return not self.ad.flag(ATTACHED)

    @property
    def is_held(self) -> bool:
        """Whether it waits to be released."""
        return self.whole("jobstatus") == JobStatus.HELD

    @cached_property
    def state(self) -> State:
        """Its state. A held job is pending, and one whose processes are being ended completing."""
        status = self.whole("jobstatus")
        if status == JobStatus.RUNNING:
            return State.RUNNING
        if status == JobStatus.SUSPENDED:
            return State.SUSPENDED
        if status == JobStatus.COMPLETED:
            failed = self.ad.flag("exitbysignal")
            failed |= self.whole("exitcode") != self.whole("jobsuccessexitcode")
            otherwise = State.FAILED if failed else State.COMPLETED
            return _AT_LIMITS.get(string(self.ad, LIMIT_EXCEEDED), otherwise)
        if "remotehost" in self.ad:
            return State.COMPLETING
        return State.CANCELLED if status == JobStatus.REMOVED else State.PENDING

    @property
    def recorded_state(self) -> State:
        """Its state for `sacct`, which does not wait for the processes to end."""
        if self.state is not State.COMPLETING:
            return self.state
        known = {JobStatus.REMOVED: State.CANCELLED, JobStatus.TRANSFERRING_OUTPUT: State.RUNNING}
        return known.get(JobStatus(self.whole("jobstatus")), State.PENDING)

    @property
    def reason(self) -> str:
        """Slurm's word for why it waits, or for why it failed."""
        if self.state is State.FAILED:
            if self.ad.number("numjobstarts") == 0:
                return "JobLaunchFailure"
            return "RaisedSignal" if self.ad.flag("exitbysignal") else "NonZeroExitCode"
        if self.state is not State.PENDING:
            return _FAILURES.get(self.state, "None")
        if self.is_held:
            code = self.whole("holdreasoncode")
            if code == HoldCode.JOB_POLICY and "afterjobs" in self.ad:
                return "DependencyNeverSatisfied"
            return _HELD.get(code, "JobHeldAdmin")
        if waiting := string(self.ad, "waitingfor"):
            return "BeginTime" if waiting.startswith("begin:") else "Dependency"
        words = (word for start, word in _PENDING.items() if self.why.startswith(start))
        return next(words, "Resources") if self.why else "None"

    @property
    def dependency(self) -> str:
        """The jobs that it still waits for, as in `afterok:12_3(unfulfilled)`."""
        from negotiator.submit.conditions import Kind, read_clauses

        return ",".join(
            "?".join(f"{each.kind}:{each.parent.replace('.', '_')}(unfulfilled)" for each in clause)
            for clause in read_clauses(string(self.ad, "waitingfor"))
            if clause[0].kind is not Kind.MOMENT
        )

    @property
    def node(self) -> str:
        """The host on which it runs, or ran."""
        slot = string(self.ad, "remotehost") or string(self.ad, "lastremotehost")
        return slot.rpartition("@")[2].partition(".")[0] if self.start else ""

    @property
    def submitted(self) -> int:
        """When it was submitted."""
        return self.whole("qdate")

    @property
    def start(self) -> int | None:
        """When its present or last run began, unless it waits."""
        return None if self.state is State.PENDING else self.whole("jobcurrentstartdate") or None

    @property
    def expected_start(self) -> float | None:
        """When it began, or should: at the moment that it waits for, or by its reservation."""
        if self.state is not State.PENDING or self.is_held:
            return self.start
        begin = re.fullmatch("begin:([0-9]{1,12})", string(self.ad, "waitingfor"))
        return int(begin[1]) if begin else self.reserved_start

    @property
    def end(self) -> int | None:
        """When it ended, if it has."""
        return None if self.recorded_state in ACTIVE else self.whole("enteredcurrentstatus")

    @property
    def expected_end(self) -> int | None:
        """When it ended, or else when its time will be up."""
        return self.end or (self.start and self.limit and self.start + self.limit)

    @property
    def elapsed(self) -> int:
        """The seconds for which it has run."""
        return max(0, int(self.end or self.now) - self.start) if self.start else 0

    @property
    def limit(self) -> int | None:
        """The seconds for which it may run."""
        return int(time_limit(self.ad) or 0) or None

    @property
    def cpus(self) -> int:
        """The cores that it was given, or asks for."""
        given = self.start and self.whole("cpusprovisioned")
        return given or self.whole("requestcpus") or 1

    @property
    def gres(self) -> str:
        """The GPUs that it asks for, as in `gres:gpu:2`."""
        return f"gres:gpu:{gpus}" if (gpus := self.whole("requestgpus")) else ""

    def memory(self, unit: str | None = None) -> str:
        """Return the memory that it asks for, as in `4G`."""
        return text.size(self.whole("requestmemory"), "M", unit)

    def tres(self, unit: str | None = None) -> str:
        """Return all that it asks for, as in `cpu=2,gres/gpu=1,mem=4G,node=1`."""
        gpus, memory = self.whole("requestgpus"), self.memory(unit)
        return text.tres({"cpu": self.cpus, "gres/gpu": gpus, "mem": memory, "node": 1})

    def file(self, stream: str) -> str:
        """Return the whole path of `in`, `out` or `err`."""
        return str(PurePosixPath(string(self.ad, "iwd"), string(self.ad, stream) or "/dev/null"))

    @property
    def restarts(self) -> int:
        """How many times it has gone back to the queue."""
        return max(0, self.whole("numjobstarts") - bool(self.start))

    @property
    def exit_code(self) -> str:
        """Its exit code and the signal that ended it, as in `1:0`."""
        if self.state is State.OUT_OF_MEMORY:
            return f"0:{_OUT_OF_MEMORY_SIGNAL}"
        if self.state in ACTIVE or self.state is State.CANCELLED:
            return "0:0"
        killed = self.ad.flag("exitbysignal")
        return f"0:{self.whole('exitsignal')}" if killed else f"{self.whole('exitcode')}:0"


def task_by_task(jobs: Iterable[SlurmJob]) -> Iterator[SlurmJob]:
    """Yield each job, and each task of an array, alone."""
    for job in jobs:
        yield from (replace(job, procs=[proc]) for proc in job.procs) if job.procs[1:] else [job]


def pending_together(jobs: Iterable[SlurmJob]) -> Iterator[SlurmJob]:
    """Yield jobs in the order of their ids, with an array's tasks that wait alike as one."""
    ordered = sorted(jobs, key=lambda job: (job.cluster, job.procs[0]))
    for _, of_cluster in groupby(ordered, lambda job: job.cluster):
        waiting: dict[tuple[str, float | None], list[SlurmJob]] = {}
        for job in of_cluster:
            if job.state is State.PENDING:
                waiting.setdefault((job.reason, job.expected_start), []).append(job)
            else:
                yield from task_by_task([job])
        for alike in waiting.values():
            yield replace(alike[0], procs=[proc for job in alike for proc in job.procs])
