"""Matching a job of several parts: all of them or none, on free slots only."""

from collections.abc import Iterator, Sequence
from math import inf
from typing import NamedTuple

from negotiator.accountant.concurrency import parse_limits
from negotiator.expr.parser import parse
from negotiator.expr.values import as_number
from negotiator.groups.tree import Group
from negotiator.matchmaker.limits import stake_in
from negotiator.matchmaker.matching import partitionable as carving
from negotiator.matchmaker.matching.matcher import MatchCost, MatchRequest, Offer
from negotiator.matchmaker.matching.submitter_limit import SubmitterLimit
from negotiator.matchmaker.outcome import Grant
from negotiator.matchmaker.placement.layouts import (
    LayoutProblem,
    build_problem,
    chunk_of,
    part_ad,
    tokens_of,
    with_unused,
)
from negotiator.matchmaker.placement.solver.problem import (
    CORES,
    Amounts,
    Headroom,
    NodeResources,
    Placed,
)
from negotiator.matchmaker.state import CycleState
from negotiator.matchmaker.submitters import PendingRequest, SubmitterState
from negotiator.model.layouts import Layout, Part
from negotiator.model.portions import Portion, remainder
from negotiator.model.slots import Slot


class Proposal(NamedTuple):
    #: Each with its slot's row in the market.
    grants: Sequence[tuple[int, Grant]]
    tokens: str

    @property
    def terms(self) -> MatchCost:
        return MatchCost(sum(grant.cost for _, grant in self.grants))


def may_fit(exchange: CycleState, pending: PendingRequest) -> bool:
    """A count of cores turns away most waiting jobs of a busy pool, with no search."""
    cores = min([layout.cores for layout in pending.layouts])
    if cores > exchange.nodes.free_cores:
        return False
    return not (exchange.reservations and exchange.reservations.leave_no_room(pending, cores))


