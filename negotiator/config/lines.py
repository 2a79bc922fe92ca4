"""Splitting a configuration or submit file into logical lines."""

from collections.abc import Iterator
from typing import NamedTuple

from negotiator.errors import Location

BLANKS = " \t\r\f\v"
#: A pattern for a line up to the blanks before a `#` that is outside quotes.
BEFORE_COMMENT = r"""(?>"[^"]*+"|'[^']*+'|\S|\s++(?!#))*+"""

Lines = Iterator["Line"]


class Line(NamedTuple):
    """One logical line of a file, and where it starts."""

    #: With continuations joined, and without the blanks around each physical line.
    text: str
    #: Where it starts.
    location: Location

    @property
    def is_comment(self) -> bool:
        """Whether the line is a comment or blank."""
        return not self.text or self.text.startswith("#")


def logical_lines(text: str, source: str) -> Lines:
    """Yield every line, comments included.

    A backslash at the end joins the next line. A comment amid joined lines adds nothing, and
    the value goes on only if the comment too ends in a backslash. `#opt:oldcomment` asks for
    the older rule, under which lines are joined first and comments are found afterwards.
    """
    pieces: list[str] = []
    start, old_comments = 1, False
    for number, physical in enumerate(text.split("\n"), 1):
        piece = physical.strip(BLANKS)
        if not pieces:
            start = number
            if piece.lower() in ("#opt:oldcomment", "#opt:newcomment"):
                old_comments = "old" in piece.lower()
        continued = piece.endswith("\\")
        if piece.startswith("#") and not old_comments:
            if any(pieces):
                piece = ""
            else:
                continued = False
        pieces.append(piece.removesuffix("\\") if continued else piece)
        if not continued:
            yield Line("".join(pieces), Location(source, start))
            pieces = []
    if pieces:
        yield Line("".join(pieces), Location(source, start))
