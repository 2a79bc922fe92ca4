"""Cores, memory and GPUs once a cycle is carried out: on each machine, and with each submitter."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from negotiator.expr.unparse import unparse
from negotiator.matchmaker.outcome import Grant, Match, Outcome, Reservation
from negotiator.model import attributes as attr
from negotiator.model.ads import string
from negotiator.model.devices import Device, available_devices
from negotiator.model.resources import Resources
from negotiator.model.slots import Slot
from negotiator.model.snapshot import Snapshot

#: What is read of a slot here, besides what a cycle reads.
MACHINE_ATTRIBUTES = (attr.DRAINING, attr.DRAIN_REASON, attr.OFFLINE)


class Closure(StrEnum):
    """Why a slot that no job holds takes none."""

    DRAINING = "draining"
    OFFLINE = "offline"
    UNAVAILABLE = "unavailable"


class Closed(NamedTuple):
    """That a slot takes no job, with the reason that its ad gives, if any."""

    kind: Closure
    reason: str = ""


class Holder(NamedTuple):
    """The job that has a slot or a device."""

    submitter: str
    job: str


class Gpu(NamedTuple):
    """A GPU, with the job that has it, or else what keeps it from all jobs."""

    device: Device
    holder: Holder | None
    closed: Closed | None


@dataclass(slots=True)
class Machine:
    """What one machine has, who holds it, and what keeps jobs from the rest."""

    total: Resources = field(default_factory=Resources)
    #: What is left on the slots that take jobs.
    spare: Resources = field(default_factory=Resources)
    held: defaultdict[str, Resources] = field(default_factory=lambda: defaultdict(Resources))
    closed: dict[Closed, None] = field(default_factory=dict)
    reservations: list[Reservation] = field(default_factory=list)
    #: By id, as far as the slots list them.
    gpus: dict[str, Gpu] = field(default_factory=dict)

    @property
    def used(self) -> Resources:
        """What jobs hold. Ads of different ages can add up to more than there is."""
        return sum(self.held.values(), Resources()).within(self.total)

    @property
    def free(self) -> Resources:
        """What a job could be given, unless it is reserved."""
        return self.spare.within(self.total - self.used)


def machines_after(outcome: Outcome, snapshot: Snapshot) -> Mapping[str, Machine]:
    """Return the machines by name, as the cycle's matches and preemptions leave them."""
    machines: defaultdict[str, Machine] = defaultdict(Machine)
    for slot in snapshot.slots:
        _add_slot(machines[slot.host], slot)
    lost = victims(outcome.matches)
    for slot, holder in _claimed(snapshot):
        if slot.host in machines and slot.name not in lost:
            _give(machines[slot.host], holder, Resources.of_slot(slot), list(_gpus_of(slot)))
    for match in outcome.matches:
        holder = Holder(match.submitter.name, str(match.job))
        for grant in match.grants:
            machine, taken = machines[grant.slot.host], granted(match, grant)
            machine.spare += sum(map(Resources.of_slot, grant.victims), Resources()) - taken
            _give(machine, holder, taken, _granted_gpu_ids(grant))
    for reservation in outcome.reservations:
        for host in reservation.cores:
            machines[host].reservations.append(reservation)
    return dict(machines)


def victims(matches: Sequence[Match]) -> set[str]:
    """Return the names of the slots whose jobs these matches preempt."""
    return {slot.name for match in matches for grant in match.grants for slot in grant.victims}


def granted(match: Match, grant: Grant) -> Resources:
    """Return what a job takes of one slot. Of one that the startd will carve, it is its request."""
    if grant.portion:
        return Resources.of_amounts(grant.portion.amounts)
    whole = Resources.of_slot(grant.slot)
    return Resources.of_job(match.request.ad).within(whole) if grant.slot.partitionable else whole


def _claimed(snapshot: Snapshot) -> Iterator[tuple[Slot, Holder]]:
    for claim in snapshot.claims:
        for slot in claim.slots if claim.end is None else ():
            yield slot, Holder(claim.submitter, claim.job or "")


def _add_slot(machine: Machine, slot: Slot) -> None:
    amounts, closed = Resources.of_slot(slot), _why_closed(slot)
    machine.total += amounts
    if closed:
        machine.closed[closed] = None
    elif slot.partitionable or not slot.claimed:
        machine.spare += amounts
    for name, device in _gpus_of(slot).items():
        machine.gpus[name] = Gpu(device, None, closed)


def _why_closed(slot: Slot) -> Closed | None:
    ad, state = slot.ad, string(slot.ad, attr.STATE).lower()
    if cause := string(ad, attr.UNAVAILABLE):
        return Closed(Closure.OFFLINE if " is offline" in cause else Closure.UNAVAILABLE, cause)
    if state == "drained" or ad.flag(attr.DRAINING):
        return Closed(Closure.DRAINING, string(ad, attr.DRAIN_REASON))
    if ad.flag(attr.OFFLINE):
        return Closed(Closure.OFFLINE)
    return Closed(Closure.UNAVAILABLE, "it is in the Owner state") if state == "owner" else None


def _give(machine: Machine, holder: Holder, amounts: Resources, gpus: Sequence[str]) -> None:
    machine.held[holder.submitter] += amounts
    for name in machine.gpus.keys() & gpus:
        machine.gpus[name] = machine.gpus[name]._replace(holder=holder)


def _gpus_of(slot: Slot) -> dict[str, Device]:
    """Return a slot's GPUs by id. A startd that knows no properties gives only `GPUs_<id>`."""
    return {
        each.id if each.properties else unparse(each.entry).strip('"').removeprefix("GPUs_"): each
        for each in available_devices(slot, "GPUs")
    }


def _granted_gpu_ids(grant: Grant) -> Sequence[str]:
    gpus = _gpus_of(grant.slot)
    if not grant.slot.partitionable:
        return list(gpus)
    taken = grant.portion.devices.get("GPUs", ()) if grant.portion else ()
    return [name for name, device in gpus.items() if device.id in taken]
