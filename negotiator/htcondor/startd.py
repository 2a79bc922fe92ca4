"""Talking to a startd, as `condor_config_val` and `condor_update_machine_ad` do."""

from collections.abc import Iterator
from contextlib import contextmanager

from negotiator.expr import ClassAd
from negotiator.htcondor.security.client import DaemonClient
from negotiator.htcondor.security.keys import Session
from negotiator.htcondor.wire.address import Address
from negotiator.htcondor.wire.codes import Code
from negotiator.htcondor.wire.errors import WireError
from negotiator.htcondor.wire.values import MessageReader, Value


class Startd:
    """One startd. Each call has its own connection, and a failure is a `WireError`."""

    def __init__(self, address: str, client: DaemonClient, session: Session | None) -> None:
        """`session` is tried before we authenticate. That of any claim id has DAEMON rights."""
        self._address, self._client, self._session = address, client, session

    def knob(self, name: str) -> str | None:
        """Return a knob's value in the startd's configuration, or None if it has none."""
        with self._replying(Code.CONFIG_VALUE, name) as reply:
            value = reply.string()
        return None if value == "Not defined" else value

    def knob_names(self, pattern: str) -> list[str]:
        """Return the names of the startd's knobs that match a regular expression."""
        with self._replying(Code.DAEMON_CONFIG_VALUE, f"?names:{pattern}") as reply:
            return list(filter(None, reply.strings()))

    def update_machine_ad(self, changes: ClassAd) -> None:
        """Set attributes in all its slots, until it restarts. That takes WRITE rights."""
        request = changes.overlay({"Command": "CA_UPDATE_MACHINE_AD"})
        with self._replying(Code.CLASSAD_COMMAND, request) as reply:
            if reply.ad().string("Result") != "Success":
                raise WireError("the startd refused to update its machine ad")

    @contextmanager
    def _replying(self, command: Code, payload: Value) -> Iterator[MessageReader]:
        address = Address.parse(self._address)
        with self._client.open(address, command, self._session) as channel:
            channel.allow(self._client.timeout)
            channel.send(payload)
            yield channel.receive()
