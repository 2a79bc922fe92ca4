"""A slot: its ad, and the few facts of it that every cycle asks for."""

from dataclasses import dataclass, fields
from functools import lru_cache
from operator import attrgetter
from typing import Self

from negotiator.expr import ClassAd
from negotiator.model import attributes as attr

_CLAIMED_STATES = ("claimed", "preempting")
#: The resources of a slot that has no `MachineResources`, as far as it has an amount of them.
STANDARD_RESOURCES = tuple(map(attr.spelling, (attr.CPUS, attr.MEMORY, attr.DISK, attr.GPUS)))


@dataclass(slots=True, eq=False)
class Slot:
    """A static, partitionable or dynamic slot, with the facts that are read from its ad once.

    Slots compare by identity, so a pool that keeps an unchanged one lets caches keep theirs. One is
    never changed. It is not frozen only because that makes it five times as dear to build.
    """

    ad: ClassAd
    name: str
    partitionable: bool
    claimed: bool
    #: The submitter who is charged for the slot while it is claimed.
    holder: str | None
    #: The submitter whom a match would displace: the one on its way in, else the holder.
    occupant: str | None
    #: Whether the slot is partitionable and defines `Consumption<X>` for each of its resources.
    consumption_policy: bool = False
    #: Set on a partitionable slot that only one schedd, or one submitter there, can be given.
    only_schedd: str | None = None
    only_submitter: str | None = None

    @classmethod
    def of(cls, ad: ClassAd) -> Self:
        """Return the slot that this ad describes."""
        name = ad.string(attr.NAME) or ""
        claimed = (ad.string(attr.STATE) or "").lower() in _CLAIMED_STATES
        if ad.flag(attr.PARTITIONABLE):
            consumption = (attr.CONSUMPTION[resource] for resource in _resources(ad))
            return cls(
                ad,
                name,
                partitionable=True,
                claimed=claimed,
                holder=None,
                occupant=None,
                consumption_policy=attr.MACHINE_RESOURCES in ad.attributes
                and all(key in ad.attributes for key in consumption),
                only_schedd=ad.string(attr.REMOTE_SCHEDD),
            )
        holder = ad.string(attr.ACCOUNTING_GROUP) or ad.string(attr.REMOTE_USER)
        incoming = ad.string(attr.PREEMPTING_GROUP) or ad.string(attr.PREEMPTING_USER)
        return cls(ad, name, False, claimed, holder, occupant=incoming or holder)

    def without_requirements(self) -> "Slot":
        """Return the slot with `Requirements` that every job meets."""
        return self.with_ad(self.ad.overlay({attr.spelling(attr.REQUIREMENTS): True}))

    def with_ad(self, ad: ClassAd) -> "Slot":
        """Return a slot with the same facts and another ad."""
        return Slot(ad, *_FACTS(self))

    @property
    def host(self) -> str:
        """The slot's `Machine`, or else what follows the last `@` in its name."""
        return self.ad.string(attr.MACHINE) or self.name.rpartition("@")[2]

    @property
    def resources(self) -> tuple[str, ...]:
        """The names of what a job can consume here, as the ad spells them."""
        return _resources(self.ad)


_FACTS = attrgetter(*[field.name for field in fields(Slot)][1:])


def _resources(ad: ClassAd) -> tuple[str, ...]:
    if listed := ad.string(attr.MACHINE_RESOURCES):
        return _split_resources(listed)
    return tuple(name for name in STANDARD_RESOURCES if name.lower() in ad.attributes)


@lru_cache(maxsize=256)
def _split_resources(listed: str) -> tuple[str, ...]:
    return tuple(name for name in listed.replace(",", " ").split() if name.lower() != "swap")
