"""What a job counts for against caps, and the counters of the pool's `limits` in a cycle."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from negotiator.accountant.limits import (
    ANYWHERE,
    Consumer,
    Counter,
    LimitCounters,
    ResourcesByHost,
    by_host,
)
from negotiator.groups.tree import GroupTree
from negotiator.matchmaker.matching import preemption
from negotiator.matchmaker.matching.offers import MatchCost
from negotiator.matchmaker.outcome import Grant
from negotiator.matchmaker.placement.nodes import amounts_of
from negotiator.matchmaker.placement.solver.problem import CORES
from negotiator.matchmaker.submitters import PendingRequest, SubmitterState
from negotiator.model import attributes as attr
from negotiator.model.amounts import requested
from negotiator.model.claims import Claim
from negotiator.model.slots import Slot
from negotiator.policy.site import Limit


class Charge(NamedTuple):
    """All that a job would count for, against any cap."""

    submitter: SubmitterState
    pending: PendingRequest
    cost: MatchCost
    concurrency_limits: str
    resources: ResourcesByHost
    #: The slots of the jobs that it displaces.
    victims: Sequence[Slot] = ()

    @property
    def cores(self) -> float:
        """The cores on all its hosts together."""
        return sum(amounts.get(CORES, 0) for amounts in self.resources.values())

    def in_full(self) -> "Charge":
        """Return the charge with nothing taken off for the jobs that it displaces."""
        return self._replace(cost=MatchCost(self.cost.weight), victims=()) if self.victims else self


def least_charge(submitter: SubmitterState, pending: PendingRequest, limits: str) -> Charge:
    """Return what the job counts for wherever it runs. `limits` are its concurrency limits."""
    amounts = {CORES: 1, **requested(pending.request.ad)}
    if pending.layouts:
        amounts = {CORES: min(layout.cores for layout in pending.layouts)}
    resources = by_host([(ANYWHERE, amounts)], limits)
    return Charge(submitter, pending, MatchCost(pending.weight), limits, resources)


def charge_for(
    grants: Sequence[Grant], submitter: SubmitterState, pending: PendingRequest, limits: str
) -> Charge:
    """Return what the job counts for in these grants.

    HTCondor's rules grant a whole partitionable slot, of which the job takes what it asks for.
    """
    job = pending.request.ad
    held = [(g.slot.host, requested(job) if _is_uncarved(g) else amounts_of(g)) for g in grants]
    victims = [slot for grant in grants for slot in grant.victims]
    return Charge(submitter, pending, cost_of(grants), limits, by_host(held, limits), victims)


def cost_of(grants: Sequence[Grant]) -> MatchCost:
    """Return what these grants cost together."""
    weight = sum([grant.cost for grant in grants])
    evictions = [each for grant in grants for each in grant.evictions]
    return preemption.cost_of(weight, evictions) if evictions else MatchCost(weight)


def _is_uncarved(grant: Grant) -> bool:
    return grant.slot.partitionable and grant.portion is None


class LimitUsage:
    """The counters of the limits, with the cycle's own matches added as they are made."""

    def __init__(self, limits: Sequence[Limit], tree: GroupTree, claims: Sequence[Claim]) -> None:
        self._claims = claims
        self.counters = LimitCounters(limits, tree, claims)
        self._consumers: dict[PendingRequest, Consumer] = {}

    def consumer(self, submitter: SubmitterState, pending: PendingRequest) -> Consumer:
        """Return the user, queue and project by which limits know the job."""
        if pending not in self._consumers:
            job = pending.request.ad
            queue, project = job.string(attr.QUEUE), job.string(attr.PROJECT)
            self._consumers[pending] = self.counters.consumer(submitter.name, queue, project)
        return self._consumers[pending]

    def wanted(self, charge: Charge) -> Mapping[Counter, float]:
        """Return what the job would add to each counter."""
        consumer = self.consumer(charge.submitter, charge.pending)
        return self.counters.amounts(consumer, charge.resources)

    def freed(self, charge: Charge) -> Mapping[Counter, float]:
        """Return what the job's victims would give back to each counter."""
        freed = dict[Counter, float]()
        for slot in charge.victims:
            if claim := self._evictable.get(slot.name):
                for counter, amount in self.counters.amounts_of(claim).items():
                    freed[counter] = freed.get(counter, 0) + amount
        return freed

    def add(self, charge: Charge) -> None:
        """Count a match, net of its victims."""
        for counter, amount in self.freed(charge).items():
            self.counters.used[counter] -= amount
        self.counters.charge(self.consumer(charge.submitter, charge.pending), charge.resources)

    @cached_property
    def _evictable(self) -> Mapping[str, Claim]:
        return preemption.claims_ended_by_slot(self._claims)
