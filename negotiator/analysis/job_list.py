"""Every job of a pool, with its state and what `why` says of it."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from enum import StrEnum
from functools import lru_cache
from itertools import groupby
from pathlib import PurePosixPath
from typing import NamedTuple

from negotiator.analysis.job_analysis import analyze_ad, reason_outside_cycle
from negotiator.analysis.machines import granted, victims
from negotiator.expr import ClassAd
from negotiator.matchmaker.outcome import Match, Obstacle, Outcome, Reason, Refusal
from negotiator.model import attributes as attr
from negotiator.model.ads import number, string
from negotiator.model.autoclusters import job_id, schedd_of, wants_slot
from negotiator.model.jobs import JobId, JobStatus
from negotiator.model.resources import Resources
from negotiator.model.snapshot import Snapshot
from negotiator.pools.source import RUN_ATTRIBUTES, JobRun, Source

#: All that a row reads of a job, but for its id.
LISTED_ATTRIBUTES = (
    *RUN_ATTRIBUTES,
    *("Cmd", "User", "AccountingGroup", "NiceUser", "HoldReason", "RemoteHost", "RemoteHosts"),
    *("RequestCpus", "RequestMemory", "RequestGPUs"),
)
#: Explaining a kind of job in full takes a look at every slot, so only so many kinds are.
_MOST_IN_FULL, _FEWEST_IN_FULL, _MOST_LOOKS = 200, 5, 50_000
_NEW = Reason(Obstacle.HELD, "it was submitted after the last cycle")
_IS_IDLE = f"(JobStatus ?: {JobStatus.IDLE:d}) == {JobStatus.IDLE:d}"


class JobState(StrEnum):
    """What a job does, with the states that call for attention first."""

    NEVER = "cannot run"
    HELD = "held"
    IDLE = "idle"
    MATCHED = "matched"
    PREEMPTED = "preempted"
    RUNNING = "running"
    SUSPENDED = "suspended"
    ENDING = "ending"


_STATES = {"held": JobState.HELD, "running": JobState.RUNNING, "suspended": JobState.SUSPENDED}


class JobKind(NamedTuple):
    """All that the jobs of one row have in common."""

    state: JobState
    submitter: str
    resources: Resources
    reasons: tuple[Reason, ...] = ()
    hosts: tuple[str, ...] = ()
    expected_start: float | None = None
    schedd: str = ""
    owner: str = ""
    name: str = ""


class JobList(NamedTuple):
    """A pool's jobs, by their kind."""

    #: An id is repeated for the jobs that a schedd offered as like it, without naming them.
    jobs: dict[JobKind, list[JobId]]
    #: Whether it is of the whole queue, or only of the jobs that the cycle saw.
    is_whole_queue: bool
    #: Whether every idle job is explained as fully as by `why`.
    is_in_full: bool

    def count(self, *states: JobState) -> int:
        """Return how many jobs are in these states."""
        return sum(len(ids) for kind, ids in self.jobs.items() if kind.state in states)


def queue_of(source: Source) -> list[JobRun]:
    """Return a source's jobs for `list_jobs`. The idle ones, which may be many, come in runs."""
    others = source.jobs([], f"!({_IS_IDLE})", (*LISTED_ATTRIBUTES, "ProcId", "GlobalJobId"))
    return [*source.job_runs([], _IS_IDLE), *map(JobRun.of, others)]


def list_jobs(outcome: Outcome, snapshot: Snapshot, queue: Iterable[JobRun] | None) -> JobList:
    """Return the jobs of the queue or, without one, those that the cycle saw."""
    in_full, is_in_full = _explained_in_full(outcome, len(snapshot.slots))
    seen = [*map(_matched, outcome.matches), *_refused(outcome, in_full)]
    lost = victims(outcome.matches)
    listed = (
        [*seen, *_on_claims(snapshot, lost)]
        if queue is None
        else _queued(queue, seen, lost, outcome.now)
    )
    jobs: defaultdict[JobKind, list[JobId]] = defaultdict(list)
    for kind, ids in listed:
        jobs[kind] += ids
    order = {state: place for place, state in enumerate(JobState)}
    rows = [(kind, sorted(ids if queue is None else set(ids))) for kind, ids in jobs.items() if ids]
    rows.sort(key=lambda row: (order[row[0].state], row[1][0]))
    return JobList(dict(rows), queue is not None, is_in_full)


_Listed = tuple[JobKind, Sequence[JobId]]


def _alike(refusal: Refusal) -> Hashable:
    return refusal.submitter, refusal.request.autocluster, refusal.reasons


