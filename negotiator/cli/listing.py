"""The options by which a report prints its ads rather than its table."""

from collections.abc import Callable, Iterable, Sequence
from functools import wraps
from itertools import chain
from typing import Any, NamedTuple

import click

from negotiator.cli.options import check_expression, json_option, with_options
from negotiator.cli.output import print_data
from negotiator.cli.spelling import AUTOFORMAT, AUTOFORMAT_STYLE
from negotiator.expr import ClassAd
from negotiator.expr.nodes import Node
from negotiator.expr.parser import parse
from negotiator.model.ads import projected
from negotiator.model.columns import Columns
from negotiator.model.references import SCOPES, closure, expressions_in, hides_scopes

#: Gives the ads of a report, with a projection or else whole.
Ask = Callable[[Sequence[str] | None], list[ClassAd]]


class Listing(NamedTuple):
    """How a report was asked to print its ads, if in place of its table."""

    #: `long`, `json`, `xml` or `autoformat`; None for the report's own table.
    form: str | None
    attributes: Sequence[str] = ()
    expressions: Sequence[str] = ()
    style: str = ""
    #: The most ads to show, in any form.
    limit: int | None = None

    @property
    def raw(self) -> bool:
        """Whether the ads themselves were asked for, and not the report's table."""
        return self.form is not None

    def fetch(self, ask: Ask, also: Sequence[str]) -> list[ClassAd]:
        """Return what `ask` gives for the least projection that `print` and `also` need.

        Whole ads cost a schedd forty times as much as one attribute does.
        """
        nodes = [] if self.attributes else list(map(parse, self.expressions))
        names = [*self.attributes, *sorted({name for n in nodes for _, name in n.references})]
        if not (self.attributes or nodes) or not all(map(str.isidentifier, names)):
            return ask(None)
        if any(node.opaque for node in nodes):
            return ask(None)
        ads = ask([*names, *also, *SCOPES])
        return ask(None) if _hide_what_they_read(ads, [*names, *also]) else ads

    def print(self, ads: Iterable[ClassAd], now: float) -> None:
        """Print the ads in the chosen form. `-af` evaluates its expressions at `now`."""
        from negotiator.reports.ad_text import json_text, long_text, xml_text
        from negotiator.reports.autoformat import autoformat

        shown = list(ads)[: self.limit]
        if self.attributes:
            shown = [projected(ad, self.attributes) for ad in shown]
        match self.form:
            case "autoformat":
                print_data(autoformat(shown, self.expressions, self.style, now))
            case "json":
                print_data(json_text(shown))
            case "xml":
                print_data(xml_text(shown))
            case _:
                print_data(long_text(shown))


def _hide_what_they_read(ads: Sequence[ClassAd], names: Iterable[str]) -> bool:
    """Return whether one of these attributes may read a name that a projection has left out."""
    columns = Columns(ads)

    def expressions_under(some: Sequence[str]) -> set[Node]:
        return expressions_in(chain.from_iterable(columns.distinct(set(some)).values()))

    is_opaque = closure(map(str.lower, names), expressions_under).opaque
    return is_opaque or any(map(hides_scopes, columns.rows))


_OPTIONS = (
    click.option("--long", "-l", is_flag=True, help="Print whole ads."),
    json_option,
    click.option("--xml", is_flag=True, help="Print XML."),
    click.option(
        "-af",
        AUTOFORMAT,
        "expressions",
        metavar="EXPR...",
        multiple=True,
        help="Print these values, a line for each ad. -af:h adds headings, -af:j job ids.",
    ),
    click.option(AUTOFORMAT_STYLE, "style", default="", hidden=True),
    click.option("--attributes", metavar="A,B", default="", help="Print only these attributes."),
    click.option("--limit", type=click.IntRange(0), metavar="N", help="Show at most N ads."),
)


def listing_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options to a command, which gets them as `listing`."""

    @wraps(command)
    def run(
        *,
        long: bool,
        as_json: bool,
        xml: bool,
        expressions: Sequence[str],
        style: str,
        attributes: str,
        limit: int | None,
        **others: Any,
    ) -> None:
        for expression in expressions:
            check_expression(expression, f"-af {expression}")
        asked = {"json": as_json, "xml": xml, "autoformat": bool(expressions)}
        chosen = [form for form, wanted in asked.items() if wanted]
        if len(chosen) > 1:
            raise click.UsageError("give only one of --json, --xml and -af")
        form = chosen[0] if chosen else "long" if long or attributes else None
        names = attributes.replace(",", " ").split()
        command(listing=Listing(form, names, expressions, style, limit), **others)

    return with_options(run, _OPTIONS)
