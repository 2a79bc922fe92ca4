"""One named expression of an ad."""

import math
from collections.abc import Callable, Mapping
from datetime import datetime, timedelta
from functools import lru_cache
from typing import Any, TypeAlias

from negotiator.expr.errors import ClassAdException
from negotiator.expr.lexer import escaped_string, simple_literal
from negotiator.expr.limits import MAX_NESTING, SHALLOW, reserve_stack
from negotiator.expr.nodes import ListNode, Literal, Node, record_of
from negotiator.expr.parser import parse
from negotiator.expr.unparse import unparse, unparse_value
from negotiator.expr.values import (
    INT_MAX,
    INT_MIN,
    UNDEFINED,
    AbsoluteTime,
    Result,
    Value,
    check_name,
    check_text,
    from_bytes,
)

LONGEST_FREE_STRING = 1024
_REMEMBERED_TEXTS = 4096


class Attribute:
    """A name and the text of its value, in the old syntax. Never changed, so ads share them.

    Equal text means equal meaning. The text is parsed when it is first needed.
    """

    __slots__ = ("_node", "constant", "formula", "name", "text")

    def __init__(self, name: str, text: str) -> None:
        self.name = name
        self.text = text
        self.constant: Result | None = None
        """The value, once it is known to be a short literal. Reading it costs no steps."""
        self.formula: Node | None = None
        """The tree, once it is known to be anything else."""
        self._node: Node | None = None

    @classmethod
    def of(cls, name: str, value: object) -> "Attribute":
        """Make an attribute from a node or a Python value. A `str` is a string, never code."""
        if type(value) is int and INT_MIN <= value <= INT_MAX:
            attribute = cls(name, str(value))
            attribute.constant = value
        elif type(value) is float or type(value) is bool:
            attribute = cls(name, unparse_value(value, old=True))
            attribute.constant = value
        elif (constant := _scalar(value)) is None:
            node = to_node(value)
            attribute = cls(name, unparse(node, old=True))
            attribute._learn_tree(node)
        else:
            attribute = cls(name, unparse_value(constant, old=True))
            attribute._learn_value(constant)
        return attribute

    @property
    def node(self) -> Node:
        """The parsed value. Raises ClassAdException if the text is malformed."""
        if self._node is None:
            value = self.literal()
            self._node = self.formula or Literal(value)
        return self._node

    def literal(self) -> Result | None:
        """Return the value if it is a literal, and None if it has to be evaluated."""
        if self.constant is None and self.formula is None:
            if (value := simple_literal(self.text)) is None:
                value = escaped_string(self.text)
            if value is None:
                self._learn_tree(parse(self.text, old=True))
            elif len(self.text) > LONGEST_FREE_STRING:
                self._learn_value(value)
            else:
                self.constant = value
        return self.formula.value if type(self.formula) is Literal else self.constant

    def _learn_tree(self, node: Node) -> None:
        if type(node) is Literal:
            self._learn_value(node.value)
        else:
            self.formula = node

    def _learn_value(self, value: Result) -> None:
        if type(value) is str and len(value) > LONGEST_FREE_STRING:
            self.formula = Literal(value)
        else:
            self.constant = value

    def __eq__(self, other: object) -> bool:
        return type(other) is Attribute and (self.name, self.text) == (other.name, other.text)

    def __hash__(self) -> int:
        return hash((self.name, self.text))

    def __repr__(self) -> str:
        return f"Attribute({self.name!r}, {self.text!r})"


Attributes: TypeAlias = dict[str, Attribute]
"""An ad's attributes by their lower-case names."""


def cached_if_short(write: Callable[[Attribute], str]) -> Callable[[Attribute], str]:
    """Make a writer remember its last texts, since the ads of a listing share most attributes."""
    cached = lru_cache(_REMEMBERED_TEXTS)(write)
    return lambda each: write(each) if len(each.text) > LONGEST_FREE_STRING else cached(each)


def to_node(value: Any, depth: int = 0) -> Node:
    """Return the expression for a Python value."""
    if depth > SHALLOW:
        reserve_stack()
    if depth > MAX_NESTING:
        raise ClassAdException(f"the value is nested deeper than the limit of {MAX_NESTING}")
    if (constant := _scalar(value)) is not None:
        return Literal(constant)
    if isinstance(node := getattr(value, "node", value), Node):
        return node
    if isinstance(value, Mapping):
        return record_of([(check_name(k), to_node(v, depth + 1)) for k, v in value.items()])
    if isinstance(value, list | tuple):
        return ListNode(tuple([to_node(item, depth + 1) for item in value]))
    raise TypeError(f"a ClassAd cannot hold a value of type {type(value).__name__}")


def _scalar(value: object) -> Result | None:
    match value:
        case bool() | Value() | AbsoluteTime():
            return value
        case str():
            return check_text(str(value))
        case bytes():
            return check_text(from_bytes(value))
        case int():
            if not INT_MIN <= value <= INT_MAX:
                raise ClassAdException("an integer does not fit in 64 bits")
            return int(value)
        case float():
            return float(value)
        case None:
            return UNDEFINED
        case datetime():
            offset = value.utcoffset() or timedelta()
            return AbsoluteTime(math.floor(value.timestamp()), int(offset.total_seconds()))
        case timedelta():
            return value.total_seconds()
    return None
