"""Functions of lists."""

from collections.abc import Iterator

from negotiator.expr.functions.registry import builtin, undefined_first
from negotiator.expr.lexer import KEYWORD_OPERATORS
from negotiator.expr.limits import CHARACTERS_PER_STEP
from negotiator.expr.operators import BINARY, ORDERINGS, Operation
from negotiator.expr.runtime import Context, ListValue
from negotiator.expr.values import ERROR, NUMBERS, UNDEFINED, Result, Value, fold_case, to_bytes

_COMPARISONS = {
    **{symbol: BINARY[symbol] for symbol in ORDERINGS},
    **{word: BINARY[symbol] for word, symbol in KEYWORD_OPERATORS.items()},
}


@builtin("size")
def _size(value: Result) -> Result:
    if type(value) is ListValue:
        return len(value.items)
    if type(value) is Context:
        return len(value.my)
    return len(to_bytes(value)) if type(value) is str else undefined_first(value)


@builtin("member")
def _member(context: Context, wanted: Result, items: Result) -> Result:
    if type(wanted) is Value:
        return undefined_first(wanted, items)
    if type(wanted) is str and type(items) is ListValue and items.home is None:
        return fold_case(wanted) in items.folded_strings
    return _contains(context, items, "==", wanted)


@builtin("identicalMember")
def _identical_member(context: Context, wanted: Result, items: Result) -> Result:
    return _contains(context, items, "=?=", wanted)


def _contains(context: Context, items: Result, symbol: str, wanted: Result) -> Result:
    if type(items) is not ListValue or type(wanted) in (ListValue, Context):
        return undefined_first(items)
    return any(result is True for result in _compared(context, items, BINARY[symbol], wanted))


def _compared(
    context: Context, items: ListValue, compare: Operation, value: Result
) -> Iterator[Result]:
    if type(value) is str:
        context.run.spend(len(value) // CHARACTERS_PER_STEP * len(items.items))
    return (compare(item, value) for item in items.read(context))


def _numbers(context: Context, items: Result) -> list[Result] | Value:
    """Return the items that are defined, if all of those are numbers."""
    if type(items) is not ListValue:
        return undefined_first(items)
    numbers = []
    for item in items.read(context):
        if type(item) in NUMBERS:
            numbers.append(item)
        elif item is not UNDEFINED:
            return ERROR
    return numbers


def _total(numbers: list[Result]) -> Result:
    total = numbers[0] if numbers else 0
    for number in numbers[1:]:
        total = BINARY["+"](total, number)
    return total


@builtin("sum")
def _sum(context: Context, items: Result) -> Result:
    numbers = _numbers(context, items)
    return numbers if isinstance(numbers, Value) else _total(numbers)


@builtin("avg")
def _average(context: Context, items: Result) -> Result:
    numbers = _numbers(context, items)
    if isinstance(numbers, Value):
        return numbers
    return BINARY["/"](_total(numbers), float(len(numbers))) if numbers else 0


@builtin("min")
def _minimum(context: Context, items: Result) -> Result:
    return _extreme(_numbers(context, items), "<")


@builtin("max")
def _maximum(context: Context, items: Result) -> Result:
    return _extreme(_numbers(context, items), ">")


def _extreme(numbers: list[Result] | Value, symbol: str) -> Result:
    """Return the least number for `<`, or else the greatest. It is a real if any item is."""
    if isinstance(numbers, Value):
        return numbers
    if len(numbers) < 2:
        return numbers[0] if numbers else UNDEFINED
    kind = float if any(type(number) is float for number in numbers) else int
    return (min if symbol == "<" else max)(map(kind, numbers))


@builtin("anyCompare")
def _any_compare(context: Context, symbol: Result, items: Result, value: Result) -> Result:
    return _compare_items(context, symbol, items, value, decisive=True)


@builtin("allCompare")
def _all_compare(context: Context, symbol: Result, items: Result, value: Result) -> Result:
    return _compare_items(context, symbol, items, value, decisive=False)


def _compare_items(
    context: Context, symbol: Result, items: Result, value: Result, decisive: bool
) -> Result:
    """Compare each item with `value`, until one comparison gives `decisive`.

    As in HTCondor, the first comparison that is `undefined` makes either function false.
    """
    if type(symbol) is not str or symbol not in _COMPARISONS:
        return undefined_first(symbol)
    if type(items) is not ListValue:
        return undefined_first(items)
    for result in _compared(context, items, _COMPARISONS[symbol], value):
        if result is decisive or type(result) is Value:
            return False if result is UNDEFINED else result
    return not decisive
