"""A cycle's outcome for programs. The keys are a promise."""

import math
from collections import defaultdict
from functools import partial
from typing import Any

from negotiator.analysis.job_names import job_name, jobs_of, shared_ids
from negotiator.matchmaker.outcome import GroupFigures, Match, Outcome, Reason, SubmitterFigures
from negotiator.model.snapshot import Snapshot
from negotiator.model.tally import Tally


def cycle_json(outcome: Outcome, snapshot: Snapshot, *, refusals: bool = False) -> dict[str, Any]:
    """Return the outcome of a cycle on `snapshot`. The refusals can take longer than the cycle."""
    name_job = partial(job_name, shared := shared_ids(snapshot))
    matched = {name_job(match.submitter, match.job): match for match in outcome.matches}
    pairs: dict[str, str | None] = {
        name_job(submitter, job) if shared else f"{job[0]}.{job[1]}": None
        for submitter in snapshot.submitters
        for job in jobs_of(submitter)
    }
    pairs |= {job: match.grants[0].slot.name for job, match in matched.items()}
    document: dict[str, Any] = {
        "rules": outcome.rules,
        "htcondor_version": outcome.version and str(outcome.version),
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
    """Return a reason's fields, with null for a figure that is not finite."""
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
    """Return the value, or None if it is not finite, since JSON has no infinity."""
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
    """Return the slots of each part on each host, counted as LSF does: one for each core."""
    cores: defaultdict[tuple[int, str], float] = defaultdict(float)
    for grant in match.grants:
        taken = grant.portion.amounts.get("Cpus") if grant.portion else grant.slot.ad.number("cpus")
        cores[grant.part, grant.slot.host] += 1 if taken is None else taken
    return [
        {"part": part, "host": host, "slots": math.ceil(count)}
        for (part, host), count in cores.items()
    ]
