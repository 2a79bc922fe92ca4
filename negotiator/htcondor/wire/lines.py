"""The lines of an ad, `Name = expression`, and a quick way to read all those of one ad.

On an encrypted connection, seven zero bytes lie between two strings of under 64 KiB: a terminator
and the high part of a length. So one `split` cuts an ad into pieces, each two bytes of length and
a line, and a pool's ads repeat most of their pieces. That is exact because each distinct piece is
checked against its length, and the pieces against the count. Any other ad is left to the caller,
who reads it string by string.

An ad that was read so keeps its lines as they came, which are the very bytes to send it on with.
"""

import re
from sys import intern

from negotiator.expr import ClassAd
from negotiator.expr.attribute import Attribute
from negotiator.expr.values import from_bytes

SECRET_NAMES = frozenset(
    {"capability", "claimid", "claimids", "claimidlist", "childclaimids", "transferkey"}
)
_ASSIGNMENT = re.compile(r"\s*([^\s=]+)\s*=\s*(.*)", re.DOTALL)
_REMEMBERED_LINES = 200_000
_HIGH_PART = bytes(6)
_BETWEEN = b"\0" + _HIGH_PART
#: The last line's terminator, and the two empty strings.
END_OF_AD = b"\0" + (_HIGH_PART + b"\0\1\0") * 2
#: The int with which a collector says that no further ad follows.
END_OF_REPLY = bytes(8)

#: An attribute, after its lower-case name.
Entry = tuple[str, Attribute]


def is_secret(lower_name: str) -> bool:
    """Return whether an attribute holds a claim id, a key or another of HTCondor's secrets."""
    return lower_name in SECRET_NAMES or lower_name.startswith("_condor_priv")


def assignment(line: str) -> Entry | None:
    """Return the attribute, if the line is `Name = expression`."""
    parts = _ASSIGNMENT.fullmatch(line)
    return (intern(parts[1].lower()), Attribute(parts[1], parts[2])) if parts else None


class ReceivedAd(ClassAd):
    """An ad that also keeps its lines as they came.

    It is not to be changed. Its copies may be, so they lack `lines`.
    """

    __slots__ = ("line_count", "lines")
    #: As they came, each with its length and terminator. A lazy ad has read only some of them.
    lines: bytes | memoryview
    line_count: int


class _OddLineError(Exception):
    """The quick way does not apply."""


class LineCache(dict[bytes, Entry]):
    """The attribute of each distinct piece. Without `secrets`, a secret makes its line odd."""

    def __init__(self, secrets: bool) -> None:
        self._secrets = secrets
        #: Each name and its key. Keys are interned, so that a lookup need not read their text.
        self._names: dict[str, tuple[str, str]] = {}

    def read(self, data: bytes, start: int, count: int) -> tuple[ClassAd, int] | None:
        """Return the ad whose `count` lines begin at `start`, and where it ends."""
        end = data.find(END_OF_AD, start)
        if end < 0 or not data.startswith(_HIGH_PART, start):
            return None
        if len(self) > _REMEMBERED_LINES:
            self.clear()
            self._names.clear()
        lines = data[start : end + 1]
        pieces = lines[len(_HIGH_PART) : -1].split(_BETWEEN)
        try:
            ad = ReceivedAd.wrap(dict(map(self.__getitem__, pieces)))
        except _OddLineError:
            return None
        if count != len(pieces):
            return None
        # A schedd sends a cluster's lines and then the job's own, so a name may come twice.
        if count == len(ad.attributes) and not self._secrets:
            ad.lines, ad.line_count = lines, count
        return ad, end + len(END_OF_AD)

    def __missing__(self, piece: bytes) -> Entry:
        name, _, text = from_bytes(piece[2:]).partition(" = ")
        if not text or "\0" in text or piece[0] * 256 + piece[1] != len(piece) - 1:
            raise _OddLineError
        name, key = self._names.get(name) or self._learn(name)
        entry = self[piece] = key, Attribute(name, text.lstrip())
        return entry

    def _learn(self, name: str) -> tuple[str, str]:
        key = intern(name.lower())
        if not name.isidentifier() or (is_secret(key) and not self._secrets):
            raise _OddLineError
        self._names[name] = name, key
        return name, key
