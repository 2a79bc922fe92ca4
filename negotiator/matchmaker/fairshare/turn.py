"""One submitter's turn: its requests are tried in order until its allowance is spent."""

from collections.abc import Callable, Hashable

from negotiator.groups.tree import Group
from negotiator.matchmaker.budgets.meter import Stopped
from negotiator.matchmaker.matching.search import Search
from negotiator.matchmaker.matching.submitter_limit import SubmitterLimit
from negotiator.matchmaker.placement.placer import Placer, may_fit
from negotiator.matchmaker.state import CycleState
from negotiator.matchmaker.submitters import PendingRequest, SubmitterState


class Turn:
    def __init__(
        self,
        exchange: CycleState,
        submitter: SubmitterState,
        allowance: SubmitterLimit,
        negotiating: Group,
        may_preempt: bool = True,
    ) -> None:
        self._exchange = exchange
        self._submitter = submitter
        self._allowance = allowance
        self._negotiating = negotiating
        self._may_preempt = may_preempt
        self._search: Search | None = None
        self._parts_met_limit = False

    def play(self) -> bool:
        """Return whether the submitter is waiting for more; if not, it is finished.

        One rejection skips that kind of job for the rest of the turn, but blocks no other.
        """
        policy, record = self._exchange.policy, self._exchange.record
        # With neither preemption nor weights, no other job could be any cheaper.
        stops_at_limit = not (policy.consider_preemption or policy.use_slot_weights)
        rejected: set[Hashable] = set()
        limited = False
        for pending in self._submitter.backlog():
            while pending.left and pending.request.autocluster not in rejected:
                if self._allowance.is_spent or (limited and stops_at_limit):
                    return True
                record.jobs_considered += 1
                if not self.match(pending):
                    record.rejections += 1
                    rejected.add(pending.request.autocluster)
                    # After a concurrency limit, HTCondor too goes by the search before.
                    limited = limited or self._attempt(self._search_met_limit, pending)
        limited = limited or self._parts_met_limit
        return limited or self._allowance.is_spent or self._allowance.at_limit

    def match(self, pending: PendingRequest) -> bool:
        """Find slots for the request's next job, and return whether there were any."""
        return self._attempt(self._match, pending)

    def _attempt(self, work: Callable[[PendingRequest], bool], pending: PendingRequest) -> bool:
        """Do work for a job at its owner's cost. If that is stopped, so is only this job."""
        exchange, matched = self._exchange, pending.matched
        try:
            meter = exchange.inputs.evaluator
            return meter.work_for(self._submitter.origin, pending.request, work, pending)
        except Stopped as stop:
            if pending.matched > matched:
                raise  # A grant is half made, so nothing else in this cycle can be trusted.
            pending.fault, pending.is_put_off = stop.setback
            self._search = None
            return False

    def _search_met_limit(self, pending: PendingRequest) -> bool:
        return self._search is not None and self._search.met_limit

    def _match(self, pending: PendingRequest) -> bool:
        exchange = self._exchange
        if pending.tokens and any(exchange.caps.on_tokens(pending.tokens)):
            return False
        if self._place_parts(pending) if pending.layouts else self._find_slot(pending):
            return True
        if exchange.reservations:
            exchange.reservations.note_blocked(self._submitter, pending)
        return False

    def _place_parts(self, pending: PendingRequest) -> bool:
        """Such a job never preempts, so it has nothing to win once the share is spent."""
        self._search = None
        if self._allowance.at_limit or not may_fit(self._exchange, pending):
            return False
        placer = Placer(self._exchange, self._submitter, pending, self._negotiating)
        matched = placer.match(self._allowance)
        self._parts_met_limit |= placer.met_limit
        return matched

    def _find_slot(self, pending: PendingRequest) -> bool:
        exchange = self._exchange
        if self._search is None or not self._search.serves(pending):
            self._search = Search(
                exchange,
                self._submitter,
                pending,
                self._allowance,
                self._negotiating,
                self._may_preempt,
            )
        return self._search.match(pending)
