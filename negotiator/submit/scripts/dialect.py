"""What a scheduler's directives are made of: a table of options, each setting some fields."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from negotiator.errors import NegotiatorError
from negotiator.resreq import Written

#: Fields of `JobOptions`, and any that the dialect's `finish` turns into them.
Fields = dict[str, Any]


@dataclass(frozen=True, slots=True)
class Directive:
    """One option of a scheduler, and how its value becomes fields."""

    read: Callable[[Written], Fields]
    takes_value: bool = True
    #: Why it has no effect, if its user should be told.
    caveat: str | None = None


@dataclass(frozen=True, slots=True)
class Dialect:
    """The directives of one scheduler."""

    #: What follows `#`.
    name: str
    #: By spelling. Synonyms are joined by blanks.
    directives: Mapping[str, Directive]
    #: Works out what depends on several directives.
    finish: Callable[[Fields], Fields]

    def by_spelling(self) -> dict[str, Directive]:
        """Return the directives with a key for each synonym."""
        return {word: each for words, each in self.directives.items() for word in words.split()}


def sets(field: str, reader: Callable[[str], object] = str) -> Directive:
    """Return a directive that sets one field to what `reader` makes of its value."""
    return Directive(lambda value: {field: reader(value.text)})


def reads(reader: Callable[[str], Fields]) -> Directive:
    """Return a directive that sets whichever fields `reader` makes of its value."""
    return Directive(lambda value: reader(value.text))


def switch(**fields: object) -> Directive:
    """Return a directive that takes no value, and sets these fields."""
    return Directive(lambda value: dict(fields), takes_value=False)


def ignored(caveat: str | None = None, *, takes_value: bool = True) -> Directive:
    """Return a directive that is accepted and sets nothing. A `caveat` becomes a warning."""
    return Directive(lambda value: {}, takes_value, caveat)


NO_MAIL = "this pool sends no mail"


def file_pattern(text: str, marks: Mapping[str, str]) -> str:
    """Translate a scheduler's `%` marks into ours."""

    def translated(mark: re.Match[str]) -> str:
        if mark[0] not in marks:
            raise NegotiatorError(f"{text}: {mark[0]} is not supported; use {', '.join(marks)}")
        return marks[mark[0]]

    return re.sub("%.?", translated, text)


def assignments(text: str) -> tuple[tuple[str, str], ...]:
    """Read `A=1,B`. A bare name needs nothing, because the whole environment carries over."""
    pairs = [entry.strip().partition("=") for entry in text.split(",")]
    return tuple((name, value) for name, equals, value in pairs if name and equals)
