"""The slots of a pool as they would be if no job were running."""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache

from negotiator.expr import ClassAd
from negotiator.model import attributes as attr
from negotiator.model.devices import available_devices
from negotiator.model.literals import literal, literals
from negotiator.model.portions import whole_if_possible
from negotiator.model.slots import Slot

_OF_THE_CLAIM = ("remote", "preempting", attr.ACCOUNTING_GROUP, attr.CONCURRENCY_LIMITS)


def parent_name(slot: Slot) -> str | None:
    """Return `slot1@host` for the dynamic slot `slot1_3@host`, or the data slot `data1_3@host`."""
    prefix, at, host = slot.name.partition("@")
    parent, underscore, _ = prefix.rpartition("_")
    if parent.startswith("data") and slot.ad.flag(attr.IS_DATA_SLOT):
        parent = "slot" + parent.removeprefix("data")
    return f"{parent}{at}{host}" if underscore and not slot.partitionable else None


def as_drained(slots: Sequence[Slot]) -> list[Slot]:
    """Release every claim, and return each dynamic slot to the slot that it was carved from."""
    partitionable = {slot.name for slot in slots if slot.partitionable}
    children = defaultdict(list)
    whole = []
    for slot in slots:
        parent = parent_name(slot)
        if parent in partitionable:
            children[parent].append(slot)
        else:
            whole.append(slot)
    return [drained_with(slot, children.get(slot.name, [])) for slot in whole]


def drained_with(slot: Slot, children: Sequence[Slot]) -> Slot:
    """Return a slot unclaimed, and with the resources of the dynamic slots carved from it."""
    return _released(rejoined(slot, children))


def rejoined(parent: Slot, children: Sequence[Slot]) -> Slot:
    """Return the partitionable slot with its dynamic slots' resources and devices put back."""
    if not children:
        return parent
    pieces = [parent, *children]
    ad = parent.ad.overlay({})
    for resource in parent.resources:
        key, listed = resource.lower(), attr.AVAILABLE[resource]
        total = sum([piece.ad.number(key, 0) for piece in pieces])
        ad.attributes[key] = literal(resource, whole_if_possible(total))[1]
        listing = [piece for piece in pieces if listed in piece.ad.attributes]
        if devices := [d for piece in listing for d in available_devices(piece, resource)]:
            ad[attr.AVAILABLE.spelling(resource)] = [device.properties for device in devices]
    return parent.with_ad(ad)


def _released(slot: Slot) -> Slot:
    """Return the slot unclaimed, and without the attributes of its claim."""
    if not slot.claimed and slot.occupant is None:
        return slot
    kept = slot.ad.attributes | literals({"State": "Unclaimed", "Activity": "Idle"})
    for name in _of_the_claim(tuple(kept)):
        del kept[name]
    return Slot.of(ClassAd.wrap(kept))


@lru_cache(maxsize=256)
def _of_the_claim(names: tuple[str, ...]) -> list[str]:
    return [name for name in names if name.startswith(_OF_THE_CLAIM)]
