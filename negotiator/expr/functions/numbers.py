"""Rounding, powers and random numbers."""

import math
from collections.abc import Callable

from negotiator.expr.errors import Abort
from negotiator.expr.functions.conversions import to_real
from negotiator.expr.functions.registry import builtin
from negotiator.expr.operators import quotient
from negotiator.expr.runtime import Context, ListValue
from negotiator.expr.values import ERROR, INT_MIN, Result, Value, narrow, truncate, wrap_integer

_NEGLIGIBLE_STEP = 1e-8


def _rounded(value: Result, rounding: Callable[[float], int]) -> Result:
    if type(value) is int:
        return value
    real = to_real(value)
    if isinstance(real, Value):
        return ERROR
    return truncate(rounding(real)) if math.isfinite(real) else INT_MIN


@builtin("floor")
def _floor(value: Result) -> Result:
    return _rounded(value, math.floor)


@builtin("ceiling", "ceil")
def _ceiling(value: Result) -> Result:
    return _rounded(value, math.ceil)


@builtin("round")
def _round(value: Result) -> Result:
    return _rounded(value, round)


@builtin("pow")
def _power(base: Result, exponent: Result) -> Result:
    real_base, real_exponent = to_real(base), to_real(exponent)
    if isinstance(real_base, Value) or isinstance(real_exponent, Value):
        return ERROR
    power = _real_power(real_base, real_exponent)
    if type(base) is int and type(exponent) is int and exponent >= 0:
        return truncate(power + 0.5)  # HTCondor's rounding: `pow(-2, 3)` is -7.
    return power


def _real_power(base: float, exponent: float) -> float:
    """C's `pow`, which gives infinity or NaN where Python's raises."""
    try:
        return math.pow(base, exponent)
    except (OverflowError, ValueError):
        if base < 0 and not exponent.is_integer():
            return math.nan
        return math.copysign(math.inf, base) if exponent % 2 == 1 else math.inf


@builtin("quantize")
def _quantize(context: Context, value: Result, steps: Result) -> Result:
    """Return the first step that is large enough, or else round up to a multiple of the last."""
    real = to_real(value)
    if isinstance(real, Value):
        return ERROR
    is_list = type(steps) is ListValue
    step: Result = 0.0
    size: float | Value = 0.0
    for step in steps.read(context) if is_list else [steps]:
        size = to_real(step)
        if isinstance(size, Value):
            return ERROR
        if is_list and size >= real:
            return step
    if isinstance(size, Value) or abs(size) <= _NEGLIGIBLE_STEP:
        return value
    if type(value) is int and type(step) is int:
        return wrap_integer(quotient(wrap_integer(value + step - 1), step) * step)
    count = real / size
    return (math.copysign(math.ceil(count), count) if math.isfinite(count) else count) * size


@builtin("random")
def _random(context: Context, bound: Result = 1.0) -> Result:
    if type(bound) not in (int, float):
        return ERROR
    bound = narrow(bound) if type(bound) is int else bound
    if bound <= 0:
        raise Abort("random() needs a bound above zero")
    rng = context.run.rng
    return rng.randrange(bound) if type(bound) is int else bound * rng.random()
