"""The frame of every page, and the blocks that fill it."""

from base64 import b64encode
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from hashlib import sha256
from importlib.resources import files
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from negotiator.model.figures import shown
from negotiator.model.text import counted, printable

Cell = str | Markup


class PageSection(NamedTuple):
    """A titled part of a page. One that has no blocks is left out."""

    title: str
    #: Plain strings become paragraphs.
    blocks: Sequence[Cell]

    @property
    def anchor(self) -> str:
        """The id of the section's element."""
        return printable(self.title).lower().replace(" ", "-")


class Tile(NamedTuple):
    """A headline figure, with what it is."""

    value: str
    label: str
    note: str = ""
    #: How full its bar is, from 0 to 1, if it has one.
    fraction: float | None = None


def page(
    title: str,
    subtitle: str,
    sections: Iterable[PageSection],
    *,
    finds: str = "a job, user, group or machine",
    refresh: int | None = None,
) -> str:
    """Return a whole document, which renews itself every `refresh` seconds."""
    script = files(__package__).joinpath("templates/page.js").read_text(encoding="utf-8")
    document = render(
        "page.html",
        title=title,
        subtitle=subtitle,
        sections=[section for section in sections if section.blocks],
        finds=finds,
        refresh=refresh,
        script=Markup(script),
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
    )
    return str(document)


def tiles(figures: Iterable[Tile]) -> Markup:
    """Return a row of headline figures."""
    return render("tiles.html", figures=figures)


def lead(sentence: str) -> Markup:
    """Return a paragraph that stands out, for the answer that a page is opened for."""
    return Markup('<p class="lead">{}</p>').format(escaped(sentence))


@lru_cache(maxsize=256)
def badge(kind: str, text: str) -> Markup:
    """Return a word or two on a colour: `bad`, `warn`, `good` or `plain`."""
    return Markup('<span class="badge {}">{}</span>').format(kind, escaped(text))


@lru_cache(maxsize=1024, typed=True)
def with_note(text: Cell, note: str) -> Cell:
    """Return a cell that has a line of smaller text under its own."""
    return Markup("{} <small>{}</small>").format(escaped(text), escaped(note)) if note else text


def escaped(cell: Cell) -> Markup:
    """Return text as markup that shows it just as it is, and markup unchanged."""
    return escape(_spelt_out(cell))


def indented(text: str, depth: int, *, strong: bool = False) -> Markup:
    """Return the name in a row of a tree."""
    name = Markup('<span class="name{}" style="--depth:{}">{}</span>')
    return name.format(" strong" if strong else "", depth, escaped(text))


def render(template: str, **values: object) -> Markup:
    """Return a template filled with the values, which are escaped unless they are markup."""
    return Markup(_environment().get_template(template).render(values))


def _spelt_out(value: object) -> object:
    return printable(value, keep="\N{NBSP}") if type(value) is str else value


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        auto_reload=False,
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_spelt_out,
    )
    environment.filters |= {"shown": shown, "counted": counted}
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment
