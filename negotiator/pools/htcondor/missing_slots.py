"""Stand-ins for the dynamic slots that a partitionable slot lists and the collector lacks.

A startd withdraws a dynamic slot's ad at once, and says a second or more later that the room is
free. A cycle in between would take the host for too small for a wide job, let go of the room that
is held there, and give it to others.
"""

from collections.abc import Callable, Iterator, Sequence

from negotiator.expr import ClassAd
from negotiator.expr.evaluator import Evaluator
from negotiator.model import attributes as attr
from negotiator.model.ads import number
from negotiator.model.drained import parent_name
from negotiator.model.slots import Slot

#: A partitionable slot has a list for each of these, and for each resource, as `Child<name>`.
_LISTED = (attr.NAME, attr.REMOTE_USER, attr.ACCOUNTING_GROUP, attr.ENTERED_STATE)


def missing_slots(slots: Sequence[Slot], whole_ad: Callable[[Slot], ClassAd]) -> list[Slot]:
    """Return the dynamic slots that are not among these, as their partitionable slots list them."""
    children: dict[str | None, list[Slot]] = {each.name: [] for each in slots if each.partitionable}
    for slot in slots if children else ():
        children.get(parent_name(slot), []).append(slot)
    return [
        child
        for slot in slots
        if slot.partitionable and number(slot.ad, attr.NUM_DYNAMIC_SLOTS) > len(children[slot.name])
        for child in _missing_from(slot, whole_ad(slot), children[slot.name])
    ]


def _missing_from(parent: Slot, whole: ClassAd, present: Sequence[Slot]) -> Iterator[Slot]:
    """Yield the listed slots that are not present, as far as cores are unaccounted for.

    A victim is still listed when its cores have gone to another job.
    """
    names = {each.name for each in present}
    cores = number(whole, "totalslotcpus")
    cores -= sum(number(each.ad, attr.CPUS) for each in (parent, *present))
    for child in _listed_by(parent, whole):
        size = number(child.ad, attr.CPUS)
        if child.name not in names and child.holder and size <= cores:
            cores -= size
            yield child


def _listed_by(parent: Slot, whole: ClassAd) -> Iterator[Slot]:
    """Yield the dynamic slots that the ad lists, each as a claimed slot without devices."""
    names, lookup = (*map(attr.spelling, _LISTED), *parent.resources), Evaluator.brief().lookup
    columns = [lookup(f"child{name.lower()}", whole) for name in names]
    common: dict[str, object] = {"State": "Claimed", "PartitionableSlot": False}
    common |= {
        attr.AVAILABLE.spelling(resource): []
        for resource in parent.resources
        if attr.AVAILABLE[resource] in whole
    }
    for row in zip(*(each if isinstance(each, list) else () for each in columns), strict=False):
        values = [each if isinstance(each, str | int | float) else None for each in row]
        child = Slot.of(parent.ad.overlay(common | dict(zip(names, values, strict=True))))
        if parent_name(child) == parent.name:
            yield child
