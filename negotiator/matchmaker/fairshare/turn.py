"""One submitter's turn: its requests are tried in order until its limit is reached."""

from collections.abc import Callable, Hashable, Iterator
from functools import cached_property
from typing import NamedTuple

from negotiator.groups.tree import Group
from negotiator.matchmaker.budgets.meter import Meter, Stopped
from negotiator.matchmaker.families.holes import Holes
from negotiator.matchmaker.families.least_jobs import LeastJobs
from negotiator.matchmaker.families.rejected_sizes import RejectedSizes
from negotiator.matchmaker.matching.checks import MatchChecks
from negotiator.matchmaker.matching.preemption import TurnRules
from negotiator.matchmaker.matching.search import Search
from negotiator.matchmaker.matching.submitter_limit import SubmitterLimit
from negotiator.matchmaker.placement.placer import Placer
from negotiator.matchmaker.state import CycleStats
from negotiator.matchmaker.submitters import PendingRequest, SubmitterState


class Turns(NamedTuple):
    """What all the turns of a cycle work with."""

    rules: TurnRules
    meter: Meter
    stats: CycleStats
    checks: MatchChecks
    rejected: RejectedSizes
    least_jobs: LeastJobs
    holes: Holes
    #: Each begins the matching of a request: of ordinary jobs, or of a job of several parts.
    search: Callable[[SubmitterState, PendingRequest, SubmitterLimit, Group], Search]
    placer: Callable[[SubmitterState, PendingRequest, Group], Placer]

    def outside_shares(self, submitter: SubmitterState) -> "Turn":
        """Return a turn that no share bounds, and that takes free slots only."""
        return Turn(self, submitter, SubmitterLimit(may_preempt=False), submitter.group)


class Turn:
    """Matches the jobs of one submitter, within a limit, in the pie of the `negotiating` group."""

    def __init__(
        self, turns: Turns, submitter: SubmitterState, limit: SubmitterLimit, negotiating: Group
    ) -> None:
        self._turns, self._stats = turns, turns.stats
        self._submitter = submitter
        self._limit = limit
        self._negotiating = negotiating
        self._search: Search | None = None
        self._parts_met_limit = False
        #: The place in the queue of the request that is to be tried next.
        self._next = 0
        #: One rejection skips an autocluster for the rest of the turn, but blocks no other.
        self._rejected: set[Hashable] = set()

    def run(self) -> bool:
        """Try the jobs in order, and return whether the submitter waits for a larger share."""
        stats, limit = self._stats, self._limit
        if (ceiling_left := self._turns.checks.caps.ceiling_left(self._submitter)) <= 0:
            return False
        stats.note_turn(self._submitter)
        stops_at_limit = not self._turns.rules.later_jobs_may_fit
        limited = False
        while pending := self._first_untried():
            if limit.ends_turn or limit.used >= ceiling_left or (limited and stops_at_limit):
                return True
            if self._attempt(self._match, pending):
                stats.jobs_considered += 1
                continue
            before = len(self._rejected)
            self._rejected.add(pending.request.autocluster)
            # After a concurrency limit, HTCondor too goes by the search before.
            limited = limited or self._attempt(self._search_met_limit, pending)
            if not (limited and stops_at_limit):
                self._rejected.update(self._pass_over())
            stats.jobs_considered += len(self._rejected) - before
            stats.rejections += len(self._rejected) - before
        return limited or self._parts_met_limit or limit.used >= ceiling_left or limit.is_reached

    def match_next(self) -> bool:
        """Match the first job that finds slots, and return whether any did."""
        while pending := self._first_untried():
            if self.match_one(pending):
                return True
            self._rejected.add(pending.request.autocluster)
            passed = self._pass_over()
            if self._next < len(self._submitter.requests):
                self._rejected.update(passed)
        return False

    def match_one(self, pending: PendingRequest) -> bool:
        """Match the request's next job, and return whether it found slots.

        Only a match counts in the statistics, which are HTCondor's and know no such turn.
        """
        if not self._turns.holes.fits(pending):
            self._search = None
            return False
        if matched := self._attempt(self._match, pending):
            self._stats.jobs_considered += 1
            self._stats.note_turn(self._submitter)
        return matched

    def _first_untried(self) -> PendingRequest | None:
        requests, holes = self._submitter.requests, self._turns.holes
        if not holes.fits_any(self._submitter):
            return None
        while self._next < len(requests):
            pending = requests[self._next]
            if (
                pending.left
                and not pending.fault
                and pending.request.autocluster not in self._rejected
            ):
                if holes.fits(pending):
                    return pending
                self._search = None
            self._next += 1
        return None

    def _pass_over(self) -> Iterator[Hashable]:
        """After a rejection, go past the requests that must fail too. Give their autoclusters."""
        start, submitter = self._next + 1, self._submitter
        self._next = self._turns.least_jobs.first_to_try(submitter, start, self._limit)
        passed = submitter.requests[start : self._next]
        return (p.request.autocluster for p in passed if not p.fault and (not p.matched or p.left))

    def _attempt(self, work: Callable[[PendingRequest], bool], pending: PendingRequest) -> bool:
        """Do work for a job at its owner's cost. If that is stopped, so is only this job."""
        matched, meter = pending.matched, self._turns.meter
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
        checks, submitter = self._turns.checks, self._submitter
        if not checks.admit_limits(submitter, pending.concurrency_limits or ""):
            return False
        if self._place_parts(pending) if pending.layouts else self._find_slot(pending):
            return True
        if checks.reservations:
            checks.reservations.note_blocked(submitter, pending)
        return False

    def _place_parts(self, pending: PendingRequest) -> bool:
        """Match a job of several parts. Even to preempt by rank, it needs some of the share."""
        self._search = None
        if self._limit.is_reached:
            return False
        placer = self._turns.placer(self._submitter, pending, self._negotiating)
        matched = placer.match(self._limit)
        self._parts_met_limit |= placer.met_limit
        return matched

    def _find_slot(self, pending: PendingRequest) -> bool:
        search, submitter, limit = self._search, self._submitter, self._limit
        rejected = self._turns.rejected
        if search is None or not search.serves(pending):
            if search and self._goes_on(search, pending):
                return True
            if rejected.covers(submitter, pending, limit):
                self._search = None
                return False
            search = self._search = self._turns.search(submitter, pending, limit, self._negotiating)
        if not (matched := search.match(pending)) and (failure := search.failure()):
            rejected.note(submitter, pending, limit, failure)
        return matched

    def _goes_on(self, search: Search, pending: PendingRequest) -> bool:
        """Match a job from the list of a smaller one of its family, if that is all it takes."""
        member = self._turns.rejected.membership.of
        if not (search.serves_larger_jobs and (own := member(pending))):
            return False
        first = member(search.first)
        is_larger = first and own.asks_at_least(first)
        return bool(is_larger) and not self._has_limits and search.match_larger(pending)

    @cached_property
    def _has_limits(self) -> bool:
        """Whether a concurrency limit may have the turn ask about the search before."""
        return any(pending.concurrency_limits for pending in self._submitter.requests)
