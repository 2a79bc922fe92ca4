"""Which nodes to drain for a job: those that free its room first, or else that lack least.

A node that drains only gets emptier, so the next cycle picks it again. The end of a like job of the
same submitter is no gain, since that job is needed to keep the submitter's usage up.
"""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from heapq import heapify, heappop, heapreplace
from math import inf

from negotiator.expr.evaluator import Evaluator
from negotiator.matchmaker.backfill.occupancy import NO_OCCUPANTS, Occupancy, Occupant
from negotiator.matchmaker.backfill.timeline import Taken, Timeline
from negotiator.matchmaker.matching.partitionable import usable
from negotiator.matchmaker.placement.layouts import LayoutProblem
from negotiator.matchmaker.placement.nodes import Nodes
from negotiator.matchmaker.placement.solver.problem import (
    CORES,
    Amounts,
    NodeResources,
    Placed,
    lacking,
    minus,
)
from negotiator.matchmaker.submitters import PendingRequest
from negotiator.model import attributes as attr
from negotiator.model.figures import TOLERANCE

#: When a node will have a job's room, the part of that which it lacks, and the node.
_Key = tuple[float, float, int]


class DrainBounds:
    """The best that draining each node could do for a job of so many cores, in one cycle.

    That ignores all else that the job needs, so only the most promising nodes need a closer look.
    Room only shrinks while it is being held, so a bound stays true.
    """

    def __init__(
        self, nodes: Nodes, occupancy: Occupancy, held: Mapping[int, Amounts], now: float
    ) -> None:
        """`held` is what is held on each node. The caller adds to it as it takes a choice."""
        self.occupancy, self.held = occupancy, held
        self._nodes, self._now = nodes, now
        self._by_cores: dict[float, dict[int, _Key]] = {}

    def of(self, cores: float, nodes: Iterable[int]) -> list[_Key]:
        """Return a bound for each of these nodes that can be drained."""
        if cores not in self._by_cores:
            self._by_cores[cores] = self._bounds(cores, self._drainable)
        return list(filter(None, map(self._by_cores[cores].get, nodes)))

    def tighten(self, node: int) -> None:
        """Take note that more is held on a node."""
        for cores, bounds in self._by_cores.items():
            if node in bounds:
                bounds |= self._bounds(cores, [node])

    @cached_property
    def _drainable(self) -> list[int]:
        """The partitionable nodes that are on offer. The room in static ones does not add up."""
        pairs = enumerate(zip(self._nodes.slots, self._nodes.at_start, strict=True))
        return [node for node, (slot, free) in pairs if slot.partitionable and free.room]

    def _bounds(self, cores: float, nodes: Iterable[int]) -> dict[int, _Key]:
        free, held, jobs_on = self._nodes.free, self.held, self.occupancy.by_node.get
        bounds: dict[int, _Key] = {}
        for node in nodes:
            room = free[node].room.get(CORES, 0)
            if node in held:
                room -= held[node].get(CORES, 0)
            if cores <= max(room, 0):
                bounds[node] = self._now, 0, node
            else:
                freed, ends = jobs_on(node, NO_OCCUPANTS).releases
                lacks = cores - room
                bounds[node] = ends[bisect_left(freed, lacks - TOLERANCE)], lacks / cores, node
        return bounds


class DrainChoice:
    """Chooses the room for one job of a request after another."""

    def __init__(
        self,
        problem: LayoutProblem,
        submitter: str,
        pending: PendingRequest,
        bounds: DrainBounds,
        evaluator: Evaluator,
    ) -> None:
        self._problem, self._nodes, self._bounds = problem, problem.nodes, bounds
        self._occupancy, self._held = bounds.occupancy, bounds.held
        self._submitter, self._pending = submitter, pending
        self._evaluator, self._now = evaluator, evaluator.now
        self._is_choosy = bool(attr.REQUIRE.resources_in(pending.request.ad.attributes))

    def __iter__(self) -> Iterator[tuple[Taken, float]]:
        """Yield the best room, and when it will be free: infinity if time limits do not say."""
        return self._several_nodes() if self._pending.layouts else self._one_node()

    def _one_node(self) -> Iterator[tuple[Taken, float]]:
        (chunk,), is_sized = self._problem.chunks, bool(self._problem.sizes)
        heap = self._bounds.of(0 if is_sized else chunk.each[CORES], chunk.nodes)
        heapify(heap)
        looked_at: set[int] = set()
        while heap:
            if (node := heap[0][-1]) not in looked_at:
                looked_at.add(node)
                heapreplace(heap, self._key(node))
                continue
            before = self._held.get(node)
            start: float | None = heap[0][0]
            if start == inf:  # It has no date, or will never be.
                start = self._start_on(node, self._lacking_on(node))
            if start is not None:
                yield {node: self._problem.needs_on(node)}, start
            if self._held.get(node) != before:
                looked_at.remove(node)
            else:
                heappop(heap)

    def _key(self, node: int) -> _Key:
        lacks, needs = self._lacking_on(node), self._problem.needs_on(node)
        is_dated = self._occupancy.has_time_limits or not lacks
        start = self._start_on(node, lacks) if is_dated else None
        part = sum([amount / needs[name] for name, amount in lacks.items()])
        return inf if start is None else start, part, node

    def _lacking_on(self, node: int) -> Amounts:
        free = self._nodes.free[node].room
        if self._is_choosy:
            free = usable(self._pending.request.ad, self._evaluator, self._nodes.slots[node], free)
        free = minus(free, self._held[node]) if node in self._held else free
        return lacking(self._problem.needs_on(node), free)

    def _start_on(self, node: int, lacks: Amounts) -> float | None:
        """Return when a node will have what it lacks, or None if it will not."""
        start, needs = self._now, self._problem.needs_on(node)
        for job in self._occupancy.by_node.get(node, NO_OCCUPANTS).by_end if lacks else ():
            if self._occupancy.will_end(job) and not job.is_like(self._submitter, needs):
                start, lacks = max(job.end, self._now + 1), lacking(lacks, self._freed_by(job))
                if not lacks:
                    break
        return None if lacks else start

    def _freed_by(self, job: Occupant) -> Amounts:
        if not self._is_choosy:
            return job.amounts
        return usable(self._pending.request.ad, self._evaluator, job.slot, job.amounts)

    def _several_nodes(self) -> Iterator[tuple[Taken, float]]:
        problem, cores = self._problem, self._problem.layout.cores
        nodes = frozenset[int]().union(*[chunk.nodes for chunk in problem.chunks])
        running = [
            job
            for occupant, job in self._occupancy.ending_on(nodes)
            if occupant.cores < cores or occupant.claim.submitter != self._submitter
        ]

        def fit(room: Sequence[NodeResources]) -> Taken | None:
            placed = problem.place(room)
            return problem.taken(placed) if isinstance(placed, Placed) else None

        before = None
        while before != self._held:
            free, before = list(self._nodes.free), dict(self._held)
            for node, amounts in before.items():
                free[node] = NodeResources(free[node].host, minus(free[node].room, amounts))
            planned = Timeline(self._now, free, running).plan(fit, cores, self._pending.time_limit)
            if planned is not None:
                yield planned.taken, inf if planned.expected_start is None else planned.start
