"""The grammar of LSF resource requirement strings. It knows nothing of the pool."""

from typing import Any, NamedTuple

from negotiator.errors import did_you_mean
from negotiator.resreq.grammar import MAX_NESTING, Grammar
from negotiator.resreq.words import Setting, Word, Written

_SECTIONS = ("select", "order", "rusage", "span", "same")
_UNSUPPORTED_SECTIONS = ("cu", "affinity")


class Operation(NamedTuple):
    """An operator, or `defined`, with its operands. A chain of `&&` or of `||` is one of these."""

    operator: Word
    operands: "list[Operation | Word]"
    depth: int


Expression = Operation | Word


class Key(NamedTuple):
    """A name in `order[]` or `same[]`, and whether a `-` comes before it."""

    name: Word
    negated: bool


class LsfSection(NamedTuple):
    """One `name[body]` of a request, such as `select[mem > 100]`."""

    name: Word
    #: An expression for `select`, keys for `order` and `same`, and for the others a list of
    #: alternatives, each a list of settings.
    body: Any


class Simple(NamedTuple):
    """A request without braces: sections alone."""

    sections: list[LsfSection]


class Braced(NamedTuple):
    """`multiplier*{body} sections`."""

    brace: Word
    multiplier: Word | None
    body: "Simple | Choice"
    sections: list[LsfSection]


class Choice(NamedTuple):
    """Alternatives, each a sum of terms."""

    sums: list[list[Braced]]


def parse_lsf(written: Written) -> Simple | Choice:
    """Return the syntax tree of one `-R` string, or raise an error that points into it."""
    tree: Simple | Choice = _LsfGrammar.parse(written)
    return tree


def _operation(operator: Word, *operands: Expression) -> Operation:
    depth = 1 + max(each.depth if isinstance(each, Operation) else 0 for each in operands)
    if depth > MAX_NESTING:
        raise operator.error(f"operators may nest {MAX_NESTING} deep at most")
    return Operation(operator, list(operands), depth)


class _LsfGrammar(Grammar):
    """PLY's rules for `-R` strings. The docstring of each method is its rule."""

    start = "request"
    literals = "]{}()+-*/!:,="
    tokens = (*map(str.upper, _SECTIONS), *"WORD QUOTED TIMES AND OR EQUALITY ORDERING".split())  # noqa: SIM905
    precedence = (
        ("left", "OR"),
        ("left", "AND"),
        ("left", "EQUALITY", "="),
        ("left", "ORDERING"),
        ("left", "+", "-"),
        ("left", "*", "/"),
        ("right", "!"),
    )

    t_AND = r"&&"
    t_OR = r"\|\|"
    t_EQUALITY = r"==|!="
    t_ORDERING = r"[<>]=?"
    # Numbers are words too, so that `100a0` is one bad number and not a number and a name.
    t_WORD = r"[\w.]+"

    def t_SELECT(self, token: Any) -> Any:
        r"\w+\s*\["
        token.value = name = token.value[:-1].strip()
        if name in _UNSUPPORTED_SECTIONS:
            raise token.lexer.written.error(f"{name}[] is not supported", token.lexpos)
        if name not in _SECTIONS:
            cause = f"there is no section {name}[]{did_you_mean(name, _SECTIONS)}"
            raise token.lexer.written.error(cause, token.lexpos)
        token.type = name.upper()
        return token

    def t_TIMES(self, token: Any) -> Any:
        r"[\w.]+\s*\*(?=\s*\{)"
        token.value = token.value[:-1].strip()
        return token

    def t_delay(self, token: Any) -> None:
        r"@"
        raise token.lexer.written.error(
            "delaying an alternative with @ is not supported", token.lexpos
        )

    def p_request_sections(self, p: Any) -> None:
        "request : sections"
        p[0] = Simple(p[1])

    def p_request_bare_selection(self, p: Any) -> None:
        "request : expression sections"
        first = p[1].operator if isinstance(p[1], Operation) else p[1]
        p[0] = Simple([LsfSection(first._replace(text="select"), p[1]), *p[2]])

    def p_request_choice(self, p: Any) -> None:
        "request : choice"
        p[0] = Choice(p[1])

    def p_first_of_list(self, p: Any) -> None:
        """choice : sum
        sum : term
        keys : key
        options : settings
        settings : setting"""
        p[0] = [p[1]]

    def p_rest_of_list(self, p: Any) -> None:
        """choice : choice OR sum
        sum : sum '+' term
        keys : keys ':' key
        options : options OR settings
        settings : settings ':' setting
                 | settings ',' setting"""
        p[0] = p[1]
        p[0].append(p[3])

    def p_term(self, p: Any) -> None:
        "term : '{' request '}' sections"
        p[0] = Braced(p[1], None, p[2], p[4])

    def p_term_multiplied(self, p: Any) -> None:
        "term : TIMES '{' request '}' sections"
        p[0] = Braced(p[2], p[1], p[3], p[5])

    def p_sections(self, p: Any) -> None:
        """sections :
        | sections section"""
        p[0] = [*p[1], p[2]] if len(p) > 1 else []

    def p_section(self, p: Any) -> None:
        """section : SELECT expression ']'
        | ORDER keys ']'
        | SAME keys ']'
        | RUSAGE options ']'
        | SPAN options ']'"""
        name = p[1]
        if name.text == "rusage" and len(p[2]) > 1:
            comma = name.written.text.find(",", name.position, p[3].position)
            if comma >= 0:
                cause = "`,` beside `||` is ambiguous: write each alternative in full, with `:`"
                raise name.written.error(cause, comma)
        p[0] = LsfSection(name, p[2])

    def p_key(self, p: Any) -> None:
        """key : WORD
        | '-' WORD"""
        p[0] = Key(p[len(p) - 1], negated=len(p) > 2)

    def p_setting(self, p: Any) -> None:
        """setting : WORD
        | WORD '=' WORD
        | WORD '=' QUOTED
        | WORD '=' WORD '/' WORD"""
        p[0] = Setting(*p[1::2])

    def p_setting_negative(self, p: Any) -> None:
        "setting : WORD '=' '-' WORD"
        p[0] = Setting(p[1], p[3]._replace(text=f"-{p[4].text}"))

    def p_expression_chain(self, p: Any) -> None:
        """expression : expression OR expression
        | expression AND expression"""
        left = p[1]
        if isinstance(left, Operation) and left.operator.text == p[2].text:
            left.operands.append(p[3])
            p[0] = left._replace(depth=max(left.depth, _operation(p[2], p[3]).depth))
        else:
            p[0] = _operation(p[2], left, p[3])

    def p_expression_binary(self, p: Any) -> None:
        """expression : expression EQUALITY expression
        | expression '=' expression
        | expression ORDERING expression
        | expression '+' expression
        | expression '-' expression
        | expression '*' expression
        | expression '/' expression"""
        p[0] = _operation(p[2], p[1], p[3])

    def p_expression_unary(self, p: Any) -> None:
        """expression : '!' expression
        | '-' expression %prec '!'"""
        p[0] = _operation(p[1], p[2])

    def p_expression_call(self, p: Any) -> None:
        "expression : WORD '(' WORD ')'"
        if p[1].text != "defined":
            raise p[1].error(f"there is no function {p[1].text}(): the only one is defined()")
        p[0] = _operation(p[1], p[3])

    def p_expression_bracketed(self, p: Any) -> None:
        "expression : '(' expression ')'"
        p[0] = p[2]

    def p_expression_word(self, p: Any) -> None:
        """expression : WORD
        | QUOTED"""
        p[0] = p[1]
