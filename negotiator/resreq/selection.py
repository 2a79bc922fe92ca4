"""LSF's `select[]` as a ClassAd expression, with its names and types checked.

In LSF everything but a string is a number, a Boolean resource is 1 or 0, and division is exact.
ClassAds differ on each, so the translation converts wherever one kind stands for another.
"""

import platform
from typing import NamedTuple

from negotiator.expr import quote
from negotiator.resreq.lsf_syntax import Expression, Operation
from negotiator.resreq.names import KnownResource, RequestNames, ResourceType
from negotiator.resreq.words import Word, plain

_EQUALITIES = {"==": "==", "=": "==", "!=": "!="}
_ORDERINGS = ("<", "<=", ">", ">=")


class _Typed(NamedTuple):
    """The text of a ClassAd expression, and whether it is a boolean rather than a number."""

    text: str
    boolean: bool = False


def clauses(expression: Expression, known: RequestNames) -> list[str]:
    """Return expressions that must all be true. They stay apart so that `why` can name one."""
    joined = isinstance(expression, Operation) and expression.operator.text == "&&"
    operands = expression.operands if joined and isinstance(expression, Operation) else [expression]
    translator = _Translator(known, sizes=False)
    return [text for text in map(translator.condition, operands) if text != "true"]


def has(entry: KnownResource) -> str:
    """Return the test of a Boolean resource, which is false where a host lacks it."""
    return f"({entry.value} =?= true)"


def string_test(name: Word, operator: str, value: Word, known: RequestNames) -> str:
    """Return the comparison of a string resource with a word."""
    text = value.text
    if '"' in text or "\\" in text or not text.isprintable():
        raise value.error("a value cannot hold a double quote, a backslash or a control character")
    entry = known.entry(name)
    if name.text == "hname":
        known.check_host(value)
    elif name.text in ("type", "model") and not value.quoted:
        if text == "any":
            return "true" if operator == "==" else "false"
        if text == "local":
            if name.text in known.declared.attributes or name.text == "model":
                raise value.error(f"{name.text}==local is not supported: name the {name.text}")
            text = platform.machine().upper()
    return f"({entry.value} {operator} {quote(text)})"


class _Translator(NamedTuple):
    """Writes the expressions of `select[]` as ClassAd expressions."""

    known: RequestNames
    #: Whether numbers may have units here: only in a comparison with a size.
    sizes: bool

    def condition(self, expression: Expression) -> str:
        """Return an expression as a boolean one, in which a number is true unless it is 0."""
        text, boolean = self._typed(expression)
        return text if boolean else f"({text} != 0)"

    def _number(self, expression: Expression) -> str:
        text, boolean = self._typed(expression)
        return f"int({text})" if boolean else text

    def _typed(self, expression: Expression) -> _Typed:
        if isinstance(expression, Word):
            return self._word(expression)
        operator, operands = expression.operator.text, expression.operands
        if operator in ("&&", "||"):
            return _Typed(f"({f' {operator} '.join(map(self.condition, operands))})", True)
        if operator == "!":
            return _Typed(f"(!{self.condition(operands[0])})", True)
        if operator == "defined" and isinstance(name := operands[0], Word):
            entry = self.known.entry(name)
            return _Typed(f"({entry.value} =!= undefined)", True)
        if operator in _EQUALITIES or operator in _ORDERINGS:
            return _Typed(self._comparison(expression), True)
        numbers = [self._number(operand) for operand in operands]
        if len(numbers) == 1:
            return _Typed(f"(-{numbers[0]})")
        left = f"real({numbers[0]})" if operator == "/" else numbers[0]
        return _Typed(f"({left} {operator} {numbers[1]})")

    def _comparison(self, comparison: Operation) -> str:
        operator = _EQUALITIES.get(comparison.operator.text, comparison.operator.text)
        left, right = comparison.operands
        for name, value in ((left, right), (right, left)):
            if isinstance(name, Word) and self._kind(name) is ResourceType.STRING:
                if isinstance(value, Operation):
                    raise value.operator.error(
                        f"quote a value of `{name.text}` that has punctuation"
                    )
                if operator in _ORDERINGS:
                    raise comparison.operator.error(f"`{name.text}` is a string: use == or !=")
                return string_test(name, operator, value, self.known)
        inner = self._replace(sizes=self._mentions_size(comparison))
        return f"({inner._number(left)} {operator} {inner._number(right)})"

    def _mentions_size(self, expression: Expression) -> bool:
        if isinstance(expression, Word):
            return self._kind(expression) is ResourceType.SIZE
        return any(map(self._mentions_size, expression.operands))

    def _kind(self, word: Word) -> ResourceType | None:
        entry = None if word.quoted else self.known.entries.get(word.text)
        return entry.kind if entry else None

    def _word(self, word: Word) -> _Typed:
        if word.quoted:
            raise word.error("a quoted value can only be compared with a string resource")
        if word.text[0] in "0123456789.":
            return _Typed(repr(plain(word.megabytes() if self.sizes else word.number())))
        entry = self.known.entry(word)
        if entry.kind is ResourceType.STRING:
            raise word.error(f"`{word.text}` is a string: compare it with == or !=")
        return (
            _Typed(has(entry), True) if entry.kind is ResourceType.BOOLEAN else _Typed(entry.value)
        )
