"""CCB, the connection broker: a daemon that cannot be called is asked to call us.

We send its broker our address and a random id. The daemon connects, shows the id, and from then on
is the server. The id only pairs the connection with the request; the handshake follows as always.
"""

import secrets
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from queue import Empty, SimpleQueue

from negotiator.expr import ClassAd
from negotiator.htcondor.wire.address import Address
from negotiator.htcondor.wire.channel import Channel
from negotiator.htcondor.wire.errors import WireError
from negotiator.htcondor.wire.values import AdWithSecrets


class ReverseConnections:
    """The connections that we await at one listening address. Safe to share between threads."""

    def __init__(self, address: Address) -> None:
        self._address = address
        self._awaited: dict[str, SimpleQueue[socket.socket]] = {}
        self._lock = threading.Lock()

    def request(self, broker: Channel, ccb_id: str) -> socket.socket:
        """Have the daemon that the broker knows by this id call us, and return the connection."""
        with self._awaiting() as (connect_id, arrivals):
            request = {
                "CCBID": ccb_id,
                "ClaimId": connect_id,
                "MyAddress": str(self._address),
                "Name": "negotiator",
            }
            broker.allow(broker.timeout)
            broker.send(AdWithSecrets(ClassAd(request)))
            # The broker answers once the daemon has connected, or has failed to.
            if not broker.receive().ad().flag("Result"):
                raise WireError(
                    f"the daemon is not registered there, or cannot reach {self._address.endpoint}"
                )
            try:
                return arrivals.get(timeout=broker.timeout)
            except Empty:
                raise WireError(f"the daemon did not call back in {broker.timeout:.3g} s") from None

    def accept(self, channel: Channel) -> None:
        """Hand a daemon's connection to the request that awaits it, or raise if none does."""
        hello = channel.receive()
        hello.integer()
        connect_id = hello.ad(secrets=True).string("ClaimId") or ""
        with self._lock:
            if (arrivals := self._awaited.pop(connect_id, None)) is None:
                raise WireError("nobody awaits this reverse connection")
            arrivals.put(channel.socket.dup())

    @contextmanager
    def _awaiting(self) -> Iterator[tuple[str, SimpleQueue[socket.socket]]]:
        connect_id, arrivals = secrets.token_hex(20), SimpleQueue[socket.socket]()
        self._awaited[connect_id] = arrivals
        try:
            yield connect_id, arrivals
        finally:
            with self._lock:
                self._awaited.pop(connect_id, None)
            if not arrivals.empty():
                arrivals.get().close()
