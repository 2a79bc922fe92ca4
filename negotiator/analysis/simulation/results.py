"""What a simulation came to: its figures, by group and by user."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

from negotiator.accountant.history import UsageSeries
from negotiator.accountant.ledger import Ledger
from negotiator.accountant.limits import Counter
from negotiator.accountant.priorities import factor, steady_share
from negotiator.analysis.simulation.shortfalls import (
    JobSpan,
    Key,
    ShareReceived,
    quotas_in,
    shares_received,
)
from negotiator.groups.quotas import Quota
from negotiator.groups.tree import Group, GroupTree
from negotiator.matchmaker.outcome import Outcome, Reason
from negotiator.policy.policy import Policy

#: A shorter job counts as this long in its slowdown, so that it cannot swamp the mean.
SLOWDOWN_BOUND_SECONDS = 10
PERIODS = 120
_HOUR = 3600


class SimulatedRun(NamedTuple):
    """One stay of a job on its slots, to its end or its preemption. Times are in seconds."""

    job: str
    submitter: str
    submit: float
    start: float
    end: float
    cores: float
    gpus: float
    weight: float
    #: What it counts for under each cap that its submitter could not pass.
    capped: Mapping[Counter, float] = {}
    preempted: bool = False


class Wait(NamedTuple):
    """A job that a cycle left idle, how long it had waited by then, and what stood in its way."""

    job: str
    seconds: float
    #: Works the reasons out, which takes a cycle.
    reasons: Callable[[], Sequence[Reason]]


class SimulationResult(NamedTuple):
    """What happened in a simulation: every run, the long waits, and the jobs left out."""

    policy: Policy
    runs: Sequence[SimulatedRun]
    #: The names of the jobs that could not run, by the reason.
    left_out: Mapping[str, Sequence[str]]
    #: By submitter, one of its longest waits.
    waits: Mapping[str, Wait]
    #: A cycle on the empty pool, for its size and its quotas.
    empty: Outcome
    cores: float
    gpus: float
    cycles: int


class AccountFigures(NamedTuple):
    """The usage and waits of the whole pool, a group with its subgroups, or a user.

    Waits are in seconds. The field names are JSON keys.
    """

    name: str
    depth: int
    jobs: int
    preemptions: int
    core_hours: float
    gpu_hours: float
    #: Both are fractions of the pool's weight, from the first submission to the last end.
    share_received: float
    share_promised: float
    #: Received / owed, given the jobs that there were; None if it was owed nothing.
    received_of_owed: float | None
    longest_short: float
    #: These and the slowdown are None if no job ran.
    mean_wait: float | None
    median_wait: float | None
    p95_wait: float | None
    max_wait: float | None
    #: The mean of max(1, (wait + run time) / max(run time, the bound)).
    bounded_slowdown: float | None
    timeline: UsageSeries


class SimulationSummary(NamedTuple):
    """A simulation's result, with its figures for the whole pool, each group and each user."""

    label: str
    result: SimulationResult
    start: float
    end: float
    total: AccountFigures
    groups: Sequence[AccountFigures]
    users: Sequence[AccountFigures]

    @property
    def utilization(self) -> float:
        """The fraction of the cores' time that jobs held, from `start` to `end`."""
        return self._part(self.total.core_hours, self.result.cores)

    @property
    def gpu_utilization(self) -> float:
        """The fraction of the GPUs' time that jobs held; 0 in a pool that has none."""
        return self._part(self.total.gpu_hours, self.result.gpus)

    def _part(self, hours: float, amount: float) -> float:
        capacity = amount * (self.end - self.start)
        return hours * _HOUR / capacity if capacity else 0.0


