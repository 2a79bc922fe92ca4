"""Reads the `#!` line and the directives at the top of a script."""

import os
import re
import shlex
from typing import NamedTuple

from negotiator.config.lines import BEFORE_COMMENT
from negotiator.errors import Location, NegotiatorError
from negotiator.submit.inheritance import login_variables
from negotiator.submit.process import SHELL
from negotiator.submit.scripts.dialect import Dialect
from negotiator.submit.scripts.directives import Directives
from negotiator.submit.scripts.lsf import LSF
from negotiator.submit.scripts.pbs import PBS
from negotiator.submit.scripts.slurm import SLURM

MAX_DIRECTIVE_LENGTH = 2**17

_DIALECTS = {dialect.name: dialect for dialect in (SLURM, LSF, PBS)}
#: It takes in mistyped directives too, such as one with a pasted dash, so that they are refused.
_DIRECTIVE = re.compile(r"^[ \t]*+#(SBATCH|BSUB|PBS)(?=[\s-])[^\S\n]*+([^#\n].*)", re.MULTILINE)
_QUEUE_STATEMENT = re.compile(r"^[ \t]*+queue(?:\s|$)", re.MULTILINE | re.IGNORECASE)
_COMMAND = re.compile(r"^[ \t]*+[^#\s]", re.MULTILINE)
_CHOICE_OF_GPUS = re.compile(r"""^[^#\n]*\bCUDA_VISIBLE_DEVICES=["']?[0-9]""", re.MULTILINE)
_BASH = "/bin/bash"


class Script(NamedTuple):
    """What a script's `#!` line and directives say."""

    #: The program on its `#!` line, with its argument if it has one.
    shebang: tuple[str, ...]
    directives: Directives | None
    warnings: tuple[str, ...]

    def program(self) -> str:
        """Return the name of the program on its `#!` line, or of the one that `env` finds there."""
        words = (word for word in " ".join(self.shebang).split() if not re.match(r"-|\w+=", word))
        return next((name for name in map(os.path.basename, words) if name != "env"), "")

    def interpreter(self) -> tuple[str, ...]:
        """Return the program that runs it, with its argument if it has one.

        Without `#!`, PBS uses the shell of `-S` or the login shell. LSF uses `/bin/sh`, and its
        scripts count on that being bash, as it is at LSF's sites.
        """
        named = self.directives.fields.get("shell") if self.directives else None
        if self.shebang and not (named and self.shebang == (SHELL,)):
            return self.shebang
        of_pbs = self.directives and self.directives.dialect is PBS
        shells = [_login_shell(), _BASH] if of_pbs else [_BASH]
        return (named or next((each for each in shells if os.access(each, os.X_OK)), SHELL),)


def _login_shell() -> str:
    """Return the submitter's shell, or bash for an account that has none, or has `nologin`."""
    shell = login_variables().get("SHELL", "")
    return shell if shell.endswith("sh") else _BASH


def is_script(text: str) -> bool:
    """Tell a script from a submit file, which may begin with `#!/usr/bin/env condor_submit`."""
    if text.startswith("#!"):
        return "submit" not in text.partition("\n")[0].rpartition("/")[2]
    return bool(_DIRECTIVE.search(text)) and not _QUEUE_STATEMENT.search(text)


def has_directives(text: str) -> bool:
    """Return whether a text starts with `#`, and has an `#SBATCH`, `#BSUB` or `#PBS` line."""
    return text.startswith("#") and bool(_DIRECTIVE.search(text))


def read_script(text: str, source: str, wanted: str | None = None) -> Script:
    """Return what a script says of itself.

    Like the schedulers themselves, this reads only the directives above the first command. A script
    may have those of several schedulers only if one of them is `wanted`.
    """
    command = _COMMAND.search(text)
    end = command.start() if command else len(text)
    directives, warnings = None, []
    present = {found[1] for found in _DIRECTIVE.finditer(text, 0, end)}
    passed_over = present - {wanted} if wanted in present else set()
    warnings += [f"{source}: its #{name} lines have no effect" for name in sorted(passed_over)]
    for number, line in enumerate(text[:end].split("\n"), 1):
        if (found := _DIRECTIVE.match(line)) and found[1] not in passed_over:
            directives = directives or Directives(_DIALECTS[found[1]], source)
            _read_line(found[1], found[2], number, directives)
    if late := _DIRECTIVE.search(text, end):
        place = Location(source, text.count("\n", 0, late.start()) + 1)
        warnings.append(f"{place}: #{late[1]} lines below the first command have no effect")
        # They may belong to another script that this one writes, so they do not move it.
        directives = directives or Directives(_DIALECTS[late[1]], source, {"default_folder": None})
    if chosen := _CHOICE_OF_GPUS.search(text):
        place = Location(source, text.count("\n", 0, chosen.start()) + 1)
        warnings.append(
            f"{place}: these numbers count all of the machine's GPUs, and a job is ended if it "
            "uses one that is not its own; leave CUDA_VISIBLE_DEVICES as the pool sets it"
        )
    shebang = text[2:].partition("\n")[0].strip() if text.startswith("#!") else ""
    return Script(tuple(shebang.split(maxsplit=1)), directives, tuple(warnings))


def _read_line(dialect: str, text: str, number: int, directives: Directives) -> None:
    location = Location(directives.source, number)
    if directives.dialect.name != dialect:
        cause = f"a script cannot have both #{directives.dialect.name} and #{dialect} lines"
        raise NegotiatorError(cause, location)
    if rest := directives.read(_words(text, location, directives.dialect), number):
        cause = f"expected an option, which begins with '-' and not {rest[0][:1]!a}"
        cause = "expected the name of an option" if rest[0].startswith("-") else cause
        raise NegotiatorError(f"#{dialect} {rest[0]}: {cause}", location)


def _words(text: str, location: Location, dialect: Dialect) -> list[str]:
    """Split as a shell does. Only in Slurm does a `#` inside a word begin a comment too."""
    if len(text) > MAX_DIRECTIVE_LENGTH:
        cause = f"the line passes the limit of {MAX_DIRECTIVE_LENGTH:,} characters"
        raise NegotiatorError(cause, location)
    code = re.match(BEFORE_COMMENT, text)
    try:
        return shlex.split(code[0] if code else text, comments=dialect is SLURM)
    except ValueError as error:
        raise NegotiatorError(str(error).lower(), location) from None
