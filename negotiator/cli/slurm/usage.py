"""Reading a command's options as Slurm does, with getopt, and printing its answers."""

import getopt
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from negotiator.errors import NegotiatorError, did_you_mean
from negotiator.model.text import printable
from negotiator.reports.slurm.text import VERSION

#: The help for an option that is accepted, and has nothing to do on one cluster.
NOT_NEEDED = ""


class Given(dict[str, list[str]]):
    """By its long name, the values that each option was given."""

    def last(self, name: str, default: str = "") -> str:
        """Return the value that counts, of an option that has one."""
        return self[name][-1] if name in self else default

    def listed(self, *names: str) -> list[str]:
        """Return the entries of all the lists that these options were given."""
        return [entry for name in names for text in self.get(name, ()) for entry in split(text)]


def split(text: str) -> list[str]:
    """Split a list at the commas that are not in brackets."""
    entries: list[str] = []
    for piece in text.split(","):
        if entries and entries[-1].count("[") > entries[-1].count("]"):
            entries[-1] += f",{piece}"
        elif piece.strip():
            entries.append(piece.strip())
    return entries


class Usage(NamedTuple):
    """A command's line of usage, and its options."""

    synopsis: str
    #: The help for each, by its spellings, as in `-u --user --users=LIST`.
    options: Mapping[str, str]
    commands: Sequence[str] = ()

    def read(self, words: Sequence[str]) -> tuple[Given, list[str]]:
        """Return the options and the other words, or answer `--help` or `--version` and exit."""
        names, short, long = {}, "", []
        for entry in ("--help --usage", "-V --version", *self.options):
            spellings, equals, _ = entry.partition("=")
            for spelling in spellings.split():
                names[spelling] = spellings.split("--")[1].strip()
                if spelling.startswith("--"):
                    long.append(spelling[2:] + equals)
                else:
                    short += spelling[1] + ":" * len(equals)
        try:
            pairs, rest = getopt.gnu_getopt(list(words), short, long)
        except getopt.GetoptError as error:
            raise _refusal(error, names) from None
        given = Given()
        for spelling, value in pairs:
            given.setdefault(names[spelling], []).append(value)
        self.answer(given)
        return given, rest

    def answer(self, given: Mapping[str, object]) -> None:
        """Print the help or the version and exit, if either was asked for."""
        if "version" in given:
            show([f"slurm {VERSION}"])
        elif "help" in given:
            width = max(map(len, self.options))
            show([f"Usage: {self.synopsis}", ""])
            show(f"  {name:{width}}  {text}" for name, text in self.options.items() if text)
            show(f"  {command}" for command in self.commands)
            show(
                ["", "This is negotiator's version of the command, which docs/slurm.md describes."]
            )
        else:
            return
        sys.exit(0)


def _refusal(error: getopt.GetoptError, known: Iterable[str]) -> NegotiatorError:
    if "not recognized" not in error.msg:
        return NegotiatorError(error.msg)
    name = error.msg.split()[1]
    hint = did_you_mean(name, known) if name.startswith("--") else ""
    return NegotiatorError(f"{name}: this option is not supported{hint}")


def refuse_more(words: Sequence[str]) -> None:
    """Raise if there are words that a command has no use for."""
    if words:
        raise NegotiatorError(f"Unrecognized argument: {words[0]}")


def show(lines: Iterable[str]) -> None:
    """Print lines in which users' text has already been made printable."""
    sys.stdout.writelines(f"{line}\n" for line in lines)
    sys.stdout.flush()


def say(command: str, message: str) -> None:
    """Print a line on standard error, after the command's name."""
    sys.stderr.write(f"{command}: {printable(message)}\n")
