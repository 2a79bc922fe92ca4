"""Writing events to jobs' logs, off to the side, so that a slow disk never holds up the pool."""

import json
import logging
import subprocess
import sys
import threading
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import PurePosixPath
from queue import SimpleQueue

from negotiator.pools.local.events import Event
from negotiator.pools.local.jobs import Job

log = logging.getLogger(__name__)

_FLUSH_SECONDS = 5.0
_EVENTS_PER_WRITE = 2000

_Entries = Sequence[tuple[Job, Event]]


class EventLogs:
    """Appends events to jobs' user logs, through a thread and a `userlog_writer` process."""

    def __init__(self) -> None:
        #: Events to write, a mark to set when all before it are written, or None to stop.
        self._pending: SimpleQueue[_Entries | threading.Event | None] = SimpleQueue()
        self._writer: subprocess.Popen[bytes] | None = None
        self._thread = threading.Thread(target=self._work, name="event logs", daemon=True)
        self._thread.start()

    def write(self, entries: _Entries) -> None:
        """Queue the events of those jobs that have a log, and return at once."""
        logged = [entry for entry in entries if _has_log(entry[0])]
        for start in range(0, len(logged), _EVENTS_PER_WRITE):
            self._pending.put(logged[start : start + _EVENTS_PER_WRITE])

    def flush(self) -> None:
        """Wait, but not for long, until the events so far are in their files."""
        written = threading.Event()
        self._pending.put(written)
        written.wait(_FLUSH_SECONDS)

    def close(self) -> None:
        """Write what is queued and stop, waiting only a few seconds for that."""
        self._pending.put(None)
        self._thread.join(_FLUSH_SECONDS)

    def _work(self) -> None:
        while (item := self._pending.get()) is not None:
            if isinstance(item, threading.Event):
                item.set()
                continue
            texts = defaultdict(list)
            for job, event in item:
                if path := log_path(job):
                    user = job.cluster.uid, job.cluster.gid, job.cluster.umask
                    texts[user, path].append(event.text(job.id))
            for (user, path), events in texts.items():
                if failure := self._append(*user, path, "".join(events)):
                    log.warning("Cannot write the event log %r: %s", path, failure)
        self._stop_writer()

    def _append(self, *arguments: object) -> str | None:
        try:
            if self._writer is None:
                command = [sys.executable, "-P", "-m", f"{__package__}.userlog_writer"]
                pipe, nowhere = subprocess.PIPE, subprocess.DEVNULL
                self._writer = subprocess.Popen(
                    command, stdin=pipe, stdout=pipe, stderr=nowhere, start_new_session=True
                )
            assert self._writer.stdin and self._writer.stdout
            self._writer.stdin.write(json.dumps(arguments).encode() + b"\n")
            self._writer.stdin.flush()
            failure: str | None = json.loads(self._writer.stdout.readline())
        except (OSError, ValueError):
            self._stop_writer()
            return "the process that writes logs has ended"
        return failure

    def _stop_writer(self) -> None:
        if self._writer:
            with suppress(OSError):
                self._writer.communicate()
            self._writer = None


def _has_log(job: Job) -> bool:
    return "userlog" in job.cluster.ad.attributes or "userlog" in map(str.lower, job.own)


def log_path(job: Job) -> str | None:
    """Return the path of a job's user log, if it has one."""
    if not _has_log(job):
        return None
    ad = job.ad()
    name = ad.string("userlog")
    return str(PurePosixPath(ad.string("iwd") or "/", name)) if name else None
