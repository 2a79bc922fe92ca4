"""Marking a run's processes, so that they can be found if their supervisor is lost.

A variable in the environment is one mark, but `env -i` sheds it. The other is the soft limit on
file locks, which Linux no longer acts on, and which every descendant inherits.
"""

import hashlib
import re
import resource
import signal
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from negotiator.pools.local.processes import send

RUN_VARIABLE = "NEGOTIATOR_RUN"
_LOCKS = re.compile(r"^Max file locks +(\d+)", re.MULTILINE)


@contextmanager
def marking(run: str) -> Iterator[None]:
    """Mark this process, and those that it starts meanwhile, as the run's."""
    before = resource.getrlimit(psutil.RLIMIT_LOCKS)
    with suppress(ValueError):  # The hard limit is too low.
        resource.setrlimit(psutil.RLIMIT_LOCKS, (_mark(run), before[1]))
    try:
        yield
    finally:
        resource.setrlimit(psutil.RLIMIT_LOCKS, before)


def find(runs: Collection[str]) -> set[psutil.Process]:
    """Return the processes of these runs, supervisors included."""
    marks: set[str | int] = {*runs, *map(_mark, runs)}
    return {each for each in psutil.process_iter() if _bears(each, marks)}


def kill(runs: Collection[str]) -> None:
    """Kill every process of these runs.

    All are stopped first, or a script whose command was killed could go on to its next line.
    """
    killed: set[psutil.Process] = set()
    while strays := find(runs) - killed:
        send(strays, signal.SIGSTOP)
        send(strays, signal.SIGKILL)
        killed |= strays


def _mark(run: str) -> int:
    return 2**60 + int.from_bytes(hashlib.sha256(run.encode()).digest()[:7])


def _bears(process: psutil.Process, marks: Collection[str | int]) -> bool:
    with suppress(OSError, psutil.Error):
        # Anyone may read this file, while `prlimit` needs a capability that containers lack.
        limit = _LOCKS.search(Path(f"/proc/{process.pid}/limits").read_text())
        if limit and int(limit[1]) in marks:
            return True
        return process.environ().get(RUN_VARIABLE) in marks
    return False
