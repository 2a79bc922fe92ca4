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

from negotiator.accountant.concurrency import parse_tokens
from negotiator.accountant.limits import footprint_of
from negotiator.matchmaker.bidders import Bidder, Pending
from negotiator.matchmaker.limits import Stake, least_stake
from negotiator.matchmaker.meter import Stopped
from negotiator.matchmaker.offers import Terms
from negotiator.matchmaker.outcome import Booking, Grant, Obstacle, Reason
from negotiator.matchmaker.placement.posing import Posed, tokens_of, with_unused
from negotiator.matchmaker.placement.problem import CORES, Budget, Placed, Site
from negotiator.matchmaker.placement.prospects import Prospects
from negotiator.matchmaker.placement.sites import amounts_of, site_of
from negotiator.matchmaker.placement.timeline import Hold, Reservation, Taken, Timeline
from negotiator.model.figures import TOLERANCE, shown
from negotiator.model.jobs import JobId

if TYPE_CHECKING:
    from negotiator.matchmaker.exchange import Exchange


class _Holder(NamedTuple):
    job: JobId
    stake: Stake


class _Draw(NamedTuple):
    """What a job would add to one cap."""

    cap: Hashable
    name: str
    used: float
    wanted: float
    allowed: float


class Reservations:
    def __init__(self, exchange: "Exchange") -> None:
        self._exchange = exchange
        self._now = exchange.opening.evaluator.now
        self._blocked: deque[tuple[Bidder, Pending]] = deque()
        #: Requests that have all the reservations that they will get in this cycle.
        self._settled: set[Pending] = set()
        self._holders: dict[Reservation, _Holder] = {}
        #: By cap, what is kept for reserved jobs, and the first of them.
        self._kept: dict[Hashable, tuple[float, Reservation]] = {}
        self._matches_seen = 0

    def note_blocked(self, bidder: Bidder, pending: Pending) -> None:
        if self._are_left():
            self._blocked.append((bidder, pending))

    def leave_no_room(self, pending: Pending, cores: float) -> bool:
        """Whether a job of this size would delay a reserved one, wherever it ran."""
        timeline = self._in_force()
        return bool(timeline and timeline.lacking(cores, pending.time_limit))

    def safe_room(self, pending: Pending) -> Sequence[Site] | None:
        timeline = self._in_force()
        return timeline.safe_room(pending.time_limit) if timeline else None

    def objections(self, stake: Stake, grants: Sequence[Grant]) -> Iterator[Reason]:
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

    def held_by(self, pending: Pending) -> Reason | None:
        """Return the news that the request's next job has a reservation, if it does."""
        for reservation, (job, stake) in self._holders.items():
            if stake.pending is pending:
                message = f"hosts are reserved for job {job}, {self._when(reservation)}"
                return Reason(Obstacle.RESERVATION, message, str(job))
        return None

    def close(self) -> list[Booking]:
        """Return the reservations, once all matches are made. Some jobs may have had no turn."""
        for bidder in sorted(self._exchange.opening.bidders, key=lambda each: each.priority):
            for pending in bidder.backlog():
                self.note_blocked(bidder, pending)
        self._in_force()
        return [
            Booking(job, stake.bidder.submitter, each.expected_start, self._cores(each.taken))
            for each, (job, stake) in self._holders.items()
        ]

    def _are_left(self) -> bool:
        return len(self._holders) < self._exchange.policy.backfill.reservations

    def _in_force(self) -> Timeline | None:
        """Make the reservations that are due, and return the timeline if there are any."""
        while self._blocked and self._are_left():
            bidder, pending = self._blocked.popleft()
            if pending not in self._settled:
                meter, work = self._exchange.opening.evaluator, partial(self._reserve_for, bidder)
                with suppress(Stopped):
                    meter.work_for(bidder.submitter, pending.request, work, pending)
        return self._current_timeline() if self._holders else None

    def _reserve_for(self, bidder: Bidder, pending: Pending) -> None:
        exchange = self._exchange
        self._settled.add(pending)
        if self._is_capped(least_stake(bidder, pending, pending.tokens or "")):
            return
        bid = exchange.standings.bid(bidder, pending, bidder.group, rank_only=False)
        job = with_unused(bid.ad, exchange.policy, exchange.tokens)
        prospects = Prospects(exchange.sites, exchange.carving_judge, bid, job)
        options = [
            (prospects.pose(layout), self._budgets(bidder, pending))
            for layout in pending.layouts or prospects.ordinary_layout()
            if not any(exchange.caps.on_tokens(tokens_of(layout, pending.tokens or "")))
        ]
        if not self._holders and _first_fit(options, exchange.sites.free):
            self._settled.remove(pending)  # it lacks no hosts yet, but may later in the cycle
            return
        for job_id in pending.request.jobs[pending.matched :] if options else ():
            if not (self._are_left() and self._reserve(job_id, bidder, pending, options)):
                return

    def _reserve(
        self, job: JobId, bidder: Bidder, pending: Pending, options: "Sequence[_Option]"
    ) -> bool:
        def fit(room: Sequence[Site]) -> Taken | None:
            found = _first_fit(options, room)
            return found[0].taken(found[1]) if found else None

        timeline, sites = self._current_timeline(), self._exchange.sites
        cores = min(posed.layout.cores for posed, _ in options)
        reservation = timeline.plan(fit, cores, pending.time_limit)
        if reservation is None:
            return False
        if reservation.start <= self._now:
            self._settled.remove(pending)
            return False
        tokens = tokens_of(options[0][0].layout, pending.tokens or "")
        held = [(sites.free[index].host, taken) for index, taken in reservation.taken.items()]
        stake = Stake(bidder, pending, pending.weight, tokens, footprint_of(held, tokens))
        if self._is_capped(stake):
            return False
        timeline.reserve(reservation)
        self._holders[reservation] = _Holder(job, stake)
        for draw in self._draws(stake):
            kept, first = self._kept.get(draw.cap, (0.0, reservation))
            self._kept[draw.cap] = kept + draw.wanted, first
        return True

    def _budgets(self, bidder: Bidder, pending: Pending) -> list[Budget]:
        limits, sites = self._exchange.limits, self._exchange.sites
        if limits and limits.depend_on_hosts(bidder, pending):
            return list(limits.budgets(bidder, pending, pending.tokens or "", sites.free))
        return []

    def _is_capped(self, stake: Stake) -> bool:
        return any(
            used + self._kept.get(cap, (0,))[0] + wanted > allowed + TOLERANCE
            for cap, _, used, wanted, allowed in self._draws(stake)
        )

    def _draws(self, stake: Stake) -> Iterator[_Draw]:
        exchange = self._exchange
        # An endless cost meets every ceiling and quota that the submitter has.
        for reason in exchange.caps.on_weight(stake.bidder, Terms(inf)):
            name, used, allowed = reason.name or "", reason.used or 0, reason.allowed or 0
            yield _Draw((reason.kind, name), name, used, stake.cost, allowed)
        for name, wanted in parse_tokens(stake.tokens).items():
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
        sites = self._exchange.sites
        holds = [
            Hold(
                sites.taken_by((slot, site_of(slot).room) for slot in claim.slots),
                self._now if claim.start is None else claim.start,
                claim.time_limit,
            )
            for claim in self._exchange.opening.snapshot.claims
            if claim.end is None
        ]
        return Timeline(self._now, sites.at_start, holds)

    def _taken(self, grants: Sequence[Grant]) -> Taken:
        return self._exchange.sites.taken_by((grant.slot, amounts_of(grant)) for grant in grants)

    def _cores(self, taken: Taken) -> dict[str, float]:
        sites = self._exchange.sites.free
        by_host = footprint_of((sites[index].host, amounts) for index, amounts in taken.items())
        return {host: amounts[CORES] for host, amounts in by_host.items()}

    def _when(self, reservation: Reservation) -> str:
        if reservation.expected_start is None:
            return "which starts when enough jobs with no time limit have ended"
        return f"which is expected to start in {shown(round(reservation.start - self._now))} s"


_Option = tuple[Posed, Sequence[Budget]]


def _first_fit(options: Sequence[_Option], room: Sequence[Site]) -> tuple[Posed, Placed] | None:
    for posed, budgets in options:
        if isinstance(placed := posed.place(room, budgets), Placed):
            return posed, placed
    return None
