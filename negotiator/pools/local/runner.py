"""The service's side of the supervisors: handing them runs, and hearing when they are done."""

import errno
import os
import resource
import select
import socket
import subprocess
import sys
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from negotiator.errors import Location, NegotiatorError
from negotiator.pools.local import strays
from negotiator.pools.local.orders import Order, write_order
from negotiator.pools.local.runfiles import Hold, Launch, Report, read_cores, read_report, record_of

_SPARE_SUPERVISORS = 8
_FILES = ("orders", "record", "nodes", "script")


class _Watched(NamedTuple):
    """The open files by which the service follows one run."""

    #: The writing end of the run's pipe.
    orders: int
    #: Kept open, so that the outcome is known even if the file is deleted.
    record: int
    #: None for a supervisor that an earlier service started.
    channel: socket.socket | None


class Runner:
    """Hands runs to supervisors, and learns when they are done.

    Only `wait` may be called without the pool's lock.
    """

    def __init__(self, folder: Path, stored: Collection[str]) -> None:
        """Clear away the files of all runs but the `stored` ones."""
        self._folder = folder
        self._make_folder()
        strangers = {path.stem for path in folder.iterdir()}.difference(stored)
        self._refuse_living(strangers)
        for name in strangers:
            self.forget(name)
        self._open_files, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
        self._watched: dict[str, _Watched] = {}
        self._names: dict[int, str] = {}
        self._poll = select.epoll()
        self._interruption = os.eventfd(0)
        self._poll.register(self._interruption, select.EPOLLIN)
        self._start_launcher()
        self._spare = [self._new_supervisor()]

    def _refuse_living(self, names: Collection[str]) -> None:
        """Refuse to give out what jobs that the store does not know of are still using."""
        living = []
        for name in sorted(names):
            with suppress(OSError), ExitStack() as files:
                self._open(name, files)
                living.append(name)
        if living:
            jobs = ", ".join(name.partition("-")[0] for name in living)
            pids = " ".join(str(each.pid) for each in strays.find(living))
            raise NegotiatorError(
                f"the store does not know of jobs that still run here ({jobs}). Put back the store "
                f"that started them, wait until they end, or end them with: kill {pids}",
                Location(str(self._folder.parent)),
            )

    def files_of(self, name: str) -> tuple[str, str]:
        """Return the paths of a run's list of hosts, and of its script if it has one."""
        return self._path(name, "nodes"), self._path(name, "script")

    @contextmanager
    def reserving(self, names: Collection[str]) -> Iterator[None]:
        """Make the blank records of runs that are being stored, and drop them if that fails."""
        with ExitStack() as undo:
            try:
                if not self._folder.exists():
                    self._make_folder()
                for name in names:
                    undo.callback(self.forget, name)
                    os.close(os.open(self._path(name, "record"), os.O_CREAT, 0o600))
            except OSError as error:
                raise NegotiatorError(str(error.strerror), Location(str(self._folder))) from error
            yield
            undo.pop_all()

    def start(self, name: str, launch: Launch, nodes: str, script: str | None) -> None:
        """Hand a run to a supervisor. After an OSError, nothing runs."""
        with ExitStack() as files:
            node_file = self._create(name, "nodes", nodes.encode(), files)
            os.fchmod(node_file, 0o644)
            if script is not None:
                self._copy_script(name, script, launch.uid)
            record = self._create(name, "record", record_of(launch), files)
            os.mkfifo(self._path(name, "orders"), 0o600)
            # Linux allows O_RDWR on a pipe. With it the supervisor sees no end of file if we die.
            reader = os.open(self._path(name, "orders"), os.O_RDWR)
            files.callback(os.close, reader)
            with ExitStack() as kept:
                watched = self._open(name, kept)
                self._watch(name, watched._replace(channel=self._hand_over(reader, record)))
                kept.pop_all()

    def adopt(self, name: str) -> bool:
        """Watch a run that an earlier service started. Return whether its supervisor lives."""
        try:
            with ExitStack() as kept:
                self._watch(name, self._open(name, kept))
                kept.pop_all()
        except FileNotFoundError:
            return False
        except OSError as error:
            if error.errno == errno.ENXIO:
                return False
            raise
        return True

    def end(self, name: str, offence: Hold | None = None) -> None:
        """Tell a run's supervisor to end the job, perhaps for an offence, and do not wait."""
        self._order(name, Order(hold=offence))

    def set_time_limit(self, name: str, seconds: float) -> None:
        """Tell a run's supervisor of a new time limit, with 0 for none."""
        self._order(name, Order(time_limit=seconds))

    def signal(self, name: str, number: int, target: str) -> None:
        """Have a run's supervisor send a signal to the job's `shell`, its `steps` or `all`."""
        self._order(name, Order(signal=(number, target)))

    def _order(self, name: str, order: Order) -> None:
        if watched := self._watched.get(name):
            with suppress(BrokenPipeError, BlockingIOError):
                write_order(watched.orders, order)

    def cores(self, name: str) -> list[int]:
        """Return the cores that a watched run is pinned to."""
        return read_cores(self._watched[name].record)

    def wait(self, seconds: float) -> None:
        """Return when a supervisor is done, after `interrupt`, or when the time is up."""
        self._poll.poll(seconds)

    def interrupt(self) -> None:
        """Make `wait` return at once, now and from now on."""
        os.eventfd_write(self._interruption, 1)

    def done(self) -> dict[str, Report]:
        """Return the last reports of the runs whose supervisors have let go of them, each once."""
        names = [self._names.pop(file) for file, _ in self._poll.poll(0) if file in self._names]
        reports = {name: self.report(name) for name in names}
        for name in names:
            orders, record, channel = self._watched.pop(name)
            self._poll.unregister(orders)
            os.close(orders)
            os.close(record)
            if channel and len(self._spare) < _SPARE_SUPERVISORS:
                self._spare.append(channel)
            elif channel:
                channel.close()
        return reports

    def report(self, name: str) -> Report:
        """Return what is known of a run. One whose record is gone may have run."""
        if watched := self._watched.get(name):
            return read_report(watched.record)
        try:
            record = os.open(self._path(name, "record"), os.O_RDONLY)
        except FileNotFoundError:
            return Report(started=True)
        try:
            return read_report(record)
        finally:
            os.close(record)

    def forget(self, name: str) -> None:
        """Delete a run's files."""
        for kind in _FILES:
            with suppress(OSError):
                os.unlink(self._path(name, kind))  # noqa: PTH108

    def close(self) -> None:
        """Let go of the supervisors. Those that have a job carry on."""
        for orders, record, channel in self._watched.values():
            os.close(orders)
            os.close(record)
            if channel:
                channel.close()
        for channel in (*self._spare, self._launcher_channel):
            channel.close()
        self._watched.clear()
        self._poll.close()
        os.close(self._interruption)
        self._launcher.wait()

    def _make_folder(self) -> None:
        self._folder.mkdir(exist_ok=True)
        # Jobs of other users must reach their node files.
        self._folder.chmod(0o711)

    def _path(self, name: str, kind: str) -> str:
        return f"{self._folder}/{name}.{kind}"

    def _create(self, name: str, kind: str, content: bytes, files: ExitStack) -> int:
        file = os.open(self._path(name, kind), os.O_RDWR | os.O_CREAT, 0o600)
        files.callback(os.close, file)
        while content:
            content = content[os.write(file, content) :]
        return file

    def _copy_script(self, name: str, text: str, owner: int) -> None:
        """Write a script's copy, which can be run only once it is closed, as by `exec "$0"`."""
        with ExitStack() as files:
            copy = self._create(name, "script", os.fsencode(text), files)
            os.fchmod(copy, 0o700)
            os.fchown(copy, owner, -1)

    def _open(self, name: str, files: ExitStack) -> _Watched:
        """Open a run's files to watch them. This fails with ENXIO if the pipe has no reader."""
        orders = os.open(self._path(name, "orders"), os.O_WRONLY | os.O_NONBLOCK)
        files.callback(os.close, orders)
        record = os.open(self._path(name, "record"), os.O_RDONLY)
        files.callback(os.close, record)
        return _Watched(orders, record, None)

    def _watch(self, name: str, watched: _Watched) -> None:
        # With no events asked for, epoll tells only of the error: that the reader is gone.
        self._poll.register(watched.orders, 0)
        self._watched[name] = watched
        self._names[watched.orders] = name

    def _hand_over(self, *files: int) -> socket.socket:
        while True:
            spare = bool(self._spare)
            channel = self._spare.pop() if spare else self._new_supervisor()
            try:
                socket.send_fds(channel, [b"r"], files)
            except OSError:
                channel.close()
                if not spare:
                    raise
            else:
                return channel

    def _new_supervisor(self) -> socket.socket:
        if self._launcher.poll() is not None:
            self._launcher_channel.close()
            self._start_launcher()
        ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            socket.send_fds(self._launcher_channel, [b"s"], [theirs.fileno()])
        return ours

    def _start_launcher(self) -> None:
        self._launcher_channel, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            self._launcher = subprocess.Popen(
                [sys.executable, "-P", "-m", f"{__package__}.launcher", str(self._open_files)],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
