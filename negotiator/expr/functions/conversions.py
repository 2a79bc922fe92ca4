"""Testing a value's type, and converting it to another."""

import math
import re

from negotiator.expr.errors import ClassAdException
from negotiator.expr.functions.registry import builtin, check_length, undefined_first
from negotiator.expr.limits import CHARACTERS_PER_STEP
from negotiator.expr.nodes import ListNode, Literal, Node, record_of
from negotiator.expr.runtime import Context, EvaluationRun, ListValue
from negotiator.expr.times import format_absolute_time, format_relative_time
from negotiator.expr.unparse import unparse, unparse_value
from negotiator.expr.values import (
    ERROR,
    NUMBERS,
    UNDEFINED,
    AbsoluteTime,
    RelativeTime,
    Result,
    Value,
    truncate,
)

_TYPE_TESTS = {
    "isBoolean": bool,
    "isInteger": int,
    "isReal": float,
    "isString": str,
    "isList": ListValue,
    "isClassAd": Context,
    "isAbstime": AbsoluteTime,
    "isReltime": RelativeTime,
}

# What C's `strtod` takes from the start of a string.
_LEADING_REAL = r"""(?aix) \s*+ (?:
    (?P<hex> [-+]? 0x (?:[\da-f]++\.?[\da-f]*+ | \.[\da-f]++) (?:p[-+]?\d++)? )
  | (?P<decimal> [-+]? (?: (?:\d++\.?\d*+ | \.\d++) (?:e[-+]?\d++)? | inf | nan ) ) )"""


def _declare_type_test(name: str, kind: type) -> None:
    builtin(name)(lambda value: type(value) is kind)


for _name, _kind in _TYPE_TESTS.items():
    _declare_type_test(_name, _kind)


@builtin("isUndefined")
def _is_undefined(value: Result) -> bool:
    return value is UNDEFINED


@builtin("isError")
def _is_error(value: Result) -> bool:
    return value is ERROR


@builtin("real")
def to_real(value: Result) -> float | Value:
    """Convert a value as `real()` does. A string gives the number that it starts with."""
    kind = type(value)
    if kind in NUMBERS:
        return float(value)
    if kind is str:
        return _leading_real(value)
    if kind is RelativeTime:
        return float(truncate(value))
    return float(value.seconds) if kind is AbsoluteTime else undefined_first(value)


def _leading_real(text: str) -> float | Value:
    found = re.match(_LEADING_REAL, text)
    if found is None:
        return ERROR
    try:
        return float.fromhex(found["hex"]) if found["hex"] else float(found["decimal"])
    except OverflowError:
        return -math.inf if found["hex"][0] == "-" else math.inf


@builtin("int")
def to_integer(value: Result) -> int | Value:
    """Convert a value as `int()` does, dropping any fraction."""
    if type(value) is int:
        return value
    real = to_real(value)
    return real if isinstance(real, Value) else truncate(real)


@builtin("bool")
def _to_boolean(value: Result) -> Result:
    if type(value) in NUMBERS:
        return bool(value)
    if type(value) is str:
        return {"true": True, "false": False}.get(value.lower(), UNDEFINED)
    return truncate(value) != 0 if type(value) is RelativeTime else undefined_first(value)


@builtin("string")
def to_string(context: Context, value: Result) -> str | Value:
    """Convert a value as `string()` does. A list or an ad is written out unevaluated."""
    if isinstance(value, str | Value):
        return value
    if type(value) is AbsoluteTime:
        return format_absolute_time(value)
    if type(value) is RelativeTime:
        return format_relative_time(truncate(value))
    if type(value) in NUMBERS:
        return unparse_value(value)
    try:
        text = unparse(_tree(value, context.run))
    except ClassAdException:
        return ERROR
    check_length(len(text))
    context.run.spend(len(text) // CHARACTERS_PER_STEP)
    return text


def _tree(value: Result, run: EvaluationRun) -> Node:
    """Return a list or ad as it was written, with nothing evaluated."""
    if type(value) is ListValue:
        return ListNode(tuple([_tree(item, run) for item in value.items]))
    if type(value) is Context:
        return record_of([(each.name, _tree(each.node, run)) for each in value.my.values()])
    node = value if isinstance(value, Node) else Literal(value)
    run.spend(node.size)
    return node
