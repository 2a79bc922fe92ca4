"""The pool's stacked limits, as the cycle meets them. They hold under both sets of rules."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from negotiator.accountant.concurrency import parse_limits
from negotiator.accountant.limits import (
    ANYWHERE,
    JOBS,
    Consumer,
    Counter,
    LimitCounters,
    ResourcesByHost,
    by_host,
)
from negotiator.expr import ClassAd
from negotiator.matchmaker.caps import cap_reason
from negotiator.matchmaker.inputs import CycleInputs
from negotiator.matchmaker.outcome import Grant, Obstacle, Reason
from negotiator.matchmaker.placement.nodes import amounts_of
from negotiator.matchmaker.placement.solver.problem import CORES, Amounts, Headroom, NodeResources
from negotiator.matchmaker.submitters import PendingRequest, SubmitterState
from negotiator.model import attributes as attr
from negotiator.model.slots import Slot
from negotiator.policy.site import Limit

_SUBJECTS = {
    Obstacle.LIMIT: "the limit",
    Obstacle.GROUP_QUOTA: "the quota of group",
    Obstacle.CEILING: "the ceiling of",
}


class Charge(NamedTuple):
    """All that a job would count for, against any cap."""

    submitter: SubmitterState
    pending: PendingRequest
    cost: float
    tokens: str
    resources_by_host: ResourcesByHost
    #: The slot of a job that it displaces.
    victim: Slot | None = None

    @property
    def cores(self) -> float:
        return sum(amounts.get(CORES, 0) for amounts in self.resources_by_host.values())


def least_stake(submitter: SubmitterState, pending: PendingRequest, tokens: str) -> Charge:
    """Return what the job counts for wherever it runs."""
    amounts = {CORES: 1, **_requested(pending.request.ad)}
    if pending.layouts:
        amounts = {CORES: min(layout.cores for layout in pending.layouts)}
    return Charge(
        submitter, pending, pending.weight, tokens, by_host([(ANYWHERE, amounts)], tokens)
    )


def stake_in(
    grants: Sequence[Grant], submitter: SubmitterState, pending: PendingRequest, tokens: str
) -> Charge:
    """HTCondor's rules grant a whole partitionable slot, of which the job takes what it asks."""
    held = [
        (
            grant.slot.host,
            _requested(pending.request.ad) if _is_uncarved(grant) else amounts_of(grant),
        )
        for grant in grants
    ]
    victim = grants[0].slot if grants[0].preemption else None
    cost = sum(grant.cost for grant in grants)
    return Charge(submitter, pending, cost, tokens, by_host(held, tokens), victim)


def _is_uncarved(grant: Grant) -> bool:
    return grant.slot.partitionable and grant.portion is None


def _requested(job: ClassAd) -> Amounts:
    names = [name for name in job.attributes if name.startswith("request")]
    return {name.removeprefix("request"): amount for name in names if (amount := job.number(name))}


class Limits:
    def __init__(self, limits: Sequence[Limit], inputs: CycleInputs) -> None:
        self._claims = inputs.claims
        self.counters = LimitCounters(limits, inputs.tree, self._claims)
        self._consumers: dict[PendingRequest, Consumer] = {}
        self._victims: dict[str, Consumer] | None = None

    def consumer(self, submitter: SubmitterState, pending: PendingRequest) -> Consumer:
        if pending not in self._consumers:
            queue, project = (
                pending.request.ad.string(attr.QUEUE),
                pending.request.ad.string(attr.PROJECT),
            )
            self._consumers[pending] = self.counters.consumer(submitter.name, queue, project)
        return self._consumers[pending]

    def depend_on_hosts(self, submitter: SubmitterState, pending: PendingRequest) -> bool:
        return self.counters.depends_on_hosts(self.consumer(submitter, pending))

    def on(self, stake: Charge) -> Iterator[Reason]:
        """Yield each limit that the job would pass, net of its victim."""
        consumer = self.consumer(stake.submitter, stake.pending)
        freed = self._freed(stake.victim)
        for counter, used, wanted in self.counters.excesses(
            consumer, stake.resources_by_host, freed
        ):
            kind, name = Obstacle(counter.kind), counter.limit
            subject = f"{_SUBJECTS[kind]} {name} on {_described(counter)}"
            yield cap_reason(kind, name, subject, used, wanted, counter.allowed)

    def draws(self, stake: Charge) -> Mapping[Counter, float]:
        return self.counters.draws(
            self.consumer(stake.submitter, stake.pending), stake.resources_by_host
        )

    def charge(self, stake: Charge) -> None:
        for counter, amount in self._freed(stake.victim).items():
            self.counters.used[counter] -= amount
        self.counters.charge(self.consumer(stake.submitter, stake.pending), stake.resources_by_host)

    def headrooms(
        self,
        submitter: SubmitterState,
        pending: PendingRequest,
        tokens: str,
        nodes: Sequence[NodeResources],
    ) -> Iterator[Headroom]:
        """Yield what each counter leaves a job that is sure to take `tokens`."""
        by_host: dict[str, list[int]] = {}
        for index, node in enumerate(nodes):
            by_host.setdefault(node.host, []).append(index)
        for counter, hosts in self.counters.counters(
            self.consumer(submitter, pending), by_host
        ).items():
            room = counter.allowed - self.counters.used.get(counter, 0)
            covered = {index for host in hosts for index in by_host[host]}
            if counter.resource != JOBS:
                room -= parse_limits(tokens).get(counter.measure, 0)
                yield Headroom(counter.measure, max(0, room), covered)
            elif room < 1:
                yield Headroom(CORES, 0, covered)

    def _freed(self, slot: Slot | None) -> Mapping[Counter, float]:
        if slot is None:
            return {}
        if self._victims is None:
            self._victims = {
                held.name: self.counters.consumer(claim.submitter, claim.queue, claim.project)
                for claim in self._claims
                # One slot of a wider job frees no whole job, so it is not counted on.
                if claim.end is None and len(claim.slots) == 1
                for held in claim.slots
            }
        victim = self._victims.get(slot.name)
        return (
            self.counters.draws(victim, self.counters.resources_by_host([slot])) if victim else {}
        )


def _described(counter: Counter) -> str:
    names = {"user": counter.user, "queue": counter.queue}
    names |= {"project": counter.project, "host": counter.host}
    each = " and ".join(f"{kind} {name}" for kind, name in names.items() if name)
    resource = "MB of memory" if counter.resource == "memory" else counter.resource
    return f"{resource} for {each}" if each else resource
