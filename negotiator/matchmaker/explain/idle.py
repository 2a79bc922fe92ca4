"""Why jobs stayed idle: everything that stands in their way when the cycle is over."""

from collections.abc import Hashable, Iterator
from dataclasses import replace
from enum import Enum, auto
from functools import cached_property, partial

from negotiator.groups.tree import Group
from negotiator.matchmaker.budgets.meter import Stopped
from negotiator.matchmaker.explain.clauses import lack_of_room, mismatches
from negotiator.matchmaker.explain.placement import Obstacles
from negotiator.matchmaker.limits import Charge, least_stake, stake_in
from negotiator.matchmaker.market import Market
from negotiator.matchmaker.matching.matcher import MatchCost, MatchRequest
from negotiator.matchmaker.outcome import Obstacle, Reason, Refusal, Reservation
from negotiator.matchmaker.state import CycleState
from negotiator.matchmaker.submitters import PendingRequest, SubmitterState
from negotiator.model import attributes as attr
from negotiator.model.drained import as_drained
from negotiator.model.figures import shown
from negotiator.model.jobs import Request
from negotiator.model.slots import Slot

#: A list of reasons is made often, so each user has this small budget for it. After so many of
#: its requests have passed that, the rest are not looked into.
_BUDGET_FOR_A_LIST = 10_000
_MOST_COSTLY_IN_A_LIST = 20
_UNEXPLAINED = (
    Reason(Obstacle.BUDGET, "finding out why it waits takes more than its owner's budget"),
)


class _Depth(Enum):
    """How far to go into why a job has no slot. Each step costs several times the last."""

    #: That none of those left suits it. It needs only the market that the cycle has used.
    SLOTS_LEFT = auto()
    #: Whether some slot would, if no job were running.
    EMPTY_POOL = auto()
    #: What it is short of, or which clauses fail.
    CLAUSES = auto()


