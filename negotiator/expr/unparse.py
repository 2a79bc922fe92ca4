"""A syntax tree back to text, spaced as HTCondor spaces it."""

import math
import re
from collections.abc import Iterable
from functools import lru_cache

from negotiator.expr import nodes
from negotiator.expr.lexer import KEYWORD_OPERATORS, KEYWORD_VALUES
from negotiator.expr.nodes import Node
from negotiator.expr.times import format_absolute_time, format_relative_time
from negotiator.expr.values import AbsoluteTime, RelativeTime, Result, Value, to_bytes

_RESERVED = frozenset({*KEYWORD_VALUES, *KEYWORD_OPERATORS})
_NEW_SPELLINGS = {operator: word for word, operator in KEYWORD_OPERATORS.items()}
_ESCAPES = {
    **{byte: f"\\{byte:03o}" for byte in (*range(32), *range(127, 256))},
    **{ord(raw): f"\\{code}" for raw, code in zip("\a\b\f\n\r\t\v\\", "abfnrtv\\", strict=True)},
}


def unparse(node: Node, *, old: bool = False) -> str:
    """Return text that parses to `node`. In the old syntax it is always a single line."""
    if type(node) is nodes.Literal:
        return unparse_value(node.value, old=old)
    return Unparser(old).write(node)


def unparse_value(value: Result, *, old: bool = False) -> str:
    """Return the literal for a scalar value, where it is a whole expression."""
    if type(value) is str:
        return _old_string(value) if old else _quoted(value, '"')
    if type(value) is float:
        return _real(value, old)
    if type(value) is AbsoluteTime:
        return f'absTime("{format_absolute_time(value)}")'
    if type(value) is RelativeTime:
        return f'relTime("{format_relative_time(value)}")'
    return str(value.name if type(value) is Value else value).lower()


@lru_cache(maxsize=4096)
def unparse_name(name: str) -> str:
    """Return an attribute's name, in single quotes if it is not a plain word."""
    if name.isidentifier() and name.isascii() and name.lower() not in _RESERVED:
        return name
    # Letters with accents stay as they are, which both syntaxes read alike.
    return f"'{name}'" if name.isprintable() and not {*name} & {*"\\'"} else _quoted(name, "'")


def escape_string(text: str) -> str:
    """Return a string in printable ASCII, with the escapes of the new syntax."""
    return to_bytes(text).decode("latin-1").translate(_ESCAPES)


def _quoted(text: str, quote: str) -> str:
    return quote + escape_string(text).replace(quote, "\\" + quote) + quote


def _old_string(text: str) -> str:
    if "\n" in text or "\r" in text:
        return eval_string(text)
    return '"' + text.replace('"', '\\"') + '"'


def eval_string(text: str, escaped: str = r"\r\n") -> str:
    """Write a string as a call of `eval`, which reads its argument in the new syntax.

    The old syntax has no escapes. `escaped` is the inside of a character class.
    """
    body = re.sub(rf'[\\"{escaped}]', _octal, text)
    return f'eval("\\"{body}\\"")'


def _octal(found: re.Match[str]) -> str:
    return "".join(f"\\{byte:03o}" for byte in to_bytes(found[0]))


def _real(number: float, old: bool) -> str:
    if math.isnan(number):
        return 'real("NaN")'
    if math.isinf(number):
        return 'real("INF")' if number > 0 else 'real("-INF")'
    if number == 0:
        return f"{number:.1f}"
    if not old:
        return f"{number:.15E}"
    text = f"{number:.16G}"
    if float(text) != number:
        text = f"{number:.17G}"
    return text if "." in text or "E" in text else text + ".0"


class Unparser:
    """Writes a syntax tree on one line, in the old or the new syntax."""

    def __init__(self, old: bool) -> None:
        self.old = old

    def write(self, node: Node) -> str:
        """Return a node's text. A subclass may override this to write some nodes otherwise."""
        match node:
            case nodes.Literal(str(text)) if self.old and text.endswith("\\"):
                return eval_string(text)  # The backslash would escape the closing quote.
            case nodes.Literal(value):
                return unparse_value(value, old=self.old)
            case nodes.Reference():
                return node.spelling
            case nodes.Select(base, name):
                gap = " " if type(base) is nodes.Literal else ""  # `1.x` would be a bad number.
                return f"{self.write(base) if base else ''}{gap}.{unparse_name(name)}"
            case nodes.Call(_, arguments, spelling):
                return f"{unparse_name(spelling)}({self.join(',', arguments)})"
            case nodes.ListNode(items):
                return f"{{ {self.join(',', items)} }}"
            case nodes.Record(fields):
                pairs = [f"{unparse_name(name)} = {self.write(value)}" for name, value in fields]
                return f"[ {'; '.join(pairs)} ]"
        return self.operation(node)

    def operation(self, node: Node) -> str:
        """Return the text of an operator or parentheses, with the operands."""
        match node:
            case nodes.Parens(inner):
                return f"({self.write(inner)})"
            case nodes.Subscript(base, index):
                return f"{self.write(base)}[{self.write(index)}]"
            case nodes.Unary(operator, operand):
                return f" {operator}{self.write(operand)}"
            case nodes.Binary(operator):
                spelling = operator if self.old else _NEW_SPELLINGS.get(operator, operator)
                return self.join(f" {spelling} ", node.children)
            case nodes.Conditional(condition, then, otherwise):
                return f"{self.write(condition)} ? {self.write(then)} : {self.write(otherwise)}"
        return self.join(" && " if type(node) is nodes.And else " || ", node.children)

    def join(self, separator: str, children: Iterable[Node]) -> str:
        """Return the texts of several nodes, with a separator between them."""
        return separator.join([self.write(child) for child in children])
