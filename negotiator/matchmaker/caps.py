"""The caps on a match: ceilings, hard quotas, concurrency limits, and the pool's `limits`.

A cap is exceeded when

    used + wanted - freed > allowed

where `freed` is what a preempted job gives back. `Caps.on` yields every cap on a match, exceeded or
not. Deciding, reserving and explaining all go by these values.

Under HTCondor's rules a ceiling or quota is *soft*: no single match is tested against it, so the
last match may overshoot it. Under both sets of rules, a submitter's turn ends once it has spent
`ceiling_left`, and a group's once it has reached `within_quotas`.
"""

from collections.abc import Iterable, Iterator, Sequence
from math import inf
from typing import NamedTuple

from negotiator.accountant.claim_totals import WeighedClaim
from negotiator.accountant.concurrency import ConcurrencyLimits, parse_limits
from negotiator.accountant.ledger import Ledger
from negotiator.accountant.limits import JOBS, Counter
from negotiator.accountant.usage import Usage
from negotiator.groups.tree import Group
from negotiator.matchmaker.charges import Charge, LimitUsage
from negotiator.matchmaker.inputs import CycleInputs
from negotiator.matchmaker.matching import preemption
from negotiator.matchmaker.matching.offers import MatchCost
from negotiator.matchmaker.outcome import Obstacle, Reason
from negotiator.matchmaker.placement.solver.problem import CORES, Headroom, NodeResources
from negotiator.matchmaker.submitters import PendingRequest, SubmitterState
from negotiator.model.figures import TOLERANCE, shown
from negotiator.model.jobs import without_nice
from negotiator.policy.policy import Policy
from negotiator.policy.site import Limit

_SUBJECTS = {
    Obstacle.CEILING: "the ceiling of",
    Obstacle.GROUP_QUOTA: "the quota of group",
    Obstacle.CONCURRENCY_LIMIT: "the concurrency limit",
    Obstacle.LIMIT: "the limit",
}


class Cap(NamedTuple):
    """One bound on usage, and what a job would add to it."""

    kind: Obstacle
    name: str
    used: float
    wanted: float
    allowed: float
    #: Set if the cap is soft: the least that it must allow for any match to be made.
    least: float | None = None
    tolerance: float = TOLERANCE
    freed: float = 0.0
    #: Set if the cap is on one resource.
    counter: Counter | None = None

    @property
    def key(self) -> tuple[Obstacle, str, Counter | None]:
        """What is the same for this bound in every match."""
        return self.kind, self.name, self.counter

    def is_exceeded(self, reserved: float = 0.0) -> bool:
        """Return whether the job does not fit, with so much more kept for other jobs."""
        added = self.wanted - self.freed
        return added > 0 and self.used + reserved + added > self.allowed + self.tolerance

    @property
    def is_too_small(self) -> bool:
        """Whether the job would not fit even if nothing were in use."""
        needed = self.wanted if self.least is None else self.least
        return needed > self.allowed + self.tolerance

    @property
    def stops_next_match(self) -> bool:
        """Whether it stands in the way of even the first match of a turn.

        A soft cap does so once its whole units are in use, since HTCondor truncates it.
        """
        is_reached = self.least is None or self.used >= self.allowed // 1 or self.is_too_small
        return is_reached and self.is_exceeded()

    def reason(self, lasting: bool = False) -> Reason:
        """Say that the cap stands in the job's way: for now, or for good."""
        subject = f"{_SUBJECTS[self.kind]} {self.name}"
        subject += f" on {_described(self.counter)}" if self.counter else ""
        used, wanted, allowed = map(shown, (self.used, self.wanted, self.allowed))
        message = f"{subject}: {used} of {allowed} in use, and it needs {wanted}"
        if lasting:
            message = f"it needs {wanted}, and {subject} is only {allowed} in all"
            message += ", so it can never start"
        elif self.is_exceeded() and not self._replace(tolerance=TOLERANCE).is_exceeded():
            message += ", which is too much as HTCondor rounds the sum"
        return Reason(self.kind, message, self.name, self.used, self.wanted, self.allowed, lasting)


def limits_of(policy: Policy, ledger: Ledger) -> list[Limit]:
    """Return the declared limits, and the quotas and ceilings that are written by resource."""
    limits = list(policy.limits)
    for group in policy.groups:
        if group.resource_quota and not (group.accept_surplus or group.autoregroup):
            limits.append(Limit(group.name, group.resource_quota, kind="group_quota"))
        if group.ceiling:
            limits.append(Limit(group.name, group.ceiling, kind="ceiling"))
    return limits + [
        Limit(name, account.resource_ceilings, kind="ceiling")
        for name, account in ledger.submitters.items()
        if account.resource_ceilings
    ]


