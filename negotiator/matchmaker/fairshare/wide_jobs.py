"""Wide jobs go first, for those who are short of their target: they start, or room is held.

Otherwise each hole that opens would go to a narrow job, and never grow. A job is *wide* if it
would not fit in the hole that some other waiting job leaves. It is *due* if its submitter would be
no more than half of it over its target. The widest go first, but each submitter's in its own order.
Where room is ample, a job waits for its ordinary turn.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, partial
from heapq import heapify, heappop, heapreplace
from itertools import takewhile
from math import floor
from operator import is_not
from typing import NamedTuple

from negotiator.groups.tree import Group
from negotiator.matchmaker.backfill.occupancy import Occupancy
from negotiator.matchmaker.backfill.reservations import Reservations
from negotiator.matchmaker.charges import least_charge
from negotiator.matchmaker.fairshare.demand import Demand
from negotiator.matchmaker.fairshare.resource_shares import ResourceShares
from negotiator.matchmaker.fairshare.targets import Share
from negotiator.matchmaker.fairshare.waiting import Runnable
from negotiator.matchmaker.inputs import CycleInputs
from negotiator.matchmaker.matching.checks import MatchChecks
from negotiator.matchmaker.matching.offers import MatchCost
from negotiator.matchmaker.placement.solver.problem import CORES, lacking, least_of
from negotiator.matchmaker.services import Services
from negotiator.matchmaker.state import CycleState
from negotiator.matchmaker.submitters import PendingRequest, SubmitterState
from negotiator.model.figures import TOLERANCE

#: A job for which room is draining stays due unless this much of it would be over the target.
#: Letting go any sooner would waste the drain.
_STILL_DUE = 0.95


class _Due(NamedTuple):
    """Some wide jobs of a request that go before the ordinary turns."""

    runnable: Runnable
    jobs: int
    #: Their submitter's.
    target: float
    #: The lower goes first.
    order: tuple[float, float]


def serve_wide_jobs(inputs: CycleInputs, state: CycleState, services: Services) -> None:
    """Start the wide jobs that are due, and hold room for those that do not fit."""
    if (targets := services.targets) is None:
        return
    groups, checks = targets.groups, services.checks  # Now, since they must not see any match.
    if (room := checks.reservations) is None or not room.lets_wide_jobs_go_first():
        return
    demand, usage = targets.demand, state.usage.submitters
    untried = cache(SubmitterState.backlog)
    for each, due, target, _ in _due_jobs(inputs, groups, demand, checks, services.occupancy):
        submitter, pending, jobs = each.submitter, each.pending, due
        if services.turns.holes.fits(pending) and _has_ample_room(each, jobs, room, demand, checks):
            continue
        demand.note_less_room()
        turn = services.turns.outside_shares(submitter)
        for earlier in takewhile(partial(is_not, pending), untried(submitter)):
            while earlier.left and usage[submitter.name] < target and turn.match_one(earlier):
                pass
            if earlier.left:
                room.note_blocked(submitter, earlier)
        while jobs and turn.match_one(pending):
            jobs -= 1
        if jobs and not pending.fault and (problem := demand.problem(each)):
            room.hold(submitter, pending, problem, jobs)
            state.withdraw(room.newly_closed())


def release_started(state: CycleState, room: Reservations | None) -> None:
    """Free the room that was held for jobs that have won slots by preemption instead."""
    if room and room.release_started():
        state.restore()
        state.withdraw(room.newly_closed())


def _due_jobs(
    inputs: CycleInputs,
    groups: Mapping[Group, Share],
    demand: Demand,
    checks: MatchChecks,
    occupancy: Occupancy,
) -> list[_Due]:
    """Return the wide jobs that are due, in order."""
    shares = [(group, own) for group, whole in groups.items() for own in whole.submitters.values()]
    waiting = [each for _, own in shares for each in own.runnable]
    narrowest = {own: demand.narrowest(own) for own in {each.submitter for each in waiting}}
    is_wide = partial(demand.is_wider, than=least_of(narrowest.values()))
    if not any(map(is_wide, waiting)):
        return []

    def is_overtaken(first: Runnable, share: Share) -> bool:
        has_narrower = demand.is_wider(first, narrowest[first.submitter])
        return has_narrower and _could_swap(first, share, occupancy)

    had_room = Counter(job.submitter for job in inputs.ledger.reserved)
    resources = ResourceShares(inputs, [own for _, own in shares], demand, occupancy)
    safe = checks.fairness.safe_weights((group, w) for group, own in shares for w in own.weights())
    found: list[_Due] = []
    for group, whole in groups.items():
        counts, left = _short_by(whole, had_room, is_overtaken), safe(group)
        if whole.is_in_credit and left > TOLERANCE:  # One job may pass the quota, and is protected.
            left += max(0.0, whole.heaviest - 2 * TOLERANCE)
        for share in whole.submitters.values():
            own: list[tuple[Runnable, int]] = []
            for each in share.runnable:
                if (due := counts[each.pending]) and is_wide(each):
                    jobs = resources.allow(each, floor(min(due, left / each.weight)), whole, share)
                    if jobs > 0:
                        own.append((each, jobs))
                        left -= jobs * each.weight
                    if jobs < due:
                        break
            found += _in_own_order(own, share)
    return sorted(found, key=lambda due: due.order)


def _in_own_order(own: Sequence[tuple[Runnable, int]], share: Share) -> Iterable[_Due]:
    """Return a submitter's due jobs, each to go as early as the widest behind it."""
    found, widest, used = [], 0.0, share.usage / share.target if share.target > 0 else 0.0
    for each, jobs in reversed(own):
        widest = max(widest, each.size)
        found.append(_Due(each, jobs, share.target, (-widest, used)))
    return reversed(found)


