"""Matches of earlier cycles that were still on their way when a cycle ran.

A schedd does not offer an idle job for which it has a claim. And a negotiator matches a slot again
while its ad is stale, though the slot then runs the job of the first match.
"""

from collections import Counter
from collections.abc import Container, Sequence
from typing import NamedTuple

from negotiator.analysis.shadow.ad_versions import RealMatch
from negotiator.htcondor.negotiator import recent_cycles
from negotiator.model import attributes as attr
from negotiator.model.ads import string
from negotiator.pools.htcondor.readings import Queues
from negotiator.pools.htcondor.watch import WatchedCycle


class PreviousCycle(NamedTuple):
    """The queues before a cycle, and its matches."""

    queues: Queues
    matches: Sequence[RealMatch]


class InFlight(NamedTuple):
    """The most that may have been on its way."""

    #: By submitter, how many idle jobs had a claim.
    jobs: Counter[str]
    #: The slots that were given away already.
    slots: Container[str]


def in_flight_at(cycle: WatchedCycle, previous: PreviousCycle | None) -> InFlight:
    """Return what was on its way. Without `previous`, its matches may have been anyone's."""
    before, jobs = cycle.readings[0], Counter[str]()
    if previous:
        jobs.update(match.submitter for match in previous.matches)
        idle = before.queues.idle_jobs
        for first, ids in previous.queues.idle:
            jobs[first.submitter] -= sum((first.schedd, job) not in idle for job in ids)
        slots = {match.slot for match in previous.matches}
    else:
        matches = sum(each.matches for each in list(recent_cycles(cycle.negotiator_ad))[1:2])
        jobs.update({name: matches for name, _ in before.waiting})
        slots = set(before.slots) if matches else set()
    jobs = +jobs
    for slot in before.slots.values():
        has_no_job = slot.occupant != slot.holder or string(slot.ad, attr.ACTIVITY) == "Idle"
        if slot.claimed and slot.occupant and has_no_job:
            jobs[slot.occupant] += 1
            slots.add(slot.name)
    return InFlight(jobs, slots)
