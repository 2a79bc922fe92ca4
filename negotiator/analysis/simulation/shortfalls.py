"""What each user and group received of what it was owed, given the jobs that there were.

It is judged from the runs alone, whatever the rules, at evenly spaced moments. At each, a group is
owed its allocation for the jobs that ran or waited, and its users divide that by their factors.
Nobody is owed more than its part of a ceiling or a limit, nor more memory or GPUs than there are.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import ceil
from typing import NamedTuple

from negotiator.accountant.credit import is_short
from negotiator.accountant.limits import Counter
from negotiator.groups.allocation import allocate, divide_cap
from negotiator.groups.quotas import Quota
from negotiator.groups.sharing import Claimant, water_fill
from negotiator.groups.tree import Group, GroupTree
from negotiator.matchmaker.outcome import Outcome
from negotiator.model.figures import TOLERANCE

MOMENTS = 1000


class JobSpan(NamedTuple):
    """A job's wait and its run."""

    submitter: str
    queued: float
    start: float
    end: float
    weight: float
    capped: Mapping[Counter, float]


class _Demand:
    """The weight of the jobs that run or wait, by user: in all, and under each cap."""

    def __init__(self) -> None:
        self._weights: dict[str, float] = {}
        #: By cap and user, the amount and the weight.
        self._under: dict[Counter, dict[str, tuple[float, float]]] = defaultdict(dict)

    def add(self, span: JobSpan, sign: int) -> None:
        """Count a job that comes, or with a `sign` of -1 one that goes."""
        name, change = span.submitter, sign * span.weight
        if (left := self._weights.pop(name, 0.0) + change) > TOLERANCE:
            self._weights[name] = left
        for counter, wanted in span.capped.items():
            amount, weight = self._under[counter].pop(name, (0.0, 0.0))
            if (amount := amount + sign * wanted) > TOLERANCE:
                self._under[counter][name] = amount, weight + change

    def within_caps(
        self, weights: Mapping[str, float], tree: GroupTree, quotas: Mapping[Group, Quota]
    ) -> dict[str, float]:
        """Return each user's demand, less what is beyond its part of some cap."""
        beyond: dict[str, float] = defaultdict(float)
        for counter, users in self._under.items():
            claims = {name: amount for name, (amount, _) in users.items()}
            if sum(claims.values()) > counter.allowed:
                for name, part in divide_cap(
                    counter.allowed, claims, weights, tree, quotas
                ).items():
                    amount, weight = users[name]
                    beyond[name] = max(beyond[name], weight * (1 - part / amount))
        return {name: max(0.0, weight - beyond[name]) for name, weight in self._weights.items()}


@dataclass(slots=True)
class ShareReceived:
    """What an account received and was owed, in weight-seconds, and its longest spell short."""

    received: float = 0.0
    owed: float = 0.0
    longest_short: float = 0.0
    _short_since: float = 0.0
    _last_short: float | None = None

    def add(self, moment: int, step: float, usage: float, owed: float) -> None:
        """Count the moment of this number, which stands for `step` seconds."""
        self.received, self.owed = self.received + usage * step, self.owed + owed * step
        if is_short(usage, owed):
            if self._last_short != moment - 1:
                self._short_since = moment
            self._last_short = moment
            self.longest_short = max(self.longest_short, (moment - self._short_since + 1) * step)


#: A user's name; a group with its subgroups; or, in a tuple, a group's own users.
Key = str | Group | tuple[Group]


def shares_received(
    spans: Sequence[JobSpan],
    tree: GroupTree,
    quotas: Mapping[Group, Quota],
    weights: Mapping[str, float],
) -> Mapping[Key, ShareReceived]:
    """Return each account's share. `weights` are the users' parts under steady demand."""
    found: dict[Key, ShareReceived] = defaultdict(ShareReceived)
    start = min((span.queued for span in spans), default=0.0)
    if not (step := (max((span.end for span in spans), default=0.0) - start) / MOMENTS):
        return found
    changes: dict[int, list[tuple[JobSpan, int, int]]] = defaultdict(list)
    for span in spans:
        for time, comes, starts in ((span.queued, 1, 0), (span.start, 0, 1), (span.end, -1, -1)):
            changes[ceil((time - start) / step - 0.5)].append((span, comes, starts))
    demand, usage = _Demand(), defaultdict[str, float](float)
    figures: Mapping[Key, Sequence[float]] = {}
    for moment in range(MOMENTS):
        for span, comes, starts in changes.get(moment, ()):
            usage[span.submitter] += starts * span.weight
            if comes:
                demand.add(span, comes)
        if moment in changes:
            wanted = demand.within_caps(weights, tree, quotas)
            figures = _summed(owed_to_users(wanted, tree, quotas, weights), usage, tree)
        for key, (held, owed) in figures.items():
            found[key].add(moment, step, held, owed)
    return found


def quotas_in(outcome: Outcome, tree: GroupTree) -> dict[Group, Quota]:
    """Return the quotas of a cycle. Without groups, the root has the whole pool."""
    quotas = dict.fromkeys(tree.groups, Quota(0.0, 0.0))
    quotas[tree.root] = Quota(outcome.pool_size, outcome.pool_size)
    return quotas | {
        group: Quota(own.subtree_quota, own.own_quota)
        for group in tree.groups
        if (own := outcome.groups.get(group.name))
    }


def owed_to_users(
    demand: Mapping[str, float],
    tree: GroupTree,
    quotas: Mapping[Group, Quota],
    weights: Mapping[str, float],
) -> Iterable[tuple[str, float]]:
    """Yield what each user is owed at a moment when the users want so much weight."""
    users = defaultdict(list)
    for name in demand:
        users[tree.group_of(name)].append(name)
    wanted = {group: sum(demand[name] for name in users.get(group, ())) for group in tree.groups}
    granted = allocate(tree, quotas, wanted).granted
    scale = min(1.0, quotas[tree.root].subtree / (sum(granted.values()) or 1))  # oversubscription
    for group, names in users.items():
        claimants = [Claimant(demand[name], weights[name], 0) for name in names]
        yield from zip(names, water_fill(granted[group] * scale, claimants)[0], strict=True)


def _summed(
    owed: Iterable[tuple[str, float]], usage: Mapping[str, float], tree: GroupTree
) -> dict[Key, list[float]]:
    figures: dict[Key, list[float]] = defaultdict(lambda: [0.0, 0.0])
    for name, amount in owed:
        group = tree.group_of(name)
        keys: list[Key] = [name, (group,), *group.path]
        for key in keys:
            figures[key][0] += usage[name]
            figures[key][1] += amount
    return figures
