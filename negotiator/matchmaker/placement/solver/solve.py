"""Placing all the chunks of a job, or none. The answer does not depend on their order."""

from collections.abc import Hashable, Iterator
from dataclasses import replace
from typing import Any

from negotiator.matchmaker.placement.solver.exact import fill_in_order, overdraws, without_search
from negotiator.matchmaker.placement.solver.problem import (
    CORES,
    Answer,
    Chunk,
    GaveUp,
    NodeResources,
    Placed,
    Problem,
    SameConstraint,
    Shortfall,
)
from negotiator.matchmaker.placement.solver.search import OutOfStepsError, Steps, search

#: The bound on a search, besides so many steps for each node of each chunk.
SEARCH_STEPS = 50_000
SEARCH_STEPS_PER_NODE = 20


def place(problem: Problem, search_steps: int = SEARCH_STEPS) -> Answer:
    """Return a placement, a proof that there is none, or that the search gave up."""
    chunks = problem.chunks
    if (
        len(chunks) == 1
        and chunks[0].apart is None
        and not (problem.headrooms or problem.constraints)
    ):
        return fill_in_order(chunks[0], problem.nodes)
    order = sorted(range(len(chunks)), key=lambda index: _difficulty(chunks[index]))
    position = {index: place for place, index in enumerate(order)}
    constraints = [
        SameConstraint({position[index] for index in constraint.chunks}, constraint.values)
        for constraint in problem.constraints
    ]
    constraints.sort(key=lambda constraint: (-len(constraint.chunks), min(constraint.chunks)))
    canonical = _folded(problem)._replace(
        chunks=[chunks[index] for index in order], constraints=constraints
    )
    steps = Steps(search_steps + SEARCH_STEPS_PER_NODE * sum(len(each.nodes) for each in chunks))
    try:
        answer = _solve(canonical, steps)
    except OutOfStepsError:
        return GaveUp(steps.allowed)
    if isinstance(answer, Placed):
        return Placed([answer.units[position[index]] for index in range(len(chunks))])
    return answer._replace(chunks=tuple(sorted(order[index] for index in answer.chunks)))


def _difficulty(chunk: Chunk) -> tuple[Any, ...]:
    """Return a sort key that puts large units and few nodes first. The rest breaks ties."""
    amounts = [sorted(each.items()) for each in (chunk.each, chunk.per_node, chunk.shared_per_node)]
    spread = chunk.apart is not None
    return -chunk.each[CORES], len(chunk.nodes), chunk.count, spread, amounts, list(chunk.nodes)


def _folded(problem: Problem) -> Problem:
    """Turn each headroom for one node into less room there, which needs no search."""
    shared = {name for chunk in problem.chunks for name in chunk.shared_per_node}
    nodes, headrooms = list(problem.nodes), []
    for headroom in problem.headrooms:
        if headroom.nodes is None or len(headroom.nodes) > 1 or headroom.resource in shared:
            headrooms.append(headroom)
            continue
        for node in headroom.nodes:
            host, room = nodes[node]
            least = min(room.get(headroom.resource, 0), headroom.room)
            nodes[node] = NodeResources(host, {**room, headroom.resource: least})
    return problem._replace(nodes=nodes, headrooms=headrooms)


def _solve(problem: Problem, steps: Steps) -> Placed | Shortfall:
    """Try each value of each constraint. Of the failures, report the one that came nearest."""
    shortfalls = []
    stack = [iter([problem])]
    while stack:
        if (current := next(stack[-1], None)) is None:
            stack.pop()
        elif current.constraints:
            stack.append(_by_constraint_value(current, steps))
        elif isinstance(answer := _solve_unconstrained(current, steps), Placed):
            return answer
        else:
            shortfalls.append(answer)
    return min(shortfalls, key=lambda each: 1 - each.available / each.wanted if each.wanted else 0)


def _by_constraint_value(problem: Problem, steps: Steps) -> Iterator[Problem]:
    """Yield the problem once for each value of its first constraint, the best nodes first."""
    (constrained, values), *other_constraints = problem.constraints
    nodes: dict[Hashable, dict[int, list[int]]] = {}
    for index in sorted(constrained):
        for node in problem.chunks[index].nodes:
            if node in values:
                nodes.setdefault(values[node], {}).setdefault(index, []).append(node)
    for with_value in nodes.values() or [{}]:
        chunks = [
            replace(chunk, nodes=with_value.get(index, ())) if index in constrained else chunk
            for index, chunk in enumerate(problem.chunks)
        ]
        steps.spend(sum(len(chunk.nodes) + 1 for chunk in chunks))
        yield problem._replace(chunks=chunks, constraints=other_constraints)


def _solve_unconstrained(problem: Problem, steps: Steps) -> Placed | Shortfall:
    """Solve a problem with no `SameConstraint`, by search only if need be."""
    answer = without_search(problem.chunks, problem.nodes)
    if answer is None or (
        isinstance(answer, Placed)
        and any(overdraws(headroom, problem.chunks, answer) for headroom in problem.headrooms)
    ):
        return search(problem, steps)
    return answer
