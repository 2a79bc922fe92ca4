"""The form of a log's lines, which is that of HTCondor's."""

import logging
from typing import Any

from negotiator.model.text import printable


class Passage(list[str]):
    """A message of many lines. A record for each would cost ten times as much."""

    def __str__(self) -> str:
        return "\n".join(self)


class LogFormat(logging.Formatter):
    """Formats records as HTCondor's logs do, with the time before each line."""

    def formatMessage(self, record: logging.LogRecord) -> str:
        """Return the message's lines, with control characters escaped.

        Names come from peers and users, and must not be able to forge a line.
        """
        moment = self.formatTime(record, "%m/%d/%y %H:%M:%S")
        lines = record.msg if isinstance(record.msg, Passage) else [record.message]
        return "\n".join([f"{moment} {printable(line)}" for line in lines])

    def formatException(self, ei: Any) -> str:
        """Return a traceback with each line marked, since its message may quote a user."""
        lines = super().formatException(ei).split("\n")
        return "\n".join([f"  | {printable(line)}" for line in lines])
