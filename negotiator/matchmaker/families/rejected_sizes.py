"""The searches that have failed since the last match, and so the larger jobs that need none."""

from collections import defaultdict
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
            if all(map(ge, own, least)) and all(self.is_open(submitter, limit, c) for c in costs):
                return True
        return any(all(map(ge, own, least)) for least, _ in rejected((member.family, limit), ()))

    def is_open(self, submitter: SubmitterState, limit: SubmitterLimit, cost: MatchCost) -> bool:
        """Return whether a turn would take a free slot at this cost."""
        return limit.affords(cost) and self._checks.would_admit_cost(submitter, cost)

    def note(
        self,
        submitter: SubmitterState,
        pending: PendingRequest,
        limit: SubmitterLimit,
        failure: Failure,
    ) -> None:
        """Remember a failure. If no slot made an offer, see whether one would to the smallest."""
        checks, (request, costs, by_cost, by_checks) = self._checks, failure
        if limit.is_reached or not self.membership or (by_checks and not checks.refuse_larger_jobs):
            return
        if self._changes != self._state.changes:  # What a match leaves may suit any job.
            self._begin()
        if not costs:
            self._no_takers.note(submitter, pending, request)
        if (member := self.membership.of(pending)) is None:
            return
        rejected = _Rejected(extent(member, pending) if by_checks else (*member.sizes, 0), costs)
        is_own = by_cost or (by_checks and checks.tell_submitters_apart)
        audience = limit if is_own else self.membership.audience(submitter)
        known = self._rejected[member.family, audience]
        if not costs and all(each.costs for each in known):
            self._try_least(request, member, audience)
        known.append(rejected)

    def _begin(self) -> None:
        self._changes = self._state.changes
        #: By family and by whom they count for.
        self._rejected: defaultdict[Hashable, list[_Rejected]] = defaultdict(list)
        self._no_takers = NoTakers(self.membership, self._state.slots_left)

    def _try_least(self, request: MatchRequest, member: Member, audience: Hashable) -> None:
        job, least = self.membership.families.least_like(request.ad, member)
        if least is None or least == member:
            return
        if not self._state.slots_left.search(request.with_ad(job)).costs():
            self._rejected[least.family, audience].append(_Rejected((*least.sizes, 0), ()))
