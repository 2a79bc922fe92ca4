"""The running jobs by node, and when each can be expected to give its room back.

A job that has run for longer than a half-life, and twice as long as any of its submitter's that has
lately ended, is taken never to end, unless its time limit is near. Nobody waits for its room.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from math import inf
from typing import NamedTuple

from negotiator.accountant.claim_totals import WeighedClaim
from negotiator.matchmaker.backfill.timeline import RunningJob
from negotiator.matchmaker.inputs import CycleInputs
from negotiator.matchmaker.placement.nodes import Nodes, resources_of
from negotiator.matchmaker.placement.solver.problem import CORES, Amounts, lacking, plus
from negotiator.model import attributes as attr
from negotiator.model.claims import Claim
from negotiator.model.slots import Slot


class Occupant(NamedTuple):
    """What one running job has in one slot."""

    claim: Claim
    slot: Slot
    amounts: Amounts
    #: In all its slots together.
    cores: float
    #: A claim may be older than its job.
    start: float | None
    #: When its time limit is up; infinity if it has none.
    end: float

    def is_like(self, submitter: str, needs: Amounts) -> bool:
        """Return whether it is the submitter's, and at least as large as a job of these needs."""
        return self.claim.submitter == submitter and not lacking(needs, self.amounts)


class Occupancy:
    """The jobs that ran when the cycle began. All is worked out on first use."""

    def __init__(self, inputs: CycleInputs, nodes: Nodes) -> None:
        self._inputs, self._nodes, self._now = inputs, nodes, inputs.evaluator.now
        self._halflife, self._longest = inputs.policy.priority_halflife, inputs.ledger.longest_runs

    def on(self, node: int) -> Sequence[Occupant]:
        """Return the jobs on a node."""
        return self.by_node.get(node, ())

    def jobs_of(self, submitter: str, nodes: Collection[int] | None = None) -> list[Occupant]:
        """Return a submitter's jobs on these nodes, or on all."""
        totals = self._inputs.claim_totals.get(submitter)
        claims = [each.claim for each in totals.live] if totals else []
        recall = self._inputs.cache.recall
        jobs = [job for own in claims for job in recall("own occupants", own, _occupants, own)]
        if nodes is None:
            return jobs
        wanted, locate = set(nodes), self._nodes.index_of_any.get
        return [job for job in jobs if locate(job.slot.name) in wanted]

    def will_end(self, job: Occupant) -> bool:
        """Return whether a job is worth waiting for."""
        patience = max(self._halflife, 2 * self._longest.get(job.claim.submitter, 0.0))
        is_young = job.start is None or self._now - job.start <= patience
        return is_young or abs(job.end - self._now) <= patience

    @cached_property
    def endless(self) -> Mapping[Claim, WeighedClaim]:
        """The claims of the jobs that are not worth waiting for."""
        jobs = (job for own in self.by_node.values() for job in own)
        found = {job.claim for job in jobs if not self.will_end(job)}
        live = (each for own in self._inputs.claim_totals.values() for each in own.live)
        return {each.claim: each for each in live if each.claim in found} if found else {}

    def as_running(self, by_node: Mapping[int, Sequence[Occupant]]) -> list[RunningJob]:
        """Return some of the jobs as a timeline takes them, in the order of their claims."""
        found: dict[Claim, RunningJob] = {}
        for node, jobs in by_node.items():
            for claim, _, amounts, _, start, _ in jobs:
                taken = found[claim].taken if claim in found else {}
                taken = {**taken, node: plus(taken[node], amounts) if node in taken else amounts}
                found[claim] = RunningJob(
                    taken, self._now if start is None else start, claim.time_limit
                )
        return [found[claim] for claim in self._inputs.snapshot.claims if claim in found]

    @cached_property
    def has_time_limits(self) -> bool:
        """Whether any running job has a time limit."""
        return any(claim.time_limit for claim in self._inputs.snapshot.claims)

    @cached_property
    def by_node(self) -> Mapping[int, Sequence[Occupant]]:
        """The jobs on each node that has any."""
        claims = [claim for claim in self._inputs.snapshot.claims if claim.end is None]
        found, locate = defaultdict(list), self._nodes.index_of_any.get
        for own in self._inputs.cache.each("occupants", claims, _occupants):
            for job in own:
                if (node := locate(job.slot.name)) is not None:
                    found[node].append(job)
        return found


def _occupants(claim: Claim) -> list[Occupant]:
    """Return what a claim has in each of its slots."""
    rooms = [resources_of(slot).room for slot in claim.slots]
    starts = [claim.start, *(slot.ad.number(attr.JOB_START) for slot in claim.slots[:1])]
    start = max([each for each in starts if each is not None], default=None)
    end = inf if start is None or claim.time_limit is None else start + claim.time_limit
    cores = sum([room[CORES] for room in rooms])
    pairs = zip(claim.slots, rooms, strict=True)
    return [Occupant(claim, slot, room, cores, start, end) for slot, room in pairs]
