"""The report of a cycle: the groups, the submitters, the matches, and what stayed idle."""

from collections.abc import Iterator, Sequence

from negotiator.matchmaker.outcome import Match
from negotiator.model.figures import shown
from negotiator.model.text import counted, moment, printable, some_of
from negotiator.reports.cycle_json import JobNamer
from negotiator.reports.summary import GroupRow, IdleJobs, Load, SubmitterRow, Summary
from negotiator.reports.tables import table

#: How much of a long list is shown unless all is asked for.
MOST_SUBMITTERS = 40
MOST_MATCHES = 20
MOST_HOLDUPS = 12
_MOST_NAMES = 3
_RESULT_HEADINGS = (">Matched\njobs", ">Matched\nweight", ">Idle,\ncan run", ">Idle,\ncannot")


def cycle_lines(summary: Summary, *, everything: bool = False) -> Iterator[str]:
    yield from headlines(summary)
    sections = {
        "Groups": _group_lines(summary.groups),
        "Submitters": _submitter_lines(summary.submitters, everything),
        "Matches": _match_lines(summary, everything),
        "Still idle": _idle_lines(summary, everything),
    }
    for title, lines in sections.items():
        if lines:
            yield from section(title, lines)


def section(title: str, lines: Sequence[str]) -> list[str]:
    return ["", title, "=" * len(title), *lines]


def headlines(summary: Summary) -> list[str]:
    outcome, total = summary.outcome, summary.total
    when = moment(outcome.now, "%Y-%m-%d %H:%M:%S")
    lines = [
        f"One cycle under {outcome.rules} rules" + (f", at {when}." if when else "."),
        f"The pool has {counted(outcome.statistics.total_slots, 'slot')} of total weight "
        f"{shown(outcome.pool_size)}; {shown(total.usage)} of that is in use.",
        f"{counted(total.matches.count, 'job')} matched, of weight {shown(total.matches.weight)}"
        + (
            f", preempting {counted(total.preempted.count, 'slot')}"
            if total.preempted.count
            else ""
        )
        + ".",
    ]
    if idle := total.waiting + total.stuck:
        lines.append(
            f"{counted(idle, 'job')} stayed idle: {shown(total.waiting)} can run later, "
            f"{shown(total.stuck)} cannot run as things are."
        )
    return lines


def branches(depths: Sequence[int]) -> list[str]:
    """Return the lines to draw before each row of a tree, given the rows' depths."""
    drawn = []
    continues: list[bool] = []  # By depth, whether a later row hangs from the same parent.
    for depth in reversed(depths):
        continues = (continues + [False] * (depth + 1))[: depth + 1]
        trunk = "".join("│  " if more else "   " for more in continues[1:depth])
        drawn.append(trunk + ("├─ " if continues[depth] else "└─ ") if depth else "")
        continues[depth] = True
    return drawn[::-1]


def _count(value: float) -> str:
    """Zeros would hide the figures that matter."""
    return shown(value) if value else "-"


def result_cells(load: Load) -> list[str]:
    return [_count(n) for n in (load.matches.count, load.matches.weight, load.waiting, load.stuck)]


def _group_lines(groups: Sequence[GroupRow]) -> list[str]:
    rows = [
        [
            branch + group.label,
            shown(group.quota),
            *map(_count, (group.load.allocation, group.load.usage, group.load.demand)),
            *result_cells(group.load),
            group.note,
        ]
        for branch, group in zip(branches([row.depth for row in groups]), groups, strict=True)
    ]
    headings = ["Group", ">Quota", ">Allocation", ">Usage", ">Demand", *_RESULT_HEADINGS, ""]
    return table(headings, rows) if rows else []


def _submitter_lines(submitters: Sequence[SubmitterRow], everything: bool) -> list[str]:
    listed = submitters if everything else _busiest(submitters)
    rows = [submitter_cells(row) for row in listed]
    headings = ["Submitter", ">Priority", ">Share", ">Limit", ">Usage", *_RESULT_HEADINGS, ""]
    lines = table(headings, rows) if rows else []
    if left_out := len(submitters) - len(listed):
        limited = sum(row.at_share_limit for row in submitters)
        lines += [more(left_out), f"{counted(limited, 'submitter')} in all hit a share limit."]
    return lines


