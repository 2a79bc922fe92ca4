"""Comparing version strings, in which a run of digits counts as a number."""

import re
from collections.abc import Callable

from negotiator.expr.functions.registry import builtin
from negotiator.expr.functions.strings import as_byte_strings
from negotiator.expr.runtime import Context
from negotiator.expr.values import ERROR, UNDEFINED, Result, Value

_DIGITS = b"0123456789"


def _natural_order(first: bytes, second: bytes) -> int:
    """Return a negative number, 0 or a positive one as `first` is lower, equal or higher.

    The number itself is the one that HTCondor gives. Where the two first differ inside a number,
    the one with more leading zeros is lower, and then the shorter one. Otherwise the bytes decide.
    """
    if first == second:
        return 0
    pairs = enumerate(zip(first, second, strict=False))
    common = first[: next((index for index, (a, b) in pairs if a != b), len(second))]
    difference = _signed_byte(first, len(common)) - _signed_byte(second, len(common))
    start = len(common.rstrip(_DIGITS))
    one, other = _digits_at(first, start), _digits_at(second, start)
    if not one or not other:
        return difference
    zeros, other_zeros = _leading_zeros(one), _leading_zeros(other)
    if zeros or other_zeros:
        return other_zeros - zeros or difference
    return len(one) - len(other) or difference


def _signed_byte(data: bytes, index: int) -> int:
    return int.from_bytes(data[index : index + 1], signed=True)


def _digits_at(data: bytes, start: int) -> bytes:
    return re.split(rb"\D", data[start:], maxsplit=1)[0]


def _leading_zeros(digits: bytes) -> int:
    return len(digits) - max(len(digits.lstrip(b"0")), 1)


def _declare_comparison(name: str, from_order: Callable[[int], Result]) -> None:
    @builtin(name)
    def comparison(context: Context, first: Result, second: Result) -> Result:
        texts = as_byte_strings(context, first, second)
        return texts if isinstance(texts, Value) else from_order(_natural_order(*texts))


_declare_comparison("versioncmp", lambda order: order)
_declare_comparison("versionLT", lambda order: order < 0)
_declare_comparison("versionLE", lambda order: order <= 0)
_declare_comparison("versionEQ", lambda order: order == 0)
_declare_comparison("versionGE", lambda order: order >= 0)
_declare_comparison("versionGT", lambda order: order > 0)


@builtin("version_in_range")
def _in_range(context: Context, version: Result, lowest: Result, highest: Result) -> Result:
    if lowest is UNDEFINED or highest is UNDEFINED:
        return UNDEFINED
    texts = as_byte_strings(context, lowest, version, highest)
    if isinstance(texts, Value):
        return ERROR
    return _natural_order(*texts[:2]) <= 0 and _natural_order(*texts[1:]) <= 0
