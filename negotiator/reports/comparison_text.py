"""The report of `whatif`."""

from collections.abc import Iterator, Sequence

from negotiator.analysis.comparison import Comparison, Difference, TrialResult, differ
from negotiator.matchmaker.outcome import Match
from negotiator.model.figures import shown
from negotiator.model.text import counted, printable, some_of
from negotiator.reports.cycle_text import MOST_MATCHES, MOST_SUBMITTERS, branches, more, section
from negotiator.reports.sizes import in_words
from negotiator.reports.tables import table

#: A tree of more rows than this is shown without the groups that stay as they were.
WHOLE_TREE_ROWS = 30
GROUP_HEADINGS = (">Usage", ">Quota", ">Allocation", ">Matches", ">Preempted", ">Settles at")
SUBMITTER_HEADINGS = (">Usage", ">Limit", ">Matches", ">Preempted", ">Settles at")
PREEMPTION_HEADINGS = ("Loser", "Job", "Slot", "To", "By")
STEADY_STATE_NOTE = (
    "Usage settles as running jobs end and the pool refills, if demand stays as it is."
)
_MOST_NAMES = 4


def comparison_lines(comparison: Comparison, *, everything: bool = False) -> Iterator[str]:
    """Yield the text report. With `everything`, it cuts no list and has the unchanged rows too."""
    yield from headlines(comparison)
    if not (in_cores := comparison.usage_is_cores):
        size = comparison.after.summary.outcome.pool_size
        yield f"Quotas, allocations and limits are in weight, of which the pool has {shown(size)}."
    sections = {
        "Settings": [printable(setting) for setting in comparison.settings],
        "Your jobs": [
            printable(line) for trial in comparison.trials for line in trial_lines(trial)
        ],
        "Groups": _group_lines(comparison.groups, everything, in_cores),
        "Submitters": _submitter_lines(comparison.submitters, everything, in_cores),
        "Who would be preempted": _preemption_lines(comparison.preempting, everything),
    }
    for title, lines in sections.items():
        if lines:
            yield from section(title, lines)


def headlines(comparison: Comparison) -> list[str]:
    """Return the opening lines: the rules, the totals, and whether anything would change."""
    before, after = comparison.before.summary, comparison.after.summary
    rules = " → ".join(dict.fromkeys((before.outcome.rules, after.outcome.rules)))
    matched = change_text(before.total.matches.count, after.total.matches.count)
    preempted = change_text(before.total.preempted.count, after.total.preempted.count)
    lines = [
        f"The next cycle, under {rules} rules. Nothing has been changed.",
        f"Jobs matched: {matched}. Slots preempted: {preempted}.",
    ]
    if not comparison.settings and not comparison.trials:
        return [*lines, "No setting that is acted on differs."]
    if not any(difference.changed for difference in (*comparison.groups, *comparison.submitters)):
        return [*lines, "It makes no difference to any group or submitter."]
    return [*lines, STEADY_STATE_NOTE]


def change_text(before: float | None, after: float | None) -> str:
    """Return `4`, or `4 → 6 (+2)`."""
    if before is None or after is None:
        return " → ".join("none" if value is None else shown(value) for value in (before, after))
    if not differ(before, after):
        return shown(after)
    sign = "+" if after > before else "-"
    return f"{shown(before)} → {shown(after)} ({sign}{shown(abs(after - before))})"


def difference_cells(difference: Difference, in_cores: bool) -> list[str]:
    """Return the usage, and then a cell for each figure that either scenario has.

    Weights that are not cores can add up to more than the pool has, so usage is then in resources.
    """
    figures = [
        (before, after)
        for _, before, after in difference.pairs()
        if (before, after) != (None, None)
    ]
    cells = [change_text(*figure) for figure in figures]
    if in_cores:
        return [shown(difference.usage), *cells]
    sides = dict.fromkeys((difference.settled_before, difference.settled_after))
    settled = " → ".join(in_words(each) if each else "none" for each in sides)
    return [in_words(difference.held), *cells[:-1], settled]


def trial_lines(trial: TrialResult) -> list[str]:
    """Return where some trial jobs would start, or that they would wait, with a line a reason."""
    jobs = counted(len(trial.jobs), "job")
    if trial.slots:
        return [f"{jobs} would start, on {some_of(list(dict.fromkeys(trial.slots)), _MOST_NAMES)}"]
    return [f"{jobs} would stay idle", *(f"    {r.kind}: {r.message}" for r in trial.reasons)]


def preemption_rows(matches: Sequence[Match]) -> list[list[str]]:
    """Return a row under `PREEMPTION_HEADINGS` for each slot that these matches preempt."""
    return [
        [
            eviction.occupant,
            slot.ad.string("jobid", ""),
            slot.name,
            f"{match.job} of {match.submitter.name}",
            eviction.reason.value,
        ]
        for match in matches
        for grant in match.grants
        for slot, eviction in zip(grant.victims, grant.evictions, strict=True)
    ]


def _group_lines(groups: Sequence[Difference], everything: bool, in_cores: bool) -> list[str]:
    if everything or len(groups) <= WHOLE_TREE_ROWS:
        listed, prefixes = groups, branches([difference.depth for difference in groups])
    else:
        listed = [difference for difference in groups if difference.changed]
        prefixes = ["  " * difference.depth for difference in listed]
    rows = [
        [prefix + difference.label, *difference_cells(difference, in_cores)]
        for prefix, difference in zip(prefixes, listed, strict=True)
    ]
    return _table(["Group", *GROUP_HEADINGS], rows, len(groups))


def _submitter_lines(
    submitters: Sequence[Difference], everything: bool, in_cores: bool
) -> list[str]:
    listed = submitters if everything else largest_first(submitters)[:MOST_SUBMITTERS]
    rows = [[difference.label, *difference_cells(difference, in_cores)] for difference in listed]
    return _table(["Submitter", *SUBMITTER_HEADINGS], rows, len(submitters))


def largest_first(differences: Sequence[Difference]) -> list[Difference]:
    """Return those that change, by how far their usage and their matches move."""

    def size(difference: Difference) -> list[float]:
        moves = {
            name: abs((after or 0) - (before or 0)) for name, before, after in difference.pairs()
        }
        return [moves["steady_usage"], moves["preempted"], moves["matches"]]

    return sorted(
        (difference for difference in differences if difference.changed), key=size, reverse=True
    )


def _preemption_lines(matches: Sequence[Match], everything: bool) -> list[str]:
    rows = preemption_rows(matches)
    return _table(PREEMPTION_HEADINGS, rows[: None if everything else MOST_MATCHES], len(rows))


def _table(headings: Sequence[str], rows: list[list[str]], of: int) -> list[str]:
    return (
        table(headings, rows) + ([more(of - len(rows))] if of > len(rows) else []) if rows else []
    )
