"""Which of the machine's cores each run is pinned to."""

import os
from collections.abc import Sequence


class Pinning:
    """Gives each run cores that no other has, the lowest first.

    Linux numbers one thread of every core before the second of any, so those are shared last.
    """

    def __init__(self) -> None:
        #: While false, new runs are not pinned.
        self.enabled = False
        self._cores = sorted(os.sched_getaffinity(0))
        self._taken: dict[str, Sequence[int]] = {}

    def take(self, run: str, count: int) -> Sequence[int]:
        """Return the cores of a run that starts, or none if it is not to be pinned."""
        if not self.enabled:
            return ()
        taken = set[int]().union(*self._taken.values())
        free = [core for core in self._cores if core not in taken]
        self._taken[run] = free[:count] if count <= len(free) else ()
        return self._taken[run]

    def note(self, run: str, cores: Sequence[int]) -> None:
        """Count the cores that an earlier service gave a run as taken."""
        self._taken[run] = cores

    def give_back(self, run: str) -> None:
        """Free the cores of a run whose processes are gone."""
        self._taken.pop(run, None)
