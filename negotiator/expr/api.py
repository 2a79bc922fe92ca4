"""The functions of HTCondor's `classad2` module."""

from collections.abc import Iterable, Iterator
from enum import IntEnum
from itertools import takewhile
from typing import TYPE_CHECKING, TextIO

from negotiator.expr.classad import LAST_ERROR, ClassAd
from negotiator.expr.errors import ClassAdException
from negotiator.expr.nodes import Literal
from negotiator.expr.parser import parse
from negotiator.expr.unparse import unparse_value

if TYPE_CHECKING:
    from negotiator.expr.forms import Form


class Parser(IntEnum):
    """The form in which ads are written. With `Auto` or `FileAuto`, the text tells."""

    Auto = -1
    Old = 0
    XML = 1
    JSON = 2
    New = 3
    FileAuto = 4


ParserType = Parser
_FORMS: "dict[Parser, Form]" = {
    Parser.Old: "long",
    Parser.XML: "xml",
    Parser.JSON: "json",
    Parser.New: "new",
}


def parseAds(input: str | Iterable[str], parser: Parser = Parser.Auto) -> Iterator[ClassAd]:
    """Yield the ads of a text or an open file. A malformed value is an error."""
    from negotiator.expr.forms import parse_ads

    text = input if isinstance(input, str) else "".join(input)
    ads = parse_ads(text, str(getattr(input, "name", "<text>")), _FORMS.get(parser))
    for number, ad in enumerate(ads, 1):
        for attribute in ad.attributes.values():
            try:
                attribute.literal()
            except ClassAdException as error:
                raise ClassAdException(f"{attribute.name} in ad {number}: {error}") from None
        yield ad


def parseOne(input: str | Iterable[str], parser: Parser = Parser.Auto) -> ClassAd:
    """Return all the ads of a text or an open file, merged into one."""
    merged = ClassAd()
    for ad in parseAds(input, parser):
        merged.update(ad)
    return merged


def parseNext(input: str | TextIO, parser: Parser = Parser.Auto) -> ClassAd | None:
    """Return the first ad of a text, or the next of an open file; None if there is none.

    A file must be in the long or the new form, and is read no further than that ad.
    """
    if isinstance(input, str):
        return next(parseAds(input, parser), None)
    while text := _next_ad_text(input):
        if (ad := next(parseAds(text, parser), None)) is not None:
            return ad
    return None


def _next_ad_text(file: TextIO) -> str:
    """Read a comment, or else an ad: up to a blank line, or in the new form to its last bracket."""
    from negotiator.expr.forms.new import is_whole_ad

    while (text := file.read(1)).isspace():
        pass
    if text in ("#", "/"):
        return text + file.readline()
    if text != "[":
        return text + file.readline() + "".join(takewhile(str.strip, iter(file.readline, "")))
    while (character := file.read(1)) and not (character == "]" and is_whole_ad(text + "]")):
        text += character
    return text + character


def lastError() -> str:
    """Return the limit or malformed attribute that last made an evaluation give `error`."""
    return LAST_ERROR.get()


def quote(input: str) -> str:
    """Return the literal for a string, in the new syntax."""
    return unparse_value(input)


def unquote(input: str) -> str:
    """Return the string that a literal in the new syntax stands for."""
    match parse(input):
        case Literal(str(text)):
            return text
    raise ClassAdException(f"{input[:40]!r} is not a string in quotes")
