"""Cores, memory and GPUs: the three amounts by which people judge a pool."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from negotiator.expr import ClassAd
from negotiator.model import attributes as attr
from negotiator.model.amounts import amount_in
from negotiator.model.slots import Slot

_NAMES = (attr.CPUS, attr.MEMORY, attr.GPUS)


@dataclass(frozen=True, slots=True)
class Resources:
    """Amounts of cores, memory and GPUs, which add up together."""

    cores: float = 0
    #: MiB.
    memory: float = 0
    gpus: float = 0

    @classmethod
    def of_slot(cls, slot: Slot) -> Self:
        """Return what a slot has. One that does not say has one core."""
        return cls(*[amount_in(slot.ad, name, name == attr.CPUS) for name in _NAMES])

    @classmethod
    def of_job(cls, job: ClassAd) -> Self:
        """Return what a job asks for, as far as that does not depend on the slot."""
        return cls(*[amount_in(job, attr.REQUEST[name], name == attr.CPUS) for name in _NAMES])

    @classmethod
    def of_amounts(cls, amounts: Mapping[str, float]) -> Self:
        """Return the three among amounts by resource, however their names are spelt."""
        by_key = {name.lower(): amount for name, amount in amounts.items()}
        return cls(*[by_key.get(name, 0) for name in _NAMES])

    def __add__(self, other: "Resources") -> "Resources":
        return Resources(
            self.cores + other.cores, self.memory + other.memory, self.gpus + other.gpus
        )

    def __sub__(self, other: "Resources") -> "Resources":
        return Resources(
            self.cores - other.cores, self.memory - other.memory, self.gpus - other.gpus
        )

    def within(self, most: "Resources") -> "Resources":
        """Return each amount brought to between nothing and that of `most`."""
        pairs = ((self.cores, most.cores), (self.memory, most.memory), (self.gpus, most.gpus))
        return Resources(*[max(0, min(pair)) for pair in pairs])
