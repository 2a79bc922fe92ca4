"""A file of slots as a `LazyAds`, if it is just as `condor_status -long` writes it."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from negotiator.lazy_ads.ads import LazyAds
from negotiator.lazy_ads.lines import BYTES_AT_ONCE, Irregular, LineIndex, Positions
from negotiator.lazy_ads.projection import load_for_slots
from negotiator.model import attributes as attr

#: The plain reader takes a second one of these for the sign of two ads that have run together.
_IDENTITY = (attr.NAME, attr.CLUSTER_ID, attr.PROC_ID)


def scan_slots(path: Path) -> LazyAds | None:
    """Return the file's slots as lazy ads, or None if the plain reader must take it.

    That is so of a file in any other form, and of a pipe, which could not be read a second time.
    """
    try:
        is_plain = path.is_file() and path.suffix != ".gz" and _may_be_long(path)
        return _scan(np.fromfile(path, np.uint8)) if is_plain else None  # in huge pages
    except (OSError, Irregular):
        return None


def _may_be_long(path: Path) -> bool:
    """Tell the other forms by their first byte, so that they are not read twice."""
    with path.open("rb") as file:
        return file.read(1) not in (b"[", b"{", b"<", b"\x1f")


def _scan(text: NDArray[np.uint8]) -> LazyAds:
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

    lines = LineIndex(text.data, pieces())
    ads = LazyAds(lines, np.concatenate([*blanks, [len(text)]]), "surrogateescape")
    if any(map(ads.may_repeat, _IDENTITY)):
        raise Irregular
    load_for_slots(ads)
    ads.load([attr.MY_CURRENT_TIME])  # for the time of the save
    ads.load([attr.GLOBAL_JOB_ID])  # to see that the file of jobs has those that are running
    if not _is_complete(ads):
        raise Irregular
    return ads


def _is_complete(ads: LazyAds) -> bool:
    """Whether `complete_slot` and `slot_warning` would have nothing to add or object to."""
    strings = chain(*ads.distinct({attr.NAME, attr.STATE}).values())
    return all(type(each.constant) is str and each.constant for each in strings) and all(
        attr.NAME in row and attr.REQUIREMENTS in row for row in ads.rows
    )
