"""Two cycles on one pool, side by side: what a change of policy, or a submission, would do."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from negotiator.analysis.summary import GroupRow, Load, Summary
from negotiator.groups.tree import GroupTree
from negotiator.matchmaker.outcome import Match, Reason
from negotiator.model.figures import TOLERANCE
from negotiator.model.jobs import JobId
from negotiator.model.resources import Resources
from negotiator.pools.source import PoolState

_Amount = TypeVar("_Amount", float, Resources)


class Scenario(NamedTuple):
    """A pool under one configuration, with its next cycle and its steady state."""

    state: PoolState
    #: Without the jobs that stay idle.
    summary: Summary
    #: By submitter, the weight that it would come to hold as running jobs end.
    steady_usage: Mapping[str, float]
    steady_resources: Mapping[str, Resources]


class ComparedFigures(NamedTuple):
    """What is compared of one group or submitter, in one scenario.

    A submitter has no quota, and its allocation is its limit in its first pie.
    """

    quota: float | None
    allocation: float
    matches: int
    preempted: int
    steady_usage: float


class Difference(NamedTuple):
    """The figures of a group or submitter before and after a change; None where it is absent."""

    name: str
    label: str
    depth: int
    usage: float
    before: ComparedFigures | None
    after: ComparedFigures | None
    #: Its usage in cores, memory and GPUs: as it is, and where it settles before and after.
    held: Resources
    settled_before: Resources | None
    settled_after: Resources | None

    @property
    def changed(self) -> bool:
        """Whether any figure differs, or only one scenario has this group or submitter."""
        if self.before is None or self.after is None:
            return True
        return any(map(differ, self.before, self.after))

    def pairs(self) -> list[tuple[str, float | None, float | None]]:
        """Return each figure's name, with its value before and after."""
        absent = (None,) * len(ComparedFigures._fields)
        return list(
            zip(ComparedFigures._fields, self.before or absent, self.after or absent, strict=True)
        )


class TrialResult(NamedTuple):
    """Jobs of `whatif --submit` that would start, or that would wait for the same reasons."""

    jobs: Sequence[JobId]
    #: Where they start, or else why not.
    slots: Sequence[str]
    reasons: Sequence[Reason]


@dataclass(frozen=True, slots=True)
class Comparison:
    """Two scenarios, and how they differ for each group, submitter and trial job."""

    before: Scenario
    after: Scenario
    #: The changed settings, in words.
    settings: Sequence[str]
    groups: Sequence[Difference]
    submitters: Sequence[Difference]
    trials: Sequence[TrialResult]

    @property
    def usage_is_cores(self) -> bool:
        """Whether each weight that is held, or would be, is just so many cores."""
        return not any(
            differ(weight, resources.cores)
            for each in self.submitters
            for weight, resources in (
                (each.usage, each.held),
                (each.before and each.before.steady_usage, each.settled_before),
                (each.after and each.after.steady_usage, each.settled_after),
            )
            if resources
        )

    @property
    def preempting(self) -> list[Match]:
        """The matches after the change that displace someone."""
        matches = self.after.summary.outcome.matches
        return [match for match in matches if any(grant.preemption for grant in match.grants)]


def differ(before: float | None, after: float | None) -> bool:
    """Return whether two figures differ by more than rounding, or only one of them is absent."""
    return before != after and (before is None or after is None or abs(after - before) > TOLERANCE)


def compare(
    before: Scenario, after: Scenario, settings: Sequence[str], trial_jobs: Collection[JobId] = ()
) -> Comparison:
    """Return the differences between two scenarios. Only `after` has the `trial_jobs`."""
    held: defaultdict[str, Resources] = defaultdict(Resources)
    for claim in before.state.snapshot.claims:
        for slot in claim.slots if claim.end is None else ():
            held[claim.submitter] += Resources.of_slot(slot)
    groups = _join_rows(_groups(before, held), _groups(after, held))
    submitters = _join_rows(_submitters(before, held), _submitters(after, held))
    return Comparison(
        before, after, settings, groups, submitters, _trial_results(after, set(trial_jobs))
    )


#: A scenario's rows, with their figures as `after`, by keys that sort as the rows are shown.
_Rows = dict[tuple[str, ...], Difference]


def _join_rows(before: _Rows, after: _Rows) -> list[Difference]:
    return [
        (after.get(key) or before[key])._replace(
            before=before[key].after if key in before else None,
            after=after[key].after if key in after else None,
            settled_before=before[key].settled_after if key in before else None,
            settled_after=after[key].settled_after if key in after else None,
        )
        for key in sorted(before.keys() | after.keys())
    ]


def _figures(
    quota: float | None, allocation: float, load: Load, steady_usage: float
) -> ComparedFigures:
    return ComparedFigures(
        quota, allocation, load.matches.count, load.preempted.count, steady_usage
    )


def _by_row(
    amounts: Mapping[str, _Amount], nothing: _Amount, tree: GroupTree
) -> defaultdict[tuple[str, bool], _Amount]:
    """Sum submitters' amounts by a group's name, and by whether only its own submitters count."""
    sums: defaultdict[tuple[str, bool], _Amount] = defaultdict(lambda: nothing)
    for submitter, amount in amounts.items():
        group = tree.group_of(submitter)
        sums[group.name, True] += amount
        for ancestor in group.path:
            sums[ancestor.name, False] += amount
    return sums


def _groups(scenario: Scenario, held: Mapping[str, Resources]) -> _Rows:
    tree = GroupTree(scenario.state.policy)
    steady_usage = _by_row(scenario.steady_usage, 0.0, tree)
    now, settled = (_by_row(each, Resources(), tree) for each in (held, scenario.steady_resources))
    return {
        _tree_order(row): Difference(
            row.name,
            row.label,
            row.depth,
            row.load.usage,
            before=None,
            after=_figures(
                row.quota, row.load.allocation, row.load, steady_usage[row.name, row.own]
            ),
            held=now[row.name, row.own],
            settled_before=None,
            settled_after=settled[row.name, row.own],
        )
        for row in scenario.summary.groups
    }


def _tree_order(row: GroupRow) -> tuple[str, ...]:
    path = row.name.lower().split(".") if row.depth > row.own else []
    after_all_names = chr(0x10FFFF)
    return (*path, after_all_names) if row.own else tuple(path)


def _submitters(scenario: Scenario, held: Mapping[str, Resources]) -> _Rows:
    return {
        (figures.name,): Difference(
            figures.name,
            figures.name,
            depth=0,
            usage=figures.usage,
            before=None,
            after=_figures(None, figures.limit, load, scenario.steady_usage.get(figures.name, 0.0)),
            held=held.get(figures.name, Resources()),
            settled_before=None,
            settled_after=scenario.steady_resources.get(figures.name, Resources()),
        )
        for figures, load, _ in scenario.summary.submitters
    }


def _trial_results(scenario: Scenario, jobs: set[JobId]) -> list[TrialResult]:
    outcome = scenario.summary.outcome
    started = [match for match in outcome.matches if match.job in jobs]
    slots = [match.grants[0].slot.name for match in started]
    trials = [TrialResult([match.job for match in started], slots, ())] if started else []
    idle: defaultdict[tuple[Reason, ...], list[JobId]] = defaultdict(list)
    for refusal in outcome.refusals if jobs else ():
        idle[refusal.reasons] += filter(jobs.__contains__, refusal.jobs)
    return trials + [
        TrialResult(waiting, (), reasons) for reasons, waiting in idle.items() if waiting
    ]
