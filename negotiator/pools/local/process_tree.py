"""Following the processes below a supervisor, without reading every process at every sample."""

import os
from collections import defaultdict
from contextlib import suppress

import psutil

#: An id that was freed and given out again between two samples is noticed after so many more.
_SAMPLES_REMEMBERED = 20


class ProcessTree:
    """Lists this process's descendants, and asks for the parents of only those that are new.

    A supervisor adopts its orphans, so a process is below it for all of its life, or never.
    """

    def __init__(self) -> None:
        self._seen: set[int] = set()
        self._below: dict[int, psutil.Process] = {}
        self._samples = 0

    def sample(self) -> list[psutil.Process]:
        """Return the processes that are below this one now."""
        if self._samples % _SAMPLES_REMEMBERED == 0:
            self._seen, self._below = set(), {}
        self._samples += 1
        present, children = set(psutil.pids()), defaultdict(list)
        for pid in present - self._seen:
            with suppress(psutil.Error):
                process = psutil.Process(pid)
                children[process.ppid()].append(process)
        self._seen = present
        self._below = {pid: each for pid, each in self._below.items() if pid in present}
        parents = [os.getpid(), *self._below]
        for parent in parents:
            for process in children.pop(parent, ()):
                self._below[process.pid] = process
                parents.append(process.pid)
        return list(self._below.values())
