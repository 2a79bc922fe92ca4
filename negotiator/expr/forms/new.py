"""The new form: `[name = value; ...]`, alone or in a list `{[...], [...]}`."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache, partial

from negotiator.expr.attribute import Attributes
from negotiator.expr.classad import ClassAd
from negotiator.expr.errors import ClassAdException, ExpressionSyntaxError
from negotiator.expr.fields import read_fields
from negotiator.expr.forms.stream import REMEMBERED_ATTRIBUTES, Cursor, Incomplete, read_lists

# Everything up to the next bracket or semicolon that is not in quotes or a comment.
_TO_NEXT_MARK = r"""(?sx)
    (?> [^][(){};"'/]++ | "(?>[^"\\]++|\\.)*+" | '(?>[^'\\]++|\\.)*+'
      | //[^\n]*+ | /\*.*?\*/ | /(?!\*) )*+ ([][(){};])"""


def read_new(chunks: Iterable[str], source: str) -> Iterator[ClassAd]:
    """Yield the ads of a text. Each distinct `name = value` is parsed once."""
    field = lru_cache(REMEMBERED_ATTRIBUTES)(lambda text: ClassAd(f"[{text}\n]").attributes)
    return read_lists(Cursor(chunks, source), partial(_read_ad, field), r"\[", r"\{", r"\}")


def _read_ad(field: Callable[[str], Attributes], cursor: Cursor) -> Attributes:
    if found := read_fields(cursor.text, cursor.position):
        entries, cursor.position = found
        return dict(entries)
    attributes: Attributes = {}
    ends = cursor.whole(_ends_of_fields)
    for end in ends:
        start = cursor.position + 1
        text = cursor.text[start:end]
        try:
            attributes |= field(text) if text else {}
        except ExpressionSyntaxError as error:
            raise cursor.error(error.problem, min(start + error.offset - 1, end)) from None
        except ClassAdException as error:
            raise cursor.error(error.cause, end - len(text.lstrip())) from None
        cursor.position = end
    if not cursor.take(r"\]"):
        raise cursor.error(f"unexpected {cursor.text[cursor.position]!r}")
    return attributes


def is_whole_ad(text: str) -> bool:
    """Return whether the bracket with which a text begins is closed in it."""
    try:
        return bool(_ends_of_fields(text, 0))
    except Incomplete:
        return False


def _ends_of_fields(text: str, position: int) -> list[int]:
    next_mark = re.compile(_TO_NEXT_MARK).match
    ends: list[int] = []
    depth = 0
    while found := next_mark(text, position):
        mark, position = found[1], found.end()
        depth += (mark in "[({") - (mark in "])}")
        if depth == 0:
            return [*ends, position - 1]
        if depth == 1 and mark == ";":
            ends.append(position - 1)
    raise Incomplete


def format_new(ads: Iterable[ClassAd]) -> str:
    """Return ads as `-long:new` prints them."""
    return "{\n" + ",\n".join([f"{ad!r}\n" for ad in ads]) + "}\n"
