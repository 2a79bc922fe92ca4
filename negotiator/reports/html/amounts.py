"""Amounts as the pages write them: in cores, memory and GPUs, and never in weight."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from negotiator.model.figures import shown
from negotiator.model.resources import Resources
from negotiator.model.text import counted
from negotiator.reports.sizes import memory, unit_for

RESOURCE_HEADINGS = (">Cores", ">Memory", ">GPUs")


class Weights(NamedTuple):
    """Writes weights as cores where they are that, and otherwise as parts of the pool."""

    in_cores: bool
    pool_size: float

    def amount(self, weight: float) -> str:
        """Return `8 cores`, or `50% of the pool`."""
        if self.in_cores or not self.pool_size:
            return counted(_brief(weight), "core")
        return f"{shown(rounded(min(100, 100 * weight / self.pool_size)))}% of the pool"

    def beside_quota(self, weight: float, quota: float) -> str:
        """Return `2 cores`, or `25% of its quota`."""
        if self.in_cores or not quota:
            return self.amount(weight)
        return f"{weight / quota:,.0%} of its quota"


def rounded(amount: float) -> float:
    """Round to one decimal, or an amount under 1 to two significant digits."""
    return round(amount, 1) if amount >= 1 else float(f"{amount:.2g}")


def percent(fraction: float | None) -> str:
    """Return `75%`, or nothing for a fraction that is not known."""
    return "" if fraction is None else f"{fraction:,.0%}"


@lru_cache(maxsize=1024)
def resource_cells(resources: Resources) -> Sequence[str]:
    """Return a cell for each of `RESOURCE_HEADINGS`, which is empty for nothing."""
    amounts = (resources.cores, shown), (resources.memory, memory), (resources.gpus, shown)
    return [write(amount) if amount else "" for amount, write in amounts]


def part_cells(part: Resources, whole: Resources) -> list[str]:
    """Return cells such as `3 of 8`, which are empty for what there is none of."""
    unit, size = unit_for(whole.memory)
    some, every = (shown(round(each.memory / size, 1)) for each in (part, whole))
    return [
        f"{shown(part.cores)} of {shown(whole.cores)}" if whole.cores else "",
        f"{some} of {every} {unit}" if whole.memory else "",
        f"{shown(part.gpus)} of {shown(whole.gpus)}" if whole.gpus else "",
    ]


def _brief(amount: float) -> float:
    """Round to one decimal, unless that would show it as a whole number that it is not."""
    return amount if round(amount, 1) % 1 == 0 else round(amount, 1)
