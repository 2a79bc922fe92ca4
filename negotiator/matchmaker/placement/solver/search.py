"""Unequal units that share hosts: bin packing, by a complete search with a bound on its steps.

Pieces are placed one after another. Before each, a relaxation of the rest either proves that they
cannot fit, or suggests where this one should go. Sites that nothing tells apart are filled in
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
    pass


class Steps:
    """A step is about one look at one node. Counting them, not time, keeps cycles repeatable."""

    def __init__(self, allowed: int) -> None:
        self.allowed = self._left = allowed

    def spend(self, count: int) -> None:
        self._left -= count
        if self._left < 0:
            raise OutOfStepsError


def search(problem: Problem, steps: Steps) -> Placed | Shortfall:
    hint = _relax(problem, steps)
    if isinstance(hint, Shortfall):
        return hint
    chosen: list[Units] = []
    stack = [(problem, _ways(problem, hint, steps))]
    while stack:
        current, ways = stack[-1]
        del chosen[len(stack) - 1 :]
        if (units := next(ways, None)) is None:
            stack.pop()
            continue
        chosen.append(units)
        if len(current.chunks) == 1:
            return Placed(chosen)
        rest = _after(current, units)
        if isinstance(hint := _relax(rest, steps), Placed):
            stack.append((rest, _ways(rest, hint, steps)))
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
        if (draw := least_draw(headroom, chunks, nodes)) > headroom.room:
            return Shortfall(tuple(range(len(chunks))), headroom.resource, draw, headroom.room)
    return hint


def _after(problem: Problem, units: Units) -> Problem:
    """Return what is left to solve once the first chunk is placed so."""
    chunk, *rest = problem.chunks
    nodes, headrooms = list(problem.nodes), problem.headrooms
    for node, count in units.items():
        nodes[node] = NodeResources(nodes[node].host, minus(nodes[node].room, chunk.takes(count)))
        headrooms = _drawn(headrooms, chunk, node, count)
    if chunk.apart is not None:
        used = {nodes[node].host for node in units}
        rest = [
            replace(other, nodes=[node for node in other.nodes if nodes[node].host not in used])
            if other.apart == chunk.apart
            else other
            for other in rest
        ]
    return Problem(rest, nodes, headrooms)


def _drawn(
    headrooms: Sequence[Headroom], chunk: Chunk, node: int, count: int
) -> Sequence[Headroom]:
    return [
        headroom._replace(room=headroom.room - each * count - once)
        if headroom.covers(node)
        else headroom
        for headroom in headrooms
        for each, once in [headroom.rates(chunk)]
    ]


class _Stop(NamedTuple):
    """A node at which the first chunk decides how many units to leave."""

    node: int
    fits: int
    suggested: int
    #: The last stop before this one whose node is interchangeable with it.
    twin: int | None


def _ways(problem: Problem, hint: Placed, steps: Steps) -> Iterator[Units]:
    """Yield each way to place the first chunk, the likeliest first."""
    chunk, stops = problem.chunks[0], _stops(problem, hint)
    room_from = [*reversed([*accumulate(stop.fits for stop in reversed(stops))]), 0]
    counts: list[int] = []
    used_hosts: list[str] = []

    def choices(left: int, headrooms: Sequence[Headroom]) -> Iterator[int]:
        stop = stops[len(counts)]
        most: float = min(left, stop.fits, left if stop.twin is None else counts[stop.twin])
        if chunk.apart is not None and problem.nodes[stop.node].host in used_hosts:
            most = 0
        for headroom in headrooms:
            if headroom.covers(stop.node):
                each, once = headroom.rates(chunk)
                most = min(
                    most, times_in(headroom.room - once, each) if headroom.room >= once else 0
                )
        possible = range(int(most), max(0, left - room_from[len(counts) + 1]) - 1, -1)
        if stop.suggested and stop.suggested in possible:
            yield stop.suggested
        yield from (count for count in possible if not count or count != stop.suggested)

    # An explicit stack, because a chunk may have more nodes than Python allows calls.
    stack = (
        [(chunk.count, problem.headrooms, choices(chunk.count, problem.headrooms))] if stops else []
    )
    while stack:
        steps.spend(1)
        left, headrooms, options = stack[-1]
        del counts[len(stack) - 1 :], used_hosts[len(stack) - 1 :]
        if (count := next(options, None)) is None:
            stack.pop()
            continue
        node = stops[len(counts)].node
        counts.append(count)
        used_hosts.append(problem.nodes[node].host if count else "")
        if count == left:
            yield {stop.node: units for stop, units in zip(stops, counts, strict=False) if units}
        else:
            headrooms = _drawn(headrooms, chunk, node, count) if count else headrooms
            stack.append((left - count, headrooms, choices(left - count, headrooms)))


def _stops(problem: Problem, hint: Placed) -> list[_Stop]:
    chunk, *later = problem.chunks
    nodes, suggested = problem.nodes, hint.units[0]
    reachable = [set(other.nodes) for other in later]
    fits = {node: count for node in chunk.nodes if (count := chunk.fits(nodes[node].room))}
    # Where each node used costs something, the fewest and so the largest come first.
    frugal = any(headroom.rates(chunk)[1] for headroom in problem.headrooms)
    if frugal:
        suggested = {}

    def promise(node: int) -> tuple[int, int, bool]:
        contested = any(node in each for each in reachable)
        return -fits[node] * frugal, -suggested.get(node, 0), contested

    slots_of: dict[str, set[int]] = {}
    for node in set(fits).union(*reachable):
        slots_of.setdefault(nodes[node].host, set()).add(node)
    stops: list[_Stop] = []
    last_of_kind: dict[Hashable, int] = {}
    for node in sorted(fits, key=promise):
        host, room = nodes[node]
        kind = (
            host if len(slots_of[host]) > 1 else None,
            frozenset(room.items()),
            *(node in each for each in reachable),
            *(headroom.covers(node) for headroom in problem.headrooms),
        )
        stops.append(_Stop(node, fits[node], suggested.get(node, 0), last_of_kind.get(kind)))
        last_of_kind[kind] = len(stops) - 1
    return stops
