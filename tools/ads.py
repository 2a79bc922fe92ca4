"""Ads in the long form, as unparsed text.

The tools do not use the package's own parser, because they are its referee.
"""

from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from pathlib import Path

#: The text of each attribute's expression, by the attribute's name.
Ad = dict[str, str]


def parse_ads(lines: Iterable[str]) -> Iterator[Ad]:
    """Yield the ads in lines of `Name = text`, which blank lines separate."""
    for filled, block in groupby(map(str.strip, lines), key=bool):
        if filled:
            yield {name: text for name, _, text in (line.partition(" = ") for line in block)}


def read_ads(path: Path) -> Iterator[Ad]:
    """Yield the ads of a file, one at a time."""
    with path.open() as file:
        yield from parse_ads(file)


def format_ad(ad: Mapping[str, object]) -> str:
    """Format an ad as HTCondor's tools do: sorted by name, with a blank line after it."""
    lines = []
    for name in sorted(ad, key=str.lower):
        value = ad[name]
        lines.append(f"{name} = {str(value).lower() if isinstance(value, bool) else value}\n")
    return "".join(lines) + "\n"


def format_ads(ads: Iterable[Ad]) -> str:
    """Format ads as the text of one file."""
    return "".join(map(format_ad, ads))


def text(ad: Ad, name: str) -> str:
    """Return a string attribute without its quotes."""
    return ad[name].strip('"')
