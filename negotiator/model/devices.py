"""The devices of a slot, such as GPUs, as HTCondor advertises them.

AvailableGPUs = { GPUs_GPU_aa, GPUs_GPU_bb }
GPUs_GPU_aa = [ Id = "GPU-aa"; Capability = 8.0 ]
"""

from dataclasses import dataclass

from negotiator.expr import ClassAd, ClassAdException
from negotiator.expr.evaluator import Evaluator
from negotiator.expr.nodes import ListNode, Node
from negotiator.expr.references import find_references
from negotiator.model import attributes as attr
from negotiator.model.slots import Slot

#: In a partitionable slot: `{ [ Id; Load; MemoryUsedMb ], ... }`.
GPU_READINGS = "GPUsReadings"
#: In a slot: a list of sentences on what went wrong in finding its machine's GPUs.
GPU_FAULTS = "GPUsFaults"


@dataclass(frozen=True, slots=True)
class Device:
    """One device of a slot, such as a GPU, with the properties that jobs can test."""

    id: str
    properties: ClassAd
    #: What stands for the device in the slot's `Available<resource>` list.
    entry: Node


def gpus_wanted(clause: Node, job: ClassAd) -> str | None:
    """Spell out what the job asks of each GPU, if the clause is the one that tests that."""
    key = attr.REQUIRE[attr.GPUS]
    wanted = job.attributes.get(key)
    if wanted is None or all(name != key for _, name in clause.references):
        return None
    names = find_references(wanted.node, job.attributes).internal
    figures = "".join(f", where {name} is {job.attributes[name.lower()].text}" for name in names)
    return f"each GPU must state properties that satisfy `{wanted.text}`{figures}"


def available_devices(slot: Slot, resource: str) -> list[Device]:
    """Return the unassigned devices in the slot's order; none if it does not list them."""
    attribute = slot.ad.attributes.get(attr.AVAILABLE[resource])
    try:
        listed = attribute.node if attribute else None
    except ClassAdException:
        return []
    if not isinstance(listed, ListNode):
        return []
    evaluator = Evaluator.brief()
    devices = []
    for position, entry in enumerate(listed.items):
        value = evaluator.evaluate(entry, slot.ad)
        properties = value if isinstance(value, ClassAd) else ClassAd()
        name = value if isinstance(value, str) else properties.string("id")
        devices.append(Device(name or f"{resource}{position}", properties, entry))
    return devices
