"""EASY backfill: a set number of blocked jobs get a reservation, which later jobs must respect.

Reservations are made afresh in each cycle. A blocked job is only noted at first, and its start is
worked out when the next job wants to begin. Nothing changes in between, so the result is the same,
and a cycle in which nothing fits plans nothing.
"""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property, partial

from negotiator.accountant.limits import by_host
from negotiator.matchmaker.backfill.occupancy import Occupancy
from negotiator.matchmaker.backfill.reservations import Holder, Reservations
from negotiator.matchmaker.backfill.timeline import PlannedStart, Taken, Timeline
from negotiator.matchmaker.budgets.meter import Stopped
from negotiator.matchmaker.caps import Cap, Caps
from negotiator.matchmaker.charges import Charge, least_charge
from negotiator.matchmaker.inputs import CycleInputs
from negotiator.matchmaker.matching import preemption
from negotiator.matchmaker.matching.negotiator_attributes import NegotiatorAttributes
from negotiator.matchmaker.matching.offers import MatchCost
from negotiator.matchmaker.outcome import Grant, Match, Obstacle, Reason, Reservation
from negotiator.matchmaker.placement.empty_pool import EmptyPool
from negotiator.matchmaker.placement.layouts import LayoutProblem, limits_for, with_unused
from negotiator.matchmaker.placement.nodes import amounts_of, drawn_by
from negotiator.matchmaker.placement.solver.problem import (
    CORES,
    Amounts,
    Headroom,
    NodeResources,
    Placed,
)
from negotiator.matchmaker.submitters import PendingRequest, SubmitterState
from negotiator.model.claims import Claim
from negotiator.model.jobs import JobId
from negotiator.model.text import readable_duration

#: One layout of a job, with the caps that its placement must keep to.
_Option = tuple[LayoutProblem, Sequence[Headroom]]


