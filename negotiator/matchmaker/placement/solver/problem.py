"""A placement problem and its answers: numbers only, with no ad in sight."""

import math
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

#: By the lower-case name of the resource. One that is absent is 0.
Amounts = Mapping[str, float]
CORES = "cpus"
#: Stands for a resource in a `Shortfall` of units that need a host each.
HOSTS = "hosts"


class NodeResources(NamedTuple):
    """A slot that units can go on. Nodes are known by their position in a list."""

    host: str
    room: Amounts


@dataclass(frozen=True, slots=True)
class Chunk:
    """Identical units, each of which comes whole from one node."""

    count: int
    each: Amounts
    #: Where they may go, best first.
    nodes: Sequence[int]
    #: Taken once at each node that the chunk uses.
    per_node: Amounts = field(default_factory=dict)
    #: Taken once for each node that the chunk uses, but from headrooms only.
    shared_per_node: Amounts = field(default_factory=dict)
    #: No two units with the same number here share a host.
    apart: int | None = None

    def fits(self, room: Amounts) -> int:
        """Return how many of the units could go into `room`."""
        most: float = self.count if self.apart is None else 1
        for resource, amount in self.per_node.items():
            if room.get(resource, 0) < amount:
                return 0
        for resource, amount in self.each.items():
            if amount:
                most = min(most, (room.get(resource, 0) - self.per_node.get(resource, 0)) // amount)
        return int(most) if most > 0 else 0

    def takes(self, units: int) -> dict[str, float]:
        """Return what that many units take from one node."""
        taken = {resource: amount * units for resource, amount in self.each.items()}
        for resource, amount in self.per_node.items():
            taken[resource] = taken.get(resource, 0) + amount
        return taken


class Headroom(NamedTuple):
    """What a limit still allows the job on some nodes together."""

    resource: str
    room: float
    #: None for all.
    nodes: Collection[int] | None = None

    def covers(self, node: int) -> bool:
        """Return whether the limit applies to this node."""
        return self.nodes is None or node in self.nodes

    def rates(self, chunk: Chunk) -> tuple[float, float]:
        """Return what the chunk takes of this for each unit, and for each node that it uses."""
        name = self.resource
        once = chunk.per_node.get(name, 0) + chunk.shared_per_node.get(name, 0)
        return chunk.each.get(name, 0), once


class SameConstraint(NamedTuple):
    """All the nodes of these chunks must have the same value. A node with none cannot serve."""

    chunks: Collection[int]
    values: Mapping[int, Hashable]


class Problem(NamedTuple):
    """One job's chunks, the nodes that they may go on, and the limits and constraints."""

    chunks: Sequence[Chunk]
    nodes: Sequence[NodeResources]
    headrooms: Sequence[Headroom] = ()
    constraints: Sequence[SameConstraint] = ()


class Placed(NamedTuple):
    """A placement of every unit of every chunk."""

    #: For each chunk, its units by node.
    units: Sequence[Mapping[int, int]]

    def taken(self, chunks: Sequence[Chunk]) -> dict[int, Amounts]:
        """Return what the job takes, by node."""
        totals: dict[int, Amounts] = {}
        for chunk, units in zip(chunks, self.units, strict=True):
            for node, count in units.items():
                amounts = chunk.takes(count)
                totals[node] = plus(totals[node], amounts) if node in totals else amounts
        return totals


class Shortfall(NamedTuple):
    """Proof that there is no placement: these chunks want more than their nodes have."""

    chunks: tuple[int, ...]
    #: None if no one figure shows it, and only trying every arrangement did.
    resource: str | None = None
    wanted: float = 0
    available: float = 0


class GaveUp(NamedTuple):
    """The search ran out of steps. A placement may exist."""

    steps: int


Answer = Placed | Shortfall | GaveUp


def plus(first: Amounts, second: Amounts, sign: int = 1) -> dict[str, float]:
    """Return the sum of two sets of amounts, or with a `sign` of -1 their difference."""
    total = dict(first)
    for resource, amount in second.items():
        total[resource] = total.get(resource, 0) + sign * amount
    return total


def minus(first: Amounts, second: Amounts) -> dict[str, float]:
    """Return `first` less `second`, resource by resource. An amount may go below 0."""
    return plus(first, second, -1)


def least_of(kinds: Iterable[Amounts]) -> Amounts:
    """Return the least amount of each resource that all of some jobs ask for."""
    every = list(kinds) or [{}]
    return {name: min([each.get(name, 0) for each in every]) for name in every[0]}


def lacking(wanted: Amounts, room: Amounts) -> dict[str, float]:
    """Return by how much `room` falls short of `wanted`, for the resources in which it does."""
    return {name: n - room.get(name, 0) for name, n in wanted.items() if n > room.get(name, 0)}


def times_in(room: float, amount: float) -> float:
    """Return how many whole times `amount` goes into `room`."""
    return room // amount if amount and room < math.inf else math.inf
