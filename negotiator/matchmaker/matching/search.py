"""The search for slots for the like jobs of one submitter, during one turn."""

from negotiator.groups.tree import Group
from negotiator.matchmaker.limits import least_stake, stake_in
from negotiator.matchmaker.matching.match_list import HTCondorMatchList, MatchList
from negotiator.matchmaker.matching.matcher import MatchCost, MatchRequest, Offer
from negotiator.matchmaker.matching.submitter_limit import SubmitterLimit
from negotiator.matchmaker.outcome import Grant, Preemption
from negotiator.matchmaker.state import CycleState
from negotiator.matchmaker.submitters import PendingRequest, SubmitterState


class _Gate:
    """Says which terms a search may take."""

    def __init__(
        self,
        exchange: CycleState,
        submitter: SubmitterState,
        allowance: SubmitterLimit,
        may_preempt: bool,
    ) -> None:
        self._exchange = exchange
        self._submitter = submitter
        self._allowance = allowance
        self._may_preempt = may_preempt
        self.allowance_at_start = allowance.copy()
        self.may_take_free_slots = True
        self.has_matched = False
        self.met_limit = False

    def admits(self, terms: MatchCost) -> bool:
        return self.lists(terms, as_spent=self.has_matched)

    def lists(self, terms: MatchCost, as_spent: bool = False) -> bool:
        exchange = self._exchange
        if not (self._may_preempt if terms.preemption else self.may_take_free_slots):
            return False
        if not self.allowance_at_start.affords(terms) or (
            as_spent and not self._allowance.still_affords(terms)
        ):
            self.met_limit = True
            return False
        if exchange.policy.rules.fair_preemption and not exchange.caps.is_fair(
            self._submitter, terms
        ):
            return False
        return exchange.within_caps(self._submitter, terms)


class Search:
    def __init__(
        self,
        exchange: CycleState,
        submitter: SubmitterState,
        pending: PendingRequest,
        allowance: SubmitterLimit,
        negotiating: Group,
        may_preempt: bool,
    ) -> None:
        self._exchange = exchange
        self._submitter = submitter
        self._pending = pending
        self._allowance = allowance
        self._negotiating = negotiating
        self._gate = gate = _Gate(exchange, submitter, allowance, may_preempt)
        self._request = self._current_bid()
        self._candidates = exchange.market.search(self._request)
        policy = exchange.policy
        kind = MatchList if policy.rules.carve_slots else HTCondorMatchList
        self._is_stable = policy.preemption_requirements_stable and policy.preemption_rank_stable
        # Whether an unstable list still serves depends on its next offer, affordable or not.
        offers = self._candidates.best_first(gate.admits if self._is_stable else gate.lists)
        self._shortlist = kind(offers, gate.admits)
        self._matches_seen = len(exchange.matches)
        #: The last offer taken, until what is left of its slot has been judged.
        self._taken: Offer | None = None
        self._exhausted = False

    def serves(self, pending: PendingRequest) -> bool:
        """Whether this search is still good for the next job."""
        return (
            self._exchange.policy.matchlist_caching
            and pending.request.autocluster == self._pending.request.autocluster
            and self._request.rank_only == self._allowance.at_limit
            and self._matches_seen == len(self._exchange.matches)
            and (self._is_stable or not self._preemption_has_changed())
        )

    def match(self, pending: PendingRequest) -> bool:
        """Give the request's next job the best slot that it can have, if there is one."""
        exchange = self._exchange
        self._offer_again()
        while offer := self._shortlist.pop():
            tokens = exchange.tokens_for(pending, offer.slot)
            if pending.tokens is None and any(exchange.caps.on_tokens(tokens)):
                continue
            grant = offer.as_grant()
            if exchange.is_restricted and self._is_opposed(pending, grant, tokens):
                continue
            exchange.grant(
                self._submitter, pending, self._negotiating, [(offer.row, grant)], tokens
            )
            self._allowance.spend(offer.terms)
            self._matches_seen += 1
            self._gate.has_matched = True
            self._taken = offer
            return True
        self._exhausted = True
        return False

    @property
    def met_limit(self) -> bool:
        """Whether the submitter could not afford a slot that would have had its job."""
        if self._exhausted:
            return self._gate.met_limit
        return not all(map(self._gate.allowance_at_start.affords, self._candidates.terms()))

    def _is_opposed(self, pending: PendingRequest, grant: Grant, tokens: str) -> bool:
        """Whether a limit or a reservation is against the grant, or even against any free slot."""
        exchange, limits = self._exchange, self._exchange.limits
        if not any(
            exchange.objections(stake_in([grant], self._submitter, pending, tokens), [grant])
        ):
            return False
        least = least_stake(self._submitter, pending, pending.tokens or "")
        if (limits and any(limits.on(least))) or (
            exchange.reservations and exchange.reservations.leave_no_room(pending, least.cores)
        ):
            self._gate.may_take_free_slots = False
        return True

    def _offer_again(self) -> None:
        """This waits for the next job, since often there is none."""
        taken, self._taken = self._taken, None
        if taken is None:
            return
        matcher, left = self._exchange.matcher, self._exchange.remainders.get(taken.row)
        if left and (offer := matcher.offer(taken.row, left, self._request, taken.portion)):
            self._shortlist.put_back(offer)

    def _preemption_has_changed(self) -> bool:
        """Where the policy says that its expressions are unstable, matcher the next offer again."""
        policy = self._exchange.policy
        self._offer_again()
        offer = self._shortlist.peek()
        if offer is None:
            return not policy.preemption_requirements_stable
        if offer.terms.preemption is None:
            return False
        again = self._exchange.matcher.offer(offer.row, offer.slot, self._current_bid())
        if again is None:
            by_priority = offer.terms.preemption is Preemption.PRIORITY
            return by_priority and not policy.preemption_requirements_stable
        return again.rank != offer.rank and not policy.preemption_rank_stable

    def _current_bid(self) -> MatchRequest:
        return self._exchange.standings.request(
            self._submitter, self._pending, self._negotiating, rank_only=self._allowance.at_limit
        )
