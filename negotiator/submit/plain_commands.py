"""The submit commands that each set one attribute, and what this pool does about them."""

from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from negotiator.submit import values
from negotiator.submit.description import Description
from negotiator.submit.process import absolute, working_folder
from negotiator.submit.submission import Texts, literal


class Support(StrEnum):
    """What this pool does about a submit command."""

    HONOURED = "honoured"
    #: Nothing is left to do for a job that runs on this machine.
    NEEDLESS = "needless"
    #: The job runs without it, and its owner is warned.
    IGNORED = "ignored"
    #: The job would do the wrong thing without it.
    REFUSED = "refused"


class PlainCommand(NamedTuple):
    """A row of `plain_commands.tsv`: a command, its attribute and the kind of its value."""

    name: str
    attribute: str
    kind: str
    support: Support

    def step(self, description: Description) -> Texts:
        """Return the attribute that the command sets, or nothing if it is not given."""
        # HTCondor also takes the attribute's name for the command's.
        value = description.read(_READERS[self.kind], self.name, self.attribute.lower())
        if value is None:
            return {}
        if self.kind == "path":
            value = absolute(str(value), working_folder(description))
        is_code = self.kind in ("expression", "kibibytes")
        return {self.attribute: str(value) if is_code else literal(value)}


_READERS: dict[str, Callable[[str], str | int]] = {
    "expression": values.expression,
    "files": values.files,
    "flag": values.flag,
    "integer": values.integer,
    "kibibytes": lambda text: values.size_or_expression(text, values.KIB),
    "name": values.name,
    "path": str,
    "signal": values.signal_name,
    "text": str,
}


def _read_table() -> list[PlainCommand]:
    lines = Path(__file__).with_suffix(".tsv").read_text().splitlines()
    return [
        PlainCommand(name, attribute, kind, Support(support))
        for name, attribute, kind, support in (line.split("\t") for line in lines[1:])
    ]


PLAIN_COMMANDS = _read_table()
