"""Two cycles on one pool, side by side: what a change of policy, or a submission, would do."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from negotiator.groups.tree import GroupTree
from negotiator.matchmaker.outcome import Match, Reason
from negotiator.model.figures import TOLERANCE
from negotiator.model.jobs import JobId
from negotiator.pools.source import PoolState
from negotiator.reports.cycle_json import cycle_json, finite, reason_json
from negotiator.reports.summary import GroupRow, Load, Summary


class Side(NamedTuple):
    state: PoolState
    summary: Summary
    #: By submitter, the weight that it would come to hold as running jobs end.
    settled: Mapping[str, float]


class Figures(NamedTuple):
    """A submitter has no quota, and its allocation is its limit in its first pie."""

    quota: float | None
    allocation: float
    matches: int
    preempted: int
    settled: float


class Difference(NamedTuple):
    """A group or submitter on both sides. It may exist on one only."""

    name: str
    label: str
    depth: int
    usage: float
    before: Figures | None
    after: Figures | None

    @property
    def changed(self) -> bool:
        if self.before is None or self.after is None:
            return True
        return any(map(differ, self.before, self.after))


class TrialResult(NamedTuple):
    """What becomes of some jobs that were only supposed."""

    jobs: Sequence[JobId]
    #: Where they start, or else why not.
    slots: Sequence[str]
    reasons: Sequence[Reason]


@dataclass(frozen=True, slots=True)
class Comparison:
    before: Side
    after: Side
    #: The changed settings, in words.
    settings: Sequence[str]
    groups: Sequence[Difference]
    submitters: Sequence[Difference]
    supposed: Sequence[TrialResult]

    @property
    def preempting(self) -> list[Match]:
        """The matches after the change that displace someone."""
        matches = self.after.summary.outcome.matches
        return [match for match in matches if any(grant.preemption for grant in match.grants)]


def differ(before: float | None, after: float | None) -> bool:
    return before != after and (before is None or after is None or abs(after - before) > TOLERANCE)


def compare(
    before: Side, after: Side, settings: Sequence[str], supposed: Collection[JobId] = ()
) -> Comparison:
    """`supposed` are jobs that only `after` has."""
    groups = _shifts(_groups(before), _groups(after))
    submitters = _shifts(_submitters(before), _submitters(after))
    return Comparison(before, after, settings, groups, submitters, _fates(after, set(supposed)))


#: A side's rows, with their figures as `after`, by keys that sort as the rows are shown.
_Rows = dict[tuple[str, ...], Difference]


def _shifts(before: _Rows, after: _Rows) -> list[Difference]:
    return [
        (after.get(key) or before[key])._replace(
            before=before[key].after if key in before else None,
            after=after[key].after if key in after else None,
        )
        for key in sorted(before.keys() | after.keys())
    ]


def _figures(quota: float | None, allocation: float, load: Load, settled: float) -> Figures:
    return Figures(quota, allocation, load.matches.count, load.preempted.count, settled)


def _groups(side: Side) -> _Rows:
    tree = GroupTree(side.state.policy)
    settled: defaultdict[tuple[str, bool], float] = defaultdict(float)
    for submitter, weight in side.settled.items():
        group = tree.group_of(submitter)
        settled[group.name, True] += weight
        for ancestor in group.path:
            settled[ancestor.name, False] += weight
    return {
        _place(row): Difference(
            row.name,
            row.label,
            row.depth,
            row.load.usage,
            before=None,
            after=_figures(row.quota, row.load.allocation, row.load, settled[row.name, row.own]),
        )
        for row in side.summary.groups
    }


def _place(row: GroupRow) -> tuple[str, ...]:
    path = row.name.lower().split(".") if row.depth > row.own else []
    after_all_names = chr(0x10FFFF)
    return (*path, after_all_names) if row.own else tuple(path)


def _submitters(side: Side) -> _Rows:
    return {
        (figures.name,): Difference(
            figures.name,
            figures.name,
            depth=0,
            usage=figures.usage,
            before=None,
            after=_figures(None, figures.limit, load, side.settled.get(figures.name, 0.0)),
        )
        for figures, load, _ in side.summary.submitters
    }


def _fates(side: Side, jobs: set[JobId]) -> list[TrialResult]:
    outcome = side.summary.outcome
    started = [match for match in outcome.matches if match.job in jobs]
    slots = [match.grants[0].slot.name for match in started]
    fates = [TrialResult([match.job for match in started], slots, ())] if started else []
    idle: defaultdict[tuple[Reason, ...], list[JobId]] = defaultdict(list)
    for refusal in outcome.refusals if jobs else ():
        idle[refusal.reasons] += filter(jobs.__contains__, refusal.jobs)
    return fates + [
        TrialResult(waiting, (), reasons) for reasons, waiting in idle.items() if waiting
    ]


def comparison_json(comparison: Comparison) -> dict[str, Any]:
    sides = {"before": comparison.before, "after": comparison.after}
    groups = [shift for shift in comparison.groups if shift.label == shift.name or not shift.depth]
    return {
        **{
            when: cycle_json(side.summary.outcome, side.state.snapshot)
            for when, side in sides.items()
        },
        "differences": {
            "settings": list(comparison.settings),
            "groups": _differences(groups),
            "submitters": _differences(comparison.submitters),
        },
        "settled": {when: dict(side.settled) for when, side in sides.items()},
        "submitted": [
            {
                "jobs": [str(job) for job in fate.jobs],
                "slots": list(fate.slots),
                "reasons": [reason_json(reason) for reason in fate.reasons],
            }
            for fate in comparison.supposed
        ],
    }


def _differences(shifts: Sequence[Difference]) -> dict[str, object]:
    return {
        shift.name: {
            name: {"before": finite(before), "after": finite(after)}
            for name, before, after in pairs(shift)
            if differ(before, after)
        }
        for shift in shifts
        if shift.changed
    }


def pairs(shift: Difference) -> list[tuple[str, float | None, float | None]]:
    """Return each figure's name, with its value before and after."""
    absent = (None,) * len(Figures._fields)
    return list(zip(Figures._fields, shift.before or absent, shift.after or absent, strict=True))
