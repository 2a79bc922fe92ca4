"""The tables of `q` and `history`, laid out as HTCondor's."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from math import inf
from pathlib import PurePosixPath

from negotiator.expr import ClassAd
from negotiator.model import attributes as attr
from negotiator.model.ads import number, string
from negotiator.model.autoclusters import job_id, schedd_of
from negotiator.model.jobs import JobId, JobStatus, submitter_name, time_limit
from negotiator.model.text import duration, moment
from negotiator.pools.source import JobRun, PendingReason
from negotiator.reports.tables import table
from negotiator.submit.conditions import in_brief
from negotiator.submit.script_commands import as_typed

#: What puts jobs in their order.
ID_ATTRIBUTES = ("ClusterId", "ProcId", "GlobalJobId")
#: All that the views with a row for each job read of it.
JOB_ATTRIBUTES = (
    *(*ID_ATTRIBUTES, "Owner", "User", "AccountingGroup", "NiceUser"),
    *("JobStatus", "JobPrio", "QDate", "EnteredCurrentStatus", "CompletionDate", "HoldReason"),
    *("RemoteWallClockTime", "JobCurrentStartDate", "RemoteHost", "RemoteHosts"),
    *(
        "Cmd",
        "JobDescription",
        "Args",
        "Arguments",
        "ImageSize",
        "MemoryUsage",
        "ResidentSetSize",
        attr.spelling(attr.WAITING_FOR),
    ),
)
#: What the columns of `REQUESTS` read besides.
REQUEST_ATTRIBUTES = (
    *("RequestCpus", "CpusProvisioned", "RequestGPUs", "JobCurrentStartDate"),
    *map(attr.spelling, (attr.TIME_LIMIT, attr.JOB_DURATION)),
)
_ON_A_SLOT = (JobStatus.RUNNING, JobStatus.TRANSFERRING_OUTPUT, JobStatus.SUSPENDED)
_LETTERS = dict(zip(map(float, JobStatus), "IRXCH>S", strict=True))
_KIB_PER_MIB = 1024


def _status(ad: ClassAd) -> float:
    return number(ad, "jobstatus") or JobStatus.IDLE


def _run_time(ad: ClassAd, now: float) -> str:
    started = number(ad, "jobcurrentstartdate")
    this_run = now - started if started and _status(ad) in _ON_A_SLOT else 0
    return duration(number(ad, "remotewallclocktime") + this_run)


def _cpus(ad: ClassAd) -> float:
    given = number(ad, "cpusprovisioned") if _status(ad) in _ON_A_SLOT else 0
    return given or number(ad, "requestcpus") or 1


def _time_left(ad: ClassAd, now: float) -> float:
    """Return the seconds until a job's limit, all of which one that waits still has."""
    started = number(ad, "jobcurrentstartdate") if _status(ad) in _ON_A_SLOT else 0
    return (time_limit(ad) or inf) - (now - started if started else 0)


def _request_cells(ads: Sequence[ClassAd], now: float) -> list[str]:
    """Return the cores and GPUs of each of these jobs, and the most time that one has left.

    While some of them run, it is the time of those.
    """

    def span(amounts: Iterable[float]) -> str:
        least, most = min(each := list(amounts)), max(each)
        return f"{least:.0f}" if least == most else f"{least:.0f}-{most:.0f}"

    running = [ad for ad in ads if _status(ad) in _ON_A_SLOT]
    left = max(_time_left(ad, now) for ad in running or ads)
    gpus = (number(ad, "requestgpus") for ad in ads)
    return [span(map(_cpus, ads)), span(gpus), "-" if left == inf else duration(left)]


def _size(ad: ClassAd, now: float) -> str:
    return f"{number(ad, 'memoryusage') or number(ad, 'imagesize') / _KIB_PER_MIB:.1f}"


def _command(ad: ClassAd, now: float) -> str:
    if description := string(ad, "jobdescription"):
        return description
    arguments = as_typed(string(ad, "arguments")) or string(ad, "args")
    return f"{_file_name(string(ad, 'cmd'))} {arguments}".strip()


@lru_cache(maxsize=256)
def _file_name(path: str) -> str:
    return PurePosixPath(path).name


