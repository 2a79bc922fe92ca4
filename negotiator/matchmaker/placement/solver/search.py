"""Unequal units that share hosts: bin packing, by a complete search with a bound on its steps.

Chunks are placed one after another. Before each, a relaxation of the rest either proves that they
cannot fit, or suggests where this one should go. Nodes that nothing tells apart are filled in
one order only.
"""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import NamedTuple

from negotiator.matchmaker.placement.solver.exact import least_draw, match_hosts, pour
from negotiator.matchmaker.placement.solver.problem import (
    CORES,
    Chunk,
    Headroom,
    NodeResources,
    Placed,
    Problem,
    Shortfall,
    minus,
    times_in,
)

Units = dict[int, int]


class OutOfStepsError(Exception):
    """The search has used all its steps."""


class Steps:
    """The budget of a search. A step is about one look at one node.

    Counting steps, not time, keeps cycles repeatable.
    """

    def __init__(self, allowed: int) -> None:
        self.allowed = self._left = allowed

    def spend(self, count: int) -> None:
        """Use up steps, and raise `OutOfStepsError` if there are too few."""
        self._left -= count
        if self._left < 0:
            raise OutOfStepsError


def search(problem: Problem, steps: Steps) -> Placed | Shortfall:
    """Return a placement, or a proof that there is none. Raises `OutOfStepsError`."""
    hint = _relax(problem, steps)
    if isinstance(hint, Shortfall):
        return hint
    chosen: list[Units] = []
    stack = [(problem, _placements(problem, hint, steps))]
    while stack:
        current, placements = stack[-1]
        del chosen[len(stack) - 1 :]
        if (units := next(placements, None)) is None:
            stack.pop()
            continue
        chosen.append(units)
        if len(current.chunks) == 1:
            return Placed(chosen)
        rest = _after(current, units)
        if isinstance(hint := _relax(rest, steps), Placed):
            stack.append((rest, _placements(rest, hint, steps)))
    return Shortfall(tuple(range(len(problem.chunks))))


def _relax(problem: Problem, steps: Steps) -> Placed | Shortfall:
    """Return a proof that the chunks cannot fit, or else a hint of where they might."""
    chunks, nodes, headrooms, _ = problem
    others = sorted({name for chunk in chunks for name in chunk.each} - {CORES})
    steps.spend(sum(len(chunk.nodes) for chunk in chunks) * (2 + len(others) + len(headrooms)))
    for apart in sorted({chunk.apart for chunk in chunks if chunk.apart is not None}):
        members = [index for index, chunk in enumerate(chunks) if chunk.apart == apart]
        matched = match_hosts([chunks[index] for index in members], nodes)
        if isinstance(matched, Shortfall):
            return matched._replace(chunks=tuple(members[index] for index in matched.chunks))
    hint = pour(chunks, nodes, CORES)
    for answer in (hint, *(pour(chunks, nodes, resource) for resource in others)):
        if isinstance(answer, Shortfall):
            return answer
    for headroom in headrooms:
        if (least := least_draw(headroom, chunks, nodes)) > headroom.room:
            return Shortfall(tuple(range(len(chunks))), headroom.resource, least, headroom.room)
    return hint


def _after(problem: Problem, units: Units) -> Problem:
    """Return what is left to solve once the first chunk is placed so."""
    chunk, *rest = problem.chunks
    nodes, headrooms = list(problem.nodes), problem.headrooms
    for node, count in units.items():
        nodes[node] = NodeResources(nodes[node].host, minus(nodes[node].room, chunk.takes(count)))
        headrooms = _headrooms_after(headrooms, chunk, node, count)
    if chunk.apart is not None:
        used = {nodes[node].host for node in units}
        rest = [
            replace(other, nodes=[node for node in other.nodes if nodes[node].host not in used])
            if other.apart == chunk.apart
            else other
            for other in rest
        ]
    return Problem(rest, nodes, headrooms)


