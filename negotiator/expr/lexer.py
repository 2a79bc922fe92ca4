"""Text to tokens.

The two syntaxes differ only inside quotes. The new one has C's escapes and joins adjacent
strings. In the old one a backslash escapes nothing but a quote, and not even that at the end of a
line, so that `"C:\\dir\\"` is a string.
"""

import re
from collections.abc import Iterator
from functools import cache

from negotiator.expr.errors import ExpressionSyntaxError
from negotiator.expr.limits import MAX_NESTING, MAX_TOKENS
from negotiator.expr.values import (
    ERROR,
    INT_MAX,
    INT_MIN,
    UNDEFINED,
    Result,
    from_bytes,
    to_bytes,
)

KEYWORD_VALUES: dict[str, Result] = {
    "true": True,
    "false": False,
    "undefined": UNDEFINED,
    "error": ERROR,
}
KEYWORD_OPERATORS = {"is": "=?=", "isnt": "=!="}

# Operators that bind alike share a token type, which keeps the parser's tables small.
_OPERATOR_TYPES = {
    operator: kind
    for kind, operators in {
        "EQUALITY": "== != =?= =!=",
        "RELATION": "< <= > >=",
        "SHIFT": "<< >> >>>",
        "SIGN": "+ -",
        "PRODUCT": "* / %",
        "NOT": "! ~",
        "AND": "&&",
        "OR": "||",
        ".": ". ..",  # HTCondor's lexer swallows a second dot.
    }.items()
    for operator in operators.split()
}
_PUNCTUATION = "|^&?:;,=()[]{}"
TOKEN_TYPES = ("LITERAL", "NAME", "ELVIS", *set(_OPERATOR_TYPES.values()), *_PUNCTUATION)

_ENDS_OPERAND = frozenset({"LITERAL", "NAME", ".", ")", "]", "}"})
_NESTING = {"(": 1, "[": 1, "{": 1, ")": -1, "]": -1, "}": -1}

_NEW_QUOTED = r"(?>Q(?>[^Q\\\0]++|\\[^\0])*+Q\s*+)++"
_OLD_QUOTED = r"Q(?>[^Q\\\0]++|\\Q(?!\n|\Z)|\\)*+Q"
_TOKEN = r"""
    (?>\s++|//[^\n]*+|/\*.*?\*/)*+
    (?: (?P<word>[A-Za-z_]\w*+)
      | (?P<number>-?(?:\d++\.?\d*+|\.\d++)(?:[eE][-+]?\d*+)?)
      | (?P<elvis>\?\s*+:)
      | (?P<operator>=[?!]=|\.\.(?!\d)|>>>|[=!<>]=|&&|\|\||<<|>>
                    |/(?!\*)|[-+*%!~<>|^&?:;,.=()\[\]{}])
      | (?P<string>STRING)
      | (?P<quoted>QUOTED)
      | (?P<end>\Z)
      | (?P<stray>.)
    )"""
_C_ESCAPES = dict(zip(b"abfnrtv", b"\a\b\f\n\r\t\v", strict=True))


class LexToken:
    """A token's type, value and offset, under the names that PLY reads."""

    __slots__ = ("lexer", "lexpos", "type", "value")

    def __init__(self, kind: str, value: Result, offset: int) -> None:
        self.type = kind
        self.value = value
        self.lexpos = offset


@cache
def _scanner(old: bool) -> re.Pattern[str]:
    quoted = _OLD_QUOTED if old else _NEW_QUOTED
    pattern = _TOKEN.replace("STRING", quoted.replace("Q", '"'))
    return re.compile(pattern.replace("QUOTED", quoted.replace("Q", "'")), re.X | re.S | re.A)


def tokenize(text: str, old: bool) -> Iterator[LexToken]:
    """Yield the tokens of `text`."""
    scan = _scanner(old).match
    position = nesting = 0
    previous = ""
    for _ in range(MAX_TOKENS + 1):
        found = scan(text, position)
        if not found or (group := found.lastgroup or "end") == "end":
            return
        start, position = found.span(group)
        lexeme = found[group]
        if group == "number" and lexeme[0] == "-" and previous in _ENDS_OPERAND:
            group, lexeme, position = "operator", "-", start + 1
        try:
            previous, value = _classify(group, lexeme, old)
        except ValueError as error:
            raise ExpressionSyntaxError(str(error), text, start) from None
        nesting += _NESTING.get(previous, 0)
        if nesting > MAX_NESTING:
            problem = f"brackets are nested deeper than the limit of {MAX_NESTING}"
            raise ExpressionSyntaxError(problem, text, start)
        yield LexToken(previous, value, start)
    problem = f"the expression has more than the limit of {MAX_TOKENS:,} tokens"
    raise ExpressionSyntaxError(problem, text, position)


