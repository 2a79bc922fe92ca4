"""Tokens to a syntax tree, with PLY.

The grammar goes to PLY's table generator directly, on first use. That way PLY neither looks for
saved tables nor writes any.
"""

from collections.abc import Callable
from functools import cache, lru_cache, partial
from sys import intern
from types import SimpleNamespace
from typing import Any, TypeVar

from negotiator.expr import nodes
from negotiator.expr.errors import ClassAdException, ExpressionSyntaxError
from negotiator.expr.lexer import TOKEN_TYPES, LexToken, simple_literal, tokenize
from negotiator.expr.limits import MAX_EXPRESSION_LENGTH, MAX_NESTING, SHALLOW
from negotiator.expr.nodes import Literal, Node, Reference, Scope
from negotiator.expr.times import parse_absolute_time, parse_relative_time
from negotiator.expr.unparse import unparse_name, unparse_value
from negotiator.expr.values import check_name, check_text

_Item = TypeVar("_Item")

_CACHED_TEXTS = 16_384
_LONGEST_CACHED_TEXT = 4096
#: What would not stay whole beside an `&&`.
_LOOSER = frozenset({nodes.And, nodes.Or, nodes.Conditional})
_SCOPES = {"my": Scope.MY, "target": Scope.TARGET}


def parse(text: str, *, old: bool = False) -> Node:
    """Parse an expression. `old` is the syntax of configuration, submit files and the long form."""
    if len(text) <= _LONGEST_CACHED_TEXT:
        return _parse_cached(text, old)
    if len(text) > MAX_EXPRESSION_LENGTH:
        limit = f"{MAX_EXPRESSION_LENGTH:,} characters"
        raise ClassAdException(f"the expression is longer than the limit of {limit}")
    return _parse(text, old)


class _Refusal(Exception):
    """Leaves PLY at once, so that it makes no attempt to recover."""


def _parse(text: str, old: bool) -> Node:
    value = simple_literal(check_text(text))
    if value is not None:
        return Literal(value)
    return _from_clauses(text, old) or _from_tokens(text, old)


def _from_clauses(text: str, old: bool) -> Node | None:
    """Build `a && (b && c)` from its clauses, which many `Requirements` share and so are cached.

    A piece that parses by itself has closed its quotes and brackets, so the `&&` after it is the
    operator. Only a comment, or a quote that ends a string just at the end, could tell otherwise.
    """
    is_small = len(text) < MAX_NESTING and text.count("(") < SHALLOW
    if not is_small or " && " not in text or "//" in text or '\\"' in text:
        return None
    pieces, piece = [], ""
    for more in text.split(" && "):
        piece = f"{piece} && {more}" if piece else more
        if piece.count("(") == piece.count(")"):
            pieces.append(piece)
            piece = ""
    try:
        if len(pieces) > 1 and not piece:
            clauses = tuple([parse(each, old=old) for each in pieces])
            return nodes.And(clauses) if _LOOSER.isdisjoint(map(type, clauses)) else None
        if text[0] + text[-1] == "()":
            return nodes.Parens(parse(text[1:-1], old=old))
    except ClassAdException:
        pass
    return None


def _from_tokens(text: str, old: bool) -> Node:
    tokens = SimpleNamespace(token=partial(next, tokenize(text, old), None))
    try:
        tree: Node = _parser().parse(lexer=tokens)
    except _Refusal as refusal:
        raise _syntax_error(refusal.args[0], text) from None
    return tree


_parse_cached = lru_cache(_CACHED_TEXTS)(_parse)


def _syntax_error(token: LexToken | None, text: str) -> ExpressionSyntaxError:
    if token is None:
        problem = "the expression ends too soon" if text.strip() else "an expression is missing"
        return ExpressionSyntaxError(problem, text, len(text.rstrip()))
    shown = unparse_value(token.value) if token.type == "LITERAL" else str(token.value)
    hint = " (to compare, write ==)" if token.type == "=" else ""
    return ExpressionSyntaxError(f"unexpected {shown[:40]!r}{hint}", text, token.lexpos)


def _refuse(token: LexToken | None) -> None:
    raise _Refusal(token)


def _append(items: list[_Item], item: _Item) -> list[_Item]:
    items.append(item)
    return items


def _chain(kind: type[nodes.And | nodes.Or], operands: list[Node]) -> Node:
    return kind(tuple(operands)) if len(operands) > 1 else operands[0]


@lru_cache(_CACHED_TEXTS)
def _reference(scope: Scope, name: str, prefix: str = "") -> Node:
    return Reference(scope, intern(name.lower()), prefix + unparse_name(name))


