"""The counters of the pool's `limits`. They are counted from the claims, and never stored.

Every limit that covers a job applies. A limit has a counter for each user, queue, project or
host that it names with `per_`, and of a job on several hosts it counts only the hosts it covers.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from negotiator.accountant.concurrency import parse_limits
from negotiator.accountant.ledger import Ledger
from negotiator.groups.tree import GroupTree
from negotiator.model.amounts import amount_in
from negotiator.model.claims import Claim
from negotiator.model.slots import Slot
from negotiator.policy.policy import Policy
from negotiator.policy.site import Consumers, Limit

JOBS = "jobs"
SLOTS = "slots"
#: The host of a job that has none yet. Only limits that say nothing of hosts cover it.
ANYWHERE = ""
#: What a job has, by host and then by the lower-case name of the slot's or the shared resource.
ResourcesByHost = Mapping[str, Mapping[str, float]]


class Consumer(NamedTuple):
    user: str
    queue: str | None
    project: str | None
    submitter: str


class Counter(NamedTuple):
    """One cap of one limit. `user` to `host` are set where the limit has a counter for each."""

    limit: str
    resource: str
    allowed: float
    user: str | None = None
    queue: str | None = None
    project: str | None = None
    host: str | None = None
    kind: str = "limit"

    @property
    def measure(self) -> str:
        """What a footprint calls the thing counted. A slot, in LSF's sense, is a core."""
        return "cpus" if self.resource == SLOTS else self.resource.lower()


class Excess(NamedTuple):
    counter: Counter
    used: float
    wanted: float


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


class LimitCounters:
    def __init__(self, limits: Sequence[Limit], tree: GroupTree, claims: Iterable[Claim]) -> None:
        self._limits = limits
        self._tree = tree
        self._covering: dict[Consumer, list[tuple[Limit, list[Counter]]]] = {}
        self._named_users = frozenset[str]().union(
            *(limit.users.excluded.union(limit.users.names or ()) for limit in limits)
        )
        self._measures = {name.lower() for limit in limits for name in limit.caps}
        self._measures = (self._measures - {JOBS, SLOTS}) | {"cpus"}
        self.used: dict[Counter, float] = defaultdict(float)
        for holder, slots, tokens in _jobs_of(claims) if limits else ():
            consumer = self.consumer(holder.submitter, holder.queue, holder.project)
            self.charge(consumer, self.resources_by_host(slots, tokens))

    def consumer(self, submitter: str, queue: str | None, project: str | None) -> Consumer:
        """Limits go by the accounting user: the submitter's name less its domain and its group.

        The group may be an undeclared one, so `other.ann` is `ann` too if some limit names her.
        """
        user = self._tree.user_of(submitter).rsplit("@", 1)[0]
        last = user.rpartition(".")[2]
        known = user in self._named_users or last not in self._named_users
        return Consumer(user if known else last, queue, project, submitter)

    def resources_by_host(self, slots: Iterable[Slot], tokens: str = "") -> ResourcesByHost:
        """Return what a job has in these slots. Shared resources count on its first host."""
        held = ((slot.host, self.amounts_in(slot)) for slot in slots)
        return by_host(held, tokens)

    def amounts_in(self, slot: Slot) -> dict[str, float]:
        return {name: amount_in(slot.ad, name) or int(name == "cpus") for name in self._measures}

    def counters(self, consumer: Consumer, hosts: Collection[str]) -> dict[Counter, list[str]]:
        """Return the counters that a job on these hosts would meet, and the hosts each counts."""
        found: dict[Counter, list[str]] = {}
        for limit, counters in self._limits_on(consumer):
            covered = [host for host in hosts if _covers_host(limit.hosts, host)]
            for counter in counters if covered else ():
                if limit.hosts.each:
                    found.update((counter._replace(host=host), [host]) for host in covered)
                else:
                    found[counter] = covered
        return found

    def depends_on_hosts(self, consumer: Consumer) -> bool:
        return any(not _is_everyone(limit.hosts) for limit, _ in self._limits_on(consumer))

    def excesses(
        self,
        consumer: Consumer,
        resources_by_host: ResourcesByHost,
        freed: Mapping[Counter, float] | None = None,
    ) -> list[Excess]:
        """Return each counter that the job would take past its cap, net of what a victim frees."""
        return [
            Excess(counter, self.used.get(counter, 0), wanted)
            for counter, wanted in self.draws(consumer, resources_by_host).items()
            if (net := wanted - (freed or {}).get(counter, 0)) > 0
            and self.used.get(counter, 0) + net > counter.allowed
        ]

    def draws(self, consumer: Consumer, resources_by_host: ResourcesByHost) -> dict[Counter, float]:
        return {
            counter: 1
            if counter.resource == JOBS
            else sum(resources_by_host[host].get(counter.measure, 0) for host in hosts)
            for counter, hosts in self.counters(consumer, resources_by_host).items()
        }

    def charge(self, consumer: Consumer, resources_by_host: ResourcesByHost, sign: int = 1) -> None:
        for counter, amount in self.draws(consumer, resources_by_host).items():
            self.used[counter] += sign * amount

    def _limits_on(self, consumer: Consumer) -> Sequence[tuple[Limit, list[Counter]]]:
        if consumer not in self._covering:
            path = self._tree.group_of(consumer.submitter).path
            accounts = {consumer.submitter, *(group.name for group in path)}
            if all(limit.name != consumer.submitter for limit in self._limits):
                accounts.update(self._tree.inherits_from(consumer.submitter))
            self._covering[consumer] = [
                (limit, counters_of(limit, consumer))
                for limit in self._limits
                if limit.kind == "limit" or limit.name in accounts
                if all(map(Consumers.covers, (limit.users, limit.queues, limit.projects), consumer))
            ]
        return self._covering[consumer]


def counters_of(limit: Limit, consumer: Consumer | None = None) -> list[Counter]:
    rows = (limit.users, limit.queues, limit.projects)
    user, queue, project = (
        name if row.each else None for row, name in zip(rows, consumer or [None] * 3, strict=False)
    )
    return [
        Counter(limit.name, resource, cap, user, queue, project, kind=limit.kind)
        for resource, cap in limit.caps.items()
    ]


def by_host(held: Iterable[tuple[str, Mapping[str, float]]], tokens: str = "") -> ResourcesByHost:
    resources_by_host: dict[str, dict[str, float]] = {}
    for host, amounts in held:
        totals = resources_by_host.setdefault(
            host, {} if resources_by_host else dict(parse_limits(tokens))
        )
        for name, amount in amounts.items():
            totals[name] = totals.get(name, 0) + amount
    return resources_by_host


def _covers_host(row: Consumers, host: str) -> bool:
    return _is_everyone(row) if host == ANYWHERE else row.covers(host)


def _is_everyone(row: Consumers) -> bool:
    return row.names is None and not row.excluded and not row.each


def _jobs_of(claims: Iterable[Claim]) -> Iterator[tuple[Claim, list[Slot], str]]:
    """Join the claims of each job: slot ads tell of a job on three hosts as three claims."""
    by_job: dict[object, list[Claim]] = defaultdict(list)
    for claim in claims:
        if claim.end is None:
            by_job[(claim.submitter, claim.job) if claim.job else claim].append(claim)
    for own in by_job.values():
        tokens = ",".join(claim.concurrency_limits for claim in own)
        yield own[0], [slot for claim in own for slot in claim.slots], tokens
