"""The text of a request, the words in it, and errors that point at them."""

import re
from fractions import Fraction
from typing import NamedTuple

from negotiator.errors import Location, NegotiatorError

MAX_AMOUNT = 10**15
MEGABYTE = 1024**2
_EXCERPT = 60
_QUANTITY = re.compile(r"([0-9]{1,30}(?:\.[0-9]{0,30})?|\.[0-9]{1,30})([a-z]*)", re.IGNORECASE)
_BYTES = {"b": 1} | {
    prefix + suffix: 1024**power
    for power, prefix in enumerate("kmgtpez", start=1)
    for suffix in ("", "b")
}


class Written(NamedTuple):
    """One option's text, and where it was written."""

    text: str
    source: str = "-R"
    line: int | None = None

    def error(self, cause: str, position: int = 0) -> NegotiatorError:
        """Return an error that shows the text, with a caret under `position`."""
        start = max(0, position - _EXCERPT)
        shown = self.text[start : position + _EXCERPT]
        shown = "".join(char if char.isprintable() else " " for char in shown)
        lead = "..." if start else ""
        caret = " " * (len(lead) + position - start) + "^"
        return NegotiatorError(
            f"column {position + 1}: {cause}\n  {lead}{shown}\n  {caret}",
            Location(self.source, self.line),
        )


class Word(NamedTuple):
    """A token. The text of a quoted one is without its quotes."""

    text: str
    written: Written
    position: int
    quoted: bool = False

    def error(self, cause: str) -> NegotiatorError:
        """Return an error that shows the request, with a caret under this word."""
        return self.written.error(cause, self.position)

    def count(self, most: int) -> int:
        """Read a whole number from 1 to `most`."""
        if not re.fullmatch(r"[0-9]{1,30}", self.text) or not 1 <= int(self.text) <= most:
            raise self.error(f"`{self.text}` is not a whole number from 1 to {most:,}")
        return int(self.text)

    def number(self) -> Fraction:
        """Read an exact decimal number that has no sign and no unit."""
        found = _QUANTITY.fullmatch(self.text)
        if not found or found[2]:
            raise self.error(f"`{self.text}` is not a number")
        return self._bounded(Fraction(found[1]))

    def megabytes(self, bare: int = MEGABYTE) -> Fraction:
        """Read a size. One without a unit counts `bare` bytes."""
        found = _QUANTITY.fullmatch(self.text)
        unit = found and (_BYTES.get(found[2].lower()) if found[2] else bare)
        if not found or not unit:
            raise self.error(f"`{self.text}` is not a size such as 512MB or 4GB")
        return self._bounded(Fraction(found[1]) * unit / MEGABYTE)

    def _bounded(self, amount: Fraction) -> Fraction:
        if amount > MAX_AMOUNT:
            raise self.error(f"`{self.text}` is too large: the most is {MAX_AMOUNT:,}")
        return amount


class Setting(NamedTuple):
    """`name`, `name=value` or `name=value/scope`."""

    name: Word
    value: Word | None = None
    scope: Word | None = None


def plain(amount: Fraction | float) -> int | float:
    """Return an amount as an ad should show it: whole if it is."""
    return int(amount) if amount == int(amount) else float(amount)
