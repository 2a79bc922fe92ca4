"""What each user asked for and used, as a table and as CSV."""

from collections.abc import Iterator, Sequence
from dataclasses import astuple, fields

from negotiator.analysis.efficiency import UserEfficiency
from negotiator.model.text import moment, spreadsheet_text
from negotiator.reports.tables import table

_MEASURES = {"Core-hours": "core_hours", "GiB-hours": "gib_hours", "GPU-hours": "gpu_hours"}
_MEASURES |= {"Hours": "hours"}


def efficiency_lines(rows: Sequence[UserEfficiency], start: float, end: float) -> list[str]:
    """Return the title, and a line for each user."""
    first, last = (moment(each, "%Y-%m-%d %H:%M") for each in (start, end))
    has_gpus = any(row.gpu_hours_asked for row in rows)
    measures = {name: key for name, key in _MEASURES.items() if has_gpus or key != "gpu_hours"}
    headings = ["User", ">Jobs", ">Out of\ntime", ">Out of\nmemory"]
    headings += [heading for name in measures for heading in (f">{name}\nasked", ">used")]
    cells = (
        [row.user, *(f"{n:,}" for n in (row.jobs, row.timeouts, row.out_of_memory))]
        + [cell for key in measures.values() for cell in _asked_and_used(row, key)]
        for row in rows
    )
    return [f"Asked for and used from {first} to {last}", *table(headings, cells, ruled=True)]


def _asked_and_used(row: UserEfficiency, measure: str) -> tuple[str, str]:
    asked, used = getattr(row, f"{measure}_asked"), getattr(row, f"{measure}_used")
    if used is None:
        return f"{asked:,.2f}", "-"
    return f"{asked:,.2f}", f"{used:,.2f}" + (f" ({used / asked:.0%})" if asked else "")


def efficiency_csv(rows: Sequence[UserEfficiency]) -> Iterator[Sequence[object]]:
    """Yield the headings, and then a row for each user that is safe to open in a spreadsheet."""
    yield [field.name for field in fields(UserEfficiency)]
    for user, *figures in map(astuple, rows):
        yield [spreadsheet_text(user), *(f"{n:.6f}" if type(n) is float else n for n in figures)]
