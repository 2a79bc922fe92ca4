"""The control socket. A client has a thread only while its request is being worked on.

A handler that must wait for something returns a generator. That yields a `Pause` each time that it
has nothing to do, and returns the answer.
"""

import asyncio
import json
import logging
import os
import resource
import select
import socket
import struct
import threading
import time
from collections.abc import Callable, Generator
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from negotiator.errors import NegotiatorError
from negotiator.pools.local.admission import Caller
from negotiator.pools.local.identity import user_name
from negotiator.pools.local.threads import in_thread
from negotiator.service.listener import AsyncListener
from negotiator.service.local.connections import Connection, UserLimits
from negotiator.service.local.home import Home, is_still
from negotiator.service.local.messages import MAX_REQUEST_BYTES, encode

log = logging.getLogger(__name__)
T = TypeVar("T")

MAX_CLIENTS_PER_USER = 256
#: What a user's other clients may keep in the service between requests, or while they wait.
MAX_KEPT_BYTES = 64 * 2**20
#: One user's clients get at most one in this many of the files that the service may open.
_SHARE_OF_FILES = 4
_BYTES_PER_RESERVED_CLUSTER = 1024
#: An error may quote a request, and must not be as large.
_LONGEST_ERROR = 10_000
_CLIENT_CHECK_SECONDS = 1.0
#: Beyond this many clients of one user, those that look again and again do so less often.
_FEW_CLIENTS = 16
#: `struct ucred`: a process, a user and a group.
_CREDENTIALS = struct.Struct("iII")


class Pause(NamedTuple):
    """How long a handler has nothing to do."""

    seconds: float
    #: Ends the pause early.
    until: Future[None] | None = None
    #: The bytes that the handler keeps meanwhile.
    keeps: int = 0


Waiting = Generator[Pause, None, T]


@dataclass(eq=False)
class ClientSession:
    """One client's connection."""

    connection: socket.socket
    caller: Caller
    #: Run when the client leaves.
    cleanup: ExitStack = field(default_factory=ExitStack)
    #: The cluster ids that it has reserved and not yet used.
    clusters: set[int] = field(default_factory=set)
    #: Set by a handler, to be run once its reply is sent.
    afterwards: Callable[[], None] | None = None

    def has_left(self) -> bool:
        """Return whether the client has hung up. It does not wait."""
        poll = select.poll()
        poll.register(self.connection, select.POLLHUP)
        return bool(poll.poll(0))


class _Request:
    """One request, from its line to its reply. Its methods are for a thread of their own."""

    def __init__(self, line: bytearray, session: ClientSession, control: "ControlSocket") -> None:
        self._line, self.session, self._control = line, session, control
        self._name = ""
        self.waiting: Generator[Pause | bytes, None, None] | None = None

    def advance(self) -> bytes | Pause:
        """Work until there is a reply or a pause. A line that is no request raises an error."""
        if self.waiting is None:
            self._name, arguments = _parsed(self._line)
        try:
            if self.waiting is None:
                result = self._control.answer(self.session, self._name, arguments)
                self.waiting = _replying(result)
            return next(self.waiting)
        except NegotiatorError as error:
            return _refusal(str(error))
        except Exception as error:
            log.exception("Cannot answer %r of %s", self._name, self.session.caller.name)
            kind, where = type(error).__name__, self._control.home.log
            return _refusal(f"the service could not answer ({kind}); see {where}")


@dataclass
class _User:
    """The clients of one Unix user, and the limits that they share."""

    limits: UserLimits = field(default_factory=UserLimits)
    #: Each of the user's clients, and the bytes that it keeps in the service.
    sessions: dict[ClientSession, int] = field(default_factory=dict)

    def keep(self, session: ClientSession, size: int) -> None:
        """Note what a client's handler keeps, beside its reserved clusters; or refuse it more."""
        size += len(session.clusters) * _BYTES_PER_RESERVED_CLUSTER
        before = self.sessions[session]
        if size > before and sum(self.sessions.values()) - before > MAX_KEPT_BYTES:
            raise NegotiatorError(
                f"your other commands that wait or submit pass the limit of {MAX_KEPT_BYTES >> 20} "
                "MiB in the service; one `wait` can wait for any number of jobs"
            )
        self.sessions[session] = size


