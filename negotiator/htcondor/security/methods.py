"""What all authentication methods share, and the two plain ones: FS and ANONYMOUS.

Each method is a client's half and a server's half. The others are in `shared_secret` and `tls`.

A half that fails still sends all its messages before it raises `AuthenticationError`, so that the
two sides stay in step and can try another method.
"""

import ipaddress
import math
import pwd
import re
import secrets
import stat
from contextlib import suppress
from dataclasses import dataclass
from enum import IntFlag
from pathlib import Path

from negotiator.htcondor.wire.address import Address
from negotiator.htcondor.wire.channel import Channel
from negotiator.htcondor.wire.errors import WireError

#: Who a peer is that has proved nothing.
UNAUTHENTICATED = "unauthenticated@unmapped"

OK, FAILED = 0, -1

_ANONYMOUS = "CONDOR_ANONYMOUS_USER"
_PLAIN_DIRECTORY = re.compile("FS_[A-Za-z0-9]+")
"""The names of older daemons, which hold no address."""


class Method(IntFlag):
    """An authentication method, named and numbered as on the wire."""

    FS = 4
    ANONYMOUS = 128
    SSL = 256
    PASSWORD = 512
    TOKEN = 2048


#: The methods, as the configuration names them.
SPOKEN = "IDTOKENS, PASSWORD, SSL, FS and ANONYMOUS"


class AuthenticationError(WireError):
    """One method failed, and the connection is fit for another."""


@dataclass(frozen=True, slots=True)
class Identity:
    """Who a client has shown itself to be."""

    user: str
    method: Method | None = None
    levels: frozenset[str] | None = None
    """The bound that its token sets on its access."""
    expires: float = math.inf
    principal: str | None = None
    """The name that CERTIFICATE_MAPFILE may turn into another user."""


def socket_address(name: tuple[str, int]) -> Address:
    """Return one end of a connection, with an IPv4 address in its plain form."""
    ip = ipaddress.ip_address(name[0].partition("%")[0])
    return Address(str(getattr(ip, "ipv4_mapped", None) or ip), name[1])


# FS: the client makes the directory that the server names, and is whoever owns it. The name holds
# the server's address, so that one daemon cannot pass a client's proof on to another.


def _directory_prefix(server: Address) -> str:
    return f"FS_{server.host}_{server.port}_"


def present_directory(channel: Channel, shared_port_id: str | None) -> None:
    """Authenticate by FS: make the directory that the server names, and remove it afterwards."""
    server = socket_address(channel.socket.getpeername())
    offered = channel.receive().string()
    suffix = []
    if offered.endswith("_"):  # HTCondor 25 lets the client add the address
        suffix = [server.endpoint + (f"?sock={shared_port_id}" if shared_port_id else "")]
    path = Path(offered + "".join(suffix))
    made = False
    if _PLAIN_DIRECTORY.fullmatch(path.name) or path.name.startswith(
        "FS_" if suffix else _directory_prefix(server)
    ):
        with suppress(OSError):
            path.mkdir(0o700)
            made = True
    try:
        channel.send(OK if made else FAILED, *suffix)
        if channel.receive().integer() != OK:
            raise AuthenticationError("FS works only on the daemon's own machine")
    finally:
        if made:
            with suppress(OSError):
                path.rmdir()


def verify_directory(channel: Channel, folder: Path, uid_domain: str, root_as: int) -> Identity:
    """Run the server's half of FS, and return the user who made the directory that we named.

    Root is taken for the user with the id `root_as`.
    """
    server = socket_address(channel.socket.getsockname())
    path = folder / (_directory_prefix(server) + secrets.token_hex(12))
    channel.send(str(path))
    owner = _owner(path, root_as) if channel.receive().integer() == OK else None
    channel.send(OK if owner else FAILED)
    if owner is None:
        raise AuthenticationError("the client did not make its FS directory")
    return Identity(f"{owner}@{uid_domain}", Method.FS, principal=owner)


def _owner(directory: Path, root_as: int) -> str | None:
    try:
        status = directory.lstat()
        fresh = status.st_mode == stat.S_IFDIR | 0o700 and status.st_nlink <= 2
        return pwd.getpwuid(status.st_uid or root_as).pw_name if fresh else None
    except (OSError, KeyError):
        return None


# ANONYMOUS proves nothing. Pools before HTCondor 24 use it to give READ access to everyone.


def present_nothing(channel: Channel) -> None:
    """Run the client's half of ANONYMOUS."""
    if not channel.receive().integer():
        raise AuthenticationError("ANONYMOUS was not accepted")


def admit_anonymous(channel: Channel) -> Identity:
    """Run the server's half of ANONYMOUS, and return HTCondor's anonymous identity."""
    channel.send(1)
    return Identity(f"{_ANONYMOUS}@{_ANONYMOUS}", Method.ANONYMOUS, principal=_ANONYMOUS)
