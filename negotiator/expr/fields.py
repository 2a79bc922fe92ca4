"""An ad in the new syntax, cut into its `name = value` fields so that each is parsed only once.

A value that parses by itself has closed its quotes and brackets, so it means the same within the
ad. An ad with a comment, a quoted name, deep brackets or a mistake is left to the parser.
"""

import re
from functools import cache, lru_cache
from sys import intern

from negotiator.expr.attribute import Attribute
from negotiator.expr.errors import ClassAdException
from negotiator.expr.lexer import simple_literal
from negotiator.expr.limits import MAX_TOKENS, SHALLOW
from negotiator.expr.parser import parse
from negotiator.expr.unparse import unparse_name

_REMEMBERED_FIELDS = 16_384
_LONGEST_FIELD = 4096
_BLANKS = " \t\n\r\f\v"
_PLAIN = r"""[^][;"'/]++|"(?>[^"\\]++|\\.)*+"|/(?![/*])"""
_FIELD = rf"[A-Za-z_]\w*+\s*+=(?>{_PLAIN}|\[(?>{_PLAIN}|;)*+\])++"


def read_fields(text: str, start: int) -> tuple[list[tuple[str, Attribute]], int] | None:
    """Return the lower-case names and attributes of the ad that begins at `start`, and its end."""
    ad, field = _patterns()
    if not (found := ad.match(text, start, start + MAX_TOKENS)):
        return None
    fields = field.findall(text, start, found.end())
    if not fields or max(map(len, fields)) > _LONGEST_FIELD:
        return None
    try:
        return list(map(_entry, fields)), found.end()
    except ClassAdException:
        return None


@cache
def _patterns() -> tuple[re.Pattern[str], re.Pattern[str]]:
    return re.compile(rf"(?as)\s*+\[[\s;]*+(?>{_FIELD}[\s;]*+)*+\]"), re.compile(f"(?as){_FIELD}")


@lru_cache(_REMEMBERED_FIELDS)
def _entry(field: str) -> tuple[str, Attribute]:
    name, _, text = field.partition("=")
    name, text = name.rstrip(), text.strip(_BLANKS)
    if unparse_name(name) != name:
        raise ClassAdException(f"{name} is a keyword")
    if (value := simple_literal(text)) is None and (value := parse(text)).depth > SHALLOW:
        raise ClassAdException("the value is too deep to be parsed apart from its ad")
    return intern(name.lower()), Attribute.of(name, value)
