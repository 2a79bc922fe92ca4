"""The frame of every page, and the blocks that fill it."""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from negotiator.model.figures import shown
from negotiator.model.text import counted, printable

#: A longer table shows this many rows, and the rest on request.
ROWS_IN_VIEW = 15


class PageSection(NamedTuple):
    """A titled part of a page. One that has no blocks is left out."""

    title: str
    #: Plain strings become paragraphs.
    blocks: Sequence[str | Markup]


def page(
    title: str, subtitle: str, sections: Iterable[PageSection], refresh: int | None = None
) -> str:
    """Return a whole document, which reloads itself every `refresh` seconds."""
    filled = [section for section in sections if section.blocks]
    return str(
        render("page.html", title=title, subtitle=subtitle, sections=filled, refresh=refresh)
    )


def tiles(figures: Iterable[tuple[str, str]]) -> Markup:
    """Return headline figures, each a value and what it is."""
    return render("tiles.html", figures=figures)


def table(
    headings: Sequence[str], rows: Iterable[Sequence[str | Markup]], *, fold: bool = True
) -> Markup:
    """Return an HTML table. With `fold`, a long one shows its first rows until it is opened.

    A heading that begins with `>` aligns its column to the right, as in a text table.
    """
    columns = [(heading.removeprefix(">"), heading.startswith(">")) for heading in headings]
    listed = list(rows)
    folded = fold and len(listed) > 2 * ROWS_IN_VIEW
    return render("table.html", columns=columns, rows=listed, folded=folded, in_view=ROWS_IN_VIEW)


def indented(text: str, depth: int, *, strong: bool = False) -> Markup:
    """Return the name in a row of a tree."""
    return render("indented.html", text=text, depth=depth, strong=strong)


def render(template: str, **values: object) -> Markup:
    """Return a template filled with the values, which are escaped unless they are markup."""
    return Markup(_environment().get_template(template).render(values))


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value, keep="\N{NBSP}") if type(value) is str else value,
    )
    environment.filters |= {"shown": shown, "counted": counted}
    return environment
