"""Which of a daemon's addresses to call: its private one, or the best of its `addrs` list."""

import ipaddress
from dataclasses import dataclass, replace
from typing import Self

from negotiator.config.knobs import Knobs
from negotiator.htcondor.wire.address import Address
from negotiator.htcondor.wire.errors import WireError

_IPAddress = ipaddress.IPv4Address | ipaddress.IPv6Address
_LOOPBACK, _LINK_LOCAL, _PRIVATE, _PUBLIC = range(4)


@dataclass(frozen=True, slots=True)
class Network:
    """Where this machine stands, and which versions of IP it uses."""

    private_name: str | None = None
    enabled: frozenset[int] = frozenset({4, 6})
    #: The versions in which we have an address that reaches beyond our own link.
    routed: frozenset[int] = frozenset()
    #: The version that wins between equal addresses. With None, the daemon's own order does.
    preferred: int | None = 4

    @classmethod
    def read(cls, knobs: Knobs) -> Self:
        """Read PRIVATE_NETWORK_NAME, ENABLE_IPV4, ENABLE_IPV6 and the knobs that prefer one."""
        enabled = frozenset(
            version
            for version in (4, 6)
            if (knobs.text(f"ENABLE_IPV{version}") or "").lower() == "auto"
            or knobs.flag(f"ENABLE_IPV{version}", True)
        )
        own = filter(None, (knobs.text(f"IPV{version}_ADDRESS") for version in enabled))
        prefer_ipv4 = knobs.flag("PREFER_IPV4", True)
        preferred = 4 if knobs.flag("PREFER_OUTBOUND_IPV4", prefer_ipv4) else 6
        return cls(
            knobs.text("PRIVATE_NETWORK_NAME"),
            enabled,
            frozenset(
                ip.version for ip in map(ipaddress.ip_address, own) if _scope(ip) >= _PRIVATE
            ),
            preferred if knobs.flag("IGNORE_TARGET_PROTOCOL_PREFERENCE", prefer_ipv4) else None,
        )

    def route(self, address: Address) -> Address:
        """Return the address to call. It names brokers only if the daemon must call us back."""
        if self.private_name and address.parameter("PrivNet") == self.private_name:
            private = address.parameter("PrivAddr")
            address = Address.parse(private) if private else address.without("CCBID")
        if address.brokers or not (listed := address.listed_endpoints()):
            return address
        usable = [(ip, port) for ip, port in listed if ip.version in self.enabled]
        if not usable:
            raise WireError("ENABLE_IPV4 and ENABLE_IPV6 rule out all of the daemon's addresses")
        ip, port = max(usable, key=lambda endpoint: self._rank(endpoint[0]))
        return replace(address, host=str(ip), port=port)

    def _rank(self, ip: _IPAddress) -> tuple[bool, int, bool]:
        return ip.version in self.routed, _scope(ip), ip.version == self.preferred


def _scope(ip: _IPAddress) -> int:
    """Return how far an address reaches. An IPv6 link is of no use without its interface."""
    if ip.is_link_local:
        return _LINK_LOCAL if ip.version == 4 else _LOOPBACK - 1
    return _LOOPBACK if ip.is_loopback else _PRIVATE if ip.is_private else _PUBLIC