def _short_by(
    group: Share, had_room: Mapping[str, int], is_overtaken: Callable[[Runnable, Share], bool]
) -> Counter[PendingRequest]:
    """Return how many jobs of each request would bring a group's submitters to their targets."""
    counts: Counter[PendingRequest] = Counter()
    short, behind = group.target - group.usage, []
    for number, share in enumerate(group.submitters.values()):
        own = share.target - share.usage
        for each in (each for each in share.runnable if each.weight > 0):
            weight = each.weight
            jobs = floor(own / weight + 0.5)
            if each is share.runnable[0]:
                # Due in any case: those for which room already drains, or one that its owner's
                # narrower jobs would overtake for ever.
                draining = min(had_room[each.submitter.name], floor(own / weight + _STILL_DUE))
                jobs = max(jobs, draining)
                jobs = 1 if jobs < 1 and is_overtaken(each, share) else jobs
            jobs = counts[each.pending] = min(each.jobs, max(0, jobs))
            own, short = own - jobs * weight, short - jobs * weight
            if jobs < each.jobs:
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
    return counts


def _could_swap(first: Runnable, share: Share, occupancy: Occupancy) -> bool:
    """Return whether a submitter's first job would be due, but for its narrower running ones."""
    needs = {} if first.pending.layouts else first.amounts
    as_wide = {
        job.claim
        for job in occupancy.jobs_of(first.submitter.name)
        if job.cores >= first.amounts[CORES] and not lacking(needs, job.amounts)
    }
    return (len(as_wide) + 0.5) * first.weight <= share.target


def _has_ample_room(
    each: Runnable, jobs: int, room: Reservations, demand: Demand, checks: MatchChecks
) -> bool:
    """Return whether the caps, and the free room that nobody holds, admit more than these jobs."""
    more = MatchCost(each.weight * (jobs + 1))
    caps = checks.caps
    if any(cap.is_exceeded() for cap in caps.hard_on_weight(each.submitter, more)):
        return False
    counted = caps.on_resources(least_charge(each.submitter, each.pending, "")) if each.caps else ()
    if any(cap.is_exceeded(reserved=jobs * cap.wanted) for cap in counted):
        return False
    return demand.fit_now(each, jobs + 1, room.room_for(each.pending) if room else None)