class EasyBackfill(Reservations):
    """The reservations of the first jobs that lack only hosts. Their hosts may change."""

    def __init__(
        self,
        inputs: CycleInputs,
        matches: Sequence[Match],
        attributes: NegotiatorAttributes,
        caps: Caps,
        empty_pool: EmptyPool,
        occupancy: Occupancy,
    ) -> None:
        """`matches` is the cycle's own list, which goes on growing."""
        super().__init__(caps, inputs.evaluator.now)
        self._inputs, self._matches = inputs, matches
        self._attributes, self._occupancy = attributes, occupancy
        self._empty_pool, self._nodes = empty_pool, empty_pool.nodes
        self._blocked: deque[tuple[SubmitterState, PendingRequest]] = deque()
        #: Requests that have all the reservations that they will get in this cycle.
        self._planned: set[PendingRequest] = set()
        self._holders: dict[PlannedStart, Holder] = {}
        self._matches_seen = 0
        self._closed: list[Reservation] | None = None

    def note_blocked(self, submitter: SubmitterState, pending: PendingRequest) -> None:
        """Put a job that found no slots in line for a reservation."""
        if self._are_left():
            self._blocked.append((submitter, pending))

    def lets_wide_jobs_go_first(self) -> bool:
        """Return False if jobs can preempt, as one that has a reservation no longer does."""
        return not preemption.is_possible(self._inputs.policy, self._inputs.slots.preemptable)

    def leave_no_room(self, pending: PendingRequest, cores: float) -> bool:
        """Return whether a job of this size would delay a reserved one, wherever it ran."""
        timeline = self._in_force()
        return bool(timeline and timeline.lacking(cores, pending.time_limit))

    def safe_room(self, pending: PendingRequest) -> Sequence[NodeResources] | None:
        """Return the room that the job can have with no reservation moved, if there are any."""
        timeline = self._in_force()
        return timeline.safe_room(pending.time_limit) if timeline else None

    def room_for(self, pending: PendingRequest) -> Callable[[int], Amounts]:
        """Return a function that gives the room that the job can have on a node."""
        room = self.safe_room(pending) or self._nodes.free
        return lambda node: room[node].room

    def is_clear(self, submitter: SubmitterState, grants: Sequence[Grant], limits: str) -> bool:
        """Return True if it is plain that no reservation is against a match."""
        return self._in_force() is None

    def make_way_for(self, charge: Charge, grants: Sequence[Grant]) -> bool:
        """Return whether a job may start now. Reserved jobs move to other hosts if that helps."""
        return not any(self._objections(charge, grants))

    def objections(self, charge: Charge, grants: Sequence[Grant]) -> list[Reason]:
        """Return why `make_way_for` would refuse the job, and leave every reservation as it is."""
        if (timeline := self._in_force()) is None:
            return []
        with timeline.restored():
            return list(self._objections(charge, grants))

    def held_by(self, pending: PendingRequest) -> Reason | None:
        """Return the news that the request's next job has a reservation, if it does."""
        for start, (job, charge) in self._holders.items():
            if charge.pending is pending:
                message = f"hosts are reserved for job {job}, {self._when(start.expected_start)}"
                return Reason(Obstacle.RESERVATION, message, str(job))
        return None

    def awaited_claims(self) -> list[Claim]:
        """Return the claims on the reserved nodes."""
        self.close()
        nodes = {node for start in self._holders for node in start.taken}
        return [job.claim for node in sorted(nodes) for job in self._occupancy.on(node)]

    def close(self) -> list[Reservation]:
        """Return the reservations, once all matches are made. Some jobs may have had no turn."""
        if self._closed is None:
            for submitter in sorted(self._inputs.submitters, key=lambda each: each.priority):
                for pending in submitter.backlog():
                    self.note_blocked(submitter, pending)
            self._in_force()
            self._closed = [
                Reservation(job, charge.submitter.origin, start.expected_start, self._cores(start))
                for start, (job, charge) in self._holders.items()
            ]
        return self._closed

    def _objections(self, charge: Charge, grants: Sequence[Grant]) -> Iterator[Reason]:
        """Yield the reservations that a job would spoil if it started now."""
        if (timeline := self._in_force()) is None:
            return
        if own := self.held_by(charge.pending):
            yield own
            return
        yield from self._against_caps(charge.in_full())
        limit = charge.pending.time_limit
        if delayed := timeline.delayed_by(self._taken(grants), limit):
            job = self._holders[delayed].job
            runs = (
                "has no time limit" if limit is None else f"may run for {readable_duration(limit)}"
            )
            message = f"it {runs}, and would delay job {job}, {self._when(delayed.expected_start)}"
            wait = None if delayed.expected_start is None else delayed.start - self._now
            yield Reason(Obstacle.RESERVATION, message, str(job), wanted=limit, allowed=wait)

    def _are_left(self) -> bool:
        return len(self._holders) < (self._inputs.policy.backfill.reservations or 0)

    def _in_force(self) -> Timeline | None:
        """Make the reservations that are due, and return the timeline if there are any."""
        while self._blocked and self._are_left():
            submitter, pending = self._blocked.popleft()
            if pending not in self._planned:
                meter, work = self._inputs.evaluator, partial(self._reserve_for, submitter)
                with suppress(Stopped):
                    meter.work_for(submitter.origin, pending.request, work, pending)
        return self._current_timeline() if self._holders else None

    def _reserve_for(self, submitter: SubmitterState, pending: PendingRequest) -> None:
        """Reserve hosts for the request's jobs in turn, if hosts are all that they lack."""
        caps, limits = self._caps, pending.concurrency_limits or ""
        self._planned.add(pending)
        if self._is_capped(least_charge(submitter, pending, limits)):
            return
        request = self._attributes.request(submitter, pending, submitter.group)
        request = request.with_ad(with_unused(request.ad, self._inputs.policy, caps.concurrency))
        headrooms = []
        if caps.depend_on_hosts(submitter, pending):
            headrooms = list(caps.headrooms(submitter, pending, limits, self._nodes.free))
        options = [
            (self._empty_pool.problem(layout, request), headrooms)
            for layout in pending.layouts or self._empty_pool.ordinary_layout(request)
            if not any(map(Cap.is_exceeded, caps.on_concurrency(limits_for(layout, limits))))
        ]
        if not self._holders and _first_fit(options, self._nodes.free):
            self._planned.remove(pending)  # It lacks no hosts yet, but may later in the cycle.
            return
        for job in pending.request.jobs[pending.matched :] if options else ():
            if not (self._are_left() and self._reserve(job, submitter, pending, options)):
                return

    def _reserve(
        self,
        job: JobId,
        submitter: SubmitterState,
        pending: PendingRequest,
        options: Sequence[_Option],
    ) -> bool:
        """Reserve the earliest start for one job, and return whether there is one."""

        def fit(room: Sequence[NodeResources]) -> Taken | None:
            found = _first_fit(options, room)
            return found[0].taken(found[1]) if found else None

        timeline = self._current_timeline()
        cores = min(problem.layout.cores for problem, _ in options)
        start = timeline.plan(fit, cores, pending.time_limit)
        if start is None:
            return False
        if start.start <= self._now:
            self._planned.remove(pending)
            return False
        limits = limits_for(options[0][0].layout, pending.concurrency_limits or "")
        resources = by_host(self._nodes.by_host(start.taken), limits)
        charge = Charge(submitter, pending, MatchCost(pending.weight), limits, resources)
        if self._is_capped(charge):
            return False
        timeline.reserve(start)
        self._holders[start] = Holder(job, charge)
        self._keep_under(self._caps.on(charge), self._holders[start])
        return True

    def _is_capped(self, charge: Charge) -> bool:
        return any(map(self._is_full, self._caps.on(charge)))

    def _current_timeline(self) -> Timeline:
        timeline = self._timeline
        for match in self._matches[self._matches_seen :]:
            timeline.start(self._taken(match.grants), match.time_limit)
        self._matches_seen = len(self._matches)
        return timeline

    @cached_property
    def _timeline(self) -> Timeline:
        """The pool as it was when the cycle began."""
        running = [each.job for each in self._occupancy.running]
        return Timeline(self._now, self._nodes.at_start, running)

    def _taken(self, grants: Sequence[Grant]) -> Taken:
        def taken(grant: Grant) -> Amounts:
            if not (grant.victims and grant.slot.partitionable):
                return amounts_of(grant)
            return {name: amount for name, amount in drawn_by(grant).items() if amount > 0}

        return self._nodes.taken_by((grant.slot, taken(grant)) for grant in grants)

    def _cores(self, start: PlannedStart) -> dict[str, float]:
        resources = by_host(self._nodes.by_host(start.taken))
        return {host: amounts[CORES] for host, amounts in resources.items()}


def _first_fit(
    options: Sequence[_Option], room: Sequence[NodeResources]
) -> tuple[LayoutProblem, Placed] | None:
    for problem, headrooms in options:
        if isinstance(placed := problem.place(room, headrooms), Placed):
            return problem, placed
    return None
