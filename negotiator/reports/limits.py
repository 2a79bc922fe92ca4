"""The table of `limits`: every counter of every limit, used or not, so that none is invisible."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from negotiator.accountant.concurrency import ConcurrencyLimits
from negotiator.accountant.ledger import Ledger
from negotiator.accountant.limits import Counter, LimitCounters, counters_of, limits_of
from negotiator.groups.tree import GroupTree
from negotiator.model.figures import shown
from negotiator.model.portions import whole_if_possible
from negotiator.model.snapshot import Snapshot
from negotiator.policy.policy import Policy
from negotiator.policy.site import Consumers, Limit
from negotiator.reports.tables import table


class LimitRow(NamedTuple):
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


def limit_rows(policy: Policy, snapshot: Snapshot, ledger: Ledger) -> list[LimitRow]:
    return [
        *_stacked(limits_of(policy, ledger), GroupTree(policy), snapshot),
        *_concurrency(policy, snapshot),
    ]


def _stacked(limits: Sequence[Limit], tree: GroupTree, snapshot: Snapshot) -> Iterator[LimitRow]:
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


def _concurrency(policy: Policy, snapshot: Snapshot) -> Iterator[LimitRow]:
    tokens = ConcurrencyLimits(policy, snapshot.claims)
    for name in sorted({*policy.concurrency_limits, *tokens.used}):
        used, allowed = map(whole_if_possible, (tokens.used.get(name, 0), tokens.allowed(name)))
        yield LimitRow(name, name, used, allowed, "concurrency_limit")


def limit_lines(rows: Sequence[LimitRow]) -> list[str]:
    if not rows:
        return ["The pool has no limits."]
    headings = ("NAME", "USERS", "QUEUES", "PROJECTS", "HOSTS", "RESOURCE", ">USED/ALLOWED")
    return table(headings, map(_cells, rows))


def _cells(row: LimitRow) -> list[str]:
    covered = [names or "-" for names in (row.users, row.queues, row.projects, row.hosts)]
    unit = " MB" if row.resource == "memory" else ""
    kind = {"group_quota": " (quota)", "ceiling": " (ceiling)"}.get(row.kind, "")
    return [
        row.name + kind,
        *covered,
        row.resource + unit,
        f"{shown(row.used)}/{shown(row.allowed)}",
    ]