def _ending(ad: ClassAd, now: float) -> str:
    if limit := string(ad, "limitexceeded"):
        return f"over {limit}"
    if ad.flag("exitbysignal"):
        return f"signal {number(ad, 'exitsignal'):.0f}"
    return f"{number(ad, 'exitcode'):.0f}" if "exitcode" in ad.attributes else ""


_COLUMNS: Mapping[str, Callable[[ClassAd, float], str]] = {
    ">ID": lambda ad, now: str(job_id(ad)),
    "OWNER": lambda ad, now: string(ad, "owner"),
    "SUBMITTER": lambda ad, now: submitter_name(ad).partition("@")[0],
    "SUBMITTED": lambda ad, now: moment(number(ad, "qdate")),
    ">RUN_TIME": _run_time,
    "ST": lambda ad, now: _LETTERS.get(_status(ad), "?"),
    ">PRI": lambda ad, now: f"{number(ad, 'jobprio'):.0f}",
    ">SIZE": _size,
    "CMD": _command,
    "HOST(S)": lambda ad, now: string(ad, "remotehosts") or string(ad, "remotehost"),
    "HELD_SINCE": lambda ad, now: moment(number(ad, "enteredcurrentstatus")),
    "HOLD_REASON": lambda ad, now: string(ad, "holdreason"),
    "COMPLETED": lambda ad, now: moment(number(ad, "completiondate")),
    ">EXIT": _ending,
}
#: The pool of one machine has these columns too, before the last of a view.
REQUESTS = (">CPUS", ">GPUS", ">TIME_LEFT")
JOBS_VIEW = (">ID", "OWNER", "SUBMITTED", ">RUN_TIME", "ST", ">PRI", ">SIZE", "CMD")
RUNNING_VIEW = (">ID", "OWNER", "SUBMITTER", "SUBMITTED", ">RUN_TIME", "HOST(S)")
HELD_VIEW = (">ID", "OWNER", "HELD_SINCE", "HOLD_REASON")
_HISTORY_VIEW = (">ID", "OWNER", "SUBMITTED", ">RUN_TIME", "ST", "COMPLETED", ">EXIT", "CMD")


class PendingReasonIndex:
    """Looks up why a job waits."""

    def __init__(self, reasons: Iterable[PendingReason] = ()) -> None:
        self._by_cluster: defaultdict[tuple[str, int], list[PendingReason]] = defaultdict(list)
        for reason in reasons:
            self._by_cluster[reason.schedd, reason.first.cluster].append(reason)
        self._by_proc: dict[tuple[str, int], dict[int, str]] = {}

    def of(self, ad: ClassAd, procs: Iterable[int]) -> str:
        """Return why these jobs of the ad's cluster wait: the first reason that is known."""
        if _status(ad) != JobStatus.IDLE:
            return ""
        if parents := string(ad, attr.WAITING_FOR):
            return in_brief(parents)
        cluster = int(number(ad, "clusterid"))
        key = (schedd_of(ad), cluster)
        key = key if key in self._by_cluster else ("", cluster)
        if key not in self._by_proc:
            self._by_proc[key] = {
                each: words
                for _, first, last, words, _ in reversed(self._by_cluster.get(key, ()))
                for each in range(first.proc, last.proc + 1)
            }
        return next(filter(None, map(self._by_proc[key].get, procs)), "")


def job_lines(
    ads: Iterable[ClassAd],
    view: Sequence[str],
    now: float,
    reasons: PendingReasonIndex | None = None,
    *,
    requests: bool = False,
) -> list[str]:
    """Return a row for each job, with the columns of `REQUESTS` if asked."""
    cells, rows = [_COLUMNS[heading] for heading in view], defaultdict(list)
    for ad in ads:
        why = reasons.of(ad, [job_id(ad).proc]) if reasons else ""
        *first, last = [cell(ad, now) for cell in cells]
        added = _request_cells([ad], now) if requests else ()
        rows[schedd_of(ad)].append([*first, *added, last, why])
    return _by_schedd((*view[:-1], *(REQUESTS if requests else ()), view[-1]), rows)


def history_lines(ads: Iterable[ClassAd]) -> list[str]:
    """Return the table of `history`, with a row for each finished job."""
    return job_lines(ads, _HISTORY_VIEW, now=0)


