"""The commands of a submission so far, as the job that is being queued sees them."""

import platform
import re
import time
from collections.abc import Callable
from typing import TypeVar

from negotiator.config.constants import excerpt
from negotiator.config.macros import MAX_VALUE_LENGTH, Macros
from negotiator.errors import Location, NegotiatorError
from negotiator.submit.context import SubmitContext

ARCH = platform.machine().upper()
OPSYS = platform.system().upper()

T = TypeVar("T")

_PLAIN_REFERENCE = re.compile(r"\$\(([\w.]++)\)", re.ASCII)
_MOST_PLAIN_REFERENCES = 16
#: Macro functions whose result can differ between jobs although their arguments do not.
_VARYING = re.compile(r"\$(?:RANDOM|F\w*f)", re.IGNORECASE)


class Description(Macros):
    """A submit description: macros that note which were read, and which vary from job to job."""

    def __init__(self, context: SubmitContext) -> None:
        self.built_in = _built_in_macros(context.now)
        super().__init__(self.built_in, context.environ)
        self.context = context
        self.directory = context.folder
        #: What differs from job to job, by lower-case name: `process`, and the item's variables.
        self.live: dict[str, str] = {}
        #: Set whenever a value is read that may be different for the next job.
        self.varies = False
        #: The lower-case names that anything has read.
        self.used: set[str] = set()
        #: The names of the commands that were looked for.
        self.commands: set[str] = set()
        #: By cause, where it first arose.
        self.warnings: dict[str, Location | None] = {}
        #: The `queue` statement at hand, which takes the blame where no command can.
        self.location: Location | None = None
        #: A short cut past the expander, by a command's names.
        self._formats: dict[tuple[str, ...], str | None] = {}

    def start_statement(self, location: Location | None) -> None:
        """Begin a `queue` statement, during which only `live` may change."""
        self.location = location
        self._formats.clear()

    def raw(self, name: str) -> str | None:
        """Return a macro's unexpanded text for the present job, and note that it was read."""
        key = name.lower()
        self.used.add(key)
        if key in self.live:
            self.varies = True
            return self.live[key]
        text = found.text if (found := self.definitions.get(key)) else self.built_in.get(key)
        if text and _VARYING.search(text):
            self.varies = True
        return text

    def given(self, *names: str) -> str | None:
        """Return the first of a command's lower-case names that is set, even to nothing."""
        self.commands.update(names)
        for name in names:
            if name in self.definitions or name in self.live:
                return name
        return None

    def text(self, *names: str) -> str | None:
        """Return the expanded value of a command, or None if it is unset or empty."""
        if format_string := self._formats.get(names):
            text = format_string % self.live
            if "$" not in text and len(text) <= MAX_VALUE_LENGTH:
                self.varies = True
                return text or None
        name = self.given(*names)
        if names not in self._formats:
            self._formats[names] = name and self._format_string(name)
        return name and self.get(name)

    def read(self, reader: Callable[[str], T], *names: str) -> T | None:
        """Return what `reader` makes of a command's value, and say where it was if that fails."""
        text = self.text(*names)
        try:
            return None if text is None else reader(text)
        except NegotiatorError as error:
            raise self.refusal(f"{excerpt(text or '')}: {error.cause}", *names) from None

    def refusal(self, cause: str, *names: str) -> NegotiatorError:
        """Return an error about the command with these names, or else the `queue` statement."""
        name = self.given(*names) if names else None
        if name is None:
            return NegotiatorError(cause, self.location)
        spelt = self.definitions[name].name if name in self.definitions else name
        return NegotiatorError(f"{re.sub('^MY[.]', '+', spelt)}: {cause}", self._location_of(name))

    def warn(self, cause: str, *names: str) -> None:
        """Note a warning once, at the command with these names or else the `queue` statement."""
        self.warnings.setdefault(cause, self._location_of(self.given(*names) if names else None))

    def located_warnings(self) -> list[str]:
        """Return the warnings as text, each after its file and line if it has them."""
        return [f"{place}: {cause}" if place else cause for cause, place in self.warnings.items()]

    def _location_of(self, name: str | None) -> Location | None:
        definition = self.definitions.get(name or "")
        return definition.location if definition and name not in self.live else self.location

    def _format_string(self, name: str) -> str | None:
        """Return `out.%(process)s` for `out.$(Process)`, if the value is as plain as that."""
        written = f"$({name})" if name in self.live else self.definitions[name].text
        pieces = _PLAIN_REFERENCE.split(written.replace("%", "%%"))
        names = [each.lower() for each in pieces[1::2]]
        if "dollar" in names or len(names) > _MOST_PLAIN_REFERENCES:
            return None
        pieces[1::2] = [
            f"%({each})s" if each in self.live else (self.raw(each) or "").replace("%", "%%")
            for each in names
        ]
        return "".join(pieces) if any(each in self.live for each in names) else None


def _built_in_macros(now: float) -> dict[str, str]:
    today = time.localtime(now)
    return {
        "arch": ARCH,
        "opsys": OPSYS,
        "islinux": str(int(OPSYS == "LINUX")),
        "iswindows": "0",
        "jobid": "$(ClusterId).$(ProcId)",
        "request_cpus": "$(RequestCpus)",
        "request_memory": "$(RequestMemory)",
        "submit_time": str(int(now)),
        "year": str(today.tm_year),
        "month": f"{today.tm_mon:02}",
        "day": f"{today.tm_mday:02}",
    }
