"""The machine's own measure of time, which nobody can set."""

import time
from pathlib import Path


def uptime() -> float:
    """Return the seconds since the machine booted."""
    return time.clock_gettime(time.CLOCK_BOOTTIME)


def boot_id() -> str:
    """Return a name for this boot of the machine."""
    return Path("/proc/sys/kernel/random/boot_id").read_text().strip()
