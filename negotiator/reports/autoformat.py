"""HTCondor's `-af`: the values of some expressions, a line for each ad."""

from collections.abc import Iterable, Sequence

from negotiator.errors import NegotiatorError
from negotiator.expr import ClassAd
from negotiator.expr.attribute import to_node
from negotiator.expr.evaluator import Evaluator
from negotiator.expr.nodes import Node, Reference
from negotiator.expr.parser import parse
from negotiator.expr.values import Result, as_number
from negotiator.model.autoclusters import job_id
from negotiator.model.text import duration, moment, without_controls
from negotiator.reports.ad_text import attribute_text, expression_text
from negotiator.reports.tables import table

STYLES = "jlhVrTY,tng"


def value_text(value: Result) -> str:
    """Return a value as HTCondor's tools print it: a string bare, and the rest as literals."""
    if type(value) is int:
        return str(value)
    return without_controls(value) if isinstance(value, str) else expression_text(to_node(value))


def autoformat(ads: Iterable[ClassAd], expressions: Sequence[str], style: str, now: float) -> str:
    """Return the values of the expressions in each ad, laid out as the letters of `style` say."""
    if unknown := set(style) - set(STYLES):
        raise NegotiatorError(f"-af has no style {min(unknown)}; the styles are {STYLES}")
    evaluator = Evaluator(now)
    nodes = [parse(expression) for expression in expressions]
    labels = [f"{expression} = " if "l" in style else "" for expression in expressions]
    rows = (
        ([str(job_id(ad))] if "j" in style else [])
        + [
            label + _field(node, ad, style, evaluator)
            for label, node in zip(labels, nodes, strict=True)
        ]
        for ad in ads
    )
    headings = ["ID", *expressions] if "j" in style else list(expressions)
    separator = _separator(style)
    if "h" not in style:
        lines = [separator.join(row) for row in rows]
    elif separator == " ":
        lines = table(headings, rows)
    else:
        lines = [separator.join(row) for row in (headings, *rows)]
    before = "\n" if "g" in style else ""
    return "".join(f"{before}{line}\n" for line in lines)


def _separator(style: str) -> str:
    after_field = "\n" if "n" in style else "," if "," in style else ""
    before_field = "\t" if "t" in style else "" if "g" in style else " "
    return after_field + before_field


def _field(node: Node, ad: ClassAd, style: str, evaluator: Evaluator) -> str:
    if "r" in style:
        if not isinstance(node, Reference):
            return expression_text(node)
        return (
            attribute_text(ad.attributes[node.name]) if node.name in ad.attributes else "undefined"
        )
    value = evaluator.evaluate(node, ad)
    seconds = as_number(value) if "T" in style or "Y" in style else None
    if seconds is not None and abs(seconds) < float("inf"):
        return duration(seconds) if "T" in style else moment(seconds)
    return expression_text(to_node(value)) if "V" in style else value_text(value)
