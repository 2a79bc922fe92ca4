"""Who may do what: the ALLOW_<level> and DENY_<level> lists, read as HTCondor reads them.

An entry is `user@domain/host`, or either half alone. A host is a name, an address, a network or
`{:local_ips:}`, and `*` stands for anything. A peer has a level if its DENY list does not name the
peer, and its ALLOW list does or the peer has a level that implies it.
"""

import ipaddress
import re
import socket
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property
from typing import Self


class Level(StrEnum):
    """An access level, as named in ALLOW_<level>."""

    READ = "READ"
    WRITE = "WRITE"
    NEGOTIATOR = "NEGOTIATOR"
    ADMINISTRATOR = "ADMINISTRATOR"
    CONFIG = "CONFIG"
    DAEMON = "DAEMON"
    ADVERTISE_STARTD = "ADVERTISE_STARTD"
    ADVERTISE_SCHEDD = "ADVERTISE_SCHEDD"
    ADVERTISE_MASTER = "ADVERTISE_MASTER"
    #: Of a daemon that we call. It implies no other level.
    CLIENT = "CLIENT"


def implying(level: Level) -> list[Level]:
    """Return `level` and those that imply it."""
    if level is Level.WRITE:
        return [level, Level.ADMINISTRATOR, Level.DAEMON]
    if level is Level.READ:
        return [each for each in Level if each is not Level.CLIENT]
    return [level]


@dataclass(frozen=True)
class Peer:
    """The other end of a connection, as an access list sees it."""

    user: str
    ip: str
    #: Under NO_DNS, a host's name is its address with dashes, in this domain.
    no_dns_domain: str | None = None

    @cached_property
    def host_names(self) -> list[str]:
        """The names of its address. One counts only if it leads back there."""
        if self.no_dns_domain:
            return [f"{re.sub('[.:]', '-', re.sub('^:', '0:', self.ip))}.{self.no_dns_domain}"]
        try:
            name, aliases, _ = socket.gethostbyaddr(self.ip)
        except OSError:
            return []
        return [name for name in (name, *aliases) if self.ip in _addresses(name)]


def _addresses(host: str) -> Iterator[object]:
    try:
        yield from (found[4][0] for found in socket.getaddrinfo(host, None))
    except (OSError, UnicodeError):
        return


def _is_local(ip: str) -> bool:
    import psutil

    own = (entry.address for entries in psutil.net_if_addrs().values() for entry in entries)
    return ipaddress.ip_address(ip).is_loopback or ip in (each.partition("%")[0] for each in own)


def _network(text: str) -> ipaddress.IPv4Network | ipaddress.IPv6Network | None:
    try:
        return ipaddress.ip_network(text.replace("[", "").replace("]", ""), strict=False)
    except ValueError:
        return None


def _fits(pattern: str, text: str) -> bool:
    expression = ".*".join(map(re.escape, pattern.split("*")))
    return re.fullmatch(expression, text, re.IGNORECASE | re.DOTALL) is not None


def _one_pool_identity(user: str) -> str:
    """Return the user with `condor_pool@` as `condor@`, which HTCondor takes for the same."""
    return re.sub("^condor_pool@", "condor@", user, flags=re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class AccessEntry:
    """One entry of an ALLOW or DENY list: a pattern for the user, and one for the host."""

    user: str
    host: str

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read `user@domain/host`, or either half alone. The missing half is `*`."""
        user, slash, host = text.partition("/")
        if _network(text) or not (slash or "@" in text):
            return cls("*", text)
        return cls(_one_pool_identity(user), host if slash else "*")

    def covers(self, peer: Peer) -> bool:
        """Return whether both the peer's user and its host fit this entry."""
        return _fits(self.user, _one_pool_identity(peer.user)) and self._covers_host(peer)

    def _covers_host(self, peer: Peer) -> bool:
        if self.host.lower() == "{:local_ips:}":
            return _is_local(peer.ip)
        if network := _network(self.host):
            return ipaddress.ip_address(peer.ip) in network
        if re.fullmatch(r"[\d.]*\*[.*]*|.*:.*", self.host):
            # A pattern of addresses must not be met by a name such as 10.0.evil.example.
            return _fits(self.host.strip("[]"), peer.ip)
        if "*" not in self.host and peer.ip in _addresses(self.host):
            return True
        return any(_fits(self.host, name) for name in peer.host_names)


@dataclass(frozen=True, slots=True)
class AccessLists:
    """The ALLOW and DENY lists of every level."""

    allow: Mapping[Level, tuple[AccessEntry, ...]]
    deny: Mapping[Level, tuple[AccessEntry, ...]]
    no_dns_domain: str | None = None

    def grant(self, level: Level, peer: Peer) -> bool:
        """Return whether the lists give the peer this level."""
        return self._grant(level, replace(peer, no_dns_domain=self.no_dns_domain))

    def _grant(self, level: Level, peer: Peer) -> bool:
        if any(entry.covers(peer) for entry in self.deny.get(level, ())):
            return False
        if any(entry.covers(peer) for entry in self.allow.get(level, ())):
            return True
        return any(self._grant(higher, peer) for higher in implying(level) if higher is not level)
