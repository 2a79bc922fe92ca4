"""Hosts and the jobs that run on them, as the slots and claims of a snapshot.

Each host is a partitionable slot with what is free, and a dynamic slot for each share that a job
holds. A slot that has not changed stays the same object, so that a cycle's caches keep it.
"""

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

from negotiator.expr import ClassAd
from negotiator.expr.attribute import Attribute, Attributes
from negotiator.expr.evaluator import Evaluator
from negotiator.expr.unparse import unparse_value
from negotiator.expr.values import as_number
from negotiator.matchmaker.outcome import Grant, Match
from negotiator.model import attributes as attr
from negotiator.model.claims import Claim
from negotiator.model.devices import Device, available_devices
from negotiator.model.jobs import JobId
from negotiator.model.literals import literal, literals
from negotiator.model.portions import Portion, remainder
from negotiator.model.slots import Slot
from negotiator.pools.hosts import consumption
from negotiator.pools.lease import Lease, Share

_REMEMBERED_STATES = 64
_REPEATED_FROM_THE_JOB = (attr.QUEUE, attr.PROJECT)
_DYNAMIC = ClassAd(
    {"SlotType": "Dynamic", "DynamicSlot": True, "ParentSlotId": 1, "State": "Claimed"}
    | {"Activity": "Busy", "MaxJobRetirementTime": 0, "RetirementTimeRemaining": 0}
)


