"""Partitionable slots: whether a cycle carves them, and how much of one a job would take."""

from collections.abc import Callable, Iterable, Mapping
from math import ceil, inf

from negotiator.expr import ClassAd, Value
from negotiator.expr.attribute import Attribute
from negotiator.expr.evaluator import Evaluator
from negotiator.expr.values import as_number, is_true
from negotiator.matchmaker.matching.common_files import disk_needed
from negotiator.matchmaker.matching.match_list import HTCondorMatchList, MatchList
from negotiator.model import attributes as attr
from negotiator.model.devices import available_devices
from negotiator.model.literals import literal, literals
from negotiator.model.portions import Portion, whole_if_possible
from negotiator.model.slots import Slot
from negotiator.policy.policy import Policy


class Partitioning:
    """HTCondor's way: a partitionable slot matches once, unless it has a consumption policy."""

    #: Whether a job is charged the weight of what it takes, and not the drop in the slot's.
    weighs_portions = False
    #: Whether a schedd is meant to fill a slot's leftovers with just the jobs that were matched.
    grants_leftovers = False
    match_list: type[MatchList] = HTCondorMatchList

    def carves(self, slot: Slot) -> bool:
        """Return whether a job takes only a portion of the slot, and the rest is offered again."""
        return slot.consumption_policy

    def assigns_devices(self, slot: Slot) -> bool:
        """Return whether the cycle chooses the devices. Otherwise the slot's startd does."""
        return attr.ASSIGNS_DEVICES in slot.ad.attributes

    def least_cost(
        self, policy: Policy, lightest_slot: Callable[[], float], jobs: Iterable[float]
    ) -> float:
        """Return the least that a match is taken to cost: the lightest slot, even if carved."""
        return lightest_slot()


class Carving(Partitioning):
    """The way of `strict`: a job pays for what it takes, and the rest is offered again."""

    weighs_portions = grants_leftovers = True
    match_list = MatchList

    def carves(self, slot: Slot) -> bool:
        """Return whether the slot is partitionable."""
        return slot.partitionable or slot.consumption_policy

    def assigns_devices(self, slot: Slot) -> bool:
        """Return True, since a later job must not be promised the same device."""
        return True

    def least_cost(
        self, policy: Policy, lightest_slot: Callable[[], float], jobs: Iterable[float]
    ) -> float:
        """Return the weight of the lightest idle job, unless weights are off."""
        return min(jobs, default=inf) if policy.use_slot_weights else lightest_slot()


AS_HTCONDOR, CARVED = Partitioning(), Carving()


def partitioning_of(policy: Policy) -> Partitioning:
    """Return how the policy's rules treat partitionable slots."""
    return CARVED if policy.rules.carve_slots else AS_HTCONDOR


def amounts(slot: Slot, job: ClassAd, evaluator: Evaluator) -> dict[str, float] | None:
    """Return what the job would consume of each resource, or None if the slot is short of one.

    That is the slot's `Consumption<X>` under a consumption policy, where one amount must be
    positive, and otherwise the job's `Request<X>`, less the disk of common files that the slot has.
    An absent request is 0.
    """
    consumed = {}
    for resource in slot.resources:
        amount = amount_of(resource, slot, job, evaluator)
        if amount is None or not 0 <= amount <= (slot.ad.number(resource) or 0):
            return None
        consumed[resource] = whole_if_possible(amount)
    return None if slot.consumption_policy and not any(consumed.values()) else consumed


def has_room(slot: Slot, portion: Portion) -> bool:
    """Return whether the slot has enough of each resource for the portion."""
    return all(n <= (slot.ad.number(resource) or 0) for resource, n in portion.amounts.items())


def amount_of(resource: str, slot: Slot, job: ClassAd, evaluator: Evaluator) -> float | None:
    """Return what the job would consume of one resource, or None if that is no number."""
    key = resource.lower()
    if not slot.consumption_policy:
        requested = evaluator.lookup(attr.REQUEST[key], job, slot.ad)
        amount = 0 if requested is Value.Undefined else as_number(requested)
        return disk_needed(amount, slot, job, evaluator) if amount and key == attr.DISK else amount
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
            required = job.attributes.get(attr.REQUIRE[resource])
            suitable = [
                device.id
                for device in available_devices(slot, resource)
                if required is None or _suits(required, device.properties, job, evaluator)
            ]
            if len(suitable) < amount:
                return None
            chosen[resource] = tuple(suitable[: ceil(amount)])
    return chosen


def _suits(required: Attribute, device: ClassAd, job: ClassAd, evaluator: Evaluator) -> bool:
    """Return whether a device passes. Its properties hide the job's attributes of like name."""
    scope = ClassAd.wrap({**job.attributes, **device.attributes})
    return is_true(evaluator.lookup(required.name.lower(), scope))


def as_seen_by(slot: Slot, job: ClassAd, portion: Portion | None) -> ClassAd:
    """Return the job as both `Requirements` see it.

    Under a consumption policy the amounts stand in place of the requests.
    """
    if portion is None or not slot.consumption_policy:
        return job
    attributes = dict(job.attributes)
    for resource, amount in portion.amounts.items():
        key = attr.REQUEST[resource]
        if request := job.attributes.get(key):
            attributes[f"_cp_orig_{key}"] = request
            attributes[key] = literal(request.name, amount)[1]
    return ClassAd.wrap(attributes)


def usable(
    job: ClassAd, evaluator: Evaluator, slot: Slot, room: Mapping[str, float]
) -> Mapping[str, float]:
    """Return some room of a slot, less the devices that fail the job's `Require<X>`."""
    for resource in attr.REQUIRE.resources_in(job.attributes):
        most = room.get(resource, 0)
        while most > 0 and devices(slot, job, {resource: most}, evaluator) is None:
            room = {**room, resource: (most := most - 1)}
    return room
