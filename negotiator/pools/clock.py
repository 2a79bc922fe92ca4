"""A pool's time of day, which does not jump when the system clock is set.

It is the machine's uptime plus an offset. When the system clock steps, the loop shifts the offset
and every moment that usage is counted from by the same amount. So the pool shows the system's
time, but counts only the seconds that really passed.
"""

import math
import time
from collections.abc import Callable
from socket import gethostname

from negotiator.pools.uptime import boot_id, uptime
from negotiator.store.database import Store

#: Only the system clock says how long the machine was off, so no more seconds than this count.
MAX_DOWNTIME = 6 * 3600
_SMALLEST_STEP = 0.5
_KEY = "clock"


class Clock:
    """Returns the pool's time when called. It goes on from where the store's last user left it."""

    def __init__(self, store: Store) -> None:
        self._store, self._boot = store, boot_id()
        boot, offset, host = store.get(
            _KEY, (None, 0.0, None), lambda it: (it["boot"], float(it["offset"]), it.get("host"))
        )
        #: Whether the machine has booted since the store was last used.
        self.rebooted: bool = boot not in (None, self._boot)
        #: The machine that last used the store, if it was another, as with a home folder on NFS.
        self.other_host: str | None = host if self.rebooted and host != gethostname() else None
        self._offset: float = offset if boot == self._boot else time.time() - uptime()

    def __call__(self) -> float:
        return uptime() + self._offset

    def resume(self, latest: float) -> None:
        """Go on from the latest stored moment: never before it, and not long after a reboot."""
        limit = latest + MAX_DOWNTIME if self.rebooted else math.inf
        now = self()
        self._offset += min(max(now, latest), limit) - now

    def step(self) -> float:
        """Return how many seconds the system clock is ahead, or 0 if the two agree."""
        step = time.time() - self()
        return step if abs(step) >= _SMALLEST_STEP else 0.0

    def prepare_shift(self, seconds: float) -> Callable[[], None]:
        """Store the clock as set forward by `seconds`, and return a function that sets it."""
        offset = self._offset + seconds
        self._store.put(_KEY, {"boot": self._boot, "offset": offset, "host": gethostname()})

        def adopt() -> None:
            self._offset += seconds

        return adopt


def copy_clock(old: Store, new: Store) -> None:
    """Have the next user of one store go on from the time of another."""
    if kept := old.get(_KEY):
        new.put(_KEY, kept)
