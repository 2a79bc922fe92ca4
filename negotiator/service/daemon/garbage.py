"""Searching for garbage only when there may be enough of it.

Nearly all of the daemon's objects outlive a cycle, and a search of them all costs as much as a
later cycle does. Python's own rule would start one in most cycles. Most garbage is what the last
few cycles worked with, and a search of the young objects finds that.
"""

import ctypes
import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_YOUNG, _ALL = 1, 2
#: By generation, the growth in the number of objects at which a search is due.
_GROWTH = {_YOUNG: 1.1, _ALL: 1.25}
#: It is also due after so many chances, since a few objects can hold large buffers.
_MOST_PASSES = 10
#: Ads that stay come to lie between the buffers of past cycles, and glibc returns such gaps to the
#: system only when it is told to. Other C libraries lack the function.
_trim_heap = getattr(ctypes.CDLL(None), "malloc_trim", lambda padding: 0)


class Garbage:
    """Takes the place of Python's automatic collection."""

    def __init__(self) -> None:
        #: By generation, the objects that its last search left, and the chances passed up since.
        self._blocks = dict.fromkeys(_GROWTH, 0)
        self._passes = dict.fromkeys(_GROWTH, 0)

    @contextmanager
    def in_charge(self) -> Iterator[None]:
        """Keep automatic collection off during the block."""
        gc.disable()
        try:
            yield
        finally:
            gc.enable()

    def after_cycle(self) -> None:
        """Search the young objects if that is due, and then all if that has not been enough."""
        for generation, growth in _GROWTH.items():
            self._passes[generation] += 1
            has_grown = sys.getallocatedblocks() > growth * self._blocks[generation]
            if not has_grown and self._passes[generation] < _MOST_PASSES:
                return
            if generation == _YOUNG or self._blocks[_ALL]:  # At first, all objects are young.
                gc.collect(generation)
            self._blocks[_YOUNG] = self._blocks[generation] = sys.getallocatedblocks()
            self._passes[generation] = 0
            _trim_heap(0)
