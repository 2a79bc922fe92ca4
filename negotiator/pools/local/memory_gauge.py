"""Measuring the memory that a job's processes hold, and that the kernel cannot simply drop.

That is their anonymous and shared memory. Mapped files and the page cache do not count, nor do the
pages that an allocator has given back with `MADV_FREE`, which stay resident until they are wanted.
"""

import re
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from negotiator.pools.uptime import uptime

_FIGURE = re.compile(rb"^(\w+):\s+(\d+) kB$", re.MULTILINE)
#: Shared pages are counted again after this many times as long as the last count took, or once
#: the job's size has changed by this part.
_PAUSE_FACTOR = 300
_CHANGE = 1 / 16

#: KiB, by the names in a file of `/proc`.
_Figures = dict[bytes, int]


class MemoryGauge:
    """Measures one job, in KiB, with a page that several processes share divided among them.

    Finding those pages takes a second for every hundred GiB, so it is not done at every reading.
    """

    def __init__(self, limit: float) -> None:
        """No reading is above `limit`, unless the shared pages have just been counted."""
        self._limit = limit
        #: At the last count: the sum over the processes, and how much of it was counted twice.
        self._sum = self._repeated = 0
        self._next_count = 0.0

    def read(self, processes: Sequence[psutil.Process]) -> int:
        """Return what the processes hold now."""
        statuses = {each.pid: _figures(each.pid, "status") for each in processes}
        sizes = {it.pid: _held(statuses[it.pid]) for it in processes if not _borrows(it, statuses)}
        total = sum(sizes.values())
        shares_pages = len(sizes) > 1 or any(each.get(b"RssShmem") for each in statuses.values())
        if not shares_pages and total <= self._limit:
            return total
        changed = abs(total - self._sum) > _CHANGE * self._sum
        if changed or total - self._repeated > self._limit or uptime() >= self._next_count:
            began = time.process_time()
            shares = sum(_proportional(pid, size) for pid, size in sizes.items())
            self._sum, self._repeated = total, total - shares
            self._next_count = uptime() + _PAUSE_FACTOR * (time.process_time() - began)
        return max(0, total - self._repeated)


def _held(status: _Figures) -> int:
    return status.get(b"RssAnon", 0) + status.get(b"RssShmem", 0)


def _borrows(process: psutil.Process, statuses: Mapping[int, _Figures]) -> bool:
    """Return whether a process is in its parent's memory, as between `vfork` and `exec`.

    The kernel then shows all of that memory in both, and none of it as shared.
    """
    with suppress(psutil.Error):
        if statuses.get(parent := process.ppid()) == statuses[process.pid]:
            # A fork can have the same figures, but only `vfork` makes the parent's thread wait.
            threads = (psutil.Process(each.id) for each in psutil.Process(parent).threads())
            return any(thread.status() == psutil.STATUS_DISK_SLEEP for thread in threads)
    return False


def _proportional(pid: int, resident: int) -> int:
    """Return a process's share of its pages, or all of them if it does not let that be read."""
    if figures := _figures(pid, "smaps_rollup"):
        droppable = figures.get(b"Pss_File", 0) + figures.get(b"LazyFree", 0)
        return min(resident, max(0, figures[b"Pss"] - droppable))
    # It may have ended, and left its share to the others.
    return min(resident, _held(_figures(pid, "status")))


def _figures(pid: int, name: str) -> _Figures:
    try:
        text = Path(f"/proc/{pid}/{name}").read_bytes()
    except OSError:
        return {}
    return {key: int(amount) for key, amount in _FIGURE.findall(text)}
