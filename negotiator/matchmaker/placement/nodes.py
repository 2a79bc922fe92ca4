"""The pool as placement sees it: static and partitionable slots, each with its room."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from operator import attrgetter
from typing import NamedTuple

from negotiator.expr import ClassAd, ClassAdException
from negotiator.expr.attribute import Attribute
from negotiator.matchmaker.outcome import Grant, Match
from negotiator.matchmaker.placement.solver.problem import (
    CORES,
    Amounts,
    NodeResources,
    minus,
    plus,
)
from negotiator.matchmaker.slots import PoolSlots
from negotiator.model import attributes as attr
from negotiator.model.amounts import amount_in
from negotiator.model.drained import as_drained
from negotiator.model.slots import Slot


class Kind(NamedTuple):
    """Sites that, once empty, a job cannot tell apart."""

    #: One of them, as it would be with no job on it.
    vacant: Slot
    nodes: list[int]


@lru_cache(maxsize=4096)
def resources_of(slot: Slot) -> NodeResources:
    room = {name.lower(): amount_in(slot.ad, name) for name in slot.resources}
    return NodeResources(slot.host, {CORES: 1, **room})


@lru_cache(maxsize=4096)
def _rejoined(parent: Slot, *children: Slot) -> NodeResources:
    host, room = resources_of(parent)
    for child in children:
        room = plus(room, resources_of(child).room)
    return NodeResources(host, room)


def _room_on_offer(slots: Sequence[Slot], within_reach: Sequence[Slot]) -> list[NodeResources]:
    if slots == within_reach and not any(map(attrgetter("claimed"), slots)):
        return list(map(resources_of, slots))
    offered = {slot.name for slot in within_reach if slot.partitionable or not slot.claimed}
    return [
        resources_of(slot) if slot.name in offered else NodeResources(slot.host, {})
        for slot in slots
    ]


def amounts_of(grant: Grant) -> Amounts:
    """Return what a grant takes out of its slot."""
    if grant.portion is None:
        return {name: amount for name, amount in resources_of(grant.slot).room.items() if amount}
    return {name.lower(): amount for name, amount in grant.portion.amounts.items() if amount}


class Nodes:
    def __init__(self, pool_slots: PoolSlots, matches: Sequence[Match]) -> None:
        """`matches` is the cycle's own list, which goes on growing."""
        self._matches = matches
        self._matches_seen = 0
        self._census = pool_slots
        self.slots = pool_slots.partitionable()
        #: By the name of a node's slot.
        self.index = self._parents = {slot.name: index for index, slot in enumerate(self.slots)}
        if apart := pool_slots.all_but_children_of(self._parents):
            self.slots += apart
            self.index = {slot.name: index for index, slot in enumerate(self.slots)}
        #: The room that was free when the cycle began.
        self.at_start = _room_on_offer(self.slots, pool_slots.within_reach)
        self._free = list(self.at_start)
        self._free_cores = sum([node.room.get(CORES, 0) for node in self._free])
        self._columns: dict[str, list[str | None]] = {}
        self._kinds: dict[frozenset[str] | None, list[Kind]] = {}
        self._vacant: dict[int, Slot] = {}
        self._distinct: dict[str, list[Attribute]] = {}

    @property
    def free(self) -> Sequence[NodeResources]:
        """The room that is free now, after the matches made so far."""
        self._catch_up()
        return self._free

    @property
    def free_cores(self) -> float:
        self._catch_up()
        return self._free_cores

    @cached_property
    def _children(self) -> dict[int, list[Slot]]:
        children = self._census.children().items()
        return {self._parents[name]: own for name, own in children if name in self._parents}

    @cached_property
    def _index_of_any(self) -> dict[str, int]:
        """By the name of a slot, dynamic ones too."""
        children = self._children.items()
        return self.index | {child.name: index for index, own in children for child in own}

    @cached_property
    def whole(self) -> Sequence[NodeResources]:
        """The room that there would be with no job running."""
        children = self._children.get
        return [_rejoined(slot, *children(index, ())) for index, slot in enumerate(self.slots)]

    def locate(self, slot: Slot) -> int:
        """Return the node that a slot is, or was carved from."""
        return (self.index if slot.name in self.index else self._index_of_any)[slot.name]

    def tenants(self, index: int) -> Sequence[Slot]:
        """Return the dynamic slots that the node had when the cycle began."""
        return self._children.get(index, ())

    def taken_by(self, held: Iterable[tuple[Slot, Amounts]]) -> dict[int, Amounts]:
        taken: dict[int, Amounts] = {}
        for slot, amounts in held:
            if (index := self._index_of_any.get(slot.name)) is not None:
                taken[index] = plus(taken[index], amounts) if index in taken else amounts
        return taken

    def kinds(self, job: ClassAd) -> list[Kind]:
        """Sort the nodes by all that matching them with the job can read."""
        names = self._names_read(job)
        if names not in self._kinds:
            members: dict[Hashable, list[int]] = {}
            for index, key in enumerate(self._keys(names)):
                members.setdefault(key, []).append(index)
            self._kinds[names] = [Kind(self._vacated(own[0]), own) for own in members.values()]
        return self._kinds[names]

    def _catch_up(self) -> None:
        if self._matches_seen == len(self._matches):
            return
        for match in self._matches[self._matches_seen :]:
            for grant in match.grants:
                if not grant.preemption:
                    index, amounts = self.locate(grant.slot), amounts_of(grant)
                    host, room = self._free[index]
                    self._free[index] = NodeResources(host, minus(room, amounts))
                    self._free_cores -= amounts.get(CORES, 0)
        self._matches_seen = len(self._matches)

    def _vacated(self, index: int) -> Slot:
        if index not in self._vacant:
            (self._vacant[index],) = as_drained([self.slots[index], *self.tenants(index)])
        return self._vacant[index]

    def _keys(self, names: frozenset[str] | None) -> Iterable[Hashable]:
        if names is None:
            return range(len(self.slots))
        rooms = [tuple(node.room.items()) for node in self.whole]
        resources = {name for room in set(rooms) for name, _ in room}
        columns = [
            column for name in names - resources if len(set(column := self._column(name))) > 1
        ]
        return zip(rooms, [slot.partitionable for slot in self.slots], *columns, strict=True)

    def _column(self, name: str) -> list[str | None]:
        if name not in self._columns:
            found = [slot.ad.attributes.get(name) for slot in self.slots]
            self._columns[name] = [each.text if each else None for each in found]
        return self._columns[name]

    def _names_read(self, job: ClassAd) -> frozenset[str] | None:
        """Follow every reference in both ads. Return None if nodes must be judged one by one."""
        names = {name for name in job.attributes if name.startswith(("request", "require"))}
        if any(name.startswith("require") and name != "requirements" for name in names):
            return None  # devices differ, even where their number does not
        resources = {name for node in self.whole[:1] for name in node.room}
        names |= {"requirements", *(attr.CONSUMPTION[name] for name in resources)}
        pending = list(names)
        for name in pending:
            for attribute in self._definitions(name, job):
                try:
                    node = attribute.node
                except ClassAdException:
                    continue
                if node.opaque or node.random:
                    return None
                reached = {each for _, each in node.references} - names
                names |= reached
                pending += reached
        return frozenset(names)

    def _definitions(self, name: str, job: ClassAd) -> Iterator[Attribute]:
        if name in job.attributes:
            yield job.attributes[name]
        if name not in self._distinct:
            texts = set(self._column(name))
            self._distinct[name] = [Attribute(name, t) for t in texts if t and not t.isdigit()]
        yield from self._distinct[name]
