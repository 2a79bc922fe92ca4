"""What a step comes to in its job: how many tasks, and the cores, GPUs and variables of each."""

import re
import shlex
import socket
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from negotiator.errors import Location, NegotiatorError
from negotiator.files import read_text
from negotiator.submit.arrays import read_array
from negotiator.submit.context import SubmitContext
from negotiator.submit.gpu_requests import Gpus
from negotiator.submit.inheritance import THREADS
from negotiator.submit.options import JobOptions
from negotiator.submit.scripts.dialect import Fields
from negotiator.submit.scripts.slurm_amounts import AMOUNTS, amounts

MAX_TASKS = 512

_GPU_FIELDS = ("gpus", "total_gpus", "gpus_per_node", "gpus_per_socket", "gpus_per_task")
#: A step is held to its job's memory, and `--exclusive` only keeps it from other steps.
_OF_THE_JOB = ("memory", "memory_per_cpu", "memory_per_gpu", "exclusive", "least_cpus")
#: What says which job a process is in, and so is passed on whatever `--export` says.
_ALWAYS_PASSED = ("SLURM_", "SLURMD_", "NEGOTIATOR_", "_CONDOR_", "LSB_", "CUDA_VISIBLE_DEVICES")


@dataclass(frozen=True, slots=True)
class Allocation:
    """The job that a step is in, as the variables that the pool gives every job tell."""

    cpus: int
    gpus: Sequence[str]
    scratch: Path
    environ: Mapping[str, str]

    @classmethod
    def of(cls, environ: Mapping[str, str]) -> Self | None:
        """Return the job that a process with these variables is in, if any."""
        cpus, scratch = _count(environ, "LSB_DJOB_NUMPROC"), environ.get("_CONDOR_SCRATCH_DIR")
        gpus = [each for each in environ.get("_CONDOR_AssignedGPUs", "").split(",") if each]
        return cls(cpus, gpus, Path(scratch), environ) if cpus and scratch else None

    @property
    def id(self) -> str:
        """Its `$SLURM_JOB_ID`, which a job that was not written for Slurm lacks."""
        own = self.environ.get("NEGOTIATOR_JOB_ID", "").partition(".")[0]
        return self.environ.get("SLURM_JOB_ID", own)


def _count(environ: Mapping[str, str], name: str) -> int | None:
    text = environ.get(name, "")
    return int(text) if re.fullmatch("[1-9][0-9]{0,8}", text) else None


