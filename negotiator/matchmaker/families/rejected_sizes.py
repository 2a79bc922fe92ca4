"""The searches that have failed since the last match, and so the larger jobs that need none."""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable
from math import inf
from operator import ge
from typing import NamedTuple

from negotiator.matchmaker.families.membership import Membership
from negotiator.matchmaker.families.no_takers import NoTakers
from negotiator.matchmaker.families.proofs import Member
from negotiator.matchmaker.matching.checks import MatchChecks
from negotiator.matchmaker.matching.offers import MatchCost, MatchRequest
from negotiator.matchmaker.matching.submitter_limit import SubmitterLimit
from negotiator.matchmaker.state import CycleState
from negotiator.matchmaker.submitters import PendingRequest, SubmitterState

#: Trying the least job of a family costs a search, so it waits until so many of them have failed.
_WORTH_TRYING = 2


class Failure(NamedTuple):
    """How a search went that matched no job."""

    request: MatchRequest
    #: Of all the offers that it drew.
    costs: Collection[MatchCost]
    #: Whether an offer was turned down for its cost, and whether one was by the later checks.
    by_cost: bool
    by_checks: bool


class _Rejected(NamedTuple):
    """The `extent` of a job that has failed, and the costs that it drew."""

    extent: tuple[float, ...]
    costs: Collection[MatchCost]


def extent(member: Member, pending: PendingRequest) -> tuple[float, ...]:
    """Return a job's sizes, and then for how long it may run."""
    return (*member.sizes, pending.time_limit or inf)


class RejectedSizes:
    """Knows that a search would fail, and leave no mark that an earlier one has not left.

    A failure counts for the rest of its turn, which is known by its limit, and for other turns if
    its submitter had no part in it.
    """

    def __init__(self, membership: Membership, state: CycleState, checks: MatchChecks) -> None:
        self.membership, self._state, self._checks = membership, state, checks
        self._begin()

    def covers(
        self, submitter: SubmitterState, pending: PendingRequest, limit: SubmitterLimit
    ) -> bool:
        """Return whether a job of one part would find no slot in the turn that has this limit."""
        membership = self.membership
        if limit.is_reached:
            return membership.all_slots_are_free
        if self._changes != self._state.changes:
            return False
        if self._no_takers.covers(submitter, pending):
            return True
        if not (self._rejected and (member := membership.of(pending))):
            return False
        own, rejected = extent(member, pending), self._rejected.get
        for least, costs in rejected((member.family, membership.audience(submitter)), ()):
            if all(map(ge, own, least)) and all(self._is_open(submitter, limit, c) for c in costs):
                return True
        return any(all(map(ge, own, least)) for least, _ in rejected((member.family, limit), ()))

    def note(
        self,
        submitter: SubmitterState,
        pending: PendingRequest,
        limit: SubmitterLimit,
        failure: Failure,
    ) -> None:
        """Remember a failure. See too whether the least job of the family would fail."""
        checks, (request, costs, by_cost, by_checks) = self._checks, failure
        if limit.is_reached or not self.membership or (by_checks and not checks.refuse_larger_jobs):
            return
        if self._changes != self._state.changes:  # What a match leaves may suit any job.
            self._begin()
        if not costs:
            self._no_takers.note(submitter, pending, request)
        if (member := self.membership.of(pending)) is None:
            return
        is_own = by_cost or (by_checks and checks.tell_submitters_apart)
        audience = limit if is_own else self.membership.audience(submitter)
        self._add(member, pending, audience, failure)
        key = member.family, audience, by_checks and pending.time_limit
        if by_cost:
            return
        self._failures[key] += 1
        if self._failures[key] != _WORTH_TRYING:
            return
        job, least = self.membership.families.least_like(request.ad, member)
        if least and least != member:
            failed = self.try_out(submitter, pending, limit, request.with_ad(job))
            if failed and (is_own or not (failed.by_checks and checks.tell_submitters_apart)):
                self._add(least, pending, audience, failed)

    def try_out(
        self,
        submitter: SubmitterState,
        pending: PendingRequest,
        limit: SubmitterLimit,
        request: MatchRequest,
    ) -> Failure | None:
        """Return how a search would fail, if it would and would leave no mark. Change nothing."""
        checks, costs, limits = self._checks, set(), pending.concurrency_limits or ""
        for offer in self._state.slots_left.search(request).in_any_order():
            if not (checks.refuse_larger_jobs and self._is_open(submitter, limit, offer.cost)):
                return None
            if checks.admit_grants(submitter, pending, [offer.as_grant()], limits):
                return None
            costs.add(offer.cost)
        return Failure(request, costs, by_cost=False, by_checks=bool(costs))

    def _is_open(self, submitter: SubmitterState, limit: SubmitterLimit, cost: MatchCost) -> bool:
        """Return whether a turn would take a free slot at this cost."""
        return limit.affords(cost) and self._checks.would_admit_cost(submitter, cost)

    def _add(
        self, member: Member, pending: PendingRequest, audience: Hashable, failure: Failure
    ) -> None:
        least = extent(member, pending) if failure.by_checks else (*member.sizes, 0)
        self._rejected[member.family, audience].append(_Rejected(least, failure.costs))

    def _begin(self) -> None:
        self._changes = self._state.changes
        #: By family and by whom they count for.
        self._rejected: defaultdict[Hashable, list[_Rejected]] = defaultdict(list)
        self._no_takers = NoTakers(self.membership, self._state.slots_left)
        #: By family, audience and time limit.
        self._failures: Counter[Hashable] = Counter()
