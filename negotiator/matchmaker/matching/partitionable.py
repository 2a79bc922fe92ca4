"""How much of a partitionable slot a job would take, and which of its devices."""

from collections.abc import Mapping
from math import ceil

from negotiator.expr import ClassAd, Value
from negotiator.expr.attribute import Attribute
from negotiator.expr.evaluator import Evaluator
from negotiator.expr.values import as_number, is_true
from negotiator.model import attributes as attr
from negotiator.model.devices import available_devices
from negotiator.model.literals import literal, literals
from negotiator.model.portions import Portion, whole_if_possible
from negotiator.model.slots import Slot


def amounts(slot: Slot, job: ClassAd, evaluator: Evaluator) -> dict[str, float] | None:
    """Return what the job would consume of each resource, or None if the slot is short of one.

    That is the slot's `Consumption<X>` under a consumption policy, where one amount must be
    positive, and otherwise the job's `Request<X>`. An absent request is 0.
    """
    consumed = {}
    for resource in slot.resources:
        amount = amount_of(resource, slot, job, evaluator)
        if amount is None or not 0 <= amount <= (slot.ad.number(resource) or 0):
            return None
        consumed[resource] = whole_if_possible(amount)
    return None if slot.consumption_policy and not any(consumed.values()) else consumed


def has_room(slot: Slot, portion: Portion) -> bool:
    return all(n <= (slot.ad.number(resource) or 0) for resource, n in portion.amounts.items())


def amount_of(resource: str, slot: Slot, job: ClassAd, evaluator: Evaluator) -> float | None:
    key = resource.lower()
    if not slot.consumption_policy:
        requested = evaluator.lookup(attr.REQUEST[key], job, slot.ad)
        return 0 if requested is Value.Undefined else as_number(requested)
    if attr.REQUEST[key] not in job.attributes:
        job = ClassAd.wrap(job.attributes | literals({attr.REQUEST.spelling(resource): 0}))
    return as_number(evaluator.lookup(attr.CONSUMPTION[key], slot.ad, job))


def devices(
    slot: Slot, job: ClassAd, consumed: Mapping[str, float], evaluator: Evaluator
) -> dict[str, tuple[str, ...]] | None:
    """Return the first devices that pass the job's `Require<X>`, or None if too few do."""
    chosen = {}
    for resource, amount in consumed.items():
        if amount and attr.AVAILABLE[resource] in slot.ad.attributes:
            wish = job.attributes.get(attr.REQUIRE[resource])
            suitable = [
                device.id
                for device in available_devices(slot, resource)
                if wish is None or _suits(wish, device.properties, job, evaluator)
            ]
            if len(suitable) < amount:
                return None
            chosen[resource] = tuple(suitable[: ceil(amount)])
    return chosen


def _suits(wish: Attribute, device: ClassAd, job: ClassAd, evaluator: Evaluator) -> bool:
    """A wish reads the device's properties first, and then the job's own attributes."""
    scope = ClassAd.wrap({**job.attributes, **device.attributes})
    return is_true(evaluator.lookup(wish.name.lower(), scope))


def as_seen_by(slot: Slot, job: ClassAd, portion: Portion | None) -> ClassAd:
    """Under a consumption policy both `Requirements` see the amounts in place of the requests."""
    if portion is None or not slot.consumption_policy:
        return job
    attributes = dict(job.attributes)
    for resource, amount in portion.amounts.items():
        key = attr.REQUEST[resource]
        if request := job.attributes.get(key):
            attributes[f"_cp_orig_{key}"] = request
            attributes[key] = literal(request.name, amount)[1]
    return ClassAd.wrap(attributes)
