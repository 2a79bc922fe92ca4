"""Plain aligned tables: never cut or wrapped, so `grep` works, and quick at 100,000 rows."""

from collections.abc import Iterable, Sequence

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
    body = [[printable(cell) for cell in row] for row in rows]
    foot = [list(map(printable, footer))] if footer else []
    widths = [max(map(_width, column)) for column in zip(*head, *body, *foot, strict=True)]
    rule = [["-" * width for width in widths]] if ruled else []
    return [
        _GAP.join(map(_padded, row, widths, right)).rstrip()
        for row in (*head, *rule, *body, *(rule + foot if foot else []))
    ]


def _heading_rows(headings: Sequence[str]) -> list[list[str]]:
    stacks = [list(map(printable, heading.split("\n"))) for heading in headings]
    height = max(map(len, stacks))
    padded = [[""] * (height - len(stack)) + stack for stack in stacks]
    return [list(row) for row in zip(*padded, strict=True)]


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def _padded(text: str, width: int, right: bool) -> str:
    padding = " " * (width - _width(text))
    return padding + text if right else text + padding
