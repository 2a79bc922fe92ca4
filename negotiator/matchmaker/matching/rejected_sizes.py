"""The searches that have failed since the last match, and so the larger jobs that need none."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Hashable
from functools import cached_property, partial
from math import inf
from operator import ge
from typing import NamedTuple

from negotiator.matchmaker.index.match_cache import MOST_SLOTS
from negotiator.matchmaker.inputs import CycleInputs
from negotiator.matchmaker.matching.checks import MatchChecks
from negotiator.matchmaker.matching.families import Families, Member, kept_families
from negotiator.matchmaker.matching.least_jobs import LeastJobs, extent, least_jobs
from negotiator.matchmaker.matching.negotiator_attributes import NegotiatorAttributes
from negotiator.matchmaker.matching.offers import MatchCost, MatchRequest
from negotiator.matchmaker.matching.submitter_limit import SubmitterLimit
from negotiator.matchmaker.state import CycleState
from negotiator.matchmaker.submitters import PendingRequest, SubmitterState

#: With more slots than this for each request, studying the slots costs more than it saves,
#: unless the pool is small and later cycles will gain too.
SLOTS_PER_REQUEST = 4
#: So few requests are quicker looked at one by one.
FEW_REQUESTS = 4


class Failure(NamedTuple):
    """How a search went that matched no job."""

    request: MatchRequest
    #: Of all the offers that it drew.
    costs: Collection[MatchCost]
    #: Whether an offer was turned down for its cost, and whether one was by the later checks.
    by_cost: bool
    by_checks: bool


class _Rejected(NamedTuple):
    """The sizes of a job that has failed, with the time limit last, and the costs that it drew."""

    sizes: tuple[float, ...]
    costs: Collection[MatchCost]


class RejectedSizes:
    """Knows that a search would fail, and leave no mark that an earlier one has not left.

    A failure counts for the rest of its turn, and for other turns if its submitter had no part in
    it. None counts where slots can be preempted.
    """

    def __init__(
        self,
        inputs: CycleInputs,
        state: CycleState,
        checks: MatchChecks,
        attributes: NegotiatorAttributes,
    ) -> None:
        self._inputs, self._state, self._checks = inputs, state, checks
        self._attributes = attributes
        #: By family and by whom they count for.
        self._rejected: defaultdict[Hashable, list[_Rejected]] = defaultdict(list)
        #: For each turn in which a least job has been tried and not ruled out, that job.
        self._in_doubt: dict[SubmitterLimit, PendingRequest] = {}
        #: The turns in which all the least jobs have been ruled out.
        self._covered: set[SubmitterLimit] = set()
        self._matches_seen = 0

    def member(self, pending: PendingRequest) -> Member | None:
        """Return a job's place in its family, if that tells all about its search."""
        if not self._goes_by_families or pending.concurrency_limits is None:
            return None
        return self._families.of(pending.request)

    def covers(
        self, submitter: SubmitterState, pending: PendingRequest, limit: SubmitterLimit
    ) -> bool:
        """Return whether a job of one part would find no slot in the turn that has this limit."""
        if limit.is_reached:
            return self._all_are_free
        if not self._in_force() or (member := self.member(pending)) is None:
            return False
        sizes, rejected = extent(member, pending), self._rejected.get
        for least, costs in rejected((member.family, self._audience(submitter)), ()):
            if all(map(ge, sizes, least)) and all(
                self._is_open(submitter, limit, c) for c in costs
            ):
                return True
        return any(all(map(ge, sizes, own.sizes)) for own in rejected((member.family, limit), ()))

    def first_uncovered(self, submitter: SubmitterState, start: int, limit: SubmitterLimit) -> int:
        """Return the place, from `start` on, of the first request that a turn still has to try."""
        end = len(submitter.requests)
        if end - start <= FEW_REQUESTS or self._inputs.evaluator.budgets:
            return start
        if not self._checks.refuse_larger_jobs:  # Reservations must hear of each job that fails.
            return start
        if limit.is_reached:
            return end if self._all_are_free else start
        if not (self._goes_by_families and self._in_force()):
            return start
        if (doubt := self._in_doubt.get(limit)) and not self.covers(submitter, doubt, limit):
            return start
        least, others = self._least_jobs(submitter)
        if (stop := others[bisect_left(others, start)]) == start:
            return start
        for pending in map(
            submitter.requests.__getitem__, least if limit not in self._covered else ()
        ):
            if not (self.covers(submitter, pending, limit) or self._try(submitter, pending, limit)):
                self._in_doubt[limit] = pending
                return start
        self._covered.add(limit)
        return stop

    def note(
        self,
        submitter: SubmitterState,
        pending: PendingRequest,
        limit: SubmitterLimit,
        failure: Failure,
    ) -> None:
        """Remember a failure. If no slot made an offer, see whether one would to the smallest."""
        checks, (request, costs, by_cost, by_checks) = self._checks, failure
        if limit.is_reached or (by_checks and not checks.refuse_larger_jobs):
            return
        if (member := self.member(pending)) is None:
            return
        self._in_force()
        time_limit = (pending.time_limit or inf) if by_checks else 0
        rejected, audience = (
            _Rejected((*member.sizes, time_limit), costs),
            self._audience(submitter),
        )
        if by_cost or (by_checks and checks.tell_submitters_apart):
            self._rejected[member.family, limit].append(rejected)
            return
        known = self._rejected[member.family, audience]
        if not costs and all(each.costs for each in known):
            self._try_least(request, member, audience)
        known.append(rejected)

    def forget(self) -> None:
        """Note that slots or held room have been given back."""
        self._rejected.clear()
        self._in_doubt.clear()
        self._covered.clear()

    def _least_jobs(self, submitter: SubmitterState) -> LeastJobs:
        """Return the least jobs, which stay while the queue and the families do."""
        known: dict[Hashable, tuple[object, LeastJobs]] = self._inputs.cache.part(
            "least jobs", dict
        )
        if len(known) > 2 * len(self._inputs.submitters):
            known.clear()
        origin = submitter.origin
        basis = origin, self._families, [pending.time_limit for pending in submitter.requests]
        if (key := (origin.name, origin.schedd)) not in known or known[key][0] != basis:
            known[key] = basis, least_jobs(submitter.requests, self.member)
        return known[key][1]

    def _try(
        self, submitter: SubmitterState, pending: PendingRequest, limit: SubmitterLimit
    ) -> bool:
        """Search for a job out of its order, match nothing, and return whether it would fail."""
        admit = partial(self._checks.admit_grants, submitter, pending)

        def fails(request: MatchRequest) -> bool:
            costs = set()
            for offer in self._state.slots_left.search(request).best_first(lambda _: True):
                if not self._is_open(submitter, limit, offer.cost):
                    return False
                if admit([offer.as_grant()], pending.concurrency_limits or ""):
                    return False
                costs.add(offer.cost)
            self.note(submitter, pending, limit, Failure(request, costs, False, bool(costs)))
            return True

        request = self._attributes.request(submitter, pending, submitter.group)
        meter = self._inputs.evaluator
        return not pending.fault and bool(
            meter.try_for(submitter.origin, pending.request, fails, request)
        )

    def _try_least(self, request: MatchRequest, member: Member, audience: Hashable) -> None:
        job, least = self._families.least_like(request.ad, member)
        if (
            least
            and least != member
            and not self._state.slots_left.search(request.with_ad(job)).costs()
        ):
            self._rejected[least.family, audience].append(_Rejected((*least.sizes, 0), ()))

    def _in_force(self) -> bool:
        """Return whether any failure is known. What a match leaves may suit any job."""
        if self._matches_seen != (matches := len(self._state.matches)):
            self._matches_seen = matches
            self.forget()
        return bool(self._rejected)

    def _is_open(self, submitter: SubmitterState, limit: SubmitterLimit, cost: MatchCost) -> bool:
        return limit.affords(cost) and self._checks.would_admit_cost(submitter, cost)

    def _audience(self, submitter: SubmitterState) -> Hashable:
        """Return what is equal for the submitters to which the same slots are open."""
        are_kept = self._inputs.snapshot.single_submitter_slots or self._families.slots.are_kept
        return submitter if are_kept else submitter.origin.schedd

    @cached_property
    def _all_are_free(self) -> bool:
        return not any(self._inputs.slots.preemptable)

    @cached_property
    def _requests(self) -> int:
        return sum([len(submitter.requests) for submitter in self._inputs.submitters])

    @cached_property
    def _goes_by_families(self) -> bool:
        slots, is_kept = len(self._inputs.slots.matchable), self._inputs.cache.is_kept
        is_worth_it = slots <= max(self._requests * SLOTS_PER_REQUEST, MOST_SLOTS * is_kept)
        return is_worth_it and self._all_are_free

    @cached_property
    def _families(self) -> Families:
        inputs = self._inputs
        return kept_families(inputs.cache, inputs.policy, inputs.slots.matchable, self._requests)
