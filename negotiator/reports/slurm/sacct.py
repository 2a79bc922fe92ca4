"""The records of `sacct`, and its tables.

A job that has started has two records: its allocation, and one step with all that it used.
"""

import math
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import NamedTuple

from negotiator.model.ads import number, string
from negotiator.reports.slurm.jobs import SlurmJob, State
from negotiator.reports.slurm.tables import Style, read_format
from negotiator.reports.slurm.text import CLUSTER, QOS, clock, cpu_clock, size, timestamp

DEFAULT_FORMAT = "JobID,JobName,Partition,Account,AllocCPUS,State,ExitCode"
BRIEF_FORMAT = "JobID,State,ExitCode"
LONG_FORMAT = (
    "JobID,JobIDRaw,JobName,Partition,MaxRSS,AllocCPUS,Elapsed,State,ExitCode,ReqMem,ReqTRES,"
    "AllocTRES"
)


class Record(NamedTuple):
    """A line of `sacct`."""

    job: SlurmJob
    #: The name of the step, or None for the allocation.
    step: str | None
    #: The unit of sizes, if one was asked for.
    unit: str | None


class Column(NamedTuple):
    """One of `sacct`'s fields. With a negative width it is aligned to the left."""

    name: str
    width: int
    value: Callable[[Record], object]


def records(jobs: Iterable[SlurmJob], unit: str | None) -> Iterator[Record]:
    """Yield the records of jobs."""
    for job in jobs:
        yield Record(job, None, unit)
        if job.start and job.recorded_state is not State.PENDING:
            yield Record(job, "batch" if job.is_batch else "0", unit)


def was_in(job: SlurmJob, states: Collection[State] | None, start: float, end: float) -> bool:
    """Say whether a job had one of these states, or any but a last one, between two moments."""
    ended = job.end or math.inf
    spans = {job.recorded_state: (job.end, ended), State.RUNNING: (job.start, ended)}
    spans[State.PENDING] = job.submitted, job.start or ended
    wanted = [(job.submitted, ended)] if states is None else map(spans.get, states)
    return any(first and first <= end and last >= start for first, last in filter(None, wanted))


def _state(record: Record) -> str:
    state = record.job.recorded_state
    return (State.CANCELLED if record.step and state is State.TIMEOUT else state).name


def _exit_code(record: Record) -> str:
    spared = record.job.state is State.TIMEOUT and not record.step
    return "0:0" if spared else record.job.exit_code


def _id(of_job: object, record: Record) -> str:
    return f"{of_job}.{record.step}" if record.step else str(of_job)


def _cpu(*attributes: str) -> Callable[[Record], str]:
    return lambda record: cpu_clock(sum(number(record.job.ad, name) for name in attributes))


def _peak(record: Record) -> str:
    return size(record.job.whole("residentsetsize"), "K", record.unit or "K") if record.step else ""


def _waited(job: SlurmJob) -> str:
    return clock((job.start or job.end or job.now) - job.submitted)


def _of_both(value: Callable[[SlurmJob], object]) -> Callable[[Record], object]:
    return lambda record: value(record.job)


def _of_job(value: Callable[[SlurmJob], object]) -> Callable[[Record], object]:
    return lambda record: "" if record.step else value(record.job)


COLUMNS = (
    Column("JobID", -12, lambda it: _id(it.job.id, it)),
    Column("JobIDRaw", -12, lambda it: _id(it.job.raw_id, it)),
    Column("JobName", 10, lambda it: "batch" if it.step == "batch" else it.job.name),
    Column("User", 9, _of_job(lambda job: job.user)),
    Column("Account", 10, _of_both(lambda job: job.account)),
    Column("Partition", 10, _of_job(lambda job: job.partition)),
    Column("Cluster", 10, lambda it: CLUSTER),
    Column("QOS", 10, _of_job(lambda job: QOS)),
    Column("WCKey", 10, _of_job(lambda job: string(job.ad, "projectname"))),
    Column("Comment", -14, _of_job(lambda job: string(job.ad, "comment"))),
    Column("WorkDir", 20, _of_job(lambda job: string(job.ad, "iwd"))),
    Column("Priority", 10, _of_job(lambda job: job.whole("jobprio"))),
    Column("State", 10, _state),
    Column("Reason", 22, _of_job(lambda job: job.reason)),
    Column("ExitCode", 8, _exit_code),
    Column("DerivedExitCode", 15, _of_job(lambda job: job.exit_code)),
    Column("Restarts", 8, _of_job(lambda job: job.restarts)),
    Column("Submit", 19, _of_both(lambda job: timestamp(job.submitted))),
    Column("Start", 19, _of_both(lambda job: timestamp(job.start))),
    Column("End", 19, _of_both(lambda job: timestamp(job.end))),
    Column("Elapsed", 10, _of_both(lambda job: clock(job.elapsed))),
    Column("ElapsedRaw", 10, _of_both(lambda job: job.elapsed)),
    Column("Reserved", 10, _of_job(_waited)),
    Column("Planned", 10, _of_job(_waited)),
    Column("Timelimit", 10, _of_job(lambda job: clock(job.limit) if job.limit else "UNLIMITED")),
    Column(
        "TimelimitRaw",
        12,
        _of_job(lambda job: math.ceil(job.limit / 60) if job.limit else "UNLIMITED"),
    ),
    Column("NodeList", 15, _of_both(lambda job: job.node or "None assigned")),
    Column("NNodes", 8, lambda it: 1),
    Column("ReqNodes", 8, lambda it: 1),
    Column("AllocNodes", 10, _of_both(lambda job: int(bool(job.start)))),
    Column("NTasks", 8, lambda it: 1 if it.step else ""),
    Column("AllocCPUS", 10, _of_both(lambda job: job.cpus)),
    Column("NCPUS", 10, _of_both(lambda job: job.cpus)),
    Column("ReqCPUS", 8, _of_both(lambda job: job.whole("requestcpus"))),
    Column("ReqMem", 10, lambda it: "" if it.step else it.job.memory(it.unit)),
    Column("ReqTRES", 10, lambda it: "" if it.step else it.job.tres(it.unit)),
    Column("AllocTRES", 10, lambda it: it.job.tres(it.unit) if it.job.start else ""),
    Column("MaxRSS", 10, _peak),
    Column("AveRSS", 10, _peak),
    Column("TotalCPU", 10, _cpu("remoteusercpu", "remotesyscpu")),
    Column("UserCPU", 10, _cpu("remoteusercpu")),
    Column("SystemCPU", 10, _cpu("remotesyscpu")),
    Column("CPUTime", 10, _of_both(lambda job: clock(job.elapsed * job.cpus))),
    Column("CPUTimeRAW", 10, _of_both(lambda job: job.elapsed * job.cpus)),
)


def table(entries: Iterable[str], rows: Iterable[Record], style: Style) -> Iterator[str]:
    """Return the lines of `sacct` for these fields."""
    fields = read_format(entries, {column.name: column.width for column in COLUMNS})
    values = {column.name: column.value for column in COLUMNS}
    return style.lines(fields, ([values[name](row) for name, _ in fields] for row in rows))
