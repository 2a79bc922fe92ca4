"""The whole states that a cycle of HTCondor's negotiator may have seen."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from negotiator.analysis.shadow.ad_versions import RealMatch, SlotVersions, SubmitterVersions
from negotiator.analysis.shadow.choices import combinations
from negotiator.analysis.shadow.job_versions import has_unseen_jobs, job_choices
from negotiator.expr import ClassAd
from negotiator.model.ads import number, string
from negotiator.model.jobs import Request, Submitter
from negotiator.model.slots import Slot
from negotiator.model.snapshot import Snapshot
from negotiator.policy.policy import Policy
from negotiator.pools.htcondor.job_kinds import Kind, submitters_in
from negotiator.pools.htcondor.queues import as_advertised
from negotiator.pools.htcondor.watch import WatchedCycle

#: The states of one cycle have about this many slots and kinds together, within the two bounds.
_MOST_ADS = 50_000
_FEWEST_STATES, _MOST_STATES = 2, 64


@dataclass(frozen=True, eq=False)
class State:
    """The ads and jobs that a cycle may have seen, and the matches that it made if it did."""

    slots: Sequence[Slot]
    #: In the collector's order.
    submitter_ads: Sequence[ClassAd]
    kinds: Sequence[Kind]
    matches: Sequence[RealMatch]

    @cached_property
    def queues(self) -> list[Submitter]:
        """The jobs, as requests."""
        return submitters_in(self.kinds)

    def snapshot(self, policy: Policy, now: float) -> Snapshot:
        """Return what our daemon would give its cycle."""
        return as_advertised(self.slots, self.submitter_ads, self.queues, policy, now)

    @property
    def has_jobs_for_matches(self) -> bool:
        """Whether each submitter has a job for each of its matches, and an ad that tells of any."""
        asking = {string(ad, "name") for ad in self.submitter_ads if number(ad, "idlejobs") > 0}
        jobs: Counter[str] = Counter()
        for kind in self.kinds:
            if kind.job.submitter in asking:
                jobs[kind.job.submitter] += len(kind.jobs)
        return Counter(match.submitter for match in self.matches) <= jobs


class PossibleStates(NamedTuple):
    """States that fit all that is known of a cycle, the likeliest first."""

    states: list[State]
    #: Whether they are all that can be put together from the readings.
    complete: bool
    #: Whether the cycle may have seen an ad or a job that no reading has.
    has_gaps: bool


def possible_states(cycle: WatchedCycle, with_claims: Mapping[str, int]) -> PossibleStates:
    """Return the states that the cycle may have seen. `with_claims` is as for `job_choices`."""
    before, queues_read = cycle.readings[0], dict.fromkeys(each.queues for each in cycle.readings)
    kinds = [kind for each in queues_read for kind in (*each.idle, *each.started)]
    requests = [Request(job.ad, ids, job.autocluster) for job, ids in kinds]
    for reading in cycle.readings:  # Any reading's slots may meet any reading's jobs.
        reading.slot_ads.significance(cycle.strict)
        reading.slot_ads.load_for_jobs([Submitter("", requests)], reading.significance)
    most = min(max(_FEWEST_STATES, _MOST_ADS // (len(before.slots) + len(kinds) + 1)), _MOST_STATES)

    slots, submitters = SlotVersions(cycle), SubmitterVersions(cycle)
    slot_sets, all_sets = slots.possible(most)
    if not slot_sets:
        return PossibleStates([], all_sets, has_gaps=True)
    matches = Counter(match.submitter for match in slot_sets[0].matches)
    jobs = job_choices(cycle.readings, matches, with_claims, most)
    choices: list[Sequence[Any]] = [slot_sets, *submitters.choices, *jobs]
    ways, complete = combinations(choices, most)
    states = []
    for seen, *rest in ways:
        ads, queues = rest[: len(submitters.choices)], rest[len(submitters.choices) :]
        offered = [kind for part in queues for kind in part if kind.jobs]
        states.append(State(seen.slots, submitters.in_order(ads), offered, seen.matches))
    has_gaps = submitters.has_gaps or any(slots.has_gaps(seen.matches) for seen in slot_sets)
    has_gaps |= has_unseen_jobs(cycle.readings)
    states = [state for state in states if state.has_jobs_for_matches]
    return PossibleStates(states, complete and all_sets, has_gaps)
