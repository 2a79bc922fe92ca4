"""Where commands arrive: a port of our own, or connections passed on by the shared port daemon."""

import logging
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Self

from negotiator.errors import NegotiatorError
from negotiator.htcondor.wire.address import Address
from negotiator.htcondor.wire.ccb import ReverseConnections
from negotiator.htcondor.wire.channel import Channel
from negotiator.htcondor.wire.codes import Code
from negotiator.htcondor.wire.errors import WireError
from negotiator.htcondor.wire.packets import ClearPackets, frame
from negotiator.htcondor.wire.values import MessageWriter

MAX_CLIENTS = 128
"""At once. One more displaces the oldest, so that clients that stall cannot shut others out."""
MAX_CLIENT_SECONDS = 20
"""For a handshake and its command."""

_PASS_SOCKET = frame(
    MessageWriter(encrypted=False).message([Code.SHARED_PORT_PASS_SOCKET]), ClearPackets()
)

log = logging.getLogger(__name__)


class Listener:
    """The daemon's command socket, and the address at which others find it."""

    def __init__(self, listening: socket.socket, address: Address) -> None:
        self.address = address
        self.reverse_connections = ReverseConnections(address)
        self._socket = listening
        self._clients: dict[socket.socket, None] = {}
        self._lock = threading.Lock()
        self._closed = False

    @classmethod
    def open(cls, host: str, port: int, every_interface: bool, name: str | None = None) -> Self:
        """Listen on `port`, or for 0 on any.

        `name` is the host's name, against which SSL clients check our certificate.
        """
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            listening = socket.create_server(("" if every_interface else host, port), family=family)
        except OSError as error:
            raise NegotiatorError(f"cannot listen on {host}:{port}: {error.strerror}") from None
        place = Address(host, port).with_parameter("alias", name) if name else Address(host, port)
        return cls(listening, place.at_port(listening.getsockname()[1]))

    @property
    def socket_count(self) -> int:
        """How many sockets are open: the one that listens, and those of clients."""
        return 1 + len(self._clients)

    def serve(self, handle: Callable[[Channel], None]) -> None:
        """Give each client a thread of its own, until `close`."""
        while not self._closed:
            try:
                connection = self._accept()
            except (OSError, WireError) as error:
                if not self._closed:
                    log.warning("cannot accept a connection: %s", error)
                    time.sleep(0.1)
                continue
            self._make_room_for(connection)
            threading.Thread(target=self._attend, args=(connection, handle), daemon=True).start()

    def close(self) -> None:
        """Stop accepting clients. Those that are connected are served to their end."""
        self._closed = True
        if self._socket.family != socket.AF_UNIX:  # that one is the master's to keep
            with suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)  # wakes the thread that accepts
        self._socket.close()

    def _accept(self) -> socket.socket:
        connection, _ = self._socket.accept()
        if self._socket.family != socket.AF_UNIX:
            return connection
        with connection:
            connection.settimeout(1)
            if connection.recv(len(_PASS_SOCKET), socket.MSG_WAITALL) != _PASS_SOCKET:
                raise WireError("something other than the shared port daemon called")
            descriptors = socket.recv_fds(connection, 1, 1, socket.MSG_CMSG_CLOEXEC)[1]
        if not descriptors:
            raise WireError("the shared port daemon passed no connection")
        return socket.socket(fileno=descriptors[0])

    def _make_room_for(self, connection: socket.socket) -> None:
        with self._lock:
            self._clients[connection] = None
            if len(self._clients) > MAX_CLIENTS:
                oldest = next(iter(self._clients))
                del self._clients[oldest]
                log.warning("more than %d clients at once; dropping the oldest", MAX_CLIENTS)
                with suppress(OSError):
                    oldest.shutdown(socket.SHUT_RDWR)

    def _attend(self, connection: socket.socket, handle: Callable[[Channel], None]) -> None:
        peer = "a client"
        try:
            peer = connection.getpeername()[0]
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            channel = Channel(connection, MAX_CLIENT_SECONDS)
            channel.allow(MAX_CLIENT_SECONDS)
            if channel.first_integer() == Code.CCB_REVERSE_CONNECT:
                self.reverse_connections.accept(channel)
            else:
                handle(channel)
        except (NegotiatorError, OSError) as error:
            log.warning("refused %s: %s", peer, error)
        except Exception:
            log.exception("failed to serve %s", peer)
        finally:
            with self._lock:
                self._clients.pop(connection, None)
                connection.close()