class ControlSocket:
    """Serves the clients of a home, so that none of one user's holds up another user's."""

    def __init__(
        self, home: Home, answer: Callable[[ClientSession, str, dict[str, Any]], object]
    ) -> None:
        """The caller has the home's lock, so a socket that is already there is a dead one."""
        self.home, self.answer = home, answer
        #: Held to add or remove a client, and by other threads to look at them.
        self._lock = threading.Lock()
        self._users: dict[int, _User] = {}
        listening = socket.socket(socket.AF_UNIX)
        home.socket.unlink(missing_ok=True)
        with home.socket_address() as address:
            listening.bind(address)
        home.socket.chmod(0o666 if os.geteuid() == 0 else 0o600)
        self._file = home.socket.stat()
        listening.listen(socket.SOMAXCONN)
        self._listener = AsyncListener(listening, self._serve)

    def stop_listening(self) -> None:
        """Take no more clients. A socket that another service has put in our place stays."""
        if is_still(self.home.socket, self._file):
            self.home.socket.unlink()
        self._listener.close()

    def hang_up(self) -> None:
        """Disconnect every client."""
        with self._lock:
            for user in self._users.values():
                for session in user.sessions:
                    with suppress(OSError):
                        session.connection.shutdown(socket.SHUT_RDWR)

    async def _serve(self, client: socket.socket) -> None:
        peer = client.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
        _, uid, gid = _CREDENTIALS.unpack(peer)
        user = self._users.get(uid) or _User()
        files, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
        if len(user.sessions) >= (most := min(MAX_CLIENTS_PER_USER, files // _SHARE_OF_FILES)):
            client.send(_refusal(f"you already have the limit of {most} clients at once"))
            return
        session = ClientSession(client, Caller(uid, gid, user_name(uid)))
        connection = Connection(client, user.limits)
        with self._lock:
            self._users[uid], user.sessions[session] = user, 0
        try:
            with suppress(OSError):
                await self._answer_all(user, session, connection)
        finally:
            connection.close()
            await self._clean_up(user, session)
            with self._lock:
                del user.sessions[session]
                if not user.sessions:
                    del self._users[uid]

    async def _answer_all(
        self, user: _User, session: ClientSession, connection: Connection
    ) -> None:
        try:
            while True:
                await self._answer_one(user, session, connection)
        except (NegotiatorError, MemoryError) as error:
            cause = str(error) or "the service has too little memory for this request"
        session.connection.send(_refusal(cause))

    async def _answer_one(
        self, user: _User, session: ClientSession, connection: Connection
    ) -> None:
        request = _Request(await connection.receive(MAX_REQUEST_BYTES), session, self)
        try:
            while isinstance(step := await self._advance(user, request, connection), Pause):
                await _wait_out(step, session, crowd=len(user.sessions))
            request.waiting = None  # It has the result, which may be far larger than its reply.
            await connection.send(step)
        finally:
            if request.waiting:
                session.cleanup.callback(request.waiting.close)
            if afterwards := session.afterwards:
                session.afterwards = None
                afterwards()

    async def _advance(
        self, user: _User, request: _Request, connection: Connection
    ) -> bytes | Pause:
        async with user.limits.turn(connection):
            step = await self._in_thread(request.advance)
            try:
                user.keep(request.session, step.keeps if isinstance(step, Pause) else 0)
            except NegotiatorError:
                if request.waiting:  # Its memory is freed before the next request takes more.
                    await self._in_thread(request.waiting.close)
                    request.waiting = None
                raise
            return step

    async def _clean_up(self, user: _User, session: ClientSession) -> None:
        """Undo what a client that has left still held, such as reserved cluster ids.

        That takes the pool's lock, so it needs a thread, and waits until one can be had.
        """
        while True:
            async with user.limits.threads:
                try:
                    done = self._in_thread(session.cleanup.close)
                except NegotiatorError:
                    await asyncio.sleep(_CLIENT_CHECK_SECONDS)
                    continue
                return await done

    def _in_thread(self, work: Callable[[], T]) -> asyncio.Future[T]:
        try:
            return asyncio.wrap_future(in_thread(work))
        except RuntimeError as error:
            clients = sum(len(user.sessions) for user in self._users.values())
            cause = f"the service has no room beside its {clients} clients: {error}"
            raise NegotiatorError(cause) from error


async def _wait_out(pause: Pause, session: ClientSession, crowd: int) -> None:
    """Return when the pause is over. Raise an `OSError` if the client leaves."""
    news = asyncio.wrap_future(pause.until or Future[None]())
    end = time.monotonic() + pause.seconds * (1 if pause.until else max(1, crowd / _FEW_CLIENTS))
    while not news.done() and (left := end - time.monotonic()) > 0:
        await asyncio.wait([news], timeout=min(left, _CLIENT_CHECK_SECONDS))
        if session.has_left():
            raise ConnectionResetError


def _parsed(line: bytearray) -> tuple[str, dict[str, Any]]:
    """Return a request's name and arguments. The line is emptied, as the request may wait long."""
    try:
        with suppress(ValueError, RecursionError):
            match json.loads(line):
                case {"call": str(name), "arguments": dict(arguments)}:
                    return name, arguments
    finally:
        line.clear()
    raise NegotiatorError('a request is one line of JSON, with "call" and "arguments"')


def _replying(result: object) -> Generator[Pause | bytes, None, None]:
    """Yield a handler's pauses, if it has any, and then its reply."""
    if isinstance(result, Generator):
        result = yield from result
    yield encode({"result": result})


def _refusal(cause: str) -> bytes:
    return encode({"error": cause[:_LONGEST_ERROR]})
