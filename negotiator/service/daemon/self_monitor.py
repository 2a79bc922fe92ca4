"""What the daemon says of its own process, under the names that HTCondor's daemons use."""

import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import psutil

#: CPU usage is the mean over this time, which is how often HTCondor's daemons sample theirs.
_CPU_SECONDS = 240


class _Sample(NamedTuple):
    """The seconds up to one moment: on the monotonic clock, of CPU, and in cycles."""

    clock: float
    cpu: float
    busy: float


class SelfMonitor:
    """Measures the process, and the share of its time that goes to cycles."""

    def __init__(self) -> None:
        self._process = psutil.Process()
        self._lock = threading.Lock()
        self._busy = 0.0
        self._busy_since: float | None = None
        self._first = self._sample()
        self._samples = deque([self._first])

    @contextmanager
    def busy(self) -> Iterator[None]:
        """Count the time inside as part of the duty cycle."""
        with self._lock:
            self._busy_since = began = time.monotonic()
        try:
            yield
        finally:
            with self._lock:
                self._busy, self._busy_since = self._busy + time.monotonic() - began, None

    def attributes(self, window: float) -> dict[str, object]:
        """Return the figures as they are now. `window` is how many seconds count as recent."""
        with self._lock:
            now, samples = self._sample(), self._samples
            while len(samples) > 1 and samples[1].clock < now.clock - max(window, _CPU_SECONDS):
                samples.popleft()
            recent, for_cpu = (self._last_before(now.clock - ago) for ago in (window, _CPU_SECONDS))
            if now.clock >= samples[-1].clock + 1:
                samples.append(now)
        memory = self._process.memory_info()
        return {
            "DaemonCoreDutyCycle": _rate(now.busy - self._first.busy, self._first, now),
            "RecentDaemonCoreDutyCycle": _rate(now.busy - recent.busy, recent, now),
            "MonitorSelfTime": int(time.time()),
            "MonitorSelfAge": int(now.clock - self._first.clock),
            "MonitorSelfCPUUsage": 100 * _rate(now.cpu - for_cpu.cpu, for_cpu, now),
            "MonitorSelfImageSize": memory.vms // 1024,
            "MonitorSelfResidentSetSize": memory.rss // 1024,
        }

    def _sample(self) -> _Sample:
        clock = time.monotonic()
        under_way = 0.0 if self._busy_since is None else clock - self._busy_since
        return _Sample(clock, time.process_time(), self._busy + under_way)

    def _last_before(self, moment: float) -> _Sample:
        earlier = (each for each in reversed(self._samples) if each.clock <= moment)
        return next(earlier, self._samples[0])


def _rate(seconds: float, since: _Sample, now: _Sample) -> float:
    return seconds / (now.clock - since.clock) if now.clock > since.clock else 0.0
