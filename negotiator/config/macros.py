"""The table of macros that configuration and submit files fill, and their expansion.

A value is stored as written and expanded when it is read, so a later assignment changes every
value that refers to it. Only a reference to the name being assigned is replaced at once.
"""

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from negotiator.config.functions import FUNCTION_NAME, call
from negotiator.errors import Location, NegotiatorError

MAX_VALUE_LENGTH = 4 * 2**20
MAX_TABLE_LENGTH = 128 * 2**20
#: Counts the values that were replaced too, since each append copies the value so far.
MAX_ASSIGNED_LENGTH = 2 * 2**30
MAX_MACRO_DEPTH = 100
#: Characters scanned and produced to expand one value. A reference counts as `_REFERENCE_WORK`.
MAX_EXPANSION_WORK = 64 * 2**20
_REFERENCE_WORK = 100

_OPENING = re.compile(r"\$(\$?\w*+)(\(?)", re.ASCII)
_NAME_AND_DEFAULT = re.compile(r"[\w./]*+(?::(?>[\w./$ ,\\:]++|\([^)]*+\)?)*+)?", re.ASCII)
_ARGUMENTS = re.compile(r"[^)]*+")
_DOLLAR = re.compile(r"(\$\$?\w*+)(\((?i:dollar)\))?", re.ASCII)


class Definition(NamedTuple):
    """The assignment that gave a macro its value."""

    #: As spelt in the last assignment.
    name: str
    #: Unexpanded.
    text: str
    location: Location | None


class MacroDefaults(Protocol):
    """Where the value of a macro that no file sets comes from. A dict will do."""

    def get(self, lower_name: str, /) -> str | None:
        """Return a macro's unexpanded default, or None if it has none."""


class Macros:
    """Definitions by lower-case name, over a table of defaults."""

    def __init__(
        self,
        defaults: MacroDefaults | None = None,
        environ: Mapping[str, str] = os.environ,
        prefixes: Sequence[str] = (),
    ) -> None:
        """`PREFIX.NAME` is preferred to `NAME`, for each of `prefixes` in turn."""
        self.defaults: MacroDefaults = {} if defaults is None else defaults
        self.environ = environ
        self.definitions: dict[str, Definition] = {}
        #: What `$Ff()` puts before a relative path.
        self.directory: Path | None = None
        self._prefixes = [f"{prefix.lower()}." for prefix in prefixes]
        self._length = self._assigned = 0

    def define(self, name: str, text: str, location: Location | None = None) -> None:
        """Assign a value. A reference in it to `name` itself stands for the value so far."""
        key = name.lower()
        if "$" in text:
            try:
                text = _Expansion(self).of_self({key, self.unprefixed(key)}, text)
            except NegotiatorError as error:
                raise NegotiatorError(f"{name}: {error.cause}", location) from None
        previous = self.definitions.get(key)
        self._length += len(text) - (len(previous.text) if previous else 0)
        self._assigned += len(text)
        for count, limit, what in (
            (self._length, MAX_TABLE_LENGTH, "values"),
            (self._assigned, MAX_ASSIGNED_LENGTH, "assignments"),
        ):
            if count > limit:
                cause = f"the {what} together pass the limit of {limit:,} characters"
                raise NegotiatorError(f"{name}: {cause}", location)
        self.definitions[key] = Definition(name, text, location)

    def override(self, name: str, text: str, location: Location | None = None) -> None:
        """Define `name` so that no earlier, prefixed definition hides it."""
        self.define(name, text, location)
        for prefix in self._prefixes:
            self.definitions.pop(prefix + name.lower(), None)

    def unprefixed(self, name: str) -> str:
        """Return a name without the prefix of our subsystem or local name."""
        for prefix in self._prefixes:
            if name.lower().startswith(prefix):
                return name[len(prefix) :]
        return name

    def definition(self, name: str) -> Definition | None:
        """Return the assignment that is in force for `name`. A default is not one."""
        key = name.lower()
        for prefix in self._prefixes:
            if found := self.definitions.get(prefix + key):
                return found
        return self.definitions.get(key)

    def raw(self, name: str) -> str | None:
        """Return a macro's unexpanded text, or its default, or None."""
        found = self.definition(name)
        return found.text if found else self.defaults.get(name.lower())

    def get(self, name: str) -> str | None:
        """Return the expanded value, or None if it is unset or empty."""
        text = self.raw(name)
        if not text or "$" not in text:
            return text or None
        try:
            return _restore_dollars(_Expansion(self).value(name) or "") or None
        except NegotiatorError as error:
            found = self.definition(name)
            cause = f"{found.name if found else name}: {error.cause}"
            raise NegotiatorError(cause, found.location if found else None) from None

    def expand(self, text: str, location: Location | None = None) -> str:
        """Return text with every macro and function replaced. An error points at `location`."""
        if "$" not in text:
            return text
        try:
            return _restore_dollars(_Expansion(self).expand(text))
        except NegotiatorError as error:
            raise NegotiatorError(error.cause, location) from None


