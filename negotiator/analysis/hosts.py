"""The cores of each host: how many run jobs, and how many are free or reserved."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from negotiator.model.ads import number, string
from negotiator.model.portions import whole_if_possible
from negotiator.model.slots import Slot
from negotiator.model.snapshot import Snapshot

if TYPE_CHECKING:
    from negotiator.matchmaker.outcome import Reservation

#: What the rows read of a slot, besides what a cycle does.
HOST_ATTRIBUTES = ("Activity", "DynamicSlot", "TotalSlotCpus")
_WITHDRAWN = ("owner", "drained")


class HostRow(NamedTuple):
    """A host's figures as in LSF's `bhosts`, in cores. The field names are JSON keys."""

    host: str
    #: `ok`, `closed_Full`, or `closed_Adm` if what is left is withdrawn.
    status: str
    max: float
    #: Held by live claims, whether their jobs run or are suspended.
    run: float
    suspended: float
    free: float
    #: How much of `free` a waiting job has reserved.
    reserved: float
    jobs: int
    #: MiB.
    free_memory: float


def host_rows(snapshot: Snapshot, reservations: Iterable["Reservation"]) -> list[HostRow]:
    """Return a row for each host, by name."""
    reserved: dict[str, float] = defaultdict(int)
    for reservation in reservations:
        for host, cores in reservation.cores.items():
            reserved[host] += cores
    slots: dict[str, list[Slot]] = defaultdict(list)
    for slot in snapshot.slots:
        slots[slot.host].append(slot)
    held: dict[str, list[Slot]] = defaultdict(list)
    jobs: dict[str, set[object]] = defaultdict(set)
    names = {slot.name for slot in snapshot.slots}  # A claim that is on its way has a stand-in.
    for claim in snapshot.claims:
        for slot in claim.slots if claim.end is None and claim.slots[0].name in names else ():
            held[slot.host].append(slot)
            jobs[slot.host].add((claim.submitter, claim.job) if claim.job else claim)
    return [
        _row(host, slots[host], held[host], reserved[host], len(jobs[host]))
        for host in sorted(slots)
    ]


def _row(host: str, slots: list[Slot], held: list[Slot], reserved: float, jobs: int) -> HostRow:
    unclaimed = [slot for slot in slots if slot.partitionable or not slot.claimed]
    offered = [slot for slot in unclaimed if string(slot.ad, "state").lower() not in _WITHDRAWN]
    run, size = _cores(held), _size(slots)
    free = max(0, min(_cores(offered), size - run))
    return HostRow(
        host=host,
        status="ok" if free else "closed_Full" if run >= size else "closed_Adm",
        max=size,
        run=run,
        suspended=_cores([s for s in held if string(s.ad, "activity").lower() == "suspended"]),
        free=free,
        reserved=whole_if_possible(min(free, reserved)),
        jobs=jobs,
        free_memory=whole_if_possible(sum(number(slot.ad, "memory") for slot in offered)),
    )


def _cores(slots: Sequence[Slot]) -> float:
    return whole_if_possible(sum(slot.ad.number("cpus", 1) for slot in slots))


def _size(slots: Sequence[Slot]) -> float:
    """Return the cores of a host.

    A partitionable slot may say what it has in all, which counts its dynamic slots too.
    """
    totals = [slot.ad.number("totalslotcpus", 0) for slot in slots if slot.partitionable]
    if not totals or not all(totals):
        return _cores(slots)
    static = [slot for slot in slots if not slot.partitionable and not slot.ad.flag("dynamicslot")]
    return whole_if_possible(sum(totals)) + _cores(static)
