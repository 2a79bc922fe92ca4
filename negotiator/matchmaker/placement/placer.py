"""Matching a job of several parts: all of them or none, on free slots only."""

from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from math import inf
from typing import NamedTuple

from negotiator.accountant.concurrency import parse_limits
from negotiator.expr import ClassAd
from negotiator.expr.parser import parse
from negotiator.expr.values import as_number
from negotiator.groups.tree import Group
from negotiator.matchmaker.cache import CycleCache
from negotiator.matchmaker.matching import partitionable
from negotiator.matchmaker.matching.checks import MatchChecks
from negotiator.matchmaker.matching.negotiator_attributes import NegotiatorAttributes
from negotiator.matchmaker.matching.offers import MatchCost, MatchRequest, Offer
from negotiator.matchmaker.matching.submitter_limit import SubmitterLimit
from negotiator.matchmaker.outcome import Grant
from negotiator.matchmaker.placement.layouts import (
    LayoutProblem,
    build_problem,
    chunk_of,
    limits_for,
    part_ad,
    with_unused,
)
from negotiator.matchmaker.placement.nodes import Nodes
from negotiator.matchmaker.placement.solver.problem import (
    CORES,
    Amounts,
    Headroom,
    NodeResources,
    Placed,
)
from negotiator.matchmaker.state import CycleState
from negotiator.matchmaker.submitters import PendingRequest, SubmitterState
from negotiator.model import attributes as attr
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
        nodes: Nodes,
        cache: CycleCache,
        submitter: SubmitterState,
        pending: PendingRequest,
        negotiating: Group,
    ) -> None:
        self._state, self._checks, self._attributes = state, checks, attributes
        self._matcher, self._nodes, self._cache = state.slots_left.matcher, nodes, cache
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
        """Give the job the first of its layouts that can be had, and return whether one could."""
        state, submitter = self._state, self._submitter
        for layout in self._pending.layouts if self._may_fit() else ():
            if placement := self._permitted(layout):
                cost = MatchCost(sum(grant.cost for grant in placement.grants))
                if not limit.affords(cost):
                    self.met_limit = True
                elif self._checks.admit_cost(submitter, cost):
                    state.commit(submitter, self._pending, self._negotiating, *placement)
                    limit.spend(cost)
                    return True
        return False

    def problem(self, layout: Layout, sparing: bool = False) -> LayoutProblem:
        """Return the layout with the nodes that suit each part; if `sparing`, just enough."""
        evaluator = self._matcher.evaluator
        return build_problem(
            layout, self.job, self._nodes, evaluator, lambda part: self._suitable(part, sparing)
        )

    def room(self, nodes: Sequence[NodeResources]) -> Sequence[NodeResources]:
        """Return the nodes without the devices that do not meet the job's `Require<resource>`."""
        if not (constrained := self._constrained):
            return nodes
        narrowed = list(nodes)
        usable = partial(partitionable.usable_devices, self.job, self._matcher.evaluator)
        for index, offer in self._offers.items():
            host, room = nodes[index]
            devices = {n: usable(offer.slot, n, room[n]) for n in constrained if n in room}
            narrowed[index] = NodeResources(host, {**room, **devices})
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
