"""Lists and ads over several lines, as HTCondor's `unparse()` and `str(ad)` lay them out."""

from negotiator.expr.nodes import ListNode, Node, Record
from negotiator.expr.unparse import Unparser, unparse_name

_RECORD_INDENT = 4
_LIST_INDENT = 3
_WIDEST_MARGIN = 120


def pretty(node: Node) -> str:
    """Return an expression in the new syntax, with one item of a list or ad on each line."""
    return _PrettyPrinter().write(node)


class _PrettyPrinter(Unparser):
    """Writes each item of a list or an ad on a line of its own, indented."""

    def __init__(self) -> None:
        super().__init__(old=False)
        self.margin = 0

    def write(self, node: Node) -> str:
        """Return a node's text, with its lists and ads spread over several lines."""
        if type(node) is Record:
            fields = [(f"{unparse_name(name)} = ", value) for name, value in node.fields]
            return self.block("[]", "; ", _RECORD_INDENT, fields)
        if type(node) is ListNode:
            return self.block("{}", ",", _LIST_INDENT, [("", item) for item in node.items])
        return super().write(node)

    def block(self, brackets: str, separator: str, step: int, items: list[tuple[str, Node]]) -> str:
        """Return labelled items between brackets, one to a line and `step` further in."""
        outer = "\n" + " " * min(self.margin + step, _WIDEST_MARGIN)
        self.margin += 2 * step
        lines = [outer + " " * step + label + self.write(item) for label, item in items]
        self.margin -= 2 * step
        return outer + brackets[0] + separator.join(lines) + outer + brackets[1]
