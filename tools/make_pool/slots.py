"""The ads of static, partitionable and dynamic slots, some of them claimed."""

import json
from collections.abc import Iterator
from itertools import count

from tools.make_pool.common import (
    DOMAIN,
    NOW,
    Attributes,
    each,
    quote,
)
from tools.make_pool.machines import Resources, draw_machine
from tools.make_pool.pool import Pool
from tools.make_pool.sites import GPU_POLICY

CONSUMPTION: Attributes = {
    "ConsumptionCpus": "quantize(target.RequestCpus,{ 1 })",
    "ConsumptionMemory": "quantize(target.RequestMemory,{ 128 })",
    "ConsumptionDisk": "quantize(target.RequestDisk,{ 1024 })",
    "ConsumptionGPUs": "ifThenElse(target.RequestGPUs =?= undefined,0,target.RequestGPUs)",
}
#: What a partitionable slot lists of its dynamic slots, as `Child<Name>`.
CHILD_ATTRIBUTES = (
    "AccountingGroup",
    "Activity",
    "Cpus",
    "Disk",
    "Memory",
    "Name",
    "RemoteUser",
    "State",
)
WITHIN_LIMITS = (
    "(MY.Cpus > 0 && TARGET.RequestCpus <= MY.Cpus"
    " && MY.Memory > 0 && TARGET.RequestMemory <= MY.Memory"
    " && MY.Disk > 0 && TARGET.RequestDisk <= MY.Disk"
    " && (TARGET.RequestGPUs =?= undefined || MY.GPUs >= TARGET.RequestGPUs))"
)


def draw_slots(pool: Pool) -> Iterator[Attributes]:
    """Yield whole machines until the preset's number of slots is reached."""
    written = 0
    for number in count():
        site = pool.rng.choice(pool.sites)
        kind = pool.rng.pick({"static": 35, "pilot": 40, "partitionable": 25})
        sizes = {"static": [4, 8, 16, 32], "pilot": [8], "partitionable": [16, 32, 48, 64]}
        cpus = pool.rng.choice(sizes[kind])
        total = Resources(
            cpus=cpus,
            memory=cpus * pool.rng.pick({2100: 5, 2600: 2, 4200: 3}) - pool.rng.randrange(400),
            disk=cpus * pool.rng.randrange(8_000_000, 40_000_000),
            gpus=pool.rng.choice([2, 4]) if kind != "pilot" and pool.rng.chance(0.08) else 0,
        )
        if total.gpus:
            start = GPU_POLICY
        elif kind == "pilot":
            start = site.pilot_policy
        else:
            start = pool.rng.choice(site.local_policies)
        machine = draw_machine(pool, number, site, total, start)
        build = static_slots if kind == "static" else partitioned_slots
        slots = build(pool, machine, total)
        for slot in slots:
            yield {**slot, "TotalSlots": len(slots)}
        written += len(slots)
        if written >= pool.preset.slots:
            return


