"""The running jobs by node, and when each can be expected to give its room back.

A job that has run for longer than a half-life, and twice as long as any of its submitter's that has
lately ended, is taken never to end, unless its time limit is near. Nobody waits for its room.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from itertools import accumulate, filterfalse
from math import inf
from operator import attrgetter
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


class Occupants:
    """The jobs on one node. They never change, so later cycles may have them too."""

    def __init__(self, jobs: Sequence[Occupant]) -> None:
        self.jobs = jobs

    @cached_property
    def by_end(self) -> Sequence[Occupant]:
        """The jobs, those first whose time limit is up first."""
        return sorted(self.jobs, key=attrgetter("end"))

    @cached_property
    def releases(self) -> tuple[Sequence[float], Sequence[float]]:
        """The cores that are back by each of those ends; and the ends, and then infinity."""
        cores = accumulate([job.amounts[CORES] for job in self.by_end])
        return list(cores), [*(job.end for job in self.by_end), inf]


NO_OCCUPANTS = Occupants(())


class Running(NamedTuple):
    """A running job as a timeline takes it, and one of its occupants, to speak for them all."""

    occupant: Occupant
    job: RunningJob


class Occupancy:
    """The jobs that ran when the cycle began. All is worked out on first use."""

    def __init__(self, inputs: CycleInputs, nodes: Nodes) -> None:
        self._inputs, self._nodes, self._now = inputs, nodes, inputs.evaluator.now
        self._halflife, self._longest = inputs.policy.priority_halflife, inputs.ledger.longest_runs
        self._ending: dict[frozenset[int], Sequence[Running]] = {}

    def on(self, node: int) -> Sequence[Occupant]:
        """Return the jobs on a node."""
        return self.by_node.get(node, NO_OCCUPANTS).jobs

    def jobs_of(self, submitter: str, nodes: Collection[int] | None = None) -> list[Occupant]:
        """Return a submitter's jobs on these nodes, or on all."""
        totals = self._inputs.claim_totals.get(submitter)
        claims = [each.claim for each in totals.live] if totals else []
        jobs = [job for own in claims for job in self._occupants_of(own)]
        if nodes is None:
            return jobs
        wanted, locate = set(nodes), self._nodes.index_of_any.get
        return [job for job in jobs if locate(job.slot.name) in wanted]

    def will_end(self, job: Occupant) -> bool:
        """Return whether a job is worth waiting for."""
        if job.start is None or (age := self._now - job.start) <= self._halflife:
            return True
        patience = max(self._halflife, 2 * self._longest.get(job.claim.submitter, 0.0))
        return age <= patience or abs(job.end - self._now) <= patience

    @cached_property
    def endless(self) -> Mapping[Claim, WeighedClaim]:
        """The claims of the jobs that are not worth waiting for."""
        jobs = (job for own in self.by_node.values() for job in own.jobs)
        found = {job.claim for job in jobs if not self.will_end(job)}
        live = (each for own in self._inputs.claim_totals.values() for each in own.live)
        return {each.claim: each for each in live if each.claim in found} if found else {}

    @cached_property
    def running(self) -> Sequence[Running]:
        """The jobs that have something on some node, in the order of their claims."""
        found = self._inputs.host_cache.each("running", self._live, self._running)
        return [each for (each,) in found if each]

    def ending_on(self, nodes: frozenset[int]) -> Sequence[Running]:
        """Return the jobs that are worth waiting for, with just what they have on these nodes."""
        if nodes not in self._ending:
            found = [each for each in self.running if self.will_end(each.occupant)]
            if len(nodes) < len(self._nodes.slots):
                cut = ((each, each.job.taken.items()) for each in found)
                taken = [(each, {n: own for n, own in held if n in nodes}) for each, held in cut]
                found = [Running(e.occupant, e.job._replace(taken=own)) for e, own in taken if own]
            self._ending[nodes] = found
        return self._ending[nodes]

    @cached_property
    def has_time_limits(self) -> bool:
        """Whether any running job has a time limit."""
        return any(claim.time_limit for claim in self._inputs.snapshot.claims)

    @cached_property
    def by_node(self) -> Mapping[int, Occupants]:
        """The jobs on each node that has any."""
        parts, claims = self._inputs.host_cache.parts, set(self._live)
        if last := parts.get("occupancy"):
            found = self._since(*last)
        else:
            jobs, locate = defaultdict(list), self._nodes.index_of_any.get
            for own in map(self._occupants_of, self._live):
                for job in own:
                    if (node := locate(job.slot.name)) is not None:
                        jobs[node].append(job)
            found = {node: Occupants(own) for node, own in jobs.items()}
        parts["occupancy"] = claims, found
        return found

    def _since(self, claims: set[Claim], by_node: Mapping[int, Occupants]) -> dict[int, Occupants]:
        """Return the jobs on each host, given the claims and the jobs of an earlier cycle."""
        found, parent_of = dict(by_node), self._nodes.parent_of
        gone = claims.difference(self._live)
        for node in {parent_of(slot) for claim in gone for slot in claim.slots}:
            if jobs := [job for job in found.pop(node).jobs if job.claim not in gone]:
                found[node] = Occupants(jobs)
        for claim in filterfalse(claims.__contains__, self._live):
            for job in self._occupants_of(claim):
                node = parent_of(job.slot)
                found[node] = Occupants([*found.get(node, NO_OCCUPANTS).jobs, job])
        return found

    @cached_property
    def _live(self) -> list[Claim]:
        return [claim for claim in self._inputs.snapshot.claims if claim.end is None]

    def _occupants_of(self, claim: Claim) -> list[Occupant]:
        if (jobs := self._known.get(claim)) is None:
            volatile_reads = self._inputs.evaluator.volatile_reads
            jobs = _occupants(claim)
            if self._inputs.evaluator.volatile_reads == volatile_reads:
                self._known[claim] = jobs
        return jobs

    @cached_property
    def _known(self) -> dict[Claim, list[Occupant]]:
        """What earlier cycles have worked out of the claims that are still there."""
        known: dict[Claim, list[Occupant]] = self._inputs.cache.part("occupants", dict)
        for gone in known.keys() - self._inputs.snapshot.claims:
            del known[gone]
        return known

    def _running(self, claim: Claim) -> list[Running | None]:
        """Return, in a list, what a claim has on the nodes, or None if it has nothing there."""
        jobs, taken = self._occupants_of(claim), dict[int, Amounts]()
        for job in jobs:
            if (node := self._nodes.find(job.slot)) is not None:
                taken[node] = plus(taken[node], job.amounts) if node in taken else job.amounts
        if not taken:
            return [None]
        start = self._inputs.evaluator.read_clock() if jobs[0].start is None else jobs[0].start
        return [Running(jobs[0], RunningJob(taken, start, claim.time_limit))]


def _occupants(claim: Claim) -> list[Occupant]:
    """Return what a claim has in each of its slots."""
    rooms = [resources_of(slot).room for slot in claim.slots]
    starts = [claim.start, *(slot.ad.number(attr.JOB_START) for slot in claim.slots[:1])]
    start = max([each for each in starts if each is not None], default=None)
    end = inf if start is None or claim.time_limit is None else start + claim.time_limit
    cores = sum([room[CORES] for room in rooms])
    pairs = zip(claim.slots, rooms, strict=True)
    return [Occupant(claim, slot, room, cores, start, end) for slot, room in pairs]
