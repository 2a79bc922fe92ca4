"""The page of `whatif`: who would gain and lose, what would change, and the pool as it would be."""

from collections.abc import Sequence

from markupsafe import Markup

from negotiator.analysis.comparison import Comparison, Difference, differ
from negotiator.analysis.overview import overview, weighs_cores
from negotiator.analysis.summary import summarize
from negotiator.reports import comparison_text as text
from negotiator.reports.html.amounts import Weights
from negotiator.reports.html.charts import bars
from negotiator.reports.html.cycle import cycle_sections, subtitle
from negotiator.reports.html.jobs import reason_list
from negotiator.reports.html.page import Cell, PageSection, escaped, indented, lead, page
from negotiator.reports.html.shares import weights_of
from negotiator.reports.html.tables import ROWS_IN_VIEW, table
from negotiator.reports.html.verdicts import Change, verdict


def comparison_page(comparison: Comparison) -> str:
    """Return the whole HTML document for a comparison."""
    before, (state, summary, *_) = comparison.before, comparison.after
    after = overview(summarize(summary.outcome, state.snapshot), state.policy, state.snapshot)
    in_cores = after.in_cores and weighs_cores(before.summary.outcome, before.state.snapshot)
    in_cores = in_cores and comparison.usage_is_cores
    weights = weights_of(after)._replace(in_cores=in_cores)
    trials = [
        [text.trial_lines(trial)[0], reason_list(tuple(trial.reasons))]
        for trial in comparison.trials
    ]
    headline, *details = cycle_sections(after)
    submitters = text.largest_first(comparison.submitters)
    sections = [
        PageSection("", [*_gains(comparison, weights), *text.headlines(comparison)[1:]]),
        PageSection("Settings", _table(["Change"], [[setting] for setting in comparison.settings])),
        PageSection("Your jobs", _table(["Outcome", "Why"], trials)),
        PageSection("Change by group", _changes(comparison.groups, weights, are_groups=True)),
        PageSection("Change by submitter", _changes(submitters, weights, are_groups=False)),
        PageSection(
            "Who would be preempted",
            _table(text.PREEMPTION_HEADINGS, text.preemption_rows(comparison.preempting)),
        ),
        PageSection("After the change", headline.blocks),
        *details,
    ]
    return page("What if", f"{subtitle(after.summary)} Nothing has been changed.", sections)


def _gains(comparison: Comparison, weights: Weights) -> list[Cell]:
    """Return the verdict with its bars: on the groups or, if none of them moves, the submitters."""
    groups = comparison.groups
    deeper = [each.depth for each in groups[1:]] + [0]
    leaves = [each for each, depth in zip(groups, deeper, strict=False) if depth <= each.depth]
    moves = _moves(leaves) or _moves(comparison.submitters)
    changes = [
        Change(name, after - before, f"{weights.amount(before)} → {weights.amount(after)}")
        for name, (before, after) in moves.items()
    ]
    sentence = lead(f"Once usage settles, {verdict(changes)}.")
    largest = sorted(changes, key=lambda change: -abs(change.gain))[:ROWS_IN_VIEW]
    plotted = {change.name: moves[change.name] for change in largest}
    return (
        [sentence, bars(plotted, ("as it is", "changed"), weights.amount)] if moves else [sentence]
    )


def _moves(differences: Sequence[Difference]) -> dict[str, tuple[float, float]]:
    """Return where usage settles before and after, for those for whom that differs."""
    moves = {}
    for each in differences:
        before, after = (side.steady_usage if side else 0.0 for side in (each.before, each.after))
        if differ(before, after):
            is_own = each.label != each.name and each.depth > 1
            moves[f"{each.name} {each.label}" if is_own else each.label] = before, after
    return moves


def _changes(
    differences: Sequence[Difference], weights: Weights, *, are_groups: bool
) -> list[Cell]:
    rows = [
        [
            indented(each.label, each.depth, strong=are_groups and each.changed),
            *map(_marked, text.difference_cells(each, weights.in_cores)),
        ]
        for each in differences
    ]
    headings = (
        ["Group", *text.GROUP_HEADINGS] if are_groups else ["Submitter", *text.SUBMITTER_HEADINGS]
    )
    weight = (
        f"quotas, allocations and limits in weight, of which the pool has {weights.pool_size:,g}"
    )
    rest = "the rest in cores" if weights.in_cores else weight
    note = f"Matches and preemptions are counted in jobs and slots, and {rest}."
    names = [each.name for each in differences]
    return [note, table(headings, rows, found_by=names, fold=not are_groups)] if rows else []


def _marked(cell: str) -> Cell:
    return Markup("<strong>{}</strong>").format(escaped(cell)) if "→" in cell else cell


def _table(headings: Sequence[str], rows: Sequence[Sequence[Cell]]) -> list[Markup]:
    return [table(headings, rows)] if rows else []
