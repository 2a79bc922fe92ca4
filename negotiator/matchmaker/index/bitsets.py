"""Sets of rows as Python integers, in which bit n stands for row n.

They take an eighth of the room of a mask, and `&` has next to no fixed cost.
"""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Bits: TypeAlias = int
Mask: TypeAlias = NDArray[np.bool_]
#: Row numbers.
Rows: TypeAlias = NDArray[np.intp]


def bits_of(mask: Mask) -> Bits:
    """Return the set of the rows that are true in the mask."""
    return int.from_bytes(np.packbits(mask, bitorder="little").tobytes(), "little")


def rows_of(bits: Bits) -> Rows:
    """Return the rows in ascending order."""
    packed = np.frombuffer(bits.to_bytes((bits.bit_length() + 7) // 8, "little"), np.uint8)
    return np.unpackbits(packed, bitorder="little").view(np.bool_).nonzero()[0]
