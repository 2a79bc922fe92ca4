"""Setting a command's process up to spend no time on threads or on memory that it does not need.

Nearly all that a brief command makes lives to its end. Searching it for garbage, and freeing it
piece by piece just before the exit, would take a third of the time.
"""

import gc
import os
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


def spare_numpy_threads() -> None:
    """Keep numpy from starting threads to multiply matrices. Nothing here does, and they cost CPU.

    A command that hands its environment to a job must not call this.
    """
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def keep_until_exit(*objects: object) -> None:
    """Spare a brief process the freeing of these large objects."""
    if not gc.isenabled():
        _KEPT.extend(objects)
