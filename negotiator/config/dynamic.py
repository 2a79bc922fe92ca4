"""Persistent and runtime settings, which `condor_config_val -set` and `-rset` give a daemon.

They are read after the files and the environment, the runtime ones last. The persistent ones are
in HTCondor's own files, so that they outlast a switch of negotiators in either direction.
"""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from negotiator.config.constants import excerpt
from negotiator.config.defaults import STARTED_AS_ROOT
from negotiator.config.knobs import Knobs
from negotiator.config.reader import ConfigReader
from negotiator.errors import Location, NegotiatorError
from negotiator.files import unreadable

#: In the first persistent file. It lists the names that have a file of their own beside it.
LIST_KNOB = "RUNTIME_CONFIG_ADMIN"
#: What HTCondor calls the source of a runtime setting.
RUNTIME_SOURCE = "<runtime>"

_NAME = re.compile(r"\$?\w[\w.]*", re.ASCII)
_ASSIGNMENT = re.compile(r"\s*(?:use\s+(\w+)\s*:\s*(\w+)\s*|([\w.]+)\s*=.*)", re.ASCII | re.I)


def require_one_assignment(name: str, line: str) -> None:
    """Raise unless the line is empty or sets just `name`. A `use` sets `$category.template`."""
    if not _NAME.fullmatch(name):
        raise NegotiatorError(f"{excerpt(name)} is not the name of a knob")
    found = _ASSIGNMENT.fullmatch(line) if line.replace("\t", " ").isprintable() else None
    assigned = found and (found[3] or f"${found[1]}.{found[2]}")
    if line and (assigned or "").lower() != name.lower():
        raise NegotiatorError(f"{excerpt(line)} is not one line that sets {name}")


@dataclass(slots=True)
class DynamicSettings:
    """One daemon's dynamic settings. Its first reading decides which kinds it has, for good.

    Otherwise whoever may give one kind could turn on the other.
    """

    #: The first persistent file, or None if there are no persistent settings.
    persistent_file: Path | None = None
    takes_runtime: bool = False
    #: The line that sets each name.
    runtime: Mapping[str, str] = field(default_factory=dict)
    _is_decided: bool = False

    def with_line(self, name: str, line: str) -> "DynamicSettings":
        """Return a copy that also has this runtime setting, or lacks it if the line is empty."""
        lines = {**self.runtime, name: line}
        return replace(self, runtime={name: line for name, line in lines.items() if line})

    def read_into(self, reader: ConfigReader, knobs: Knobs) -> None:
        """Act on the persistent settings, and then on the runtime ones."""
        if not self._is_decided:
            self.takes_runtime = knobs.flag("ENABLE_RUNTIME_CONFIG", False)
            self.persistent_file, self._is_decided = _persistent_file(knobs), True
        if self.persistent_file:
            _read_persistent(self.persistent_file, reader, knobs)
        for line in self.runtime.values():
            reader.read_text(line, RUNTIME_SOURCE)


def _persistent_file(knobs: Knobs) -> Path | None:
    if not knobs.flag("ENABLE_PERSISTENT_CONFIG", False):
        return None
    if named := knobs.text("NEGOTIATOR_CONFIG"):
        return Path(named)
    if folder := knobs.text("PERSISTENT_CONFIG_DIR"):
        return Path(folder, ".config.NEGOTIATOR")
    knobs.warn("ENABLE_PERSISTENT_CONFIG", "it has no effect without PERSISTENT_CONFIG_DIR")
    return None


def _read_persistent(first: Path, reader: ConfigReader, knobs: Knobs) -> None:
    try:
        first.open().close()
    except FileNotFoundError:
        return
    except OSError as error:
        reader.warn(f"the persistent settings are left out: {unreadable(first, error)}", None)
        return
    _read_if_trusted(first, reader)
    for name in sorted(knobs.words(LIST_KNOB)):
        _read_if_trusted(Path(f"{first}.{name}"), reader)


def _read_if_trusted(path: Path, reader: ConfigReader) -> None:
    try:
        owner = path.stat().st_uid
    except OSError as error:
        raise unreadable(path, error) from error
    if owner != 0 and (STARTED_AS_ROOT or owner != os.getuid()):
        cause = f"persistent settings must belong to root or the daemon's starter, not uid {owner}"
        raise NegotiatorError(cause, Location(str(path)))
    reader.read_file(path)
