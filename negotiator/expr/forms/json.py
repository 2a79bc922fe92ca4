"""The JSON form. A value that JSON lacks is the string `"\\/Expr(...)\\/"`, in the new syntax."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from sys import intern
from typing import Any

from negotiator.expr.attribute import Attribute, Attributes
from negotiator.expr.classad import ClassAd
from negotiator.expr.errors import ClassAdException
from negotiator.expr.forms.stream import (
    REMEMBERED_ATTRIBUTES,
    Cursor,
    Incomplete,
    expression_attribute,
    read_lists,
)
from negotiator.expr.limits import MAX_NESTING
from negotiator.expr.parser import parse
from negotiator.expr.unparse_json import PREFIX, SUFFIX, is_expression, json_data, json_object
from negotiator.expr.values import check_name

_STRING = r'"(?>[^"\\]++|\\.)*+"'
_LONGEST_KEYWORD = len("-Infinity")
_DECODER = json.JSONDecoder(strict=False)
#: How HTCondor opens an ad, parts its members and closes it.
_OPENING, _BETWEEN, _CLOSING = '{\n  "', ',\n  "', "\n}"
_LONGEST_LAID_OUT_AD = 2**16
#: A member whose value is written just the same in the old syntax.
_SAME_AS_OLD = re.compile(
    r'(?a)(\w++)": (?:([1-9][0-9]{0,17}+)|("(?!/Expr\()[ !#-\[\]-~]{0,1000}+")|(true|false))'
)


class MemberTable(dict[str, tuple[str, Attribute]]):
    """Maps a member, less its first quote, to its attribute's lower-case name and the attribute.

    A text that is not one member, or whose meaning rests on the rest of its ad, is a ValueError.
    """

    def __init__(self, most_members: int = REMEMBERED_ATTRIBUTES) -> None:
        self._most_members = most_members

    def __missing__(self, member: str) -> tuple[str, Attribute]:
        if found := _SAME_AS_OLD.fullmatch(member):
            name, number, string, flag = found.groups()
            attribute = Attribute(intern(name), number or string or flag)
            attribute.constant = (
                int(number) if number else string[1:-1] if string else flag == "true"
            )
        elif '"' + PREFIX in member:
            raise ValueError(member)
        else:
            ((name, value),) = _DECODER.decode('{"' + member + "}").items()
            attribute = _attribute(name, value)
        if len(self) >= self._most_members:
            self.clear()
        entry = self[member] = (intern(attribute.name.lower()), attribute)
        return entry


def read_json(
    chunks: Iterable[str], source: str, line: int = 1, table: MemberTable | None = None
) -> Iterator[ClassAd]:
    """Yield the ads of a text that starts on the given line: objects, alone or in arrays."""
    members = MemberTable() if table is None else table
    scalar = lru_cache(REMEMBERED_ATTRIBUTES, typed=True)(_attribute)

    def read_ad(cursor: Cursor) -> Attributes:
        return _read_laid_out(members, cursor) or _read_ad(scalar, cursor)

    return read_lists(Cursor(chunks, source, line), read_ad, r"\{", r"\[", r"\]")


def _read_laid_out(table: MemberTable, cursor: Cursor) -> Attributes | None:
    """Read an ad that is laid out as HTCondor does it, decoding only the members that are new.

    Any other ad, and one with a mistake, is left where it is.
    """
    text, start = cursor.text, cursor.position
    if not text.startswith(_OPENING, start):
        return None
    if (end := text.find(_CLOSING, start, start + _LONGEST_LAID_OUT_AD)) < 0:
        return None
    members = text[start + len(_OPENING) : end].split(_BETWEEN)
    try:
        attributes = dict(map(table.__getitem__, members))
    except (ValueError, RecursionError, ClassAdException):
        return None
    if len(attributes) < len(members):
        return None
    cursor.position = end + len(_CLOSING)
    return attributes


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
        return _DECODER.raw_decode(text, position)
    except json.JSONDecodeError as error:
        if error.msg.startswith("Unterminated") or len(text) - error.pos <= _LONGEST_KEYWORD:
            raise Incomplete from None
        raise


def _strings_like_expressions(data: dict[str, Any], text: str) -> Attributes:
    """Return the attributes that are plain strings, although they look like `/Expr(...)/`.

    HTCondor escapes the slashes of an expression only. A tool such as `jq` escapes none, so they
    can be told apart only in a text that has both spellings.
    """
    if '"' + PREFIX not in text or '"\\' + PREFIX not in text:
        return {}
    spelt = [each for each in re.findall(_STRING, text) if each.startswith('"' + PREFIX)]
    plain = {json.loads(each, strict=False) for each in spelt}
    return {
        name.lower(): Attribute.of(name, value)
        for name, value in data.items()
        if type(value) is str and value in plain
    }


def _attribute(name: str, value: Any) -> Attribute:
    check_name(name)
    if is_expression(value):
        return expression_attribute(name, value[len(PREFIX) : -len(SUFFIX)])
    return Attribute.of(name, _with_expressions(value))


def _with_expressions(value: Any) -> Any:
    if type(value) is list:
        return [_with_expressions(item) for item in value]
    if type(value) is dict:
        return {name: _with_expressions(item) for name, item in value.items()}
    return parse(value[len(PREFIX) : -len(SUFFIX)]) if is_expression(value) else value


def to_json(ad: ClassAd) -> dict[str, Any]:
    """Return an ad as data for `json.dumps`."""
    return json_data(ad.attributes)


def format_json(ads: Iterable[ClassAd]) -> str:
    """Return ads as `-json` prints them."""
    return "[\n" + ",\n".join([json_object(ad.attributes) + "\n" for ad in ads]) + "]\n"
