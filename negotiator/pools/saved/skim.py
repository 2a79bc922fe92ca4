"""A file of slots as a `Sheet`, if it is just as `condor_status -long` writes it."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from negotiator.pools.sheet.lines import BYTES_AT_ONCE, Irregular, Lines, Positions
from negotiator.pools.sheet.needs import ask_for_slots
from negotiator.pools.sheet.sheet import Sheet

#: The plain reader takes a second one of these for the sign of two ads that have run together.
_IDENTITY = ("name", "clusterid", "procid")


def skim_slots(path: Path) -> Sheet | None:
    """Return None for any other file, and for a pipe, which could not be read a second time."""
    try:
        is_plain = path.is_file() and path.suffix != ".gz"
        return _skim(np.fromfile(path, np.uint8)) if is_plain else None  # in huge pages
    except (OSError, Irregular):
        return None


def _skim(text: NDArray[np.uint8]) -> Sheet:
    blanks: list[Positions] = []

    def pieces() -> Iterator[tuple[Positions, Positions]]:
        start = 0
        while start < len(text):
            ends = (text[start : start + BYTES_AT_ONCE] == ord("\n")).nonzero()[0] + start
            if not len(ends):  # a very long line, or a last one that is cut short
                raise Irregular
            starts = np.append(start, ends[:-1] + 1)
            filled = starts < ends
            blanks.append(ends[~filled])
            yield starts[filled], ends[filled]
            start = ends[-1] + 1

    lines = Lines(text.data, pieces())
    sheet = Sheet(lines, np.concatenate([*blanks, [len(text)]]), "surrogateescape")
    if any(map(sheet.may_repeat, _IDENTITY)):
        raise Irregular
    ask_for_slots(sheet)
    sheet.ask(["globaljobid"])  # to see that the file of jobs has those that are running
    if not _is_complete(sheet):
        raise Irregular
    return sheet


def _is_complete(sheet: Sheet) -> bool:
    """Whether `complete_slot` and `slip_in_slot` would have nothing to add or object to."""
    strings = chain(*sheet.distinct({"name", "state"}).values())
    return all(type(each.constant) is str and each.constant for each in strings) and all(
        "name" in row and "requirements" in row for row in sheet.rows
    )
