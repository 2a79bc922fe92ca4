"""Functions of strings. Positions count bytes, and only ASCII letters have a case."""

import re
from collections.abc import Iterable

from negotiator.expr.functions.conversions import to_string
from negotiator.expr.functions.registry import (
    all_strings,
    builtin,
    check_length,
    new_list,
    undefined_first,
)
from negotiator.expr.runtime import Context, ListValue
from negotiator.expr.values import (
    ERROR,
    UNDEFINED,
    Result,
    Value,
    fold_case,
    from_bytes,
    narrow,
    to_bytes,
)


def _joined(separator: str, pieces: list[str]) -> str:
    check_length(sum(map(len, pieces)) + len(separator) * (len(pieces) - 1))
    text = separator.join(pieces)
    # Pieces that were cut inside a character may make a whole one again.
    return text if text.isascii() else from_bytes(to_bytes(text))


@builtin("strcat")
def _concatenate(context: Context, *values: Result) -> Result:
    pieces = []
    for value in values:
        piece = to_string(context, value)
        if isinstance(piece, Value):
            return piece
        pieces.append(piece)
    return _joined("", pieces)


@builtin("join")
def _join(context: Context, *values: Result) -> Result:
    """`join(separator, value, ...)`, `join(separator, list)` or `join(list)`."""
    items: Iterable[Result] = values[1:]
    separator = values[0] if values else ""
    if len(values) in (1, 2) and type(values[-1]) is ListValue:
        items = values[-1].read(context)
        separator = values[0] if len(values) == 2 else ""
    texts = [to_string(context, value) for value in (separator, *items)]
    if ERROR in texts:
        return ERROR
    pieces = [text for text in texts[1:] if isinstance(text, str)]
    if not pieces and UNDEFINED in texts:
        return UNDEFINED
    # HTCondor writes no separator until it has written something else.
    first = next((index for index, piece in enumerate(pieces) if piece), len(pieces))
    return _joined(texts[0] if isinstance(texts[0], str) else "", pieces[first:])


@builtin("toLower")
def _to_lower(context: Context, value: Result) -> Result:
    text = to_string(context, value)
    return text if isinstance(text, Value) else fold_case(text)


@builtin("toUpper")
def _to_upper(context: Context, value: Result) -> Result:
    text = to_string(context, value)
    return text if isinstance(text, Value) else from_bytes(to_bytes(text).upper())


@builtin("substr")
def _substring(text: Result, offset: Result, length: Result = 2**31 - 1) -> Result:
    """Return part of a string, by bytes.

    A negative offset counts from the end, and a negative length leaves that much off it.
    """
    if type(text) is not str or type(offset) is not int or type(length) is not int:
        return undefined_first(text, offset, length)
    return from_bytes(to_bytes(text)[narrow(offset) :][: narrow(length)])


def as_byte_strings(context: Context, *values: Result) -> list[bytes] | Value:
    """Convert each value to a string, for comparing."""
    texts = [to_string(context, value) for value in values]
    converted = [to_bytes(text) for text in texts if isinstance(text, str)]
    return converted if len(converted) == len(texts) else undefined_first(*texts)


def _order(first: bytes, second: bytes) -> int:
    return (first > second) - (first < second)


@builtin("strcmp")
def _compare(context: Context, first: Result, second: Result) -> Result:
    texts = as_byte_strings(context, first, second)
    return texts if isinstance(texts, Value) else _order(*texts)


@builtin("stricmp")
def _compare_without_case(context: Context, first: Result, second: Result) -> Result:
    texts = as_byte_strings(context, first, second)
    return texts if isinstance(texts, Value) else _order(*[text.lower() for text in texts])


@builtin("split")
def _split(context: Context, text: Result, separators: Result = ", \t") -> Result:
    """Return the list of the pieces between separators.

    Separators in a row count as one, unless the same one, not a blank, comes again.
    """
    if not all_strings(text, separators):
        return ERROR
    data = to_bytes(text)
    parts = re.split(b"(%b)" % any_of(separators), data) if separators else [data]
    context.run.spend(len(parts) // 2)
    items, last_mark = [], b""
    for item, separator in zip(parts[::2], [*parts[1::2], None], strict=True):
        if item or separator == last_mark:
            items.append(from_bytes(item))
        if separator and not separator.isspace():
            last_mark = separator
    return new_list(items)


def any_of(characters: str) -> bytes:
    """Return the pattern for any one byte of a string that is not empty."""
    return b"[%b]" % re.escape(bytes(sorted(set(to_bytes(characters)))))


@builtin("splitUserName")
def _split_user_name(name: Result) -> Result:
    return ListValue(name.partition("@")[::2]) if type(name) is str else ERROR


@builtin("splitSlotName")
def _split_slot_name(name: Result) -> Result:
    if type(name) is not str:
        return ERROR
    return ListValue(name.partition("@")[::2] if "@" in name else ("", name))


@builtin("userHome")
def _user_home(user: Result, default: Result = "") -> Result:
    """Return the default, as HTCondor does unless `CLASSAD_ENABLE_USER_HOME` is set."""
    if type(default) is str and default:
        return default
    return UNDEFINED if type(user) is str else undefined_first(user)
