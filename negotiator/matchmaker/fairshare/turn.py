"""One submitter's turn: its requests are tried in order until its limit is reached."""

from collections.abc import Callable, Hashable

from negotiator.groups.tree import Group
from negotiator.matchmaker.budgets.meter import Stopped
from negotiator.matchmaker.matching.search import Search
from negotiator.matchmaker.matching.submitter_limit import SubmitterLimit
from negotiator.matchmaker.placement.placer import Placer, may_fit
from negotiator.matchmaker.services import Services
from negotiator.matchmaker.state import CycleState
from negotiator.matchmaker.submitters import PendingRequest, SubmitterState


class Turn:
    """Matches the jobs of one submitter, within a limit, in the pie of the `negotiating` group."""

    def __init__(
        self,
        state: CycleState,
        services: Services,
        submitter: SubmitterState,
        limit: SubmitterLimit,
        negotiating: Group,
        may_preempt: bool = True,
    ) -> None:
        self._state, self._services = state, services
        self._submitter = submitter
        self._limit = limit
        self._negotiating = negotiating
        self._may_preempt = may_preempt
        self._search: Search | None = None
        self._parts_met_limit = False

    @classmethod
    def outside_shares(
        cls, state: CycleState, services: Services, submitter: SubmitterState
    ) -> "Turn":
        """Return a turn that no share bounds, and that takes free slots only."""
        return cls(state, services, submitter, SubmitterLimit(), submitter.group, may_preempt=False)

    def run(self) -> bool:
        """Try the jobs in order, and return whether the submitter waits for a larger share.

        One rejection skips that autocluster for the rest of the turn, but blocks no other.
        """
        policy, stats, limit = self._services.policy, self._state.stats, self._limit
        # With neither preemption nor weights, no other job could be any cheaper.
        stops_at_limit = not (policy.consider_preemption or policy.use_slot_weights)
        rejected: set[Hashable] = set()
        limited = False
        for pending in self._submitter.backlog():
            while pending.left and pending.request.autocluster not in rejected:
                if limit.ends_turn or (limited and stops_at_limit):
                    return True
                stats.jobs_considered += 1
                if not self._attempt(self._match, pending):
                    stats.rejections += 1
                    rejected.add(pending.request.autocluster)
                    # After a concurrency limit, HTCondor too goes by the search before.
                    limited = limited or self._attempt(self._search_met_limit, pending)
        return limited or self._parts_met_limit or limit.ends_turn or limit.is_reached

    def match_one(self, pending: PendingRequest) -> bool:
        """Match the request's next job, and return whether it found slots.

        Only a match counts in the statistics, which are HTCondor's and know no such turn.
        """
        if matched := self._attempt(self._match, pending):
            self._state.stats.jobs_considered += 1
            self._state.stats.note_turn(self._submitter)
        return matched

    def _attempt(self, work: Callable[[PendingRequest], bool], pending: PendingRequest) -> bool:
        """Do work for a job at its owner's cost. If that is stopped, so is only this job."""
        matched, meter = pending.matched, self._services.evaluator
        try:
            return meter.work_for(self._submitter.origin, pending.request, work, pending)
        except Stopped as stop:
            if pending.matched > matched:
                raise  # A match is half made, so nothing else in this cycle can be trusted.
            pending.fault, pending.is_put_off = stop.setback
            self._search = None
            return False

    def _search_met_limit(self, pending: PendingRequest) -> bool:
        return self._search is not None and self._search.met_limit

    def _match(self, pending: PendingRequest) -> bool:
        services, submitter, limits = self._services, self._submitter, pending.concurrency_limits
        if limits and not self._state.is_within(services.caps.on_concurrency(limits), submitter):
            return False
        if self._place_parts(pending) if pending.layouts else self._find_slot(pending):
            return True
        if services.reservations:
            services.reservations.note_blocked(submitter, pending)
        return False

    def _place_parts(self, pending: PendingRequest) -> bool:
        """Match a job of several parts. It never preempts, so it needs some of the share."""
        self._search = None
        if self._limit.is_reached or not may_fit(pending, self._services):
            return False
        placer = Placer(self._state, self._services, self._submitter, pending, self._negotiating)
        matched = placer.match(self._limit)
        self._parts_met_limit |= placer.met_limit
        return matched

    def _find_slot(self, pending: PendingRequest) -> bool:
        if self._search is None or not self._search.serves(pending):
            self._search = Search(
                self._state,
                self._services,
                self._submitter,
                pending,
                self._limit,
                self._negotiating,
                self._may_preempt,
            )
        return self._search.match(pending)