def _busiest(submitters: Sequence[SubmitterRow]) -> list[SubmitterRow]:
    def activity(row: SubmitterRow) -> tuple[int, int]:
        load = row.load
        return load.matches.count + load.preempted.count, load.waiting + load.stuck

    busiest = sorted(submitters, key=activity, reverse=True)[:MOST_SUBMITTERS]
    names = {row.figures.name for row in busiest}
    return [row for row in submitters if row.figures.name in names]


def submitter_cells(row: SubmitterRow) -> list[str]:
    figures, load, at_share_limit = row
    notes = ["hit its share limit"] if at_share_limit else []
    if load.preempted.count:
        notes.append(f"loses {counted(load.preempted.count, 'slot')}")
    return [
        figures.name,
        f"{figures.effective_priority:,.2f}",
        f"{figures.share:.1%}" if figures.share else "-",
        _count(figures.limit),
        _count(figures.usage),
        *result_cells(load),
        "; ".join(notes),
    ]


def _match_lines(summary: Summary, everything: bool) -> list[str]:
    matches = summary.outcome.matches
    listed = matches[: None if everything else MOST_MATCHES]
    rows = [match_cells(match, summary.name_job) for match in listed]
    lines = table([">Job", "Submitter", "Slot", ">Weight", ""], rows) if rows else []
    return lines + ([more(len(matches) - len(rows))] if len(matches) > len(rows) else [])


def match_cells(match: Match, name_job: JobNamer) -> list[str]:
    notes = [
        f"preempts {grant.slot.occupant} by {grant.preemption}"
        for grant in match.grants
        if grant.preemption
    ]
    if match.negotiating_group != match.group:
        notes.append("by autoregroup")
    return [
        name_job(match.submitter, match.job),
        match.submitter.name,
        some_of([grant.slot.name for grant in match.grants], _MOST_NAMES),
        shown(match.cost),
        "; ".join(notes),
    ]


def _idle_lines(summary: Summary, everything: bool) -> list[str]:
    if not summary.holdups:
        return []
    lines = []
    if len(summary.holdups) > MOST_HOLDUPS:
        rows = [[kind.value, shown(jobs)] for kind, jobs in summary.jobs_by_obstacle]
        lines += [*table(["Obstacle (a job may meet several)", ">Jobs"], rows), ""]
    for stuck, title in ((False, "Can run later:"), (True, "Cannot run as things are:")):
        holdups = [holdup for holdup in summary.holdups if holdup.stuck == stuck]
        listed = holdups[: None if everything else MOST_HOLDUPS]
        if listed:
            lines += [
                title,
                *(line for holdup in listed for line in _holdup_lines(holdup, everything)),
            ]
            if rest := sum(holdup.jobs for holdup in holdups[len(listed) :]):
                lines.append(f"  {more(rest)}")
            lines.append("")
    return lines[:-1]


def holdup_title(holdup: IdleJobs) -> str:
    names = holdup.submitters
    whose = " and ".join(names) if len(names) <= 2 else counted(len(names), "submitter")
    return f"{counted(holdup.jobs, 'job')} of {whose} ({some_of(holdup.spans, _MOST_NAMES)})"


def _holdup_lines(holdup: IdleJobs, everything: bool) -> Iterator[str]:
    yield printable(f"  {holdup_title(holdup)}")
    for reason in holdup.reasons:
        yield printable(f"      {reason.kind}: {reason.message}")
    if everything and max(len(holdup.submitters), len(holdup.spans)) >= _MOST_NAMES:
        yield printable(f"      They are {', '.join(holdup.spans)},")
        yield printable(f"      of {', '.join(holdup.submitters)}.")


def more(count: int) -> str:
    return f"... and {shown(count)} more; --all shows them."
