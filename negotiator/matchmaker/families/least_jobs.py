"""The least jobs of a queue. If none of them can start, nor can those that they stand for."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from operator import ge
from typing import NamedTuple

from negotiator.matchmaker.families.proofs import Member
from negotiator.matchmaker.families.rejected_sizes import RejectedSizes, extent
from negotiator.matchmaker.inputs import CycleInputs
from negotiator.matchmaker.matching.checks import MatchChecks
from negotiator.matchmaker.matching.negotiator_attributes import NegotiatorAttributes
from negotiator.matchmaker.matching.offers import MatchRequest
from negotiator.matchmaker.matching.submitter_limit import SubmitterLimit
from negotiator.matchmaker.state import CycleState
from negotiator.matchmaker.submitters import PendingRequest, SubmitterState
from negotiator.model.jobs import Submitter

#: So few requests are quicker looked at one by one.
FEW_REQUESTS = 4


class _Places(NamedTuple):
    """Some places in a queue."""

    #: Every other job of a family is at least as large and as long as one of these.
    least: Sequence[int]
    #: The requests that none stands for, in order, and then the end of the queue.
    others: Sequence[int]


class LeastJobs:
    """Tries a queue's least jobs out of their order, so that a turn can pass over the rest."""

    def __init__(
        self,
        inputs: CycleInputs,
        state: CycleState,
        checks: MatchChecks,
        attributes: NegotiatorAttributes,
        rejected: RejectedSizes,
    ) -> None:
        self._inputs, self._state, self._checks = inputs, state, checks
        self._attributes, self._rejected = attributes, rejected
        self._membership = rejected.membership
        self._places: dict[SubmitterState, _Places] = {}
        #: By a turn's limit and the state of the slots, the least job that might start, if any.
        self._doubts: dict[tuple[SubmitterLimit, int], PendingRequest | None] = {}

    def first_to_try(self, submitter: SubmitterState, start: int, limit: SubmitterLimit) -> int:
        """Return the place, from `start` on, of the first request that is not bound to fail."""
        end, covers = len(submitter.requests), self._rejected.covers
        # Budgets, and reservations that can move, must hear of each job.
        if self._inputs.evaluator.budgets or not self._checks.refuse_larger_jobs:
            return start
        if limit.is_reached:
            return end if self._membership.all_slots_are_free else start
        if end - start <= FEW_REQUESTS or not self._membership:
            return start
        least, others = self._places.get(submitter) or self._find(submitter)
        if (stop := others[bisect_left(others, start)]) == start:
            return start
        doubt = self._doubts.get(key := (limit, self._state.changes))
        if key not in self._doubts or (doubt and covers(submitter, doubt, limit)):
            jobs = map(submitter.requests.__getitem__, least)
            doubts = (job for job in jobs if not self._would_fail(submitter, job, limit))
            doubt = self._doubts[key] = next(doubts, None)
        return start if doubt else stop

    def _find(self, submitter: SubmitterState) -> _Places:
        """Return the places, which last from cycle to cycle while the queue and families do."""
        kept, origin, requests = self._kept, submitter.origin, submitter.requests
        limits = [pending.time_limit for pending in requests]
        if origin not in kept or kept[origin][0] != limits:
            kept[origin] = limits, _places_in(requests, self._membership.of)
        places = self._places[submitter] = kept[origin][1]
        return places

    @cached_property
    def _kept(self) -> dict[Submitter, tuple[list[float | None], _Places]]:
        """The time limits and the places that earlier cycles have found in the present queues."""
        parts, families = self._inputs.cache.parts, self._membership.families
        earlier, last = parts.get("least jobs", (None, {}))
        origins = [each.origin for each in self._inputs.submitters] if earlier is families else []
        kept = {origin: last[origin] for origin in origins if origin in last}
        parts["least jobs"] = families, kept
        return kept

    def _would_fail(
        self, submitter: SubmitterState, pending: PendingRequest, limit: SubmitterLimit
    ) -> bool:
        """Return True if a job would find no slot, and leave no new mark on the cycle."""
        rejected = self._rejected

        def fails(request: MatchRequest) -> bool:
            if failure := rejected.try_out(submitter, pending, limit, request):
                rejected.note(submitter, pending, limit, failure)
            return failure is not None

        if pending.fault or rejected.covers(submitter, pending, limit):
            return not pending.fault
        request = self._attributes.request(submitter, pending, submitter.group)
        try_for = self._inputs.evaluator.try_for
        return bool(try_for(submitter.origin, pending.request, fails, request))


def _places_in(
    requests: Sequence[PendingRequest], member_of: Callable[[PendingRequest], Member | None]
) -> _Places:
    families: defaultdict[Hashable, dict[tuple[float, ...], int]] = defaultdict(dict)
    least, others = [], []
    for place, pending in enumerate(requests):
        if not (pending.fault or pending.layouts) and (member := member_of(pending)):
            families[member.family][extent(member, pending)] = place
        else:
            others.append(place)
    for places in families.values():
        left = sorted(places)
        while left:
            least.append(places[first := left[0]])
            left = [each for each in left if not all(map(ge, each, first))]
    return _Places(least, [*others, len(requests)])