def summarize_simulation(label: str, result: SimulationResult) -> SimulationSummary:
    """Return the figures of a simulation, from its first submission to its last end."""
    runs, empty, tree = result.runs, result.empty, GroupTree(result.policy)
    start = min((run.submit for run in runs), default=0.0)
    end = max((run.end for run in runs), default=0.0)
    times = [start + (end - start) * n / PERIODS for n in range(PERIODS + 1)]
    by_user, by_group = defaultdict(list), defaultdict(list)
    for run in runs:
        by_user[run.submitter].append(run)
        for group in tree.group_of(run.submitter).path:
            by_group[group].append(run)

    weights = {name: steady_share(factor(name, Ledger(), result.policy, tree)) for name in by_user}
    quotas = quotas_in(empty, tree)
    delivered = shares_received(_spans(runs), tree, quotas, weights)

    def figures(
        name: str, key: Key, own: Sequence[SimulatedRun], promised: float
    ) -> AccountFigures:
        depth = max(0, len(key.path) - 2) if isinstance(key, Group) else 0
        return _figures(name, depth, own, promised, delivered[key], empty.pool_size, times)

    groups = [
        figures(g.name, g, by_group[g], empty.groups[g.name].subtree_quota)
        for g in sorted(tree.groups[1:], key=lambda group: group.key.split("."))
    ]
    ungrouped = [run for run in runs if tree.group_of(run.submitter) is tree.root]
    if groups and ungrouped:
        groups.append(figures("(no group)", (tree.root,), ungrouped, quotas[tree.root].own))
    promises = _promises(weights, tree, quotas)
    users = [figures(name, name, by_user[name], promised) for name, promised in promises.items()]
    total = figures("(whole pool)", tree.root, runs, empty.pool_size)
    return SimulationSummary(label, result, start, end, total, groups, users)


def _spans(runs: Sequence[SimulatedRun]) -> list[JobSpan]:
    """Return each run with its wait, which for a job that was preempted begins then."""
    spans, stopped = [], dict[str, float]()
    for run in runs:
        queued = stopped.pop(run.job, run.submit)
        spans.append(JobSpan(run.submitter, queued, run.start, run.end, run.weight, run.capped))
        if run.preempted:
            stopped[run.job] = run.end
    return spans


def _promises(
    weights: Mapping[str, float], tree: GroupTree, quotas: Mapping[Group, Quota]
) -> dict[str, float]:
    """Return the part of its group's own quota that steady demand would give each user."""
    totals: defaultdict[Group, float] = defaultdict(float)
    for name, weight in sorted(weights.items()):
        totals[tree.group_of(name)] += weight
    groups = {name: tree.group_of(name) for name in sorted(weights)}
    return {
        name: quotas[group].own * weights[name] / totals[group] for name, group in groups.items()
    }


def _figures(
    name: str,
    depth: int,
    runs: Sequence[SimulatedRun],
    promised: float,
    share: ShareReceived,
    size: float,
    times: list[float],
) -> AccountFigures:
    done = [run for run in runs if not run.preempted]
    waits = sorted(run.start - run.submit for run in done)
    slowdowns = [
        max(1.0, (run.end - run.submit) / max(run.end - run.start, SLOWDOWN_BOUND_SECONDS))
        for run in done
    ]
    used = _mean_weights(runs, times)
    return AccountFigures(
        name,
        depth,
        jobs=len(done),
        preemptions=len(runs) - len(done),
        core_hours=sum(run.cores * (run.end - run.start) for run in runs) / _HOUR,
        gpu_hours=sum(run.gpus * (run.end - run.start) for run in runs) / _HOUR,
        share_received=fmean(used) / size if size else 0.0,
        share_promised=promised / size if size else 0.0,
        received_of_owed=share.received / share.owed if share.owed else None,
        longest_short=share.longest_short,
        mean_wait=fmean(waits) if done else None,
        median_wait=waits[len(waits) // 2] if done else None,
        p95_wait=waits[int(len(waits) * 0.95)] if done else None,
        max_wait=waits[-1] if done else None,
        bounded_slowdown=fmean(slowdowns) if done else None,
        timeline=UsageSeries(name, times, used, [promised] * PERIODS),
    )


def _mean_weights(runs: Sequence[SimulatedRun], times: list[float]) -> list[float]:
    """Return the mean weight held in each period."""
    means, length = [0.0] * PERIODS, times[1] - times[0]
    for run in runs if length else ():
        first, last = (run.start - times[0]) / length, (run.end - times[0]) / length
        for period in range(int(first), min(int(last) + 1, PERIODS)):
            means[period] += run.weight * (min(last, period + 1) - max(first, period))
    return means
