"""The daemon's logs, as HTCondor's settings lay them out: the main one, and those by category."""

import logging
import re
import sys
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from negotiator.config.constants import excerpt
from negotiator.config.knobs import Knobs
from negotiator.config.load import SUBSYSTEM
from negotiator.errors import NegotiatorError
from negotiator.service.daemon.log_files import LogFile, Rotation, SystemLog
from negotiator.service.log_format import TIME_FORMAT, Category, LogFormat, category_of

log = logging.getLogger(__name__)

_DEFAULT_LOG_BYTES = 10 * 2**20
_BYTES = {"": 1, "b": 1, "k": 2**10, "m": 2**20, "g": 2**30, "t": 2**40}
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
_FLAG = re.compile(r"([-+]?)(\w+)(?::(\d))?")
#: The flags that stand for others.
_ALIASES = {"D_ANY": {*Category}, "D_ALL": {*Category, "D_PID", "D_CAT"}, "D_CATEGORY": {"D_CAT"}}


class Logs:
    """Sends the package's messages where the configuration says, or to standard error."""

    def __init__(self, knobs: Knobs, to_terminal: bool, suffix: str | None = None) -> None:
        """`suffix` is added to the main log's name, after a dot."""
        self._to_terminal, self._suffix = to_terminal, f".{suffix}" if suffix else ""
        self._handlers: list[logging.Handler] = []
        self._open(knobs, starting=True)

    def reconfigure(self, knobs: Knobs) -> None:
        """Take up new settings. If one is bad, log that, and keep the old ones."""
        try:
            self._open(knobs, starting=False)
        except NegotiatorError as error:
            log.error("The logs stay as they were: %s", error)

    def _open(self, knobs: Knobs, *, starting: bool) -> None:
        flags = _debug_flags(knobs)
        time_format = (knobs.text("DEBUG_TIME_FORMAT") or TIME_FORMAT).strip('"')
        to_syslog = knobs.flag("LOG_TO_SYSLOG", False)
        file = _main_log(knobs) + self._suffix
        main = "2>" if self._to_terminal else "SYSLOG" if to_syslog else file
        # By each log's path, the word in the names of its settings, and what it takes.
        names = {main: SUBSYSTEM}
        taken = defaultdict(set, {main: {"D_ALWAYS", *flags}})
        for category in () if self._to_terminal else Category:
            name = f"{SUBSYSTEM}_{category.name}"
            if path := knobs.text(f"{name}_LOG"):
                path = main if to_syslog else path
                names.setdefault(path, name)
                taken[path].add(category)
        handlers = []
        for path, name in names.items():
            handler = _handler(knobs, name, path, starting=starting)
            handler.setFormatter(LogFormat(time_format, flags))
            handler.addFilter(_Only(taken[path]))
            handlers.append(handler)
        logger = logging.getLogger("negotiator")
        logger.setLevel(logging.INFO)
        for category in Category:
            is_wanted = any(category in each for each in taken.values())
            category.log.setLevel(logging.DEBUG if is_wanted else logging.INFO)
        # In one step, since other threads are logging.
        logger.handlers = [*(h for h in logger.handlers if h not in self._handlers), *handlers]
        self._handlers = handlers


class _Only(logging.Filter):
    """Passes the records of some categories."""

    def __init__(self, categories: Iterable[str]) -> None:
        super().__init__()
        self._categories = frozenset(categories)

    def filter(self, record: logging.LogRecord) -> bool:
        """Return whether the record is of one of the categories."""
        return category_of(record) in self._categories


def _debug_flags(knobs: Knobs) -> set[str]:
    """Return the flags that are on. `-D_MATCH` and `D_MATCH:0` take an earlier one back."""
    own = knobs.text("NEGOTIATOR_DEBUG") or knobs.text("DEFAULT_DEBUG")
    flags: set[str] = set()
    for sign, name, level in _FLAG.findall(f"{knobs.text('ALL_DEBUG') or ''} {own or ''}".upper()):
        verbosity = int(level) if level else int(sign != "-")
        named = _ALIASES.get(name, {name})
        if name == "D_ALWAYS":
            named, verbosity = {Category.FULLDEBUG} if level else set(), verbosity > 1
        flags = flags | named if verbosity else flags - named
    return flags | ({"D_TIMESTAMP"} if knobs.flag("LOGS_USE_TIMESTAMP", False) else set())


def _main_log(knobs: Knobs) -> str:
    """Return the main log's path. A daemon with a local name never takes the plain knob's."""
    local_name = knobs.macros.get("LOCALNAME") or SUBSYSTEM
    own = "NEGOTIATOR_LOG" if local_name == SUBSYSTEM else f"{local_name}.NEGOTIATOR_LOG"
    name = "".join(word.capitalize() for word in local_name.split("_"))
    return knobs.text(own) or str(Path(knobs.text("LOG") or "", f"{name}Log"))


def _handler(knobs: Knobs, name: str, path: str, *, starting: bool) -> logging.Handler:
    if path in ("1>", "2>"):
        return logging.StreamHandler(sys.stdout if path == "1>" else sys.stderr)
    if path == "SYSLOG":
        return SystemLog()
    truncate = starting and knobs.flag(f"TRUNC_{name}_LOG_ON_OPEN", False)
    return LogFile(Path(path), _rotation_of(knobs, name), truncate=truncate)


def require_sound_settings(knobs: Knobs) -> None:
    """Raise for a size or a number of logs with which the daemon would not start."""
    for name in (SUBSYSTEM, *(f"{SUBSYSTEM}_{category.name}" for category in Category)):
        if knobs.text(f"{name}_LOG"):
            _rotation_of(knobs, name)


def _rotation_of(knobs: Knobs, name: str) -> Rotation:
    size = f"MAX_{name}_LOG" if knobs.text(f"MAX_{name}_LOG") else "MAX_DEFAULT_LOG"
    return _rotation(knobs, size)._replace(kept=knobs.integer(f"MAX_NUM_{name}_LOG", 1))


def _rotation(knobs: Knobs, knob: str) -> Rotation:
    """Read a size such as `10 Mb`, or a time such as `1 day`. `M` is megabytes, `m` minutes."""
    if (text := knobs.text(knob)) is None:
        return Rotation(_DEFAULT_LOG_BYTES)
    if found := re.fullmatch(r"(\d+)\s*([A-Za-z]*)", text):
        count, unit = int(found[1]), found[2].lower()
        is_size = found[2] == "M" or unit.startswith(("mb", "mib")) or unit[:1] not in _SECONDS
        scale = (_BYTES if is_size else _SECONDS).get(unit[:1])
        if scale and not re.match("m[^bi]", unit):
            return Rotation(count * scale, by_time=not is_size)
    raise knobs.error(knob, f"{excerpt(text)} is neither a size, as 10 Mb, nor a time, as 1 day")
