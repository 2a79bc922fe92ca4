"""The standard streams of a step's tasks.

A task that has a file to itself gets the file. Otherwise its output passes through a thread, a
whole line at a time, so that the lines of several tasks are never mixed.
"""

import os
import re
import signal
import tty
from collections.abc import Mapping, Sequence
from contextlib import suppress
from threading import Lock, Thread

from negotiator.cli.slurm.steps.plan import Step
from negotiator.cli.slurm.usage import say
from negotiator.submit.context import own_name

_CHUNK = 2**16
#: What Slurm puts for `%a` outside an array.
_NO_INDEX = "4294967294"


class Streams:
    """Opens what each task reads and writes, and passes it on."""

    def __init__(self, step: Step, environments: Sequence[Mapping[str, str]]) -> None:
        self._step, self._environments = step, environments
        self._lock = Lock()
        #: Whether some output could not be written.
        self.failed = False
        self._opened: dict[str, int] = {}
        self._relays: list[Thread] = []
        #: The ends of pipes that only the tasks are to keep.
        self._lent: list[int] = []
        output: str = step.fields.get("output", "all")
        error: str = step.fields.get("error") or output
        #: By task, its input, output and error.
        self.files = list(
            zip(self._inputs(), self._outputs(output, 1), self._outputs(error, 2), strict=True)
        )

    def let_go(self) -> None:
        """Close our copies of what the tasks have been given."""
        for file in self._lent:
            os.close(file)

    def drain(self) -> None:
        """Wait until all that the tasks wrote has been passed on."""
        for relay in self._relays:
            relay.join()

    def _paths(self, mode: str) -> list[str | None]:
        """Return each task's file under `all`, `none`, a rank or a pattern. None is our own."""
        ranks = range(self._step.tasks)
        if mode.lower() in ("all", "-"):
            return [None for _ in ranks]
        if mode.lower() == "none" or (mode.isdecimal() and int(mode) in ranks):
            return [None if mode == str(rank) else os.devnull for rank in ranks]
        return [_filled(mode, environment) for environment in self._environments]

    def _inputs(self) -> list[int]:
        paths = self._paths(self._step.fields.get("input", "all"))
        if paths.count(None) <= 1:
            return [0 if path is None else os.open(path, os.O_RDONLY) for path in paths]
        readers, writers = zip(*(os.pipe() for _ in paths), strict=True)
        self._lent += readers
        Thread(target=_broadcast, args=[list(writers)], daemon=True).start()
        return list(readers)

    def _outputs(self, mode: str, own: int) -> list[int]:
        fields = self._step.fields
        files = [own if path is None else self._open(path) for path in self._paths(mode)]
        on_terminal = own == 1 and fields.get("unbuffered")
        if not (fields.get("label") or on_terminal) and len(set(files)) == len(files):
            return files
        width = len(str(len(files) - 1))
        writers = []
        for rank, file in enumerate(files):
            reader, writer = _terminal() if on_terminal else os.pipe()
            label = f"{rank:{width}}: ".encode() if fields.get("label") else b""
            self._relays.append(Thread(target=self._relay, args=[reader, file, label], daemon=True))
            self._relays[-1].start()
            writers.append(writer)
        self._lent += writers
        return writers

    def _open(self, path: str) -> int:
        if path not in self._opened:
            inherited = self._step.job.environ.get("SLURM_OPEN_MODE", "").startswith("a")
            erasing = 0 if self._step.fields.get("append_output", inherited) else os.O_TRUNC
            self._opened[path] = os.open(
                path, os.O_WRONLY | os.O_CREAT | os.O_APPEND | erasing, 0o666
            )
        return self._opened[path]

    def _relay(self, source: int, target: int, label: bytes) -> None:
        """Pass a task's output on. If nobody reads ours any more, nobody reads the task's."""
        at_once, rest = self._step.fields.get("unbuffered") and not label, b""
        try:
            while chunk := _read(source):
                rest += chunk
                end = len(rest) if at_once else rest.rfind(b"\n") + 1
                end = end or (len(rest) if len(rest) >= _CHUNK else 0)
                self._write(target, label, rest[:end])
                rest = rest[end:]
            self._write(target, label, rest)
        except BrokenPipeError:
            pass
        except OSError as error:
            self.failed = True
            with suppress(OSError):
                say("srun", f"error: cannot write a task's output: {error.strerror}")
        os.close(source)

    def _write(self, target: int, label: bytes, data: bytes) -> None:
        if label and data:
            data = b"".join(b"%s%s\n" % (label, it) for it in data.removesuffix(b"\n").split(b"\n"))
        with self._lock:
            _write_all(target, data)


def _terminal() -> tuple[int, int]:
    """Return the ends of a pipe that programs take for a terminal, and so do not buffer for."""
    reader, writer = os.openpty()
    tty.setraw(writer)
    return reader, writer


def _read(file: int) -> bytes:
    try:
        return os.read(file, _CHUNK)
    except OSError:  # This is how a terminal ends.
        return b""


def _write_all(file: int, data: bytes) -> None:
    while data:
        data = data[os.write(file, data) :]


def _broadcast(pipes: list[int]) -> None:
    """Copy our input to every task, until it ends or no task is left to read it."""
    # In the background of a shell, reading its terminal then fails, and does not stop the step.
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTTIN])
    while pipes and (chunk := _read(0)):
        for pipe in list(pipes):
            try:
                _write_all(pipe, chunk)
            except BrokenPipeError:
                pipes.remove(pipe)
    for pipe in pipes:
        os.close(pipe)


def _filled(pattern: str, task: Mapping[str, str]) -> str:
    """Return the file that a pattern names for the task that has these variables."""
    if "\\" in pattern:
        return pattern.replace("\\", "")
    job, step = task["SLURM_JOB_ID"], task["SLURM_STEP_ID"]
    numbers = {"j": job, "J": job, "s": step, "t": task["SLURM_PROCID"], "n": "0"}
    numbers |= {"A": task.get("SLURM_ARRAY_JOB_ID", job)}
    numbers |= {"a": task.get("SLURM_ARRAY_TASK_ID", _NO_INDEX)}
    texts = {"%": "%", "N": task["SLURMD_NODENAME"], "u": own_name()}
    texts |= {"x": task.get("SLURM_JOB_NAME", "")}

    def value(mark: re.Match[str]) -> str:
        width, letter = mark.groups()
        if letter not in numbers:
            return texts.get(letter, mark[0])
        return numbers[letter].zfill(int(width or 0)) + (f".{step}" if letter == "J" else "")

    return re.sub("%([0-9]{0,2})(.?)", value, pattern)
