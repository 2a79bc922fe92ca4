"""What follows from the memory that jobs really use: how much each holds, and who must go."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import psutil

from negotiator.pools.lease import Lease, Share
from negotiator.pools.local.runfiles import Hold, HoldCode, Resource

#: What a job holds follows what it uses once they differ by so many MiB, and by this part.
_STEP, _STEP_PART = 8, 1 / 32
#: The machine is short with less than so many MiB available, or this part of it if that is less.
_RESERVE, _RESERVE_PART = 2048, 1 / 20


class MemoryUse(NamedTuple):
    """The MiB that one run uses, and that it asked for."""

    run: str
    used: float
    requested: float

    @property
    def excess(self) -> float:
        """How far it is over its request."""
        return max(0, self.used - self.requested)


def as_used(lease: Lease, held: Lease, use: MemoryUse) -> Lease:
    """Return a lease grown by its job's excess, or the one `held` now if that is near enough."""
    before = held.excess_memory
    excess = int(use.excess) if use.excess >= _STEP else 0
    if excess == before or (excess and abs(excess - before) < max(_STEP, _STEP_PART * before)):
        return held
    first, *others = lease.shares
    return lease._replace(shares=(_grown(first, excess), *others), excess_memory=excess)


def _grown(share: Share, memory: int) -> Share:
    amounts = {**share.portion.amounts, "Memory": share.portion.amounts.get("Memory", 0) + memory}
    return share._replace(portion=replace(share.portion, amounts=amounts))


def first_to_go(uses: Sequence[MemoryUse], offered: float) -> tuple[str, Hold] | None:
    """Return the run that is furthest over its request, with the reason, if memory is short."""
    worst = max(uses, key=lambda use: use.excess, default=None)
    if not (worst and worst.excess and (shortage := _shortage(uses, offered))):
        return None
    reason = (
        f"The job used {worst.used:.0f} MiB of memory and had reserved {worst.requested:.0f}. "
        f"No job was further over its request when {shortage}"
    )
    return worst.run, Hold(reason, HoldCode.OUT_OF_RESOURCES, Resource.MEMORY)


def _shortage(uses: Sequence[MemoryUse], offered: float) -> str | None:
    """Say how memory is short, unless ending all the jobs that are over would not cure that."""
    machine = psutil.virtual_memory()
    # Until each job has next counted its share, a page that they all map is in several figures.
    if min(sum(use.used for use in uses), (machine.total - machine.available) >> 20) > offered:
        return f"jobs used more than the {offered:.0f} MiB that the pool offers"
    available, reserve = machine.available >> 20, (machine.total >> 20) * _RESERVE_PART
    if available < min(_RESERVE, reserve) <= sum(use.excess for use in uses):
        return f"the machine had only {available} MiB left"
    return None
