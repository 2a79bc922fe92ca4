"""Plain aligned tables: never cut or wrapped, so `grep` works, and quick at 100,000 rows."""

from collections.abc import Iterable, Sequence
from itertools import repeat

from negotiator.model.text import printable

_GAP = "  "


def table(
    headings: Sequence[str],
    rows: Iterable[Sequence[str]],
    *,
    footer: Sequence[str] | None = None,
    ruled: bool = False,
) -> list[str]:
    """Return the lines of a table.

    A heading that begins with `>` aligns its column to the right, and may have several lines.
    """
    right = [heading.startswith(">") for heading in headings]
    head = _heading_rows([heading.removeprefix(">") for heading in headings])
    cells = zip(*head, *rows, *([footer] if footer else []), strict=True)
    widths, columns = zip(*map(_aligned, cells, right), strict=True)
    lines = list(map(str.rstrip, map(_GAP.join, zip(*columns, strict=True))))
    if ruled:
        rule = _GAP.join(["-" * width for width in widths]).rstrip()
        for place in (-1, len(head)) if footer else (len(head),):
            lines.insert(place, rule)
    return lines


def _heading_rows(headings: Sequence[str]) -> list[list[str]]:
    stacks = [heading.split("\n") for heading in headings]
    height = max(map(len, stacks))
    padded = [[""] * (height - len(stack)) + stack for stack in stacks]
    return [list(row) for row in zip(*padded, strict=True)]


def _aligned(column: Sequence[str], right: bool) -> tuple[int, Iterable[str]]:
    """Return a column's width on a terminal, and its cells made printable and padded to that."""
    if not "".join(column).isprintable():
        column = list(map(printable, column))
    lengths: Iterable[int]
    if all(map(str.isascii, column)):
        lengths = repeat(width := max(map(len, column)))
    else:
        from rich.cells import cell_len

        width = max(widths := list(map(cell_len, column)))
        lengths = [len(cell) + width - own for cell, own in zip(column, widths, strict=True)]
    return width, map(str.rjust if right else str.ljust, column, lengths)
