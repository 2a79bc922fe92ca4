"""The counters of the pool's `limits`. They are counted from the claims, and never stored.

Every limit that covers a job applies. A limit has a counter for each user, queue, project or
host that it names with `per_`, and of a job on several hosts it counts only the hosts it covers.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from negotiator.accountant.concurrency import parse_limits
from negotiator.groups.tree import GroupTree
from negotiator.model.amounts import amount_in
from negotiator.model.claims import Claim
from negotiator.model.slots import Slot
from negotiator.policy.site import Consumers, Limit

JOBS = "jobs"
SLOTS = "slots"
#: The host of a job that has none yet. Only limits that say nothing of hosts cover it.
ANYWHERE = ""
#: What a job has, by host and then by the lower-case name of the slot's or the shared resource.
ResourcesByHost = Mapping[str, Mapping[str, float]]


class Consumer(NamedTuple):
    """Whose job it is, as limits see that."""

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
        """What `ResourcesByHost` calls the thing counted. A slot, in LSF's sense, is a core."""
        return "cpus" if self.resource == SLOTS else self.resource.lower()


class LimitCounters:
    """How much of each counter is in use."""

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
        #: The same by submitter, as the claims have it.
        self.used_by: dict[tuple[Counter, str], float] = defaultdict(float)
        for holder, slots, shared in _jobs_of(claims) if limits else ():
            consumer = self.consumer(holder.submitter, holder.queue, holder.project)
            for counter, amount in self.amounts(consumer, self.resources_in(slots, shared)).items():
                self.used[counter] += amount
                self.used_by[counter, holder.submitter] += amount

    def consumer(self, submitter: str, queue: str | None, project: str | None) -> Consumer:
        """Return the consumer of a submitter's job.

        Limits go by the accounting user: the submitter's name less its domain and its group. The
        group may be an undeclared one, so `other.ann` is `ann` too if some limit names her.
        """
        user = self._tree.user_of(submitter).rsplit("@", 1)[0]
        last = user.rpartition(".")[2]
        known = user in self._named_users or last not in self._named_users
        return Consumer(user if known else last, queue, project, submitter)

    def resources_in(self, slots: Iterable[Slot], shared: str = "") -> ResourcesByHost:
        """Return what a job has in these slots. Shared resources count on its first host."""
        held = ((slot.host, self._amounts_in(slot)) for slot in slots)
        return by_host(held, shared)

    def _amounts_in(self, slot: Slot) -> dict[str, float]:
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
        """Return whether some limit on the consumer counts only some hosts, or each by itself."""
        return any(not _is_everyone(limit.hosts) for limit, _ in self._limits_on(consumer))

    def amounts(self, consumer: Consumer, resources: ResourcesByHost) -> dict[Counter, float]:
        """Return what a job with these resources adds to each counter."""
        return {
            counter: 1
            if counter.resource == JOBS
            else sum(resources[host].get(counter.measure, 0) for host in hosts)
            for counter, hosts in self.counters(consumer, resources).items()
        }

    def amounts_of(self, claim: Claim) -> dict[Counter, float]:
        """Return what the slots of a claim add to each counter."""
        consumer = self.consumer(claim.submitter, claim.queue, claim.project)
        return self.amounts(consumer, self.resources_in(claim.slots))

    def charge(self, consumer: Consumer, resources: ResourcesByHost) -> None:
        """Count a job that starts."""
        for counter, amount in self.amounts(consumer, resources).items():
            self.used[counter] += amount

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
    """Return a limit's counters for one consumer, a counter for each resource."""
    rows = (limit.users, limit.queues, limit.projects)
    user, queue, project = (
        name if row.each else None for row, name in zip(rows, consumer or [None] * 3, strict=False)
    )
    return [
        Counter(limit.name, resource, cap, user, queue, project, kind=limit.kind)
        for resource, cap in limit.caps.items()
    ]


def by_host(held: Iterable[tuple[str, Mapping[str, float]]], shared: str = "") -> ResourcesByHost:
    """Sum what is held on each host. The concurrency limits `shared` count on the first."""
    resources: dict[str, dict[str, float]] = {}
    for host, amounts in held:
        totals = resources.setdefault(host, {} if resources else dict(parse_limits(shared)))
        for name, amount in amounts.items():
            totals[name] = totals.get(name, 0) + amount
    return resources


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
        shared = ",".join(claim.concurrency_limits for claim in own)
        yield own[0], [slot for claim in own for slot in claim.slots], shared
