"""Prometheus metrics of the cycles, of groups after the last one, and of shares over a day."""

import threading
from collections import Counter
from collections.abc import Callable, Iterator, Mapping

from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from negotiator.accountant.credit import is_short
from negotiator.accountant.history import UsageHistory
from negotiator.matchmaker.outcome import GroupFigures, Outcome
from negotiator.model.text import printable
from negotiator.policy.rules import STRICT

_PREFIX = "negotiator_"
_GROUP_GAUGES: Mapping[str, tuple[str, Callable[[GroupFigures], float]]] = {
    "quota": ("Quota of the group with its subgroups", lambda group: group.subtree_quota),
    "own_quota": ("Quota for the group's own submitters", lambda group: group.own_quota),
    "allocation": ("Allocated to them in the last cycle", lambda group: group.allocation),
    "demand": ("Weight of their idle and running jobs", lambda group: group.demand),
}


class Metrics(Collector):
    """Counts cycles and matches, and gives them and the last cycle's figures to Prometheus."""

    def __init__(self) -> None:
        self._last: tuple[Outcome, float] | None = None
        self._totals: Counter[str] = Counter()
        self._seconds = 0.0
        self._by_group: dict[str, Counter[str]] = {
            name: Counter() for name in ("matches", "quota_limit_hits", "share_limit_hits")
        }
        #: By group, since when its own submitters have been short.
        self._short_since: dict[str, float] = {}
        self._shares: list[Metric] = []
        self._lock = threading.Lock()
        self._registry = CollectorRegistry()
        self._registry.register(self)

    def observe(self, outcome: Outcome, seconds: float) -> None:
        """Count a cycle that took so many seconds, and keep it as the last."""
        preempted = sum(lost.count for lost in outcome.preemptions.values())
        limited = (outcome.submitters[name] for name in outcome.submitters_share_limit)
        usage, owed = _own_usage(outcome), _owed(outcome)
        short = [name for name, amount in owed.items() if is_short(usage[name], amount)]
        with self._lock:
            self._short_since = {name: self._short_since.get(name, outcome.now) for name in short}
            self._last = outcome, seconds
            self._totals.update(cycles=1, matches=len(outcome.matches), preemptions=preempted)
            self._seconds += seconds
            self._by_group["matches"].update(match.group for match in outcome.matches)
            self._by_group["quota_limit_hits"].update(outcome.groups_quota_limit)
            self._by_group["share_limit_hits"].update(submitter.group for submitter in limited)

    def observe_usage(self, history: UsageHistory) -> None:
        """Keep what each group and user received of what it was owed, and its longest spell."""
        shares = [metric for kind in ("group", "user") for metric in _share_gauges(history, kind)]
        with self._lock:
            self._shares = shares

    def text(self) -> bytes:
        """Return all metrics in Prometheus's text format."""
        with self._lock:
            return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        """Yield the metrics. The registry calls this, under the lock that `text` holds."""
        for name, meaning, value in (
            ("cycles", "Cycles run", self._totals["cycles"]),
            ("cycle_seconds", "Time spent in cycles", self._seconds),
            ("matches", "Jobs matched", self._totals["matches"]),
            ("preemptions", "Slots preempted", self._totals["preemptions"]),
        ):
            yield CounterMetricFamily(_PREFIX + name, meaning, value)
        if self._last:
            yield from _pool_gauges(*self._last)
            yield from self._group_metrics(self._last[0])
        yield from self._shares

    def _group_metrics(self, outcome: Outcome) -> Iterator[Metric]:
        groups = outcome.groups
        for name, (meaning, figure) in _GROUP_GAUGES.items():
            values = {group.name: figure(group) for group in groups.values()}
            yield _by_group(GaugeMetricFamily, name, meaning, values)
        own = _own_usage(outcome)
        whole = dict(own)
        for group in reversed(list(groups.values())):
            if group.parent:
                whole[group.parent] += whole[group.name]
        yield _by_group(GaugeMetricFamily, "usage", "Weight held, with the subgroups'", whole)
        yield _by_group(GaugeMetricFamily, "own_usage", "Weight that its own submitters hold", own)
        if outcome.rules == STRICT.name:
            owed, credit = own | _owed(outcome), outcome.ledger.group_credit
            credits = {name: credit.get(name.lower(), 0.0) for name in groups}
            spells = {n: outcome.now - self._short_since.get(n, outcome.now) for n in groups}
            for name, meaning, values in (
                ("owed", "Weight that its own submitters are owed, given their jobs", owed),
                ("credit_weight_seconds", "What they are yet to be paid back", credits),
                ("short_seconds", "For how long they have had under 3/4 of what is owed", spells),
            ):
                yield _by_group(GaugeMetricFamily, name, meaning, values)
        for name, meaning in (
            ("matches", "Jobs matched"),
            ("quota_limit_hits", "Cycles in which the group had idle jobs and met its quota"),
            ("share_limit_hits", "Times that a submitter of the group met its share"),
        ):
            counts = {group: self._by_group[name][group] for group in groups}
            yield _by_group(CounterMetricFamily, name, meaning, counts)


