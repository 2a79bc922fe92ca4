"""`if`, `elif`, `else` and `endif`, and the few kinds of condition that they take."""

import operator
import re
from dataclasses import dataclass

from negotiator.config.constants import excerpt
from negotiator.config.lines import Line
from negotiator.config.macros import Macros
from negotiator.config.templates import Templates
from negotiator.config.version import reading_version
from negotiator.errors import Location, NegotiatorError

_KEYWORD = re.compile(r":?(if|elif|else|endif)(?:\s+(.*))?", re.IGNORECASE)
_WORDS = {"true": True, "yes": True, "t": True, "false": False, "no": False, "f": False}
_NUMBER = re.compile(r"-?(\d++\.?\d*+|\.\d+)(e[-+]?\d+)?", re.IGNORECASE | re.ASCII)
_DEFINED = re.compile(r"defined(?:\s+([\w./]+)|\s+use\s+(\w++):?(\w*))?", re.IGNORECASE | re.ASCII)
_VERSION = re.compile(
    r"version(?=\S*+\s)\s*([<>=!]=|[<>=])\s*v?(\d{1,9}(?:\.\d{1,9}){1,2})[.\d]*+",
    re.IGNORECASE | re.ASCII,
)
_COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "=": operator.eq,
    "==": operator.eq,
    "!=": operator.ne,
}


@dataclass(slots=True)
class _Block:
    """An `if` whose `endif` has not been read yet."""

    opened_at: Location
    live: bool
    #: Whether no later branch may be taken: one was, or the whole block is skipped.
    decided: bool
    in_else: bool = False


class Conditionals:
    """The `if` blocks that are open in one file."""

    def __init__(self, macros: Macros, templates: Templates) -> None:
        self._macros, self._templates = macros, templates
        self._blocks: list[_Block] = []

    @property
    def live(self) -> bool:
        """Whether the lines being read count, rather than lying in a branch that is skipped."""
        return not self._blocks or self._blocks[-1].live

    @property
    def is_open(self) -> bool:
        """Whether the lines being read are inside an `if`."""
        return bool(self._blocks)

    def accept(self, line: Line) -> bool:
        """Act on the line if it is one of the four keywords, and say whether it was."""
        found = _KEYWORD.fullmatch(line.text)
        if not found:
            return False
        keyword, condition = found[1].lower(), found[2] or ""
        if keyword == "if":
            self._blocks.append(_Block(line.location, live=False, decided=not self.live))
        elif not self._blocks:
            raise NegotiatorError(f"{keyword} has no if before it", line.location)
        block = self._blocks[-1]
        if keyword == "endif":
            self._blocks.pop()
            return True
        if block.in_else:
            raise NegotiatorError(f"{keyword} cannot follow else", line.location)
        block.in_else = keyword == "else"
        block.live = not block.decided and (
            block.in_else or holds(condition, self._macros, self._templates, line.location)
        )
        block.decided |= block.live
        return True

    def require_closed(self) -> None:
        """Raise if an `if` still lacks its `endif`."""
        if self._blocks:
            raise NegotiatorError("this if has no endif", self._blocks[-1].opened_at)


def holds(condition: str, macros: Macros, templates: Templates, location: Location | None) -> bool:
    """Return whether the condition of an `if` is true, once its macros are expanded."""
    text = macros.expand(condition, location).strip()
    negated = text.startswith("!")
    text = text.removeprefix("!").strip()
    # A macro that expands to nothing is false, but a condition left out is a mistake.
    truth = False if not text and "$" in condition else _truth(text, macros, templates)
    if truth is None:
        raise NegotiatorError(
            f"{excerpt(text)} is not a condition; write a boolean, a number, 'defined NAME' or "
            "'version >= 24.0', and evaluate anything else with $INT(NAME)",
            location,
        )
    return truth != negated


def _truth(text: str, macros: Macros, templates: Templates) -> bool | None:
    if found := _DEFINED.fullmatch(text):
        name, category, template = found.groups()
        if category:
            return templates.exists(category, template)
        return bool(name) and (_constant(name) is not None or bool(macros.raw(name)))
    if found := _VERSION.fullmatch(text):
        version = tuple(map(int, found[2].split(".")))
        if version[0] < 6:
            return None
        return bool(_COMPARISONS[found[1]](reading_version(macros)[: len(version)], version))
    return _constant(text)


def _constant(text: str) -> bool | None:
    return float(text) != 0 if _NUMBER.fullmatch(text) else _WORDS.get(text.lower())