@dataclass(frozen=True, slots=True)
class Step:
    """The tasks that one `srun` starts."""

    job: Allocation
    fields: Fields
    tasks: int
    #: What the step holds. With no GPUs, its tasks see all those of the job.
    cpus: int
    gpus: int
    #: The variables that repeat its options.
    variables: Mapping[str, str]

    @classmethod
    def of(cls, fields: Fields, job: Allocation) -> Self:
        """Return the step that these options make, or refuse one that the job has no room for."""
        if str(fields.get("job", job.id)) != job.id:
            raise NegotiatorError(
                f"--jobid: a step can only be in the job that starts it, {job.id}"
            )
        asked = {name: fields[name] for name in AMOUNTS if name in fields}
        asked = {name: value for name, value in asked.items() if name not in _OF_THE_JOB}
        totals = amounts(_inherited(asked, job.environ) | asked, JobOptions(), SubmitContext(""))
        variables = dict(totals["variables"])
        tasks, cpus, gpus = int(variables["SLURM_NTASKS"]), totals["cpus"], totals["gpus"] or 0
        if not asked.keys() & {"cpus_per_task", "cpus_per_gpu"}:
            each = _count(job.environ, "SLURM_CPUS_PER_TASK")
            cpus = tasks * max(1, min(each or 1, job.cpus // tasks))
            variables |= {"SLURM_CPUS_PER_TASK": str(cpus // tasks)} if each else {}
        step = cls(job, fields, tasks, cpus, gpus, variables)
        step._check()
        return step

    def _check(self) -> None:
        job, cause = self.job, None
        if self.cpus > job.cpus and not self.fields.get("overcommit"):
            cause = f"More processors requested than permitted ({self.cpus} of {job.cpus})"
        elif self.gpus > len(job.gpus):
            cause = f"More GPUs requested than permitted ({self.gpus} of {len(job.gpus)})"
        elif self.tasks > MAX_TASKS:
            cause = f"a step has at most {MAX_TASKS} tasks"
        elif self.tasks > 1 and self.fields.get("mpi") == "pmix":
            cause = "--mpi=pmix is not supported; start the program with mpirun"
        if cause:
            raise NegotiatorError(f"Unable to create step for job {job.id}: {cause}")

    @property
    def overlaps(self) -> bool:
        """Whether it shares with other steps. One inside another would otherwise wait for ever."""
        return bool(self.fields.get("overlap")) or "SLURM_STEP_ID" in self.job.environ

    def commands(self, words: Sequence[str]) -> list[list[str]]:
        """Return the command of each task."""
        if not self.fields.get("multi_prog"):
            return [list(words)] * self.tasks
        listed = _programs(Path(words[0]), self.tasks)
        return [[*listed[rank], *words[1:]] for rank in range(self.tasks)]

    def environments(self, number: int, gpus: Sequence[str]) -> list[dict[str, str]]:
        """Return the variables of each task, when the step has this number and these GPUs."""
        host = socket.gethostname().partition(".")[0]
        of_the_job = {
            "SLURM_JOB_ID SLURM_JOBID": self.job.id,
            "SLURM_JOB_NODELIST SLURM_NODELIST SLURM_STEP_NODELIST SLURMD_NODENAME": host,
            "SLURM_JOB_NUM_NODES SLURM_NNODES SLURM_STEP_NUM_NODES": 1,
            "SLURM_NODEID": 0,
            "SLURM_CPUS_ON_NODE SLURM_JOB_CPUS_PER_NODE": self.job.cpus,
        }
        of_the_step = {
            "SLURM_STEP_ID SLURM_STEPID": number,
            "SLURM_STEP_NUM_TASKS SLURM_STEP_TASKS_PER_NODE": self.tasks,
            "SLURM_GTIDS": ",".join(map(str, range(self.tasks))),
            "SLURM_LAUNCH_NODE_IPADDR SLURM_SRUN_COMM_HOST": "127.0.0.1",
            "SLURM_STEP_GPUS": ",".join(gpus or self.job.gpus),
            "SLURM_GPUS_ON_NODE": len(gpus or self.job.gpus) or "",
        }
        common = self._passed() | self._threads() | _spread(of_the_job | of_the_step)
        common |= {} if self.fields.get("preserve") else self.variables
        return [
            common
            | _spread({"SLURM_PROCID SLURM_LOCALID": rank})
            | _spread({"CUDA_VISIBLE_DEVICES": ",".join(self._bound(rank, gpus))})
            for rank in range(self.tasks)
        ]

    def _passed(self) -> dict[str, str]:
        whole, names = self.fields.get("keep_environment", True), self.fields.get("passed", ())
        return {
            name: value
            for name, value in self.job.environ.items()
            if whole or name in names or name.startswith(_ALWAYS_PASSED)
        } | dict(self.fields.get("variables", ()))

    def _threads(self) -> dict[str, str]:
        """Divide the counts of threads that the pool gave the job. A user's own are left alone."""
        is_exact = self.fields.keys() & {"exact", "exclusive", "cpus_per_gpu"}
        cores = self.cpus if is_exact or "SLURM_CPUS_PER_TASK" in self.variables else self.job.cpus
        passed, threads = self._passed(), str(max(1, cores // self.tasks))
        given = (each.partition("=") for each in passed.get(THREADS, "").split())
        ours = [library for library, _, n in given if passed.get(f"{library}_NUM_THREADS") == n]
        noted = " ".join(f"{library}={threads}" for library in ours)
        return {f"{library}_NUM_THREADS": threads for library in ours} | {THREADS: noted}

    def _bound(self, rank: int, gpus: Sequence[str]) -> Sequence[str]:
        """Return the GPUs that a task sees, or none to leave it those that `srun` sees."""
        implied = {"per_task": "SLURM_GPUS_PER_TASK", "single": "SLURM_NTASKS_PER_GPU"}
        said = (
            f"{kind}:{self.variables[it]}" for kind, it in implied.items() if it in self.variables
        )
        kind, _, value = (self.fields.get("gpu_binding") or next(said, "none")).partition(":")
        if not value or not (among := gpus or self.job.gpus):
            return gpus
        numbers = list(map(int, value.split(",")))
        if kind == "per_task":
            places = list(range(rank * numbers[0], (rank + 1) * numbers[0]))
        else:
            places = [rank // numbers[0] if kind == "single" else numbers[rank % len(numbers)]]
        return list(dict.fromkeys(among[place % len(among)] for place in places))


def _spread(variables: Mapping[str, object]) -> dict[str, str]:
    """Return a variable for each of the names between blanks. An empty one is not set."""
    return {name: str(n) for names, n in variables.items() if n != "" for name in names.split()}


def _inherited(asked: Fields, environ: Mapping[str, str]) -> Fields:
    """Return what a step takes from its job, where its own options are silent."""
    fields: Fields = {}
    said = {name for name in (*_GPU_FIELDS, "tasks_per_gpu") if name in asked}
    is_counted = asked.keys() & {"tasks", "tasks_per_node"}
    if not is_counted and not (len(said) > 1 and said & {"gpus_per_task", "tasks_per_gpu"}):
        counts = (_count(environ, name) for name in ("SLURM_NTASKS", "SLURM_NTASKS_PER_NODE"))
        fields["tasks"] = max(next(filter(None, counts), 1), asked.get("nodes", 1))
    if not said and (each := _count(environ, "SLURM_GPUS_PER_TASK")):
        fields["gpus_per_task"] = Gpus(each)
    elif not said and not is_counted:
        fields["tasks_per_gpu"] = _count(environ, "SLURM_NTASKS_PER_GPU")
    return fields


def _programs(path: Path, tasks: int) -> dict[int, list[str]]:
    """Read the file of `--multi-prog`, whose lines have ranks and then a command."""
    commands: dict[int, list[str]] = {}
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if not line.strip() or line.startswith("#"):
            continue
        try:
            listed, program, *arguments = shlex.split(line)
            others = [rank for rank in range(tasks) if rank not in commands]
            ranks = others if listed == "*" else read_array(listed).indexes
        except (ValueError, NegotiatorError):
            cause = "expected ranks such as 0-3,7 or *, and then a command"
            raise NegotiatorError(cause, Location(str(path), number)) from None
        for offset, rank in enumerate(ranks):
            filled = (it.replace("%t", str(rank)).replace("%o", str(offset)) for it in arguments)
            commands[rank] = [program, *filled]
    if lacking := [rank for rank in range(tasks) if rank not in commands]:
        raise NegotiatorError(f"no program is given for task {lacking[0]}", Location(str(path)))
    return commands
