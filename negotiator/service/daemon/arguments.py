"""What the daemon's command line asks for, and the file that holds its process id."""

import logging
import os
import signal
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from negotiator.config.knobs import Knobs
from negotiator.config.macros import literal
from negotiator.errors import Location, NegotiatorError
from negotiator.files import read_text, unreadable
from negotiator.htcondor.site import config_path

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Arguments:
    """What the daemon's command line says."""

    local_name: str | None = None
    port: int = 0
    log_to_terminal: bool = False
    name: str | None = None
    config: str | None = None
    log_folder: str | None = None
    log_suffix: str | None = None
    pidfile: str | None = None
    #: The file with the process id of a daemon to stop, which is then all that is done.
    kill: str | None = None
    #: How long to run, or 0 for no limit.
    minutes: int = 0

    def config_path(self) -> Path | None:
        """Return the main configuration file, or None if there is to be only the environment."""
        environ = {"CONDOR_CONFIG": self.config} if self.config else os.environ
        path = config_path(environ)
        if path is None and "CONDOR_CONFIG" not in environ:
            raise NegotiatorError("cannot find HTCondor's configuration; set CONDOR_CONFIG")
        return path

    def overrides(self) -> dict[str, str]:
        """Return the knobs that the options set."""
        return {"LOG": literal(self.log_folder)} if self.log_folder else {}


def _in_log_folder(name: str, knobs: Knobs) -> Path:
    """HTCondor's daemons work in LOG, so that is where a relative name starts from."""
    return Path(knobs.text("LOG") or "", name)


@contextmanager
def pid_file(name: str | None, knobs: Knobs) -> Iterator[Callable[[], None]]:
    """Keep our process id in the named file, if one is named. Yields what removes it early."""
    with ExitStack() as stack:
        if name:
            path = _in_log_folder(name, knobs)
            try:
                path.write_text(f"{os.getpid()}\n")
                stack.callback(_remove, path)
            except OSError as error:
                # HTCondor goes on too, so a site may have lived with this for years.
                log.warning("-pidfile is not written: %s", unreadable(path, error))
        yield stack.close


def _remove(path: Path) -> None:
    with suppress(OSError):
        path.unlink()


def stop_daemon(name: str, knobs: Knobs) -> None:
    """Ask the daemon whose process id is in the named file to stop, and wait until it has."""
    path = _in_log_folder(name, knobs)
    text = read_text(path).strip()
    if not (text.isdecimal() and int(text) > 1):
        raise NegotiatorError("the file holds no process id", Location(str(path)))
    os.kill(int(text), signal.SIGTERM)
    with suppress(psutil.NoSuchProcess):
        psutil.Process(int(text)).wait()
