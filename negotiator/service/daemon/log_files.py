"""Where a log's lines go: a file that is rotated as HTCondor's are, or the system log."""

import glob
import logging
import syslog
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from negotiator.files import unreadable

_STAMP = "%Y%m%dT%H%M%S"
_ANY_STAMP = f"{'[0-9]' * 8}T{'[0-9]' * 6}"


class Rotation(NamedTuple):
    """When a log is set aside for a new one, and how many old ones are kept."""

    #: In bytes, or in seconds. With 0, never.
    limit: int
    by_time: bool = False
    kept: int = 1


class LogFile(logging.Handler):
    """Appends to a file, which it opens for each record.

    So two negotiators can share one MatchLog, and `logrotate` needs to send no signal.
    """

    def __init__(self, path: Path, rotation: Rotation, *, truncate: bool = False) -> None:
        super().__init__()
        self._path, self._rotation = path, rotation
        try:
            path.open("w" if truncate else "a").close()
        except OSError as error:
            raise unreadable(path, error) from error

    def emit(self, record: logging.LogRecord) -> None:
        """Write a record, to a new file if the present one is full."""
        try:
            with suppress(FileNotFoundError):
                self._rotate_if_due(record.created)
            with self._path.open("a", encoding="utf-8", errors="backslashreplace") as file:
                file.write(f"{self.format(record)}\n")
        except Exception:
            self.handleError(record)

    def _rotate_if_due(self, now: float) -> None:
        (limit, by_time, _), status = self._rotation, self._path.stat()
        if not (limit and status.st_size):
            return
        if by_time and (began := _period_start(status.st_mtime, limit)) < _period_start(now, limit):
            self._rotate(began)
        elif not by_time and status.st_size >= limit:
            self._rotate(now)

    def _rotate(self, moment: float) -> None:
        path, kept = self._path, self._rotation.kept
        suffix = time.strftime(_STAMP, time.localtime(moment)) if kept > 1 else "old"
        path.replace(f"{path}.{suffix}")
        if kept > 1:
            for old in sorted(path.parent.glob(f"{glob.escape(path.name)}.{_ANY_STAMP}"))[:-kept]:
                old.unlink()


def _period_start(moment: float, seconds: int) -> float:
    """Return the last multiple of `seconds` in local time, so that a day begins at midnight."""
    whole = int(moment)
    return whole - (whole + time.localtime(whole).tm_gmtoff) % seconds


class SystemLog(logging.Handler):
    """Sends each line to the system log."""

    def emit(self, record: logging.LogRecord) -> None:
        """Send a record's lines, at the priority of its level."""
        priority = syslog.LOG_ERR if record.levelno >= logging.ERROR else syslog.LOG_INFO
        for line in self.format(record).split("\n"):
            syslog.syslog(syslog.LOG_DAEMON | priority, line)
