"""Keeping usage over time, and reading it back.

It is counted from the claims, as the ledger is, but apart from it: resetting or renaming an
account does not rewrite the past.

A group is entitled to its quota. A user who has jobs is entitled to a part of the group's own
quota, the part that steady demand would give it beside the other users who have jobs there.

The log keeps a time of its own, which counts only the seconds that passed. So no setting of the
system clock can make it forget. `_Skews` turns that into the time of day.
"""

import math
import threading
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from negotiator.accountant import priorities
from negotiator.accountant.claim_totals import SubmitterClaims, claims_by_submitter
from negotiator.accountant.credit import is_short
from negotiator.accountant.decay import charge_claims
from negotiator.accountant.history import AccountUsage, UsageHistory, UsageSeries
from negotiator.accountant.ledger import Ledger, Owed
from negotiator.accountant.priorities import steady_share
from negotiator.groups.tree import GroupTree
from negotiator.matchmaker.outcome import Outcome
from negotiator.model.claims import Claim
from negotiator.policy.policy import ROOT_GROUP, Policy
from negotiator.store import usage
from negotiator.store.database import Store
from negotiator.store.usage import AccountKey, Seconds

_HOUR = 3600
#: Without groups, the users with the most usage are plotted.
MOST_USERS_PLOTTED = 24

_Totals = Mapping[str, SubmitterClaims]


class _Skews(NamedTuple):
    """For each boot of the machine, when it began in the log's time, and how far the clock led."""

    boots: Sequence[tuple[float, float]]

    @property
    def latest(self) -> float:
        """How far the clock leads the log's time in the present boot."""
        return self.boots[-1][1]

    def shifted(self, seconds: float) -> "_Skews":
        """Move the present boot. The earlier ones happened when they did."""
        return _Skews([*self.boots[:-1], (self.boots[-1][0], self.latest + seconds)])

    def time_of_day(self, logged: float) -> float:
        """Convert from the log's time. No boot comes out as later than those that followed it."""
        boot = max(0, bisect_right(self.boots, (logged, math.inf)) - 1)
        return logged + min(skew for _, skew in self.boots[boot:])

    def logged(self, moment: float) -> float:
        """Convert to the log's time. A moment when the machine was off becomes the next boot."""
        following = least = math.inf
        for began, skew in reversed(self.boots):
            least = min(least, skew)
            if moment - least >= began:
                return min(moment - least, following)
            following = began
        return following


