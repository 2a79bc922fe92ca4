"""Finding the jobs that have a process on a GPU which they were not given."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from negotiator.pools.local.nvml import Reading, describe_process

#: The kernel gives its first namespace of process ids this number.
_FIRST_NAMESPACE = 0xEFFFFFFC
_DRIVER = "/dev/nvidia"


class Trespass(NamedTuple):
    """A process of a run, on a GPU that is not that run's."""

    run: str
    gpu: str
    #: Its id, name and user.
    process: str


def trespasses(
    readings: Mapping[str, Reading],
    supervisors: Mapping[int, str],
    given: Mapping[str, Collection[str]],
) -> Iterator[Trespass]:
    """Yield each trespass. `supervisors` has the runs by process id, and `given` their GPUs.

    A process is a run's if it descends from its supervisor, which no process can feign or escape.
    """
    for gpu, reading in readings.items():
        for pid in reading.pids:
            with suppress(psutil.Error, OSError, OverflowError, ValueError):
                runs = (supervisors.get(each.pid) for each in psutil.Process(pid).parents())
                run = next(filter(None, runs), None)
                if run and gpu not in given[run] and _is_the_one_meant(pid):
                    yield Trespass(run, gpu, describe_process(pid))


def _is_the_one_meant(pid: int) -> bool:
    """Return whether NVML means our process of this id. In a container, it may mean the host's."""
    in_container = Path("/proc/self/ns/pid").stat().st_ino != _FIRST_NAMESPACE
    if in_container and Path(f"{_DRIVER}ctl").exists():
        return _DRIVER.encode() in Path(f"/proc/{pid}/maps").read_bytes()
    return True
