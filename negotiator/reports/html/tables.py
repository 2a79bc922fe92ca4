"""Tables. A browser lays out only the first rows of a long one, and has the rest as data."""

from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache

from markupsafe import Markup

from negotiator.model.text import printable
from negotiator.reports.html.page import Cell, escaped, indented, render

#: A table of over twice as many rows shows this many, and more on request.
ROWS_IN_VIEW = 12


def table(
    headings: Sequence[str],
    rows: Iterable[Sequence[Cell]],
    *,
    found_by: Iterable[str] = (),
    fold: bool = True,
) -> Markup:
    """Return an HTML table, less the columns that are empty.

    A heading that begins with `>` aligns its column to the right, as in a text table. `found_by`
    has for each row the words by which the page's search finds it.
    """
    listed, words = list(rows), list(map(printable, found_by))
    kept = [n for n in range(len(headings)) if any(row[n] for row in listed)]
    # A large pool repeats the same few figures and reasons, so each is sent once.
    markup = lru_cache(maxsize=None, typed=True)(escaped)
    places: dict[Markup, int] = {}
    numbered = [[places.setdefault(markup(row[n]), len(places)) for n in kept] for row in listed]
    in_view = ROWS_IN_VIEW if fold and len(listed) > 2 * ROWS_IN_VIEW else len(listed)
    return render(
        "table.html",
        columns=[(headings[n].removeprefix(">"), headings[n].startswith(">")) for n in kept],
        data={"cells": list(places), "rows": numbered, "words": words, "inView": in_view},
    )


def account_tree(
    headings: Sequence[str],
    rows: Sequence[tuple[int, Sequence[str]]],
    *,
    without: Collection[str],
    fold: bool = True,
) -> Markup:
    """Return a text report's table of accounts by their depths, less the columns named."""
    kept = [n for n, heading in enumerate(headings) if n and heading not in without]
    return table(
        [headings[0], *(headings[n] for n in kept)],
        ([indented(row[0], depth), *(row[n] for n in kept)] for depth, row in rows),
        found_by=[row[0] for _, row in rows],
        fold=fold,
    )