def _headrooms_after(
    headrooms: Sequence[Headroom], chunk: Chunk, node: int, count: int
) -> Sequence[Headroom]:
    """Return the headrooms that are left once `count` units go on this node."""
    return [
        headroom._replace(room=headroom.room - each * count - once)
        if headroom.covers(node)
        else headroom
        for headroom in headrooms
        for each, once in [headroom.rates(chunk)]
    ]


class _Candidate(NamedTuple):
    """A node on which the first chunk could put units."""

    node: int
    fits: int
    suggested: int
    #: The last candidate before this one whose node is interchangeable with it.
    equivalent: int | None


def _placements(problem: Problem, hint: Placed, steps: Steps) -> Iterator[Units]:
    """Yield each way to place the first chunk, the likeliest first."""
    chunk, candidates = problem.chunks[0], _candidates(problem, hint)
    room_from = [*reversed([*accumulate(candidate.fits for candidate in reversed(candidates))]), 0]
    counts: list[int] = []
    used_hosts: list[str] = []

    def choices(left: int, headrooms: Sequence[Headroom]) -> Iterator[int]:
        candidate = candidates[len(counts)]
        most: float = min(
            left,
            candidate.fits,
            left if candidate.equivalent is None else counts[candidate.equivalent],
        )
        if chunk.apart is not None and problem.nodes[candidate.node].host in used_hosts:
            most = 0
        for headroom in headrooms:
            if headroom.covers(candidate.node):
                each, once = headroom.rates(chunk)
                most = min(
                    most, times_in(headroom.room - once, each) if headroom.room >= once else 0
                )
        possible = range(int(most), max(0, left - room_from[len(counts) + 1]) - 1, -1)
        if candidate.suggested and candidate.suggested in possible:
            yield candidate.suggested
        yield from (count for count in possible if not count or count != candidate.suggested)

    # An explicit stack, because a chunk may have more nodes than Python allows calls.
    stack = (
        [(chunk.count, problem.headrooms, choices(chunk.count, problem.headrooms))]
        if candidates
        else []
    )
    while stack:
        steps.spend(1)
        left, headrooms, options = stack[-1]
        del counts[len(stack) - 1 :], used_hosts[len(stack) - 1 :]
        if (count := next(options, None)) is None:
            stack.pop()
            continue
        node = candidates[len(counts)].node
        counts.append(count)
        used_hosts.append(problem.nodes[node].host if count else "")
        if count == left:
            yield {
                candidate.node: units
                for candidate, units in zip(candidates, counts, strict=False)
                if units
            }
        else:
            headrooms = _headrooms_after(headrooms, chunk, node, count) if count else headrooms
            stack.append((left - count, headrooms, choices(left - count, headrooms)))


def _candidates(problem: Problem, hint: Placed) -> list[_Candidate]:
    """Return the nodes that have room for the first chunk, in the order to try them."""
    chunk, *later = problem.chunks
    nodes, suggested = problem.nodes, hint.units[0]
    reachable = [set(other.nodes) for other in later]
    fits = {node: count for node in chunk.nodes if (count := chunk.fits(nodes[node].room))}
    # Where each node used costs something, the fewest and so the largest come first.
    costs_per_node = any(headroom.rates(chunk)[1] for headroom in problem.headrooms)
    if costs_per_node:
        suggested = {}

    def preference(node: int) -> tuple[int, int, bool]:
        contested = any(node in each for each in reachable)
        return -fits[node] * costs_per_node, -suggested.get(node, 0), contested

    nodes_on: dict[str, set[int]] = {}
    for node in set(fits).union(*reachable):
        nodes_on.setdefault(nodes[node].host, set()).add(node)
    candidates: list[_Candidate] = []
    last_in_class: dict[Hashable, int] = {}
    for node in sorted(fits, key=preference):
        host, room = nodes[node]
        node_class = (
            host if len(nodes_on[host]) > 1 else None,
            frozenset(room.items()),
            *(node in each for each in reachable),
            *(headroom.covers(node) for headroom in problem.headrooms),
        )
        candidates.append(
            _Candidate(node, fits[node], suggested.get(node, 0), last_in_class.get(node_class))
        )
        last_in_class[node_class] = len(candidates) - 1
    return candidates
