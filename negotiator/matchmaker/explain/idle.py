"""Why a job waits: everything that stands in its way when the cycle is over.

The reasons come from the checks that decide, asked of the state that the cycle left:

    1. the slot index: does any slot that is left suit it, and if not, would one in an empty pool?
    2. `Caps`: which ceilings, quotas and limits would its cheapest match exceed?
    3. `Reservations`: which reserved job would it delay?
    4. if none of those, its submitter's or its group's share ran out.

A job that lacks only room is also told if its group has no quota, since others then get that room.

A reason is *lasting* only if `never.py` finds that no emptier pool would start the job either.
"""

from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from enum import Enum, auto
from functools import cached_property, partial

from negotiator.groups.tree import Group
from negotiator.matchmaker.budgets.meter import Stopped
from negotiator.matchmaker.caps import Cap
from negotiator.matchmaker.charges import Charge, charge_for, least_charge
from negotiator.matchmaker.explain.never import LastingChecks
from negotiator.matchmaker.explain.no_slot import LackOfSlots
from negotiator.matchmaker.explain.placement import PlacementObstacles
from negotiator.matchmaker.explain.shares import ShareObstacles
from negotiator.matchmaker.explain.steady import is_steady
from negotiator.matchmaker.families.membership import Membership
from negotiator.matchmaker.families.no_takers import NoTakers
from negotiator.matchmaker.inputs import CycleInputs
from negotiator.matchmaker.matching.checks import MatchChecks
from negotiator.matchmaker.matching.negotiator_attributes import NegotiatorAttributes
from negotiator.matchmaker.matching.offers import MatchCost, MatchRequest
from negotiator.matchmaker.matching.pslot_preemption import PslotPreemption
from negotiator.matchmaker.outcome import Obstacle, Reason, Refusal, Reservation
from negotiator.matchmaker.placement.empty_pool import EmptyPool
from negotiator.matchmaker.placement.placer import Placer
from negotiator.matchmaker.state import CycleState
from negotiator.matchmaker.submitters import PendingRequest, SubmitterState
from negotiator.model.figures import shown
from negotiator.model.jobs import Request

#: A list of reasons is made often, so each user has this small budget for it. After so many of
#: its requests have passed that, the rest are not looked into.
_BUDGET_FOR_A_LIST = 10_000
_MOST_COSTLY_IN_A_LIST = 20
_NO_SUITABLE_SLOT = (Obstacle.JOB_REQUIREMENTS, Obstacle.SLOT_REQUIREMENTS, Obstacle.DRAIN)
_NO_ROOM = (Obstacle.POOL_FULL, Obstacle.PLACEMENT, Obstacle.RESERVATION)
_UNEXPLAINED = (
    Reason(Obstacle.BUDGET, "finding out why it waits takes more than its owner's budget"),
)


class _Depth(Enum):
    """How far to go into why a job has no slot. Each step costs several times the last."""

    #: That none of those left suits it. It needs only the index that the cycle has used.
    SLOTS_LEFT = auto()
    #: Whether some slot would, if no job were running.
    EMPTY_POOL = auto()
    #: What it is short of, or which clauses fail.
    CLAUSES = auto()


