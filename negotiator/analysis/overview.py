"""A pool as one cycle leaves it: its machines, its jobs, and who has what it is owed."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from math import isclose
from typing import NamedTuple

from negotiator.analysis.job_list import JobList, JobState, list_jobs
from negotiator.analysis.machines import Machine, granted, machines_after
from negotiator.analysis.standings import Standings, standings_after
from negotiator.analysis.summary import Summary
from negotiator.matchmaker.outcome import Outcome
from negotiator.model.figures import TOLERANCE
from negotiator.model.resources import Resources
from negotiator.model.snapshot import Snapshot
from negotiator.policy.policy import Policy
from negotiator.pools.source import JobRun


class Overview(NamedTuple):
    """All that a page shows of one cycle."""

    summary: Summary
    machines: Mapping[str, Machine]
    #: When and why the pool is drained, if that keeps any job waiting.
    drains: list[str]
    jobs: JobList
    standings: Standings
    #: Whether a unit of weight is a core, so that quotas and shares can be told in cores.
    in_cores: bool


def overview(
    summary: Summary, policy: Policy, snapshot: Snapshot, queue: Iterable[JobRun] | None = None
) -> Overview:
    """Return the overview of a cycle on `snapshot`. A `queue` adds the jobs that it did not see."""
    outcome = summary.outcome
    machines = machines_after(outcome, snapshot)
    held: defaultdict[str, Resources] = defaultdict(Resources)
    for machine in machines.values():
        for name, resources in machine.held.items():
            held[name] += resources
    jobs, idle = list_jobs(outcome, snapshot, queue), Counter[str]()
    for kind, ids in jobs.jobs.items():
        if kind.state in (JobState.IDLE, JobState.NEVER):
            idle[kind.submitter] += len(ids)
    in_cores = weighs_cores(outcome, snapshot)
    standings = standings_after(summary, policy, snapshot, held, idle, in_cores=in_cores)
    drains = list(dict.fromkeys(each.fault for each in snapshot.barred if each.fault))
    return Overview(summary, machines, drains, jobs, standings, in_cores)


def weighs_cores(outcome: Outcome, snapshot: Snapshot) -> bool:
    """Return whether every job is charged just its cores, and the pool weighs no more than its.

    HTCondor's rules charge for a whole partitionable slot until its startd has carved it.
    """
    live = (slot for claim in snapshot.claims if claim.end is None for slot in claim.slots)
    cores = sum(Resources.of_slot(slot).cores for slot in live)
    return (
        outcome.pool_size <= sum(Resources.of_slot(s).cores for s in snapshot.slots) + TOLERANCE
        and isclose(cores, sum(each.usage for each in outcome.submitters.values()))
        and all(
            isclose(grant.cost, granted(match, grant).cores)
            or isclose(grant.cost, Resources.of_slot(grant.slot).cores)
            for match in outcome.matches
            for grant in match.grants
        )
    )
