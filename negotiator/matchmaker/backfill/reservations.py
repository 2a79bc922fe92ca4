"""Backfill: the first jobs that lack only hosts get a reservation, which later jobs must respect.

Reservations are made afresh in each cycle. A blocked job is only noted at first, and its start is
worked out when the next job wants to begin. Nothing changes in between, so the result is the same,
and a cycle in which nothing fits plans nothing.

A reserved job also keeps its room under every ceiling, quota and limit. Otherwise the jobs that
jump ahead could fill a cap, and it would lose its reservation in the next cycle.
"""

from collections import deque
from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property, partial
from math import inf
from typing import TYPE_CHECKING, NamedTuple

from negotiator.accountant.concurrency import parse_limits
from negotiator.accountant.limits import by_host
from negotiator.matchmaker.backfill.timeline import PlannedStart, RunningJob, Taken, Timeline
from negotiator.matchmaker.budgets.meter import Stopped
from negotiator.matchmaker.limits import Charge, least_stake
from negotiator.matchmaker.matching.matcher import MatchCost
from negotiator.matchmaker.outcome import Grant, Obstacle, Reason, Reservation
from negotiator.matchmaker.placement.empty_pool import Prospects
from negotiator.matchmaker.placement.layouts import LayoutProblem, tokens_of, with_unused
from negotiator.matchmaker.placement.nodes import amounts_of, resources_of
from negotiator.matchmaker.placement.solver.problem import CORES, Headroom, NodeResources, Placed
from negotiator.matchmaker.submitters import PendingRequest, SubmitterState
from negotiator.model.figures import TOLERANCE, shown
from negotiator.model.jobs import JobId

if TYPE_CHECKING:
    from negotiator.matchmaker.state import CycleState


class _Holder(NamedTuple):
    job: JobId
    stake: Charge


class _Draw(NamedTuple):
    """What a job would add to one cap."""

    cap: Hashable
    name: str
    used: float
    wanted: float
    allowed: float