def _own_usage(outcome: Outcome) -> dict[str, float]:
    """Return what each group's own submitters hold once the cycle is carried out."""
    own = {name: group.usage + group.matches.weight for name, group in outcome.groups.items()}
    for name, lost in outcome.preemptions.items():
        if own and name in outcome.submitters:
            own[outcome.submitters[name].group] -= lost.weight
    return own


def _owed(outcome: Outcome) -> dict[str, float]:
    """Return what the groups that compete are owed. Any other is owed just what it has."""
    owed = outcome.ledger.owed
    return {name: owed[name.lower()].weight for name in outcome.groups if name.lower() in owed}


def _pool_gauges(outcome: Outcome, seconds: float) -> Iterator[Metric]:
    submitters = outcome.submitters.values()
    gained = outcome.total.weight - sum(lost.weight for lost in outcome.preemptions.values())
    idle = sum(submitter.idle_jobs for submitter in submitters) - len(outcome.matches)
    for name, meaning, value in (
        ("last_cycle_timestamp_seconds", "When the last cycle ran", outcome.now),
        ("last_cycle_duration_seconds", "How long it took", seconds),
        ("slots", "Slots in the pool", outcome.statistics.total_slots),
        ("pool_weight", "Their total weight", outcome.pool_size),
        ("usage", "Weight held", sum(submitter.usage for submitter in submitters) + gained),
        ("idle_jobs", "Jobs that stayed idle", idle),
        ("submitters_share_limit", "Submitters at a share", len(outcome.submitters_share_limit)),
    ):
        yield GaugeMetricFamily(_PREFIX + name, meaning, value)


def _share_gauges(history: UsageHistory, kind: str) -> Iterator[Metric]:
    """Yield the figures of `userprio --since` for groups or for users, where they are known."""
    ratios, spells = (
        GaugeMetricFamily(f"{_PREFIX}{kind}_{name}", meaning, labels=[kind])
        for name, meaning in (
            ("received_of_owed", "Received in the last day, as a part of what was owed"),
            ("longest_short_seconds", "Longest spell in the last day with under 3/4 of that"),
        )
    )
    for account in history.accounts:
        if account.kind == kind and account.received_of_owed is not None:
            ratios.add_metric([printable(account.name)], account.received_of_owed)
        if account.kind == kind and account.longest_short_hours is not None:
            spells.add_metric([printable(account.name)], account.longest_short_hours * 3600)
    yield from (each for each in (ratios, spells) if each.samples)


def _by_group(
    family: type[GaugeMetricFamily | CounterMetricFamily],
    name: str,
    meaning: str,
    values: Mapping[str, float],
) -> Metric:
    metric = family(f"{_PREFIX}group_{name}", meaning, labels=["group"])
    for group, value in values.items():
        metric.add_metric([printable(group)], value)
    return metric
