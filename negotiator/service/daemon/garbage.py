"""Searching for garbage only when there may be enough of it.

Nearly all of the daemon's objects outlive a cycle, and a search of them all costs as much as a
later cycle does. Python's own rule would start one in most cycles.
"""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

#: A search is due once the number of objects has grown by this factor,
_GROWTH = 1.1
#: or after so many cycles, since a few objects can hold large buffers.
_MOST_CYCLES = 30


class Garbage:
    """Takes the place of Python's automatic collection."""

    def __init__(self) -> None:
        self._blocks = self._cycles = 0

    @contextmanager
    def in_charge(self) -> Iterator[None]:
        """Keep automatic collection off during the block."""
        gc.disable()
        try:
            yield
        finally:
            gc.enable()

    def after_cycle(self) -> None:
        """Collect the garbage, if that is due."""
        self._cycles += 1
        if self._cycles >= _MOST_CYCLES or sys.getallocatedblocks() > _GROWTH * self._blocks:
            gc.collect()
            self._blocks, self._cycles = sys.getallocatedblocks(), 0
