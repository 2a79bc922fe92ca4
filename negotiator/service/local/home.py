"""The folder of a pool, and the files in it."""

import fcntl
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from negotiator.errors import Location, NegotiatorError
from negotiator.files import read_text

#: Where a service for all of the machine's users keeps its pool.
SHARED_HOME = Path("/var/lib/negotiator")
#: It names the HTCondor pool that commands reach, as `--pool` does.
POOL_VARIABLE = "NEGOTIATOR_POOL"
#: What `--http` sets.
HTTP_KNOB = "NEGOTIATOR_HTTP_ADDRESS"
_CONFIGURATION_NAMES = ("pool.yaml", "condor_config")


class Home(NamedTuple):
    """The folder in which one pool keeps its state."""

    folder: Path

    @property
    def socket(self) -> Path:
        """The control socket, to which clients connect."""
        return self.folder / "control.sock"

    @property
    def lock(self) -> Path:
        """The file that the running service locks, and in which it writes its process id."""
        return self.folder / "negotiator.pid"

    @property
    def store(self) -> Path:
        """The database of the jobs and the accounts."""
        return self.folder / "store.db"

    @property
    def log(self) -> Path:
        """The service's own log."""
        return self.folder / "negotiator.log"

    @property
    def runs(self) -> Path:
        """The folder of the files through which the service and the supervisors meet."""
        return self.folder / "runs"

    @property
    def execute(self) -> Path:
        """The folder that holds the jobs' scratch folders."""
        return self.folder / "execute"

    @property
    def slurm_commands(self) -> Path:
        """The folder of `srun` and Slurm's other commands, which scripts find on their PATH."""
        return self.folder / "bin"

    @property
    def successor(self) -> Path:
        """The file that names the HTCondor pool to which this one has moved, if it has."""
        return self.folder / "moved-to"

    @property
    def is_shared(self) -> bool:
        """Whether this is the home of the machine's shared pool, under any name."""
        return os.path.realpath(self.folder) == os.path.realpath(SHARED_HOME)

    def why_no_gpus(self) -> str | None:
        """Say why this pool may give out no GPU, if so: two pools would give one to two jobs."""
        if shared_pool_exists() and not self.is_shared:
            return f"is kept for this machine's shared pool, in {SHARED_HOME}"
        return None

    @property
    def configuration_files(self) -> list[Path]:
        """Where a service looks for its configuration when it is given none, in order."""
        return [self.folder / name for name in _CONFIGURATION_NAMES]

    def configuration(self) -> Path | None:
        """Return the file that a service reads when it is given none."""
        return next((path for path in self.configuration_files if path.exists()), None)

    @contextmanager
    def socket_address(self) -> Iterator[str]:
        """Give a name for the socket that fits the 107 bytes of an address, however deep it is."""
        folder = os.open(self.folder, os.O_PATH | os.O_DIRECTORY)
        try:
            yield f"/proc/self/fd/{folder}/{self.socket.name}"
        finally:
            os.close(folder)


class Options(NamedTuple):
    """What a service is started with. Paths are absolute."""

    home: Home
    config: Path | None = None
    #: Settings that win over the file's, at every reconfig too.
    overrides: Mapping[str, str] = {}
    #: Whether to do without the `config` of the last start, which else stands in for None.
    forget_config: bool = False


@contextmanager
def locked(home: Home) -> Iterator[None]:
    """Keep a home to this process, or raise if a service is running there."""
    # Whoever can open the file can lock it, and so keep the service from starting.
    with os.fdopen(os.open(home.lock, os.O_RDWR | os.O_CREAT, 0o600), "r+b", buffering=0) as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            cause = f"a service is already running here, as process {file.read().decode().strip()}"
            raise NegotiatorError(cause, Location(str(home.folder))) from None
        with suppress(OSError):
            file.write(b"%d\n" % os.getpid())
            file.truncate()
        try:
            yield
        finally:
            file.truncate(0)


def htcondor_pool(folder: Path | None = None) -> str | None:
    """Return the HTCondor pool that commands reach by default, if they reach none of one machine.

    That is the one in `$NEGOTIATOR_POOL`, or else the one to which the usual pool has moved.
    """
    if not folder and (named := os.environ.get(POOL_VARIABLE)):
        return named
    for home in [Home(folder)] if folder else homes_to_try():
        if os.access(home.successor, os.F_OK):
            return read_text(home.successor).strip()
        if os.access(home.socket, os.F_OK):
            break
    return None


def is_still(path: Path, file: os.stat_result) -> bool:
    """Say whether a path names the file that it named before, and that has not been emptied.

    The file must be open, or another could have taken its place unseen.
    """
    try:
        now = path.stat()
    except FileNotFoundError:
        return False
    return os.path.samestat(now, file) and bool(now.st_size) >= bool(file.st_size)


def shared_pool_exists() -> bool:
    """Say whether this machine has a shared pool, running or stopped. Jobs outlive a stop."""
    try:
        Home(SHARED_HOME).store.stat()
    except OSError as error:
        return isinstance(error, PermissionError)  # It is there for other users.
    return True


def named_home() -> Home | None:
    """Return the home that `$NEGOTIATOR_HOME` names, if it is set."""
    named = os.environ.get("NEGOTIATOR_HOME")
    return Home(Path(named).absolute()) if named else None


def own_home() -> Home:
    """Return the home of a service that this user starts."""
    if named := named_home():
        return named
    from platformdirs import user_state_path

    return Home(user_state_path("negotiator"))


def homes_to_try() -> list[Home]:
    """Return where commands look for a running pool, in order."""
    return [own_home()] if named_home() else [own_home(), Home(SHARED_HOME)]


def why_none_runs(tried: Sequence[Home]) -> str:
    """Say what to do, when no service answers in any of these homes."""
    if moved := next((home for home in tried if os.access(home.successor, os.F_OK)), None):
        return (
            f"the pool in {moved.folder} has moved to HTCondor, and this works only in a pool of "
            "one machine"
        )
    if any(home.is_shared for home in tried) and shared_pool_exists():
        return (
            f"this machine's shared pool, in {SHARED_HOME}, is stopped; an administrator starts "
            "it with `negotiator start --system`, or with its systemd unit"
        )
    advice = "`negotiator start` runs one"
    if shared_pool_exists():
        advice = "without NEGOTIATOR_HOME, commands reach this machine's shared pool"
    return f"no pool is running in {tried[0].folder}; {advice}"
