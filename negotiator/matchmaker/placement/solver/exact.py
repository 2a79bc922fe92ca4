"""The cases that need no search, and the quick proofs that a placement cannot exist."""

import math
from collections.abc import Sequence

from negotiator.matchmaker.placement.solver.flow import Flow
from negotiator.matchmaker.placement.solver.problem import (
    CORES,
    HOSTS,
    Chunk,
    Headroom,
    NodeResources,
    Placed,
    Shortfall,
)


def without_search(
    chunks: Sequence[Chunk], nodes: Sequence[NodeResources]
) -> Placed | Shortfall | None:
    """Return the exact answer, headrooms aside, or None if the problem is one of bin packing."""
    first = chunks[0]
    if all(chunk.apart == first.apart for chunk in chunks):
        if first.apart is not None:
            return match_hosts(chunks, nodes)
        if len(chunks) == 1:
            return fill_in_order(first, nodes)
        if all(chunk.each == first.each and not chunk.per_node for chunk in chunks):
            return _share_nodes(chunks, nodes)
    return None


def fill_in_order(chunk: Chunk, nodes: Sequence[NodeResources]) -> Placed | Shortfall:
    """Place one chunk greedily, putting as many units as fit on each node, best first."""
    units, left = {}, chunk.count
    for node in chunk.nodes:
        if fitting := chunk.fits(nodes[node].room):
            units[node] = min(left, fitting)
            left -= fitting
            if left <= 0:
                return Placed([units])
    cores = chunk.each[CORES]
    return Shortfall((0,), CORES, chunk.count * cores, (chunk.count - left) * cores)


def match_hosts(chunks: Sequence[Chunk], nodes: Sequence[NodeResources]) -> Placed | Shortfall:
    """Place units that each need a host of their own, by bipartite matching."""
    best: list[dict[str, int]] = [{} for _ in chunks]
    for chunk, by_host in zip(chunks, best, strict=True):
        for node in chunk.nodes:
            if chunk.fits(nodes[node].room):
                by_host.setdefault(nodes[node].host, node)
    limits = [dict.fromkeys(by_host, 1) for by_host in best]
    sizes = {host: 1 for by_host in best for host in by_host}
    flow = Flow([chunk.count for chunk in chunks], limits, sizes)
    if short := flow.fill():
        wanted = sum(chunks[index].count for index in short)
        return Shortfall(tuple(short), HOSTS, wanted, sum(len(flow.held[index]) for index in short))
    return Placed(
        [
            {node: 1 for host, node in by_host.items() if host in held}
            for by_host, held in zip(best, flow.held, strict=True)
        ]
    )


def _share_nodes(chunks: Sequence[Chunk], nodes: Sequence[NodeResources]) -> Placed | Shortfall:
    """Place equal units that may share a host, by maximum flow."""
    total = Chunk(sum(chunk.count for chunk in chunks), chunks[0].each, ())
    sizes = {node: total.fits(nodes[node].room) for chunk in chunks for node in chunk.nodes}
    limits = [{node: sizes[node] for node in chunk.nodes} for chunk in chunks]
    flow = Flow([chunk.count for chunk in chunks], limits, sizes)
    if short := flow.fill():
        cores = total.each[CORES]
        wanted = sum(chunks[index].count for index in short)
        held = sum(sum(flow.held[index].values()) for index in short)
        return Shortfall(tuple(short), CORES, wanted * cores, held * cores)
    return Placed(
        [
            {node: int(held[node]) for node in chunk.nodes if node in held}
            for chunk, held in zip(chunks, flow.held, strict=True)
        ]
    )


def pour(
    chunks: Sequence[Chunk], nodes: Sequence[NodeResources], resource: str
) -> Placed | Shortfall:
    """Share out one resource as if units could be split between nodes.

    A shortfall is a proof. Anything else is only a hint: the whole units in each node's share.
    """
    rates = [chunk.each.get(resource, 0) for chunk in chunks]
    limits = [
        {node: rate * chunk.fits(nodes[node].room) for node in chunk.nodes}
        for chunk, rate in zip(chunks, rates, strict=True)
    ]
    sizes = {node: nodes[node].room.get(resource, 0) for each in limits for node in each}
    needs = [chunk.count * rate for chunk, rate in zip(chunks, rates, strict=True)]
    flow = Flow(needs, limits, sizes)
    if short := flow.fill():
        held = sum(sum(flow.held[index].values()) for index in short)
        return Shortfall(tuple(short), resource, sum(needs[index] for index in short), held)
    return Placed(
        [
            {node: int(amount // rate) for node, amount in held.items()}
            for held, rate in zip(flow.held, rates, strict=True)
        ]
    )


def least_draw(
    headroom: Headroom, chunks: Sequence[Chunk], nodes: Sequence[NodeResources]
) -> float:
    """Return a lower bound on what any placement takes from the headroom."""
    total = 0.0
    for chunk in chunks:
        each, once = headroom.rates(chunk)
        fitting = [(headroom.covers(node), chunk.fits(nodes[node].room)) for node in chunk.nodes]
        units = chunk.count - sum(count for covered, count in fitting if not covered)
        total += each * max(0, units)
        for count in sorted((count for covered, count in fitting if covered), reverse=True):
            if units <= 0:
                break
            total += once
            units -= count
    return total


def overdraws(headroom: Headroom, chunks: Sequence[Chunk], placed: Placed) -> bool:
    """Return whether the placement takes more than the headroom allows."""
    uses = (
        each * count + once
        for chunk, units in zip(chunks, placed.units, strict=True)
        for each, once in [headroom.rates(chunk)]
        for node, count in units.items()
        if headroom.covers(node)
    )
    return math.fsum(uses) > headroom.room
