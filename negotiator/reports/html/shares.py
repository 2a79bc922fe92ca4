"""The sections of a page that set what groups and submitters hold against what they are owed."""

from negotiator.analysis.overview import Overview
from negotiator.analysis.standings import Standing
from negotiator.analysis.summary import GroupRow
from negotiator.model.figures import shown
from negotiator.model.text import counted
from negotiator.reports.html.amounts import (
    RESOURCE_HEADINGS,
    Weights,
    percent,
    resource_cells,
    rounded,
)
from negotiator.reports.html.charts import gauge
from negotiator.reports.html.jobs import reason_list
from negotiator.reports.html.page import Cell, PageSection, badge, indented, render
from negotiator.reports.html.tables import table
from negotiator.reports.summary import group_note, submitter_note


def weights_of(view: Overview) -> Weights:
    """Return what writes the weights of this pool."""
    groups = view.summary.groups
    return Weights(view.in_cores, groups[0].quota if groups else view.summary.outcome.pool_size)


def starved_section(view: Overview) -> PageSection:
    """Return the groups and then the submitters that are starved, the worst off first."""
    weights, rows, words = weights_of(view), [], []
    groups = [(_name(row), standing) for row, standing in view.standings.groups if row.leaf]
    for accounts in (groups, view.standings.submitters.items()):
        starved = (each for each in accounts if each[1].is_starved)
        for name, standing in sorted(starved, key=lambda each: each[1].severity):
            waiting = shown(standing.waiting + standing.over_quota)
            figures = (
                percent(standing.of_owed or 0),
                weights.amount(rounded(standing.owed)),
                waiting,
            )
            rows.append([name, *figures, reason_list(standing.reasons)])
            words.append(f"{name} starved")
    if not rows:
        return PageSection("Starved", ["Nobody is starved."])
    note = "These have jobs waiting, and under three quarters of what they are owed."
    note += " Groups are listed before submitters, the worst first."
    headings = ["Who", ">Received of owed", ">Owed", ">Waiting jobs", "Why"]
    return PageSection("Starved", [note, table(headings, rows, found_by=words)])


def quota_section(view: Overview) -> PageSection:
    """Return the quota tree, with what each group holds."""
    weights, groups = weights_of(view), view.standings.groups
    rows = [
        [
            indented(row.label, row.depth, strong=not row.leaf),
            gauge(standing.received, row.quota) if row.depth or view.in_cores else "",
            *resource_cells(standing.resources),
            weights.amount(row.quota) if row.depth or view.in_cores else "",
            percent(standing.of_owed) if row.depth else "",
            _count(standing.idle),
            _badge(row, standing, weights),
            group_note(row).partition(" (usage=")[0],
        ]
        for row, standing in groups
    ]
    if not rows:
        return PageSection("Quotas", [])
    headings = ["Group", "Against quota", *RESOURCE_HEADINGS, ">Quota", ">Received of owed"]
    headings += [">Idle jobs", "Standing", "In this cycle"]
    tree = table(headings, rows, found_by=[_name(row) for row, _ in groups], fold=False)
    legend = render("legend.html", weight=None if view.in_cores else weights.pool_size)
    return PageSection("Quotas", [legend, tree])


def loan_section(view: Overview) -> PageSection:
    """Return who holds more than its quota and who has no use for its own, the largest first."""
    weights = weights_of(view)
    loans = [(each.loan(row.quota), row) for row, each in view.standings.groups if row.leaf]
    loans.sort(key=lambda loan: -abs(loan[0]))

    def rows(sign: int) -> list[list[str]]:
        own = ((abs(loan), row) for loan, row in loans if loan * sign > 0)
        return [[_name(row), weights.beside_quota(amount, row.quota)] for amount, row in own]

    title, borrowers, lenders = "Lending and borrowing", rows(1), rows(-1)
    if not borrowers:
        return PageSection(title, ["No group is over its quota."] if loans else [])
    note = "A group can lend the part of its quota that its own jobs have no use for."
    tables = [table(["Borrower", ">Borrows"], borrowers)]
    tables += [table(["Lender", ">Can\N{NBSP}lend"], lenders)] if lenders else []
    return PageSection(title, [note, render("columns.html", blocks=tables)])


def submitter_section(view: Overview) -> PageSection:
    """Return every submitter, those who hold the most first."""
    standings = view.standings.submitters
    listed = sorted(view.summary.submitters, key=lambda row: -standings[row.figures.name].received)
    rows = [
        [
            row.figures.name,
            *resource_cells(standing.resources),
            percent(standing.of_owed),
            f"{row.figures.effective_priority:,.2f}",
            *map(_count, (row.load.matches.count, standing.idle)),
            submitter_note(row),
        ]
        for row in listed
        for standing in [standings[row.figures.name]]
    ]
    headings = ["Submitter", *RESOURCE_HEADINGS, ">Received of owed", ">Priority", ">Matched jobs"]
    headings += [">Idle jobs", "In this cycle"]
    names = [row.figures.name for row in listed]
    blocks = ["A lower priority is served sooner.", table(headings, rows, found_by=names)]
    return PageSection("Submitters", blocks if rows else [])


def _name(row: GroupRow) -> str:
    if row.own and row.depth > 1:
        return f"{row.name} {row.label}"
    return row.label


def _count(jobs: int) -> str:
    return shown(jobs) if jobs else ""


def _badge(row: GroupRow, standing: Standing, weights: Weights) -> Cell:
    if not row.depth:
        return ""
    if standing.is_starved:
        return badge("bad", "starved" if standing.waiting else "starved: quota too small")
    if row.leaf and standing.over_quota:
        return badge("warn", f"quota too small for {counted(standing.over_quota, 'job')}")
    if not (loan := standing.loan(row.quota)):
        return ""
    amount = weights.beside_quota(abs(loan), row.quota)
    return badge("warn", f"borrows {amount}") if loan > 0 else badge("good", f"can lend {amount}")
