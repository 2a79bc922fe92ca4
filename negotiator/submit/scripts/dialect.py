"""What a scheduler's directives are made of: a table of options, each setting some fields."""

import re
import signal
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from negotiator.errors import NegotiatorError
from negotiator.resreq import Written
from negotiator.submit import values
from negotiator.submit.context import SubmitContext
from negotiator.submit.options import JobOptions

#: Fields of `JobOptions`, and any that the dialect's `finish` turns into them. Where one is set
#: twice, tuples add up, and otherwise the later value wins.
Fields = dict[str, Any]
#: The field for a tuple of what the user should be told.
WARNINGS = "warnings"

NO_MAIL = "this pool sends no mail"
NOT_HERE = "this pool has no such setting"
ONE_NODE = "a job has one node, since the pool is one machine"


class Directive(NamedTuple):
    """One option of a scheduler, and how its value becomes fields."""

    read: Callable[[Written], Fields]
    #: With None, it has a value only if one is joined to it, as in `--exclusive=user`.
    takes_value: bool | None = True
    #: Why it has no effect, if its user should be told.
    caveat: str | None = None
    #: Whether an empty value, as a template leaves it, says nothing.
    may_be_empty: bool = False
    #: Whether its list replaces an earlier one, and is not added to it.
    replaces: bool = False


class Dialect(NamedTuple):
    """The directives of one scheduler."""

    #: What follows `#`.
    name: str
    #: By spelling. Synonyms are joined by blanks.
    directives: Mapping[str, Directive]
    #: Works out what depends on several directives, or on the flags that will override them.
    finish: Callable[[Fields, JobOptions, SubmitContext], Fields]
    #: Whether `-joe` is `-j oe`. In LSF a name of several letters has one dash.
    getopt: bool = True

    def by_spelling(self) -> dict[str, Directive]:
        """Return the directives with a key for each synonym."""
        return {word: each for words, each in self.directives.items() for word in words.split()}


def sets(field: str, reader: Callable[[str], object] = str) -> Directive:
    """Return a directive that sets one field to what `reader` makes of its value."""
    return Directive(lambda value: {field: reader(value.text)})


def reads(reader: Callable[[str], Fields], *, takes_value: bool | None = True) -> Directive:
    """Return a directive that sets whichever fields `reader` makes of its value."""
    return Directive(lambda value: reader(value.text), takes_value)


def optional(directive: Directive) -> Directive:
    """Return a directive like this one, which says nothing if its value is empty."""
    return Directive(lambda value: directive.read(value) if value.text else {}, may_be_empty=True)


def last_counts(directive: Directive) -> Directive:
    """Return a directive like this one, whose list replaces any that was given before."""
    return directive._replace(replaces=True)


def switch(**fields: object) -> Directive:
    """Return a directive that takes no value, and sets these fields."""
    return Directive(lambda value: dict(fields), takes_value=False)


def ignored(caveat: str | None = None, *, takes_value: bool | None = True) -> Directive:
    """Return a directive that is accepted and sets nothing. A `caveat` becomes a warning."""
    return Directive(lambda value: {}, takes_value, caveat, may_be_empty=True)


def refused(cause: str) -> Directive:
    """Return a directive that is known, and cannot be honoured for this reason."""

    def refuse(value: Written) -> Fields:
        raise NegotiatorError(cause)

    return Directive(refuse, takes_value=None)


def add(fields: Fields, more: Fields) -> Fields:
    """Add to `fields` what a later directive says, and return them."""
    for name, new in more.items():
        fields[name] = fields.get(name, ()) + new if type(new) is tuple else new
    return fields


def signal_number(text: str) -> int:
    """Read a signal such as `USR1`, `SIGUSR1` or `10`."""
    name = text if text.isdigit() or text.upper().startswith("SIG") else f"SIG{text}"
    return signal.Signals[values.signal_name(name)].value


def environment_list(text: str) -> tuple[list[str], tuple[tuple[str, str], ...]]:
    """Read `A=1,B,C='x,y'`. Return the bare names, and the names that have values."""
    entries = [each.strip() for each in re.findall(r"""(?:"[^"]*"|'[^']*'|[^,])+""", text)]
    pairs = [entry.partition("=") for entry in entries if entry]
    if not all(name for name, _, _ in pairs):
        raise NegotiatorError("expected variables such as A=1,B")
    return [name for name, equals, _ in pairs if not equals], tuple(
        (name, re.sub(r"""^(["'])(.*)\1$""", r"\2", value))
        for name, equals, value in pairs
        if equals
    )