def literal(text: str) -> str:
    """Return what expands to exactly `text`."""
    return text.replace("$", "$(DOLLAR)")


def _restore_dollars(text: str) -> str:
    """Replace `$(DOLLAR)`, which comes last so that it cannot start a reference."""
    if "$" not in text:
        return text
    return _DOLLAR.sub(lambda found: "$" if found[1] == "$" and found[2] else found[0], text)


class _Expansion:
    """The expansion of one value. It expands each name once, and counts its work."""

    def __init__(self, macros: Macros) -> None:
        self.environ = macros.environ
        self.directory = macros.directory
        self._macros = macros
        self._values: dict[str, str] = {}
        self._open: list[str] = []
        self._work = 0

    def value(self, name: str) -> str | None:
        """Return a macro's expanded value, or None if it is not set."""
        text = self._macros.raw(name)
        if text is None or "$" not in text:
            return text
        key = name.lower()
        if key not in self._values:
            self._enter(name)
            self._values[key] = self.expand(text)
            self._open.pop()
        return self._values[key]

    def expand(self, text: str) -> str:
        """Return text with its references replaced, except for `$(DOLLAR)`."""
        return self._rewrite(text, self._replacement)

    def of_self(self, keys: set[str], text: str) -> str:
        """Replace only the references to `keys`, with the unexpanded value so far."""

        def replacement(function: str, body: str) -> str | None:
            name, _, default = body.partition(":")
            if name.lower() not in keys:
                return None
            if not function:
                return self._macros.raw(name) or default
            return call(function, body, self) if function.startswith("F") else None

        return self._rewrite(text, replacement)

    def _replacement(self, function: str, body: str) -> str | None:
        if function:
            return call(function, body, self)
        if body.lower() == "dollar":
            return None
        name, _, default = body.partition(":")
        return (self.value(name) or "") if self._macros.raw(name) else default

    def _rewrite(self, text: str, replacement: Callable[[str, str], str | None]) -> str:
        """Replace references until none is left. One pass uncovers the next, as in `$(A_$(B))`."""
        for _ in range(MAX_MACRO_DEPTH):
            pieces, position, length = [], 0, len(text)
            for start, end, function, body in self._references(text):
                if (new := replacement(function, body)) is not None:
                    pieces += [text[position:start], new]
                    position = end
                    length += len(new) - (end - start)
                    if length > MAX_VALUE_LENGTH:
                        raise _past(f"{MAX_VALUE_LENGTH:,} characters")
            if not pieces:
                return text
            self._spend(length)
            text = "".join(pieces) + text[position:]
        raise _past(f"{MAX_MACRO_DEPTH} levels of macros")

    def _references(self, text: str) -> Iterator[tuple[int, int, str, str]]:
        """Yield the start, end, function and body of each `$(body)` or `$FUNCTION(body)`."""
        position = 0
        while (start := text.find("$", position)) >= 0:
            opening = _OPENING.match(text, start)
            assert opening is not None
            function, position = opening[1], opening.end()
            self._spend(_REFERENCE_WORK)
            if not opening[2] or (function and not FUNCTION_NAME.fullmatch(function)):
                continue
            shape = _NAME_AND_DEFAULT if function in ("", "ENV") else _ARGUMENTS
            body = shape.match(text, position)
            assert body is not None
            self._spend(body.end() - position)
            if text.startswith(")", body.end()):
                position = body.end() + 1
                yield start, position, function, body[0]

    def _enter(self, name: str) -> None:
        keys = [opened.lower() for opened in self._open]
        if name.lower() in keys:
            circle = [*self._open[keys.index(name.lower()) :], name]
            raise NegotiatorError(f"macros refer to each other in a circle: {' -> '.join(circle)}")
        if len(keys) >= MAX_MACRO_DEPTH:
            raise _past(f"{MAX_MACRO_DEPTH} levels of macros")
        self._open.append(name)

    def _spend(self, work: int) -> None:
        self._work += work
        if self._work > MAX_EXPANSION_WORK:
            raise _past(f"{MAX_EXPANSION_WORK:,} characters of work")


def _past(limit: str) -> NegotiatorError:
    return NegotiatorError(f"expanding it passes the limit of {limit}")
