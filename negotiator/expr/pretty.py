"""Lists and ads over several lines, as HTCondor's `unparse()` and `str(ad)` lay them out."""

from collections.abc import Iterable

from negotiator.expr.attribute import Attribute, cached_if_short
from negotiator.expr.nodes import ListNode, Node, Record
from negotiator.expr.unparse import Unparser, unparse_name

_RECORD_INDENT = 4
_LIST_INDENT = 3
_WIDEST_MARGIN = 120


def pretty(node: Node) -> str:
    """Return an expression in the new syntax, with one item of a list or ad on each line."""
    return _PrettyPrinter(0).write(node)


def pretty_ad(attributes: Iterable[Attribute]) -> str:
    """Return what `pretty` gives for a record of these attributes."""
    return _block("[]", "; ", 0, _RECORD_INDENT, map(_own_field, attributes))


@cached_if_short
def _own_field(attribute: Attribute) -> str:
    return _PrettyPrinter(2 * _RECORD_INDENT).field(attribute.name, attribute.node)


class _PrettyPrinter(Unparser):
    """Writes each item of a list or an ad on a line of its own, indented."""

    def __init__(self, margin: int) -> None:
        super().__init__(old=False)
        self.margin = margin

    def write(self, node: Node) -> str:
        """Return a node's text, with its lists and ads spread over several lines."""
        if type(node) is Record:
            inner = _PrettyPrinter(self.margin + 2 * _RECORD_INDENT)
            fields = [inner.field(name, value) for name, value in node.fields]
            return _block("[]", "; ", self.margin, _RECORD_INDENT, fields)
        if type(node) is ListNode:
            inner = _PrettyPrinter(self.margin + 2 * _LIST_INDENT)
            items = [inner.write(item) for item in node.items]
            return _block("{}", ",", self.margin, _LIST_INDENT, items)
        return super().write(node)

    def field(self, name: str, value: Node) -> str:
        """Return `name = value`."""
        return f"{unparse_name(name)} = {self.write(value)}"


def _block(brackets: str, separator: str, margin: int, step: int, items: Iterable[str]) -> str:
    """Return items between brackets, one to a line and `step` further in."""
    outer = "\n" + " " * min(margin + step, _WIDEST_MARGIN)
    inner = outer + " " * step
    return (
        outer + brackets[0] + separator.join([inner + item for item in items]) + outer + brackets[1]
    )
