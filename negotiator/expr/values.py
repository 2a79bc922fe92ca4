"""The scalar values of the language.

Booleans, integers, reals and strings are Python's own. They are told apart with `type(x) is`,
because to Python a boolean is an integer. Integers have 64 bits, and a string stands for its
UTF-8 bytes: bytes that are not UTF-8 are kept as surrogate escapes.
"""

import re
from enum import Enum
from typing import Any, NamedTuple, TypeAlias

from negotiator.expr.errors import ClassAdException

Result: TypeAlias = Any
"""Any value of the language, whose type is known only once it has been evaluated."""

INT_MIN = -(2**63)
INT_MAX = 2**63 - 1


class Value(Enum):
    """The values `error` and `undefined`. Both are false to Python."""

    Error = 1
    Undefined = 2

    def __bool__(self) -> bool:
        return False


ERROR = Value.Error
UNDEFINED = Value.Undefined


class AbsoluteTime(NamedTuple):
    """A moment in seconds since the epoch, and its zone in seconds east of Greenwich."""

    seconds: int
    offset: int


class RelativeTime(float):
    """A span of time in seconds."""

    __slots__ = ()


NUMBERS = frozenset({bool, int, float})


def is_true(value: object) -> bool:
    """Return whether a value satisfies `Requirements`: it is true, or a number other than zero."""
    return value is True or (type(value) in NUMBERS and value != 0)


def as_number(value: Result) -> float | None:
    """Return a number or boolean as a float, and None for any other value."""
    return float(value) if type(value) in NUMBERS else None


def wrap_integer(number: int) -> int:
    """Overflow as a 64-bit integer does."""
    return number if INT_MIN <= number <= INT_MAX else (number - INT_MIN) % 2**64 + INT_MIN


def truncate(number: float) -> int:
    """Drop a real's fraction. As on x86-64, what does not fit becomes the lowest integer."""
    return int(number) if INT_MIN <= number <= INT_MAX else INT_MIN


def narrow(number: float) -> int:
    """Convert to the 32-bit integer in which HTCondor keeps positions and some times."""
    if isinstance(number, float):
        return int(number) if abs(number) < 2**31 else -(2**31)
    return (int(number) + 2**31) % 2**32 - 2**31


def to_bytes(text: str) -> bytes:
    """Return the bytes that HTCondor sees in a string."""
    return text.encode("utf-8", "surrogateescape")


def from_bytes(data: bytes) -> str:
    """Return the string that stands for these bytes."""
    return data.decode("utf-8", "surrogateescape")


def check_text(text: str) -> str:
    """Return a Python string, unless it holds something that no string of the language can."""
    if not text.isprintable() and (found := re.search("[\0\ud800-\udc7f\udd00-\udfff]", text)):
        raise ClassAdException(f"a string cannot hold the character U+{ord(found[0]):04X}")
    return text


def check_name(name: object) -> str:
    """Return the name for an attribute, if it can be one."""
    if not isinstance(name, str):
        raise TypeError("an attribute's name must be a string")
    if not name:
        raise ClassAdException("an attribute's name is empty")
    return check_text(name)


def fold_case(text: str) -> str:
    """Lower the case of ASCII letters only, as C does."""
    return text.lower() if text.isascii() else from_bytes(to_bytes(text).lower())
