"""The page of `whatif`: what would change, and then the pool as it would be."""

from collections.abc import Sequence

from markupsafe import Markup

from negotiator.reports import comparison_text as text
from negotiator.reports.comparison import Comparison, Difference
from negotiator.reports.html.cycle import MOST_ROWS, cycle_sections, subtitle
from negotiator.reports.html.page import Section, indented, page, render, table


def comparison_page(comparison: Comparison) -> str:
    after = comparison.after.summary
    groups = [
        [indented(shift.label, shift.depth, strong=shift.changed), *_cells(shift)]
        for shift in comparison.groups
    ]
    submitters = [
        [shift.label, *_cells(shift)] for shift in text.largest_first(comparison.submitters)
    ]
    fates = [
        [text.fate_lines(fate)[0], render("reasons.html", reasons=fate.reasons)]
        for fate in comparison.supposed
    ]
    preemptions = text.preemption_rows(comparison.preempting)[:MOST_ROWS]
    headline, *details = cycle_sections(after)
    sections = [
        Section("", text.verdict(comparison)[1:]),
        Section("Settings", _table(["Change"], [[setting] for setting in comparison.settings])),
        Section("Your jobs", _table(["Outcome", "Why"], fates)),
        Section("Change by group", _table(["Group", *text.GROUP_HEADINGS], groups, fold=False)),
        Section("Change by submitter", _table(["Submitter", *text.SUBMITTER_HEADINGS], submitters)),
        Section("Who would be preempted", _table(text.PREEMPTION_HEADINGS, preemptions)),
        Section("After the change", headline.blocks),
        *details,
    ]
    return page("What if", f"{subtitle(after)} Nothing has been changed.", sections)


def _cells(shift: Difference) -> list[str | Markup]:
    return [
        Markup("<strong>{}</strong>").format(cell) if "→" in cell else cell
        for cell in text.shift_cells(shift)
    ]


def _table(
    headings: Sequence[str], rows: Sequence[Sequence[str | Markup]], *, fold: bool = True
) -> list[Markup]:
    return [table(headings, rows, fold=fold)] if rows else []
