"""The tables of `sacct` and `sacctmgr`: columns of set widths, or parsable."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from negotiator.errors import NegotiatorError, did_you_mean
from negotiator.model.text import printable


def read_format(entries: Iterable[str], widths: dict[str, int]) -> list[tuple[str, int]]:
    """Read fields such as `jobname%30`, and return the name in `widths` and the width of each.

    As in Slurm, a name is in any case and may be cut short.
    """
    chosen: list[tuple[str, int]] = []
    for entry in entries:
        found = re.fullmatch(r"(\w+)(?:%(-?[0-9]{1,4}))?", entry.strip())
        typed = found[1].lower() if found else entry
        begun = [name for name in widths if name.lower().startswith(typed)]
        if found and typed == "all":
            chosen += widths.items()
        elif found and begun:
            name = min(begun, key=len)
            chosen.append((name, int(found[2] or widths[name])))
        else:
            raise NegotiatorError(
                f"the field {entry} is not supported{did_you_mean(typed, widths)}"
            )
    return chosen


class Style(NamedTuple):
    """How `sacct` and `sacctmgr` lay a table out."""

    heading: bool = True
    #: What parsable output has between fields, and after the last.
    delimiter: str | None = None
    ending: str = ""

    def lines(
        self, fields: Sequence[tuple[str, int]], rows: Iterable[Iterable[object]]
    ) -> Iterator[str]:
        """Yield the lines of a table that has these names and widths."""
        widths = [width for _, width in fields]
        if self.heading and self.delimiter:
            yield self._line([name for name, _ in fields], widths)
        elif self.heading:
            yield self._line([name[: abs(width) or None] for name, width in fields], widths)
            yield self._line(["-" * abs(width) for width in widths], widths)
        for row in rows:
            yield self._line([printable(str(value)) for value in row], widths)

    def _line(self, cells: Sequence[str], widths: Sequence[int]) -> str:
        if between := self.delimiter:
            return between.join(cell.replace(between, "_") for cell in cells) + self.ending
        return "".join(f"{_fitted(*each)} " for each in zip(cells, widths, strict=True))


def _fitted(cell: str, width: int) -> str:
    room = abs(width)
    if 0 < room < len(cell):
        return f"{cell[: room - 1]}+"
    return cell.ljust(room) if width < 0 else cell.rjust(room)
