"""The running jobs by node, and when each can be expected to give its room back.

A job that has run for longer than a half-life, and twice as long as any that has lately ended, is
taken never to end, unless its time limit is near. Nobody waits for its room.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import cached_property
from math import inf
from typing import NamedTuple

from negotiator.matchmaker.inputs import CycleInputs
from negotiator.matchmaker.placement.nodes import Nodes, resources_of
from negotiator.matchmaker.placement.solver.problem import CORES, Amounts
from negotiator.model.claims import Claim


class Occupant(NamedTuple):
    """What one running job has on one node."""

    #: When its time limit is up; infinity if it has none.
    end: float
    claim: Claim
    amounts: Amounts
    #: On all its nodes together.
    cores: float


class Occupancy:
    """The jobs that ran when the cycle began. All is worked out on first use."""

    def __init__(self, inputs: CycleInputs, nodes: Nodes) -> None:
        self._inputs, self._nodes, self._now = inputs, nodes, inputs.evaluator.now
        self._patience = max(inputs.policy.priority_halflife, 2 * inputs.ledger.longest_run)

    def on(self, node: int) -> Sequence[Occupant]:
        """Return the jobs on a node."""
        return self._by_node.get(node, ())

    def jobs_of(self, submitter: str, nodes: Collection[int] | None = None) -> list[Occupant]:
        """Return a submitter's jobs on these nodes, or on all."""
        if not (own := self._by_submitter.get(submitter)):
            return []
        wanted = None if nodes is None else set(nodes)
        return [job for node, job in own if wanted is None or node in wanted]

    def will_end(self, job: Occupant) -> bool:
        """Return whether a job is worth waiting for."""
        start = job.claim.start
        is_young = start is None or self._now - start <= self._patience
        return is_young or abs(job.end - self._now) <= self._patience

    @cached_property
    def has_time_limits(self) -> bool:
        """Whether any running job has a time limit."""
        return any(claim.time_limit for claim in self._inputs.snapshot.claims)

    @cached_property
    def _by_node(self) -> dict[int, list[Occupant]]:
        claims = [claim for claim in self._inputs.snapshot.claims if claim.end is None]
        jobs = self._inputs.cache.each("occupants", claims, _occupants)
        found, locate = defaultdict(list), self._nodes.index_of_any.get
        for own in jobs:
            for name, job in own:
                if (node := locate(name)) is not None:
                    found[node].append(job)
        return found

    @cached_property
    def _by_submitter(self) -> dict[str, list[tuple[int, Occupant]]]:
        found = defaultdict(list)
        for node, jobs in self._by_node.items():
            for job in jobs:
                found[job.claim.submitter].append((node, job))
        return found


def _occupants(claim: Claim) -> list[tuple[str, Occupant]]:
    """Return what a claim has in each slot, by the slot's name."""
    rooms = [resources_of(slot).room for slot in claim.slots]
    is_dated = claim.time_limit is not None and claim.start is not None
    end = (claim.start or 0) + (claim.time_limit or 0) if is_dated else inf
    cores = sum(room[CORES] for room in rooms)
    pairs = zip(claim.slots, rooms, strict=True)
    return [(slot.name, Occupant(end, claim, room, cores)) for slot, room in pairs]
