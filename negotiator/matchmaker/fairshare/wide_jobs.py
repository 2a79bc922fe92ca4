"""Wide jobs go first, for those who are short of their target: they start, or room is held.

Otherwise each hole that opens would go to a narrow job, and never grow. A job is *wide* if some
waiting job takes clearly less of the pool's resources. It is served here if its submitter would
be no more than half of it over its target, the widest first. Where room is ample, it waits for its
ordinary turn.
"""

from collections import Counter
from collections.abc import Iterator
from heapq import heapify, heappop, heapreplace
from math import floor

from negotiator.matchmaker.backfill.held_room import HeldRoom
from negotiator.matchmaker.fairshare.demand import Runnable
from negotiator.matchmaker.fairshare.targets import Share
from negotiator.matchmaker.fairshare.turn import Turn
from negotiator.matchmaker.placement.solver.problem import CORES
from negotiator.matchmaker.services import Services
from negotiator.matchmaker.state import CycleState
from negotiator.matchmaker.submitters import PendingRequest

#: A job is wider than another if it is so many times its size.
_WIDER = 1.25


def serve_wide_jobs(state: CycleState, services: Services) -> None:
    """Start the wide jobs that are due, and hold room for those that do not fit.

    The targets are worked out first in any case, since they must not see this cycle's matches.
    """
    groups = services.targets.groups.values() if services.targets else ()
    if not isinstance(held := services.reservations, HeldRoom):
        return
    shares = [share for group in groups for share in group.submitters.values()]
    sizes = {_size(each) for share in shares for each in share.runnable if each.shape}
    if not sizes or max(sizes) < (wide := _WIDER * min(sizes)):
        return
    due = [
        (-_size(each), share.usage / share.target if share.target > 0 else 0.0, jobs, each)
        for group in groups
        for share, each, jobs in _due(group, services)
        if _size(each) >= wide
    ]
    for *_, jobs, each in sorted(due, key=lambda entry: entry[:2]):
        if not _has_ample_room(each, jobs, held, services):
            _serve(each, jobs, held, state, services)


def _serve(
    each: Runnable, jobs: int, held: HeldRoom, state: CycleState, services: Services
) -> None:
    submitter, pending, _, shape = each
    turn = Turn.outside_shares(state, services, submitter)
    while jobs and pending.left and turn.match_one(pending):
        jobs -= 1
    if jobs and shape and not pending.fault:
        held.hold(submitter, pending, shape.problem, jobs)


def _due(group: Share, services: Services) -> Iterator[tuple[Share, Runnable, int]]:
    """Yield how many jobs of each request would bring the group's submitters to their targets."""
    counts: Counter[PendingRequest] = Counter()
    short, behind = group.target - group.usage, []
    for number, share in enumerate(group.submitters.values()):
        own = share.target - share.usage
        for index, each in enumerate(share.runnable):
            weight = each.pending.weight
            jobs = max(0, min(each.jobs, floor(own / weight + 0.5))) if weight > 0 else 0
            if index == 0 and not jobs and _is_overtaken(share, services):
                jobs = 1
            counts[each.pending], own, short = jobs, own - jobs * weight, short - jobs * weight
            if jobs < each.jobs and weight > 0:
                behind.append((weight / 2 - own, number, each))
                break
    # Each submitter may be short of less than half a job, and their group of many.
    heapify(behind)
    while behind:
        key, number, each = behind[0]
        if short < (weight := each.pending.weight) / 2 or counts[each.pending] == each.jobs:
            heappop(behind)
        else:
            counts[each.pending], short = counts[each.pending] + 1, short - weight
            heapreplace(behind, (key + weight, number, each))
    for share in group.submitters.values():
        yield from ((share, e, counts[e.pending]) for e in share.runnable if counts[e.pending])


def _is_overtaken(share: Share, services: Services) -> bool:
    """Return whether a submitter's first job waits only for its own later, narrower ones."""
    first, *later = share.runnable
    if not (first.shape and any(e.shape and _size(first) >= _WIDER * _size(e) for e in later)):
        return False
    cores = first.shape.amounts.get(CORES, 1)
    own = services.occupancy.jobs_of(first.submitter.name, range(len(services.nodes.slots)))
    needs = {name: n for name, n in first.shape.amounts.items() if name != CORES}
    as_wide = {
        job.claim
        for job in own
        if job.cores >= cores
        if first.pending.layouts or all(job.amounts.get(name, 0) >= n for name, n in needs.items())
    }
    return (len(as_wide) + 0.5) * first.pending.weight <= share.target


def _has_ample_room(each: Runnable, jobs: int, held: HeldRoom, services: Services) -> bool:
    """Return whether the free room that nobody holds would take more than these jobs."""
    assert each.shape is not None
    cores = each.shape.amounts.get(CORES, 1)
    if each.pending.layouts or services.nodes.free_cores < (jobs + 1) * cores:
        return False
    room = held.safe_room(each.pending) or services.nodes.free
    (chunk,), spare = each.shape.problem.chunks, 0.0
    for node in chunk.nodes:
        free = room[node].room
        fits = min(free.get(name, 0) // amount for name, amount in chunk.each.items())
        spare += max(0, fits if services.nodes.slots[node].partitionable else min(1, fits))
        if spare > jobs:
            return True
    return False


def _size(each: Runnable) -> float:
    return each.shape.size if each.shape else 0.0
