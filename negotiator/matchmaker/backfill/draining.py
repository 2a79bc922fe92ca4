"""Which nodes to drain for a job: those that free its room first, or else that lack least.

A node that drains only gets emptier, so the next cycle picks it again. The end of a like job of the
same submitter is no gain, since that job is needed to keep the submitter's usage up.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from heapq import heapify, heappop, heapreplace
from math import inf
from operator import attrgetter

from negotiator.expr.evaluator import Evaluator
from negotiator.matchmaker.backfill.occupancy import Occupancy, Occupant
from negotiator.matchmaker.backfill.timeline import Taken, Timeline
from negotiator.matchmaker.matching.partitionable import usable
from negotiator.matchmaker.placement.layouts import LayoutProblem
from negotiator.matchmaker.placement.solver.problem import (
    Amounts,
    NodeResources,
    Placed,
    lacking,
    minus,
)
from negotiator.matchmaker.submitters import PendingRequest
from negotiator.model import attributes as attr


class DrainChoice:
    """Chooses the room for one job of a request after another."""

    def __init__(
        self,
        problem: LayoutProblem,
        submitter: str,
        pending: PendingRequest,
        occupancy: Occupancy,
        held: Mapping[int, Amounts],
        evaluator: Evaluator,
    ) -> None:
        """`held` is what is held on each node. The caller adds to it as it takes a choice."""
        self._problem, self._nodes, self._occupancy = problem, problem.nodes, occupancy
        self._submitter, self._pending, self._held = submitter, pending, held
        self._evaluator, self._now = evaluator, evaluator.now
        self._is_choosy = bool(attr.REQUIRE.resources_in(pending.request.ad.attributes))

    def __iter__(self) -> Iterator[tuple[Taken, float]]:
        """Yield the best room, and when it will be free: infinity if time limits do not say."""
        return self._several_nodes() if self._pending.layouts else self._one_node()

    def _one_node(self) -> Iterator[tuple[Taken, float]]:
        (chunk,), slots, at_start = self._problem.chunks, self._nodes.slots, self._nodes.at_start
        # The room in static slots does not add up.
        heap = [self._key(n) for n in chunk.nodes if slots[n].partitionable and at_start[n].room]
        heapify(heap)
        while heap:
            node = heap[0][-1]
            before = self._held.get(node)
            if (start := self._start_on(node, self._lacking_on(node))) is not None:
                yield {node: self._problem.needs_on(node)}, start
            if self._held.get(node) != before:
                heapreplace(heap, self._key(node))
            else:
                heappop(heap)

    def _key(self, node: int) -> tuple[float, float, int]:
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
        for job in sorted(self._occupancy.on(node), key=attrgetter("end")) if lacks else ():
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
        problem, occupancy = self._problem, self._occupancy
        cores, ending = problem.layout.cores, defaultdict(list)
        for node in {node for chunk in problem.chunks for node in chunk.nodes}:
            for job in occupancy.on(node):
                is_like = job.claim.submitter == self._submitter and job.cores >= cores
                if occupancy.will_end(job) and not is_like:
                    ending[node].append(job)
        running = occupancy.as_running(ending)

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
