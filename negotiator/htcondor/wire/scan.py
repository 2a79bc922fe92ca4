"""A collector's whole reply, from an encrypted connection, as a `LazyAds`.

    reply   for each ad: the int 1, its count of lines, the lines, two empty strings; then the int 0
    line    its length as an int, three or more bytes that are not zero, and a zero

No int here has three such bytes in a row, so they show where lines end. That is a guess until
everything between two ends is checked: the length before each line, and the frame of each ad.
"""

from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np

from negotiator.expr.attribute import Attribute
from negotiator.htcondor.wire.lines import END_OF_REPLY, SECRET_NAMES, ReceivedAd, is_secret
from negotiator.lazy_ads.ads import LazyAds
from negotiator.lazy_ads.lines import BYTES_AT_ONCE, Irregular, LineIndex, Positions, windows_on

_INT = 8
_TWO_EMPTY_STRINGS = ((1).to_bytes(_INT) + b"\0") * 2
#: From the zero that ends a line to the start of the next: within an ad, and between two ads.
_STEP = 1 + _INT
_LEAP = _STEP + len(_TWO_EMPTY_STRINGS) + 2 * _INT
_FIRST_LINE = 3 * _INT


def scan_reply(
    data: bytes, *, secrets: bool, shared: dict[bytes, Attribute] | None = None
) -> tuple[LazyAds, list[ReceivedAd]]:
    """Return a reply's lazy table and its ads, with no line read yet. `shared` is the table's.

    Raises `Irregular` if the reply has another form, or a secret where none is wanted.
    """
    openings: list[Positions] = []
    lines = LineIndex(memoryview(data), _pieces(data, openings))
    starts = np.concatenate(openings)
    limits = np.append(starts[1:] - _LEAP, lines.ends[-1]) + 1
    lazy_ads = LazyAds(lines, limits, "surrogateescape", shared)
    if data[limits[-1] :] != _TWO_EMPTY_STRINGS + END_OF_REPLY:
        raise Irregular
    if not secrets and _has_secrets(lazy_ads, lines):
        raise Irregular
    ads = list(map(ReceivedAd.wrap, lazy_ads.rows))
    view, end, lead = memoryview(data), 0, (1).to_bytes(_INT)
    spans = zip((starts - _INT).tolist(), limits.tolist(), lazy_ads.line_counts(), strict=True)
    for ad, (start, limit, count) in zip(ads, spans, strict=True):
        if data[end:start] != (_TWO_EMPTY_STRINGS if end else b"") + lead + count.to_bytes(_INT):
            raise Irregular
        if not secrets:
            ad.lines, ad.line_count = view[start:limit], count
        end = limit
    return lazy_ads, ads


def reply_of(ads: Iterable[ReceivedAd]) -> bytes:
    """Return the reply in which a collector would send these ads."""
    lead = (1).to_bytes(_INT)
    parts = ((lead, ad.line_count.to_bytes(_INT), ad.lines, _TWO_EMPTY_STRINGS) for ad in ads)
    return b"".join([*chain.from_iterable(parts), END_OF_REPLY])


def _pieces(data: bytes, openings: list[Positions]) -> Iterator[tuple[Positions, Positions]]:
    """Yield where lines start and end, and note the starts of those that open an ad."""
    text, ints = np.frombuffer(data, np.uint8), windows_on(data, ">u8")
    last = _FIRST_LINE - _LEAP  # as if an ad had come before
    for offset in range(0, len(text) - _INT, BYTES_AT_ONCE):
        filled = text[:-_INT][offset : offset + BYTES_AT_ONCE + 3] != 0
        ends = (filled[:-3] & filled[1:-2] & filled[2:-1] & ~filled[3:]).nonzero()[0] + (offset + 3)
        if len(ends):
            before, last = np.append(last, ends[:-1]), ends[-1]
            stated = ints[np.maximum(before + 1, 0)]
            opens = ((stated == 1) | (before < 0)).nonzero()[0]
            starts = before + _STEP
            starts[opens] += _LEAP - _STEP
            if (starts >= ends).any():
                raise Irregular
            stated[opens] = ints[starts[opens] - _INT]
            if (stated != (ends - starts + 1).view(np.uint64)).any():
                raise Irregular
            openings.append(starts[opens])
            yield starts, ends


def _has_secrets(lazy_ads: LazyAds, lines: LineIndex) -> bool:
    return any(lazy_ads.distinct(set(SECRET_NAMES)).values()) or any(
        is_secret(line.decode(errors="replace").lower()) for line in lines.beginning_with("_")
    )
