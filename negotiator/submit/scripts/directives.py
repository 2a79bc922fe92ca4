"""Reads a scheduler's options, from a line of a script or from a command line."""

import re
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field

from negotiator.errors import Location, NegotiatorError, did_you_mean
from negotiator.resreq import Written
from negotiator.submit.context import SubmitContext
from negotiator.submit.options import JobOptions
from negotiator.submit.scripts.dialect import WARNINGS, Dialect, Directive, Fields, add

#: Fields of which a command line's replaces all of a script's.
_RIVALS = (frozenset({"memory", "memory_per_cpu", "memory_per_gpu"}),)


@dataclass(frozen=True, slots=True)
class Directives:
    """What some options of one scheduler say."""

    dialect: Dialect
    source: str
    fields: Fields = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    def read(self, words: Iterable[str], line: int | None = None) -> list[str]:
        """Add the options at the start of `words`, and return the words that follow them."""
        rest, known = deque(words), self.dialect.by_spelling()
        location, lead = Location(self.source, line), f"#{self.dialect.name} " if line else ""
        while rest and rest[0].startswith("-") and rest[0] not in ("-", "--"):
            shown = rest[0]
            try:
                name, value = _take_option(rest, known, self.dialect.getopt)
                shown = f"{name} {value}".strip()
                found = known[name].read(Written(value, self.source, line))
            except NegotiatorError as error:
                raise NegotiatorError(f"{lead}{shown}: {error.cause}", location) from None
            remarks = [f"{shown}: {remark}" for remark in found.pop(WARNINGS, ())]
            if caveat := known[name].caveat:
                remarks.append(f"{name} has no effect: {caveat}")
            if known[name].replaces and (repeated := found.keys() & self.fields.keys()):
                remarks.append(f"{name} is given more than once, and the last counts")
                for each in repeated:
                    del self.fields[each]
            self.warnings.extend(f"{location}: {lead}{remark}" for remark in remarks)
            add(self.fields, found)
        return list(rest)

    def overridden_by(self, other: "Directives") -> "Directives":
        """Return these with whatever a command line for the same scheduler says in their place."""
        replaced = {name for rivals in _RIVALS if rivals & other.fields.keys() for name in rivals}
        kept = {name: value for name, value in self.fields.items() if name not in replaced}
        warnings = self.warnings + other.warnings
        return Directives(self.dialect, self.source, kept | other.fields, warnings)

    def options(self, flags: JobOptions, context: SubmitContext) -> tuple[JobOptions, list[str]]:
        """Return the options that these come to under `flags`, and all the warnings."""
        try:
            fields = self.dialect.finish(dict(self.fields), flags, context)
        except NegotiatorError as error:
            raise NegotiatorError(error.cause, error.location or Location(self.source)) from None
        remarks = [f"{self.source}: {remark}" for remark in fields.pop(WARNINGS, ())]
        return JobOptions(**fields).overridden_by(flags), self.warnings + remarks


def read_options(
    dialect: Dialect, words: Iterable[str], source: str
) -> tuple[Directives, list[str]]:
    """Return the options that begin a command line, and the words that follow them and any `--`."""
    directives = Directives(dialect, source)
    rest = directives.read(words)
    return directives, rest[1:] if rest[:1] == ["--"] else rest


def _take_option(words: deque[str], known: dict[str, Directive], getopt: bool) -> tuple[str, str]:
    """Take `--name=value`, `--name value`, `-n value` or `-nvalue`."""
    word = words.popleft()
    name, equals, value = word.partition("=") if word.startswith("--") else (word, "", "")
    if name.startswith("--"):
        name = _in_full(name, known)
    elif name not in known and (getopt or not re.fullmatch("-[a-zA-Z_]+", word)):
        _refuse_one_dash(word, known)
        name, value = (word[:2], word[2:]) if word[:2] in known else (name, value)
    if name not in known:
        longer = [each for each in known if len(each) > len("-x")]
        raise NegotiatorError(f"this option is not supported{did_you_mean(name, longer)}")
    takes_value = known[name].takes_value
    if takes_value is False and value:
        if equals or not getopt:
            raise NegotiatorError("it takes no value")
        words.appendleft(f"-{value}")
        return name, ""
    if takes_value and not (value or equals):
        if not words:
            raise NegotiatorError("it needs a value")
        value = words.popleft()
    if takes_value and not (value or known[name].may_be_empty):
        raise NegotiatorError("it needs a value")
    return name, value


def _in_full(name: str, known: dict[str, Directive]) -> str:
    """Return the one long option that begins with `name`, or else `name`."""
    begun = [] if name in known else [each for each in known if each.startswith(name)]
    if len({id(known[each]) for each in begun}) > 1:
        raise NegotiatorError(f"this could be any of {', '.join(sorted(begun))}")
    return begun[0] if begun else name


def _refuse_one_dash(word: str, known: dict[str, Directive]) -> None:
    """Refuse `-output=x`, which getopt would take for `-o utput=x`."""
    name, equals, _ = word.partition("=")
    if equals and f"-{name}" in known:
        raise NegotiatorError(f"a long option has two dashes (did you mean -{name}?)")
