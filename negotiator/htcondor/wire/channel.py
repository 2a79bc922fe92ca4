"""One connection: messages over a socket, within a time limit."""

import math
import select
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

from negotiator.htcondor.wire.address import Address
from negotiator.htcondor.wire.codes import Code
from negotiator.htcondor.wire.errors import HungUpError, WireError
from negotiator.htcondor.wire.lines import LineCache
from negotiator.htcondor.wire.packets import (
    HEADER,
    ClearPackets,
    EncryptedPackets,
    frame,
    read_header,
)
from negotiator.htcondor.wire.values import MessageReader, MessageWriter, Value

MAX_MESSAGE_BYTES = 2**18
"""The default limit, for handshakes and commands."""

_BUFFER_BYTES = 2**18
_INT_BYTES = 8
#: When a long message comes in smaller pieces, we pause. To wake for each would cost more than
#: reading it.
_TRICKLE_BYTES, _TRICKLE_SECONDS = 2**15, 0.001


class Channel:
    """A connection that carries messages, in clear until `encrypt`. A failure is a `WireError`."""

    def __init__(self, connection: socket.socket, timeout: float) -> None:
        self.socket = connection
        self.timeout = timeout
        """The longest silence, in seconds."""
        self.deadline = math.inf
        """When all talk ends, by `time.monotonic`. It stops a peer that trickles."""
        self._packets: ClearPackets | EncryptedPackets = ClearPackets()
        self._writer = MessageWriter(encrypted=False)
        self._known_lines = LineCache(secrets=False)
        self._incoming = bytearray()
        self._outgoing = bytearray()

    @classmethod
    def dial(cls, address: Address, timeout: float) -> Self:
        """Connect to a daemon, through the shared port if its address names one."""
        with _socket_errors(timeout):
            connection = socket.create_connection((address.host, address.port), timeout)
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        return cls.over(connection, address, timeout)

    @classmethod
    def over(cls, connection: socket.socket, address: Address, timeout: float) -> Self:
        """Return a client's channel on a connection to this address, whoever opened it."""
        channel = cls(connection, timeout)
        if daemon := address.shared_port_id:
            # The daemon never sees this message, so it stays out of the digests.
            request = channel._writer.message(
                [Code.SHARED_PORT_CONNECT, daemon, "negotiator", -1, 0]
            )
            channel._outgoing += frame(request, ClearPackets())
        return channel

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the socket. Messages that are only queued are lost."""
        self.socket.close()

    @property
    def peer(self) -> tuple[str, int]:
        """The other end's address and port."""
        with _socket_errors(self.timeout):
            host, port, *_ = self.socket.getpeername()
        return host, port

    def allow(self, seconds: float) -> None:
        """Set the deadline to so many seconds from now."""
        self.deadline = time.monotonic() + seconds

    def encrypt(self, key: bytes) -> None:
        """Encrypt all that follows, in both directions, with a session's key."""
        assert isinstance(self._packets, ClearPackets)
        self._packets = self._packets.encrypted(key)
        self._writer = MessageWriter(encrypted=True)

    def send(self, *values: Value) -> None:
        """Send one message, after any that are queued."""
        self.queue(*values)
        self.flush()

    def queue(self, *values: Value) -> None:
        """Add one message to those that leave together."""
        self._outgoing += frame(self._writer.message(values), self._packets)
        if len(self._outgoing) > _BUFFER_BYTES:
            self.flush()

    def flush(self) -> None:
        """Send the messages that are queued."""
        with _socket_errors(self._set_timeout()):
            self.socket.sendall(self._outgoing)
        self._outgoing.clear()

    def receive(self, limit: int = MAX_MESSAGE_BYTES) -> MessageReader:
        """Start on the next message, which may have `limit` bytes."""
        encrypted = isinstance(self._packets, EncryptedPackets)
        return MessageReader(self._chunks(limit), encrypted, self._known_lines)

    def first_integer(self) -> int:
        """Return the int that opens the next clear message, which is left to be received."""
        self._fill(HEADER.size)
        length = min(read_header(bytes(self._incoming[: HEADER.size]))[1], _INT_BYTES)
        self._fill(HEADER.size + length)
        return int.from_bytes(self._incoming[HEADER.size : HEADER.size + length], signed=True)

    def has_news(self) -> bool:
        """Whether the peer has sent something or hung up. It does not wait."""
        poller = select.poll()
        poller.register(self.socket, select.POLLIN)
        return bool(self._incoming or poller.poll(0))

    def _chunks(self, limit: int) -> Iterator[bytes]:
        last, size = False, 0
        while not last:
            is_long = size > _BUFFER_BYTES
            header = self._read(HEADER.size, is_long)
            last, length = read_header(header, limit)
            size += length
            if size > limit:
                raise WireError(f"a message passes the limit of {limit} bytes")
            yield self._packets.open(header, self._read(length, is_long))

    def _read(self, size: int, is_long: bool) -> bytes:
        self._fill(size, is_long)
        taken = bytes(self._incoming[:size])
        del self._incoming[:size]
        return taken

    def _fill(self, size: int, is_long: bool = False) -> None:
        while len(self._incoming) < size:
            with _socket_errors(self._set_timeout()):
                data = self.socket.recv(_BUFFER_BYTES)
            if not data:
                raise HungUpError("the peer hung up")
            self._incoming += data
            if is_long and len(data) < _TRICKLE_BYTES:
                time.sleep(_TRICKLE_SECONDS)

    def _set_timeout(self) -> float:
        seconds = min(self.timeout, self.deadline - time.monotonic())
        if seconds <= 0:
            raise WireError("the peer used up the time that it is allowed")
        if seconds != self.socket.gettimeout():
            self.socket.settimeout(seconds)
        return seconds


@contextmanager
def _socket_errors(timeout: float) -> Iterator[None]:
    try:
        yield
    except TimeoutError:
        raise WireError(f"no answer in {timeout:.3g} s") from None
    except (BrokenPipeError, ConnectionResetError):
        raise HungUpError("the peer hung up") from None
    except (OSError, UnicodeError) as error:
        raise WireError(getattr(error, "strerror", None) or str(error)) from None