def _explained_in_full(
    outcome: Outcome, slots: int
) -> tuple[dict[Hashable, tuple[Reason, ...]], bool]:
    """Return the full reasons of some refusals, the lasting ones first, and whether that is all."""
    kinds = {_alike(refusal): refusal for refusal in outcome.refusals}
    most = max(_FEWEST_IN_FULL, min(_MOST_IN_FULL, _MOST_LOOKS // (slots or 1)))
    first = sorted(kinds.values(), key=lambda each: not any(r.lasting for r in each.reasons))[:most]
    return {_alike(each): outcome.why(each.request) for each in first}, len(kinds) <= most


def _matched(match: Match) -> _Listed:
    resources = sum((granted(match, grant) for grant in match.grants), Resources())
    hosts = tuple(dict.fromkeys(grant.slot.host for grant in match.grants))
    kind = JobKind(JobState.MATCHED, match.submitter.name, resources, hosts=hosts)
    owner = string(match.request.ad, attr.OWNER)
    return kind._replace(schedd=match.submitter.schedd, owner=owner), [match.job]


def _refused(outcome: Outcome, in_full: dict[Hashable, tuple[Reason, ...]]) -> Iterator[_Listed]:
    starts = {(each.submitter.schedd, each.job): each.start for each in outcome.reservations}
    for refusal in outcome.refusals:
        submitter, ad = refusal.submitter, refusal.request.ad
        reasons = in_full.get(_alike(refusal)) or refusal.reasons
        state = JobState.NEVER if any(reason.lasting for reason in reasons) else JobState.IDLE
        kind = JobKind(state, submitter.name, Resources.of_job(ad), reasons)
        kind = kind._replace(schedd=submitter.schedd, owner=string(ad, attr.OWNER))
        first, *others = refusal.jobs
        yield kind._replace(expected_start=starts.get((submitter.schedd, first))), [first]
        yield kind, others


def _on_claims(snapshot: Snapshot, lost: set[str]) -> Iterator[_Listed]:
    for claim in snapshot.claims:
        cluster, _, proc = (claim.job or "").partition(".")
        if claim.end is None and cluster.isdecimal() and proc.isdecimal():
            first = claim.slots[0]
            kind = JobKind(
                JobState.PREEMPTED if first.name in lost else JobState.RUNNING,
                claim.submitter,
                sum(map(Resources.of_slot, claim.slots), Resources()),
                hosts=tuple(dict.fromkeys(slot.host for slot in claim.slots)),
                schedd=schedd_of(first.ad),
                owner=string(first.ad, attr.REMOTE_USER).partition("@")[0],
            )
            yield kind, [JobId(int(cluster), int(proc))]


def _queued(
    queue: Iterable[JobRun], seen: Iterable[_Listed], lost: set[str], now: float
) -> Iterator[_Listed]:
    """Yield the queue's jobs under their own names, the idle ones as the cycle left them."""
    by_schedd: defaultdict[str, dict[JobId, JobKind]] = defaultdict(dict)
    for kind, ids in seen:
        by_schedd[kind.schedd] |= dict.fromkeys(ids, kind)
    for ad, procs in queue:
        own, cluster = _by_its_ad(ad, lost, now), job_id(ad).cluster
        known = (by_schedd[own.schedd] or by_schedd[""]) if own.state is JobState.IDLE else {}
        for found, run in groupby((JobId(cluster, proc) for proc in procs), known.get):
            named = found and found._replace(schedd=own.schedd, owner=own.owner, name=own.name)
            yield named or own, list(run)


def _by_its_ad(job: ClassAd, lost: set[str], now: float) -> JobKind:
    analysis = analyze_ad(job)
    state, reasons = _STATES.get(analysis.status, JobState.ENDING), tuple(analysis.reasons)
    if analysis.status == "idle":
        is_new = wants_slot(job) and number(job, "qdate") >= int(now)
        state, reasons = JobState.IDLE, (_NEW if is_new else reason_outside_cycle(job),)
    elif not lost.isdisjoint(analysis.slots):
        state = JobState.PREEMPTED
    return JobKind(
        state,
        analysis.submitter,
        Resources.of_job(job),
        reasons,
        hosts=tuple(dict.fromkeys(slot.rpartition("@")[2] for slot in analysis.slots)),
        schedd=schedd_of(job),
        owner=string(job, attr.OWNER),
        name=string(job, "jobbatchname") or _file_name(string(job, "cmd")),
    )


@lru_cache(maxsize=1024)
def _file_name(path: str) -> str:
    return PurePosixPath(path).name
