"""Matching a job of several parts: all of them or none."""

from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from math import inf
from typing import NamedTuple

from negotiator.accountant.concurrency import parse_limits
from negotiator.expr import ClassAd
from negotiator.expr.parser import parse
from negotiator.expr.values import as_number
from negotiator.groups.tree import Group
from negotiator.matchmaker.charges import cost_of
from negotiator.matchmaker.matching import partitionable, preemption
from negotiator.matchmaker.matching.checks import MatchChecks
from negotiator.matchmaker.matching.negotiator_attributes import NegotiatorAttributes
from negotiator.matchmaker.matching.offers import MatchRequest, Offer
from negotiator.matchmaker.matching.pslot_preemption import PslotPreemption
from negotiator.matchmaker.matching.submitter_limit import SubmitterLimit
from negotiator.matchmaker.outcome import Grant
from negotiator.matchmaker.placement.empty_pool import EmptyPool
from negotiator.matchmaker.placement.layouts import (
    LayoutProblem,
    build_problem,
    chunk_of,
    limits_for,
    part_ad,
    with_unused,
)
from negotiator.matchmaker.placement.solver.problem import (
    CORES,
    Amounts,
    Headroom,
    NodeResources,
    Placed,
)
from negotiator.matchmaker.placement.victims import place_over_victims
from negotiator.matchmaker.state import CycleState
from negotiator.matchmaker.submitters import PendingRequest, SubmitterState
from negotiator.model import attributes as attr
from negotiator.model.drained import rejoined
from negotiator.model.layouts import Layout, Part
from negotiator.model.portions import Portion, remainder
from negotiator.model.slots import Slot


class Placement(NamedTuple):
    """The slots that a job would be given, and the concurrency limits it would count against."""

    #: Each with its slot's position in the index.
    by_position: Sequence[tuple[int, Grant]]
    concurrency_limits: str

    @property
    def grants(self) -> list[Grant]:
        """The grants alone."""
        return [grant for _, grant in self.by_position]