class Placer:
    """Serves one job, in the pool as it stands."""

    def __init__(
        self,
        exchange: CycleState,
        submitter: SubmitterState,
        pending: PendingRequest,
        negotiating: Group,
    ) -> None:
        self._exchange = exchange
        self._nodes = exchange.nodes
        self._submitter = submitter
        self._pending = pending
        self._negotiating = negotiating
        request = exchange.standings.request(submitter, pending, negotiating, rank_only=False)
        self.job = with_unused(request.ad, exchange.policy, exchange.tokens)
        self._offers: dict[int, Offer] = {}
        #: The resources for which the job has a `Require<resource>`.
        self._wished = [
            name.removeprefix("require")
            for name in self.job.attributes
            if name.startswith("require") and name != "requirements"
        ]
        #: Whether there were hosts for the job that its submitter could not afford.
        self.met_limit = False

    def match(self, allowance: SubmitterLimit) -> bool:
        """Give the job the first of its layouts that can be had."""
        exchange = self._exchange
        for layout in self._pending.layouts:
            if proposal := self._unopposed(layout):
                if not allowance.affords(proposal.terms):
                    self.met_limit = True
                elif exchange.within_caps(self._submitter, proposal.terms):
                    exchange.grant(self._submitter, self._pending, self._negotiating, *proposal)
                    allowance.spend(proposal.terms)
                    return True
        return False

    def build_problem(self, layout: Layout, sparing: bool = False) -> LayoutProblem:
        """With `sparing`, look at no more offers than a single part needs."""
        evaluator = self._exchange.inputs.evaluator
        return build_problem(
            layout, self.job, self._nodes, evaluator, lambda p: self._suitable(p, sparing)
        )

    def room(self, nodes: Sequence[NodeResources]) -> Sequence[NodeResources]:
        """Leave out the devices that do not meet the job's `Require<resource>`."""
        if not (wished := self._wished):
            return nodes
        narrowed = list(nodes)
        for index, offer in self._offers.items():
            host, room = nodes[index]
            usable = {n: self._usable(offer.slot, n, room[n]) for n in wished if n in room}
            narrowed[index] = NodeResources(host, {**room, **usable})
        return narrowed

    def headrooms(self, layout: Layout) -> list[Headroom]:
        """Return the caps that some placements would pass and others not."""
        exchange, limits = self._exchange, self._exchange.limits
        fixed = tokens_of(layout, self._pending.tokens or "", hosts=[0] * len(layout.parts))
        headrooms = [
            Headroom(name, max(0, exchange.tokens.unused(name) - parse_limits(fixed).get(name, 0)))
            for name in sorted({name.lower() for p in layout.parts for name in p.shared_per_host})
        ]
        varies = any(part.per_host or part.shared_per_host for part in layout.parts)
        if limits and (varies or limits.depend_on_hosts(self._submitter, self._pending)):
            headrooms += limits.headrooms(self._submitter, self._pending, fixed, self._nodes.free)
        return headrooms

    def proposal(self, problem: LayoutProblem, placed: Placed) -> Proposal:
        slots = {index: self._offers[index].slot for units in placed.units for index in units}
        grants: list[tuple[int, Grant]] = []
        seen: set[int] = set()
        for part, chunk, units in zip(
            problem.layout.parts, problem.chunks, placed.units, strict=True
        ):
            for index, count in units.items():
                if index in seen and (portion := self._last_portion(grants, index)):
                    slots[index] = remainder(slots[index], portion)
                amounts = chunk.takes(count)
                if problem.layout.exclusive and index not in seen:
                    amounts[CORES] += self._idle_cores(problem, placed, index)
                grants.append((self._offers[index].row, self._grant(slots[index], amounts, part)))
                seen.add(index)
        hosts = [len(units) for units in placed.units]
        return Proposal(grants, tokens_of(problem.layout, self._pending.tokens or "", hosts))

    def _last_portion(self, grants: Sequence[tuple[int, Grant]], index: int) -> Portion | None:
        return next(grant.portion for row, grant in grants[::-1] if row == self._offers[index].row)

    def _idle_cores(self, problem: LayoutProblem, placed: Placed, index: int) -> float:
        pairs = zip(problem.chunks, placed.units, strict=True)
        used = sum(chunk.each[CORES] * units.get(index, 0) for chunk, units in pairs)
        return self._nodes.whole[index].room[CORES] - used

    def _unopposed(self, layout: Layout) -> Proposal | None:
        """Return a placement that passes no limit and delays no reserved job."""
        exchange, pending = self._exchange, self._pending
        headrooms = self.headrooms(layout)
        problem = self.build_problem(layout, sparing=not headrooms and _is_plain(layout))
        for proposal in self._proposals(problem, headrooms):
            if any(exchange.caps.on_tokens(proposal.tokens)):
                return None
            if not exchange.is_restricted:
                return proposal
            grants = [grant for _, grant in proposal.grants]
            stake = stake_in(grants, self._submitter, pending, proposal.tokens)
            if not any(exchange.objections(stake, grants)):
                return proposal
        return None

    def _proposals(
        self, problem: LayoutProblem, headrooms: Sequence[Headroom]
    ) -> Iterator[Proposal]:
        """Yield the best placement, and then the best that keeps clear of all that is reserved."""
        if isinstance(placed := problem.place(self.room(self._nodes.free), headrooms), Placed):
            yield self.proposal(problem, placed)
            reservations = self._exchange.reservations
            if reservations and (safe := reservations.safe_room(self._pending)):
                problem = self.build_problem(problem.layout)
                if isinstance(placed := problem.place(self.room(safe), headrooms), Placed):
                    yield self.proposal(problem, placed)

    def _suitable(self, part: Part, sparing: bool) -> list[int]:
        """Return the nodes whose slots would take one unit of the part, best first."""
        ad, free = part_ad(self.job, part), self._nodes.free
        request = MatchRequest(ad, self._submitter.name, self._submitter.origin.schedd)
        chunk, found, units = chunk_of(part, ()), [], 0
        for offer in self._exchange.market.search(request).best_first(lambda t: not t.preemption):
            index = self._nodes.locate(offer.slot)
            self._offers[index] = offer
            found.append(index)
            if sparing and (units := units + chunk.fits(free[index].room)) >= part.count:
                break
        for text in reversed(part.order):
            found.sort(key=lambda index: -self._merit(text, index))
        return found

    def _merit(self, text: str, index: int) -> float:
        evaluate = self._exchange.inputs.evaluator.evaluate
        merit = as_number(evaluate(parse(text, old=True), self.job, self._offers[index].slot.ad))
        return -inf if merit is None else merit

    def _usable(self, slot: Slot, resource: str, most: float) -> float:
        evaluator = self._exchange.inputs.evaluator
        while most > 0 and carving.devices(slot, self.job, {resource: most}, evaluator) is None:
            most -= 1
        return most

    def _grant(self, slot: Slot, amounts: Amounts, part: Part) -> Grant:
        if self._wished:  # Otherwise the job plays no part in the choice of devices.
            return self._carve(slot, amounts, part)
        key = ("grant", slot, part.index, *amounts.items())
        return self._exchange.inputs.memo.recall(key, self._carve, slot, amounts, part)

    def _carve(self, slot: Slot, amounts: Amounts, part: Part) -> Grant:
        matcher, portion = self._exchange.matcher, None
        if slot.partitionable:
            spelt = {name: amounts.get(name.lower(), 0) for name in slot.resources}
            portion = Portion(
                spelt, carving.devices(slot, self.job, spelt, matcher.evaluator) or {}
            )
        return Grant(slot, matcher.cost(slot, portion), portion, part=part.index)


def _is_plain(layout: Layout) -> bool:
    """Whether filling the best slots in turn is all that there is to do."""
    part = layout.parts[0]
    special = layout.same or layout.exclusive or part.same or part.order or part.apart is not None
    return len(layout.parts) == 1 and not special
