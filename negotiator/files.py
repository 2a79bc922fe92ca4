"""Reading the text files that users give us."""

import io
from pathlib import Path
from typing import BinaryIO

from negotiator.errors import Location, NegotiatorError

MAX_FILE_BYTES = 64 * 2**20


def read_text(path: Path, limit: int = MAX_FILE_BYTES) -> str:
    """Return a UTF-8 file's text, without a byte-order mark and with plain line ends."""
    try:
        with path.open("rb") as file:
            return read_stream(file, str(path), limit)
    except OSError as error:
        raise unreadable(path, error) from error


def read_stream(stream: BinaryIO, source: str, limit: int = MAX_FILE_BYTES) -> str:
    """Return a stream's text as `read_text` returns a file's. `source` names it in errors."""
    data = stream.read(limit + 1)
    if len(data) > limit:
        cause = f"the file is larger than the limit of {limit / 2**20:g} MiB"
        raise NegotiatorError(cause, Location(source))
    try:
        return io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig").read()
    except UnicodeDecodeError as error:
        byte, line = error.object[error.start], error.object.count(b"\n", 0, error.start) + 1
        cause = f"the file is not UTF-8 text (byte 0x{byte:02x}); save it as UTF-8"
        raise NegotiatorError(cause, Location(source, line)) from error


def unreadable(path: Path, error: OSError) -> NegotiatorError:
    """Return the user's version of an error from opening or reading `path`."""
    return NegotiatorError(error.strerror or str(error), Location(str(path)))
