"""The one kind of error that users see, and the place in their input that it points to."""

from collections.abc import Iterable
from dataclasses import dataclass

#: The least share of their letters that two names have in common if one is a slip for the other.
#: Of three letters, two will do if the first is one.
_NEAR = 0.75


@dataclass(frozen=True, slots=True)
class Location:
    """A place in a file or other named input. Lines and columns count from 1."""

    source: str
    line: int | None = None
    column: int | None = None

    def __str__(self) -> str:
        parts = (self.source, self.line, self.column)
        return ":".join(str(part) for part in parts if part is not None)


class NegotiatorError(Exception):
    """Bad input or a refused action. Its text is the whole message for the user."""

    def __init__(self, cause: str, location: Location | None = None) -> None:
        super().__init__(f"{location}: {cause}" if location else cause)
        self.cause = cause
        self.location = location


def nearest(name: str, known: Iterable[str]) -> str | None:
    """Return the known name that `name` is most likely a misspelling of."""
    from difflib import get_close_matches

    # The dashes of options would make any two of them look alike.
    spellings = {candidate.lower().lstrip("-"): candidate for candidate in known}
    word = name.lower().lstrip("-")
    close = get_close_matches(word, spellings, n=1, cutoff=_NEAR)
    if len(word) == 3 and not close:
        alike = [each for each in spellings if each.startswith(word[0])]
        close = get_close_matches(word, alike, n=1, cutoff=2 / 3)
    return spellings[close[0]] if close else None


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """Return a hint to append to a message, or nothing if no known name is close."""
    guess = nearest(name, known)
    return f" (did you mean {guess}?)" if guess else ""
