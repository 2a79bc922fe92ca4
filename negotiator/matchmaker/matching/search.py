"""The search for slots for the jobs of one autocluster, during one turn of their submitter."""

from negotiator.groups.tree import Group
from negotiator.matchmaker.families.rejected_sizes import Failure
from negotiator.matchmaker.matching import preemption
from negotiator.matchmaker.matching.checks import MatchChecks
from negotiator.matchmaker.matching.match_list import MatchList
from negotiator.matchmaker.matching.negotiator_attributes import NegotiatorAttributes
from negotiator.matchmaker.matching.offers import MatchCost, MatchRequest, Offer
from negotiator.matchmaker.matching.pslot_preemption import PslotPreemption
from negotiator.matchmaker.matching.submitter_limit import SubmitterLimit
from negotiator.matchmaker.state import CycleState
from negotiator.matchmaker.submitters import PendingRequest, SubmitterState


class _CostCheck:
    """Says which costs a search may take, and remembers whether the share refused one."""

    def __init__(
        self, checks: MatchChecks, submitter: SubmitterState, limit: SubmitterLimit
    ) -> None:
        self._checks, self._submitter, self._limit = checks, submitter, limit
        self.limit_at_start = limit.copy()
        self.may_take_free_slots = True
        self.has_matched = False
        self.met_limit = False
        #: The costs that it has been asked about, and whether it has refused one.
        self.asked: set[MatchCost] = set()
        self.has_refused = False
        #: If set, the list gives its offers unchecked, and whoever takes one asks `admits_now`.
        self.is_put_off = False

    def admits(self, cost: MatchCost) -> bool:
        """Return whether the next job may be matched at this cost."""
        return self.is_put_off or self.admits_now(cost)

    def admits_now(self, cost: MatchCost) -> bool:
        """Return the same, even if checks are put off."""
        self.asked.add(cost)
        if not (is_admitted := self.lists(cost, as_spent=self.has_matched)):
            self.has_refused = True
        return is_admitted

    def lists(self, cost: MatchCost, as_spent: bool = False) -> bool:
        """Return whether the cost was affordable as the search began, or `as_spent` still is."""
        if not (self._limit.may_preempt if cost.preemption else self.may_take_free_slots):
            return False
        if not self.limit_at_start.affords(cost) or (
            as_spent and not self._limit.affords(cost, is_first=False)
        ):
            self.met_limit = True
            return False
        return self._checks.admit_cost(self._submitter, cost)


