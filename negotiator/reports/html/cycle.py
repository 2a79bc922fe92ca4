"""The sections of a page that tell of one cycle."""

from collections.abc import Callable, Sequence

from markupsafe import Markup

from negotiator.analysis.summary import GroupRow, IdleJobs, Summary
from negotiator.model.figures import shown
from negotiator.model.text import moment
from negotiator.reports.html.charts import bars, gauge
from negotiator.reports.html.page import PageSection, indented, page, render, table, tiles
from negotiator.reports.summary import (
    group_note,
    idle_jobs_title,
    match_cells,
    rules_of,
    submitter_cells,
)

#: The most rows of a list that grows with the queue. The text report and the JSON have them all.
MOST_ROWS = 1000
_RESULT_HEADINGS = (">Matched jobs", ">Matched weight", ">Idle, can\N{NBSP}run", ">Idle, cannot")


def cycle_page(summary: Summary) -> str:
    """Return the whole HTML document for one cycle."""
    return page("Negotiation cycle", subtitle(summary), cycle_sections(summary))


def subtitle(summary: Summary) -> str:
    """Return the sentence that gives a cycle's rules and time."""
    outcome = summary.outcome
    return f"Under {rules_of(outcome)}, at {moment(outcome.now, '%Y-%m-%d %H:%M:%S %Z')}."


def cycle_sections(summary: Summary) -> list[PageSection]:
    """Return the sections about a cycle, with the headline figures first."""
    return [
        PageSection("", [_headline(summary)]),
        PageSection("Quotas", _quota_tree(summary.groups)),
        PageSection("Lending and borrowing", _loans(summary.groups)),
        PageSection("Starved", _starved(summary)),
        PageSection("Still idle", _idle(summary)),
        PageSection("Submitters", _submitters(summary)),
        PageSection("Matches", _matches(summary)),
        PageSection("Warnings", list(summary.outcome.warnings[:MOST_ROWS])),
    ]


def _headline(summary: Summary) -> Markup:
    total = summary.total
    return tiles(
        [
            (
                f"{shown(total.usage_after)} of {shown(summary.outcome.pool_size)}",
                "weight in use",
            ),
            (shown(total.matches.count), "jobs matched"),
            (shown(total.preempted.count), "slots preempted"),
            (shown(total.waiting), "idle jobs that can run"),
            (shown(total.stuck), "idle jobs that cannot"),
        ]
    )


def _badge(group: GroupRow, anyone_borrows: bool) -> str | Markup:
    excess = group.excess
    if group.starved:
        return render("badge.html", kind="starved", sign="✖", text="starved")
    if excess > 0:
        return render("badge.html", kind="borrows", sign="▲", text=f"borrows {shown(excess)}")
    if excess < 0 and group.depth and anyone_borrows and not group.load.waiting:
        return render("badge.html", kind="lends", sign="▽", text=f"can lend {shown(-excess)}")
    return ""


def _quota_tree(groups: Sequence[GroupRow]) -> list[str | Markup]:
    anyone_borrows = any(group.excess > 0 for group in groups)
    rows = [
        [
            indented(group.label, group.depth, strong=not group.leaf),
            gauge(
                group.load.usage - group.load.preempted.weight,
                group.load.matches.weight,
                group.quota,
            ),
            *map(shown, (group.load.usage_after, group.quota, group.load.demand)),
            *(shown(n) if n else "-" for n in (group.load.matches.count, group.load.waiting)),
            _badge(group, anyone_borrows),
            group_note(group),
        ]
        for group in groups
    ]
    headings = ["Group", "Against quota", ">Usage after", ">Quota", ">Demand"]
    headings += [">Matched jobs", ">Waiting jobs", "Standing", "In this cycle"]
    return [render("legend.html"), table(headings, rows, fold=False)] if rows else []


def _loans(groups: Sequence[GroupRow]) -> list[str | Markup]:
    leaves = sorted((group for group in groups if group.leaf), key=lambda group: group.excess)
    named = [(g.label if g.own and g.depth == 1 else g.name, g.excess) for g in leaves]
    borrowers = [[name, shown(excess)] for name, excess in named[::-1] if excess > 0]
    lenders = [[name, shown(-excess)] for name, excess in named if excess < 0]
    if not borrowers:
        return ["No group is over its quota."] if groups else []
    borrowed = sum(max(0, group.excess) for group in leaves)
    tables = [table(["Borrower", ">Borrows"], borrowers), table(["Lender", ">Unused"], lenders)]
    return [
        f"Groups hold {shown(borrowed)} more than their quotas, out of what others leave unused.",
        render("columns.html", blocks=tables),
    ]


def _starved(summary: Summary) -> list[str | Markup]:
    why = _main_reasons(summary)
    rows = [
        [
            group.name,
            *map(shown, (group.load.usage_after, group.quota, group.load.waiting)),
            why(group.name),
        ]
        for group in summary.groups
        if group.starved
    ]
    rows += [
        [figures.name, "0", "", shown(load.waiting), why(figures.name)]
        for figures, load, _ in summary.submitters
        if load.waiting and not load.usage_after
    ]
    if not rows:
        return ["Nobody is starved."]
    return [
        "Groups that are short of their quota, and submitters that hold nothing, "
        "while jobs of theirs that can run are waiting.",
        table(["Who", ">Usage", ">Quota", ">Waiting jobs", "Why"], rows[:MOST_ROWS]),
    ]


def _main_reasons(summary: Summary) -> Callable[[str], Markup]:
    """Return a function that shows the main reasons why a submitter or group waits.

    They are those of the largest set of idle jobs that can run and that it has part in.
    """
    largest: dict[str, IdleJobs] = {}
    for idle_jobs in summary.idle:
        for name in () if idle_jobs.stuck else idle_jobs.submitters:
            largest.setdefault(name, idle_jobs)
            largest.setdefault(summary.outcome.submitters[name].group, idle_jobs)
    return lambda name: render("reasons.html", reasons=largest[name].reasons)


def _idle(summary: Summary) -> list[str | Markup]:
    if not summary.idle:
        return []
    rows = [
        [
            idle_jobs_title(idle_jobs),
            "cannot run" if idle_jobs.stuck else "can run later",
            render("reasons.html", reasons=idle_jobs.reasons),
        ]
        for idle_jobs in summary.idle[:MOST_ROWS]
    ]
    return [
        "Jobs by what stands in their way. One job may meet several obstacles.",
        bars(((kind.value, jobs) for kind, jobs in summary.jobs_by_obstacle), shown),
        table(["Jobs", "Outlook", "Why"], rows),
        *_cut_short(len(summary.idle)),
    ]


def _submitters(summary: Summary) -> list[str | Markup]:
    headings = [
        "Submitter",
        ">Priority",
        ">Share",
        ">Limit",
        ">Usage before",
        *_RESULT_HEADINGS,
        "",
    ]
    return [table(headings, map(submitter_cells, summary.submitters))] if summary.submitters else []


def _matches(summary: Summary) -> list[str | Markup]:
    matches = summary.outcome.matches
    rows = [match_cells(match, summary.name_job) for match in matches[:MOST_ROWS]]
    headings = [">Job", "Submitter", "Slot", ">Weight", ""]
    return [table(headings, rows), *_cut_short(len(matches))] if rows else []


def _cut_short(count: int) -> list[str]:
    return [f"These are the first {MOST_ROWS:,} of {count:,}."] if count > MOST_ROWS else []
