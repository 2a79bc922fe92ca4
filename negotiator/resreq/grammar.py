"""What the two grammars share: PLY's tables, built in memory on first use, and syntax errors."""

from collections.abc import Callable
from copy import copy
from functools import cache
from typing import Any, ClassVar, NoReturn

from negotiator.errors import NegotiatorError
from negotiator.resreq.words import Word, Written

MAX_REQUEST_LENGTH = 65_536
MAX_NESTING = 100
_OPENERS = ("(", "{")
_CLOSERS = (")", "}")


class _UnexpectedError(Exception):
    """Carries a token that fits no rule out of PLY, before PLY tries to recover."""

    def __init__(self, token: Any) -> None:
        self.token = token


class Grammar:
    """The base of a grammar, to which a subclass adds PLY's `t_` and `p_` rules.

    Each token reaches a rule as a `Word`.
    """

    tokens: ClassVar[tuple[str, ...]]
    t_ignore = " \t\r\n"
    t_QUOTED = r"""'[^']*'|"[^"]*" """

    def t_error(self, token: Any) -> NoReturn:
        """Refuse a character that starts no token."""
        char = token.value[0]
        cause = "this quote is never closed" if char in "'\"" else f"unexpected character {char!a}"
        raise token.lexer.written.error(cause, token.lexpos)

    def p_error(self, token: Any) -> NoReturn:
        """End the parse at a token that fits no rule, which is None at the end of the text."""
        raise _UnexpectedError(token)

    @classmethod
    def parse(cls, written: Written) -> Any:
        """Return the tree of the whole text."""
        if len(written.text) > MAX_REQUEST_LENGTH:
            raise written.error(f"a request may have {MAX_REQUEST_LENGTH:,} characters at most")
        grammar: Callable[[], Grammar] = cls
        lexer, parser = _tables(grammar)
        tokens = _tokens(lexer.clone(), written)
        stream = iter(tokens)
        try:
            return copy(parser).parse(lexer=lexer, tokenfunc=lambda: next(stream, None))
        except _UnexpectedError as error:
            raise _syntax_error(written, tokens, error.token) from None


@cache
def _tables(grammar: Callable[[], Grammar]) -> tuple[Any, Any]:
    from ply import lex, yacc

    if not Grammar.__doc__:
        raise NegotiatorError("PLY reads its rules from docstrings, which python -OO removes")
    rules = grammar()
    parser = yacc.yacc(module=rules, debug=False, write_tables=False, tabmodule=f"{__name__}.none")
    return lex.lex(module=rules), parser


def _tokens(lexer: Any, written: Written) -> list[Any]:
    lexer.written = written
    lexer.input(written.text)
    tokens, depth = list(lexer), 0
    for token in tokens:
        depth += (token.type in _OPENERS) - (token.type in _CLOSERS)
        if depth > MAX_NESTING:
            raise written.error(f"brackets may nest {MAX_NESTING} deep at most", token.lexpos)
        quoted = token.type == "QUOTED"
        token.value = Word(
            token.value[1:-1] if quoted else token.value, written, token.lexpos, quoted
        )
    return tokens


def _syntax_error(written: Written, tokens: list[Any], token: Any) -> NegotiatorError:
    if not tokens:
        return written.error("the request is empty")
    if token is None:
        cause = f"the request ends too soon, after `{tokens[-1].value.text}`"
        return written.error(cause, len(written.text.rstrip()))
    index = tokens.index(token)
    after = f" after `{tokens[index - 1].value.text}`" if index else ""
    return written.error(f"unexpected `{token.value.text}`{after}", token.lexpos)
