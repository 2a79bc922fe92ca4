"""What each user's jobs asked for in a period, beside what they used."""

from collections.abc import Iterable
from dataclasses import dataclass

from negotiator.expr import ClassAd
from negotiator.model.jobs import JobStatus, time_limit
from negotiator.pools.local.jobs import GPU_USAGE, LAST_RUN_SECONDS, LIMIT_EXCEEDED

_HOUR, _MIB_PER_GIB = 3600, 1024


@dataclass(slots=True)
class UserEfficiency:
    """The sums over one user's jobs that ran in the period. The field names are JSON keys."""

    user: str
    jobs: int = 0
    #: Those that failed in the period, at their limit on time and for their memory.
    timeouts: int = 0
    out_of_memory: int = 0
    #: Cores times hours, and the CPU time of its processes.
    core_hours_asked: float = 0
    core_hours_used: float = 0
    #: GiB times hours: of each job's request, and of its peak.
    gib_hours_asked: float = 0
    gib_hours_used: float = 0
    #: GPUs times hours, and the part of that in which they computed. None if that was not seen.
    gpu_hours_asked: float = 0
    gpu_hours_used: float | None = None
    #: Of the jobs with a time limit that completed in the period: their limits, and their runs.
    hours_asked: float = 0
    hours_used: float = 0


def efficiency(
    jobs: Iterable[ClassAd], start: float, end: float, now: float
) -> list[UserEfficiency]:
    """Return a row for each user, by name. A job counts for as much of it as lies in the period."""
    users: dict[str, UserEfficiency] = {}
    for job in jobs:
        if (began := job.number("jobcurrentstartdate")) is None or not job.number("numjobstarts"):
            continue
        runs = _runs(job, began, now)
        inside = sum(
            seconds * _part_within(first, last, start, end) for first, last, seconds in runs
        )
        if inside or start <= began < end:
            name = job.string("owner", "")
            row = users.setdefault(name, UserEfficiency(name))
            _add_use(row, job, inside, sum(seconds for *_, seconds in runs))
            if job.number("jobstatus") == JobStatus.COMPLETED and runs[-1][1] <= end:
                _add_ending(row, job, runs[-1][2])
    return [users[name] for name in sorted(users)]


def _runs(job: ClassAd, began: float, now: float) -> list[tuple[float, float, float]]:
    """Return between which moments a job ran, and for how long: its earlier runs, then the last.

    Only the sum of the earlier ones is kept, so they count as spread evenly.
    """
    total = job.number("remotewallclocktime", 0)
    if "remotehost" in job:
        earlier, last = total, max(0, now - began)
    else:
        last = job.number(LAST_RUN_SECONDS, total)
        earlier = total - last
    return [(job.number("jobstartdate", began), began, earlier), (began, began + last, last)]


def _part_within(first: float, last: float, start: float, end: float) -> float:
    if last <= first:
        return start <= first < end
    return max(0, min(last, end) - max(first, start)) / (last - first)


def _add_use(row: UserEfficiency, job: ClassAd, inside: float, whole: float) -> None:
    hours, runs = inside / _HOUR, ["cumulative", ""] if "remotehost" in job else ["cumulative"]
    cpu = sum(job.number(f"{of}remote{kind}cpu", 0) for of in runs for kind in ("user", "sys"))
    row.jobs += 1
    row.core_hours_asked += hours * job.number("cpusprovisioned", 0)
    row.core_hours_used += hours * cpu / whole if whole else 0
    row.gib_hours_asked += hours * job.number("memoryprovisioned", 0) / _MIB_PER_GIB
    row.gib_hours_used += hours * job.number("memoryusage", 0) / _MIB_PER_GIB
    row.gpu_hours_asked += hours * job.number("requestgpus", 0)
    if (busy := job.number(GPU_USAGE)) is not None:
        row.gpu_hours_used = (row.gpu_hours_used or 0) + hours * busy


def _add_ending(row: UserEfficiency, job: ClassAd, seconds: float) -> None:
    row.timeouts += job.string(LIMIT_EXCEEDED) == "time"
    row.out_of_memory += job.string(LIMIT_EXCEEDED) == "memory"
    if limit := time_limit(job):
        row.hours_asked += limit / _HOUR
        row.hours_used += seconds / _HOUR
