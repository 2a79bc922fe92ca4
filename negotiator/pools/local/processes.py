"""Starting a job's first process, and finding, timing and signalling all of them."""

import ctypes
import fcntl
import filecmp
import os
import resource
import subprocess
import termios
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Any, NoReturn

import psutil

from negotiator.pools.local.identity import acting_as, groups_of
from negotiator.pools.local.job_output import writing_flags
from negotiator.pools.local.runfiles import Extent, Hold, HoldCode, Launch

_PR_SET_CHILD_SUBREAPER = 36
_EARLY_WARNING_SECONDS = 30.0


class CannotStart(Exception):
    """A job cannot be started, and is to be held."""

    def __init__(self, hold: Hold) -> None:
        self.hold = hold


def adopt_orphans() -> None:
    """Become the parent of every descendant that loses its own, so that none can slip away."""
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))


def spawn(launch: Launch) -> tuple[int, list[Extent]]:
    """Start the job as its user, in a session of its own.

    Return its process id, and where its output and its errors begin in their files.
    """
    failure = f"Cannot execute {launch.command[0]}", HoldCode.FAILED_TO_CREATE_PROCESS
    with ExitStack() as cleanup, failing(*failure):
        cleanup.callback(os.chdir, "/")
        # Popen would enter the folder before it gives up root.
        with acting_as(launch.uid, launch.gid):
            _enter(launch.directory)
            streams = _streams(launch, cleanup)
            command = _command(launch)
            _enter(launch.start_folder)
        extents = [Extent(os.fstat(streams[name]).st_size) for name in ("stdout", "stderr")]
        if steps := _last_steps(launch, streams["stdin"]):
            streams["preexec_fn"] = lambda: [step() for step in steps]
        identity: dict[str, Any] = {}
        if launch.uid != os.geteuid():
            groups = groups_of(launch.uid, launch.gid)
            identity = {"user": launch.uid, "group": launch.gid, "extra_groups": groups}
        process = subprocess.Popen(
            command, env=launch.environment, start_new_session=True, **streams, **identity
        )
    # The supervisor waits for its children itself, so Popen must not.
    process.returncode = 0
    return process.pid, extents


def become(launch: Launch) -> NoReturn:
    """Replace this process, which is the job's user's, with the job."""
    _enter(launch.directory)
    with ExitStack() as cleanup:
        for number, file in enumerate(_streams(launch, cleanup).values()):
            os.dup2(file, number)
    for step in _last_steps(launch, 0):
        step()
    command = _command(launch)
    _enter(launch.start_folder)
    with failing(f"Cannot execute {command[0]}", HoldCode.FAILED_TO_CREATE_PROCESS):
        os.execve(command[0], command, launch.environment)


def _enter(folder: str) -> None:
    with failing(f"Cannot enter the folder {folder}", HoldCode.IWD_ERROR):
        os.chdir(folder)


def _command(launch: Launch) -> list[str]:
    """Return the command, under its script's own name if that has not changed."""
    if launch.copy_of:
        copy, script, command = launch.copy_of
        with suppress(OSError):
            if filecmp.cmp(copy, script, shallow=False):
                return command
    return launch.command


def _last_steps(launch: Launch, stdin: int) -> list[Callable[[], object]]:
    """Return what the new process must do for itself. Without any, it starts much sooner."""
    steps: list[Callable[[], object]] = []
    if launch.attached and os.isatty(stdin):
        steps.append(partial(fcntl.ioctl, 0, termios.TIOCSCTTY, 0))
    for number, wanted in launch.limits:
        soft, hard = resource.getrlimit(number)
        finite = [each for each in (wanted, hard) if each != resource.RLIM_INFINITY]
        if (allowed := min(finite, default=hard)) != soft:
            steps.append(partial(resource.setrlimit, number, (allowed, hard)))
    return steps


def _streams(launch: Launch, cleanup: ExitStack) -> dict[str, Any]:
    def opened(path: str, flags: int, role: str, code: HoldCode) -> int:
        with failing(f"Cannot open {path} as standard {role}", code):
            # Opening a named pipe must not wait for its other end.
            file = os.open(path, flags | os.O_NONBLOCK | os.O_NOCTTY, 0o666)
        cleanup.callback(os.close, file)
        os.set_blocking(file, True)
        return file

    def written(path: str, role: str, mode: str) -> int:
        flags = writing_flags(path, mode)
        return opened(path, flags, role, HoldCode.UNABLE_TO_OPEN_OUTPUT)

    source = opened(launch.input, os.O_RDONLY, "input", HoldCode.UNABLE_TO_OPEN_INPUT)
    output = written(launch.output, "output", launch.open_mode)
    mode = launch.open_mode if launch.error == launch.output else launch.error_mode
    error = written(launch.error, "error", mode)
    shared = os.path.sameopenfile(output, error)
    return {"stdin": source, "stdout": output, "stderr": output if shared else error}


@contextmanager
def failing(what: str, code: HoldCode) -> Iterator[None]:
    """Turn an error of the system into a `CannotStart` that says what failed."""
    try:
        yield
    except OSError as error:
        raise CannotStart(Hold(f"{what}: {error.strerror}", code, error.errno or 0)) from error
    except ValueError as error:
        raise CannotStart(Hold(f"{what}: {error}", code)) from error


def descendants() -> list[psutil.Process]:
    """Return all the processes below this one."""
    return psutil.Process().children(recursive=True)


def warning_delay(seconds: float, time_limit: float) -> float:
    """Return how long after its start a job is signalled, if it asks for this much warning."""
    if seconds < time_limit:
        return time_limit - seconds
    # A job whose whole time is shorter than the warning must first be able to catch it.
    return min(_EARLY_WARNING_SECONDS, time_limit / 2)


def targeted(
    target: str, first: int, among: Iterable[psutil.Process] | None = None
) -> list[psutil.Process]:
    """Return the job's first process for `shell`, those that `srun` started for `steps`, or all."""
    chosen = []
    for process in among or descendants():
        with suppress(psutil.Error):
            if target == "steps":
                chosen += [process] if "SLURM_STEP_ID" in process.environ() else []
            elif target != "shell" or process.pid == first:
                chosen.append(process)
    return chosen


def send(processes: Iterable[psutil.Process], *signals: int) -> None:
    """Send the signals to each process, in order. One that is gone is passed over."""
    for process in processes:
        with suppress(psutil.Error):
            for number in signals:
                process.send_signal(number)


def cpu_of(processes: Iterable[psutil.Process]) -> tuple[float, float]:
    """Return the user and system seconds of the processes, and of the children they waited for."""
    user = system = 0.0
    for process in processes:
        with suppress(psutil.Error):
            times = process.cpu_times()
            user += times.user + times.children_user
            system += times.system + times.children_system
    return user, system
