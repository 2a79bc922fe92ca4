"""Reads the directives at the top of a script."""

import re
import shlex
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

from negotiator.config.lines import BEFORE_COMMENT
from negotiator.errors import Location, NegotiatorError, did_you_mean
from negotiator.resreq import Written
from negotiator.submit.options import JobOptions
from negotiator.submit.scripts.dialect import Dialect, Directive, Fields
from negotiator.submit.scripts.lsf import LSF
from negotiator.submit.scripts.pbs import PBS
from negotiator.submit.scripts.slurm import SLURM

MAX_DIRECTIVE_LENGTH = 2**17

_DIALECTS = {dialect.name: dialect for dialect in (SLURM, LSF, PBS)}
#: It takes in mistyped directives too, such as one with a pasted dash, so that they are refused.
_DIRECTIVE = re.compile(r"^[ \t]*+#(SBATCH|BSUB|PBS)(?=[\s-])[^\S\n]*+([^#\n].*)", re.MULTILINE)
_QUEUE_STATEMENT = re.compile(r"^[ \t]*+queue(?:\s|$)", re.MULTILINE | re.IGNORECASE)
_COMMAND = re.compile(r"^[ \t]*+[^#\s]", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class Script:
    """What a script's `#!` line and directives say."""

    #: The program that runs it, with its argument if it has one.
    interpreter: tuple[str, ...]
    dialect: str | None
    options: JobOptions
    warnings: tuple[str, ...]


def is_script(text: str) -> bool:
    """Tell a script from a submit file, which may begin with `#!/usr/bin/env condor_submit`."""
    if text.startswith("#!"):
        return "submit" not in text.partition("\n")[0].rpartition("/")[2]
    return bool(_DIRECTIVE.search(text)) and not _QUEUE_STATEMENT.search(text)


def has_directives(text: str) -> bool:
    """Return whether a text starts with `#`, and has an `#SBATCH`, `#BSUB` or `#PBS` line."""
    return text.startswith("#") and bool(_DIRECTIVE.search(text))


def read_script(text: str, source: str) -> Script:
    """Return a script's interpreter and options.

    Like the schedulers themselves, this reads only the directives above the first command.
    """
    command = _COMMAND.search(text)
    end = command.start() if command else len(text)
    dialect = None
    fields: Fields = {}
    warnings: list[str] = []
    for number, line in enumerate(text[:end].split("\n"), 1):
        if found := _DIRECTIVE.match(line):
            if dialect not in (None, found[1]):
                cause = f"a script cannot have both #{dialect} and #{found[1]} lines"
                raise NegotiatorError(cause, Location(source, number))
            dialect = found[1]
            warnings += _read_line(Written(found[2], source, number), _DIALECTS[dialect], fields)
    if late := _DIRECTIVE.search(text, end):
        place = Location(source, text.count("\n", 0, late.start()) + 1)
        warnings.append(f"{place}: #{late[1]} lines below the first command have no effect")
    try:
        fields = _DIALECTS[dialect].finish(fields) if dialect else fields
    except NegotiatorError as error:
        raise NegotiatorError(error.cause, Location(source)) from None
    shebang = text[2:].partition("\n")[0].strip() if text.startswith("#!") else ""
    interpreter = fields.pop("interpreter", shebang).split(maxsplit=1) or ["/bin/sh"]
    return Script(tuple(interpreter), dialect, JobOptions(**fields), tuple(warnings))


def _read_line(line: Written, dialect: Dialect, fields: Fields) -> Iterator[str]:
    """Add a line's options to `fields`, and yield its warnings."""
    location, directives = Location(line.source, line.line), dialect.by_spelling()
    words = deque(_words(line.text, location))
    while words:
        shown = words[0]
        try:
            name, value = _take_option(words, directives)
            shown = f"{name} {value}".strip()
            found = directives[name].read(line._replace(text=value))
        except NegotiatorError as error:
            raise NegotiatorError(f"#{dialect.name} {shown}: {error.cause}", location) from None
        for field, new in found.items():
            fields[field] = fields.get(field, ()) + new if isinstance(new, tuple) else new
        if caveat := directives[name].caveat:
            yield f"{location}: #{dialect.name} {name} has no effect: {caveat}"


def _words(text: str, location: Location) -> Iterator[str]:
    """Split as a shell does: `#` begins a comment only at the start of a word."""
    if len(text) > MAX_DIRECTIVE_LENGTH:
        cause = f"the line passes the limit of {MAX_DIRECTIVE_LENGTH:,} characters"
        raise NegotiatorError(cause, location)
    code = re.match(BEFORE_COMMENT, text)
    try:
        yield from shlex.split(code[0] if code else text)
    except ValueError as error:
        raise NegotiatorError(str(error).lower(), location) from None


def _take_option(words: deque[str], directives: dict[str, Directive]) -> tuple[str, str]:
    """Take `--name=value`, `--name value`, `-n value` or `-nvalue`."""
    word = words.popleft()
    if not word.startswith("-"):
        raise NegotiatorError(f"expected an option, which begins with '-' and not {word[:1]!a}")
    name, _, value = word.partition("=") if word.startswith("--") else (word, "", "")
    # LSF has names of several letters after one dash, which must not be taken for `-nvalue`.
    if name not in directives and word[:2] in directives and not re.fullmatch("-[a-zA-Z]+", word):
        name, value = word[:2], word[2:]
    if name not in directives:
        raise NegotiatorError(f"this option is not supported{did_you_mean(name, directives)}")
    if not directives[name].takes_value:
        if value:
            raise NegotiatorError("it takes no value")
    elif not value and not (words and (value := words.popleft())):
        raise NegotiatorError("it needs a value")
    return name, value
