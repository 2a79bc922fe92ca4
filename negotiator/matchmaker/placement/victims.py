"""Placing a job of several parts on the free room and that of some dynamic slots."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

from negotiator.matchmaker.matching.pslot_preemption import Victim
from negotiator.matchmaker.placement.layouts import LayoutProblem
from negotiator.matchmaker.placement.nodes import resources_of
from negotiator.matchmaker.placement.solver.problem import (
    Amounts,
    Headroom,
    NodeResources,
    Placed,
    lacking,
    plus,
)


def place_over_victims(
    problem: LayoutProblem,
    headrooms: Sequence[Headroom],
    victims: Sequence[Victim],
    lightest: Callable[[Amounts, Sequence[Victim]], Sequence[Victim]],
) -> tuple[Placed, Mapping[int, Sequence[Victim]]] | None:
    """Return a placement, and the victims on each node that lacks room for it.

    It is made as if the fewest of the victims, in their order, were gone. Then each node keeps all
    but its `lightest` of them.
    """
    nodes, suitable = problem.nodes, {node for chunk in problem.chunks for node in chunk.nodes}
    located = [(nodes.locate(each.slot), each) for each in victims]
    located = [(node, each) for node, each in located if node in suitable and nodes.free[node].room]

    def place(count: int) -> Placed | None:
        room = list(nodes.free)
        for node, each in located[:count]:
            room[node] = NodeResources(
                room[node].host, plus(room[node].room, resources_of(each.slot).room)
            )
        return placed if isinstance(placed := problem.place(room, headrooms), Placed) else None

    if not located or place(len(located)) is None:
        return None
    if (
        placed := place(bisect_left(range(len(located)), True, key=lambda n: bool(place(n))))
    ) is None:
        return None
    on_node = defaultdict(list)
    for node, each in located:
        on_node[node].append(each)
    chosen = {
        node: lightest(lacks, on_node[node])
        for node, taken in problem.taken(placed).items()
        if (lacks := lacking(taken, nodes.free[node].room))
    }
    return (placed, chosen) if chosen and all(chosen.values()) else None
