"""The templates behind `use CATEGORY : Name(arguments)`. Ours are in `templates.config`."""

import os
import re
import shlex
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from negotiator.config.constants import excerpt
from negotiator.config.macros import Macros
from negotiator.config.version import NEWEST_KNOWN, reading_version
from negotiator.errors import NegotiatorError, did_you_mean
from negotiator.files import read_text

_HEADING = re.compile(r"^\[(\w+):([\w ]+)\]\n", re.MULTILINE)
_CALL = re.compile(r"[\s,]*+([^\s,(]++)\s*+(?:\(((?>[^()]++|\((?>[^()]++|\([^()]*+\))*+\))*+)\))?")
_PARAMETER = re.compile(r"\$\((\d)([?#+]?)(?::((?:[^()]|\([^()]*\))*))?\)")


class Templates:
    """The templates of one reading: the installed HTCondor's if it may be asked, or else ours.

    They differ from release to release, and we must admit nobody whom its daemons would refuse.
    """

    def __init__(self, macros: Macros, *, asks_htcondor: bool = False) -> None:
        self._macros = macros
        self._asks_htcondor = asks_htcondor

    def exists(self, category: str, name: str) -> bool:
        """Whether HTCondor has the template, or the category if `name` is empty."""
        if name and (tool := self._tool()):
            return _installed(tool, category, name) is not None
        known = _templates().get(category.upper())
        return known is not None and (not name or name.upper() in known)

    def instantiate(self, category: str, name: str, arguments: str) -> str | None:
        """Return a template's lines, or None for one that HTCondor has and we do not expand."""
        tool = self._tool()
        text = _installed(tool, category, name) if tool else None
        if text is None:
            may_be_new = not tool and reading_version(self._macros) > NEWEST_KNOWN
            if may_be_new and not self.exists(category, name):
                return None
            text = _ours(category, name)
        return _PARAMETER.sub(lambda found: _argument(found, arguments), text) if text else None

    def _tool(self) -> Path | None:
        folder = self._macros.get("BIN") if self._asks_htcondor else None
        tool = Path(folder, "condor_config_val").absolute() if folder else None
        return tool if tool and tool.is_file() else None


def calls(text: str) -> Iterator[tuple[str, str]]:
    """Yield each name and its arguments from a list such as `Submit, PartitionableSlot(1)`."""
    position = 0
    while found := _CALL.match(text, position):
        yield found[1], found[2] or ""
        position = found.end()
    if rest := text[position:].strip(", \t"):
        raise NegotiatorError(f"use: cannot read {excerpt(rest)}; a bracket may be missing")


def _installed(tool: Path, category: str, name: str) -> str | None:
    """Return a template's text from HTCondor's tool, which reads no file for it."""
    from negotiator.config.commands import run_command

    command = '"' + shlex.join([str(tool), "use", f"{category}:{name}"]) + '"'
    environ = {**os.environ, "CONDOR_CONFIG": "ONLY_ENV"}
    heading, _, text = run_command(command, None, environ, Path("/")).partition("\n")
    return text if heading.endswith(" is") else None


def _ours(category: str, name: str) -> str:
    known = _templates().get(category.upper())
    if known is None:
        hint = did_you_mean(category, _templates())
        raise NegotiatorError(f"use: there is no category {excerpt(category)}{hint}")
    if name.upper() not in known:
        hint = did_you_mean(name, known)
        raise NegotiatorError(f"use {category}: there is no template {excerpt(name)}{hint}")
    return known[name.upper()]


def _argument(parameter: re.Match[str], arguments: str) -> str:
    """Return the text for one parameter of a template.

    `$(0)` is all arguments, `$(2)` the second, `$(2+)` all from it on, and `$(2?)` its presence.
    """
    index, suffix, default = int(parameter[1]), parameter[2], parameter[3] or ""
    items = [item for item in arguments.split(",") if item.strip()]
    if not index:
        text = str(len(items)) if suffix == "#" else arguments
    else:
        text = ",".join(items[index - 1 : None if suffix == "+" else index]) or default
    return str(int(bool(text.strip()))) if suffix == "?" else text.strip()


@cache
def _templates() -> dict[str, dict[str, str]]:
    """Return each template's text, by its category and its name in upper case."""
    _, *parts = _HEADING.split(read_text(Path(__file__).with_suffix(".config")))
    templates: dict[str, dict[str, str]] = {}
    for category, names, text in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        for name in names.upper().split():
            templates.setdefault(category, {})[name] = text.strip()
    return templates