def _select(base: Node, name: str) -> Node:
    if type(base) is Reference and base.scope is Scope.UNSCOPED and base.name in _SCOPES:
        return _reference(_SCOPES[base.name], name, f"{base.spelling}.")
    return nodes.Select(base, name)


def _call(spelling: str, arguments: list[Node]) -> Node:
    name = spelling.lower()
    match arguments:
        case [Literal(str(text))] if name == "abstime":
            return Literal(parse_absolute_time(text))
        case [Literal(str(text))] if name == "reltime":
            parse_relative_time(text)
    return nodes.Call(name, tuple(arguments), spelling)


_BINARY = ("|", "^", "&", "EQUALITY", "RELATION", "SHIFT", "SIGN", "PRODUCT")

# From the loosest to the tightest. `? :`, `||` and `&&` are looser still, by the rules below.
_PRECEDENCE = (
    *(("left", [token]) for token in _BINARY),
    ("right", ["NOT"]),
    ("right", ["ELVIS"]),
    ("left", [".", "["]),
)

# Each action is given the values of its rule's symbols, counted from 1.
_RULES: dict[str, Callable[[Any], object]] = {
    "expression : any": lambda p: _chain(nodes.Or, p[1]),
    "expression : any ? expression : expression": lambda p: nodes.Conditional(
        _chain(nodes.Or, p[1]), p[3], p[5]
    ),
    "any : all": lambda p: [_chain(nodes.And, p[1])],
    "any : any OR all": lambda p: _append(p[1], _chain(nodes.And, p[3])),
    "all : operand": lambda p: [p[1]],
    "all : all AND operand": lambda p: _append(p[1], p[3]),
    **{
        f"operand : operand {token} operand": lambda p: nodes.Binary(p[2], p[1], p[3])
        for token in (*_BINARY, "ELVIS")
    },
    "operand : NOT operand": lambda p: nodes.Unary(p[1], p[2]),
    "operand : SIGN operand %prec NOT": lambda p: nodes.Unary(p[1], p[2]),
    "operand : operand . NAME": lambda p: _select(p[1], p[3]),
    "operand : operand [ expression ]": lambda p: nodes.Subscript(p[1], p[3]),
    "operand : LITERAL": lambda p: Literal(p[1]),
    "operand : NAME": lambda p: _reference(Scope.UNSCOPED, p[1]),
    "operand : . NAME": lambda p: nodes.Select(None, p[2]),
    "operand : ( expression )": lambda p: nodes.Parens(p[2]),
    "operand : NAME ( )": lambda p: _call(p[1], []),
    "operand : NAME ( arguments )": lambda p: _call(p[1], p[3]),
    "arguments : expression": lambda p: [p[1]],
    "arguments : arguments , expression": lambda p: _append(p[1], p[3]),
    "arguments : arguments ; expression": lambda p: _append(p[1], p[3]),
    "operand : { }": lambda p: nodes.ListNode(()),
    "operand : { items }": lambda p: nodes.ListNode(tuple(p[2])),
    "items : expression": lambda p: [p[1]],
    "items : items , expression": lambda p: _append(p[1], p[3]),
    "operand : [ ]": lambda p: nodes.Record(()),
    "operand : [ fields ]": lambda p: nodes.record_of(p[2]),
    "operand : [ fields gap ]": lambda p: nodes.record_of(p[2]),
    "fields : field": lambda p: [p[1]],
    "fields : gap field": lambda p: [p[2]],
    "fields : fields gap field": lambda p: _append(p[1], p[3]),
    "gap : ;": lambda p: None,
    "gap : gap ;": lambda p: None,
    "field : NAME = expression": lambda p: (check_name(p[1]), p[3]),
}


def _reduce(action: Callable[[Any], object], production: Any) -> None:
    built = production[0] = action(production)
    if isinstance(built, Node) and built.depth > MAX_NESTING:
        raise ClassAdException(f"the expression is nested deeper than the limit of {MAX_NESTING}")


@cache
def _parser() -> Any:
    from ply import yacc

    grammar = yacc.Grammar(sorted(TOKEN_TYPES))
    for level, (associativity, tokens) in enumerate(_PRECEDENCE, 1):
        for token in tokens:
            grammar.set_precedence(token, associativity, level)
    for rule in _RULES:
        name, _, *symbols = rule.split()
        grammar.add_production(name, [repr(s) if len(s) == 1 else s for s in symbols], rule)
    grammar.set_start("expression")
    table = yacc.LRGeneratedTable(grammar, "SLR")
    table.bind_callables({rule: partial(_reduce, action) for rule, action in _RULES.items()})
    return yacc.LRParser(table, _refuse)