class Explainer:
    def __init__(self, exchange: CycleState) -> None:
        self._exchange = exchange
        self._meter = exchange.inputs.evaluator

    @cached_property
    def bookings(self) -> list[Reservation]:
        reservations = self._exchange.reservations
        self._meter.renew_budgets(_BUDGET_FOR_A_LIST)
        return self._meter.keep_time(reservations.close) if reservations else []

    def refusals(self) -> list[Refusal]:
        return self._refusals(_Depth.EMPTY_POOL)

    def rejections(self) -> list[Refusal]:
        return self._refusals(_Depth.SLOTS_LEFT)

    def _refusals(self, depth: _Depth) -> list[Refusal]:
        refusals = []
        self._prepare(_BUDGET_FOR_A_LIST)
        for submitter in self._exchange.inputs.submitters:
            known: dict[Hashable, tuple[Reason, ...]] = {}
            costly = 0
            for pending in submitter.requests:
                if pending.left:
                    request = pending.request
                    apart = pending.fault or self._reservation(pending)
                    if (kind := pending if apart else request.autocluster) not in known:
                        if pending.fault or costly < _MOST_COSTLY_IN_A_LIST:
                            known[kind] = self._reasons(submitter, pending, depth)
                        costly += known.setdefault(kind, _UNEXPLAINED) is _UNEXPLAINED
                    idle = request.jobs[pending.matched :]
                    refusals.append(Refusal(submitter.origin, request, idle, known[kind]))
        return refusals

    def in_detail(self, request: Request) -> tuple[Reason, ...]:
        self._prepare(None)
        for submitter in self._exchange.inputs.submitters:
            for pending in submitter.requests:
                if pending.request is request and pending.left:
                    return self._reasons(submitter, pending, _Depth.CLAUSES)
        return ()

    def _prepare(self, budget: int | None) -> None:
        """The bookings come first, since they have a budget of their own."""
        _ = self.bookings
        self._meter.renew_budgets(budget)

    def _reasons(
        self, submitter: SubmitterState, pending: PendingRequest, depth: _Depth
    ) -> tuple[Reason, ...]:
        if pending.is_put_off:
            return (Reason(Obstacle.BUDGET, f"put off: {pending.fault}", submitter.name),)
        if not (fault := pending.fault):
            meter, work = self._meter, partial(self._obstacles, submitter, pending, depth)
            try:
                return meter.work_for(submitter.origin, pending.request, meter.keep_time, work)
            except Stopped as stop:
                if stop.setback.is_put_off:
                    return _UNEXPLAINED
                fault = stop.setback.cause
        return (Reason(Obstacle.JOB_REQUIREMENTS, f"set aside: {fault}", lasting=True),)

    def _obstacles(
        self, submitter: SubmitterState, pending: PendingRequest, depth: _Depth
    ) -> tuple[Reason, ...]:
        reservation = self._reservation(pending)
        if pending.layouts:
            reasons = Obstacles(
                self._exchange, submitter, pending, depth is _Depth.CLAUSES
            ).reasons()
        else:
            reasons = list(self._against_ordinary(submitter, pending, depth))
        if reservation and reservation not in reasons:
            reasons.append(reservation)
        return tuple(reasons or self._lack_of_share(submitter, pending))

    def _reservation(self, pending: PendingRequest) -> Reason | None:
        reservations = self._exchange.reservations
        return reservations.held_by(pending) if reservations and self.bookings else None

    def _against_ordinary(
        self, submitter: SubmitterState, pending: PendingRequest, depth: _Depth
    ) -> Iterator[Reason]:
        exchange, detail = self._exchange, depth is _Depth.CLAUSES
        request = exchange.standings.request(submitter, pending, submitter.group, rank_only=False)
        within_reach = [
            terms
            for terms in exchange.market.search(request).terms()
            if exchange.caps.is_fair(submitter, terms) or not exchange.policy.rules.fair_preemption
        ]
        if within_reach:
            terms = self._likely_terms(request, pending, within_reach)
        elif depth is _Depth.SLOTS_LEFT:
            yield self._none_left
            terms = MatchCost(pending.weight)
        else:
            yield from self._lack_of_slots(request, detail)
            terms = self._likely_terms(request, pending, [])
        caps = list(exchange.caps.on_weight(submitter, terms))
        yield from self._with_own_quota(caps, submitter.group, terms.cost) if detail else caps
        tokens = self._likely_tokens(request, pending)
        yield from exchange.caps.on_tokens(tokens)
        if exchange.is_restricted:
            yield from self._objections(
                least_stake(submitter, pending, tokens), request, within_reach
            )

    def _with_own_quota(self, caps: list[Reason], own: Group, cost: float) -> list[Reason]:
        """Where an ancestor's quota keeps the job's own group from borrowing, say so there."""
        used, quota = self._exchange.usage.subtree[own], self._exchange.inputs.quotas[own].subtree
        first = next((each for each in caps if each.kind is Obstacle.GROUP_QUOTA), None)
        if first is None or first.name == own.name or used + cost <= quota:
            return caps
        note = f"; {own.name} must borrow, as it holds {shown(used)} of its {shown(quota)}"
        return [r._replace(message=r.message + note) if r is first else r for r in caps]

    def _lack_of_slots(self, request: MatchRequest, detail: bool) -> list[Reason]:
        exchange = self._exchange
        suitable = self._vacant_market.search(request)
        if suitable.terms():
            if not detail:
                return [Reason(Obstacle.POOL_FULL, "every slot that could run it is taken")]
            nodes = [
                exchange.nodes.index[each.slot.name] for each in suitable.best_first(lambda _: True)
            ]
            return [lack_of_room(request.ad, nodes, exchange.nodes, bool(exchange.reservations))]
        if detail and (clauses := mismatches(request.ad, exchange.nodes, exchange.carving_judge)):
            return clauses
        if self._willing_market.search(request).terms():
            message = "the slots that would suit it refuse it, by their own Requirements"
            return [Reason(Obstacle.SLOT_REQUIREMENTS, message, lasting=True)]
        message = "no slot meets its Requirements and requests, even in an empty pool"
        return [Reason(Obstacle.JOB_REQUIREMENTS, message, lasting=True)]

    def _objections(
        self, least: Charge, request: MatchRequest, within_reach: list[MatchCost]
    ) -> list[Reason]:
        """Return the limits and reservations against the job's best slot, if each slot has some."""
        exchange, limits = self._exchange, self._exchange.limits
        anywhere = list(limits.on(least)) if limits else []
        if not (within_reach or limits):
            return []
        market = exchange.market if within_reach else self._vacant_market
        best: list[Reason] = []
        for offer in market.search(request).best_first(
            lambda t: not within_reach or t in within_reach
        ):
            grants = [offer.as_grant()]
            stake = stake_in(grants, least.submitter, least.pending, least.tokens)
            if within_reach or not limits:
                found = list(exchange.objections(stake, grants))
            else:  # a reservation is about slots that are free now
                found = list(limits.on(stake))
            if len(found) <= len(anywhere):
                return found
            best = min(best or found, found, key=len)
        return best or anywhere

    def _likely_terms(
        self, request: MatchRequest, pending: PendingRequest, within_reach: list[MatchCost]
    ) -> MatchCost:
        """Return the job's cheapest way to start: a free slot if it has one."""
        # HTCondor would charge for a whole partitionable slot, which says little about the job.
        exact = within_reach if self._exchange.policy.rules.carve_slots else []
        return min(
            exact or self._vacant_market.search(request).terms(),
            key=lambda terms: (terms.preemption is not None, terms.cost, terms.occupant or ""),
            default=MatchCost(pending.weight),
        )

    def _likely_tokens(self, request: MatchRequest, pending: PendingRequest) -> str:
        if pending.tokens is not None:
            return pending.tokens
        best = next(self._exchange.market.search(request).best_first(lambda _: True), None)
        return self._exchange.tokens_for(pending, best.slot) if best else ""

    def _lack_of_share(
        self, submitter: SubmitterState, pending: PendingRequest
    ) -> Iterator[Reason]:
        """A slot would have had the job and no cap forbade it, so a share ran out."""
        exchange, group, wanted = self._exchange, submitter.group, pending.weight
        used, limit = exchange.usage.own[group], exchange.record.limits.get(group)
        if limit is not None and (
            used + wanted > limit or submitter.name not in exchange.record.shares
        ):
            message = f"group {group.name} has {shown(used)} in use of the {shown(limit)} allocated"
            yield Reason(Obstacle.GROUP_QUOTA, message, group.name, used, wanted, limit)
            return
        used = exchange.usage.submitters[submitter.name]
        _, share = exchange.record.shares.get(submitter.name, (0.0, 0.0))
        message = f"{submitter.name} has {shown(used)} in use, and a fair share of {shown(share)}"
        yield Reason(Obstacle.FAIR_SHARE, message, submitter.name, used, wanted, share)

    @cached_property
    def _none_left(self) -> Reason:
        exchange = self._exchange
        slots = exchange.inputs.pool_slots.slots
        given = {grant.slot.name for match in exchange.matches for grant in match.grants}
        left = {slot.name: slot for slot in slots if not (slot.claimed or slot.name in given)}
        left |= {slot.name: slot for slot in exchange.remainders.values()}
        taken = len(slots) - sum(slot.ad.number(attr.CPUS, 1) > 0 for slot in left.values())
        message = f"no slot is left that suits it: {taken:,} of {len(slots):,} slots are taken"
        return Reason(Obstacle.POOL_FULL, message, used=taken, allowed=len(slots))

    @cached_property
    def _vacant_slots(self) -> list[Slot]:
        return as_drained(self._exchange.inputs.pool_slots.slots)

    @cached_property
    def _vacant_market(self) -> Market:
        return self._carving_market(self._vacant_slots)

    @cached_property
    def _willing_market(self) -> Market:
        """The empty pool, with slots that have no conditions of their own."""
        willing = {"Requirements": True}
        slots = [replace(slot, ad=slot.ad.overlay(willing)) for slot in self._vacant_slots]
        return self._carving_market(slots)

    def _carving_market(self, slots: list[Slot]) -> Market:
        return self._exchange.open_market(slots, self._exchange.carving_judge)
