"""Typed reading of settings. A bad value is an error that names its file, line, knob and cause."""

import math
import re
from functools import cached_property

from negotiator.config.constants import excerpt, split_list, to_number
from negotiator.config.macros import Macros
from negotiator.errors import Location, NegotiatorError
from negotiator.expr.errors import ExpressionSyntaxError
from negotiator.expr.nodes import Node
from negotiator.expr.parser import parse
from negotiator.policy.version import Version

INT_MAX = 2**31 - 1
NO_COMMAS = "write a decimal point, and no comma between thousands"

_RATIO = re.compile(r"([0-9]+)\s*/\s*([0-9]+)")
_HINTS = (
    (r"[^#]*#.*", "a comment needs a line of its own"),
    (r"[-+]?\d*,\d+", NO_COMMAS),
    (r"[\d.]+\s*%", "write a fraction, such as 0.25"),
    (r"[\d.]+\s*[a-z]+", "write the number without a unit"),
    (r'".*"', "leave out the quotes"),
)


class Knobs:
    """Reads macros as typed values, and records which were read and what to warn of."""

    def __init__(self, macros: Macros, warnings: list[str]) -> None:
        self.macros = macros
        self.warnings = warnings
        #: The expanded text of each knob that the site set and something has read, as spelt.
        self.consulted: dict[str, str] = {}

    def names(self, prefix: str = "") -> list[str]:
        """Return the knobs that the site set, without our subsystem's or local name's prefix."""
        plain = (self.macros.unprefixed(entry.name) for entry in self.macros.definitions.values())
        spellings = {name.lower(): name for name in plain}
        return [name for key, name in spellings.items() if key.startswith(prefix.lower())]

    def is_set(self, name: str) -> bool:
        """Whether the site gave the knob a value, as opposed to leaving its default."""
        return self.macros.definition(name) is not None and self.text(name) is not None

    def is_mentioned(self, name: str) -> bool:
        """Whether another value names the knob, which makes it a macro of the site's own."""
        return name.lower() in self._mentioned

    def location(self, name: str) -> Location | None:
        """Return where the site set the knob, or None for a default."""
        definition = self.macros.definition(name)
        return definition.location if definition else None

    def text(self, name: str) -> str | None:
        """Return the knob's expanded text, or None if it is empty, and note it in `consulted`."""
        text = (self.macros.get(name) or "").strip()
        definition = self.macros.definition(name)
        # An empty value is worth recording only where it takes a default away.
        if definition and (text or self.macros.defaults.get(name.lower())):
            self.consulted[self.macros.unprefixed(definition.name)] = text
        return text or None

    def words(self, name: str) -> list[str]:
        """Return the items of a knob that is a list, separated by commas or blanks."""
        return split_list(self.text(name) or "")

    def flag(self, name: str, default: bool) -> bool:
        """Return a knob as a boolean. Any number but 0 is true."""
        number = self._number(name, "True or False")
        return default if number is None else number != 0

    def real(
        self, name: str, default: float, *, least: float = -math.inf, most: float = math.inf
    ) -> float:
        """Return a knob as a finite number, and raise if it is outside the bounds."""
        number = self._number(name, "a number")
        if number is None:
            return default
        if not least <= number <= most:
            bound = f"at least {least:.10g}" if number < least else f"at most {most:.10g}"
            raise self.error(name, f"it must be {bound}, but is {number:.10g}")
        return float(number)

    def integer(self, name: str, default: int, *, least: int = 0, most: int = INT_MAX) -> int:
        """Return a knob as a whole number in bounds. As in HTCondor, a fraction is cut off."""
        return int(self.real(name, default, least=least, most=most))

    def expression(self, name: str) -> Node | None:
        """Return a knob parsed as a ClassAd expression, or None if it is empty."""
        text = self.text(name)
        try:
            return None if text is None else parse(text, old=True)
        except ExpressionSyntaxError as error:
            assert text is not None
            rest = text[error.offset :]
            place = f"at {excerpt(rest, 30)} " if rest else ""
            hint = "; a comment needs a line of its own" if rest.startswith("#") else ""
            raise self.error(name, f"{error.problem} {place}in {excerpt(text)}{hint}") from None
        except NegotiatorError as error:
            raise self.error(name, error.cause) from None

    def pool_version(self) -> Version | None:
        """Return the pool's release of HTCondor, or None if nothing says which it is."""
        knob = "CONDOR_VERSION"
        if not self.is_set(knob):
            return None
        text = self.text(knob) or ""
        if (version := Version.parse(text)) is None:
            raise self.error(knob, f"{excerpt(text)} is not a version, such as 24.0.1")
        return version

    def error(self, name: str, cause: str) -> NegotiatorError:
        """Return an error that names the knob as the site spelt it, and where it was set."""
        definition = self.macros.definition(name)
        spelling = definition.name if definition else name
        return NegotiatorError(f"{spelling}: {cause}", self.location(name))

    def warn(self, name: str, cause: str) -> None:
        """Add a warning, worded and located as `error` would be."""
        self.warnings.append(str(self.error(name, cause)))

    @cached_property
    def _mentioned(self) -> set[str]:
        texts = (entry.text.lower() for entry in self.macros.definitions.values())
        return {word for text in texts for word in re.findall(r"[\w.]+", text)}

    def _number(self, name: str, wanted: str) -> float | None:
        text = self.text(name)
        if text is None:
            return None
        number = to_number(text)
        if number is None or not math.isfinite(number):
            hints = (f"; {hint}" for shape, hint in _HINTS if re.fullmatch(shape, text, re.I))
            raise self.error(name, f"{excerpt(text)} is not {wanted}{next(hints, '')}")
        if (ratio := _RATIO.fullmatch(text)) and int(ratio[1]) % int(ratio[2]):
            remedy = f"{ratio[1]}.0 / {ratio[2]}"
            self.warn(name, f"{text} is {number}, as whole numbers divide; write {remedy}")
        return number