class Reservations:
    def __init__(self, exchange: "CycleState") -> None:
        self._exchange = exchange
        self._now = exchange.inputs.evaluator.now
        self._blocked: deque[tuple[SubmitterState, PendingRequest]] = deque()
        #: Requests that have all the reservations that they will get in this cycle.
        self._settled: set[PendingRequest] = set()
        self._holders: dict[PlannedStart, _Holder] = {}
        #: By cap, what is kept for reserved jobs, and the first of them.
        self._kept: dict[Hashable, tuple[float, PlannedStart]] = {}
        self._matches_seen = 0

    def note_blocked(self, submitter: SubmitterState, pending: PendingRequest) -> None:
        if self._are_left():
            self._blocked.append((submitter, pending))

    def leave_no_room(self, pending: PendingRequest, cores: float) -> bool:
        """Whether a job of this size would delay a reserved one, wherever it ran."""
        timeline = self._in_force()
        return bool(timeline and timeline.lacking(cores, pending.time_limit))

    def safe_room(self, pending: PendingRequest) -> Sequence[NodeResources] | None:
        timeline = self._in_force()
        return timeline.safe_room(pending.time_limit) if timeline else None

    def objections(self, stake: Charge, grants: Sequence[Grant]) -> Iterator[Reason]:
        """Yield the reservations that a job would spoil if it started now."""
        if (timeline := self._in_force()) is None:
            return
        if own := self.held_by(stake.pending):
            yield own
            return
        for cap, name, used, wanted, allowed in self._draws(stake) if self._kept else ():
            if cap in self._kept and used + self._kept[cap][0] + wanted > allowed + TOLERANCE:
                kept, reservation = self._kept[cap]
                job = self._holders[reservation].job
                message = f"{shown(kept)} of what {name} has left is reserved for job {job}"
                yield Reason(Obstacle.RESERVATION, message, str(job), used + kept, wanted, allowed)
        limit = stake.pending.time_limit
        if delayed := timeline.delayed_by(self._taken(grants), limit):
            job = self._holders[delayed].job
            runs = "has no time limit" if limit is None else f"may run for {shown(limit)} s"
            message = f"it {runs}, and would delay job {job}, {self._when(delayed)}"
            wait = None if delayed.expected_start is None else delayed.start - self._now
            yield Reason(Obstacle.RESERVATION, message, str(job), wanted=limit, allowed=wait)

    def held_by(self, pending: PendingRequest) -> Reason | None:
        """Return the news that the request's next job has a reservation, if it does."""
        for reservation, (job, stake) in self._holders.items():
            if stake.pending is pending:
                message = f"hosts are reserved for job {job}, {self._when(reservation)}"
                return Reason(Obstacle.RESERVATION, message, str(job))
        return None

    def close(self) -> list[Reservation]:
        """Return the reservations, once all matches are made. Some jobs may have had no turn."""
        for submitter in sorted(self._exchange.inputs.submitters, key=lambda each: each.priority):
            for pending in submitter.backlog():
                self.note_blocked(submitter, pending)
        self._in_force()
        return [
            Reservation(job, stake.submitter.origin, each.expected_start, self._cores(each.taken))
            for each, (job, stake) in self._holders.items()
        ]

    def _are_left(self) -> bool:
        return len(self._holders) < self._exchange.policy.backfill.reservations

    def _in_force(self) -> Timeline | None:
        """Make the reservations that are due, and return the timeline if there are any."""
        while self._blocked and self._are_left():
            submitter, pending = self._blocked.popleft()
            if pending not in self._settled:
                meter, work = (
                    self._exchange.inputs.evaluator,
                    partial(self._reserve_for, submitter),
                )
                with suppress(Stopped):
                    meter.work_for(submitter.origin, pending.request, work, pending)
        return self._current_timeline() if self._holders else None

    def _reserve_for(self, submitter: SubmitterState, pending: PendingRequest) -> None:
        exchange = self._exchange
        self._settled.add(pending)
        if self._is_capped(least_stake(submitter, pending, pending.tokens or "")):
            return
        request = exchange.standings.request(submitter, pending, submitter.group, rank_only=False)
        job = with_unused(request.ad, exchange.policy, exchange.tokens)
        prospects = Prospects(exchange.nodes, exchange.carving_judge, request, job)
        options = [
            (prospects.build_problem(layout), self._budgets(submitter, pending))
            for layout in pending.layouts or prospects.ordinary_layout()
            if not any(exchange.caps.on_tokens(tokens_of(layout, pending.tokens or "")))
        ]
        if not self._holders and _first_fit(options, exchange.nodes.free):
            self._settled.remove(pending)  # it lacks no hosts yet, but may later in the cycle
            return
        for job_id in pending.request.jobs[pending.matched :] if options else ():
            if not (self._are_left() and self._reserve(job_id, submitter, pending, options)):
                return

    def _reserve(
        self,
        job: JobId,
        submitter: SubmitterState,
        pending: PendingRequest,
        options: "Sequence[_Option]",
    ) -> bool:
        def fit(room: Sequence[NodeResources]) -> Taken | None:
            found = _first_fit(options, room)
            return found[0].taken(found[1]) if found else None

        timeline, nodes = self._current_timeline(), self._exchange.nodes
        cores = min(problem.layout.cores for problem, _ in options)
        reservation = timeline.plan(fit, cores, pending.time_limit)
        if reservation is None:
            return False
        if reservation.start <= self._now:
            self._settled.remove(pending)
            return False
        tokens = tokens_of(options[0][0].layout, pending.tokens or "")
        held = [(nodes.free[index].host, taken) for index, taken in reservation.taken.items()]
        stake = Charge(submitter, pending, pending.weight, tokens, by_host(held, tokens))
        if self._is_capped(stake):
            return False
        timeline.reserve(reservation)
        self._holders[reservation] = _Holder(job, stake)
        for draw in self._draws(stake):
            kept, first = self._kept.get(draw.cap, (0.0, reservation))
            self._kept[draw.cap] = kept + draw.wanted, first
        return True

    def _budgets(self, submitter: SubmitterState, pending: PendingRequest) -> list[Headroom]:
        limits, nodes = self._exchange.limits, self._exchange.nodes
        if limits and limits.depend_on_hosts(submitter, pending):
            return list(limits.headrooms(submitter, pending, pending.tokens or "", nodes.free))
        return []

    def _is_capped(self, stake: Charge) -> bool:
        return any(
            used + self._kept.get(cap, (0,))[0] + wanted > allowed + TOLERANCE
            for cap, _, used, wanted, allowed in self._draws(stake)
        )

    def _draws(self, stake: Charge) -> Iterator[_Draw]:
        exchange = self._exchange
        # An endless cost meets every ceiling and quota that the submitter has.
        for reason in exchange.caps.on_weight(stake.submitter, MatchCost(inf)):
            name, used, allowed = reason.name or "", reason.used or 0, reason.allowed or 0
            yield _Draw((reason.kind, name), name, used, stake.cost, allowed)
        for name, wanted in parse_limits(stake.tokens).items():
            used = exchange.tokens.used.get(name, 0)
            yield _Draw(name, name, used, wanted, exchange.tokens.allowed(name))
        if limits := exchange.limits:
            for counter, wanted in limits.draws(stake).items():
                if wanted:
                    used = limits.counters.used.get(counter, 0)
                    yield _Draw(counter, counter.limit, used, wanted, counter.allowed)

    def _current_timeline(self) -> Timeline:
        timeline, matches = self._timeline, self._exchange.matches
        for match in matches[self._matches_seen :]:
            timeline.start(self._taken(match.grants), match.time_limit)
        self._matches_seen = len(matches)
        return timeline

    @cached_property
    def _timeline(self) -> Timeline:
        """The pool as it was when the cycle began."""
        nodes = self._exchange.nodes
        holds = [
            RunningJob(
                nodes.taken_by((slot, resources_of(slot).room) for slot in claim.slots),
                self._now if claim.start is None else claim.start,
                claim.time_limit,
            )
            for claim in self._exchange.inputs.snapshot.claims
            if claim.end is None
        ]
        return Timeline(self._now, nodes.at_start, holds)

    def _taken(self, grants: Sequence[Grant]) -> Taken:
        return self._exchange.nodes.taken_by((grant.slot, amounts_of(grant)) for grant in grants)

    def _cores(self, taken: Taken) -> dict[str, float]:
        nodes = self._exchange.nodes.free
        taken_on = by_host((nodes[index].host, amounts) for index, amounts in taken.items())
        return {host: amounts[CORES] for host, amounts in taken_on.items()}

    def _when(self, reservation: PlannedStart) -> str:
        if reservation.expected_start is None:
            return "which starts when enough jobs with no time limit have ended"
        return f"which is expected to start in {shown(round(reservation.start - self._now))} s"


_Option = tuple[LayoutProblem, Sequence[Headroom]]


def _first_fit(
    options: Sequence[_Option], room: Sequence[NodeResources]
) -> tuple[LayoutProblem, Placed] | None:
    for problem, headrooms in options:
        if isinstance(placed := problem.place(room, headrooms), Placed):
            return problem, placed
    return None