class Explainer:
    """Answers questions about one cycle. No answer depends on what was asked before it."""

    def __init__(
        self,
        inputs: CycleInputs,
        state: CycleState,
        checks: MatchChecks,
        attributes: NegotiatorAttributes,
        empty_pool: EmptyPool,
        pslots: PslotPreemption,
        placer: Callable[[SubmitterState, PendingRequest, Group], Placer],
    ) -> None:
        self._inputs, self._state, self._meter = inputs, state, inputs.evaluator
        self._checks, self._caps, self._attributes = checks, checks.caps, attributes
        self._empty, self._pslots, self._placer = empty_pool, pslots, placer
        self._never = LastingChecks(inputs, checks.caps, state.slots_left.matcher, empty_pool)
        backfills = checks.reservations is not None
        self._no_slot = LackOfSlots(inputs, state, empty_pool, backfills=backfills)
        self._known_never: dict[PendingRequest, bool] = {}
        self._membership = Membership(inputs)
        self._shares = ShareObstacles(inputs, state)

    @cached_property
    def reservations(self) -> list[Reservation]:
        """The reservations that the cycle ends with."""
        reservations = self._checks.reservations
        self._meter.begin_question(_BUDGET_FOR_A_LIST)
        return self._meter.keep_time(reservations.close) if reservations else []

    def refusals(self) -> list[Refusal]:
        """Return why each request that has idle jobs does."""
        return self._refusals(partial(self._reasons, depth=_Depth.EMPTY_POOL)) + self._left_out

    def rejections(self) -> list[Refusal]:
        """Return the refusals, without asking whether a slot that is taken would have served."""
        return self._refusals(partial(self._reasons, depth=_Depth.SLOTS_LEFT))

    def over_quota_for_good(self) -> list[Refusal]:
        """Return the requests that some slot suits, but that a group's quota can never admit."""

        def reasons(submitter: SubmitterState, pending: PendingRequest) -> tuple[Reason, ...]:
            if pending.fault or not self._never.has_small_quota(submitter, pending):
                return ()
            found = self._reasons(submitter, pending, _Depth.EMPTY_POOL)
            if any(r.kind in _NO_SUITABLE_SLOT for r in found):
                return ()
            return tuple(r for r in found if r.lasting and r.kind is Obstacle.GROUP_QUOTA)

        return [refusal for refusal in self._refusals(reasons) if refusal.reasons]

    def in_detail(self, request: Request) -> tuple[Reason, ...]:
        """Return why one request has idle jobs, with its requirements taken clause by clause."""
        self._begin_question(None)
        return self._in_detail(request)

    def lasting(self, request: Request) -> list[Reason]:
        """Return the lasting reasons of `in_detail`, as far as a small budget finds them."""
        self._begin_question(_BUDGET_FOR_A_LIST)
        return [reason for reason in self._in_detail(request) if reason.lasting]

    def _in_detail(self, request: Request) -> tuple[Reason, ...]:
        for submitter in self._inputs.submitters:
            for pending in submitter.requests:
                if pending.request is request and pending.left:
                    return self._reasons(submitter, pending, _Depth.CLAUSES)
        return next((each.reasons for each in self._left_out if each.request is request), ())

    def _begin_question(self, budget: int | None) -> None:
        _ = self.reservations  # They come first, since they have a budget of their own.
        self._meter.begin_question(budget)
        self._known_never.clear()
        self._no_takers = NoTakers(self._membership, self._state.slots_left)

    def _refusals(
        self, reasons: Callable[[SubmitterState, PendingRequest], tuple[Reason, ...]]
    ) -> list[Refusal]:
        """Return a refusal for each request with idle jobs. An autocluster is explained once."""
        refusals = []
        self._begin_question(_BUDGET_FOR_A_LIST)
        for submitter in self._inputs.submitters:
            known: dict[Hashable, tuple[Reason, ...]] = {}
            costly = 0
            for pending in submitter.requests:
                if pending.left:
                    request = pending.request
                    apart = pending.fault or self._own_reservation(pending)
                    if (key := pending if apart else request.autocluster) not in known:
                        if pending.fault or costly < _MOST_COSTLY_IN_A_LIST:
                            known[key] = reasons(submitter, pending)
                        costly += known.setdefault(key, _UNEXPLAINED) is _UNEXPLAINED
                    idle = request.jobs[pending.matched :]
                    refusals.append(Refusal(submitter.origin, request, idle, known[key]))
        return refusals

    def _reasons(
        self, submitter: SubmitterState, pending: PendingRequest, depth: _Depth
    ) -> tuple[Reason, ...]:
        if back_off := pending.request.back_off:
            return (Reason(Obstacle.JOB_REQUIREMENTS, f"set aside: {back_off}"),)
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
        lasting = pending.left_out_by is None or is_steady(pending.left_out_by, pending.request.ad)
        return (Reason(Obstacle.JOB_REQUIREMENTS, f"set aside: {fault}", lasting=lasting),)

    def _obstacles(
        self, submitter: SubmitterState, pending: PendingRequest, depth: _Depth
    ) -> tuple[Reason, ...]:
        if pending.layouts:
            placer = self._placer(submitter, pending, submitter.group)
            job = placer, self._checks, self._empty, self._never, submitter, pending
            reasons = PlacementObstacles(*job, detail=depth is _Depth.CLAUSES).reasons()
        else:
            reasons = list(self._against_ordinary(submitter, pending, depth))
        if depth is _Depth.CLAUSES and self._pslots:
            reasons = [self._with_preemption(each, submitter, pending) for each in reasons]
        if (reservation := self._own_reservation(pending)) and reservation not in reasons:
            reasons.append(reservation)
        elif depth is not _Depth.SLOTS_LEFT and _lacks_only_room(reasons):
            no_quota = self._shares.no_quota(submitter.group, pending.weight)
            reasons = [no_quota, *reasons] if no_quota else reasons
        return tuple(reasons or self._lack_of_share(submitter, pending))

    def _with_preemption(
        self, reason: Reason, submitter: SubmitterState, pending: PendingRequest
    ) -> Reason:
        """Add to a lack of room why the job has not made any."""
        if reason.lasting or reason.kind not in (Obstacle.POOL_FULL, Obstacle.PLACEMENT):
            return reason
        request = self._attributes.request(submitter, pending, submitter.group)
        objection = self._pslots.objection(submitter, pending, request)
        return reason._replace(message=f"{reason.message}; {objection}")

    def _own_reservation(self, pending: PendingRequest) -> Reason | None:
        reservations = self._checks.reservations
        return reservations.held_by(pending) if reservations else None

    def _against_ordinary(
        self, submitter: SubmitterState, pending: PendingRequest, depth: _Depth
    ) -> Iterator[Reason]:
        """Yield what stands in the way of a job that takes one slot."""
        checks, caps = self._checks, self._caps
        request = self._attributes.request(submitter, pending, submitter.group)
        never = partial(self._never_starts, submitter, pending, request)

        def reason(cap: Cap) -> Reason:
            return cap.reason(lasting=cap.is_too_small and never())

        offered = self._costs_offered(submitter, pending, request)
        costs = [c for c in offered if checks.fairness.allows(submitter, c)]
        if not costs and depth is _Depth.SLOTS_LEFT:
            yield self._no_slot.none_left
            cost = MatchCost(pending.weight)
        else:
            if not costs:
                yield from self._no_slot.reasons(request, never, detail=depth is _Depth.CLAUSES)
            cost = self._cheapest(request, pending, costs)
        # A soft cap with some room left has stopped a job only if there was a slot for it.
        on_weight = caps.on_weight(submitter, cost)
        reasons = [
            reason(c) for c in on_weight if (c.is_exceeded() if costs else c.stops_next_match)
        ]
        if reasons and not caps.are_hard:
            turn = {c.name: _without_turn(c) for c in caps.ceilings_against_a_turn(submitter)}
            reasons = [
                turn.get(r.name or "", r) if _is_above_ceiling_for_now(r) else r for r in reasons
            ]
        if depth is _Depth.CLAUSES:
            reasons = self._with_own_quota(reasons, submitter.group, cost.weight)
        yield from reasons
        limits = self._concurrency_limits(request, pending)
        full = list(filter(Cap.is_exceeded, caps.on_concurrency(limits)))
        yield from map(reason, full)
        if caps.count_resources or checks.reservations:
            least = least_charge(submitter, pending, limits)
            # Where nothing usable stays idle, a job that nothing else stops meets one in each slot.
            is_free = bool(costs) and not (reasons or full or any(c.preemption for c in costs))
            fewest = int(is_free and self._inputs.policy.is_work_conserving)
            exceeded, objections = self._against_best_slot(least, request, costs, fewest)
            yield from (*map(reason, exceeded), *objections)

    def _costs_offered(
        self, submitter: SubmitterState, pending: PendingRequest, request: MatchRequest
    ) -> Collection[MatchCost]:
        if self._no_takers.covers(submitter, pending):
            return ()
        if not (costs := self._state.slots_left.search(request).costs()):
            self._no_takers.note(submitter, pending, request)
        return costs

    def _never_starts(
        self, submitter: SubmitterState, pending: PendingRequest, request: MatchRequest
    ) -> bool:
        if pending not in self._known_never:
            self._known_never[pending] = self._never.is_never_matched(submitter, pending, request)
        return self._known_never[pending]

    def _with_own_quota(self, reasons: list[Reason], own: Group, weight: float) -> list[Reason]:
        """Where an ancestor's quota keeps the job's own group from borrowing, say so there."""
        used, quota = self._state.usage.subtree[own], self._inputs.quotas[own].subtree
        first = next((each for each in reasons if each.kind is Obstacle.GROUP_QUOTA), None)
        if first is None or first.name == own.name or used + weight <= quota:
            return reasons
        note = f"; {own.name} must borrow, as it holds {shown(used)} of its {shown(quota)}"
        return [r._replace(message=r.message + note) if r is first else r for r in reasons]

    def _against_best_slot(
        self, least: Charge, request: MatchRequest, costs: Sequence[MatchCost], fewest: int
    ) -> tuple[list[Cap], list[Reason]]:
        """Return the caps on resources and the reservations, of the slot that has the fewest.

        No slot can have fewer than `fewest`, so the search ends at one that has so many.
        """
        caps, reservations = self._caps, self._checks.reservations if costs else None
        anywhere = list(filter(Cap.is_exceeded, caps.on_resources(least)))
        if not (costs or caps.count_resources):
            return [], []
        index = self._state.slots_left if costs else self._empty.index
        best: tuple[int, list[Cap], list[Reason]] | None = None
        for offer in index.search(request).best_first(lambda cost: not costs or cost in costs):
            grants = [offer.as_grant()]
            charge = charge_for(grants, least.submitter, least.pending, least.concurrency_limits)
            exceeded = list(filter(Cap.is_exceeded, caps.on_resources(charge)))
            objections = reservations.objections(charge, grants) if reservations else []
            if (count := len(exceeded) + len(objections)) <= max(fewest, len(anywhere)):
                return exceeded, objections
            if best is None or count < best[0]:
                best = count, exceeded, objections
        return best[1:] if best else (anywhere, [])

    def _cheapest(
        self, request: MatchRequest, pending: PendingRequest, costs: Sequence[MatchCost]
    ) -> MatchCost:
        """Return the job's cheapest way to start: a free slot if it has one."""
        cheapest = min(
            costs or self._no_slot.costs_when_empty(request),
            key=lambda cost: (cost.preemption is not None, cost.weight, cost.occupant or ""),
            default=MatchCost(pending.weight),
        )
        slots = self._state.slots_left
        is_exact = slots.matcher.partitioning.weighs_portions
        # HTCondor would charge for a whole partitionable slot, which says little about the job.
        if costs and not is_exact and cheapest.weight > pending.weight and self._partitionable:
            is_carved = not self._partitionable.isdisjoint(slots.search(request).positions())
            return MatchCost(pending.weight) if is_carved else cheapest
        return cheapest

    @cached_property
    def _partitionable(self) -> set[int]:
        """The positions of the partitionable slots, in the index of those that are left."""
        return {n for n, slot in enumerate(self._inputs.slots.matchable) if slot.partitionable}

    def _concurrency_limits(self, request: MatchRequest, pending: PendingRequest) -> str:
        """Return the job's concurrency limits: on its best slot, if they depend on that."""
        if pending.concurrency_limits is not None:
            return pending.concurrency_limits
        best = next(self._state.slots_left.search(request).best_first(lambda _: True), None)
        return pending.concurrency_limits_on(best.slot, self._meter) if best else ""

    def _lack_of_share(self, submitter: SubmitterState, pending: PendingRequest) -> list[Reason]:
        """Return what ended the turn of a job that had a slot, and that no cap forbade."""
        if ceilings := self._caps.ceilings_against_a_turn(submitter):
            return list(map(_without_turn, ceilings))
        return [self._shares.spent(submitter, pending.weight)]

    @cached_property
    def _left_out(self) -> list[Refusal]:
        """The refusals of the jobs that the pool has kept out of the cycle."""
        snapshot, aside = self._inputs.snapshot, Obstacle.JOB_REQUIREMENTS
        kept_out = [(each, Reason(aside, f"set aside: {each.fault}")) for each in snapshot.left_out]
        kept_out += [(each, Reason(Obstacle.DRAIN, str(each.fault))) for each in snapshot.barred]
        return [
            Refusal(each, request, request.jobs, (reason,))
            for each, reason in kept_out
            for request in each.requests
        ]


def _lacks_only_room(reasons: Sequence[Reason]) -> bool:
    """Return whether these reasons suggest that the job starts once some slots come free."""
    return bool(reasons) and all(each.kind in _NO_ROOM and not each.lasting for each in reasons)


def _is_above_ceiling_for_now(reason: Reason) -> bool:
    """Return whether a job is larger than its whole ceiling, and yet may start one day."""
    is_above = (reason.wanted or 0) > (reason.allowed or 0)
    return reason.kind is Obstacle.CEILING and is_above and not reason.lasting


def _without_turn(ceiling: Cap) -> Reason:
    """Say that a ceiling leaves less than the lightest slot weighs, and what would help."""
    reason, lightest, allowed = ceiling.reason(), shown(ceiling.wanted), shown(ceiling.allowed)
    note = " to be given a turn, as that is what the lightest slot weighs"
    if ceiling.wanted > ceiling.allowed:
        note += f"; raise it to {lightest}, or wait until a slot weighs at most {allowed}"
    return reason._replace(message=reason.message + note)
