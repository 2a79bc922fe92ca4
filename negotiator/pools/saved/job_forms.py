"""The forms of a file of jobs that can be read by templates, since they have a value to a line."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from itertools import chain

from negotiator.expr import ClassAd
from negotiator.expr.attribute import Attribute
from negotiator.expr.forms.json import MemberTable, read_json
from negotiator.expr.forms.long import LineTable, read_long
from negotiator.expr.values import from_bytes, to_bytes

_REMEMBERED_LINES = 10_000


class JobForm(ABC):
    """How the ads of one file are written."""

    #: What ends an ad, and what stands before a name, after it, and after a value.
    ad_end: bytes
    indent: bytes
    sign: bytes
    line_end: bytes
    #: The pattern of the values that a hole may have. They cannot make the file unreadable.
    value: bytes

    def __init__(self, source: str) -> None:
        self._source = source

    def lead(self, name: str) -> bytes:
        """Return what precedes the value of an attribute, from the line end before it."""
        return b"\n" + self.indent + to_bytes(name) + self.sign

    @abstractmethod
    def read_piece(self, text: bytes, line: int) -> Iterator[ClassAd]:
        """Yield the ads of a piece of the file that starts on this line, and ends as an ad does."""

    @abstractmethod
    def read_rest(self, chunks: Iterable[str], line: int) -> Iterator[ClassAd]:
        """Yield the ads from the start of a piece to the end of the file."""

    @abstractmethod
    def entries(self, lines: Iterable[str]) -> Iterator[tuple[str, Attribute]]:
        """Yield the lower-case name and the attribute of each line that has a hole."""

    @abstractmethod
    def is_plain(self, text: bytes, ad: ClassAd) -> bool:
        """Return whether a piece with this one ad would mean the same after any other piece."""

    @abstractmethod
    def names_once(self, text: bytes, name: str) -> bool:
        """Return whether a plain piece has this lower-case name only where the ad gets it from."""


class LongForm(JobForm):
    """What `condor_q -long` writes."""

    ad_end, indent, sign, line_end = b"\n\n", b"", b" = ", b"\n"
    value = rb" ?[!-~].*+"

    def __init__(self, source: str) -> None:
        super().__init__(source)
        self._table = LineTable(_REMEMBERED_LINES)

    def read_piece(self, text: bytes, line: int) -> Iterator[ClassAd]:
        """Yield the ads of a piece that ends with a blank line."""
        return read_long([from_bytes(text)], self._source, line, self._table)

    def read_rest(self, chunks: Iterable[str], line: int) -> Iterator[ClassAd]:
        """Yield the ads of the rest of the file."""
        return read_long(chunks, self._source, line)

    def entries(self, lines: Iterable[str]) -> Iterator[tuple[str, Attribute]]:
        """Yield the name and attribute of each `Name = value`."""
        return map(self._table.__getitem__, lines)

    def is_plain(self, text: bytes, ad: ClassAd) -> bool:
        """Return whether the piece has a line for each attribute, and then only the blank one."""
        return text.count(b"\n") == len(ad) + 1

    def names_once(self, text: bytes, name: str) -> bool:
        """Return true, since a plain piece has no line to spare."""
        return True


class JsonForm(JobForm):
    """What `condor_q -json` writes. Every piece but the first starts within a list."""

    ad_end, indent, sign, line_end = b"\n}", b'  "', b'": ', b",\n"
    value = (
        rb'(?:"(?!\\?/Expr\()(?>[^"\\\n\0]++|\\["\\/bfnrt])*+"|true|false|null'
        rb"|-?(?:0|[1-9][0-9]{0,17}+)(?:\.[0-9]++)?(?:[eE][-+]?[0-9]++)?)"
    )

    def __init__(self, source: str) -> None:
        super().__init__(source)
        self._table = MemberTable(_REMEMBERED_LINES)

    def read_piece(self, text: bytes, line: int) -> Iterator[ClassAd]:
        """Yield the ads of a piece, which must leave a list open."""
        return read_json(_in_list([from_bytes(text), "]"], line), self._source, line, self._table)

    def read_rest(self, chunks: Iterable[str], line: int) -> Iterator[ClassAd]:
        """Yield the ads of the rest of the file."""
        return read_json(_in_list(chunks, line), self._source, line)

    def entries(self, lines: Iterable[str]) -> Iterator[tuple[str, Attribute]]:
        """Yield the name and attribute of each `  "Name": value,`."""
        return (self._table[line[len(self.indent) : -1]] for line in lines)

    def is_plain(self, text: bytes, ad: ClassAd) -> bool:
        """Return whether only a comma precedes the ad."""
        return text.startswith(b"\n,\n{\n")

    def names_once(self, text: bytes, name: str) -> bool:
        """Return whether the name is neither repeated, nor also that of a nested member."""
        return text.lower().count(b'"' + to_bytes(name) + b'"') == 1


def _in_list(chunks: Iterable[str], line: int) -> Iterable[str]:
    return chain("[", chunks) if line > 1 else chunks
