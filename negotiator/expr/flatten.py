"""Partial evaluation: working out the parts of an expression that one ad settles."""

from collections.abc import Callable

from negotiator.expr.attribute import Attributes, to_node
from negotiator.expr.nodes import And, Conditional, Literal, Node, Or, Record, Select
from negotiator.expr.references import find_references
from negotiator.expr.values import Result


def flatten(node: Node, attributes: Attributes, evaluate: Callable[[Node], Result]) -> Node:
    """Return an expression with a value in place of each part that reads only these attributes."""

    def flat(part: object) -> object:
        if isinstance(part, tuple):
            return tuple(map(flat, part))
        return flatten(part, attributes, evaluate) if isinstance(part, Node) else part

    if not (node.opaque or find_references(node, attributes).external):
        return to_node(evaluate(node))
    if isinstance(node, Record | Select):  # Its names may mean those of a nested ad.
        return node
    kind = type(node)
    return _shortened(kind(*(flat(getattr(node, name)) for name in kind.field_names)))


def _shortened(node: Node) -> Node:
    """Return a condition or a chain without the operands that are known to be true or false."""
    match node:
        case Conditional(Literal(bool(holds)), then, otherwise):
            return then if holds else otherwise
        case And(operands) | Or(operands):
            decisive = Literal(isinstance(node, Or))
            if decisive in operands:
                return decisive
            left = tuple(each for each in operands if each is not Literal(not decisive.value))
            return type(node)(left) if len(left) > 1 else left[0] if left else operands[0]
    return node
