"""What keeps a job from spoiling the machine, and needs no cgroup: its cores and its OOM score."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil

from negotiator.pools.local.runfiles import Launch

_OOM_SCORE = Path("/proc/self/oom_score_adj")
#: The kernel adds the adjustment, in thousandths of the machine's memory, to a process's size.
_WHOLE_MEMORY = 1000
_LEAST_ADJUSTMENT = 100


@contextmanager
def confined(launch: Launch) -> Iterator[None]:
    """Confine this process for a while, so that the job that it starts meanwhile inherits that.

    A job starts even where a container forbids either setting.
    """
    with ExitStack() as undo:
        with suppress(OSError):
            own = int(_OOM_SCORE.read_text())
            _OOM_SCORE.write_text(str(max(own, _oom_adjustment(launch.memory_request))))
            undo.callback(_OOM_SCORE.write_text, str(own))
        if launch.cores:
            with suppress(OSError):
                every = os.sched_getaffinity(0)
                os.sched_setaffinity(0, launch.cores)
                undo.callback(os.sched_setaffinity, 0, every)
        yield


def _oom_adjustment(request: float) -> int:
    """Return what makes the kernel's OOM killer take the process furthest over its request."""
    share = request * 2**20 / psutil.virtual_memory().total
    return max(_LEAST_ADJUSTMENT, round(_WHOLE_MEMORY * (1 - share)))
