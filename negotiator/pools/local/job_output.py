"""A job's output files: keeping what earlier runs wrote, and finding which bytes are whose.

Several jobs may name one file. So each run's `Extent` is kept in its job's ad, with a checksum that
tells whether those bytes are still there. Callers have the job's rights, except as
`closed` says.
"""

import glob
import os
import stat
import zlib
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import BinaryIO

from negotiator.pools.local.runfiles import Extent, OpenMode

#: How much of each end of an extent goes into its checksum.
_CHECKED_BYTES = 2**16


def writing_flags(path: str, mode: str) -> int:
    """Return the flags to open an output file with, after backing it up if `mode` says so."""
    if mode == OpenMode.BACK_UP:
        # What cannot be renamed is appended to.
        with suppress(OSError):
            state = os.lstat(path)
            if stat.S_ISREG(state.st_mode) and state.st_size:
                names = (f"{path}.~{number}~" for number in count(1))
                Path(path).rename(next(name for name in names if not os.path.lexists(name)))
    return os.O_WRONLY | os.O_CREAT | (os.O_TRUNC if mode == OpenMode.TRUNCATE else os.O_APPEND)


def remark(path: Path, text: str) -> None:
    """Add a line of the scheduler's own to a job's output, if that is a file with room for it."""
    with suppress(OSError, ValueError):
        if path.is_file():
            flags = os.O_WRONLY | os.O_APPEND | os.O_NONBLOCK | os.O_NOCTTY
            with os.fdopen(os.open(path, flags), "w", errors="replace") as file:
                file.write(f"negotiator: {text}\n")


def open_regular(path: Path) -> BinaryIO | None:
    """Open a file for reading. Return None if it is missing, or is a pipe or a device."""
    if not path.is_file():
        return None
    return os.fdopen(os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY), "rb")


def closed(path: Path, extent: Extent, owner: int | None = None) -> Extent:
    """Return the extent of a run that has just ended.

    A caller with other rights than the job's names the `owner` whose files alone may be read.
    """
    with suppress(OSError, ValueError):
        if file := open_regular(path):
            with file:
                state = os.fstat(file.fileno())
                start, end = extent.start if extent.start <= state.st_size else 0, state.st_size
                if owner in (None, state.st_uid):
                    return Extent(start, end, _checksum(file, start, end))
    return extent


def find(path: Path, extent: Extent) -> BinaryIO | None:
    """Open the file that holds an extent: the one of that name, or one of its backups."""
    for candidate in _with_backups(path) if extent.end is not None else [path]:
        if file := open_regular(candidate):
            if extent.end is None or extent.checksum == _checksum(file, extent.start, extent.end):
                return file
            file.close()
    return None


def _with_backups(path: Path) -> Iterator[Path]:
    yield path
    yield from path.parent.glob(f"{glob.escape(path.name)}.~*~")


def _checksum(file: BinaryIO, start: int, end: int) -> int:
    size = min(_CHECKED_BYTES, end - start)
    head, tail = (os.pread(file.fileno(), size, offset) for offset in (start, end - size))
    return zlib.crc32(head + tail)
