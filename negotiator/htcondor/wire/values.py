"""The values of a message, to and from bytes. No I/O.

    int      8 bytes, big-endian, signed
    string   its bytes and a NUL; on an encrypted connection an int comes first, the length of both
    float    two ints: the mantissa scaled by 2^31 - 1, and the exponent
    blob     an int length, then the bytes
    ad       an int count, that many strings `Name = expression`, then two empty strings

A string need not be UTF-8. Other bytes become surrogate escapes, and go out as they came.

Secret attributes are dropped as ads are read and written, so they cannot reach a log, a report or
another daemon. Only `MessageReader.ad(secrets=True)` and `AdWithSecrets` keep them.
"""

import math
import struct
from collections.abc import Iterable
from dataclasses import dataclass, field
from io import BytesIO
from typing import TypeGuard

from negotiator.expr import ClassAd
from negotiator.expr.attribute import Attribute
from negotiator.expr.values import from_bytes, to_bytes
from negotiator.htcondor.wire.errors import BadAdError, WireError
from negotiator.htcondor.wire.lines import LineCache, ReceivedAd, assignment, is_secret

MAX_STRING_BYTES = 16 * 2**20
MAX_AD_BYTES = 16 * 2**20
MAX_AD_ATTRIBUTES = 2**20

_INT = struct.Struct(">q")
_MANTISSA_SCALE = 2**31 - 1
_SECRET_MARKER = "ZKM"
#: So much is at hand when an ad begins. A longer one may have to be read string by string.
_USUAL_AD_BYTES = 2**16
_READ_AHEAD_BYTES = 2**18


@dataclass(frozen=True, slots=True)
class UntypedAd:
    """An ad to be sent without its two trailing strings, as a few replies are."""

    ad: ClassAd


@dataclass(frozen=True, slots=True)
class AmendedAd:
    """An ad to be sent with attributes added or replaced. `changes` is not changed later."""

    ad: ClassAd
    changes: ClassAd


@dataclass(frozen=True, slots=True)
class AdWithSecrets:
    """An ad to be sent with its secret attributes."""

    ad: ClassAd = field(repr=False)


Value = int | float | str | bytes | ClassAd | UntypedAd | AmendedAd | AdWithSecrets


def without_secrets(ad: ClassAd) -> ClassAd:
    """Return a copy of an ad that lacks its claim ids and other secrets."""
    return ClassAd.wrap({key: each for key, each in ad.attributes.items() if not is_secret(key)})


def in_full(ad: ClassAd, known: LineCache | None = None) -> ClassAd:
    """Return a received ad with all its lines read. `known` has those of other ads."""
    if not _has_lines(ad):
        return ad
    message = MessageWriter(encrypted=True).message([AmendedAd(ad, ClassAd())])
    return MessageReader([message], encrypted=True, known=known).ad()


def _has_lines(ad: ClassAd) -> TypeGuard[ReceivedAd]:
    return hasattr(ad, "lines")


class MessageWriter(dict[Attribute, bytes]):
    """Encodes values. It remembers each attribute's bytes, because slots share most of theirs."""

    def __init__(self, encrypted: bool) -> None:
        super().__init__()
        self._encrypted = encrypted
        self._no_types = self._string("") * 2
        self._added: tuple[ClassAd | None, list[bytes]] = None, []

    def message(self, values: Iterable[Value]) -> bytes:
        """Return the bytes of a message that has these values."""
        return b"".join(map(self._value, values))

    def _value(self, value: Value) -> bytes:
        match value:
            case int():
                return _INT.pack(value)
            case str():
                return self._string(value)
            case AmendedAd():
                return self._amended(value.ad, value.changes) + self._no_types
            case float():
                mantissa, exponent = math.frexp(value)
                return _INT.pack(int(mantissa * _MANTISSA_SCALE)) + _INT.pack(exponent)
            case bytes():
                return _INT.pack(len(value)) + value
            case UntypedAd(ad):
                return self._ad(ad)
            case AdWithSecrets(ad):
                lines = [f"{each.name} = {each.text}" for each in ad.attributes.values()]
                return self.message([len(lines), *lines]) + self._no_types
            case _:
                return self._ad(value) + self._no_types

    def _amended(self, ad: ClassAd, changes: ClassAd) -> bytes:
        disjoint = ad.attributes.keys().isdisjoint(changes.attributes)
        if disjoint and self._encrypted and _has_lines(ad):
            if changes is not self._added[0]:  # All the matches of a request bring the same.
                self._added = changes, self._lines(changes)
            added = self._added[1]
            return b"".join([_INT.pack(ad.line_count + len(added)), ad.lines, *added])
        return self._ad(ClassAd.wrap(ad.attributes | changes.attributes))

    def _ad(self, ad: ClassAd) -> bytes:
        lines = self._lines(ad)
        return _INT.pack(len(lines)) + b"".join(lines)

    def _lines(self, ad: ClassAd) -> list[bytes]:
        return list(filter(None, map(self.__getitem__, ad.attributes.values())))

    def _string(self, text: str) -> bytes:
        # A NUL would end the string early, and the peer would take the rest for further values.
        data = to_bytes(text.replace("\0", "\N{REPLACEMENT CHARACTER}")) + b"\0"
        return _INT.pack(len(data)) + data if self._encrypted else data

    def __missing__(self, attribute: Attribute) -> bytes:
        name = attribute.name
        line = b"" if is_secret(name.lower()) else self._string(f"{name} = {attribute.text}")
        self[attribute] = line
        return line


