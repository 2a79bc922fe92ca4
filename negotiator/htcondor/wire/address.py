"""Where a daemon listens: `<10.0.0.1:9618?noUDP&sock=schedd_16_8d9a>`, or just `host[:port]`."""

from dataclasses import dataclass, replace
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

    def parameter(self, name: str) -> str | None:
        """Return the decoded value of a parameter, or None if it is absent."""
        pairs = (parameter.partition("=") for parameter in self.parameters)
        return next((unquote(value) for key, _, value in pairs if key == name), None)

    def behind_shared_port(self, shared_port_id: str) -> Self:
        """Return the address of another daemon behind the same port."""
        kept = (text for text in self.parameters if not text.startswith(("sock=", "noUDP")))
        return replace(self, parameters=(*kept, "noUDP", f"sock={quote(shared_port_id)}"))

    def __str__(self) -> str:
        query = "?" + "&".join(self.parameters) if self.parameters else ""
        return f"<{self.endpoint}{query}>"
