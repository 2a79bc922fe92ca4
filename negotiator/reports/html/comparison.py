"""The page of `whatif`: what would change, and then the pool as it would be."""

from collections.abc import Sequence

from markupsafe import Markup

from negotiator.analysis.comparison import Comparison, Difference
from negotiator.analysis.summary import summarize
from negotiator.reports import comparison_text as text
from negotiator.reports.html.cycle import MOST_ROWS, cycle_sections, subtitle
from negotiator.reports.html.page import PageSection, indented, page, render, table


def comparison_page(comparison: Comparison) -> str:
    """Return the whole HTML document for a comparison."""
    after = summarize(comparison.after.summary.outcome, comparison.after.state.snapshot)
    groups = [
        [
            indented(difference.label, difference.depth, strong=difference.changed),
            *_cells(difference),
        ]
        for difference in comparison.groups
    ]
    submitters = [
        [difference.label, *_cells(difference)]
        for difference in text.largest_first(comparison.submitters)
    ]
    trials = [
        [text.trial_lines(trial)[0], render("reasons.html", reasons=trial.reasons)]
        for trial in comparison.trials
    ]
    preemptions = text.preemption_rows(comparison.preempting)[:MOST_ROWS]
    headline, *details = cycle_sections(after)
    sections = [
        PageSection("", text.headlines(comparison)[1:]),
        PageSection("Settings", _table(["Change"], [[setting] for setting in comparison.settings])),
        PageSection("Your jobs", _table(["Outcome", "Why"], trials)),
        PageSection("Change by group", _table(["Group", *text.GROUP_HEADINGS], groups, fold=False)),
        PageSection(
            "Change by submitter", _table(["Submitter", *text.SUBMITTER_HEADINGS], submitters)
        ),
        PageSection("Who would be preempted", _table(text.PREEMPTION_HEADINGS, preemptions)),
        PageSection("After the change", headline.blocks),
        *details,
    ]
    return page("What if", f"{subtitle(after)} Nothing has been changed.", sections)


def _cells(difference: Difference) -> list[str | Markup]:
    return [
        Markup("<strong>{}</strong>").format(cell) if "→" in cell else cell
        for cell in text.difference_cells(difference)
    ]


def _table(
    headings: Sequence[str], rows: Sequence[Sequence[str | Markup]], *, fold: bool = True
) -> list[Markup]:
    return [table(headings, rows, fold=fold)] if rows else []
