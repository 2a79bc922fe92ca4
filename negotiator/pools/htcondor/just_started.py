"""Jobs that the schedds say are running, in slots whose ads do not show that yet.

A startd tells the collector of a claim some seconds after its job has started. The daemon knows
its own matches meanwhile. `--pool` asks the schedds, or it would give the same room out again.
"""

from collections import Counter
from collections.abc import Iterable, Sequence

from negotiator.expr import ClassAd
from negotiator.model import attributes as attr
from negotiator.model.ads import string
from negotiator.model.amounts import amount_in
from negotiator.model.autoclusters import job_id
from negotiator.model.drained import parent_name
from negotiator.model.jobs import JobStatus, submitter_name
from negotiator.model.portions import Portion, remainder
from negotiator.model.slots import Slot
from negotiator.pools.htcondor.in_flight import CLAIM_SECONDS

JUST_STARTED = (
    f"JobStatus == {JobStatus.RUNNING:d} && time() - EnteredCurrentStatus < {CLAIM_SECONDS}"
)
#: What a slot repeats of the job that it runs.
_REPEATED = (attr.CONCURRENCY_LIMITS, attr.QUEUE, attr.PROJECT, attr.TIME_LIMIT)
#: What is read of such a job, besides its requests.
NAMES = (attr.REMOTE_HOST, *_REPEATED, *attr.names(attr.Use.ENQUEUE | attr.Use.IDENTIFY))


def with_claims_of(jobs: Sequence[ClassAd], slots: Sequence[Slot], now: float) -> Sequence[Slot]:
    """Return the slots as they will be advertised once they show these running jobs."""
    if not jobs:
        return slots
    by_name = {slot.name: slot for slot in slots}
    children = Counter(map(parent_name, slots))
    changed: dict[str, Slot] = {}
    for job in jobs:
        name = string(job, attr.REMOTE_HOST)
        if slot := by_name.get(name):
            if not (slot.claimed or slot.partitionable):
                changed[name] = _claimed(slot.ad, job, now)
            continue
        above = parent_name(Slot.of(ClassAd({"Name": name}))) or ""
        if (parent := changed.get(above) or by_name.get(above)) and parent.partitionable:
            portion = _portion(job, parent.resources)
            changed[name] = _claimed(_carved(parent, portion, name), job, now)
            children[above] += 1
            # The ads of one startd arrive one by one, and the parent's may be the first.
            if children[above] > parent.ad.number(attr.NUM_DYNAMIC_SLOTS, 0):
                changed[above] = remainder(parent, _within(portion, parent))
    return [*(changed.pop(slot.name, slot) for slot in slots), *changed.values()]


def _portion(job: ClassAd, resources: Iterable[str]) -> Portion:
    asked = {name: amount_in(job, attr.REQUEST[name], 0) for name in resources}
    return Portion(
        {n: max(1, each) if n.lower() == attr.CPUS else each for n, each in asked.items()}
    )


def _within(portion: Portion, slot: Slot) -> Portion:
    """Cut a portion to what a slot shows, which lacks the room of jobs that have just ended."""
    return Portion(
        {n: min(each, amount_in(slot.ad, n.lower())) for n, each in portion.amounts.items()}
    )


def _carved(parent: Slot, portion: Portion, name: str) -> ClassAd:
    """Return the ad of a dynamic slot. Its devices are not known, so the parent keeps them."""
    ad = parent.ad.overlay({**portion.amounts, "Name": name})
    ad.update({"PartitionableSlot": False, "DynamicSlot": True})
    for resource in parent.resources:
        ad.attributes.pop(attr.AVAILABLE[resource], None)
    return ad


def _claimed(slot: ClassAd, job: ClassAd, now: float) -> Slot:
    claim = {"State": "Claimed", "Activity": "Busy", "JobId": str(job_id(job))}
    holder = dict.fromkeys(("RemoteUser", "AccountingGroup"), submitter_name(job))
    ad = slot.overlay({**claim, **holder, "EnteredCurrentState": int(now), "JobStart": int(now)})
    ad.attributes.update({key: job.attributes[key] for key in _REPEATED if key in job.attributes})
    return Slot.of(ad)