class Placer:
    """Places one job, in the pool as it stands."""

    def __init__(
        self,
        state: CycleState,
        checks: MatchChecks,
        attributes: NegotiatorAttributes,
        empty_pool: EmptyPool,
        pslots: PslotPreemption,
        submitter: SubmitterState,
        pending: PendingRequest,
        negotiating: Group,
    ) -> None:
        self._state, self._checks, self._attributes = state, checks, attributes
        self._matcher, self._empty_pool, self._pslots = state.slots_left.matcher, empty_pool, pslots
        self._nodes, self._cache = empty_pool.nodes, empty_pool.cache
        self._submitter = submitter
        self._pending = pending
        self._negotiating = negotiating
        self._offers: dict[int, Offer] = {}
        #: Whether there were hosts for the job that its submitter could not afford.
        self.met_limit = False

    @cached_property
    def job(self) -> ClassAd:
        """The job's ad, with its submitter's attributes and what is unused of shared resources."""
        request = self._attributes.request(self._submitter, self._pending, self._negotiating)
        return with_unused(request.ad, self._matcher.policy, self._state.concurrency)

    def match(self, limit: SubmitterLimit) -> bool:
        """Give the job the first of its layouts that can be had, and return whether one could.

        Any that fits on free slots comes before one that takes a preemption.
        """
        layouts = self._pending.layouts
        if self._may_fit() and any(self._take(self._permitted(each), limit) for each in layouts):
            return True
        may_preempt = limit.may_preempt and bool(self._pslots)
        return may_preempt and any(self._take(self._preempting(e, limit), limit) for e in layouts)

    def problem(self, layout: Layout, sparing: bool = False) -> LayoutProblem:
        """Return the layout with the nodes that suit each part; if `sparing`, just enough."""
        evaluator = self._matcher.evaluator
        return build_problem(
            layout, self.job, self._nodes, evaluator, lambda part: self._suitable(part, sparing)
        )

    def room(self, nodes: Sequence[NodeResources]) -> Sequence[NodeResources]:
        """Return the nodes without the devices that do not meet the job's `Require<resource>`."""
        if not self._constrained:
            return nodes
        narrowed = list(nodes)
        usable = partial(partitionable.usable, self.job, self._matcher.evaluator)
        for index, offer in self._offers.items():
            host, room = nodes[index]
            narrowed[index] = NodeResources(host, usable(offer.slot, room))
        return narrowed

    def headrooms(
        self, layout: Layout, when_empty: Sequence[NodeResources] | None = None
    ) -> list[Headroom]:
        """Return the caps that some placements would exceed and others not.

        Given the nodes of an empty pool, they are those of that pool.
        """
        caps, concurrency, parts = self._checks.caps, self._state.concurrency, layout.parts
        job = self._submitter, self._pending
        fixed = limits_for(layout, self._pending.concurrency_limits or "", hosts=[0] * len(parts))
        left = concurrency.allowed if when_empty else concurrency.unused
        headrooms = [
            Headroom(name, max(0, left(name) - parse_limits(fixed).get(name, 0)))
            for name in sorted({name.lower() for part in parts for name in part.shared_per_host})
        ]
        if any(part.per_host or part.shared_per_host for part in parts) or caps.depend_on_hosts(
            *job
        ):
            headrooms += caps.headrooms(
                *job, fixed, when_empty or self._nodes.free, bool(when_empty)
            )
        return headrooms

    def placement(self, problem: LayoutProblem, placed: Placed) -> Placement:
        """Return the solver's answer as grants of slots."""
        layout = problem.layout
        slots = {index: self._offers[index].slot for units in placed.units for index in units}
        grants: list[tuple[int, Grant]] = []
        last: dict[int, Grant] = {}
        for part, chunk, units in zip(layout.parts, problem.chunks, placed.units, strict=True):
            for index, count in units.items():
                if index in last and (portion := last[index].portion):
                    slots[index] = remainder(slots[index], portion)
                amounts = chunk.takes(count)
                if layout.exclusive and index not in last:
                    amounts[CORES] += self._idle_cores(problem, placed, index)
                last[index] = self._grant(slots[index], amounts, part)
                grants.append((self._offers[index].position, last[index]))
        hosts = [len(units) for units in placed.units]
        return Placement(grants, limits_for(layout, self._pending.concurrency_limits or "", hosts))

    @cached_property
    def _constrained(self) -> Sequence[str]:
        """The resources for which the job has a `Require<resource>`."""
        return attr.REQUIRE.resources_in(self.job.attributes)

    def _take(self, placement: Placement | None, limit: SubmitterLimit) -> bool:
        if placement is None:
            return False
        if not limit.affords(cost := cost_of(placement.grants)):
            self.met_limit = True
            return False
        if not self._checks.admit_cost(self._submitter, cost):
            return False
        self._state.commit(self._submitter, self._pending, self._negotiating, *placement)
        limit.spend(cost)
        return True

    def _preempting(self, layout: Layout, limit: SubmitterLimit) -> Placement | None:
        """Return a placement that takes some dynamic slots, and exceeds no limit."""
        submitter, pending = self._submitter, self._pending
        request = MatchRequest(self.job, submitter.name, submitter.origin.schedd)
        if not (victims := list(self._pslots.victims(submitter, pending, request))):
            return None
        problem = self._empty_pool.problem(layout, request)
        lightest = self._pslots.search(submitter, pending, request, limit).lightest
        found = place_over_victims(problem, self.headrooms(layout), victims, lightest)
        if found is None:
            return None
        placed, chosen = found
        for part, units in zip(layout.parts, placed.units, strict=True):
            for index in units:
                if (offered := self._state.offered(self._nodes.slots[index].name)) is None:
                    return None
                slot = rejoined(offered[1], [each.slot for each in chosen.get(index, ())])
                unit = request.with_ad(part_ad(self.job, part))
                if (offer := self._matcher.match(offered[0], slot, unit)) is None:
                    return None
                self._offers[index] = offer
        by_position, limits = self.placement(problem, placed)
        unused, grants = dict(chosen), []
        for position, grant in by_position:
            if lost := unused.pop(self._nodes.locate(grant.slot), None):
                evictions = tuple([each.eviction for each in lost])
                reason = preemption.cost_of(grant.cost, evictions).preemption
                slots = tuple([each.slot for each in lost])
                grant = grant._replace(preemption=reason, victims=slots, evictions=evictions)
            grants.append((position, grant))
        placement = Placement(grants, limits)
        is_admitted = self._checks.admit_limits(submitter, limits) and self._checks.admit_grants(
            submitter, pending, placement.grants, limits
        )
        return placement if is_admitted else None

    def _may_fit(self) -> bool:
        """Return whether enough cores are free, which spares most searches in a busy pool."""
        cores = min([layout.cores for layout in self._pending.layouts])
        if cores > self._nodes.free_cores:
            return False
        reservations = self._checks.reservations
        return not (reservations and reservations.leave_no_room(self._pending, cores))

    def _idle_cores(self, problem: LayoutProblem, placed: Placed, index: int) -> float:
        pairs = zip(problem.chunks, placed.units, strict=True)
        used = sum(chunk.each[CORES] * units.get(index, 0) for chunk, units in pairs)
        return self._nodes.whole[index].room[CORES] - used

    def _permitted(self, layout: Layout) -> Placement | None:
        """Return a placement that exceeds no limit and delays no reserved job."""
        checks, submitter = self._checks, self._submitter
        headrooms = self.headrooms(layout)
        problem = self.problem(layout, sparing=not headrooms and _is_plain(layout))
        for placement in self._placements(problem, headrooms):
            limits = placement.concurrency_limits
            if not checks.admit_limits(submitter, limits):
                return None
            if checks.admit_grants(submitter, self._pending, placement.grants, limits):
                return placement
        return None

    def _placements(
        self, problem: LayoutProblem, headrooms: Sequence[Headroom]
    ) -> Iterator[Placement]:
        """Yield the best placement, and then the best that keeps clear of all that is reserved."""
        if isinstance(placed := problem.place(self.room(self._nodes.free), headrooms), Placed):
            yield self.placement(problem, placed)
            reservations = self._checks.reservations
            if reservations and (safe := reservations.safe_room(self._pending)):
                problem = self.problem(problem.layout)
                if isinstance(placed := problem.place(self.room(safe), headrooms), Placed):
                    yield self.placement(problem, placed)

    def _suitable(self, part: Part, sparing: bool) -> list[int]:
        """Return the nodes whose slots would take one unit of the part, best first."""
        ad, free = part_ad(self.job, part), self._nodes.free
        request = MatchRequest(ad, self._submitter.name, self._submitter.origin.schedd)
        chunk, found, units = chunk_of(part, ()), [], 0
        offers = self._state.slots_left.search(request).best_first(lambda c: not c.preemption)
        for offer in offers:
            index = self._nodes.locate(offer.slot)
            self._offers[index] = offer
            found.append(index)
            if sparing and (units := units + chunk.fits(free[index].room)) >= part.count:
                break
        for text in reversed(part.order):
            found.sort(key=lambda index: -self._order_value(text, index))
        return found

    def _order_value(self, text: str, index: int) -> float:
        evaluate = self._matcher.evaluator.evaluate
        value = as_number(evaluate(parse(text, old=True), self.job, self._offers[index].slot.ad))
        return -inf if value is None else value

    def _grant(self, slot: Slot, amounts: Amounts, part: Part) -> Grant:
        if self._constrained:  # Otherwise the job plays no part in the choice of devices.
            return self._carve(slot, amounts, part)
        key = (slot, part.index, *amounts.items())
        return self._cache.recall("grants", key, self._carve, slot, amounts, part)

    def _carve(self, slot: Slot, amounts: Amounts, part: Part) -> Grant:
        matcher, portion = self._matcher, None
        if slot.partitionable:
            spelt = {name: amounts.get(name.lower(), 0) for name in slot.resources}
            devices = partitionable.devices(slot, self.job, spelt, matcher.evaluator)
            portion = Portion(spelt, devices or {})
        return Grant(slot, matcher.weight(slot, portion), portion, part=part.index)


def _is_plain(layout: Layout) -> bool:
    """Return whether filling the best slots in turn is all that there is to do."""
    part = layout.parts[0]
    special = layout.same or layout.exclusive or part.same or part.order or part.apart is not None
    return len(layout.parts) == 1 and not special
