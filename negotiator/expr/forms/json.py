"""The JSON form. A value that JSON lacks is the string `"\\/Expr(...)\\/"`, in the new syntax."""

import json
import math
import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache, partial
from typing import Any

from negotiator.expr.attribute import Attribute, Attributes
from negotiator.expr.classad import ClassAd
from negotiator.expr.errors import ClassAdException
from negotiator.expr.forms.stream import (
    REMEMBERED_ATTRIBUTES,
    Cursor,
    Incomplete,
    by_name,
    expression_attribute,
    read_lists,
)
from negotiator.expr.limits import MAX_NESTING
from negotiator.expr.nodes import ListNode, Literal, Node, Record
from negotiator.expr.parser import parse
from negotiator.expr.unparse import unparse
from negotiator.expr.values import UNDEFINED, Result, check_name

_PREFIX, _SUFFIX = "/Expr(", ")/"
_STRING = r'"(?>[^"\\]++|\\.)*+"'
_LONGEST_KEYWORD = len("-Infinity")


def read_json(chunks: Iterable[str], source: str) -> Iterator[ClassAd]:
    """Yield the ads of a text: objects, alone or in arrays."""
    scalar = lru_cache(REMEMBERED_ATTRIBUTES, typed=True)(_attribute)
    return read_lists(Cursor(chunks, source), partial(_read_ad, scalar), r"\{", r"\[", r"\]")


def _read_ad(scalar: Callable[[str, Any], Attribute], cursor: Cursor) -> Attributes:
    try:
        data, end = cursor.whole(_decode)
        attributes = {
            name.lower(): (_attribute if type(value) in (list, dict) else scalar)(name, value)
            for name, value in data.items()
        }
    except json.JSONDecodeError as error:
        raise cursor.error(f"not valid JSON: {error.msg.removesuffix(' at')}", error.pos) from None
    except RecursionError:
        raise cursor.error(f"the ad is nested deeper than the limit of {MAX_NESTING}") from None
    except ValueError:
        raise cursor.error("an integer does not fit in 64 bits") from None
    except ClassAdException as error:
        raise error if error.location else cursor.error(error.cause) from None
    attributes |= _strings_like_expressions(data, cursor.text[cursor.position : end])
    cursor.position = end
    return attributes


def _decode(text: str, position: int) -> tuple[dict[str, Any], int]:
    try:
        return json.JSONDecoder(strict=False).raw_decode(text, position)
    except json.JSONDecodeError as error:
        if error.msg.startswith("Unterminated") or len(text) - error.pos <= _LONGEST_KEYWORD:
            raise Incomplete from None
        raise


def _strings_like_expressions(data: dict[str, Any], text: str) -> Attributes:
    """Return the attributes that are plain strings, although they look like `/Expr(...)/`.

    HTCondor escapes the slashes of an expression only. A tool such as `jq` escapes none, so they
    can be told apart only in a text that has both spellings.
    """
    if '"' + _PREFIX not in text or '"\\' + _PREFIX not in text:
        return {}
    spelt = [each for each in re.findall(_STRING, text) if each.startswith('"' + _PREFIX)]
    plain = {json.loads(each, strict=False) for each in spelt}
    return {
        name.lower(): Attribute.of(name, value)
        for name, value in data.items()
        if type(value) is str and value in plain
    }


def _is_expression(value: object) -> bool:
    return type(value) is str and value.startswith(_PREFIX) and value.endswith(_SUFFIX)


def _attribute(name: str, value: Any) -> Attribute:
    check_name(name)
    if _is_expression(value):
        return expression_attribute(name, value[len(_PREFIX) : -len(_SUFFIX)])
    return Attribute.of(name, _with_expressions(value))


def _with_expressions(value: Any) -> Any:
    if type(value) is list:
        return [_with_expressions(item) for item in value]
    if type(value) is dict:
        return {name: _with_expressions(item) for name, item in value.items()}
    return parse(value[len(_PREFIX) : -len(_SUFFIX)]) if _is_expression(value) else value


def to_json(ad: ClassAd) -> dict[str, Any]:
    """Return an ad as data for `json.dumps`."""
    return {attribute.name: _attribute_data(attribute) for attribute in by_name(ad)}


class _Expression(str):
    """Marks the strings whose slashes `_format` must escape."""

    __slots__ = ()


def _attribute_data(attribute: Attribute) -> Any:
    try:
        value = attribute.literal()
    except ClassAdException:
        return _Expression(_PREFIX + attribute.text + _SUFFIX)
    return value if _is_native(value) else _data(attribute.node)


def _is_native(value: Result) -> bool:
    if type(value) is float:
        return math.isfinite(value)
    return type(value) in (bool, int, str) and not _is_expression(value)


def _data(node: Node) -> Any:
    match node:
        case Literal(value) if value is UNDEFINED:
            return None
        case Literal(value) if _is_native(value):
            return value
        case ListNode(items):
            return [_data(item) for item in items]
        case Record(fields):
            return {name: _data(value) for name, value in fields}
    return _Expression(_PREFIX + unparse(node) + _SUFFIX)


def _format(data: Any, margin: str) -> str:
    inner = margin + "  "
    if type(data) is dict:
        lines = [f"{inner}{_format(name, '')}: {_format(v, inner)}" for name, v in data.items()]
        return "{" + ",".join(lines) + margin + "}"
    if type(data) is list:
        return "[" + ",".join([inner + _format(item, inner) for item in data]) + margin + "]"
    # HTCondor misreads escaped letters, so only bytes that are not UTF-8 get an escape.
    text = json.dumps(data, ensure_ascii=False).encode("utf-8", "backslashreplace").decode()
    return f'"\\{text[1:-2]}\\/"' if type(data) is _Expression else text


def format_object(ad: ClassAd) -> str:
    """Return one ad as a JSON object."""
    return _format(to_json(ad), "\n")


def format_json(ads: Iterable[ClassAd]) -> str:
    """Return ads as `-json` prints them."""
    return "[\n" + ",\n".join([format_object(ad) + "\n" for ad in ads]) + "]\n"
