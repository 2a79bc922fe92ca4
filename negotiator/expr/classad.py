"""`ClassAd` and `ExprTree`, with the names and manners of HTCondor's `classad2` module."""

import time
from collections.abc import Iterator, Mapping, MutableMapping
from contextvars import ContextVar
from math import isfinite
from typing import Any, Self

from negotiator.expr.attribute import Attribute, Attributes, to_node
from negotiator.expr.errors import ClassAdException
from negotiator.expr.evaluator import Evaluator
from negotiator.expr.fields import read_fields
from negotiator.expr.nodes import (
    ListNode,
    Literal,
    Node,
    Record,
    Reference,
    Scope,
    in_record_order,
    record_of,
)
from negotiator.expr.parser import parse
from negotiator.expr.pretty import pretty, pretty_ad
from negotiator.expr.references import find_references
from negotiator.expr.unparse import unparse, unparse_name
from negotiator.expr.values import (
    ERROR,
    NUMBERS,
    UNDEFINED,
    RelativeTime,
    Result,
    check_name,
    is_true,
)

#: What `lastError` tells.
LAST_ERROR = ContextVar("last_error", default="")


class ExprTree:
    """An expression, parsed from text in the new syntax."""

    __slots__ = ("_home", "node")

    def __init__(self, expr: "str | ExprTree | Node | None" = None) -> None:
        self.node: Node = parse(expr) if isinstance(expr, str) else to_node(expr)
        self._home: ClassAd | None = expr._home if isinstance(expr, ExprTree) else None

    def eval(self, scope: "ClassAd | None" = None, target: "ClassAd | None" = None) -> Result:
        """Evaluate in `scope`, which defaults to the ad that the expression was looked up in."""
        if scope is None:
            scope = ClassAd() if self._home is None else self._home
        evaluator = _evaluator()
        value = evaluator.evaluate(self.node, scope, target)
        if evaluator.failure:
            LAST_ERROR.set(evaluator.failure)
        return _plain(value)

    def simplify(
        self, scope: "ClassAd | None" = None, target: "ClassAd | None" = None
    ) -> "ExprTree":
        """Evaluate, and return the value as an expression."""
        return ExprTree(to_node(self.eval(scope, target)))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ExprTree) and self.node is other.node

    def __hash__(self) -> int:
        return hash(self.node)

    def __str__(self) -> str:
        return pretty(self.node)

    def __repr__(self) -> str:
        return unparse(self.node)


