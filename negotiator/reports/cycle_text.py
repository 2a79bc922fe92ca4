"""The report of a cycle: the groups, the submitters, the matches, and what stayed idle."""

from collections.abc import Iterator, Sequence

from negotiator.analysis.summary import GroupRow, IdleJobs, SubmitterRow, Summary
from negotiator.model.figures import TOLERANCE, shown
from negotiator.model.text import counted, moment, printable
from negotiator.reports.summary import (
    MOST_NAMES,
    count_cell,
    group_note,
    idle_jobs_title,
    match_cells,
    result_cells,
    rules_of,
    submitter_cells,
)
from negotiator.reports.tables import table

#: How much of a long list is shown unless all is asked for.
MOST_SUBMITTERS = 40
MOST_MATCHES = 20
MOST_IDLE_ENTRIES = 12
_RESULT_HEADINGS = (">Matched\njobs", ">Matched\nweight", ">Idle,\ncan run", ">Idle,\ncannot")


def cycle_lines(summary: Summary, *, everything: bool = False) -> Iterator[str]:
    """Yield the text report. Long lists are cut short, unless `everything` is asked for."""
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
    """Return the lines under a blank line and an underlined title."""
    return ["", title, "=" * len(title), *lines]


def headlines(summary: Summary) -> list[str]:
    """Return the opening lines: the rules, the pool's size, and how many jobs matched or wait."""
    outcome, total = summary.outcome, summary.total
    when = moment(outcome.now, "%Y-%m-%d %H:%M:%S")
    lines = [
        f"One cycle under {rules_of(outcome)}" + (f", at {when}." if when else "."),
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
    if total.usage + total.matches.weight - total.preempted.weight > outcome.pool_size + TOLERANCE:
        lines.append("Jobs that use up different resources can together weigh more than the pool.")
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


def _group_lines(groups: Sequence[GroupRow]) -> list[str]:
    rows = [
        [
            branch + group.label,
            shown(group.quota),
            *map(count_cell, (group.load.allocation, group.load.usage, group.load.demand)),
            *result_cells(group.load),
            group_note(group),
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


def _match_lines(summary: Summary, everything: bool) -> list[str]:
    matches = summary.outcome.matches
    listed = matches[: None if everything else MOST_MATCHES]
    rows = [match_cells(match, summary.name_job) for match in listed]
    lines = table([">Job", "Submitter", "Slot", ">Weight", ""], rows) if rows else []
    return lines + ([more(len(matches) - len(rows))] if len(matches) > len(rows) else [])


def _idle_lines(summary: Summary, everything: bool) -> list[str]:
    if not summary.idle:
        return []
    lines = []
    if len(summary.idle) > MOST_IDLE_ENTRIES:
        rows = [[kind.value, shown(jobs)] for kind, jobs in summary.jobs_by_obstacle]
        lines += [*table(["Obstacle (a job may meet several)", ">Jobs"], rows), ""]
    for stuck, title in ((False, "Can run later:"), (True, "Cannot run as things are:")):
        idle = [each for each in summary.idle if each.stuck == stuck]
        listed = idle[: None if everything else MOST_IDLE_ENTRIES]
        if listed:
            lines += [
                title,
                *(line for idle_jobs in listed for line in _idle_jobs_lines(idle_jobs, everything)),
            ]
            if rest := sum(idle_jobs.jobs for idle_jobs in idle[len(listed) :]):
                lines.append(f"  {more(rest)}")
            lines.append("")
    return lines[:-1]


def _idle_jobs_lines(idle_jobs: IdleJobs, everything: bool) -> Iterator[str]:
    yield printable(f"  {idle_jobs_title(idle_jobs)}")
    for reason in idle_jobs.reasons:
        yield printable(f"      {reason.kind}: {reason.message}")
    if everything and max(len(idle_jobs.submitters), len(idle_jobs.spans)) >= MOST_NAMES:
        yield printable(f"      They are {', '.join(idle_jobs.spans)},")
        yield printable(f"      of {', '.join(idle_jobs.submitters)}.")


def more(count: int) -> str:
    """Return the line that ends a list from which `count` items were cut."""
    return f"... and {shown(count)} more; --all shows them."
