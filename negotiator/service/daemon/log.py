"""The daemon's log: NEGOTIATOR_LOG, in the form and with the rotation of HTCondor's own."""

import logging
import re
from logging.handlers import RotatingFileHandler
from pathlib import Path

from negotiator.config.knobs import Knobs
from negotiator.files import unreadable
from negotiator.service.log_format import LogFormat

_DEFAULT_LOG_BYTES = 10 * 2**20
_UNITS = {"": 1, "k": 2**10, "m": 2**20, "g": 2**30, "t": 2**40}


def start_logging(knobs: Knobs, to_terminal: bool) -> None:
    """Send the package's log to NEGOTIATOR_LOG, or else to standard error."""
    handler = logging.StreamHandler() if to_terminal else _log_file(knobs)
    handler.setFormatter(LogFormat())
    logger = logging.getLogger("negotiator")
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)


def _log_file(knobs: Knobs) -> logging.Handler:
    path = Path(knobs.text("NEGOTIATOR_LOG") or "NegotiatorLog")
    # HTCondor also takes a length of time here, for which we use the default size.
    setting = knobs.text("MAX_NEGOTIATOR_LOG") or knobs.text("MAX_DEFAULT_LOG") or ""
    size = re.fullmatch(r"(\d+)\s*([kmgt]?)i?b?", setting.lower())
    limit = int(size[1]) * _UNITS[size[2]] if size else _DEFAULT_LOG_BYTES
    try:
        handler = RotatingFileHandler(
            path, maxBytes=limit, backupCount=1, encoding="utf-8", errors="backslashreplace"
        )
    except OSError as error:
        raise unreadable(path, error) from error
    handler.namer = lambda _: f"{path}.old"
    return handler
