"""Messages on their way to and from clients, and how much of the service one user's may take.

Once a user's unfinished requests and unread replies pass `MAX_BUFFERED_BYTES`, only the largest
moves on, and that user's other clients wait for it. A client that then stalls is dropped. So the
memory is bounded, no request is refused for being one of many, and nobody else is delayed.
"""

import asyncio
import socket
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial

from negotiator.errors import NegotiatorError
from negotiator.service.listener import ready

#: Seconds that a client may send nothing, or read nothing of a reply.
MAX_CLIENT_SILENCE = 600
MAX_BUFFERED_BYTES = 64 * 2**20
#: While its user's other clients wait for its memory, a client has this long for each chunk.
MAX_STALL_SECONDS = 2.0
#: How many of one user's requests are worked on at once, each in a thread.
MAX_THREADS_PER_USER = 4
_CHUNK = 2**16
#: A look counts for no more than this, so that a client is not blamed for a busy service.
_LOOK_SECONDS = 0.25


class UserLimits:
    """The threads and the memory that one user's connections share."""

    def __init__(self) -> None:
        #: How many connections wait for memory.
        self.waiting = 0
        self.threads = asyncio.Semaphore(MAX_THREADS_PER_USER)
        self._buffered: dict[Connection, int] = {}
        self._total = 0
        self._freed = asyncio.Event()

    def charge(self, connection: "Connection", size: int) -> None:
        """Note how many bytes the connection now holds."""
        change = size - self._buffered.pop(connection, 0)
        self._total += change
        if size:
            self._buffered[connection] = size
        if change < 0:
            self._freed.set()
            self._freed.clear()

    def is_much(self, connection: "Connection") -> bool:
        """Say whether the connection holds enough to be worth dropping."""
        return self._buffered.get(connection, 0) > _CHUNK

    async def room_for(self, connection: "Connection") -> None:
        """Return when the connection may take more memory."""
        self.waiting += 1
        try:
            while not self._has_room(connection):
                await self._freed.wait()
        finally:
            self.waiting -= 1

    @asynccontextmanager
    async def turn(self, connection: "Connection") -> AsyncIterator[None]:
        """Wait until there is both a thread for the connection's request, and room for a reply."""
        while True:
            await self.room_for(connection)
            async with self.threads:
                if self._has_room(connection):
                    self.charge(connection, 0)
                    yield
                    return

    def _has_room(self, connection: "Connection") -> bool:
        if self._total <= MAX_BUFFERED_BYTES:
            return True
        return connection is max(self._buffered, key=self._buffered.__getitem__)


class Connection:
    """One client's lines. An `OSError` means that it has left, or must be dropped."""

    def __init__(self, client: socket.socket, limits: UserLimits) -> None:
        self._socket, self._limits = client, limits
        self._received = bytearray()
        #: The bytes that have moved since the last whole chunk, and the seconds spent on them.
        self._moved, self._stalled = 0, 0.0

    async def receive(self, limit: int) -> bytearray:
        """Return the next line, which stays charged to the user until its turn comes."""
        searched, self._stalled = 0, 0.0
        while not (end := self._received.find(b"\n", searched, limit) + 1):
            if (searched := len(self._received)) >= limit:
                raise NegotiatorError(f"the request is larger than the limit of {limit >> 20} MiB")
            await self._move(self._receive_chunk, sending=False)
        line, self._received = self._received, self._received[end:]
        del line[end:]
        self._limits.charge(self, end)
        return line

    async def send(self, message: bytes) -> None:
        """Return when the kernel has taken all of the message."""
        self._limits.charge(self, len(message))
        rest, self._stalled = memoryview(message), 0.0
        while rest:
            rest = rest[await self._move(partial(self._socket.send, rest), sending=True) :]
        self._limits.charge(self, 0)

    def close(self) -> None:
        """Give back the memory that it holds."""
        self._received.clear()
        self._limits.charge(self, 0)

    def _receive_chunk(self) -> int:
        if not (chunk := self._socket.recv(_CHUNK)):
            raise ConnectionResetError
        self._received += chunk
        self._limits.charge(self, len(self._received))
        return len(chunk)

    async def _move(self, attempt: Callable[[], int], *, sending: bool) -> int:
        """Send or receive some bytes, and return how many. Other clients get their turns first."""
        deadline = time.monotonic() + MAX_CLIENT_SILENCE
        await asyncio.sleep(0)
        while True:
            if not sending and self._received:
                await self._limits.room_for(self)
            try:
                count = attempt()
            except BlockingIOError:
                await self._await_client(deadline, sending)
                continue
            self._moved += count
            if self._moved >= _CHUNK:
                self._moved, self._stalled = 0, 0.0
            return count

    async def _await_client(self, deadline: float, sending: bool) -> None:
        began, is_much = time.monotonic(), self._limits.is_much(self)
        if began >= deadline:
            raise TimeoutError
        if is_much and self._limits.waiting and self._stalled >= MAX_STALL_SECONDS:
            if sending:
                raise TimeoutError
            limit = f"the limit of {MAX_BUFFERED_BYTES >> 20} MiB"
            raise NegotiatorError(f"this request stalled, and your clients together pass {limit}")
        await ready(self._socket, _LOOK_SECONDS if is_much else deadline - began, to_send=sending)
        self._stalled += min(time.monotonic() - began, _LOOK_SECONDS)
