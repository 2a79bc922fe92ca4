"""The part of a partitionable slot that one job takes."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from negotiator.expr.nodes import ListNode
from negotiator.expr.values import INT_MAX, INT_MIN
from negotiator.model import attributes as attr
from negotiator.model.devices import available_devices
from negotiator.model.literals import literal
from negotiator.model.slots import Slot


@dataclass(frozen=True, slots=True)
class Portion:
    """What one job takes of a partitionable slot: amounts, and particular devices.

    Both mappings are keyed by the resource's name as the slot spells it, such as `GPUs`.
    """

    amounts: Mapping[str, float]
    #: The ids of the devices taken, for resources whose devices the slot lists.
    devices: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    #: Set where it is known that the job would take these amounts of what is left, too.
    steady: bool = field(default=False, compare=False, repr=False)


def remainder(slot: Slot, portion: Portion) -> Slot:
    """Return what is left of a partitionable slot once `portion` is taken from it."""
    ad = slot.ad.overlay({})
    for resource, amount in portion.amounts.items():
        if amount:
            key, left = literal(
                resource, whole_if_possible((slot.ad.number(resource) or 0) - amount)
            )
            ad.attributes[key] = left
    for resource, taken in portion.devices.items():
        kept = [device for device in available_devices(slot, resource) if device.id not in taken]
        ad[attr.AVAILABLE.spelling(resource)] = ListNode(tuple(device.entry for device in kept))
    return slot.with_ad(ad)


def whole_if_possible(amount: float) -> float:
    """Return a whole amount as an integer, since `=?=` and division tell 3 from 3.0."""
    return int(amount) if amount % 1 == 0 and INT_MIN <= amount <= INT_MAX else float(amount)
