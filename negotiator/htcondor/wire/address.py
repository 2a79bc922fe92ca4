"""Where a daemon listens: `<10.0.0.1:9618?noUDP&sock=schedd_16_8d9a>`, or just `host[:port]`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from ipaddress import IPv4Address, IPv6Address, ip_address
from typing import Self
from urllib.parse import quote, unquote, urlsplit

from negotiator.htcondor.wire.errors import WireError

COLLECTOR_PORT = 9618


@dataclass(frozen=True, slots=True)
class Address:
    """A daemon's host and port, with the parameters of its "sinful string"."""

    host: str
    port: int
    parameters: tuple[str, ...] = ()
    """Each `name` or `name=value`, still percent-encoded."""

    @classmethod
    def parse(cls, text: str, default_port: int = COLLECTOR_PORT) -> Self:
        """Read `<host:port?parameters>`, or just `host[:port]`."""
        place, _, query = text.strip().removeprefix("<").removesuffix(">").partition("?")
        try:
            parts = urlsplit(f"//{place}")
            host, port = parts.hostname, parts.port
        except ValueError:
            host = port = None
        if not host or parts.netloc != place or "@" in place:
            raise WireError(f"{text!r} is not an address; write HOST or HOST:PORT")
        return cls(host, port or default_port, tuple(filter(None, query.split("&"))))

    @property
    def endpoint(self) -> str:
        """`host:port`, with an IPv6 address in brackets."""
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def shared_port_id(self) -> str | None:
        """The daemon's name behind the shared port, if it is behind one."""
        return self.parameter("sock")

    @property
    def host_name(self) -> str:
        """The name that the daemon's certificate must bear."""
        return self.parameter("alias") or self.host

    @property
    def brokers(self) -> list[str]:
        """Its CCB contacts, each a broker's address, `#`, and the daemon's id there."""
        return (self.parameter("CCBID") or "").split()

    def listed_endpoints(self) -> list[tuple[IPv4Address | IPv6Address, int]]:
        """Return the addresses and ports of a list such as `addrs=10.0.0.1-9618+[fd00--1]-9618`."""
        entries = filter(None, (self.parameter("addrs") or "").split("+"))
        try:
            parts = [urlsplit(f"//{entry.replace('-', ':')}") for entry in entries]
            return [(ip_address(each.hostname or ""), each.port or self.port) for each in parts]
        except ValueError:
            raise WireError("the address has a malformed `addrs` list") from None

    def parameter(self, name: str) -> str | None:
        """Return the decoded value of a parameter, or None if it is absent."""
        pairs = (parameter.partition("=") for parameter in self.parameters)
        return next((unquote(value) for key, _, value in pairs if key == name), None)

    def without(self, *names: str) -> Self:
        """Return the address less these parameters."""
        kept = (text for text in self.parameters if text.partition("=")[0] not in names)
        return replace(self, parameters=tuple(kept))

    def with_parameter(self, name: str, value: str | None = None) -> Self:
        """Return the address with a parameter added or replaced."""
        text = name if value is None else f"{name}={quote(value, safe=':[]+#')}"
        return replace(self, parameters=(*self.without(name).parameters, text))

    def behind_shared_port(self, shared_port_id: str) -> "Address":
        """Return the address of another daemon behind the same port."""
        return self._moved(
            lambda each: each.with_parameter("noUDP").with_parameter("sock", shared_port_id)
        )

    def at_port(self, port: int) -> "Address":
        """Return the address of another daemon of this host, which listens on one TCP port.

        Without `noUDP`, schedds would ask for cycles by UDP.
        """
        own = "addrs", "CCBID", "sock"
        return self._moved(
            lambda each: replace(each.without(*own), port=port).with_parameter("noUDP")
        )

    def _moved(self, move: "Callable[[Address], Address]") -> "Address":
        """Apply a change to the address, and to the private address within it."""
        if private := self.parameter("PrivAddr"):
            return move(self.with_parameter("PrivAddr", str(move(Address.parse(private)))))
        return move(self)

    def __str__(self) -> str:
        query = "?" + "&".join(self.parameters) if self.parameters else ""
        return f"<{self.endpoint}{query}>"