class _Host:
    """One host: its whole slot, the shares taken of it, and the slots built from those."""

    def __init__(self, ad: ClassAd) -> None:
        self.whole = Slot.of(ad)
        self.shares: dict[int, Portion] = {}
        self.last_number = 0
        #: Of all its jobs together.
        self.excess_memory = 0
        self._taken: dict[str, float] = {}
        self._states: dict[Hashable, Slot] = {}
        self._sizes: dict[Hashable, Attributes] = {}
        kept = {
            name: attribute
            for name, attribute in ad.attributes.items()
            if name != attr.PARTITIONABLE and not name.startswith(attr.CONSUMPTION.prefix)
        }
        nothing = dict.fromkeys(self.whole.resources, 0)
        #: What all of the host's dynamic slots have in common.
        self.template = ClassAd.wrap(kept | _DYNAMIC.attributes).overlay(nothing)
        self.devices = {
            resource: listed
            for resource in self.whole.resources
            if (listed := available_devices(self.whole, resource))
        }

    def next_number(self) -> int:
        """Return a number that no dynamic slot of this host has had."""
        self.last_number += 1
        return self.last_number

    def take(self, share: Share) -> None:
        """Count a share as held."""
        self.shares[share.number] = share.portion
        self.last_number = max(self.last_number, share.number)
        for resource, amount in share.portion.amounts.items():
            self._taken[resource] = self._taken.get(resource, 0) + amount

    def give_back(self, share: Share) -> None:
        """Count a held share as free again."""
        for resource, amount in self.shares.pop(share.number).amounts.items():
            self._taken[resource] -= amount

    def sized(self, portion: Portion) -> Attributes:
        """Return what the host's dynamic slots of this portion have in common."""
        key = (*portion.amounts.items(), *portion.devices.items())
        if (attributes := self._sizes.get(key)) is None:
            if len(self._sizes) >= _REMEMBERED_STATES:
                self._sizes.clear()
            values: dict[str, object] = dict(portion.amounts)
            for resource, listed in self.devices.items():
                ids = portion.devices.get(resource, ())
                values[attr.AVAILABLE.spelling(resource)] = [
                    each.entry for each in listed if each.id in ids
                ]
                values[f"Assigned{resource}"] = ",".join(ids)
            attributes = self._sizes[key] = self.template.overlay(values).attributes
        return attributes

    def withheld(self, obstacles: Mapping[str, str]) -> list[tuple[str, Device]]:
        """Return the devices that no job holds, and that none may be given."""
        return [
            (resource, device)
            for resource, listed in self.devices.items()
            for device in listed
            if device.id in obstacles and device.id not in self._held(resource)
        ]

    def free(self, withheld: Sequence[tuple[str, Device]] = ()) -> Slot:
        """Return the partitionable slot. A host that has shrunk under its jobs has 0 left."""
        devices = {}
        for resource in self.devices:
            kept = [each.id for of, each in withheld if of == resource]
            devices[resource] = (*self._held(resource), *kept)
        state = (*self._taken.items(), *devices.values(), self.excess_memory > 0)
        if (slot := self._states.get(state)) is None:
            if len(self._states) >= _REMEMBERED_STATES:
                self._states.clear()
            taken = Counter(self._taken) + Counter(of for of, _ in withheld)
            amounts = {name: min(n, self.whole.ad.number(name, 0)) for name, n in taken.items()}
            slot = remainder(self.whole, Portion(amounts, devices))
            slot = self._states[state] = self._wary_of_memory(slot)
        return slot

    def _wary_of_memory(self, slot: Slot) -> Slot:
        """Return the free slot as it is offered while jobs use more memory than they asked for.

        Every job then takes some. Otherwise those that ask for none would slip past the room that
        is held for a job that lacks memory, and take it, for ever.
        """
        values: dict[str, object] = {}
        if self.excess_memory:
            values[attr.CONSUMPTION.spelling("Memory")] = consumption("Memory", least=1)
        if cause := self.overcommitment():
            values[attr.spelling(attr.UNAVAILABLE)] = cause
        return Slot.of(slot.ad.overlay(values)) if values else slot

    def overcommitment(self) -> str | None:
        """Say that its jobs hold more memory than it has, if they do."""
        taken, whole = self._taken.get("Memory", 0), self.whole.ad.number(attr.MEMORY, 0)
        if taken <= whole:
            return None
        return f"the jobs on {self.whole.host} use or have reserved {taken} MB of its {whole}"

    def placeholder(self, resource: str, device: Device, obstacle: str) -> Slot:
        """Return a slot that holds a withheld device, so that the pool keeps its size."""
        name = f"slot1_{re.sub('[^A-Za-z0-9]', '-', device.id)}@{self.whole.host}"
        values = {
            **{attr.AVAILABLE.spelling(each): [] for each in self.devices},
            **{f"Assigned{each}": "" for each in self.devices},
            "Name": name,
            "State": "Owner",
            "Activity": "Idle",
            "Requirements": False,
            resource: 1,
            attr.AVAILABLE.spelling(resource): [device.entry],
            f"Assigned{resource}": device.id,
            attr.spelling(attr.UNAVAILABLE): f"{device.id} {obstacle}",
        }
        return Slot.of(self.template.overlay(values))

    def _held(self, resource: str) -> list[str]:
        return [name for each in self.shares.values() for name in each.devices.get(resource, ())]


class _RunningJob(NamedTuple):
    """A job's lease, with its ad."""

    lease: Lease
    ad: ClassAd


