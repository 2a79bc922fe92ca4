"""Which nodes to drain for a job: those that free its room first, or else that lack least.

A node that drains only gets emptier, so the next cycle picks it again. The end of a like job of the
same submitter is no gain, since that job is needed to keep the submitter's usage up.
"""

from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from heapq import heappop, heappush, heapreplace
from itertools import count
from math import inf

import numpy as np

from negotiator.expr.evaluator import Evaluator
from negotiator.matchmaker.backfill.occupancy import NO_OCCUPANTS, Occupancy, Occupant
from negotiator.matchmaker.backfill.timeline import Taken, Timeline
from negotiator.matchmaker.index.bitsets import Mask
from negotiator.matchmaker.index.table import Floats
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
    """The best that draining each node could do for a job of some amounts, in one cycle.

    That ignores which devices suit the job and which jobs are worth waiting for, so only the most
    promising nodes need a closer look. Room only shrinks while it is being held, so a bound stays
    true.
    """

    def __init__(
        self, nodes: Nodes, occupancy: Occupancy, held: Mapping[int, Amounts], now: float
    ) -> None:
        """`held` is what is held on each node. The caller adds to it as it takes a choice."""
        self.occupancy, self.held = occupancy, held
        self._nodes, self._now = nodes, now
        #: For every node: by resource, the room that nobody holds, and by cores, when it has them.
        self._rooms: dict[str, Floats] = {}
        self._starts: dict[float, Floats] = {}

    def of(self, needs: Amounts, nodes: Sequence[int]) -> Iterator[_Key]:
        """Yield a bound for each of these nodes that can be drained, the best first."""
        among = np.array(nodes, np.intp)
        among = among[self.drainable[among]]
        parts = np.zeros(len(among))
        for name, amount in needs.items():
            parts += np.maximum(amount - self._room(name)[among], 0) / amount
        if needs and self.occupancy.has_time_limits:
            starts = self._starts_for(needs[CORES])[among]
        else:
            starts = np.where(parts > 0, inf, self._now)
        for index in np.lexsort((among, parts, starts)):
            yield starts.item(index), parts.item(index), among.item(index)

    def tighten(self, node: int) -> None:
        """Take note that more is held on a node."""
        for name, room in self._rooms.items():
            room[node] = self._nodes.free[node].room.get(name, 0) - self.held[node].get(name, 0)
        for cores, starts in self._starts.items():
            starts[node] = self._start_on(node, cores - self._room(CORES).item(node))

    @cached_property
    def drainable(self) -> Mask:
        """Whether each node is partitionable and on offer. Static slots' room does not add up."""
        pairs = zip(self._nodes.slots, self._nodes.at_start, strict=True)
        return np.array([slot.partitionable and bool(free.room) for slot, free in pairs], np.bool_)

    def _room(self, name: str) -> Floats:
        if name not in self._rooms:
            free = [node.room.get(name, 0) for node in self._nodes.free]
            for node, amounts in self.held.items():
                free[node] -= amounts.get(name, 0)
            self._rooms[name] = np.array(free, float)
        return self._rooms[name]

    def _starts_for(self, cores: float) -> Floats:
        if cores not in self._starts:
            lacks = (cores - self._room(CORES)).tolist()
            self._starts[cores] = np.array([*map(self._start_on, count(), lacks)], float)
        return self._starts[cores]

    def _start_on(self, node: int, lacking_cores: float) -> float:
        if lacking_cores <= 0:
            return self._now
        freed, ends = self.occupancy.by_node.get(node, NO_OCCUPANTS).releases
        return ends[bisect_left(freed, lacking_cores - TOLERANCE)]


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
        bounds = self._bounds.of({} if is_sized else chunk.each, chunk.nodes)
        bound, heap = next(bounds, None), list[_Key]()
        while bound or heap:
            if bound and not (heap and heap[0] < bound):
                heappush(heap, self._key(bound[-1]))
                bound = next(bounds, None)
                continue
            start: float | None
            start, _, node = heap[0]
            before = self._held.get(node)
            if start == inf:  # It has no date, or will never be.
                start = self._start_on(node, self._lacking_on(node))
            if start is not None:
                yield {node: self._problem.needs_on(node)}, start
            if self._held.get(node) != before:
                heapreplace(heap, self._key(node))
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
