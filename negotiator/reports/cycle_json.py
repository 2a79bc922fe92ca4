"""A cycle's outcome for programs. The keys are a promise."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from typing import Any

from negotiator.matchmaker.outcome import GroupFigures, Match, Outcome, Reason, SubmitterFigures
from negotiator.model.jobs import JobId, Submitter
from negotiator.model.snapshot import Snapshot
from negotiator.model.tally import Tally

JobNamer = Callable[[Submitter, JobId], str]


def job_namer(snapshot: Snapshot) -> JobNamer:
    """Name a job `cluster.proc`, or `schedd#cluster.proc` if two idle jobs have that id."""
    return partial(_name, _shared_ids(snapshot))


def _shared_ids(snapshot: Snapshot) -> set[JobId]:
    if len({submitter.schedd for submitter in snapshot.submitters}) <= 1:
        return set()
    uses = Counter(chain.from_iterable(map(_jobs_of, snapshot.submitters)))
    return {job for job, count in uses.items() if count > 1}


def _jobs_of(submitter: Submitter) -> Iterator[JobId]:
    return chain.from_iterable(request.jobs for request in submitter.requests)


def _name(shared: set[JobId], submitter: Submitter, job: JobId) -> str:
    return f"{submitter.schedd}#{job}" if job in shared else f"{job[0]}.{job[1]}"


def cycle_json(outcome: Outcome, snapshot: Snapshot, *, refusals: bool = False) -> dict[str, Any]:
    """Return the outcome of a cycle on `snapshot`. The refusals can take longer than the cycle."""
    name_job = partial(_name, shared := _shared_ids(snapshot))
    matched = {name_job(match.submitter, match.job): match for match in outcome.matches}
    pairs: dict[str, str | None] = {
        name_job(submitter, job) if shared else f"{job[0]}.{job[1]}": None
        for submitter in snapshot.submitters
        for job in _jobs_of(submitter)
    }
    pairs |= {job: match.grants[0].slot.name for job, match in matched.items()}
    document = {
        "rules": outcome.rules,
        "now": outcome.now,
        "pool_size": outcome.pool_size,
        "total": _tally(outcome.total),
        "matches": {name: _tally(each.matches) for name, each in outcome.submitters.items()},
        "preemptions": {name: _tally(lost) for name, lost in outcome.preemptions.items()},
        "groups": {name: _group(group) for name, group in outcome.groups.items()},
        "submitters": {name: _submitter(each) for name, each in outcome.submitters.items()},
        "submitters_share_limit": list(outcome.submitters_share_limit),
        "groups_quota_limit": list(outcome.groups_quota_limit),
        "pairs": pairs,
        "placements": {job: _placement(match) for job, match in matched.items() if _spans(match)},
    }
    if refusals:
        document["refusals"] = [
            {
                "submitter": refusal.submitter.name,
                "jobs": [name_job(refusal.submitter, job) for job in refusal.jobs],
                "reasons": [reason_json(reason) for reason in refusal.reasons],
            }
            for refusal in outcome.refusals
        ]
    return document


def reason_json(reason: Reason) -> dict[str, object]:
    return {
        "kind": reason.kind,
        "name": reason.name,
        "used": finite(reason.used),
        "wanted": finite(reason.wanted),
        "allowed": finite(reason.allowed),
        "lasting": reason.lasting,
        "message": reason.message,
    }


def finite(value: float | None) -> float | None:
    """JSON has no infinity, so no bound is null."""
    return value if value is not None and math.isfinite(value) else None


def _tally(tally: Tally) -> dict[str, float]:
    return {"count": tally.count, "weight": float(tally.weight)}


def _group(group: GroupFigures) -> dict[str, object]:
    return {
        "parent": group.parent,
        "effective_quota": group.own_quota,
        "subtree_quota": group.subtree_quota,
        "requested": group.demand,
        "allocated": group.allocation,
        "usage": group.usage,
        "skipped": group.skipped,
        "matches": _tally(group.matches),
    }


def _submitter(submitter: SubmitterFigures) -> dict[str, object]:
    return {
        "group": submitter.group,
        "effective_priority": finite(submitter.effective_priority),
        "idle_jobs": submitter.idle_jobs,
        "usage": submitter.usage,
        "share": submitter.share,
        "limit": finite(submitter.limit),
    }


def _spans(match: Match) -> bool:
    return len(match.grants) > 1


def _placement(match: Match) -> list[dict[str, object]]:
    """Count a part's slots on each host as LSF does: one for each core."""
    cores: defaultdict[tuple[int, str], float] = defaultdict(float)
    for grant in match.grants:
        taken = grant.portion.amounts.get("Cpus") if grant.portion else grant.slot.ad.number("cpus")
        cores[grant.part, grant.slot.host] += 1 if taken is None else taken
    return [
        {"part": part, "host": host, "slots": math.ceil(count)}
        for (part, host), count in cores.items()
    ]
