"""The use of every counter of every limit, used or not, so that none is invisible."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from negotiator.accountant.concurrency import ConcurrencyLimits
from negotiator.accountant.limits import Counter, LimitCounters, counters_of
from negotiator.groups.tree import GroupTree
from negotiator.model.portions import whole_if_possible
from negotiator.model.snapshot import Snapshot
from negotiator.policy.policy import Policy
from negotiator.policy.site import Consumers, Limit


class LimitRow(NamedTuple):
    """One counter of a limit, with its use. The field names are JSON keys."""

    name: str
    resource: str
    used: float
    allowed: float
    #: As `why` gives it: `limit`, `concurrency_limit`, or by resource `group_quota` or `ceiling`.
    kind: str
    #: Whom the counter covers: one name, or the limit's own list. None for everyone.
    users: str | None = None
    queues: str | None = None
    projects: str | None = None
    hosts: str | None = None


def limit_rows(limits: Sequence[Limit], policy: Policy, snapshot: Snapshot) -> list[LimitRow]:
    """Return a row for each counter: those of limits by resource, then concurrency limits."""
    return [
        *_resource_limit_rows(limits, GroupTree(policy), snapshot),
        *_concurrency_limit_rows(policy, snapshot),
    ]


def _resource_limit_rows(
    limits: Sequence[Limit], tree: GroupTree, snapshot: Snapshot
) -> Iterator[LimitRow]:
    used = LimitCounters(limits, tree, snapshot.claims).used
    in_use: dict[tuple[str, str, str], list[Counter]] = {}
    for counter in sorted(used, key=str):
        in_use.setdefault((counter.kind, counter.limit, counter.resource), []).append(counter)
    for limit in limits:
        for unused in counters_of(limit):
            for counter in in_use.get((limit.kind, limit.name, unused.resource), [unused]):
                yield _row(limit, counter, used.get(counter, 0))


def _row(limit: Limit, counter: Counter, used: float) -> LimitRow:
    return LimitRow(
        name=limit.name,
        resource=counter.resource,
        used=whole_if_possible(used),
        allowed=whole_if_possible(counter.allowed),
        kind=limit.kind,
        users=counter.user or _written(limit.users),
        queues=counter.queue or _written(limit.queues),
        projects=counter.project or _written(limit.projects),
        hosts=counter.host or _written(limit.hosts),
    )


def _written(consumers: Consumers) -> str | None:
    names = " ".join(consumers.written)
    return f"each of {names}" if consumers.each else names or None


def _concurrency_limit_rows(policy: Policy, snapshot: Snapshot) -> Iterator[LimitRow]:
    limits = ConcurrencyLimits(policy, snapshot.claims)
    for name in sorted({*policy.concurrency_limits, *limits.used}):
        used, allowed = map(whole_if_possible, (limits.used.get(name, 0), limits.allowed(name)))
        yield LimitRow(name, name, used, allowed, "concurrency_limit")
