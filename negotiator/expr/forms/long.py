"""The long form: one `Name = value` a line, and a blank line between ads.

A pool's file repeats the same few lines a great many times. So each distinct line becomes an
`Attribute` once, which all its ads share, and no value is parsed until it is used.
"""

import re
from collections.abc import Iterable, Iterator
from sys import intern

from negotiator.errors import Location
from negotiator.expr.attribute import Attribute, Attributes
from negotiator.expr.classad import ClassAd
from negotiator.expr.errors import ClassAdException
from negotiator.expr.forms.stream import REMEMBERED_ATTRIBUTES
from negotiator.expr.limits import MAX_AD_LENGTH
from negotiator.expr.parser import parse

_BANNERS = ("--", "***")
_COMMENT = re.compile(r"(?:#|//).*|/\*(?:(?!\*/).)*\*/", re.DOTALL)
_IDENTITY = ("name", "clusterid", "procid")
_NAME = re.compile(r"[ \t]*+([A-Za-z_][\w.]*+|'(?>[^'\\]|\\.)++')[ \t]*+=(?!=|[?!]=)")


class _NotAnAttribute(Exception):
    """A line is not of the form `Name = value`."""


class LineTable(dict[str, tuple[str, Attribute]]):
    """Maps a line to its attribute's lower-case name and the attribute, made on first sight."""

    def __init__(self, most_lines: int = REMEMBERED_ATTRIBUTES) -> None:
        self._most_lines = most_lines
        #: Each name and its key. Keys are interned, so that a lookup need not read their text.
        self._names: dict[str, tuple[str, str]] = {}

    def __missing__(self, line: str) -> tuple[str, Attribute]:
        name, _, text = line.partition(" = ")
        if (known := self._names.get(name)) is None:
            if not name.isidentifier():
                name, text = _split_unusual(line)
            known = (name, intern(name.lower()))
            if name.isidentifier():
                self._names[name] = known
        if not (text := text.strip()):
            raise _NotAnAttribute
        if len(self) >= self._most_lines:
            self.clear()
            self._names.clear()
        entry = self[line] = (known[1], Attribute(known[0], text))
        return entry


def _split_unusual(line: str) -> tuple[str, str]:
    found = _NAME.match(line)
    if found is None:
        raise _NotAnAttribute
    name = found[1]
    if name[0] == "'":
        try:
            name = _quoted_name(name)
        except ClassAdException:
            raise _NotAnAttribute from None
    return name, line[found.end() :]


def _quoted_name(quoted: str) -> str:
    (name,) = ClassAd(f"[{quoted} = 0]")
    return name


def read_long(
    chunks: Iterable[str], source: str, line: int = 1, table: LineTable | None = None
) -> Iterator[ClassAd]:
    """Yield the ads in a text that arrives in pieces and starts on the given line."""
    reader = _Reader(source, line, LineTable() if table is None else table)
    rest = ""
    for chunk in chunks:
        lines = chunk.split("\n")
        lines[0] = rest + lines[0]
        rest = lines.pop()
        yield from reader.read(lines)
        if len(rest) > MAX_AD_LENGTH:
            raise reader.error(f"the line is longer than the limit of {MAX_AD_LENGTH >> 20} MiB")
    if rest:
        yield from reader.read_unfinished(rest)
    yield from reader.end_ad()


class _Reader:
    """Gathers lines into ads, and counts them for error messages."""

    def __init__(self, source: str, line: int, table: LineTable) -> None:
        self.source = source
        self.line = line
        self.entry = table.__getitem__
        self.attributes: Attributes = {}

    def read(self, lines: list[str]) -> Iterator[ClassAd]:
        """Take whole lines, and yield the ads they end. The last may go on in the next call."""
        start, last = 0, len(lines)
        lines.append("")
        while start < last:
            end = lines.index("", start)
            block = lines[start:end]
            try:
                entries = dict(map(self.entry, block))
            except _NotAnAttribute:
                entries = {}
            if len(entries) < len(block) or not entries.keys().isdisjoint(self.attributes.keys()):
                yield from self.read_one_by_one(block)
            else:
                self.attributes = self.attributes | entries if self.attributes else entries
                self.line += len(block)
            if end < last:
                yield from self.end_ad()
                self.line += 1
            start = end + 1

    def read_one_by_one(self, lines: list[str]) -> Iterator[ClassAd]:
        """Take lines that may hold comments, banners or errors, and yield the ads they end."""
        for line in lines:
            stripped = line.strip(" \t\r\f\ufeff")
            if not stripped or stripped.startswith(_BANNERS):
                yield from self.end_ad()
            elif not _COMMENT.fullmatch(stripped):
                self.set(*self.entry_or_error(stripped))
            self.line += 1

    def set(self, key: str, attribute: Attribute) -> None:
        """Add an attribute. A later value wins, unless it shows that two ads have run together."""
        if key in _IDENTITY and self.attributes.get(key, attribute).text != attribute.text:
            raise self.error(f"the ad has a second {attribute.name}; put a blank line between ads")
        self.attributes[key] = attribute

    def read_unfinished(self, line: str) -> Iterator[ClassAd]:
        """Take a last line that has no line end, which is how a file that was cut short ends."""
        try:
            _, attribute = self.entry(line)
            parse(attribute.text, old=True)
        except _NotAnAttribute:
            pass
        except ClassAdException as error:
            raise self.error(f"the file seems cut short in {attribute.name}: {error}") from None
        yield from self.read_one_by_one([line])

    def entry_or_error(self, line: str) -> tuple[str, Attribute]:
        """Return a line's lower-case name and attribute, or raise an error that quotes it."""
        try:
            return self.entry(line)
        except _NotAnAttribute:
            if "\0" in line:
                raise self.error("the file is not UTF-8 text; save it as UTF-8") from None
            raise self.error(f"expected 'Name = value', but found {line[:60]!r}") from None

    def end_ad(self) -> Iterator[ClassAd]:
        """Yield the ad that has been gathered, unless it is empty, and begin the next."""
        if self.attributes:
            yield ClassAd.wrap(self.attributes)
            self.attributes = {}

    def error(self, cause: str) -> ClassAdException:
        """Return an error at the line being read."""
        return ClassAdException(cause, Location(self.source, self.line))


def format_long(ads: Iterable[ClassAd]) -> str:
    """Return ads as `-long` prints them: sorted by name, each followed by a blank line."""
    return "".join([ad.printOld() + "\n" for ad in ads])