class Inventory:
    """The hosts of a pool and the leases on them, from which its slots and claims follow."""

    def __init__(self, hosts: Iterable[ClassAd]) -> None:
        """`hosts` are the ads of whole partitionable slots, as `host_ad` makes them."""
        self._running: dict[JobId, _RunningJob] = {}
        self._live: dict[JobId, Claim] = {}
        self._ended: list[Claim] = []
        #: By the id of a device, why no new job may have it.
        self.obstacles: Mapping[str, str] = {}
        self.set_hosts(hosts)

    def set_hosts(self, hosts: Iterable[ClassAd]) -> None:
        """Change the hosts. Running jobs keep what they hold, even of a host that is gone."""
        self._hosts = {host.whole.host: host for host in map(_Host, hosts)}
        self._free = {name: host.whole for name, host in self._hosts.items()}
        self._changed = {name for name, host in self._hosts.items() if host.devices}
        self._placeholders: dict[str, list[Slot]] = {}
        self._dynamic: dict[str, Slot] = {}
        self._holders: dict[str, tuple[JobId, Share]] = {}
        for lease, ad in list(self._running.values()):
            self.occupy(lease, ad)

    def whole_slots(self) -> list[Slot]:
        """Return the slots as they would be if nothing ran."""
        return [self._hosts[name].whole for name in self._free]

    def device_ids(self) -> list[str]:
        """Return the ids of all devices on all hosts, held or not."""
        lists = (listed for host in self._hosts.values() for listed in host.devices.values())
        return [device.id for listed in lists for device in listed]

    def withhold(self, obstacles: Mapping[str, str]) -> bool:
        """Keep just these devices from new jobs. Return whether that changes what is free."""
        if obstacles == self.obstacles:
            return False
        before, self.obstacles = self.obstacles, obstacles
        hosts = self._hosts.items()
        self._changed.update(name for name, host in hosts if host.devices)
        return any(host.withheld(before) != host.withheld(obstacles) for _, host in hosts)

    def slots(self) -> list[Slot]:
        """Return the partitionable slots, the dynamic ones, and those of withheld devices."""
        for name in self._changed & self._free.keys():
            host = self._hosts[name]
            withheld = host.withheld(self.obstacles) if self.obstacles else ()
            self._free[name] = host.free(withheld)
            if host.devices:
                self._placeholders[name] = [
                    host.placeholder(resource, device, self.obstacles[device.id])
                    for resource, device in withheld
                ]
        self._changed.clear()
        placeholders = chain.from_iterable(self._placeholders.values())
        return [*self._free.values(), *self._dynamic.values(), *placeholders]

    def claims(self) -> list[Claim]:
        """Return the live claims, and those that have ended since `forget_ended`."""
        return [*self._live.values(), *self._ended]

    def forget_ended(self) -> None:
        """Drop the claims that have ended, once they have been charged for."""
        self._ended.clear()

    def leases(self) -> list[Lease]:
        """Return the leases of the running jobs."""
        return [running.lease for running in self._running.values()]

    def lease_of(self, job: JobId) -> Lease | None:
        """Return what a job holds now, if anything."""
        return self._running[job].lease if job in self._running else None

    def overcommitted(self) -> list[str]:
        """Return the partitionable slots of the hosts whose jobs hold more memory than there is."""
        hosts = map(self._hosts.__getitem__, self._free)
        return [host.whole.name for host in hosts if host.overcommitment()]

    def victims(self, match: Match) -> list[JobId]:
        """Return the jobs that a match displaces."""
        held = [self._holders[slot.name][0] for grant in match.grants for slot in grant.victims]
        return list(dict.fromkeys(held))

    def lease_for(self, match: Match, now: float) -> Lease:
        """Return what a match grants. Ask before its victims are released."""
        shares = tuple([self._share_for(grant) for grant in match.grants])
        terms = (match.group, match.negotiating_group, match.time_limit or 0)
        return Lease(match.job, match.submitter.name, now, shares, match.concurrency_limits, *terms)

    def _share_for(self, grant: Grant) -> Share:
        if holder := self._holders.get(grant.slot.name):
            name, portion = holder[1].host, holder[1].portion
        else:
            assert grant.portion is not None, "every host has a consumption policy"
            name, portion = grant.slot.host, grant.portion
        return Share(name, portion, grant.part, self._hosts[name].next_number())

    def occupy(self, lease: Lease, job: ClassAd) -> Claim:
        """Carve a dynamic slot for each of the lease's shares, and return the job's claim."""
        if not all(share.number for share in lease.shares):
            lease = lease._replace(shares=tuple(map(self._numbered, lease.shares)))
        slots = self._dynamic_slots(lease, job)
        for share, slot in zip(lease.shares, slots, strict=True):
            self._hosts[share.host].take(share)
            self._changed.add(share.host)
            self._dynamic[slot.name] = slot
            self._holders[slot.name] = (lease.job, share)
        self._hosts[lease.shares[0].host].excess_memory += lease.excess_memory
        claim = self._live[lease.job] = _claim(lease, job, slots)
        self._running[lease.job] = _RunningJob(lease, job)
        return claim

    def amend(self, lease: Lease, job: ClassAd) -> None:
        """Put a lease in the place of the one that its job holds, and end no claim."""
        self.release(lease.job, lease.start)
        self._ended.pop()
        self.occupy(lease, job)

    def release(self, job: JobId, now: float) -> Lease:
        """Free and return what a job holds. Its claim is kept as ended until `forget_ended`."""
        lease, claim = self._running.pop(job).lease, self._live.pop(job)
        for share, slot in zip(lease.shares, claim.slots, strict=True):
            self._hosts[share.host].give_back(share)
            self._changed.add(share.host)
            del self._dynamic[slot.name], self._holders[slot.name]
        self._hosts[lease.shares[0].host].excess_memory -= lease.excess_memory
        self._ended.append(replace(claim, end=max(now, lease.start)))
        return lease

    def recall(self, lease: Lease, end: float) -> None:
        """Add a claim that ended before this inventory was made, and has yet to be charged."""
        job = ClassAd()
        self._ended.append(replace(_claim(lease, job, self._dynamic_slots(lease, job)), end=end))

    def _numbered(self, share: Share) -> Share:
        return share._replace(number=share.number or self._host(share.host).next_number())

    def _host(self, name: str) -> _Host:
        if name not in self._hosts:
            gone = {"MyType": "Machine", "Machine": name, "Requirements": False}
            self._hosts[name] = _Host(ClassAd(gone))
        return self._hosts[name]

    def _dynamic_slots(self, lease: Lease, job: ClassAd) -> list[Slot]:
        of_the_claim, evaluator = _claim_attributes(lease, job), Evaluator(lease.start)
        slots: list[Slot] = []
        for share in lease.shares:
            name = share.slot_name
            attributes = self._host(share.host).sized(share.portion) | of_the_claim
            attributes[attr.NAME] = Attribute("Name", unparse_value(name, old=True))
            if lease.concurrency_limits and not slots:
                attributes |= literals({"ConcurrencyLimits": lease.concurrency_limits})
            ad = ClassAd.wrap(attributes)
            rank = as_number(evaluator.lookup(attr.RANK, ad, job)) or 0.0
            attributes[attr.CURRENT_RANK] = literal("CurrentRank", rank)[1]
            slots.append(Slot(ad, name, False, True, lease.submitter, lease.submitter))
        return slots


