"""Files of ads in the long, new, JSON and XML forms.

Readers take text in pieces and yield ads one at a time, so a file may be of any size. Writers
take any number of ads and return the whole text, as HTCondor's tools print it.
"""

import gzip
import re
import zlib
from codecs import iterdecode
from collections.abc import Callable, Iterable, Iterator
from io import BufferedIOBase, BufferedReader
from itertools import chain
from pathlib import Path
from typing import Literal

from negotiator.errors import Location, NegotiatorError
from negotiator.expr.classad import ClassAd
from negotiator.expr.forms.json import format_json, read_json, to_json
from negotiator.expr.forms.long import format_long, read_long
from negotiator.expr.forms.new import format_new, read_new
from negotiator.expr.forms.stream import FILLER
from negotiator.expr.forms.xml import format_xml, read_xml
from negotiator.files import unreadable

__all__ = [
    "Form",
    "decoded",
    "form_of",
    "format_json",
    "format_long",
    "format_new",
    "format_xml",
    "parse_ads",
    "parse_chunks",
    "read_ads",
    "read_blocks",
    "read_chunks",
    "to_json",
]

Form = Literal["long", "new", "json", "xml"]

_GZIP_MAGIC = b"\x1f\x8b"
_CHUNK_LENGTH = 2**17
_READERS: dict[Form, Callable[[Iterable[str], str], Iterator[ClassAd]]] = {
    "long": read_long,
    "new": read_new,
    "json": read_json,
    "xml": read_xml,
}


def read_ads(path: Path, progress: Callable[[int], object] | None = None) -> Iterator[ClassAd]:
    """Yield the ads of a file in any form. `progress` is told the length of each piece read."""
    return parse_chunks(read_chunks(path, progress), str(path))


def parse_chunks(chunks: Iterator[str], source: str) -> Iterator[ClassAd]:
    """Yield the ads of a text that arrives in pieces, of which the first shows its form."""
    first = next(chunks, "")
    yield from _READERS[form_of(first)](chain([first], chunks), source)


def parse_ads(text: str, source: str = "<text>", form: Form | None = None) -> Iterator[ClassAd]:
    """Yield the ads of a text in this form, or in any. `source` names the text in errors."""
    return _READERS[form or form_of(text)]([text], source)


def read_chunks(path: Path, progress: Callable[[int], object] | None = None) -> Iterator[str]:
    """Yield a file's text in pieces. A stray byte in one user's job does not spoil the file."""
    return decoded(read_blocks(path, progress))


def decoded(blocks: Iterable[bytes]) -> Iterator[str]:
    """Yield the text of a file's bytes."""
    return iterdecode(blocks, "utf-8-sig", "surrogateescape")


def read_blocks(path: Path, progress: Callable[[int], object] | None = None) -> Iterator[bytes]:
    """Yield a file's bytes in pieces, unzipped and with plain line ends."""
    try:
        with path.open("rb") as raw, _unzipped(raw, path.suffix == ".gz") as file:
            while block := file.read(_CHUNK_LENGTH):
                if b"\r" in block:  # One that does not end a line may be part of a string.
                    block += file.read(1) if block.endswith(b"\r") else b""
                    block = block.replace(b"\r\n", b"\n")
                if progress:
                    progress(len(block))
                yield block
    except OSError as error:
        raise unreadable(path, error) from error
    except (EOFError, zlib.error) as error:
        raise NegotiatorError(f"the file is damaged: {error}", Location(str(path))) from error


def _unzipped(raw: BufferedReader, named_gz: bool) -> BufferedIOBase:
    return gzip.GzipFile(fileobj=raw) if named_gz or raw.peek(2).startswith(_GZIP_MAGIC) else raw


def form_of(beginning: str) -> Form:
    """Tell the form of a text from how it begins. `[]` is an empty list, not an empty ad."""
    found = re.match(rf"{FILLER}(?>(\[\s*+\]{FILLER}))*+(.?)\s*+(.?)", beginning)
    match found.groups("") if found else ():
        case (_, "<", _):
            return "xml"
        case (_, "{", '"') | (_, "[", "{" | ""):
            return "json"
        case (_, "[" | "{", _):
            return "new"
        case (empty_lists, _, _) if empty_lists:
            return "json"
    return "long"
