"""The tables of `status`: a row for each slot or machine, and the totals by platform."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from negotiator.expr import ClassAd
from negotiator.model import attributes as attr
from negotiator.model.ads import number, string
from negotiator.model.devices import GPU_FAULTS, GPU_READINGS
from negotiator.model.figures import shown
from negotiator.model.slots import Slot
from negotiator.model.text import duration
from negotiator.reports.tables import table

#: What `slot_order` reads.
ORDER_ATTRIBUTES = ("Name", "Machine")
#: All that the tables of `status` read of a slot, besides what these refer to.
SLOT_ATTRIBUTES = (
    *("Name", "Machine", "OpSys", "Arch", "State", "Activity", "LoadAvg", "Cpus", "Memory"),
    *("EnteredCurrentActivity", "MyCurrentTime", "PartitionableSlot", "JobId", "RemoteUser"),
    *("AccountingGroup", "GPUs", "AvailableGPUs", "DetectedGPUs", GPU_FAULTS, GPU_READINGS),
    *map(attr.spelling, (attr.ASSIGNS_DEVICES, attr.UNAVAILABLE)),
)
_STATES = ("Owner", "Claimed", "Unclaimed", "Matched", "Preempting", "Drained", "Backfill")
_MIB_PER_GIB = 1024


def natural_order(name: str) -> list[tuple[int, str]]:
    """Return a sort key by which `slot2` comes before `slot10`."""
    return [(len(part) if part.isdigit() else 0, part) for part in re.split("([0-9]+)", name)]


def slot_order(ad: ClassAd) -> tuple[object, ...]:
    """Return a sort key for slot ads: by host and then by slot, with numbers in their order."""
    slot = Slot.of(ad)
    return natural_order(slot.host), natural_order(slot.name.partition("@")[0])


def slot_lines(ads: Sequence[ClassAd], now: float) -> list[str]:
    """Return a row for each slot, with a column for GPUs if any slot has one."""
    resources = _shown_resources(ads)
    headings = ["Name", "OpSys", "Arch", "State", "Activity", ">LoadAv"]
    headings += [*(f">{name}" for name in resources), ">Mem", ">ActvtyTime", "Submitter"]
    rows = (
        [
            *(string(ad, name) for name in ("name", "opsys", "arch", "state", "activity")),
            f"{number(ad, 'loadavg'):.3f}",
            *(shown(number(ad, name)) for name in resources),
            f"{number(ad, 'memory'):.0f}",
            _activity_time(ad, now),
            _holder(Slot.of(ad)),
        ]
        for ad in ads
    )
    return table(headings, rows)


def _shown_resources(ads: Sequence[ClassAd]) -> list[str]:
    return ["Cpus", "GPUs"] if any(number(ad, "gpus") for ad in ads) else ["Cpus"]


def _holder(slot: Slot) -> str:
    return (slot.holder or "") if slot.claimed and not slot.partitionable else ""


def _activity_time(ad: ClassAd, now: float) -> str:
    entered = number(ad, "enteredcurrentactivity")
    return duration((number(ad, "mycurrenttime") or now) - entered) if entered else ""


def machine_lines(ads: Sequence[ClassAd]) -> list[str]:
    """Return a row for each machine: what it has, and how much of that no job holds."""
    machines: defaultdict[str, list[Slot]] = defaultdict(list)
    for slot in map(Slot.of, ads):
        machines[slot.host].append(slot)
    resources = _shown_resources(ads)
    headings = ["Machine", "Platform", ">Slots", ">Claimed"]
    headings += [f">{kind}{name}" for name in resources for kind in ("", "Free")]
    rows = []
    for host, slots in machines.items():
        free = [slot for slot in slots if slot.partitionable or not slot.claimed]
        row = [host, _platform(slots[0].ad), shown(len(slots)), shown(len(slots) - len(free))]
        row += [shown(_total(some, name)) for name in resources for some in (slots, free)]
        row += [f"{_total(some, 'memory') / _MIB_PER_GIB:.2f}" for some in (slots, free)]
        rows.append(row)
    return table([*headings, ">TotalGb", ">FreeGb"], rows)


def _total(slots: Sequence[Slot], resource: str) -> float:
    return sum(number(slot.ad, resource) for slot in slots)


def _platform(ad: ClassAd) -> str:
    return f"{string(ad, 'arch') or '?'}/{string(ad, 'opsys') or '?'}"


def total_lines(ads: Sequence[ClassAd]) -> list[str]:
    """Return how many slots of each platform are in each state."""
    platforms: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for ad in ads:
        platforms[_platform(ad)][string(ad, "state").capitalize()] += 1

    def row(name: str, states: Counter[str]) -> list[str]:
        return [name, shown(states.total()), *(shown(states[state]) for state in _STATES)]

    return table(
        [">", ">Total", *(f">{state}" for state in _STATES)],
        [row(name, states) for name, states in sorted(platforms.items())],
        footer=row("Total", sum(platforms.values(), Counter())),
    )
