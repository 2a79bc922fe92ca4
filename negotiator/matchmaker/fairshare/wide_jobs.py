"""Wide jobs go first, for those who are short of their target: they start, or room is held.

Otherwise each hole that opens would go to a narrow job, and never grow. A job is *wide* if some
waiting job takes clearly less of the pool's resources. It is served here if its submitter would
be no more than half of it over its target, the widest first. Where room is ample, it waits for its
ordinary turn.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from heapq import heapify, heappop, heapreplace
from math import floor

from negotiator.matchmaker.backfill.held_room import HeldRoom
from negotiator.matchmaker.fairshare.demand import WIDER, Demand, Runnable
from negotiator.matchmaker.fairshare.resource_bounds import ResourceBounds
from negotiator.matchmaker.fairshare.targets import Share
from negotiator.matchmaker.inputs import CycleInputs
from negotiator.matchmaker.matching.offers import MatchCost
from negotiator.matchmaker.placement.solver.problem import CORES, lacking
from negotiator.matchmaker.services import Services
from negotiator.matchmaker.state import CycleState
from negotiator.matchmaker.submitters import PendingRequest, SubmitterState

#: A job for which room is draining stays due unless this much of it would be over the target.
#: Letting go any sooner would waste the drain.
_STILL_DUE = 0.95


def serve_wide_jobs(inputs: CycleInputs, state: CycleState, services: Services) -> None:
    """Start the wide jobs that are due, and hold room for those that do not fit."""
    if (targets := services.targets) is None:
        return
    groups = targets.groups.values()  # In any case now, since they must not see any match.
    if not isinstance(held := services.checks.reservations, HeldRoom):
        return
    waiting = [e for group in groups for own in group.submitters.values() for e in own.runnable]
    narrowest = {own: targets.demand.narrowest(own) for own in {e.submitter for e in waiting}}
    wide = WIDER * min(narrowest.values(), default=0)
    if not any(each.size > wide for each in waiting):
        return
    had_room = Counter(job.submitter for job in inputs.ledger.reserved)
    bounds = ResourceBounds(inputs, waiting, targets.demand, services.occupancy)
    due = [
        (-each.size, share.usage / share.target if share.target > 0 else 0.0, jobs, each)
        for group in groups
        for share, each, owed in _due(group, narrowest, had_room, services)
        if each.size > wide and (jobs := bounds.allow(each, owed, group, share))
    ]
    for *_, jobs, each in sorted(due, key=lambda entry: entry[:2]):
        submitter, pending = each.submitter, each.pending
        if _has_ample_room(each, jobs, held, targets.demand, services):
            continue
        turn = services.turns.outside_shares(submitter)
        while jobs and turn.match_one(pending):
            jobs -= 1
        jobs = _that_could_stay(each, jobs, groups, services)
        if jobs and not pending.fault and (problem := targets.demand.problem(submitter, pending)):
            held.hold(submitter, pending, problem, jobs)
            state.withdraw(held.newly_closed())


def release_started(state: CycleState, services: Services) -> None:
    """Free the room that was held for jobs that have won slots by preemption instead."""
    if isinstance(held := services.checks.reservations, HeldRoom) and held.release_started():
        state.restore()
        state.withdraw(held.newly_closed())


def _due(
    group: Share,
    narrowest: Mapping[SubmitterState, float],
    had_room: Mapping[str, int],
    services: Services,
) -> Iterator[tuple[Share, Runnable, int]]:
    """Yield how many jobs of each request would bring the group's submitters to their targets."""
    counts: Counter[PendingRequest] = Counter()
    short, behind = group.target - group.usage, []
    for number, share in enumerate(group.submitters.values()):
        own = share.target - share.usage
        for index, each in enumerate(share.runnable):
            weight = each.weight
            jobs = max(0, min(each.jobs, floor(own / weight + 0.5))) if weight > 0 else 0
            if weight > 0 and (had := had_room[each.submitter.name]) > jobs and index == 0:
                jobs = max(jobs, min(each.jobs, had, floor(own / weight + _STILL_DUE)))
            is_overtaken = index == 0 and each.size > WIDER * narrowest[each.submitter]
            if is_overtaken and not jobs and _could_swap(share, services):
                jobs = 1
            counts[each.pending], own, short = jobs, own - jobs * weight, short - jobs * weight
            if jobs < each.jobs and weight > 0:
                behind.append((weight / 2 - own, number, each))
                break
    # Each submitter may be short of less than half a job, and their group of many.
    heapify(behind)
    while behind:
        key, number, each = behind[0]
        if short < (weight := each.weight) / 2 or counts[each.pending] == each.jobs:
            heappop(behind)
        else:
            counts[each.pending], short = counts[each.pending] + 1, short - weight
            heapreplace(behind, (key + weight, number, each))
    for share in group.submitters.values():
        yield from ((share, e, counts[e.pending]) for e in share.runnable if counts[e.pending])


def _could_swap(share: Share, services: Services) -> bool:
    """Return whether a submitter's first job would be due, but for its narrower running ones."""
    first = share.runnable[0]
    needs = {} if first.pending.layouts else first.amounts
    as_wide = {
        job.claim
        for job in services.occupancy.jobs_of(first.submitter.name)
        if job.cores >= first.amounts[CORES] and not lacking(needs, job.amounts)
    }
    return (len(as_wide) + 0.5) * first.weight <= share.target


def _that_could_stay(each: Runnable, jobs: int, groups: Iterable[Share], services: Services) -> int:
    """Return how many of these jobs a group that waits within its quota could not preempt."""
    would_lose = partial(services.checks.fairness.would_allow_against, each.submitter.group)
    if would_lose(jobs * each.weight):
        waiting = (e for group in groups for own in group.submitters.values() for e in own.runnable)
        others = (
            e for e in waiting if e.pending.left and e.submitter.group is not each.submitter.group
        )
        if any(
            not services.checks.fairness.would_allow_against(e.submitter.group, e.weight)
            for e in others
        ):
            while jobs and would_lose(jobs * each.weight):
                jobs -= 1
    return jobs


def _has_ample_room(
    each: Runnable, jobs: int, held: HeldRoom, demand: Demand, services: Services
) -> bool:
    """Return whether the caps, and the free room that nobody holds, admit more than these jobs."""
    submitter, pending, nodes = each.submitter, each.pending, services.nodes
    if pending.layouts or not demand.has_slots(submitter, pending, 1, ()):
        return False
    more = MatchCost(each.weight * (jobs + 1))
    if any(cap.is_exceeded() for cap in services.checks.caps.hard_on_weight(submitter, more)):
        return False
    if demand.has_slots(submitter, pending, jobs + 1, held.slot_names):
        return True
    if (problem := demand.problem(submitter, pending)) is None:
        return False
    (chunk,), room, places = problem.chunks, held.safe_room(pending) or nodes.free, 0.0
    for node in chunk.nodes:
        fits = min([room[node].room.get(name, 0) // n for name, n in chunk.each.items()])
        if (places := places + (fits if nodes.slots[node].partitionable else min(1, fits))) > jobs:
            return True
    return False
