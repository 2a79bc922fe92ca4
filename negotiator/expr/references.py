"""Which names an expression takes from its own ad, and which it expects of another."""

from typing import NamedTuple

from negotiator.expr.attribute import Attributes
from negotiator.expr.nodes import Node, Record, Reference, Scope, Select
from negotiator.expr.runtime import SPECIAL_NAMES
from negotiator.expr.unparse import unparse


class SplitReferences(NamedTuple):
    """Names as they are spelt, in alphabetical order."""

    internal: list[str]
    external: list[str]
    """A name in TARGET, or in another ad that is absent, has that ad as its prefix."""


def find_references(node: Node, attributes: Attributes) -> SplitReferences:
    """Find the names that `node` uses, directly or through the attributes of its ad."""
    internal: dict[str, str] = {}
    external: dict[str, str] = {}
    # A node is paired with the names that the nested ads around it define.
    pending: list[tuple[Node, frozenset[str]]] = [(node, frozenset())]
    seen = set()
    while pending:
        entry = node, local = pending.pop()
        if entry in seen:
            continue
        seen.add(entry)
        spelling = _name_in(node, attributes, local)
        if spelling is None:
            if type(node) is Record:
                local |= {name.lower() for name, _ in node.fields}
            pending.extend((child, local) for child in reversed(node.children))
        elif (name := spelling.lower()) in local:
            continue
        elif name in attributes:
            internal.setdefault(name, spelling)
            pending.append((attributes[name].node, frozenset()))
        elif name not in SPECIAL_NAMES:
            external.setdefault(name, spelling)
    return SplitReferences(_in_order(internal), _in_order(external))


def _name_in(node: Node, attributes: Attributes, local: frozenset[str]) -> str | None:
    match node:
        case Reference(Scope.TARGET, _, spelling):
            return spelling
        case Reference(scope, _, spelling):
            return (spelling.partition(".")[2] if scope is Scope.MY else spelling).strip("'")
        case Select(None, name):
            return name
        case Select(Reference(scope, name)):
            if scope is Scope.TARGET or (name not in attributes and name not in local):
                return unparse(node)
    return None


def _in_order(spellings: dict[str, str]) -> list[str]:
    return [spellings[name] for name in sorted(spellings)]