@dataclass
class _Batch:
    """Jobs of one owner that share a batch name or, without one, a cluster."""

    submitted: float
    first: JobId
    last: JobId
    statuses: Counter[float] = field(default_factory=Counter)
    #: How many jobs each cluster began with.
    sizes: dict[int, int] = field(default_factory=dict)
    #: Why the first of its idle jobs waits.
    why: str = ""
    #: One for each run of jobs that are alike.
    ads: list[ClassAd] = field(default_factory=list)

    def cells(self, now: float, requests: bool) -> list[str]:
        """Return the time of submission, the counts by status, the job ids and why they wait."""
        total = max(sum(self.sizes.values()), self.statuses.total())
        running = sum(self.statuses[status] for status in _ON_A_SLOT)
        idle, held = self.statuses[JobStatus.IDLE], self.statuses[JobStatus.HELD]
        counts = (total - running - idle - held, running, idle, held, total)
        figures = [str(count or "_") for count in counts]
        figures += _request_cells(self.ads, now) if requests else ()
        return [moment(self.submitted), *figures, self._span(), self.why]

    def _span(self) -> str:
        if self.first.cluster != self.last.cluster:
            return f"{self.first} ... {self.last}"
        return str(self.first) if self.first == self.last else f"{self.first}-{self.last.proc}"


def batch_lines(
    runs: Iterable[JobRun], reasons: PendingReasonIndex, now: float = 0, *, requests: bool = False
) -> list[str]:
    """Return a row for each batch, with the columns of `REQUESTS` if asked."""
    batches: dict[tuple[str, str, str], _Batch] = {}
    for ad, procs in runs:
        cluster = int(number(ad, "clusterid"))
        first, last = JobId(cluster, min(procs)), JobId(cluster, max(procs))
        key = schedd_of(ad), string(ad, "owner"), string(ad, "jobbatchname") or f"ID: {cluster}"
        if (batch := batches.get(key)) is None:
            batch = batches[key] = _Batch(number(ad, "qdate"), first, last)
        batch.first, batch.last = min(batch.first, first), max(batch.last, last)
        batch.statuses[_status(ad)] += len(procs)
        batch.ads.append(ad)
        batch.why = batch.why or reasons.of(ad, procs)
        batch.sizes[cluster] = int(number(ad, "totalsubmitprocs") - number(ad, "arraygaps"))
    rows = defaultdict(list)
    for (schedd, owner, name), batch in sorted(batches.items(), key=lambda item: item[1].first):
        rows[schedd].append([owner, name, *batch.cells(now, requests)])
    headings = ("OWNER", "BATCH_NAME", "SUBMITTED", ">DONE", ">RUN", ">IDLE", ">HOLD", ">TOTAL")
    return _by_schedd((*headings, *(REQUESTS if requests else ()), "JOB_IDS"), rows)


def _by_schedd(headings: Sequence[str], rows: Mapping[str, list[list[str]]]) -> list[str]:
    """Return one table of all schedds' rows. With several, each row names its own.

    Job ids repeat from one schedd to the next. A row ends with why it waits, which has a heading
    only if some row says.
    """
    headings = [*headings, "WHY" if any(row[-1] for own in rows.values() for row in own) else ""]
    if len(rows) > 1:
        named = ([schedd, *row] for schedd in sorted(rows) for row in rows[schedd])
        return table(("SCHEDD", *headings), named)
    return table(headings, next(iter(rows.values()), []))


def total_line(runs: Iterable[JobRun]) -> str:
    """Return the last line of `q`: how many jobs there are, in all and by status."""
    jobs: Counter[float] = Counter()
    for ad, procs in runs:
        jobs[_status(ad)] += len(procs)
    jobs[JobStatus.RUNNING] += jobs.pop(JobStatus.TRANSFERRING_OUTPUT, 0)
    statuses = ("COMPLETED", "REMOVED", "IDLE", "RUNNING", "HELD", "SUSPENDED")
    counts = ", ".join(f"{jobs[JobStatus[name]]} {name.lower()}" for name in statuses)
    return f"Total for query: {jobs.total()} jobs; {counts}"
