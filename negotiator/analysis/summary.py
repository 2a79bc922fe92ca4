"""A cycle's outcome, summed by group, by submitter and by reason for waiting."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import partial
from typing import NamedTuple

from negotiator.analysis.job_names import JobNamer, job_namer
from negotiator.matchmaker.outcome import (
    GroupFigures,
    Obstacle,
    Outcome,
    Reason,
    Refusal,
    SubmitterFigures,
)
from negotiator.model.jobs import streaks
from negotiator.model.snapshot import Snapshot
from negotiator.model.tally import Tally

_NOTHING = Tally()


@dataclass(frozen=True, slots=True)
class Load:
    """The figures of a group or submitter that add up along the tree."""

    allocation: float = 0.0
    #: Before the cycle's matches.
    usage: float = 0.0
    demand: float = 0.0
    matches: Tally = _NOTHING
    preempted: Tally = _NOTHING
    #: Jobs that stayed idle: those that only wait their turn, and those that can never run.
    waiting: int = 0
    stuck: int = 0

    def __add__(self, other: "Load") -> "Load":
        return Load(*(getattr(self, f.name) + getattr(other, f.name) for f in fields(self)))

    @property
    def usage_after(self) -> float:
        """The weight that is held once the cycle's matches and preemptions are carried out."""
        return self.usage + self.matches.weight - self.preempted.weight


class GroupRow(NamedTuple):
    """The figures of a group's subtree, or of the own submitters of a group that has subgroups."""

    name: str
    depth: int
    #: Whether the row is of the group's own submitters, apart from its subgroups.
    own: bool
    #: Whether no other row is a part of this one.
    leaf: bool
    quota: float
    load: Load
    #: The cycle's figures for the group's own submitters.
    figures: GroupFigures
    #: Whether the group's negotiation ended at its quota.
    stopped: bool

    @property
    def label(self) -> str:
        """The group's name, or words in brackets for the root and for a group's own submitters."""
        if self.own:
            return "(no group)" if self.depth == 1 else "(own jobs)"
        return self.name if self.depth else "(whole pool)"


class SubmitterRow(NamedTuple):
    """A submitter's figures in the cycle, with its load and whether its share stopped it."""

    figures: SubmitterFigures
    load: Load
    at_share_limit: bool


class IdleJobs(NamedTuple):
    """Idle jobs that have the same things in their way."""

    reasons: tuple[Reason, ...]
    stuck: bool
    jobs: int
    submitters: Sequence[str]
    #: The ids in brief, such as `12.0-99`.
    spans: Sequence[str]


@dataclass(frozen=True, slots=True)
class Summary:
    """A cycle's outcome with its sums, which both the text report and the web page show."""

    outcome: Outcome
    name_job: JobNamer
    total: Load
    #: In the order of the tree; empty if no group is declared.
    groups: Sequence[GroupRow]
    #: By group, then the best priority first.
    submitters: Sequence[SubmitterRow]
    #: The jobs that stayed idle, by their reasons; the most numerous first.
    idle: Sequence[IdleJobs]

    @property
    def jobs_by_obstacle(self) -> list[tuple[Obstacle, int]]:
        """How many idle jobs meet each kind of obstacle, most first. A job may meet several."""
        jobs: Counter[Obstacle] = Counter()
        for idle_jobs in self.idle:
            jobs.update({reason.kind: idle_jobs.jobs for reason in idle_jobs.reasons})
        return jobs.most_common()


def summarize(outcome: Outcome, snapshot: Snapshot, *, with_idle: bool = True) -> Summary:
    """Return the summary of a cycle on `snapshot`.

    `with_idle` asks why each job stayed idle, which can take longer than the cycle did. Without
    it, the summary leaves those jobs out.
    """
    name_job, refusals = job_namer(snapshot), outcome.refusals if with_idle else ()
    submitters = _submitter_rows(outcome, refusals)
    groups = _group_rows(outcome, submitters)
    total = groups[0].load if groups else sum((row.load for row in submitters), Load())
    return Summary(
        outcome, name_job, total, groups, submitters, _idle_by_reasons(refusals, name_job)
    )


def _is_stuck(reasons: Iterable[Reason]) -> bool:
    return any(reason.lasting for reason in reasons)


def _submitter_rows(outcome: Outcome, refusals: Iterable[Refusal]) -> list[SubmitterRow]:
    idle: Counter[tuple[str, bool]] = Counter()
    for refusal in refusals:
        idle[refusal.submitter.name, _is_stuck(refusal.reasons)] += len(refusal.jobs)
    limited = set(outcome.submitters_share_limit)
    rows = [
        SubmitterRow(
            figures,
            Load(
                usage=figures.usage,
                matches=figures.matches,
                preempted=outcome.preemptions.get(name, Tally()),
                waiting=idle[name, False],
                stuck=idle[name, True],
            ),
            at_share_limit=name in limited,
        )
        for name, figures in sorted(outcome.submitters.items())
    ]
    return sorted(rows, key=lambda row: (row.figures.group, row.figures.effective_priority))


def _group_rows(outcome: Outcome, submitters: Sequence[SubmitterRow]) -> list[GroupRow]:
    members: defaultdict[str, Load] = defaultdict(Load)
    for row in submitters:
        members[row.figures.group] += row.load
    children = defaultdict(list)
    for group in outcome.groups.values():
        children[group.parent].append(group)
    stopped = set(outcome.groups_quota_limit)

    def rows_of(group: GroupFigures, depth: int) -> list[GroupRow]:
        own = _own_load(group, members[group.name])
        row = partial(GroupRow, group.name, figures=group, stopped=group.name in stopped)
        subtrees = [rows_of(child, depth + 1) for child in children[group.name]]
        if not subtrees:
            return [row(depth, own=False, leaf=True, quota=group.subtree_quota, load=own)]
        whole = sum((subtree[0].load for subtree in subtrees), own)
        rows = [row(depth, own=False, leaf=False, quota=group.subtree_quota, load=whole)]
        rows += [each for subtree in subtrees for each in subtree]
        if own.demand or own.usage:
            rows.append(row(depth + 1, own=True, leaf=True, quota=group.own_quota, load=own))
        return rows

    return [row for root in children[None] for row in rows_of(root, 0)]


def _own_load(group: GroupFigures, members: Load) -> Load:
    return Load(
        allocation=group.allocation,
        usage=group.usage,
        demand=group.demand,
        matches=group.matches,
        preempted=members.preempted,
        waiting=members.waiting,
        stuck=members.stuck,
    )


def _idle_by_reasons(refused: Iterable[Refusal], name_job: JobNamer) -> list[IdleJobs]:
    alike: Mapping[tuple[Reason, ...], list[Refusal]] = defaultdict(list)
    for refusal in refused:
        alike[refusal.reasons].append(refusal)
    idle = [
        IdleJobs(
            reasons=reasons,
            stuck=_is_stuck(reasons),
            jobs=sum(len(refusal.jobs) for refusal in refusals),
            submitters=sorted({refusal.submitter.name for refusal in refusals}),
            spans=[span for refusal in refusals for span in _spans(refusal, name_job)],
        )
        for reasons, refusals in alike.items()
    ]
    return sorted(idle, key=lambda idle_jobs: (-idle_jobs.jobs, idle_jobs.submitters))


def _spans(refusal: Refusal, name_job: JobNamer) -> Iterator[str]:
    for first, last in dict.fromkeys(streaks(refusal.jobs)):  # A schedd names only the first job.
        yield name_job(refusal.submitter, first) + (f"-{last.proc}" if last != first else "")
