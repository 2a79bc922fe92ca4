"""A layout of a job as a placement problem, for the pool as it is now or as it will be."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from math import inf
from typing import NamedTuple

from negotiator.accountant.concurrency import ConcurrencyLimits
from negotiator.expr import ClassAd, Value
from negotiator.expr.attribute import Attribute
from negotiator.expr.evaluator import Evaluator
from negotiator.expr.parser import parse
from negotiator.matchmaker.placement.nodes import Nodes
from negotiator.matchmaker.placement.solver.problem import (
    CORES,
    Amounts,
    Answer,
    Chunk,
    Headroom,
    NodeResources,
    Placed,
    Problem,
    SameConstraint,
)
from negotiator.matchmaker.placement.solver.solve import place
from negotiator.model import attributes as attr
from negotiator.model.layouts import UNUSED, Layout, Part
from negotiator.policy.policy import Policy

#: A static slot has one of these, and each part that uses the slot takes it.
_TENANCY = "tenancy of the slot"


def part_ad(job: ClassAd, part: Part) -> ClassAd:
    """Return the ad of a job that is one unit of the part."""
    attributes = dict(job.attributes)
    for name in attr.REQUEST.resources_in(job.attributes):
        attribute = job.attributes[key := attr.REQUEST[name]]
        if not isinstance(attribute.literal(), str | bool):
            attributes[key] = Attribute(attribute.name, "0")
    for name in {**part.each, **part.per_host}:
        amount = part.each.get(name, 0) + part.per_host.get(name, 0)
        attributes[attr.REQUEST[name]] = Attribute(attr.REQUEST.spelling(name), str(amount))
    if part.requirements != "true":
        own = attributes.get(attr.REQUIREMENTS)
        text = f"({own.text}) && ({part.requirements})" if own else part.requirements
        attributes[attr.REQUIREMENTS] = Attribute(attr.spelling(attr.REQUIREMENTS), text)
    return ClassAd.wrap(attributes)


def with_unused(job: ClassAd, policy: Policy, limits: ConcurrencyLimits | None) -> ClassAd:
    """Tell the job how much of each shared resource is free: with no `limits`, all of it."""
    unused = {
        f"{UNUSED}{each.name}": limits.unused(each.name.lower()) if limits else each.total
        for each in policy.resources
    }
    return job.overlay(unused) if unused else job


def limits_for(layout: Layout, own: str, hosts: Sequence[int] | None = None) -> str:
    """Return a job's concurrency limits, with so many hosts for each part or else the fewest."""
    hosts = hosts or [1 if part.apart is None else part.count for part in layout.parts]
    shared = list(layout.shared.items())
    for part, count in zip(layout.parts, hosts, strict=True):
        shared += [(name, amount * count) for name, amount in part.shared_per_host.items()]
    added = [f"{name}:{amount}" for name, amount in shared if amount]
    return ",".join(filter(None, [own, *added])).lower()


def chunk_of(part: Part, nodes: Sequence[int]) -> Chunk:
    """Return a part as the solver takes it, with the nodes that suit it."""
    each, per_host, shared = map(_lowered, (part.each, part.per_host, part.shared_per_host))
    return Chunk(part.count, each, nodes, per_host, shared, part.apart)


def _lowered(amounts: Mapping[str, float]) -> Amounts:
    return {name.lower(): amount for name, amount in amounts.items() if amount}


class LayoutProblem(NamedTuple):
    """A layout with the nodes that suit each part. Only the room is left to say."""

    layout: Layout
    nodes: Nodes
    chunks: Sequence[Chunk]
    constraints: Sequence[SameConstraint]
    #: For an ordinary job whose size depends on its slot, what it takes of each node.
    sizes: Mapping[int, Amounts] = {}

    def needs_on(self, node: int) -> Amounts:
        """Return what an ordinary job takes of a node."""
        return self.sizes.get(node) or self.chunks[0].each

    def place(self, room: Sequence[NodeResources], headrooms: Sequence[Headroom] = ()) -> Answer:
        """Place the layout on nodes that have this much room, within the headrooms."""
        chunks = self.chunks
        if self.layout.exclusive:
            chunks = [replace(chunk, nodes=self._empty(chunk.nodes, room)) for chunk in chunks]
        if len(chunks) > 1 and self._could_share_a_static_slot(room):
            chunks = [replace(each, per_node={**each.per_node, _TENANCY: 1}) for each in chunks]
            room = [
                NodeResources(host, {**amounts, _TENANCY: inf if slot.partitionable else 1})
                for slot, (host, amounts) in zip(self.nodes.slots, room, strict=True)
            ]
        return place(Problem(chunks, room, headrooms, self.constraints))

    def taken(self, placed: Placed) -> dict[int, Amounts]:
        """Return what the job takes, which is all of a static slot and all cores if exclusive."""
        taken = placed.taken(self.chunks)
        for index, amounts in taken.items():
            if not self.nodes.slots[index].partitionable:
                taken[index] = self.nodes.whole[index].room
            elif self.layout.exclusive:
                taken[index] = {**amounts, CORES: self.nodes.whole[index].room[CORES]}
        return taken

    def _empty(self, nodes: Iterable[int], room: Sequence[NodeResources]) -> list[int]:
        whole = self.nodes.whole
        return [node for node in nodes if room[node].room.get(CORES) == whole[node].room[CORES]]

    def _could_share_a_static_slot(self, room: Sequence[NodeResources]) -> bool:
        if self.chunks[0].apart is not None and len({chunk.apart for chunk in self.chunks}) == 1:
            return False
        return any(
            not self.nodes.slots[node].partitionable and room[node].room.get(CORES, 0) > 1
            for chunk in self.chunks
            for node in chunk.nodes
        )


def build_problem(
    layout: Layout,
    job: ClassAd,
    nodes: Nodes,
    evaluator: Evaluator,
    suitable: Callable[[Part], Sequence[int]],
) -> LayoutProblem:
    """Return the layout with the nodes that `suitable` gives for each part, and its `same[]`."""
    chunks = [chunk_of(part, suitable(part)) for part in layout.parts]

    def constraint(expressions: Sequence[str], members: Sequence[int]) -> SameConstraint:
        parsed = [parse(text, old=True) for text in expressions]
        values: dict[int, Hashable] = {}
        for node in {node for index in members for node in chunks[index].nodes}:
            found = [evaluator.evaluate(each, job, nodes.slots[node].ad) for each in parsed]
            if not any(isinstance(value, Value) for value in found):
                values[node] = tuple(map(str, found))
        return SameConstraint(members, values)

    terms: dict[tuple[int, tuple[str, ...]], list[int]] = {}
    for index, part in enumerate(layout.parts):
        if part.same:
            terms.setdefault((part.index, part.same), []).append(index)
    constraints = [constraint(same, members) for (_, same), members in terms.items()]
    if layout.same:
        constraints.append(constraint(layout.same, range(len(chunks))))
    return LayoutProblem(layout, nodes, chunks, constraints)
