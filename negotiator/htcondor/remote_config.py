"""A running daemon's configuration, asked for as `condor_config_val -verbose` asks for it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from negotiator.errors import Location
from negotiator.expr.values import from_bytes
from negotiator.htcondor.security.client import DaemonClient
from negotiator.htcondor.wire.address import Address
from negotiator.htcondor.wire.codes import Code
from negotiator.htcondor.wire.errors import WireError
from negotiator.htcondor.wire.values import MessageReader, Value

#: The pattern that asks for the names whose values are not the defaults, under their files'.
SUMMARY = ".*|.summary"
DEFAULT_SOURCE = "<Default>"
#: Sent in place of a string that is not there.
_NULL = b"\xad"
_LOCATION = re.compile(r"(.*?)(?:, (?:line|item) (\d{1,9})(?:, use .*)?)?", re.DOTALL)


class RemoteKnob(NamedTuple):
    """What a daemon says of one knob."""

    name: str
    #: Expanded.
    value: str
    raw: str
    location: Location
    #: How often the daemon has read it.
    uses: int

    @classmethod
    def read(cls, name: str, reply: MessageReader) -> "RemoteKnob | None":
        """Read a daemon's reply. None is a knob that it does not have."""
        value = _nullable(reply)
        if value is None:
            return None
        raw, place = reply.string().partition(" = ")[2], _LOCATION.fullmatch(reply.string())
        assert place is not None
        _nullable(reply)
        uses = re.match(r"\d{0,9}", reply.string())
        location = Location(place[1], int(place[2]) if place[2] else None)
        return cls(name, value, raw, location, int((uses and uses[0]) or 0))

    def reply(self, default: str | None) -> tuple[Value, ...]:
        """Return the values by which a daemon says this."""
        source, line = self.location.source, self.location.line
        place = f"{source}, line {line}" if line else source
        assignment = f"{self.name.upper()} = {self.raw}"
        return self.value, assignment, place, _NULL if default is None else default, str(self.uses)


#: The reply for a knob that a daemon does not have.
NOT_DEFINED: tuple[Value, ...] = (_NULL,)


def _nullable(reply: MessageReader) -> str | None:
    data = reply.blob()
    return None if data == _NULL else from_bytes(data.removesuffix(b"\0"))


class RemoteConfig:
    """One daemon's configuration. It takes READ rights, and each question has a connection."""

    def __init__(self, address: Address, client: DaemonClient) -> None:
        self._address, self._client = address, client

    def changed_names(self) -> list[str]:
        """Return the names that the daemon's site has set to other values than the defaults."""
        with self._replying(f"?names:{SUMMARY}") as reply:
            lines = reply.strings()
        if not lines or not lines[0].startswith("#"):
            raise WireError("the daemon does not list its settings")
        return [line for line in lines if not line.startswith("#")]

    def knob(self, name: str) -> RemoteKnob | None:
        """Return a knob as the daemon has it, under any prefix of its own."""
        with self._replying(name) as reply:
            return RemoteKnob.read(name, reply)

    def value(self, name: str) -> str:
        """Return a knob's expanded value, which is empty if it has none."""
        knob = self.knob(name)
        return knob.value if knob else ""

    @contextmanager
    def _replying(self, question: str) -> Iterator[MessageReader]:
        with self._client.open(self._address, Code.DAEMON_CONFIG_VALUE) as channel:
            channel.allow(self._client.timeout)
            channel.send(question)
            yield channel.receive()
