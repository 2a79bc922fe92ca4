"""Functions of strings that hold lists, such as `"a, b, c"`."""

import re
from collections.abc import Callable
from functools import lru_cache

from negotiator.expr.functions.conversions import to_real
from negotiator.expr.functions.registry import all_strings, builtin, error_first
from negotiator.expr.functions.strings import any_of
from negotiator.expr.runtime import Context
from negotiator.expr.values import ERROR, UNDEFINED, Result, Value, from_bytes, to_bytes, truncate

DELIMITERS = ", "
_MEMBER_DELIMITERS = ", \t\r\n"
_CACHED_LISTS = 128

# HTCondor starts its search from these limits of a C float, so no maximum is negative.
_LARGEST_FLOAT = 3.4028234663852886e38
_SMALLEST_FLOAT = 2.0**-126


def _pieces(text: str, delimiters: str) -> list[bytes]:
    data = to_bytes(text)
    return re.split(any_of(delimiters), data) if delimiters else [data]


def _entries(text: str, delimiters: str) -> list[bytes]:
    return [entry for piece in _pieces(text, delimiters) if (entry := piece.strip())]


def entries(context: Context, text: str, delimiters: str) -> list[bytes]:
    """Return a list's entries without the blanks around them, leaving out empty ones."""
    _charge(context, text)
    return _entries(text, delimiters)


def _charge(context: Context, *texts: str) -> None:
    context.run.spend(sum(map(len, texts)) // 8)


@lru_cache(_CACHED_LISTS)
def _entry_set(text: str, delimiters: str, fold: Callable[[bytes], bytes]) -> frozenset[bytes]:
    """Return a list's entries as a set, cached since one list is searched for every slot."""
    return frozenset(map(fold, _entries(text, delimiters)))


@builtin("stringListSize")
def _size(context: Context, text: Result, delimiters: Result = DELIMITERS) -> Result:
    return len(entries(context, text, delimiters)) if all_strings(text, delimiters) else ERROR


def _declare_summary(name: str, summarize: Callable[[list[float]], float], empty: Result) -> None:
    @builtin(name)
    def summary(context: Context, text: Result, delimiters: Result = DELIMITERS) -> Result:
        if not all_strings(text, delimiters):
            return ERROR
        words = entries(context, text, delimiters)
        context.run.spend(len(words))
        values = [to_real(from_bytes(word)) for word in words]
        numbers = [value for value in values if not isinstance(value, Value)]
        if len(numbers) < len(words):
            return ERROR
        if not numbers:
            return empty
        result = summarize(numbers)
        return result if b"".join(words).strip(b"+-0123456789") else truncate(result)


def _add_in_order(numbers: list[float]) -> float:
    """Add from left to right, rounding after each step as C does and `sum` does not."""
    total = 0.0
    for number in numbers:
        total += number
    return total


_declare_summary("stringListSum", _add_in_order, 0.0)
_declare_summary("stringListAvg", lambda numbers: _add_in_order(numbers) / len(numbers), 0.0)
_declare_summary("stringListMin", lambda numbers: min(_LARGEST_FLOAT, *numbers), UNDEFINED)
_declare_summary("stringListMax", lambda numbers: max(_SMALLEST_FLOAT, *numbers), UNDEFINED)


def _declare_search(name: str, *, subset: bool, fold: Callable[[bytes], bytes]) -> None:
    @builtin(name)
    def search(
        context: Context, wanted: Result, text: Result, delimiters: Result = UNDEFINED
    ) -> Result:
        for each in (wanted, text, delimiters):
            if type(each) is not str and each is not UNDEFINED:
                return ERROR
        if wanted is UNDEFINED and text is UNDEFINED:
            return UNDEFINED
        delimiters = _MEMBER_DELIMITERS if delimiters is UNDEFINED else delimiters
        text, wanted = text or "", wanted or ""
        context.run.spend((len(text) + len(wanted)) // 8)
        present = _entry_set(text, delimiters, fold)
        if not subset:
            return fold(to_bytes(wanted)) in present
        if not wanted:
            return True
        needed = _entry_set(wanted, delimiters, fold)
        return bool(needed) and needed <= present


_declare_search("stringListMember", subset=False, fold=bytes)
_declare_search("stringListIMember", subset=False, fold=bytes.lower)
_declare_search("stringListSubsetMatch", subset=True, fold=bytes)
_declare_search("stringListISubsetMatch", subset=True, fold=bytes.lower)


@builtin("stringListsIntersect")
def _intersect(context: Context, first: Result, second: Result, delimiters: Result = "") -> Result:
    """Return whether two lists share an entry. Here the blanks around an entry count."""
    if not all_strings(first, second, delimiters):
        return error_first(first, second, delimiters)
    _charge(context, first, second)
    one, other = [set(_pieces(text, delimiters or DELIMITERS)) for text in (first, second)]
    return any(one & other)
