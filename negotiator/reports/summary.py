"""The words and cells of a cycle's summary that its text report and its web page share."""

from collections import Counter

from negotiator.analysis.job_names import JobNamer
from negotiator.analysis.summary import GroupRow, IdleJobs, Load, SubmitterRow
from negotiator.matchmaker.outcome import Match, Outcome, Skip
from negotiator.model.figures import shown
from negotiator.model.text import counted, some_of

MOST_NAMES = 3


def count_cell(value: float) -> str:
    """Return a figure, or a dash for zero, since zeros would hide the figures that matter."""
    return shown(value) if value else "-"


def result_cells(load: Load) -> list[str]:
    """Return the jobs and weight that matched, and the idle jobs that can and cannot run."""
    return [
        count_cell(n) for n in (load.matches.count, load.matches.weight, load.waiting, load.stuck)
    ]


def group_note(row: GroupRow) -> str:
    """Return why the cycle skipped or stopped a group; nothing for a row that sums others."""
    if not row.leaf:
        return ""
    group, load = row.figures, row.load
    match group.skipped:
        case None if row.stopped:
            return "stopped at its quota"
        case None:
            short = load.waiting and load.usage_after + 1 <= load.allocation
            return "short of its allocation" if short else ""
        case Skip.ZERO_ALLOCATION:
            return "skipped: nothing allocated" if group.demand else "skipped: no jobs"
        case Skip.AT_QUOTA if group.demand <= group.usage:
            return "skipped: no idle jobs"
        case Skip.AT_QUOTA:
            return f"skipped: at or over quota (usage={shown(group.usage)})"
        case Skip.NO_SUBMITTERS:
            return "skipped: no submitters to serve"


def submitter_note(row: SubmitterRow) -> str:
    """Return whether a submitter's share stopped it, and how many slots it loses."""
    notes = ["hit its share limit"] if row.at_share_limit else []
    if row.load.preempted.count:
        notes.append(f"loses {counted(row.load.preempted.count, 'slot')}")
    return "; ".join(notes)


def submitter_cells(row: SubmitterRow) -> list[str]:
    """Return a submitter's name, priority, share, limit, usage, results and notes."""
    figures, load, _ = row
    return [
        figures.name,
        f"{figures.effective_priority:,.2f}",
        f"{figures.share:.1%}" if figures.share else "-",
        count_cell(figures.limit),
        count_cell(figures.usage),
        *result_cells(load),
        submitter_note(row),
    ]


def match_cells(match: Match, name_job: JobNamer) -> list[str]:
    """Return a match's job, submitter, slots and weight, and whom it preempts."""
    lost = Counter((e.occupant, e.reason) for grant in match.grants for e in grant.evictions)
    notes = [
        f"preempts {f'{count} slots of ' if count > 1 else ''}{occupant} by {reason}"
        for (occupant, reason), count in lost.items()
    ]
    if match.negotiating_group != match.group:
        notes.append("by autoregroup")
    return [
        name_job(match.submitter, match.job),
        match.submitter.name,
        some_of([grant.slot.name for grant in match.grants], MOST_NAMES),
        shown(match.cost),
        "; ".join(notes),
    ]


def idle_jobs_title(idle_jobs: IdleJobs) -> str:
    """Return how many idle jobs these are and whose, as in `3 jobs of ann (12.0-2)`."""
    names = idle_jobs.submitters
    whose = " and ".join(names) if len(names) <= 2 else counted(len(names), "submitter")
    return f"{counted(idle_jobs.jobs, 'job')} of {whose} ({some_of(idle_jobs.spans, MOST_NAMES)})"


def rules_of(outcome: Outcome) -> str:
    """Return the words for a cycle's rules, with the version that they followed."""
    return f"{outcome.rules} rules" + (f" (version {outcome.version})" if outcome.version else "")