def _classify(group: str, lexeme: str, old: bool) -> tuple[str, Result]:
    match group:
        case "operator":
            return _OPERATOR_TYPES.get(lexeme, lexeme), lexeme
        case "word":
            return _word(lexeme)
        case "number":
            return "LITERAL", _number(lexeme)
        case "string":
            return "LITERAL", _unquote(lexeme, old)
        case "quoted":
            return "NAME", _unquote(lexeme, old)
        case "elvis":
            return "ELVIS", "?:"
    if lexeme in "\"'":
        raise ValueError("a quote is never closed")
    raise ValueError("a comment is never closed" if lexeme == "/" else f"unexpected {lexeme!r}")


def _word(lexeme: str) -> tuple[str, Result]:
    lower = lexeme.lower()
    if lower in KEYWORD_VALUES:
        return "LITERAL", KEYWORD_VALUES[lower]
    if lower in KEYWORD_OPERATORS:
        return "EQUALITY", KEYWORD_OPERATORS[lower]
    return "NAME", lexeme


def _number(lexeme: str) -> int | float:
    digits = lexeme.removeprefix("-")
    if not digits.isdigit():
        if not re.fullmatch(r"(\d*\.)?\d+([eE][-+]?\d+)?", digits):
            raise ValueError(f"the number {lexeme[:30]} lacks a digit")
        return float(lexeme)
    if lexeme[0] == "0" and len(lexeme) > 1:
        raise ValueError(f"the integer {lexeme[:30]} starts with a zero")
    # HTCondor reads an integer that does not fit in 64 bits as zero.
    number = int(lexeme) if len(digits) < 30 else 0
    return number if INT_MIN <= number <= INT_MAX else 0


def _unquote(lexeme: str, old: bool) -> str:
    quote = lexeme[0]
    if old:
        return lexeme[1:-1].replace("\\" + quote, quote)
    pieces = re.findall(rf"{quote}((?>[^{quote}\\]++|\\.)*+){quote}", lexeme, re.S)
    return unescape("".join(pieces))


def unescape(body: str) -> str:
    """Undo the escapes of the new syntax. Raises ValueError for a NUL."""
    if "\\" not in body:
        return body
    return from_bytes(re.sub(rb"(?s)\\([0-3][0-7]{0,2}|[4-7][0-7]?|.)", _escape, to_bytes(body)))


def _escape(found: re.Match[bytes]) -> bytes:
    escape = found[1]
    code = int(escape, 8) if escape[0] in b"01234567" else _C_ESCAPES.get(escape[0], escape[0])
    if code == 0:
        raise ValueError("a string cannot hold a NUL character")
    return bytes([code])


_SIMPLE_NUMBER = re.compile(r"(0|-?[1-9]\d{0,17})|-?\d++\.\d++(?:[eE][-+]?\d++)?", re.A)


_ESCAPED_STRING = re.compile(r'eval\("\\"((?>[^"\\\0]++|\\(?!000)[0-3][0-7]{2})*+)\\""\)')


def escaped_string(text: str) -> str | None:
    """Return the string that `unparse` wrote with `eval`, for want of escapes in the old syntax."""
    found = _ESCAPED_STRING.fullmatch(text)
    return unescape(found[1]) if found else None


def simple_literal(text: str) -> Result | None:
    """Return the value of a literal that is the same in both syntaxes, or None for other text.

    Nearly every attribute of an ad is one, and this is much quicker than the parser.
    """
    if text.isdecimal() and text.isascii() and len(text) < 19 and text[0] != "0":
        return int(text)
    if len(text) > 1 and text[0] == text[-1] == '"':
        body = text[1:-1]
        return None if '"' in body or "\\" in body or "\0" in body else body
    if found := _SIMPLE_NUMBER.fullmatch(text):
        return int(text) if found[1] else float(text)
    return KEYWORD_VALUES.get(text.lower()) if len(text) <= len("undefined") else None
