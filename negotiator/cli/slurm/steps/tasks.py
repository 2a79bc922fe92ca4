"""Running a step's tasks: starting them, passing signals on, and ending what they leave behind."""

import errno
import math
import os
import resource
import shutil
import signal
import socket
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress

import psutil

from negotiator.cli.slurm.steps.plan import Step
from negotiator.cli.slurm.steps.pmi import Pmi
from negotiator.cli.slurm.steps.streams import Streams
from negotiator.cli.slurm.usage import say
from negotiator.pools.local import processes

_PASSED_ON = {
    *(signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM),
    *(signal.SIGUSR1, signal.SIGUSR2, signal.SIGALRM, signal.SIGXCPU),
}
_AWAITED = {*_PASSED_ON, signal.SIGCHLD}
#: Python ignores these, and a task would inherit that.
_RESTORED = (signal.SIGPIPE, signal.SIGXFSZ)
#: The seconds between SIGTERM and SIGKILL for a step that passes its own time limit.
_KILL_WAIT = 30
#: The seconds that the ranks of a failed MPI program have to say why.
_ABORT_WAIT = 1
_LONGEST_WAIT = 3600


def find_program(name: str) -> str:
    """Return the path of a command, which as in Slurm may also be in the present folder."""
    folders = os.pathsep.join([*os.get_exec_path(), os.curdir])
    if path := name if "/" in name else shutil.which(name, path=folders):
        return path
    raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), name)


class Tasks:
    """The processes of one step."""

    def __init__(self, step: Step) -> None:
        self._step = step
        self._ranks: dict[int, int] = {}
        self._status = 0
        self._aborted = False
        self._host = socket.gethostname().partition(".")[0]
        #: When the tasks are to be asked to end, and when they are to be killed.
        self._time_up = time.monotonic() + (step.fields.get("time_limit") or math.inf)
        self._kill_at = math.inf

    def run(self, commands: Sequence[list[str]], environments: Sequence[dict[str, str]]) -> int:
        """Run the tasks. Return the highest exit code, where a signal counts as 128 and more."""
        signal.pthread_sigmask(signal.SIG_BLOCK, _AWAITED)  # Before there is any thread.
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        processes.adopt_orphans()
        _make_room_for_files(self._step.tasks)
        streams = Streams(self._step, environments)
        try:
            self._start(commands, environments, streams)
            self._watch()
        finally:
            while self._reap():
                processes.send(processes.descendants(), signal.SIGKILL)
                signal.sigtimedwait([signal.SIGCHLD], 0.1)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
        streams.drain()
        return max(self._status, int(streams.failed or self._aborted))

    def _start(
        self,
        commands: Sequence[list[str]],
        environments: Sequence[dict[str, str]],
        streams: Streams,
    ) -> None:
        has_ranks = self._step.tasks > 1 and self._step.fields.get("mpi") != "none"
        pmi = Pmi(self._step.tasks, self._abort) if has_ranks else None
        for rank, (command, variables) in enumerate(zip(commands, environments, strict=True)):
            with ExitStack() as lent:
                if pmi:
                    connection, more = pmi.join(rank)
                    lent.enter_context(connection).set_inheritable(True)
                    variables = variables | more
                try:
                    self._ranks[_spawn(command, variables, streams.files[rank])] = rank
                except OSError as error:
                    say("srun", f"error: execve(): {command[0]}: {error.strerror}")
                    self._ended(rank, error.errno or 1)
        streams.let_go()

    def _watch(self) -> None:
        while self._ranks:
            now = time.monotonic()
            if now >= self._kill_at:
                return
            if now >= self._time_up:
                say("srun", "error: *** STEP CANCELLED DUE TO TIME LIMIT ***")
                processes.send(processes.descendants(), signal.SIGTERM, signal.SIGCONT)
                self._time_up, self._status = math.inf, max(self._status, 128 + signal.SIGTERM)
                self._kill_within(_KILL_WAIT)
            seconds = min(self._time_up - now, self._kill_at - now, _LONGEST_WAIT)
            heard = signal.sigtimedwait(_AWAITED, seconds)
            if heard and heard.si_signo in _PASSED_ON and not _reaches_tasks(heard.si_pid):
                processes.send(processes.descendants(), heard.si_signo)
            self._reap()

    def _reap(self) -> bool:
        """Collect the processes that have exited. Return whether any is left."""
        with suppress(ChildProcessError):
            while (child := os.waitpid(-1, os.WNOHANG))[0]:
                if child[0] in self._ranks:
                    self._ended(self._ranks.pop(child[0]), os.waitstatus_to_exitcode(child[1]))
            return True
        return False

    def _ended(self, rank: int, code: int) -> None:
        if code and code not in (-signal.SIGINT, -signal.SIGPIPE):
            how = f"Exited with exit code {code}" if code > 0 else signal.strsignal(-code)
            with suppress(OSError):
                say("srun", f"error: {self._host}: task {rank}: {how}")
        self._status = max(self._status, code if code >= 0 else 128 - code)
        if code and self._step.fields.get("kill"):
            self._kill_within(0)
        elif seconds := self._step.fields.get("linger"):
            self._kill_within(seconds)

    def _kill_within(self, seconds: float) -> None:
        self._kill_at = min(self._kill_at, time.monotonic() + seconds)

    def _abort(self, failed: bool) -> None:
        """End an MPI program whose other ranks would wait for one for ever."""
        self._aborted |= failed
        self._kill_within(0 if failed else _ABORT_WAIT)
        os.kill(os.getpid(), signal.SIGCHLD)


def _spawn(command: list[str], variables: Mapping[str, str], files: Sequence[int]) -> int:
    return os.posix_spawn(
        find_program(command[0]),
        command,
        variables,
        file_actions=[(os.POSIX_SPAWN_DUP2, file, place) for place, file in enumerate(files)],
        setsigmask=(),
        setsigdef=_RESTORED,
    )


def _make_room_for_files(tasks: int) -> None:
    """Raise the limit on open files if it is too low for the pipes and sockets of the tasks."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(10 * tasks + 64, hard)), hard))


def _reaches_tasks(sender: int) -> bool:
    """Say whether the tasks get a signal without us: from the terminal, or the job's supervisor."""
    with suppress(OSError, psutil.Error):
        above = {process.pid for process in psutil.Process().parents()}
        return not sender or (sender in above and os.getsid(sender) != os.getsid(0))
    return False
