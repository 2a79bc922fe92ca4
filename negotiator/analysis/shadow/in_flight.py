"""Matches of earlier cycles that were still on their way when a cycle ran.

A schedd does not offer an idle job for which it has a claim. And a negotiator matches a slot again
while its ad is stale. The slot then runs the job of the first match, and the schedd drops the
second and offers its job once more.
"""

from collections import Counter
from collections.abc import Container, Sequence
from math import inf
from typing import NamedTuple

from negotiator.analysis.shadow.ad_versions import RealMatch
from negotiator.analysis.shadow.states import State
from negotiator.htcondor.negotiator import recent_cycles
from negotiator.model import attributes as attr
from negotiator.model.ads import number, string
from negotiator.pools.htcondor.readings import Queues
from negotiator.pools.htcondor.watch import WatchedCycle

#: So long after a cycle, a startd has been claimed, and its ads show that.
_CLAIMING_SECONDS = 2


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
    #: An ad that was last heard by this time may not show the previous cycle's match.
    stale_until: float

    def is_matched_again(self, state: State) -> bool:
        """Return whether the cycle matched a slot whose ad did not show that it was given away."""
        again = {match.slot for match in state.matches if match.slot in self.slots}
        heard = (number(slot.ad, "lastheardfrom") for slot in state.slots if slot.name in again)
        return any(moment <= self.stale_until for moment in heard)


def in_flight_at(cycle: WatchedCycle, previous: PreviousCycle | None) -> InFlight:
    """Return what was on its way. Without `previous`, its matches may have been anyone's."""
    before, jobs = cycle.readings[0], Counter[str]()
    earlier = list(recent_cycles(cycle.negotiator_ad))[1:2]
    if previous:
        jobs.update(match.submitter for match in previous.matches)
        idle = before.queues.idle_jobs
        for first, ids in previous.queues.idle:
            jobs[first.submitter] -= sum((first.schedd, job) not in idle for job in ids)
        slots = {match.slot for match in previous.matches}
    else:
        matches = sum(each.matches for each in earlier)
        jobs.update({name: matches for name, _ in before.waiting})
        slots = set(before.slots) if matches else set()
    jobs = +jobs
    for slot in before.slots.values():
        has_no_job = slot.occupant != slot.holder or string(slot.ad, attr.ACTIVITY) == "Idle"
        if slot.claimed and slot.occupant and has_no_job:
            jobs[slot.occupant] += 1
            slots.add(slot.name)
    if earlier:
        return InFlight(jobs, slots, earlier[0].end + _CLAIMING_SECONDS)
    # The negotiator before this one may have run a cycle just before it stopped.
    stale_until = cycle.negotiator_ad.number("daemonstarttime", -inf) + _CLAIMING_SECONDS
    heard = {name: number(slot.ad, "lastheardfrom") for name, slot in before.slots.items()}
    return InFlight(jobs, slots | {n for n in heard if heard[n] <= stale_until}, stale_until)
