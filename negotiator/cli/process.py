"""A process that answers one question and ends, with no time spent on freeing its memory.

Nearly all that such a command makes lives to its end. Searching it for garbage, and freeing it
piece by piece just before the exit, would take a third of the time.
"""

import gc
from collections.abc import Callable
from typing import TypeVar

_Result = TypeVar("_Result")

_KEPT: list[object] = []
_KEPT.append(_KEPT)  # Only the collector frees a ring.


def run_briefly(command: Callable[[], _Result]) -> _Result:
    """Run the last thing that this process does, with the garbage collector off."""
    gc.disable()
    try:
        return command()
    finally:
        gc.freeze()  # Python searches once more as it ends, even with the collector off.


def keep_until_exit(*objects: object) -> None:
    """Spare a brief process the freeing of these large objects."""
    if not gc.isenabled():
        _KEPT.extend(objects)
