"""The templates behind `use CATEGORY : Name(arguments)`, which `templates.config` holds."""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from negotiator.config.constants import excerpt
from negotiator.errors import NegotiatorError, did_you_mean
from negotiator.files import read_text

_HEADING = re.compile(r"^\[(\w+):([\w ]+)\]\n", re.MULTILINE)
_CALL = re.compile(r"[\s,]*+([^\s,(]++)\s*+(?:\(((?>[^()]++|\((?>[^()]++|\([^()]*+\))*+\))*+)\))?")
_PARAMETER = re.compile(r"\$\((\d)([?#+]?)(?::((?:[^()]|\([^()]*\))*))?\)")


def exists(category: str, name: str) -> bool:
    """Whether HTCondor has the template, or the category if `name` is empty."""
    known = _templates().get(category.upper())
    return known is not None and (not name or name.upper() in known)


def calls(text: str) -> Iterator[tuple[str, str]]:
    """Yield each name and its arguments from a list such as `Submit, PartitionableSlot(1)`."""
    position = 0
    while found := _CALL.match(text, position):
        yield found[1], found[2] or ""
        position = found.end()
    if rest := text[position:].strip(", \t"):
        raise NegotiatorError(f"use: cannot read {excerpt(rest)}; a bracket may be missing")


def instantiate(category: str, name: str, arguments: str) -> str | None:
    """Return a template's lines, or None for one that HTCondor has and we do not expand."""
    known = _templates().get(category.upper())
    if known is None:
        hint = did_you_mean(category, _templates())
        raise NegotiatorError(f"use: there is no category {excerpt(category)}{hint}")
    if name.upper() not in known:
        hint = did_you_mean(name, known)
        raise NegotiatorError(f"use {category}: there is no template {excerpt(name)}{hint}")
    text = known[name.upper()]
    return _PARAMETER.sub(lambda found: _argument(found, arguments), text) if text else None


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