def static_slots(pool: Pool, machine: Attributes, total: Resources) -> list[Attributes]:
    """Return a machine's slots of one core each, claimed as often as the pool's load says."""
    slots = []
    for slot_id in range(1, total.cpus + 1):
        disk = total.disk // total.cpus - pool.rng.randrange(50_000)
        size = Resources(1, total.memory // total.cpus, disk, int(slot_id <= total.gpus))
        slot = draw_slot(pool, machine, slot_id, "", size)
        slot.update(SlotType='"Static"', Requirements="START")
        del slot["WithinResourceLimits"]
        if (
            pool.rng.chance(pool.preset.load)
            and (index := draw_running_workload(pool, size)) is not None
        ):
            claim(pool, slot, index)
        slots.append(slot)
    return slots


def partitioned_slots(pool: Pool, machine: Attributes, total: Resources) -> list[Attributes]:
    """Return a machine's partitionable slot, then the dynamic slots of its running jobs."""
    free = Resources(total.cpus, total.memory, total.disk, total.gpus)
    to_leave = sum(not pool.rng.chance(pool.preset.load) for _ in range(total.cpus))
    children: list[Attributes] = []
    while free.cpus > to_leave:
        room = Resources(free.cpus - to_leave, free.memory, free.disk, free.gpus)
        if (index := draw_running_workload(pool, room)) is None:
            break
        number = len(children) + 1
        child = draw_slot(pool, machine, 1, f"_{number}", free.carve(pool.workloads[index].shape))
        child.update(SlotType='"Dynamic"', DynamicSlot=True, DSlotId=number, ParentSlotId=1)
        claim(pool, child, index)
        children.append(child)
    parent = draw_slot(pool, machine, 1, "", total)
    parent.update(Cpus=free.cpus, Memory=free.memory, Disk=free.disk, GPUs=free.gpus)
    parent.update(SlotType='"Partitionable"', PartitionableSlot=True)
    parent["NumDynamicSlots"] = len(children)
    for name in CHILD_ATTRIBUTES:
        values = ",".join(str(child.get(name, "undefined")) for child in children)
        parent[f"Child{name}"] = f"{{ {values} }}"
    if pool.consumption_policy:
        parent.update(CONSUMPTION)
    return [parent, *children]


def draw_slot(
    pool: Pool, machine: Attributes, slot_id: int, suffix: str, size: Resources
) -> Attributes:
    """Return the ad of an unclaimed slot of this size."""
    rng = pool.rng
    host = json.loads(str(machine["Machine"]))
    return {
        **machine,
        **each("EnteredCurrentActivity EnteredCurrentState", NOW - rng.randrange(3600)),
        **each("LastHeardFrom MyCurrentTime", NOW - rng.randrange(300)),
        **each("Cpus TotalSlotCpus", size.cpus),
        **each("Memory TotalSlotMemory", size.memory),
        **each("Disk TotalSlotDisk", size.disk),
        **each("GPUs TotalSlotGPUs", size.gpus),
        "Activity": '"Idle"',
        "CondorLoadAvg": 0.0,
        "CurrentRank": 0.0,
        "JobStarts": rng.randrange(500),
        "LoadAvg": round(rng.expovariate(8), 2),
        "Name": quote(f"slot{slot_id}{suffix}@{host}"),
        "NumPids": 0,
        "RecentJobStarts": rng.randrange(4),
        "Requirements": "START && (WithinResourceLimits)",
        "SlotID": slot_id,
        "SlotTypeID": 1,
        "State": '"Unclaimed"',
        "TotalTimeUnclaimedIdle": rng.randrange(100_000),
        "VirtualMemory": size.memory * 1024,
        "WithinResourceLimits": WITHIN_LIMITS,
    }


def draw_running_workload(pool: Pool, free: Resources) -> int | None:
    """Return the index of a workload that fits, popular ones more often."""
    for index in pool.rng.choices(
        range(len(pool.workloads)), cum_weights=pool.running_weights, k=12
    ):
        if free.fit(pool.workloads[index].shape):
            return index
    return None


def claim(pool: Pool, slot: Attributes, index: int) -> None:
    """Make a slot run the next job of the workload at `index`, and note that the job runs."""
    workload = pool.workloads[index]
    submitter = workload.submitter
    job_id = f"{index + 1}.{len(pool.running[index])}"
    pool.running[index].append(str(slot["Name"]))
    age = int(pool.rng.expovariate(1 / 14_400)) + 1
    load = round(workload.shape.cpus * pool.rng.uniform(0.5, 1.0), 2)
    slot.update(
        each("EnteredCurrentActivity EnteredCurrentState JobStart", NOW - age)
        | each("TotalClaimRunTime TotalJobRunTime TotalTimeClaimedBusy", age)
        | each("CondorLoadAvg CpusUsage LoadAvg", load)
        | each("RemoteOwner RemoteUser", quote(f"{submitter.user}@{DOMAIN}"))
        | each("ClientMachine RemoteScheddName", quote(f"submit.{DOMAIN}")),
        Activity='"Busy"',
        GlobalJobId=quote(f"submit.{DOMAIN}#{job_id}#{NOW - 86_400 - index}"),
        ImageSize=pool.rng.randrange(1, workload.shape.memory * 1024),
        JobId=quote(job_id),
        JobUniverse=5,
        NumPids=pool.rng.randint(1, 9),
        RemoteAutoregroup=False,
        RemoteNegotiatingGroup=quote(submitter.group or "<none>"),
        State='"Claimed"',
    )
    if submitter.group:
        slot["AccountingGroup"] = quote(f"{submitter.account}@{DOMAIN}")
        slot["RemoteGroup"] = quote(submitter.group)
        if submitter.group in json.loads(str(slot.get("OwnerGroups", '""'))).split(","):
            slot["CurrentRank"] = 1.0
