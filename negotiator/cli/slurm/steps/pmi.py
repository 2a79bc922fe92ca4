"""Version 1 of the Process Management Interface, by which the ranks of an MPI program meet.

MPICH and its descendants speak it on the socket in `$PMI_FD`, a line of `name=value` each way.
Without it each task would take itself for the whole program, and say nothing.
"""

import os
import socket
from collections.abc import Callable
from contextlib import suppress
from threading import Barrier, Thread

#: The answers that are the same for every step.
_ANSWERS = {
    "init": "response_to_init pmi_version=1 pmi_subversion=1 rc=0",
    "get_maxes": "maxes kvsname_max=256 keylen_max=64 vallen_max=1024",
    "get_appnum": "appnum appnum=0",
    "finalize": "finalize_ack",
}


class Pmi:
    """The values that the ranks of one step share, and their barrier."""

    def __init__(self, size: int, on_abort: Callable[[bool], None]) -> None:
        """`on_abort` is told True of a rank that gives up, and False of one that ends early."""
        self._size, self._on_abort = size, on_abort
        self._barrier = Barrier(size)
        #: MPICH names its shared memory after this, so no two steps may have the same.
        self._name = f"step_{os.urandom(8).hex()}"
        self._values = {"PMI_process_mapping": f"(vector,(0,1,{size}))"}

    def join(self, rank: int) -> tuple[socket.socket, dict[str, str]]:
        """Return the socket that a rank is to inherit, and the variables that tell it so."""
        ours, theirs = socket.socketpair()
        Thread(target=self._serve, args=[ours], daemon=True).start()
        facts = {"FD": theirs.fileno(), "RANK": rank, "SIZE": self._size}
        return theirs, {f"PMI_{name}": str(number) for name, number in facts.items()}

    def _serve(self, connection: socket.socket) -> None:
        command = "finalize"
        with connection, suppress(OSError):
            for line in connection.makefile(encoding="latin-1"):
                request = dict(word.partition("=")[::2] for word in line.split())
                command = request.get("cmd", "")
                if answer := self._answer(command, request):
                    connection.sendall(f"cmd={answer}\n".encode("latin-1"))
                else:  # It is `abort`, or something that we cannot do.
                    self._on_abort(True)
            if command != "finalize":
                self._on_abort(False)

    def _answer(self, command: str, request: dict[str, str]) -> str | None:
        key = request.get("key", "")
        match command:
            case "get_universe_size":
                return f"universe_size size={self._size}"
            case "get_my_kvsname":
                return f"my_kvsname kvsname={self._name}"
            case "put":
                self._values[key] = request.get("value", "")
                return "put_result rc=0 msg=success"
            case "get" if key in self._values:
                return f"get_result rc=0 msg=success value={self._values[key]}"
            case "get":
                return "get_result rc=-1 msg=not_found value=unknown"
            case "barrier_in":
                self._barrier.wait()
                return "barrier_out"
        return _ANSWERS.get(command)