class ClassAd(MutableMapping[str, Any]):
    """A mapping from names, in any letter case, to values and expressions."""

    __slots__ = ("attributes",)

    def __init__(self, input: "str | Mapping[str, object] | None" = None) -> None:
        """Make an ad from a mapping, or from text in the new form."""
        self.attributes: Attributes = {}
        """The attributes by their lower-case names."""
        if isinstance(input, str):
            self.attributes = _read(input)
        elif input is not None:
            self.update(input)

    @classmethod
    def wrap(cls, attributes: Attributes) -> Self:
        """Make an ad that uses this dict of attributes, without copying it."""
        ad = cls.__new__(cls)
        ad.attributes = attributes
        return ad

    def overlay(self, values: Mapping[str, object]) -> Self:
        """Return a copy with these attributes added or replaced."""
        ad = self.wrap(self.attributes.copy())
        for name, value in values.items():
            ad[name] = value
        return ad

    def number(self, name: str, default: Any = None) -> Any:
        """Return an attribute's value if it is a finite number or a boolean, else the default."""
        found = self.attributes.get(name if name.islower() else name.lower())
        if found is None:
            return default
        if type(value := found.constant) is int:
            return value
        value = value or self.value(name)
        if type(value) is bool:
            return int(value)
        return value if type(value) in NUMBERS and isfinite(value) else default

    def string(self, name: str, default: Any = None) -> Any:
        """Return an attribute's value if it is a string, and otherwise the default."""
        found = self.attributes.get(name if name.islower() else name.lower())
        value = found and (found.constant or self.value(name))
        return value if type(value) is str else default

    def flag(self, name: str, default: bool = False) -> bool:
        """Return the truth of an attribute that is a boolean or number, or else the default."""
        value = self.number(name)
        return default if value is None else bool(value)

    def value(self, name: str) -> Result:
        """Return an attribute's value with no other ad in view, as the three methods above do.

        Such figures and names are read very often, so one that takes more than `ORDINARY_STEPS`
        is `error`.
        """
        if (attribute := self.attributes.get(name.lower())) is None:
            return UNDEFINED
        try:
            value = attribute.literal()
        except ClassAdException:
            return ERROR
        return Evaluator.brief().lookup(name.lower(), self) if value is None else value

    def eval(self, attr: str) -> Result:
        """Return the value of an attribute."""
        self._attribute(attr)
        return ExprTree(Reference(Scope.MY, attr.lower(), attr)).eval(self)

    def flatten(self, expr: ExprTree) -> Any:
        """Return an expression with what this ad settles worked out; a value if that is all."""
        from negotiator.expr.flatten import flatten

        evaluator = _evaluator()
        flat = flatten(expr.node, self.attributes, lambda node: evaluator.evaluate(node, self))
        return self._item(flat) if type(flat) is Literal else ExprTree(flat)

    def lookup(self, attr: str) -> ExprTree:
        """Return an attribute's expression, even if it is a literal."""
        return self._tree(self._attribute(attr).node)

    def externalRefs(self, expr: ExprTree) -> list[str]:
        """Return the names that an expression needs and this ad lacks."""
        return find_references(expr.node, self.attributes).external

    def internalRefs(self, expr: ExprTree) -> list[str]:
        """Return the names of this ad's attributes that an expression needs."""
        return find_references(expr.node, self.attributes).internal

    def printOld(self) -> str:
        """Return the ad in the long form."""
        ordered = [self.attributes[name] for name in sorted(self.attributes)]
        return "".join([f"{unparse_name(each.name)} = {each.text}\n" for each in ordered])

    def printJson(self) -> str:
        """Return the ad as a JSON object."""
        from negotiator.expr.unparse_json import json_object

        return json_object(self.attributes)

    formatOld, formatJson = printOld, printJson

    def matches(self, ad: "ClassAd") -> bool:
        """Say whether this ad meets the `Requirements` of `ad`."""
        return is_true(_evaluator().lookup("requirements", ad, self))

    def symmetricMatch(self, ad: "ClassAd") -> bool:
        """Say whether each ad meets the `Requirements` of the other."""
        return self.matches(ad) and ad.matches(self)

    def update(self, other: Any = (), /, **values: object) -> None:
        """Add or replace attributes, as `dict.update` does. Those of another ad are shared."""
        if isinstance(other, ClassAd):
            self.attributes.update(other.attributes)
            other = ()
        super().update(other, **values)

    @property
    def node(self) -> Record:
        """The ad as an expression."""
        return record_of([(each.name, each.node) for each in self.attributes.values()])

    def _attribute(self, name: str) -> Attribute:
        if name not in self:
            raise KeyError(name)
        return self.attributes[name.lower()]

    def _tree(self, node: Node) -> ExprTree:
        tree = ExprTree(node)
        tree._home = self
        return tree

    def _item(self, node: Node) -> Any:
        if type(node) is ListNode:
            return [self._item(item) for item in node.items]
        tree = self._tree(node)
        return tree.eval() if type(node) in (Literal, Record) else tree

    def __getitem__(self, name: str) -> Any:
        """Return a literal, list or nested ad as a Python value, and the rest as an `ExprTree`."""
        attribute = self._attribute(name)
        value = attribute.literal()
        return value if type(value) in _PLAIN else self._item(attribute.node)

    def __setitem__(self, name: str, value: object) -> None:
        self.attributes[check_name(name).lower()] = Attribute.of(name, value)

    def __delitem__(self, name: str) -> None:
        self._attribute(name)
        del self.attributes[name.lower()]

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and name.lower() in self.attributes

    def __iter__(self) -> Iterator[str]:
        return (attribute.name for attribute in self.attributes.values())

    def __len__(self) -> int:
        return len(self.attributes)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, ClassAd):
            return NotImplemented
        mine, theirs = self.attributes, other.attributes
        return mine.keys() == theirs.keys() and all(
            _same_expression(attribute, theirs[name]) for name, attribute in mine.items()
        )

    def __str__(self) -> str:
        return pretty_ad(map(self.attributes.__getitem__, in_record_order(self.attributes)))

    def __copy__(self) -> Self:
        return self.overlay({})

    def __repr__(self) -> str:
        return unparse(self.node)


_PLAIN = frozenset({*NUMBERS, str})


def _read(text: str) -> Attributes:
    """Return the attributes of an ad in the new form, in HTCondor's order."""
    if (found := read_fields(text, 0)) and not text[found[1] :].strip(" \t\r\n"):
        attributes = dict(found[0])
        if len(attributes) == len(found[0]):
            return {name: attributes[name] for name in in_record_order(attributes)}
    record = parse(text)
    if type(record) is not Record:
        raise ClassAdException("an ad in the new form is written [name = value; ...]")
    return {name.lower(): Attribute.of(name, value) for name, value in record.fields}


def _same_expression(first: Attribute, second: Attribute) -> bool:
    try:
        return first.text == second.text or first.node is second.node
    except ClassAdException:
        return False


def _evaluator() -> Evaluator:
    return Evaluator(time.time(), seed=None)


def _plain(value: Result) -> Result:
    if type(value) is list:
        return [_plain(item) for item in value]
    return float(value) if type(value) is RelativeTime else value
