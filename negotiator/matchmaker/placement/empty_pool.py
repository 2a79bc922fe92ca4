"""Where a job could run if the jobs that are there now were gone."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from math import ceil

from negotiator.expr import ClassAd
from negotiator.expr.references import find_references
from negotiator.matchmaker.cache import CycleCache
from negotiator.matchmaker.index.slot_index import SlotIndex, kept_index
from negotiator.matchmaker.matching.matcher import Matcher
from negotiator.matchmaker.matching.offers import MatchRequest
from negotiator.matchmaker.placement.layouts import LayoutProblem, build_problem, chunk_of, part_ad
from negotiator.matchmaker.placement.nodes import Nodes
from negotiator.matchmaker.placement.solver.problem import CORES, NodeResources
from negotiator.model import attributes as attr
from negotiator.model.layouts import CPUS, Layout, Part


class EmptyPool:
    """The nodes with no job running. Reservations and explanations both ask it."""

    def __init__(self, nodes: Nodes, matcher: Matcher, cache: CycleCache) -> None:
        self.nodes, self.matcher, self.cache = nodes, matcher, cache

    @cached_property
    def index(self) -> SlotIndex:
        """The drained slots. A slot's position here is its node's index."""
        return kept_index(self.cache, "empty index", self.nodes.drained, self.matcher)

    def problem(self, layout: Layout, request: MatchRequest) -> LayoutProblem:
        """Return the layout with the nodes that would suit each part."""

        def suitable(part: Part) -> Sequence[int]:
            is_ordinary = attr.LAYOUTS not in request.ad.attributes
            unit = request if is_ordinary else request.with_ad(part_ad(request.ad, part))
            return busiest_first(self.index.search(unit).positions(), self.nodes.free)

        return build_problem(layout, request.ad, self.nodes, self.matcher.evaluator, suitable)

    def ordinary_layout(self, request: MatchRequest) -> list[Layout]:
        """Return an ordinary job as one unit of one part, or nothing if no node would have it."""
        problem = self.ordinary_problem(request)
        return [problem.layout] if problem else []

    def ordinary_problem(self, request: MatchRequest) -> LayoutProblem | None:
        """Return `ordinary_layout` with the nodes that suit it, in no order."""
        if not (found := self.index.search(request).positions()):
            return None
        first, job = min(found), request.ad  # Partitionable slots come first.
        part, sizes = self._part_on(first, job), {}
        if not read_by_requests(job).isdisjoint(self.nodes.drained[first].ad.attributes):
            sizes = {node: chunk_of(self._part_on(node, job), ()).each for node in found}
        return LayoutProblem(Layout((part,)), self.nodes, [chunk_of(part, list(found))], (), sizes)

    def _part_on(self, node: int, job: ClassAd) -> Part:
        slot = self.nodes.drained[node]
        portion = self.matcher.portion(slot, job) if slot.partitionable else None
        amounts = portion.amounts if portion else {}
        each = {CPUS if name.lower() == CORES else name: ceil(n) for name, n in amounts.items()}
        return Part(0, 1, {**each, CPUS: max(1, each.get(CPUS, 1))})


def busiest_first(nodes: Iterable[int], free: Sequence[NodeResources]) -> list[int]:
    """Return nodes in the order that has a reservation leave alone what is free."""
    return sorted(sorted(nodes), key=[node.room.get(CORES, 0) for node in free].__getitem__)


def read_by_requests(job: ClassAd) -> frozenset[str]:
    """Return the names that a job's requests may read in a slot."""
    requests = (job.attributes[attr.REQUEST[n]] for n in attr.REQUEST.resources_in(job.attributes))
    return frozenset(
        name.lower().removeprefix("target.")
        for request in requests
        if request.constant is None and request.node.references
        for name in find_references(request.node, job.attributes).external
    )