class Search:
    """Searches the index once, and gives one job after another the best slot that is left."""

    def __init__(
        self,
        state: CycleState,
        checks: MatchChecks,
        attributes: NegotiatorAttributes,
        pslots: PslotPreemption,
        submitter: SubmitterState,
        pending: PendingRequest,
        limit: SubmitterLimit,
        negotiating: Group,
    ) -> None:
        self._state, self._checks, self._attributes = state, checks, attributes
        self._matcher = matcher = state.slots_left.matcher
        self._pslots = pslots
        self._submitter = submitter
        #: The request that the index was searched for.
        self.first = pending
        self._limit = limit
        self._negotiating = negotiating
        self._check = check = _CostCheck(checks, submitter, limit)
        self._request = self._current_request(pending)
        self._candidates = state.slots_left.search(self._request)
        self._is_stable = preemption.is_stable(matcher.policy)
        # Whether an unstable list still serves depends on its next offer, affordable or not.
        offers = self._candidates.best_first(check.admits if self._is_stable else check.lists)
        self._match_list = matcher.partitioning.match_list(offers, check.admits)
        self._matches_seen = len(state.matches)
        #: The last offer taken, until what is left of its slot has been matched again.
        self._taken: Offer | None = None
        self._exhausted = False
        #: Whether the later checks have refused an offer.
        self._was_stopped = False

    def serves(self, pending: PendingRequest) -> bool:
        """Return whether this search is still good for the request's next job."""
        return (
            self._matcher.policy.matchlist_caching
            and not self._check.is_put_off
            and pending.request.autocluster == self.first.request.autocluster
            and self._request.rank_only == self._limit.is_reached
            and self._matches_seen == len(self._state.matches)
            and (self._is_stable or not self._preemption_has_changed())
        )

    def match(self, pending: PendingRequest) -> bool:
        """Give the request's next job the best slot that it can have, if there is one."""
        self._offer_remainder()
        while offer := self._match_list.pop():
            if offer.cost.preemption and self._evicts_less(pending, offer):
                return True
            if self._take_listed(pending, offer):
                return True
        self._exhausted = True
        return self._limit.may_preempt and bool(self._pslots) and self._make_room(pending)

    @property
    def serves_larger_jobs(self) -> bool:
        """Whether the list is in order of rank, and has every offer that a new search would."""
        return (
            self._taken is not None
            and self._matches_seen == len(self._state.matches)
            and self._is_stable
            and self._matcher.partitioning.match_list is MatchList
            and not (self._check.has_refused or self._was_stopped or self._limit.is_reached)
        )

    def match_larger(self, pending: PendingRequest) -> bool:
        """Give the next offer to a job of the first one's family that asks for no less.

        If it cannot have that one, nothing is changed, and only a new search can say more.
        """
        self._check.is_put_off, request = True, self._current_request(pending)
        taken, self._taken, own = self._taken, None, None
        if taken and (left := self._state.remainders.get(taken.position)):
            own = self._matcher.match(taken.position, left, request)
            if offer := own or self._matcher.match(taken.position, left, self._request):
                self._match_list.put_back(offer)
        if (offer := self._match_list.pop()) and offer is not own:
            offer = self._matcher.match(offer.position, offer.slot, request)
        if offer is None or not self._check.admits_now(offer.cost):
            return False
        return self._take_listed(pending, offer)

    def failure(self) -> Failure | None:
        """Return why the search has ended, if it has matched no job."""
        check = self._check
        if check.has_matched or not self._is_stable:
            return None
        return Failure(self._request, check.asked, check.has_refused, self._was_stopped)

    @property
    def met_limit(self) -> bool:
        """Whether the submitter could not afford a slot that would have had its job."""
        if self._exhausted:
            return self._check.met_limit
        return not all(map(self._check.limit_at_start.affords, self._candidates.costs()))

    def _take_listed(self, pending: PendingRequest, offer: Offer) -> bool:
        """Take an offer of the list, which then stays good for the next job."""
        if is_taken := self._take(pending, offer):
            self._matches_seen += 1
            self._taken = offer
        return is_taken

    def _take(self, pending: PendingRequest, offer: Offer) -> bool:
        """Make the match if the checks that are left admit it, and return whether they do."""
        checks, submitter, limits = self._checks, self._submitter, pending.concurrency_limits
        if limits is None:
            limits = pending.concurrency_limits_on(offer.slot, self._matcher.evaluator)
            if not checks.admit_limits(submitter, limits):
                return False
        grant = offer.as_grant()
        if not checks.admit_grants(submitter, pending, [grant], limits):
            self._was_stopped = True
            self._check.may_take_free_slots &= not checks.bar_free_slots(submitter, pending)
            return False
        self._state.commit(submitter, pending, self._negotiating, [(offer.position, grant)], limits)
        self._limit.spend(offer.cost)
        self._check.has_matched = True
        return True

    def _evicts_less(self, pending: PendingRequest, offer: Offer) -> bool:
        """Make room in another way than by taking a dynamic slot whole, if less is lost by it."""
        return (
            self._matcher.partitioning.weighs_portions
            and offer.cost.weight > 1
            and self._pslots.is_on_a_partitionable_slot(offer.slot)
            and self._make_room(pending, offer.cost)
        )

    def _make_room(self, pending: PendingRequest, instead_of: MatchCost | None = None) -> bool:
        """Preempt dynamic slots for the job, and return whether it could, which ends the search."""
        search = self._pslots.search(self._submitter, pending, self._request, self._limit)
        while offer := search.best():
            if instead_of and not preemption.is_milder(offer.cost, instead_of):
                return False
            if self._check.admits(offer.cost) and self._take(pending, offer):
                return True
            search.pass_over()
        return False

    def _offer_remainder(self) -> None:
        """Put what the last job left of its slot back on the list, if the next job suits it.

        It is not done at the time of the match, since often no job follows.
        """
        taken, self._taken = self._taken, None
        if taken is None or (left := self._state.remainders.get(taken.position)) is None:
            return
        if offer := self._matcher.match(taken.position, left, self._request, taken):
            self._match_list.put_back(offer)

    def _preemption_has_changed(self) -> bool:
        def again(offer: Offer) -> Offer | None:
            return self._matcher.match(
                offer.position, offer.slot, self._current_request(self.first)
            )

        self._offer_remainder()
        return preemption.has_changed(self._match_list.peek(), again, self._matcher.policy)

    def _current_request(self, pending: PendingRequest) -> MatchRequest:
        return self._attributes.request(
            self._submitter, pending, self._negotiating, rank_only=self._limit.is_reached
        )
