"""What the operators do to values.

Except for `=?=`, `=!=` and the logical ones, an operator is strict: `error` in an operand gives
`error`, and failing that `undefined` gives `undefined`.
"""

import math
import operator
from collections.abc import Callable
from typing import TypeAlias

from negotiator.expr.runtime import Context, ListValue
from negotiator.expr.values import (
    ERROR,
    INT_MAX,
    NUMBERS,
    UNDEFINED,
    AbsoluteTime,
    RelativeTime,
    Result,
    Value,
    narrow,
    to_bytes,
    truncate,
    wrap_integer,
)

Operation: TypeAlias = Callable[[Result, Result], Result]

ORDERINGS: dict[str, Operation] = {
    "<": operator.lt,
    "<=": operator.le,
    "==": operator.eq,
    "!=": operator.ne,
    ">=": operator.ge,
    ">": operator.gt,
}


def truth(value: Result) -> bool | Value:
    """Return what a value means to `&&`, `||`, `!` and `? :`."""
    if type(value) in NUMBERS:
        return bool(value)
    return UNDEFINED if value is UNDEFINED else ERROR


def _undefined_or_error(left: Result, right: Result) -> Value:
    """Return the value of a strict operator for operands that it has no rule for."""
    undefined = left is UNDEFINED or right is UNDEFINED
    return UNDEFINED if undefined and left is not ERROR and right is not ERROR else ERROR


def _comparison(holds: Operation) -> Operation:
    def compare(left: Result, right: Result) -> Result:
        kind, other = type(left), type(right)
        if kind is not other:
            if kind in NUMBERS and other in NUMBERS:
                return holds(float(left), float(right))
        elif kind is str:
            return holds(to_bytes(left).lower(), to_bytes(right).lower())
        elif kind in NUMBERS or kind is RelativeTime:
            return holds(left, right)
        elif kind is AbsoluteTime:
            return holds(left.seconds, right.seconds)
        return _undefined_or_error(left, right)

    return compare


def _identical(left: Result, right: Result) -> Result:
    kind = type(left)
    if kind is not type(right):
        return False
    return ERROR if kind is ListValue or kind is Context else left == right


def _not_identical(left: Result, right: Result) -> Result:
    return logical_not(_identical(left, right))


def quotient(left: int, right: int) -> int:
    """Divide as C does, rounding towards zero."""
    whole = abs(left) // abs(right)
    return whole if (left < 0) == (right < 0) else -whole


def _divide_integers(left: int, right: int) -> Result:
    return min(quotient(left, right), INT_MAX) if right else ERROR


def _remainder(left: int, right: int) -> Result:
    return left - right * quotient(left, right) if right else ERROR


def divide_reals(left: float, right: float) -> float:
    """Divide as IEEE 754 does, without refusing a zero."""
    return left / right if right else left * math.copysign(math.inf, right)


_A, _R = AbsoluteTime, RelativeTime
_TIME_RULES: dict[tuple[type, str, type], Operation] = {
    (_A, "+", _R): lambda a, r: _A(wrap_integer(a.seconds + truncate(r)), a.offset),
    (_R, "+", _A): lambda r, a: _A(wrap_integer(a.seconds + truncate(r)), a.offset),
    (_A, "-", _R): lambda a, r: _A(wrap_integer(a.seconds - truncate(r)), a.offset),
    (_A, "-", _A): lambda a, b: _R(a.seconds - b.seconds),
    (_R, "+", _R): lambda r, s: _R(r + s),
    (_R, "-", _R): lambda r, s: _R(r - s),
    **{(_R, "*", number): lambda r, n: _R(r * n) for number in (int, float)},
    **{(number, "*", _R): lambda n, r: _R(n * r) for number in (int, float)},
    **{(_R, "/", number): lambda r, n: _R(divide_reals(r, n)) for number in (int, float)},
}


def _arithmetic(symbol: str, on_integers: Operation, on_reals: Operation) -> Operation:
    def calculate(left: Result, right: Result) -> Result:
        kind, other = type(left), type(right)
        if kind not in NUMBERS or other not in NUMBERS:
            return _TIME_RULES.get((kind, symbol, other), _undefined_or_error)(left, right)
        if kind is float or other is float:
            # HTCondor takes plus infinity for an overflow, but lets minus infinity and NaN pass.
            real = on_reals(float(left), float(right))
            return ERROR if real == math.inf else real
        whole = on_integers(left, right)
        return whole if whole is ERROR else wrap_integer(whole)

    return calculate


def _bitwise(on_integers: Operation) -> Operation:
    def combine(left: Result, right: Result) -> Result:
        if type(left) is int and type(right) is int:
            return wrap_integer(on_integers(left, right))
        return _undefined_or_error(left, right)

    return combine


# The processor uses only the low six bits of a shift's count.
def _shift_left(number: int, count: int) -> int:
    return number << (count & 63)


def _shift_right(number: int, count: int) -> int:
    return number >> (count & 63 if number >= 0 else min(max(count, 0), 64))


def _shift_right_unsigned(number: int, count: int) -> int:
    if number >= 0:
        return number >> (count & 63)
    return (number >> 1 & INT_MAX) >> (count - 1 & 63)


BINARY: dict[str, Operation] = {
    **{symbol: _comparison(holds) for symbol, holds in ORDERINGS.items()},
    "=?=": _identical,
    "=!=": _not_identical,
    "+": _arithmetic("+", operator.add, operator.add),
    "-": _arithmetic("-", operator.sub, operator.sub),
    "*": _arithmetic("*", operator.mul, operator.mul),
    "/": _arithmetic("/", _divide_integers, divide_reals),
    "%": _arithmetic("%", _remainder, lambda left, right: ERROR),
    "&": _bitwise(operator.and_),
    "|": _bitwise(operator.or_),
    "^": _bitwise(operator.xor),
    "<<": _bitwise(_shift_left),
    ">>": _bitwise(_shift_right),
    ">>>": _bitwise(_shift_right_unsigned),
}


def logical_not(value: Result) -> Result:
    """Return `!value`. `undefined` stays so, and what is not a boolean or number is `error`."""
    return not value if type(value) in NUMBERS else truth(value)


def _plus(value: Result) -> Result:
    return value if type(value) in (int, float, RelativeTime) else _undefined_or_error(value, value)


def _minus(value: Result) -> Result:
    if type(value) is int:
        return wrap_integer(-value)
    return type(value)(-value) if isinstance(value, float) else _undefined_or_error(value, value)


def _complement(value: Result) -> Result:
    return ~value if type(value) is int else _undefined_or_error(value, value)


UNARY: dict[str, Callable[[Result], Result]] = {
    "+": _plus,
    "-": _minus,
    "!": logical_not,
    "~": _complement,
}


def subscript(base: Result, index: Result) -> Result:
    """Return `base[index]`."""
    if type(base) is ListValue and type(index) is int:
        index = narrow(index)
        return base.item(index) if 0 <= index < len(base.items) else ERROR
    if type(base) is Context and type(index) is str:
        return base.own(index.lower())
    return _undefined_or_error(base, index)


def select(base: Result, name: str, context: Context) -> Result:
    """Return `base.name`. For a list, that is the list of `item.name` for each item."""
    if type(base) is Context:
        return base.resolve(name)
    if type(base) is ListValue:
        context.run.descend()
        selected = [select(item, name, context) for item in base.read(context)]
        context.run.depth -= 1
        return ListValue(selected)
    return _undefined_or_error(base, base)
