"""The XML form: `<classads><c><a n="Name"><i>1</i></a></c></classads>`.

Only the text of one ad at a time goes to the XML parser, so no entity can be declared.
"""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache, partial
from typing import TYPE_CHECKING

from negotiator.expr.attribute import Attribute, Attributes, cached_if_short, to_node
from negotiator.expr.classad import ClassAd
from negotiator.expr.errors import ClassAdException
from negotiator.expr.forms.stream import (
    FILLER,
    REMEMBERED_ATTRIBUTES,
    Cursor,
    Incomplete,
    by_name,
    expression_attribute,
    read_lists,
)
from negotiator.expr.lexer import unescape
from negotiator.expr.limits import MAX_NESTING
from negotiator.expr.nodes import ListNode, Literal, Node, Record
from negotiator.expr.parser import parse
from negotiator.expr.times import format_absolute_time, parse_absolute_time, parse_relative_time
from negotiator.expr.unparse import escape_string, unparse
from negotiator.expr.values import ERROR, UNDEFINED, AbsoluteTime, Result

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

_HEADER = '<?xml version="1.0"?>\n<!DOCTYPE classads SYSTEM "classads.dtd">\n<classads>\n'
_PROLOG = rf"(?><[?!][^<>]*+>{FILLER})*+"
_INDENT = "    "
_BOOLEANS = {"t": True, "true": True, "f": False, "false": False}
_SCALARS: dict[str, Callable[[str], Result]] = {
    "i": int,
    "r": float,
    "s": unescape,
    "b": lambda text: _BOOLEANS[text.lower()],
    "un": lambda text: UNDEFINED,
    "er": lambda text: ERROR,
    "at": parse_absolute_time,
    "rt": parse_relative_time,
    "e": parse,
}


def read_xml(chunks: Iterable[str], source: str) -> Iterator[ClassAd]:
    """Yield the ads of one or more documents."""
    read_ad = partial(_read_ad, lru_cache(REMEMBERED_ATTRIBUTES)(_scalar_attribute))
    opening, closing = rf"{_PROLOG}<classads\b[^<>]*+>", rf"{_PROLOG}</classads\s*>"
    return read_lists(Cursor(chunks, source), read_ad, rf"{_PROLOG}<c\s*/?>", opening, closing)


def _read_ad(scalar: Callable[[str, str, str], Attribute], cursor: Cursor) -> Attributes:
    from xml.etree import ElementTree
    from xml.parsers.expat import ErrorString

    cursor.take(_PROLOG)
    end = cursor.whole(_end_of_ad)
    attributes = {}
    try:
        for name, value in _fields(ElementTree.fromstring(cursor.text[cursor.position : end])):
            if value.tag in _SCALARS:
                attributes[name.lower()] = scalar(name, value.tag, _content(value))
            else:
                attributes[name.lower()] = Attribute.of(name, _value(value))
    except ElementTree.ParseError as error:
        cause = f"not valid XML: {ErrorString(error.code)}"
        raise cursor.error(cause, lines=error.position[0] - 1) from None
    except UnicodeEncodeError as error:
        raise cursor.error("the file is not UTF-8 text", cursor.position + error.start) from None
    except RecursionError:
        raise cursor.error(f"the ad is nested deeper than the limit of {MAX_NESTING}") from None
    except ClassAdException as error:
        raise cursor.error(f"{error.cause}, in the ad that starts here") from None
    cursor.position = end
    return attributes


def _end_of_ad(text: str, position: int) -> int:
    depth = 0
    for tag in re.compile(r"<(/?)c\s*(/?)>").finditer(text, position):
        depth += -1 if tag[1] else not tag[2]
        if depth == 0:
            return tag.end()
    raise Incomplete


def _fields(ad: Element) -> Iterator[tuple[str, Element]]:
    for field in ad:
        name = field.get("n")
        if field.tag != "a" or not name or len(field) != 1:
            raise ClassAdException(f'expected <a n="Name"> with one value at {name or field.tag}')
        yield name, field[0]


def _content(element: Element) -> str:
    return element.get("v", element.text or "")


def _scalar_attribute(name: str, tag: str, text: str) -> Attribute:
    return (
        expression_attribute(name, text) if tag == "e" else Attribute.of(name, _scalar(tag, text))
    )


def _scalar(tag: str, text: str) -> Result:
    try:
        return _SCALARS[tag](text)
    except (KeyError, ValueError):
        raise ClassAdException(f"<{tag}> cannot hold {text[:40]!r}") from None


def _value(element: Element) -> Node:
    if element.tag == "c":
        return to_node({name: _value(value) for name, value in _fields(element)})
    if element.tag == "l":
        return to_node([_value(item) for item in element])
    return to_node(_scalar(element.tag, _content(element)))


def format_xml(ads: Iterable[ClassAd]) -> str:
    """Return ads as `-xml` prints them."""
    records = [f"<c>{''.join(map(_own_field, by_name(ad)))}\n</c>\n" for ad in ads]
    return _HEADER + "".join(records) + "\n</classads>\n"


@cached_if_short
def _own_field(attribute: Attribute) -> str:
    return _field(attribute.name, _format_attribute(attribute), "\n")


def _field(name: str, value: str, margin: str) -> str:
    from html import escape

    return f'{margin}{_INDENT}<a n="{escape(name)}">{value}</a>'


def _format_attribute(attribute: Attribute) -> str:
    try:
        return _format(attribute.node, "\n" + _INDENT)
    except ClassAdException:
        return _element("e", attribute.text)


def _format(node: Node, margin: str) -> str:
    match node:
        case Literal(value):
            return _format_scalar(value)
        case ListNode(items):
            return f"<l>{''.join([_format(item, margin) for item in items])}</l>"
        case Record(fields):
            lines = [_field(name, _format(v, margin + _INDENT), margin) for name, v in fields]
            return f"<c>{''.join(lines)}{margin}</c>"
    return _element("e", unparse(node))


def _format_scalar(value: Result) -> str:
    match value:
        case bool():
            return f'<b v="{"t" if value else "f"}"/>'
        case int():
            return _element("i", str(value))
        case float():
            return _element("r", "NaN" if math.isnan(value) else f"{value:.15E}")
        case str():
            return _element("s", escape_string(value))
        case AbsoluteTime():
            return _element("at", format_absolute_time(value))
    return "<un/>" if value is UNDEFINED else "<er/>"


def _element(tag: str, text: str) -> str:
    from html import escape

    return f"<{tag}>{escape(text, quote=False)}</{tag}>"
