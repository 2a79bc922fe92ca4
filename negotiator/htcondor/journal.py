"""The journal in which HTCondor keeps a table of records: reading one whole, and writing one whole.

Each line makes or removes a record, or sets or removes an attribute. The lines of a transaction
count only once its end has been written. Words are bytes, and only ASCII white space parts them.
"""

import os
import stat
import tempfile
from collections.abc import Iterable, Mapping
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

from negotiator.errors import Location, NegotiatorError
from negotiator.expr.values import from_bytes, to_bytes

#: The texts of a record's attributes, by lower-case name.
Record = dict[str, str]


class _Operation(IntEnum):
    """The number that opens a line of the journal."""

    NEW_RECORD = 101
    REMOVE_RECORD = 102
    SET = 103
    UNSET = 104
    BEGIN = 105
    END = 106
    SEQUENCE_NUMBER = 107


#: By the word that opens a line, what it does and the fewest words that it has.
_OPERATIONS = {
    b"%d" % operation: (operation, words)
    for operation, words in zip(_Operation, (2, 2, 4, 3, 1, 1, 4), strict=True)
}


class Journal(NamedTuple):
    """The records that a file's lines leave, and what the file tells of itself."""

    records: dict[str, Record]
    #: When the file was begun. HTCondor keeps this when it compacts the file.
    created: str | None
    #: Whether a transaction has ended. A compacted table comes before any, so it is then whole.
    committed: bool


def replay(data: bytes, path: Path) -> Journal:
    """Return the records. A file that is damaged or cut short is refused at its line."""
    records: dict[str, Record] = {}
    created, committed, open_since = None, False, None
    *lines, rest = data.split(b"\n")
    for number, line in enumerate(lines, start=1):
        if not (words := line.strip().split(maxsplit=3)):
            continue
        operation, least = _OPERATIONS.get(words[0], (None, 0))
        if operation is None or len(words) < least or b"\0" in line:
            cause = "this is not a line of HTCondor's accountant log"
            raise NegotiatorError(cause, Location(str(path), number))
        key, name, text = [*map(from_bytes, words[1:]), "", "", ""][:3]
        if operation is _Operation.SET and key in records:
            records[key][name.lower()] = text
        elif operation is _Operation.UNSET:
            records.get(key, {}).pop(name.lower(), None)
        elif operation is _Operation.NEW_RECORD:
            records.setdefault(key, {})
        elif operation is _Operation.REMOVE_RECORD:
            records.pop(key, None)
        elif operation is _Operation.BEGIN:
            open_since = open_since or number
        elif operation is _Operation.END:
            committed, open_since = True, None
        elif operation is _Operation.SEQUENCE_NUMBER:
            created = text
    if open_since or rest:
        what = "transaction" if open_since else "line"
        cause = f"the file is cut short: the {what} that begins here has no end"
        raise NegotiatorError(cause, Location(str(path), open_since or len(lines) + 1))
    return Journal(records, created, committed)


def without_unfinished_end(data: bytes) -> bytes:
    """Return a file up to a last line or transaction that has no end, as HTCondor reads it.

    A file in which no transaction has ended may lack any part of its table, and stays as it is.
    """
    lines = data[: data.rfind(b"\n") + 1]
    begun, ended = (lines.rfind(b"\n%d" % each) for each in (_Operation.BEGIN, _Operation.END))
    if ended < 0:
        return data
    return lines[: begun + 1] if begun > ended else lines


def is_key(text: str) -> bool:
    """Return whether a line can hold this as a record's key."""
    data = to_bytes(text)
    return data.split() == [data] and b"\0" not in data


def record_lines(key: str, attributes: Mapping[str, object]) -> bytes:
    """Return the lines that make one record."""
    lead = f"{_Operation.SET} {key} "
    lines = [f"{lead}{name} {value}\n" for name, value in attributes.items()]
    return to_bytes("".join([f"{_Operation.NEW_RECORD} {key} * *\n", *lines]))


def journal_of(records: Iterable[bytes], created: str) -> bytes:
    """Return a file of one transaction, so that no part of it can pass for the whole."""
    head = f"{_Operation.SEQUENCE_NUMBER} 1 CreationTimestamp {created}\n{_Operation.BEGIN} \n"
    return b"".join([to_bytes(head), *records, to_bytes(f"{_Operation.END} \n")])


def replace_file(path: Path, data: bytes) -> None:
    """Replace a file atomically, and wait until the new one is on disk.

    HTCondor must be able to append to it. So root gives it to the old file's owner, or else to the
    folder's. It keeps the old file's mode, and a new one has HTCondor's 0600.
    """
    path = path.resolve()
    old = path.stat() if path.exists() else None
    owner = old if old and old.st_uid else path.parent.stat()
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=f"{path.name}.") as folder:
        draft = Path(folder, path.name)
        with draft.open("xb") as file:
            file.write(data)
            file.flush()
            os.fchmod(file.fileno(), 0o600 | (stat.S_IMODE(old.st_mode) if old else 0))
            if os.geteuid() == 0:
                os.fchown(file.fileno(), owner.st_uid, owner.st_gid)
            os.fsync(file.fileno())
        draft.replace(path)
    directory = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(directory)
    finally:
        os.close(directory)
