"""The ad of a host: one whole, idle, partitionable slot, as an HTCondor startd advertises it."""

import platform
import re
from collections.abc import Mapping, Sequence
from types import MappingProxyType

from negotiator.expr import ClassAd
from negotiator.expr.nodes import Node
from negotiator.expr.parser import parse
from negotiator.model import attributes as attr
from negotiator.policy.site import Host

_NOTHING: Mapping[str, object] = MappingProxyType({})
#: By resource, the properties of each device, `Id` among them.
Devices = Mapping[str, Sequence[Mapping[str, object]]]


def host_ad(
    host: Host, settings: Mapping[str, object] = _NOTHING, devices: Devices | None = None
) -> ClassAd:
    """Return the host's ad. `settings` adds or replaces attributes, such as `Start` and `Rank`."""
    amounts = {"Cpus": host.cpus, "Memory": host.memory, "Disk": host.disk, **host.resources}
    ad = ClassAd(
        {
            "MyType": "Machine",
            "Name": f"slot1@{host.name}",
            "Machine": host.name,
            "Arch": platform.machine().upper(),
            "OpSys": "LINUX",
            "HasFileTransfer": True,
            attr.spelling(attr.IS_DECLARED): True,
            "SlotID": 1,
            "SlotType": "Partitionable",
            "PartitionableSlot": True,
            "State": "Unclaimed",
            "Activity": "Idle",
            "SlotWeight": parse("Cpus"),
            "Start": True,
            "Rank": 0.0,
            "MachineResources": " ".join(amounts),
            "WithinResourceLimits": parse(" && ".join(map(_room_for, amounts))),
            "Requirements": parse("START && WithinResourceLimits"),
        }
    )
    for resource, amount in amounts.items():
        ad.update({resource: amount, f"Total{resource}": amount, f"TotalSlot{resource}": amount})
        # With a consumption policy, HTCondor's rules too start several jobs on a host in a cycle.
        ad[attr.CONSUMPTION.spelling(resource)] = consumption(resource, int(resource == "Cpus"))
    for resource, listed in (devices or {}).items():
        ad.update(_device_attributes(resource, listed))
    ad.update({**settings, **dict.fromkeys(host.features, True), **host.attributes})
    return ad


def _room_for(resource: str) -> str:
    request = f"TARGET.{attr.REQUEST.spelling(resource)}"
    fits = f"({request} =?= undefined || {request} <= MY.{resource})"
    return f"MY.Cpus > 0 && {fits}" if resource == "Cpus" else fits


def consumption(resource: str, least: int) -> Node:
    """Return the expression for what a job takes of a resource: its request, or `least`."""
    request = f"TARGET.{attr.REQUEST.spelling(resource)}"
    return parse(
        f"ifThenElse({request} =?= undefined || {request} < {least}, {least}, ceiling({request}))"
    )


def _device_attributes(resource: str, listed: Sequence[Mapping[str, object]]) -> dict[str, object]:
    ids = [str(device["Id"]) for device in listed]
    names = [f"{resource}_{re.sub('[^A-Za-z0-9]', '_', each)}" for each in ids]
    if len({name.lower() for name in names}) < len(names):
        names = [f"{name}_{position}" for position, name in enumerate(names)]
    first = listed[0] if listed else {}
    common = {name: n for name, n in first.items() if all(d.get(name) == n for d in listed)}
    return {
        attr.spelling(attr.ASSIGNS_DEVICES): True,
        f"Detected{resource}": ", ".join(ids),
        **{f"{resource}_{name}": value for name, value in common.items()},
        **dict(zip(names, listed, strict=True)),
        attr.AVAILABLE.spelling(resource): [parse(name) for name in names],
        f"Assigned{resource}": ",".join(ids),
    }
