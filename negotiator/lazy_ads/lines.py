"""The lines of many ads, looked at with numpy and not one by one.

Every line is checked for the form `Name = value`, and gets a hash of its name in any letter case.
So the lines with a name's hash are all those of that name, and perhaps a few others.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import count
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Positions: TypeAlias = NDArray[np.intp]

#: Work goes in pieces that fit the processor's cache.
BYTES_AT_ONCE = 2**18
_LINES_AT_ONCE = 2**14
_FEW_HASHES = 100
_WIDEST = 512
_LONGEST_NAME = 56
#: By the length of a name, which bits are its own in the four bytes that end with it.
_TAILS = np.array([2**32 - 256 ** max(0, 4 - n) for n in range(_LONGEST_NAME + 1)], np.uint32)


class Irregular(Exception):
    """The text is not as a program writes it. A plain reader must take it, or say what is wrong."""


class LineIndex:
    """An index of a text's lines: where each starts and ends, and the hash of its name."""

    def __init__(self, data: memoryview, pieces: Iterable[tuple[Positions, Positions]]) -> None:
        """Each piece says where some lines start and end. Raises Irregular."""
        # Once it has freed a block this large, glibc stops handing each piece's memory back to
        # the system, only to ask for it again. That would double the time.
        np.empty(16 * BYTES_AT_ONCE, np.uint8)
        self._data, narrow = data, np.min_scalar_type(len(data))
        columns = [
            (starts.astype(narrow), ends.astype(narrow), _hashes_of(data, starts, ends))
            for starts, ends in pieces
            if len(starts)
        ]
        if not columns:
            raise Irregular
        self.starts, self.ends, self._hashes = map(np.concatenate, zip(*columns, strict=True))
        #: By hash, whether some line has it.
        self.has = np.zeros(2**16, np.bool_)
        for _, _, hashes in columns:
            self.has[hashes.astype(np.intp)] = True

    def with_hashes(self, hashes: list[int]) -> Iterator[Positions]:
        """Yield the numbers of the lines that have these hashes, those of each hash in order."""
        if len(hashes) <= _FEW_HASHES:
            found = [(self._hashes == name_hash).nonzero()[0] for name_hash in hashes]
        else:
            numbers = np.isin(self._hashes, hashes).nonzero()[0]
            found = [numbers[self._hashes[numbers].argsort(kind="stable")]]
        for numbers in found:
            for first in range(0, len(numbers), _LINES_AT_ONCE):
                yield numbers[first : first + _LINES_AT_ONCE]

    def beginning_with(self, character: str) -> list[bytes]:
        """Return the distinct lines that begin with this character."""
        firsts = np.frombuffer(self._data, np.uint8)[self.starts]
        numbers = (firsts == ord(character)).nonzero()[0]
        return self.distinct(numbers)[0] if len(numbers) else []

    def distinct(self, numbers: Positions) -> tuple[list[bytes], Positions]:
        """Return the distinct texts among these lines, and which of them each line has."""
        data, starts, ends = self._data, self.starts[numbers], self.ends[numbers]
        lengths = ends - starts
        width = int(lengths.max()) + 1
        if width > _WIDEST or int(starts.max()) + width > len(data):
            spans = zip(starts.tolist(), ends.tolist(), strict=True)
            return _numbered([data[start:end].tobytes() for start, end in spans])
        # Most lines repeat the one before, so only the others become objects. A line keeps the
        # byte that ends it, since numpy would take zeros of its own for padding.
        lines = windows_on(data, f"S{width}")[starts.astype(np.intp)]
        lines.view(np.uint8)[:] *= np.tri(width, dtype=np.uint8).take(lengths, axis=0).ravel()
        fresh = np.append(True, lines[1:] != lines[:-1])
        texts, which = _numbered(lines[fresh].tolist())
        return texts, which[fresh.cumsum() - 1]


def _numbered(texts: list[bytes]) -> tuple[list[bytes], Positions]:
    numbers = defaultdict[bytes, int](count().__next__)
    which = np.fromiter(map(numbers.__getitem__, texts), np.intp, len(texts))
    return list(numbers), which


def windows_on(data: Any, kind: str) -> NDArray[Any]:
    """Return the value of this numpy type that begins at each byte."""
    return np.ndarray(max(0, len(data) + 1 - np.dtype(kind).itemsize), kind, data, strides=(1,))


def hash_of(name: str) -> int:
    """Return the 16-bit hash that the lines of this name have."""
    spelt = name.encode(errors="replace") or b"_"
    return int(_hash(spelt[0], int.from_bytes(spelt[-4:].rjust(4, b"\0"), "little"), len(spelt)))


def _hashes_of(data: memoryview, starts: Positions, ends: Positions) -> NDArray[np.uint16]:
    """Return the hash of each line's name. Raises Irregular unless all are `Name = value`."""
    padded = b"".join([bytes(4), data[starts[0] : ends[-1]], bytes(128)])
    text, starts = np.frombuffer(padded, np.uint8), starts - (starts[0] - 4)
    first, length = text.take(starts), _name_lengths(text, starts)
    if length.min() == 0 or length.max() > _LONGEST_NAME or first.min() <= ord("9"):
        raise Irregular
    # The name's last four bytes, then " = ", and the value's first byte, which must be visible.
    around = windows_on(text, "<u8")[starts + length - 4]
    opening = (around >> 56).astype(np.uint8)
    spaced = (opening == ord(" ")).nonzero()[0]  # HTCondor writes a space before `!` and `-`.
    opening[spaced] = text[starts[spaced] + length[spaced] + 4]
    assigns = around & 0xFFFFFF << 32 == int.from_bytes(b" = ") << 32
    if not (assigns.all() and ord(" ") < opening.min() <= opening.max() <= ord("~")):
        raise Irregular
    hashes: NDArray[np.uint32] = _hash(
        first, around.astype(np.uint32) & _TAILS.take(length), length
    )
    return hashes.astype(np.uint16)


def _name_lengths(text: NDArray[np.uint8], starts: Positions) -> NDArray[np.uint8]:
    """Count the letters, digits and `_` from each start on, at least up to 57."""
    folded = text | 0x20
    in_a_name = np.subtract(folded, ord("a"), out=folded) < 26
    in_a_name |= np.subtract(text, ord("0"), out=folded) < 10
    in_a_name |= text == ord("_")
    others = windows_on(~np.packbits(in_a_name, bitorder="little"), "<u8").take(starts >> 3)
    others >>= (starts & 7).view(np.uint64)
    lengths: NDArray[np.uint8] = np.bitwise_count(others ^ (others - 1)) - 1
    return lengths


def _hash(first: Any, tail: Any, length: Any) -> Any:
    """Hash a name's first byte, its last four and its length. Setting 0x20 folds the case."""
    head = (first & 0x1F) * 7 + length & 0xFF
    return ((tail | 0x20202020) * 257 + head) * 0x9E3779B1 >> 16 & 0xFFFF
