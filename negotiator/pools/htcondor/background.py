"""Calls that neither a cycle nor the daemon's exit waits for."""

import logging
import threading
from collections import deque
from collections.abc import Callable

log = logging.getLogger(__name__)


class Background:
    """Makes calls in their order, in a bounded number of threads that end when none is left.

    A `ThreadPoolExecutor` would hold up the exit until every peer that hangs had timed out.
    """

    def __init__(self, most_threads: int) -> None:
        self._unused_threads = most_threads
        self._calls: deque[Callable[[], None]] = deque()
        self._lock = threading.Lock()

    def submit(self, call: Callable[[], None]) -> None:
        """Have a call made, and return at once. What it raises is logged."""
        with self._lock:
            self._calls.append(call)
            if self._unused_threads:
                threading.Thread(target=self._work, daemon=True).start()
                self._unused_threads -= 1

    def _work(self) -> None:
        while call := self._next():
            try:
                call()
            except Exception:
                log.exception("a call in the background failed")

    def _next(self) -> Callable[[], None] | None:
        with self._lock:
            if self._calls:
                return self._calls.popleft()
            self._unused_threads += 1
            return None
