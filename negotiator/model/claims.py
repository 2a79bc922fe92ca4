"""Claims: the holds that jobs have on slots. All usage is counted from them."""

from collections.abc import Iterable
from dataclasses import dataclass

from negotiator.model import attributes as attr
from negotiator.model.jobs import time_limit
from negotiator.model.slots import Slot


@dataclass(slots=True, eq=False)
class Claim:
    """One job's hold on slots, charged to a submitter.

    It is never changed, though for speed it is not frozen.
    """

    submitter: str
    #: The static or dynamic slots held: several for a job on several hosts.
    slots: tuple[Slot, ...]
    #: `cluster.proc`, where it is known.
    job: str | None = None
    queue: str | None = None
    project: str | None = None
    #: As a job writes them: `matlab, db:2`.
    concurrency_limits: str = ""
    #: When it began. If unknown, it is charged for all the time since the last cycle.
    start: float | None = None
    #: Set only on a claim that has ended. It is charged up to then, and holds nothing.
    end: float | None = None
    #: Seconds that the job may run.
    time_limit: float | None = None


def claims_on(slots: Iterable[Slot]) -> list[Claim]:
    """Return the claims that slot ads tell of. A partitionable slot itself holds nothing."""
    return list(filter(None, map(claim_on, slots)))


def claim_on(slot: Slot) -> Claim | None:
    """Return the claim that a slot's ad tells of, if any."""
    if not (slot.claimed and slot.holder):
        return None
    ad = slot.ad
    limits = (ad.string(attr.CONCURRENCY_LIMITS), ad.string(attr.PREEMPTING_LIMITS))
    return Claim(
        submitter=slot.holder,
        slots=(slot,),
        job=ad.string(attr.JOB_ID),
        queue=ad.string(attr.QUEUE),
        project=ad.string(attr.PROJECT),
        concurrency_limits=",".join(filter(None, limits)),
        start=ad.number(attr.ENTERED_STATE) or ad.number(attr.JOB_START),
        time_limit=time_limit(ad) if attr.TIME_LIMIT in ad.attributes else None,
    )