class _Ceiling(NamedTuple):
    """An account's ceiling in weight."""

    account: str
    allowed: float
    #: The accounts whose usage counts against it.
    counted: list[str]


class Caps:
    """Finds the caps on a match, at the usage of the moment. It changes nothing."""

    def __init__(
        self,
        inputs: CycleInputs,
        usage: Usage,
        concurrency: ConcurrencyLimits,
        limit_usage: LimitUsage | None,
        least_cost: float,
    ) -> None:
        policy = inputs.policy
        self._enforces_quotas = policy.strict_enforce_quota
        self._tree, self._quotas, self._slots = inputs.tree, inputs.quotas, inputs.slots
        self._accounts = inputs.ledger.submitters
        self._usage, self._limit_usage, self._least_cost = usage, limit_usage, least_cost
        self._known: dict[str, list[_Ceiling]] = {}
        #: Whether each match is tested against ceilings and quotas.
        self.are_hard = policy.rules.hard_caps
        self._concurrency_tolerance = TOLERANCE if policy.rules.tolerant_limits else 0.0
        self.concurrency = concurrency
        #: Whether `on_resources` can yield anything. If not, nobody need work out a `Charge`.
        self.count_resources = limit_usage is not None

    def on(self, charge: Charge) -> Iterator[Cap]:
        """Yield every cap on a match. The three parts are known at different times in a search."""
        yield from self.on_weight(charge.submitter, charge.cost)
        yield from self.on_concurrency(charge.concurrency_limits)
        yield from self.on_resources(charge)

    def on_weight(self, submitter: SubmitterState, cost: MatchCost) -> Iterator[Cap]:
        """Yield the ceilings and hard quotas on a match of this cost."""
        for ceiling in self._ceilings(submitter):
            freed = preemption.freed_among(cost, ceiling.counted) if cost.preemption else 0.0
            if not freed or freed < cost.weight:
                yield self._ceiling_cap(ceiling, cost.weight, freed)
        for group, freed in preemption.groups_that_gain(cost, submitter.group, self._tree):
            # A quota by resource is among the limits.
            if not (group.policy.accept_surplus or group.policy.resource_quota):
                used, quota = self._usage.subtree[group], self._quotas[group].subtree
                # A soft quota admits a first match of any size, unless it is truncated to nothing.
                least = None if self.are_hard else float(self._enforced_quota(group) < 1)
                figures = used, cost.weight, quota
                yield Cap(Obstacle.GROUP_QUOTA, group.name, *figures, least, TOLERANCE, freed)

    def hard_on_weight(self, submitter: SubmitterState, cost: MatchCost) -> Iterable[Cap]:
        """Return those of `on_weight` that each match is tested against."""
        return self.on_weight(submitter, cost) if self.are_hard else ()

    def on_concurrency(self, limits: str) -> Iterator[Cap]:
        """Yield a cap for each of a job's concurrency limits."""
        kind, tolerance = Obstacle.CONCURRENCY_LIMIT, self._concurrency_tolerance
        for name, wanted in parse_limits(limits).items():
            used, allowed = self.concurrency.used.get(name, 0.0), self.concurrency.allowed(name)
            yield Cap(kind, name, used, wanted, allowed, None, tolerance)

    def on_resources(self, charge: Charge) -> Iterator[Cap]:
        """Yield a cap for each counter of a limit, or of a ceiling or quota by resource."""
        if usage := self._limit_usage:
            freed, used = usage.freed(charge), usage.counters.used
            for counter, wanted in usage.wanted(charge).items():
                if wanted:
                    figures = used.get(counter, 0), wanted, counter.allowed
                    kind, given_back = Obstacle(counter.kind), freed.get(counter, 0)
                    yield Cap(kind, counter.limit, *figures, freed=given_back, counter=counter)

    def may_bound(self, submitter: SubmitterState) -> bool:
        """Return whether a ceiling or a cap on resources might apply to a submitter's jobs."""
        return self.count_resources or bool(self._ceilings(submitter))

    def used_by(self, submitter: str, cap: Cap) -> float:
        """Return how much a submitter uses of a ceiling in weight, or of a cap on resources."""
        if cap.counter and self._limit_usage:
            return self._limit_usage.counters.used_by.get((cap.counter, submitter), 0.0)
        return self._usage.submitters.get(submitter, 0.0)

    def taken_by(self, cap: Cap, job: WeighedClaim) -> float:
        """Return how much a running job takes of a quota, a ceiling or a limit."""
        if cap.counter and self._limit_usage:
            return self._limit_usage.counters.amounts_of(job.claim).get(cap.counter, 0.0)
        name = job.claim.submitter
        if cap.kind is Obstacle.CEILING:
            return job.weight if name in self._counted_with(cap.name) else 0.0
        is_below = any(group.name == cap.name for group in self._tree.group_of(name).path)
        return job.weight if is_below else 0.0

    def ceiling_left(self, submitter: SubmitterState) -> float:
        """Return the weight after which the submitter's ceilings end its turn.

        As in HTCondor, usage is rounded down, and less than the least cost of a match is nothing.
        """
        rooms = [each.allowed - int(self._held(each)) for each in self._ceilings(submitter)]
        left = min(rooms, default=inf)
        return 0.0 if left < self._least_cost else left

    def within_quotas(self, group: Group, usage: float, limit: float) -> int:
        """Return a group's limit, cut to the room under its hard quotas, and truncated.

        `usage` is that of the group's own submitters, from which the room is counted.
        """
        quotas = [(each, self._enforced_quota(each)) for each in group.path]
        rooms = [max(0.0, quota - self._usage.subtree[each]) for each, quota in quotas]
        return int(min([limit - usage, *rooms]) + usage if self._enforces_quotas else limit)

    def ceilings_against_a_turn(self, submitter: SubmitterState) -> list[Cap]:
        """Return the ceilings that leave the submitter too little to be given a turn."""
        ceilings = self._ceilings(submitter) if self.ceiling_left(submitter) <= 0 else ()
        caps = (self._ceiling_cap(each, self._least_cost) for each in ceilings)
        return [cap for cap in caps if cap.is_exceeded()]

    def depend_on_hosts(self, submitter: SubmitterState, pending: PendingRequest) -> bool:
        """Return whether some limit on the job counts only some hosts, or each by itself."""
        usage = self._limit_usage
        return bool(usage and usage.counters.depends_on_hosts(usage.consumer(submitter, pending)))

    def headrooms(
        self,
        submitter: SubmitterState,
        pending: PendingRequest,
        limits: str,
        nodes: Sequence[NodeResources],
        when_empty: bool = False,
    ) -> Iterator[Headroom]:
        """Yield the caps on resources as the placement solver takes them.

        `limits` are the concurrency limits that the job counts against wherever it runs.
        """
        if (usage := self._limit_usage) is None:
            return
        on_host: dict[str, list[int]] = {}
        for index, node in enumerate(nodes):
            on_host.setdefault(node.host, []).append(index)
        consumer, used = usage.consumer(submitter, pending), usage.counters.used
        for counter, hosts in usage.counters.counters(consumer, on_host).items():
            room = counter.allowed - (0 if when_empty else used.get(counter, 0))
            covered = {index for host in hosts for index in on_host[host]}
            if counter.resource != JOBS:
                room -= parse_limits(limits).get(counter.measure, 0)
                yield Headroom(counter.measure, max(0, room), covered)
            elif room < 1:
                yield Headroom(CORES, 0, covered)

    def _enforced_quota(self, group: Group) -> float:
        """Return the quota that bounds a group's limit. HTCondor takes a static one unscaled."""
        if group.policy.accept_surplus or not self._enforces_quotas:
            return inf
        return group.policy.quota if group.policy.static else self._quotas[group].subtree

    def _ceiling_cap(self, ceiling: _Ceiling, weight: float, freed: float = 0.0) -> Cap:
        least = None
        if not self.are_hard:  # What is left of a partitionable slot may weigh next to nothing.
            least = max(2 * TOLERANCE, 0 if self._slots.partitionable else self._least_cost)
        used = self._held(ceiling)
        return Cap(
            Obstacle.CEILING, ceiling.account, used, weight, ceiling.allowed, least, freed=freed
        )

    def _held(self, ceiling: _Ceiling) -> float:
        return sum([self._usage.submitters.get(name, 0.0) for name in ceiling.counted])

    def _ceilings(self, submitter: SubmitterState) -> list[_Ceiling]:
        """Return the submitter's own ceiling, or else those of its user's other accounts."""
        if (found := self._known.get(submitter.name)) is None:
            own = submitter.account.ceiling is not None
            names = [submitter.name] if own else self._tree.inherits_from(submitter.name)
            found = self._known[submitter.name] = [
                _Ceiling(name, allowed, self._counted_with(name))
                for name in names
                if (allowed := self._ceiling_of(name)) is not None
            ]
        return found

    def _counted_with(self, name: str) -> list[str]:
        others = self._tree.other_accounts(name) if name == without_nice(name) else ()
        return [name, *(other for other in others if self._ceiling_of(other) is None)]

    def _ceiling_of(self, name: str) -> float | None:
        return account.ceiling if (account := self._accounts.get(name)) else None


def _described(counter: Counter) -> str:
    names = {"user": counter.user, "queue": counter.queue}
    names |= {"project": counter.project, "host": counter.host}
    each = " and ".join(f"{kind} {name}" for kind, name in names.items() if name)
    resource = "MB of memory" if counter.resource == "memory" else counter.resource
    return f"{resource} for {each}" if each else resource