class UsageLog:
    """Usage over time, in the store."""

    def __init__(self, store: Store, now: float, *, rebooted: bool = False) -> None:
        self._store = store
        self._lock = threading.Lock()
        skews = _Skews(usage.recorded_skews(store))
        self._span = usage.recorded_span(store) or (now - skews.latest,) * 2
        if rebooted:
            skews = _Skews([*skews.boots, (max(self._span[1], now - skews.latest), skews.latest)])
        self._skews = skews.shifted(min(0, now - self._span[1] - skews.latest))
        #: When the service started, in the log's time.
        self._opened = now - self._skews.latest
        #: As of the last cycle, and so in force until the next.
        self._entitlements: _Entitlements | None = None
        #: Since when each account that is short has been so.
        self._short_since: dict[AccountKey, float] = {}

    @property
    def reached(self) -> float:
        """The moment up to which usage is recorded."""
        return self._span[1] + self._skews.latest

    def prepare_shift(self, seconds: float) -> Callable[[], None]:
        """Store that the clock is set forward by `seconds`, and return a function to adopt it."""
        skews = self._skews.shifted(seconds)
        usage.put_times(self._store, self._span, skews.boots)

        def adopt() -> None:
            self._skews = skews

        return adopt

    def record_cycle(
        self,
        policy: Policy,
        claims: Iterable[Claim],
        outcome: Outcome,
        totals: _Totals | None = None,
    ) -> None:
        """Record the time up to a cycle, given the claims that it saw, and perhaps their totals."""
        owed = {n: o for g in outcome.ledger.owed.values() for n, o in g.submitters.items()}
        entitlements = _Entitlements(policy, outcome, outcome.submitters, owed)
        if not self._entitlements:
            # Until now nothing negotiated. Only those whose jobs ran on are known to have had any.
            claims, opened = list(claims), self._opened + self._skews.latest
            users = {claim.submitter for claim in claims if (claim.start or 0) < opened}
            self._entitlements = _Entitlements(policy, outcome, users, owed={})
        try:
            is_same = self._entitlements.policy == policy
            self.catch_up(claims, outcome.now, totals if is_same else None)
        finally:
            self._entitlements = entitlements

    def catch_up(self, claims: Iterable[Claim], now: float, totals: _Totals | None = None) -> None:
        """Record up to `now`, given the live claims and those that ended since the last cycle."""
        with self._lock:
            (began, reached), skew = self._span, self._skews.latest
            if self._entitlements and (end := now - skew) >= reached:
                totals = totals or claims_by_submitter(list(claims), self._entitlements.policy, now)
                intervals = self._entitlements.intervals(
                    totals, reached, end, skew, self._short_since
                )
                usage.add_usage(self._store, intervals, (began, end))
                self._span = began, end

    def history(self, seconds: float) -> UsageHistory:
        """Return the last so many seconds, and what it takes to begin with a whole interval."""
        grain, times = self._period(seconds)
        totals = usage.usage_since(self._store, grain, times[0] // grain * grain)
        tree = self._entitlements.tree if self._entitlements else GroupTree(Policy())
        accounts = [
            AccountUsage(
                "group" if is_group else "user",
                _spelt(name, tree) if is_group else name,
                _parent(name, tree) if is_group else tree.group_of(name).name,
                *(cpus / _HOUR, gpus / _HOUR, weight / _HOUR, entitled / _HOUR),
                of_owed,
                None if short is None else short / _HOUR,
            )
            for (is_group, name), (weight, cpus, gpus, entitled, of_owed, short) in totals.items()
        ]
        start, end = map(self._skews.time_of_day, (times[0], times[-1]))
        return UsageHistory(start, end, sorted(accounts, key=_place))

    def timelines(self, seconds: float) -> list[UsageSeries]:
        """Return the groups' usage over the last so many seconds, or without groups the users'."""
        grain, times = self._period(seconds)
        start = times[0] // grain * grain
        intervals = usage.intervals_since(self._store, grain, start, groups=True)
        names = sorted(intervals, key=_path)
        if len(names) == 1:
            users = usage.intervals_since(self._store, grain, start, groups=False)
            heaviest = sorted(
                users, key=lambda name: -sum(held for held, _ in users[name].values())
            )
            names += heaviest[:MOST_USERS_PLOTTED]
            intervals = users | intervals
        tree = self._entitlements.tree if self._entitlements else GroupTree(Policy())
        moments = list(map(self._skews.time_of_day, times))
        starts = [int(each // grain * grain) for each in times]
        return [_timeline(_spelt(name, tree), moments, starts, intervals[name]) for name in names]

    def _period(self, seconds: float) -> tuple[int, list[float]]:
        began, reached = self._span
        seconds = reached - self._skews.logged(self.reached - seconds)
        grain = usage.finest_grain(min(seconds, reached - began))
        start = (reached - min(seconds, usage.RETENTION[grain])) // grain * grain
        return grain, _boundaries(max(began, start), reached, grain)


class _Entitlements:
    """A policy, and the weight that each account is entitled to under it."""

    def __init__(
        self, policy: Policy, outcome: Outcome, users: Iterable[str], owed: Mapping[str, Owed]
    ) -> None:
        """The `users` divide the quotas of `outcome`. One not in `owed` is owed what it uses."""
        self.policy = policy
        self.tree = GroupTree(policy)
        self._entitled: dict[AccountKey, float] = {(True, ROOT_GROUP): outcome.pool_size}
        for group in outcome.groups.values():
            self._entitled[True, group.name.lower()] = group.subtree_quota
        self._owed = owed
        claims: defaultdict[str, dict[str, float]] = defaultdict(dict)
        for name in users:
            known = outcome.submitters.get(name)
            claims[known.group if known else self.tree.group_of(name).name][name] = steady_share(
                priorities.factor(name, outcome.ledger, policy, self.tree)
            )
        for name, shares in claims.items():
            quota = outcome.groups[name].own_quota if outcome.groups else outcome.pool_size
            total = sum(shares.values())
            self._entitled |= {(False, u): quota * share / total for u, share in shares.items()}

    def intervals(
        self,
        claim_totals: _Totals,
        start: float,
        end: float,
        skew: float,
        short_since: dict[AccountKey, float],
    ) -> Iterator[tuple[int, int, Mapping[AccountKey, Seconds]]]:
        """Yield each interval's grain, start and usage. The claims' times are `skew` ahead.

        `short_since` is brought up to date.
        """
        spent = cache(lambda first, last: self._spent(claim_totals, first + skew, last + skew))
        if start < end:
            whole = spent(start, end).items()
            short = {k: short_since.get(k, start) for k, s in whole if is_short(s[0], s[-1] or 0)}
            short_since.clear()
            short_since |= short

        def with_spells(first: float, last: float) -> dict[AccountKey, Seconds]:
            return {
                key: [*each, None if each[-1] is None else last - short_since.get(key, last)]
                for key, each in spent(first, last).items()
            }

        for grain, kept in usage.RETENTION.items():
            oldest = (end - kept) // grain * grain
            for first, last in pairwise(_boundaries(max(start, oldest), end, grain)):
                if first < last:
                    yield grain, int(first // grain * grain), with_spells(first, last)

    def _spent(
        self, claim_totals: _Totals, start: float, end: float
    ) -> Mapping[AccountKey, Seconds]:
        spent: defaultdict[AccountKey, list[float]] = defaultdict(lambda: [0.0] * 5)
        charged = charge_claims(Ledger(updated=start), claim_totals, self.policy, self.tree, end)
        for name, account in charged.submitters.items():
            resources = account.resource_usage
            held = account.weighted_accumulated_usage, resources.get("cpus"), resources.get("gpus")
            groups = ((True, group.key) for group in self.tree.group_of(name).path)
            for key in ((False, name), *groups):
                for column, seconds in enumerate(held):
                    spent[key][column] += seconds or 0.0
        for key, weight in self._entitled.items():
            spent[key][3] = weight * (end - start)
        if not self.policy.delivers_shares:
            return {key: [*each[:-1], None] for key, each in spent.items()}
        for name in {*charged.submitters, *self._owed}:
            owed = used = spent[False, name][0]
            if due := self._owed.get(name):
                owed = min(due.weight * (end - start), math.inf if due.is_waiting else used)
            for key in ((False, name), *((True, g.key) for g in self.tree.group_of(name).path)):
                spent[key][4] += owed
        return spent


def _boundaries(start: float, end: float, grain: int) -> list[float]:
    """Return `start`, each multiple of `grain` after it, and `end`."""
    multiples = range(int(start // grain + 1) * grain, int(end) + 1, grain)
    return [start, *(moment for moment in multiples if moment < end), end]


def _timeline(
    name: str, times: list[float], starts: list[int], intervals: Mapping[int, tuple[float, float]]
) -> UsageSeries:
    means = [
        [seconds / (end - start) for seconds in intervals.get(interval, (0, 0))]
        for interval, (start, end) in zip(starts, pairwise(times), strict=False)
        if start < end
    ]
    return UsageSeries(name, times, [used for used, _ in means], [due for _, due in means])


def _spelt(key: str, tree: GroupTree) -> str:
    group = tree.get(key)
    return group.name if group else key


def _parent(key: str, tree: GroupTree) -> str:
    return "" if key == ROOT_GROUP else _spelt(key.rpartition(".")[0] or ROOT_GROUP, tree)


def _path(group: str) -> list[str]:
    return [] if group == ROOT_GROUP else group.lower().split(".")


def _place(account: AccountUsage) -> tuple[list[str], bool, float, str]:
    is_user = account.kind == "user"
    path = _path(account.group if is_user else account.name)
    return path, is_user, -account.weight_hours, account.name
