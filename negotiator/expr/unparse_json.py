"""An ad's attributes as JSON. A value that JSON lacks is the string `"\\/Expr(...)\\/"`."""

import json
import math
from typing import Any

from negotiator.expr.attribute import Attribute, Attributes, cached_if_short
from negotiator.expr.errors import ClassAdException
from negotiator.expr.nodes import ListNode, Literal, Node, Record
from negotiator.expr.unparse import unparse
from negotiator.expr.values import UNDEFINED, Result

PREFIX, SUFFIX = "/Expr(", ")/"
_ENCODER = json.JSONEncoder(ensure_ascii=False)


def json_data(attributes: Attributes) -> dict[str, Any]:
    """Return attributes as data for `json.dumps`, sorted by name as HTCondor's tools sort them."""
    return {attributes[key].name: _attribute_data(attributes[key]) for key in sorted(attributes)}


def json_object(attributes: Attributes) -> str:
    """Return attributes as the text of a JSON object, with one on each line."""
    return "{" + ",".join([_own_member(attributes[key]) for key in sorted(attributes)]) + "\n}"


@cached_if_short
def _own_member(attribute: Attribute) -> str:
    return _member(attribute.name, _attribute_data(attribute), "\n  ")


def _member(name: str, data: Any, margin: str) -> str:
    return f"{margin}{_format(name, '')}: {_format(data, margin)}"


def is_expression(value: object) -> bool:
    """Return whether a JSON value is a string that stands for an expression."""
    return type(value) is str and value.startswith(PREFIX) and value.endswith(SUFFIX)


class _Expression(str):
    """Marks the strings whose slashes `_format` must escape."""

    __slots__ = ()


def _attribute_data(attribute: Attribute) -> Any:
    try:
        value = attribute.literal()
    except ClassAdException:
        return _Expression(PREFIX + attribute.text + SUFFIX)
    return value if _is_native(value) else _data(attribute.node)


def _is_native(value: Result) -> bool:
    if type(value) is float:
        return math.isfinite(value)
    return type(value) in (bool, int, str) and not is_expression(value)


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
    return _Expression(PREFIX + unparse(node) + SUFFIX)


def _format(data: Any, margin: str) -> str:
    inner = margin + "  "
    if type(data) is dict:
        lines = [_member(name, value, inner) for name, value in data.items()]
        return "{" + ",".join(lines) + margin + "}"
    if type(data) is list:
        return "[" + ",".join([inner + _format(item, inner) for item in data]) + margin + "]"
    # HTCondor misreads escaped letters, so only bytes that are not UTF-8 get an escape.
    text = _ENCODER.encode(data).encode("utf-8", "backslashreplace").decode()
    return f'"\\{text[1:-2]}\\/"' if type(data) is _Expression else text
