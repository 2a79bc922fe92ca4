"""Sharing a job's cores and GPUs among the steps that run at once.

A step locks a byte of one file for each core and GPU that it holds, so the kernel frees them
however the step ends. The file grows by a byte for each step, which numbers them.
"""

import fcntl
import os
import time
from collections.abc import Callable

from negotiator.cli.slurm.steps.plan import Step

_FILE = ".steps"
#: The byte that is held while others are taken, and where those of the cores and the GPUs begin.
_TURN, _CORES, _GPUS = 0, 1, 2**30
_FIRST_PAUSE, _LONGEST_PAUSE = 0.02, 0.5


def hold(step: Step, on_wait: Callable[[], None]) -> tuple[int, list[str]]:
    """Wait until the step's cores and GPUs are free, and hold them until this process ends.

    Return the step's number and its GPUs.
    """
    job, pause = step.job, _FIRST_PAUSE
    file = os.open(job.scratch / _FILE, os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o600)
    while (places := _taken(file, step)) is None:
        if pause == _FIRST_PAUSE:
            on_wait()
        time.sleep(pause := min(2 * pause, _LONGEST_PAUSE))
    os.write(file, b".")
    return os.lseek(file, 0, os.SEEK_CUR) - 1, [job.gpus[place] for place in places]


def _taken(file: int, step: Step) -> list[int] | None:
    """Lock all that the step needs and return the places of its GPUs, or lock nothing."""
    if step.overlaps:
        return _among_the_visible(step)
    fcntl.lockf(file, fcntl.LOCK_EX, 1, _TURN)
    cpus = min(step.cpus, step.job.cpus)
    cores = _lock(file, _CORES, step.job.cpus, cpus)
    gpus = _lock(file, _GPUS, len(step.job.gpus), step.gpus)
    enough = len(cores) == cpus and len(gpus) == step.gpus
    fcntl.lockf(file, fcntl.LOCK_UN, 1 if enough else 0, _TURN)  # A length of 0 is all.
    return gpus if enough else None


def _among_the_visible(step: Step) -> list[int]:
    """Return GPUs for a step that holds none, beginning with those of any step that it is in."""
    visible = step.job.environ.get("CUDA_VISIBLE_DEVICES", "").split(",")
    gpus = step.job.gpus
    return sorted(range(len(gpus)), key=lambda place: gpus[place] not in visible)[: step.gpus]


def _lock(file: int, first: int, count: int, wanted: int) -> list[int]:
    """Lock up to `wanted` of so many bytes, and return their places."""
    held: list[int] = []
    for place in range(count):
        if len(held) == wanted:
            break
        try:
            fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, first + place)
        except (BlockingIOError, PermissionError):
            continue
        held.append(place)
    return held
