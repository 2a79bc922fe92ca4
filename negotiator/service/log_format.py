"""The form of a log's lines, and the categories of its messages, which are those of HTCondor's."""

import logging
from collections.abc import Collection
from enum import StrEnum
from typing import Any

from negotiator.model.text import printable

TIME_FORMAT = "%m/%d/%y %H:%M:%S"


class Category(StrEnum):
    """A kind of message that is logged only if the configuration asks for it."""

    MATCH = "D_MATCH"
    ACCOUNTANT = "D_ACCOUNTANT"
    COMMAND = "D_COMMAND"
    SECURITY = "D_SECURITY"
    FULLDEBUG = "D_FULLDEBUG"

    @property
    def log(self) -> logging.Logger:
        """The logger for these messages, which takes them at the level DEBUG."""
        return logging.getLogger(f"negotiator.{self}")

    @property
    def is_wanted(self) -> bool:
        """Whether any log takes these messages."""
        return self.log.isEnabledFor(logging.DEBUG)


def category_of(record: logging.LogRecord) -> str:
    """Return HTCondor's name for a record's category, which for most is D_ALWAYS."""
    name = record.name.rpartition(".")[2]
    return name if name.startswith("D_") else "D_ALWAYS"


class Passage(list[str]):
    """A message of many lines. A record for each would cost ten times as much."""

    def __str__(self) -> str:
        return "\n".join(self)


class LogFormat(logging.Formatter):
    """Formats records as HTCondor's logs do, with the time before each line."""

    def __init__(self, time_format: str = TIME_FORMAT, flags: Collection[str] = ()) -> None:
        """`flags` are HTCondor's debug flags, some of which add to the start of each line."""
        super().__init__(datefmt=time_format)
        self._flags = flags

    def formatMessage(self, record: logging.LogRecord) -> str:
        """Return the message's lines, with control characters escaped.

        Names come from peers and users, and must not be able to forge a line.
        """
        header = self._header(record)
        lines = record.msg if isinstance(record.msg, Passage) else [record.message]
        return "\n".join([f"{header} {printable(line)}" for line in lines])

    def _header(self, record: logging.LogRecord) -> str:
        flags = self._flags
        if "D_TIMESTAMP" in flags:
            header = str(int(record.created))
        else:
            header = self.formatTime(record, self.datefmt).rstrip()
        if "D_SUB_SECOND" in flags:
            header += f".{int(record.msecs):03}"
        if "D_PID" in flags:
            header += f" (pid:{record.process})"
        if "D_CAT" in flags:
            header += f" ({category_of(record)})"
        return header

    def formatException(self, ei: Any) -> str:
        """Return a traceback with each line marked, since its message may quote a user."""
        lines = super().formatException(ei).split("\n")
        return "\n".join([f"  | {printable(line)}" for line in lines])
