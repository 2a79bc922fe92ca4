"""Joining a job's standard streams to this process's.

The job opens them by name, as its user, like any other job's files: a pseudo-terminal of ours
where we have a terminal, and otherwise a named pipe in a private folder.
"""

import os
import select
import signal
import termios
import tty
from contextlib import ExitStack, suppress
from tempfile import TemporaryDirectory

_CHUNK = 2**16


class Relay:
    """The terminal or pipes that a job opens as its streams, and the copying to and from ours."""

    def __init__(self, cleanup: ExitStack) -> None:
        self._cleanup = cleanup
        self._folder = cleanup.enter_context(TemporaryDirectory(prefix="negotiator-run-"))
        #: What the job is to open as its input, output and error.
        self.paths: list[str] = []
        #: Our stream, by the file from which the job's output for it is read.
        self._outputs: dict[int, int] = {}
        self.has_terminal = os.isatty(0) and os.isatty(1)
        if self.has_terminal:
            self._input = self._open_terminal()
        else:
            self._input = self._open_pipe()
            self._outputs[self._open_pipe()] = 1
        if self.has_terminal and os.isatty(2):
            self.paths.append(self.paths[0])
        else:
            self._outputs[self._open_pipe()] = 2

    def _open_terminal(self) -> int:
        master, slave = os.openpty()
        for file in (master, slave):
            self._cleanup.callback(os.close, file)
        termios.tcsetattr(slave, termios.TCSANOW, termios.tcgetattr(0))
        termios.tcsetwinsize(master, termios.tcgetwinsize(0))
        os.set_blocking(master, False)
        self.paths += [os.ttyname(slave)] * 2
        self._outputs[master] = 1
        return master

    def _open_pipe(self) -> int:
        """Make the next named pipe, and return it open for both reading and writing.

        With both ends open here, the job's opening neither waits nor fails.
        """
        self.paths.append(path := f"{self._folder}/{len(self.paths)}")
        os.mkfifo(path, 0o600)
        return os.open(path, os.O_RDWR | os.O_NONBLOCK)

    def run(self, over: int) -> None:
        """Pass bytes both ways, until the file `over` can be read. The job must have started."""
        with ExitStack() as undo:
            if self.has_terminal:
                undo.callback(termios.tcsetattr, 0, termios.TCSADRAIN, termios.tcgetattr(0))
                tty.setraw(0, termios.TCSANOW)  # Ctrl-C is now a byte, for the job's terminal.
                signal.signal(signal.SIGWINCH, lambda number, frame: self._resize())
                undo.callback(signal.signal, signal.SIGWINCH, signal.SIG_DFL)
                self._resize()
            self._pump(over)

    def drain(self) -> None:
        """Pass on the output that the job wrote and that has not been read yet."""
        for source in self._outputs:
            while self._pass_on(source):
                pass

    def _pump(self, over: int) -> None:
        typed, inputs = b"", [0]
        while True:
            sources = [over, *self._outputs, *([] if typed else inputs)]
            readable, writable, _ = select.select(sources, [self._input] if typed else [], [])
            if over in readable:
                return
            for source in self._outputs.keys() & readable:
                self._pass_on(source)
            if writable:
                with suppress(BlockingIOError):
                    typed = typed[os.write(self._input, typed) :]
            elif 0 in readable and not (typed := os.read(0, _CHUNK)):
                inputs = []
                if not self.has_terminal:
                    os.close(self._input)

    def _pass_on(self, source: int) -> bool:
        try:
            data = os.read(source, _CHUNK)
        except BlockingIOError:
            return False
        while data:
            data = data[os.write(self._outputs[source], data) :]
        return True

    def _resize(self) -> None:
        termios.tcsetwinsize(self._input, termios.tcgetwinsize(0))
