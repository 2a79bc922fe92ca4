"""Walking through ads that stand in brackets, without holding the whole file.

The new, JSON and XML forms share one outline: any number of lists of ads, with a tool's banners
between them, as `condor_q -global` prints a list for each schedd.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from negotiator.errors import Location
from negotiator.expr.attribute import Attribute, Attributes
from negotiator.expr.classad import ClassAd
from negotiator.expr.errors import ClassAdException
from negotiator.expr.limits import MAX_AD_LENGTH
from negotiator.expr.parser import parse

_Found = TypeVar("_Found")

REMEMBERED_ATTRIBUTES = 500_000
"""How many distinct attributes a reader keeps, to share between the ads that repeat them."""

FILLER = r"(?>[\s\ufeff]++|(?:--|\*\*\*|#|//)[^\n]*+|/\*(?s:.*?)\*/)*+"
"""Blanks, banners and comments."""

_LOOKAHEAD = 2**16


class Incomplete(Exception):
    """The ad goes on past the text that has been read."""


class Cursor:
    """A position in a text that arrives in pieces."""

    def __init__(self, chunks: Iterable[str], source: str, line: int = 1) -> None:
        self._chunks = iter(chunks)
        self._source = source
        self._first_line = line
        self.text = ""
        self.position = 0

    def read_more(self) -> bool:
        """Drop what is behind the cursor and double the rest, so that a long ad takes few scans."""
        held, more = len(self.text) - self.position, ""
        for chunk in self._chunks:
            more += chunk
            if len(more) > min(held, MAX_AD_LENGTH - held):
                break
        if not more:
            return False
        if held > MAX_AD_LENGTH:
            raise self.error(f"the ad is larger than the limit of {MAX_AD_LENGTH >> 20} MiB")
        self._first_line += self.text.count("\n", 0, self.position)
        self.text, self.position = self.text[self.position :] + more, 0
        return True

    def take(self, pattern: str) -> bool:
        """Move past `pattern` if it comes next, and return whether it did."""
        while True:
            found = re.compile(pattern).match(self.text, self.position)
            end = found.end() if found else self.position
            if len(self.text) - end >= _LOOKAHEAD or not self.read_more():
                self.position = end
                return found is not None

    def whole(self, scan: Callable[[str, int], _Found]) -> _Found:
        """Return what `scan` finds at the cursor, reading on until it has enough."""
        while True:
            try:
                return scan(self.text, self.position)
            except Incomplete:
                if not self.read_more():
                    raise self.error("the file is cut short in the ad that starts here") from None

    def error(self, cause: str, position: int | None = None, lines: int = 0) -> ClassAdException:
        """Return an error at a position in `text`, or a number of lines further on."""
        end = self.position if position is None else position
        line = self._first_line + self.text.count("\n", 0, end) + lines
        return ClassAdException(cause, Location(self._source, line))


def read_lists(
    cursor: Cursor, read_ad: Callable[[Cursor], Attributes], start: str, opening: str, closing: str
) -> Iterator[ClassAd]:
    """Yield every ad. `start`, `opening` and `closing` are patterns: of an ad, and of a list."""
    in_list = False
    while cursor.take(f"{FILLER}(?:,{FILLER})?") and cursor.position < len(cursor.text):
        if cursor.take(f"(?={start})"):
            yield ClassAd.wrap(read_ad(cursor))
        elif cursor.take(closing if in_list else opening):
            in_list = not in_list
        else:
            found = cursor.text[cursor.position :][:60].partition("\n")[0]
            raise cursor.error(f"expected an ad, but found {found!r}")
    if in_list:
        last = len(cursor.text.rstrip())
        raise cursor.error("the file is cut short: its list of ads is never closed", last)


def expression_attribute(name: str, text: str) -> Attribute:
    """Return the attribute for text in the new syntax. If malformed, it fails when it is used."""
    try:
        return Attribute.of(name, parse(text))
    except ClassAdException:
        return Attribute(name, " ".join(text.splitlines()))


def by_name(ad: ClassAd) -> list[Attribute]:
    """Return an ad's attributes in the order in which HTCondor's tools print them."""
    return [ad.attributes[name] for name in sorted(ad.attributes)]
