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
    def __init__(self) -> None:
        #: Events to write, a mark to set when all before it are written, or None to stop.
        self._pending: SimpleQueue[_Entries | threading.Event | None] = SimpleQueue()
        self._scribe: subprocess.Popen[bytes] | None = None
        self._thread = threading.Thread(target=self._work, name="event logs", daemon=True)
        self._thread.start()

    def write(self, entries: _Entries) -> None:
        logged = [entry for entry in entries if _has_log(entry[0])]
        for start in range(0, len(logged), _EVENTS_PER_WRITE):
            self._pending.put(logged[start : start + _EVENTS_PER_WRITE])

    def flush(self) -> None:
        """Wait, but not for long, until the events so far are in their files."""
        written = threading.Event()
        self._pending.put(written)
        written.wait(_FLUSH_SECONDS)

    def close(self) -> None:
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
        self._dismiss_scribe()

    def _append(self, *order: object) -> str | None:
        try:
            if self._scribe is None:
                command = [sys.executable, "-P", "-m", f"{__package__}.userlog_writer"]
                pipe, nowhere = subprocess.PIPE, subprocess.DEVNULL
                self._scribe = subprocess.Popen(
                    command, stdin=pipe, stdout=pipe, stderr=nowhere, start_new_session=True
                )
            assert self._scribe.stdin and self._scribe.stdout
            self._scribe.stdin.write(json.dumps(order).encode() + b"\n")
            self._scribe.stdin.flush()
            failure: str | None = json.loads(self._scribe.stdout.readline())
        except (OSError, ValueError):
            self._dismiss_scribe()
            return "the process that writes logs has ended"
        return failure

    def _dismiss_scribe(self) -> None:
        if self._scribe:
            with suppress(OSError):
                self._scribe.communicate()
            self._scribe = None


def _has_log(job: Job) -> bool:
    return "userlog" in job.cluster.ad.attributes or "userlog" in map(str.lower, job.own)


def log_path(job: Job) -> str | None:
    if not _has_log(job):
        return None
    ad = job.ad()
    name = ad.string("userlog")
    return str(PurePosixPath(ad.string("iwd") or "/", name)) if name else None