def _claim_attributes(lease: Lease, job: ClassAd) -> Attributes:
    """Return what each of a job's dynamic slots says of it."""
    user = job.string(attr.USER, lease.submitter)
    values = {"RemoteUser": user, "RemoteOwner": user, "AccountingGroup": lease.submitter}
    if lease.group:
        values |= {"RemoteGroup": lease.group, "RemoteNegotiatingGroup": lease.negotiating_group}
    for name in _REPEATED_FROM_THE_JOB:
        if attribute := job.attributes.get(name):
            values[attribute.name] = job.string(name) or job.number(name)
    if limit := lease.time_limit(job):
        values[attr.spelling(attr.TIME_LIMIT)] = limit
    return literals(values) | {
        attr.JOB_ID: Attribute("JobId", f'"{lease.job}"'),
        attr.JOB_START: Attribute.of("JobStart", lease.start),
        "enteredcurrentactivity": Attribute("EnteredCurrentActivity", str(int(lease.start))),
    }


def _claim(lease: Lease, job: ClassAd, slots: Sequence[Slot]) -> Claim:
    return Claim(
        submitter=lease.submitter,
        slots=tuple(slots),
        job=str(lease.job),
        queue=job.string(attr.QUEUE),
        project=job.string(attr.PROJECT),
        concurrency_limits=lease.concurrency_limits,
        start=lease.start,
        time_limit=lease.time_limit(job),
    )
