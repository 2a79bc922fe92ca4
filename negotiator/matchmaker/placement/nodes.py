"""The pool as placement sees it. A *node* is a static or partitionable slot, with its resources."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from operator import attrgetter

from negotiator.matchmaker.cache import CycleCache
from negotiator.matchmaker.outcome import Grant, Match
from negotiator.matchmaker.placement.solver.problem import (
    CORES,
    Amounts,
    NodeResources,
    minus,
    plus,
)
from negotiator.matchmaker.slots import PoolSlots, as_matched
from negotiator.model.amounts import amount_in
from negotiator.model.drained import drained_with, parent_name
from negotiator.model.slots import Slot


def resources_of(slot: Slot) -> NodeResources:
    """Return what a slot has. One that says nothing of cores has one."""
    room = {name.lower(): amount_in(slot.ad, name) for name in slot.resources}
    return NodeResources(slot.host, {CORES: 1, **room})


def amounts_of(grant: Grant) -> Amounts:
    """Return what a grant takes out of its slot."""
    if grant.portion is None:
        return {name: amount for name, amount in resources_of(grant.slot).room.items() if amount}
    return {name.lower(): amount for name, amount in grant.portion.amounts.items() if amount}


def drawn_by(grant: Grant) -> Amounts:
    """Return what a grant takes of the room that was free: below 0 if its victims leave more."""
    amounts = amounts_of(grant)
    for victim in grant.victims:
        amounts = minus(amounts, resources_of(victim).room)
    return amounts


class Nodes:
    """The nodes of a pool, each known by its index in `slots`. All is worked out on first use."""

    def __init__(self, pool: PoolSlots, matches: Sequence[Match], cache: CycleCache) -> None:
        """`matches` is the cycle's own list, which goes on growing."""
        self._pool, self._matches, self._cache = pool, matches, cache
        self._matches_seen = 0
        self._cores_taken: float = 0

    @cached_property
    def slots(self) -> Sequence[Slot]:
        """The partitionable slots, and then those that were not carved from any of them."""
        if self._pool.hosts:
            return self._pool.partitionable
        return [*self._pool.partitionable, *self._pool.all_but_children_of(self._parents)]

    @cached_property
    def at_start(self) -> Sequence[NodeResources]:
        """What was free when the cycle began."""
        slots, matchable = self.slots, self._pool.matchable
        nodes = self._cache.each("node resources", slots, resources_of)
        if slots == matchable and not any(map(attrgetter("claimed"), slots)):
            return nodes
        offered = {slot.name for slot in matchable if slot.partitionable or not slot.claimed}
        pairs = zip(slots, nodes, strict=True)
        return [n if slot.name in offered else NodeResources(n.host, {}) for slot, n in pairs]

    @property
    def free(self) -> Sequence[NodeResources]:
        """What is free now, after the matches made so far."""
        self._catch_up()
        return self._free

    @property
    def free_cores(self) -> float:
        """The cores that are free now, on all nodes together."""
        self._catch_up()
        return self._cores_at_start - self._cores_taken

    @cached_property
    def drained(self) -> Sequence[Slot]:
        """Each node's slot as it would be with no job running."""
        if hosts := self._pool.hosts:
            return self._cache.recall("drained hosts", hosts, lambda: [*map(as_matched, hosts)])
        children = self._children.get
        families = [(slot, *children(index, ())) for index, slot in enumerate(self.slots)]
        last: dict[str, Slot] = self._cache.part("last drained", dict)
        for gone in last.keys() - self._index.keys():
            del last[gone]

        def drain(family: Sequence[Slot]) -> Slot:
            """Return the same object as before if it is alike, so that other caches keep it."""
            slot, before = as_matched(drained_with(family[0], family[1:])), last.get(family[0].name)
            if before is None or before.ad.attributes != slot.ad.attributes:
                before = last[slot.name] = slot
            return before

        return self._cache.each("drained", families, drain)

    @cached_property
    def whole(self) -> Sequence[NodeResources]:
        """What would be free with no job running."""
        return self._cache.each("whole nodes", self.drained, resources_of)

    def locate(self, slot: Slot) -> int:
        """Return the node that a slot is, or was carved from."""
        return (self._index if slot.name in self._index else self.index_of_any)[slot.name]

    def find(self, slot: Slot) -> int | None:
        """Return the node of a claimed slot, if it has one."""
        return self.parent_of(slot) if self._pool.hosts else self.index_of_any.get(slot.name)

    def parent_of(self, slot: Slot) -> int:
        """Return the node that a dynamic slot was carved from, even if the slot has gone."""
        return self._parents[parent_name(slot) or ""]

    def dynamic_slots(self, index: int) -> Sequence[Slot]:
        """Return the dynamic slots that the node had when the cycle began."""
        return self._children.get(index, ())

    def taken_by(self, held: Iterable[tuple[Slot, Amounts]]) -> dict[int, Amounts]:
        """Return amounts that are held in slots, summed by node."""
        taken: dict[int, Amounts] = {}
        for slot, amounts in held:
            if (index := self.index_of_any.get(slot.name)) is not None:
                taken[index] = plus(taken[index], amounts) if index in taken else amounts
        return taken

    def by_host(self, taken: Mapping[int, Amounts]) -> list[tuple[str, Amounts]]:
        """Return amounts that are given by node, each with its node's host."""
        return [(self.at_start[index].host, amounts) for index, amounts in taken.items()]

    @cached_property
    def _parents(self) -> dict[str, int]:
        return {slot.name: index for index, slot in enumerate(self._pool.partitionable)}

    @cached_property
    def _index(self) -> dict[str, int]:
        if len(self.slots) == len(self._parents):
            return self._parents
        return {slot.name: index for index, slot in enumerate(self.slots)}

    @cached_property
    def _children(self) -> dict[int, list[Slot]]:
        children, parents = self._pool.children().items(), self._parents
        return {parents[name]: own for name, own in children if name in parents}

    @cached_property
    def index_of_any(self) -> dict[str, int]:
        """By the name of any slot, the node that it is or was carved from."""
        children = self._children.items()
        return self._index | {child.name: index for index, own in children for child in own}

    @cached_property
    def _free(self) -> list[NodeResources]:
        return list(self.at_start)

    @cached_property
    def _cores_at_start(self) -> float:
        return sum([node.room.get(CORES, 0) for node in self.at_start])

    def _catch_up(self) -> None:
        if self._matches_seen == len(self._matches):
            return
        for match in self._matches[self._matches_seen :]:
            for grant in match.grants:
                if not grant.preemption or grant.slot.partitionable:
                    index, amounts = self.locate(grant.slot), drawn_by(grant)
                    host, room = self._free[index]
                    self._free[index] = NodeResources(host, minus(room, amounts))
                    self._cores_taken += amounts.get(CORES, 0)
        self._matches_seen = len(self._matches)
