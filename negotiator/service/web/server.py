"""A small read-only HTTP server. A client has a thread only while its answer is being made."""

import asyncio
import logging
import re
import socket
from collections import defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from io import BytesIO
from typing import Any, NamedTuple

from negotiator.errors import NegotiatorError
from negotiator.pools.local.threads import in_thread
from negotiator.service.listener import AsyncListener
from negotiator.service.web.tcp_peers import peer_of

log = logging.getLogger(__name__)

MAX_CLIENTS = 128
#: A peer is a user of this machine, or another machine.
MAX_CLIENTS_PER_PEER = 32
MAX_THREADS, MAX_THREADS_PER_PEER = 8, 2
#: For sending a request, and again for reading its answer.
MAX_TRANSFER_SECONDS = 10
MAX_REQUEST_BYTES = 2**16
_END_OF_REQUEST = re.compile(rb"\n\r?\n")
_TOO_LARGE = b"HTTP/1.0 431 Request Header Fields Too Large\r\nContent-Length: 0\r\n\r\n"


class Response(NamedTuple):
    """The answer to one HTTP request."""

    body: bytes
    content_type: str = "text/plain; charset=utf-8"
    status: HTTPStatus = HTTPStatus.OK


@dataclass
class _Peer:
    """The connections of one local user or one other machine, and the threads that they share."""

    #: The oldest first, each with whether a thread is at work for it.
    clients: dict[asyncio.Task[Any], bool] = field(default_factory=dict)
    threads: asyncio.Semaphore = field(
        default_factory=lambda: asyncio.Semaphore(MAX_THREADS_PER_PEER)
    )


class WebServer:
    """An HTTP server in the background. A peer with too many clients loses its own oldest."""

    def __init__(self, address: tuple[str, int], answer: Callable[[str], Response]) -> None:
        """Listen at once, or raise. `answer` is given the target of each request."""
        host = f"[{address[0]}]" if ":" in address[0] else address[0]
        self._answer = answer
        self._peers: defaultdict[Hashable, _Peer] = defaultdict(_Peer)
        self._threads = asyncio.Semaphore(MAX_THREADS)
        try:
            listening = _listening_at(address)
        except (OSError, TypeError) as error:  # The second is for a host that cannot be encoded.
            why = error.strerror if isinstance(error, OSError) else error
            cause = f"cannot serve the web page on {host}:{address[1]}: {why}"
            raise NegotiatorError(cause) from error
        self.url = f"http://{host}:{listening.getsockname()[1]}/"
        log.info("The web page is at %s", self.url)
        self._listener = AsyncListener(listening, self._serve)

    def close(self) -> None:
        """Stop listening."""
        self._listener.close()

    async def _serve(self, client: socket.socket) -> None:
        name, task = peer_of(client), asyncio.current_task()
        assert task is not None
        peer, loop = self._peers[name], asyncio.get_running_loop()
        peer.clients[task] = False
        try:
            self._make_room(peer)
            request = await _receive(client)
            reply = await self._reply(request, peer, task) if request else _TOO_LARGE
            async with asyncio.timeout(MAX_TRANSFER_SECONDS):
                await loop.sock_sendall(client, reply)
        finally:
            peer.clients.pop(task, None)
            if not peer.clients and self._peers.get(name) is peer:
                del self._peers[name]

    def _make_room(self, newcomer: _Peer) -> None:
        """If there is a client too many, hang up on the oldest of the peer that has the most."""
        full = sum(len(peer.clients) for peer in self._peers.values()) > MAX_CLIENTS
        if full or len(newcomer.clients) > MAX_CLIENTS_PER_PEER:
            peers = (peer for peer in self._peers.values() if not all(peer.clients.values()))
            clients = max(peers, key=lambda peer: len(peer.clients)).clients
            oldest = next(task for task, at_work in clients.items() if not at_work)
            del clients[oldest]
            oldest.cancel()

    async def _reply(self, request: bytes, peer: _Peer, task: asyncio.Task[Any]) -> bytes:
        async with peer.threads, self._threads:
            future = in_thread(_Handler(request, self._answer).reply)
            peer.clients[task] = True
            reply = await asyncio.wrap_future(future)
            peer.clients[task] = False
            return reply


def _listening_at(address: tuple[str, int]) -> socket.socket:
    listening = socket.socket(socket.AF_INET6 if ":" in address[0] else socket.AF_INET)
    try:
        listening.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listening.bind(address)
        listening.listen(socket.SOMAXCONN)
    except BaseException:
        listening.close()
        raise
    return listening


async def _receive(client: socket.socket) -> bytes | None:
    """Return a request's line and headers, or None if they are too large."""
    request, loop = b"", asyncio.get_running_loop()
    async with asyncio.timeout(MAX_TRANSFER_SECONDS):
        while room := MAX_REQUEST_BYTES - len(request):
            chunk = await loop.sock_recv(client, room)
            if not (chunk or request):
                raise ConnectionResetError
            request += chunk
            if not chunk or _END_OF_REQUEST.search(request[-len(chunk) - 2 :]):
                return request
    return None


class _Handler(BaseHTTPRequestHandler):
    """The standard library's HTTP, on bytes in place of a socket."""

    def __init__(self, request: bytes, answer: Callable[[str], Response]) -> None:
        self._answer, self._written = answer, BytesIO()
        self.rfile, self.wfile = BytesIO(request), self._written

    def reply(self) -> bytes:
        """Handle the request, and return the bytes of the response."""
        self.handle_one_request()
        return self._written.getvalue()

    def do_GET(self) -> None:
        """Write the response to a GET, or only its headers for a HEAD."""
        response = self._answer(self.path)
        self.send_response(response.status)
        self.send_header("Content-Type", response.content_type)
        self.send_header("Content-Length", str(len(response.body)))
        self.send_header("Cache-Control", "no-store")
        self.send_header("X-Content-Type-Options", "nosniff")
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(response.body)

    do_HEAD = do_GET

    def version_string(self) -> str:
        """Return the `Server` header, which tells no version."""
        return "negotiator"

    def log_message(self, format: str, *args: Any) -> None:
        """Log nothing, since scrapes would drown the cycles in the log."""
