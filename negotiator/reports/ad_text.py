"""Ads and values as text that holds no control character, and that reads back as it was.

The old syntax has no escapes. So a string with such a character is written as a call of `eval`,
which reads its argument in the new syntax. The expression language does the same for a line end.
"""

import re
from collections.abc import Iterable

from negotiator.expr import ClassAd, ClassAdException, forms
from negotiator.expr.attribute import Attribute
from negotiator.expr.nodes import Literal, Node
from negotiator.expr.unparse import Unparser, eval_string, unparse
from negotiator.model.text import CONTROLS, has_controls, without_controls

_SHORT = 10_000
#: Inside an expression `eval` costs steps, so a long stretch of plain text is kept out of it.
_LONG_AND_PLAIN = re.compile(rf"(?<![^{CONTROLS}])([^{CONTROLS}]{{100,}})(?<!\\)")
#: Each of the writer's own lines begins with a tag, which a user's text cannot.
_USERS_LINE_END = re.compile(r"\n(?!\n? *<|\Z)")
#: JSON has escaped the line ends in strings already.
_LEFT_IN_JSON = re.compile(rf"(?!\n)[{CONTROLS}]")


def long_text(ads: Iterable[ClassAd]) -> str:
    """Return ads in the long form, with exactly one line for each attribute. Tabs may stay."""
    return "".join(map(_long, ads))


def json_text(ads: Iterable[ClassAd]) -> str:
    """Return ads in the JSON form."""
    text = forms.format_json(ads)
    if not has_controls(text, but="\n"):
        return text
    return _LEFT_IN_JSON.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def xml_text(ads: Iterable[ClassAd]) -> str:
    """Return ads in the XML form. What XML cannot hold in an attribute's name is spelt out."""
    text = _USERS_LINE_END.sub("&#10;", forms.format_xml(ads))
    return without_controls(text, but="\n")


def expression_text(node: Node) -> str:
    """Return an expression in the old syntax."""
    text = unparse(node, old=True)
    if not has_controls(text):
        return text
    match node:
        case Literal(str(whole)):
            return eval_string(whole, CONTROLS)  # Alone, it is read as a literal at any length.
    return without_controls(_Escaping(old=True).write(node))


def attribute_text(attribute: Attribute) -> str:
    """Return an attribute's expression as it was written, unless that has control characters."""
    if not has_controls(attribute.text):
        return attribute.text
    try:
        return expression_text(attribute.node)
    except ClassAdException:
        return without_controls(attribute.text)


def _long(ad: ClassAd) -> str:
    text = forms.format_long([ad])
    if text.count("\n") == len(ad.attributes) + 1 and not has_controls(text, but="\n\t"):
        return text
    rewritten = {
        key: Attribute(each.name, attribute_text(each))
        for key, each in ad.attributes.items()
        if has_controls(each.text, but="\t")
    }
    return forms.format_long([ClassAd.wrap(ad.attributes | rewritten)])


class _Escaping(Unparser):
    """Writes expressions in which no string holds a bare control character."""

    def write(self, node: Node) -> str:
        """Return a node's text, with each string that has control characters written by `eval`."""
        match node:
            case Literal(str(text)) if has_controls(text):
                if len(text) > _SHORT and len(pieces := _LONG_AND_PLAIN.split(text)) > 1:
                    return f"strcat({self.join(',', map(Literal, filter(None, pieces)))})"
                return eval_string(text, CONTROLS)
        return super().write(node)