def _text(data: bytes) -> str:
    if data.find(0) != len(data) - 1 or not data:
        raise WireError("a string does not end where its length says")
    return from_bytes(data[:-1])


class MessageReader:
    """Decodes one message from its chunks, of which it holds only a few at a time."""

    def __init__(
        self, chunks: Iterable[bytes], encrypted: bool, known: LineCache | None = None
    ) -> None:
        """`known` has the public lines of earlier messages, which later ones often repeat."""
        self._chunks = iter(chunks)
        self._encrypted = encrypted
        self._data = b""
        self._position = 0
        self._lines = {False: LineCache(False) if known is None else known, True: LineCache(True)}
        # Reading ahead takes a short message whole, so nobody acts on the half of one.
        self._fill(1)

    def integer(self) -> int:
        """Read an int."""
        return int.from_bytes(self._take(_INT.size), signed=True)

    def real(self) -> float:
        """Read a float, rounded to the nine digits that the encoding carries."""
        mantissa, exponent = self.integer(), self.integer()
        try:
            exact = math.ldexp(mantissa / _MANTISSA_SCALE, exponent)
        except OverflowError:
            raise WireError("a number is out of range") from None
        # The sender truncates, so the middle of the last step is the best guess.
        return float(f"{exact * (1 + 0.5 / abs(mantissa)):.9g}") if mantissa else 0.0

    def blob(self) -> bytes:
        """Read a length, and that many bytes."""
        length = self.integer()
        if not 0 <= length <= MAX_STRING_BYTES:
            raise WireError(f"a length of {length} is not between 0 and {MAX_STRING_BYTES}")
        return self._take(length)

    def string(self) -> str:
        """Read a string. Bytes that are not UTF-8 become surrogate escapes."""
        return _text(self.blob() if self._encrypted else self._take(self._distance_to_nul() + 1))

    def strings(self) -> list[str]:
        """Read strings to the end of the message."""
        found = []
        while self._fill(1):
            found.append(self.string())
        return found

    def ad(self, *, secrets: bool = False, typed: bool = True) -> ClassAd:
        """Read an ad. After a BadAdError, the message can be read on."""
        count = self.integer()
        if not 0 <= count <= MAX_AD_ATTRIBUTES:
            raise WireError(f"an ad of {count} attributes passes the limit of {MAX_AD_ATTRIBUTES}")
        if self._encrypted and typed and (ad := self._at_once(count, secrets)) is not None:
            return ad
        ad, room, fault = ClassAd(), MAX_AD_BYTES, None
        for _ in range(count):
            line = self._line(room)
            line = self._line(room) if line == _SECRET_MARKER else line
            if line is None:
                fault = f"its ad passes the limit of {MAX_AD_BYTES} bytes"
            elif (entry := assignment(line)) is None:
                fault = "its ad has a line that is not `Name = expression`"
            elif secrets or not is_secret(entry[0]):
                ad.attributes[entry[0]], room = entry[1], room - len(line)
        if typed:
            self.string()
            self.string()
        if fault:
            raise BadAdError(fault, ad)
        return ad

    def peek(self) -> bytes | None:
        """Return the unread bytes of a short message, and leave them unread. None if it is long."""
        return None if self._fill(_USUAL_AD_BYTES) else self._data[self._position :]

    def rest(self) -> bytes:
        """Read to the end of the message."""
        whole = BytesIO()
        whole.write(self._take(len(self._data) - self._position))
        whole.writelines(self._chunks)
        return whole.getvalue()

    def _line(self, room: int) -> str | None:
        """Read a string, or pass over one that states a length of more than `room`."""
        if not self._encrypted:
            return self.string()
        if (length := self.integer()) <= max(room, len(_SECRET_MARKER) + 1):
            return _text(self._take(max(0, length)))
        for left in range(length, 0, -_READ_AHEAD_BYTES):
            self._take(min(left, _READ_AHEAD_BYTES))
        return None

    def _at_once(self, count: int, secrets: bool) -> ClassAd | None:
        """Read the rest of an ad, or return None having consumed nothing."""
        self._fill(_USUAL_AD_BYTES)
        found = self._lines[secrets].read(self._data, self._position, count)
        if found is None:
            return None
        ad, self._position = found
        return ad

    def _distance_to_nul(self) -> int:
        while (end := self._data.find(0, self._position)) < 0:
            held = len(self._data) - self._position
            if held > MAX_STRING_BYTES:
                raise WireError(f"a string passes the limit of {MAX_STRING_BYTES} bytes")
            if not self._fill(held + 1):
                raise WireError("a message ends in the middle of a value")
        return end - self._position

    def _take(self, size: int) -> bytes:
        if not self._fill(size):
            raise WireError("a message ends in the middle of a value")
        self._position += size
        return self._data[self._position - size : self._position]

    def _fill(self, size: int) -> bool:
        """Hold at least `size` unread bytes, if the message has that many."""
        held = len(self._data) - self._position
        if held >= size:
            return True
        parts = []
        while held < size + _READ_AHEAD_BYTES and (chunk := next(self._chunks, None)) is not None:
            parts.append(chunk)
            held += len(chunk)
        if parts:
            self._data, self._position = b"".join([self._data[self._position :], *parts]), 0
        return held >= size
