"""The authentication methods, each as the client's half and the server's half.

A half that fails still sends all its messages before it raises `AuthenticationError`, so that the
two sides stay in step and can try another method.
"""

import hmac
import ipaddress
import math
import os
import pwd
import re
import secrets
import stat
import time
from contextlib import suppress
from dataclasses import dataclass
from enum import IntFlag
from pathlib import Path

from negotiator.expr.values import to_bytes
from negotiator.htcondor.security.keys import hkdf
from negotiator.htcondor.security.tokens import POOL_IDENTITY, IdToken, Keyring
from negotiator.htcondor.wire.address import Address
from negotiator.htcondor.wire.channel import Channel
from negotiator.htcondor.wire.errors import WireError
from negotiator.htcondor.wire.values import MessageReader

#: Who a peer is that has proved nothing.
UNAUTHENTICATED = "unauthenticated@unmapped"

_OK, _FAILED = 0, -1
_CHALLENGE_BYTES = 256
_PLAIN_DIRECTORY = re.compile("FS_[A-Za-z0-9]+")
"""The names of older daemons, which hold no address."""
_SEED = bytes.fromhex(
    "3e4a502047d5f4e5dc7c69bb5210cbb6167add8084f7dd9ef3ad2cca71d283dd"
    "114a4fbb7b1ee90adfa862c44304de5473a3172f735c2cbb6e775b5d40d39fac"
    "e873182523f9252b623be0d4b167a3a8040cacfee9ee3da02c0abbf4d9d8b11f"
    "89004c943923ce5d9508bb3f04bc66a3fa20a13a416c5e6f4e0d3187d45fc783"
    "35c5e485db2c5a3717970cc26e7b6b9d1965b47a67df77a31f22f08a6c0ba570"
    "97a21a9ca7c60424f72739ab5cb915a4185bd109828e35e42108ab851c08a3df"
    "fde0e3b06f3d3938cdad6df6ef9a6f6dc2cb74f0228512eb7a3d6823010684b0"
    "15c12ac3014c4f9f938e384dad1e3bd745ff8c141fd70b465ba8af5d1b98b4b1"
)


class Method(IntFlag):
    """An authentication method, named and numbered as on the wire."""

    FS = 4
    ANONYMOUS = 128
    TOKEN = 2048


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


def socket_address(name: tuple[str, int]) -> Address:
    """Return one end of a connection, with an IPv4 address in its plain form."""
    ip = ipaddress.ip_address(name[0].partition("%")[0])
    return Address(str(getattr(ip, "ipv4_mapped", None) or ip), name[1])


# IDTOKENS: each side sends a random challenge, and answers the other's with the token's signature.


def proof_key(token: IdToken) -> bytes:
    """Return the key under which both sides prove that they know a token's signature."""
    return hkdf(token.signature, _SEED + to_bytes(token.text), b"master ka")


def client_proof(key: bytes, client: str, server_challenge: bytes) -> bytes:
    """Return the client's answer to the server's challenge."""
    return hmac.digest(key, to_bytes(f"{client}\0") + server_challenge, "sha1")


def _server_proof(key: bytes, client: str, server: str, challenges: bytes) -> bytes:
    return hmac.digest(key, to_bytes(f"{client} {server}\0") + challenges, "sha1")


def _name(text: str) -> tuple[int, str]:
    return len(to_bytes(text)), text


def _read_name(message: MessageReader) -> str:
    message.integer()
    return message.string()


def present_token(channel: Channel, token: IdToken) -> str:
    """Authenticate by IDTOKENS, and return the server's name, which no other method proves."""
    client, key, ours = token.claims["sub"], proof_key(token), os.urandom(_CHALLENGE_BYTES)
    channel.send(_OK, *_name(client), token.text, ours)
    reply = channel.receive()
    status, echoed_name, server = reply.integer(), _read_name(reply), _read_name(reply)
    echo, theirs, proof = reply.blob(), reply.blob(), reply.blob()
    genuine = hmac.compare_digest(proof, _server_proof(key, client, server, ours + theirs))
    if (status, echoed_name, echo) != (_OK, client, ours) or not genuine:
        channel.send(_FAILED, *_name(""), b"", b"")
        raise AuthenticationError(f"the token for {client} was not accepted")
    channel.send(_OK, *_name(client), theirs, client_proof(key, client, theirs))
    return server


def verify_token(channel: Channel, keyring: Keyring) -> Identity:
    """Run the server's half of IDTOKENS, and return who the client has proved to be."""
    hello = channel.receive()
    status, client, text, theirs = hello.integer(), _read_name(hello), hello.string(), hello.blob()
    try:
        if status != _OK or len(theirs) != _CHALLENGE_BYTES:
            raise WireError("the client has no token for this pool")
        token = keyring.check(text, time.time())
        if token.claims["sub"] != client:
            raise WireError("the token is someone else's")
    except WireError as error:
        channel.send(_FAILED, *_name(""), *_name(""), b"", b"", b"")
        channel.receive()
        raise AuthenticationError(error.cause) from None
    key, ours = proof_key(token), os.urandom(_CHALLENGE_BYTES)
    proof = _server_proof(key, client, POOL_IDENTITY, theirs + ours)
    channel.send(_OK, *_name(client), *_name(POOL_IDENTITY), theirs, ours, proof)
    answer = channel.receive()
    echoes = answer.integer(), _read_name(answer), answer.blob()
    genuine = hmac.compare_digest(answer.blob(), client_proof(key, client, ours))
    if echoes != (_OK, client, ours) or not genuine:
        raise AuthenticationError("the token's signature is wrong")
    return Identity(client, Method.TOKEN, token.levels, token.claims.get("exp", math.inf))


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
        channel.send(_OK if made else _FAILED, *suffix)
        if channel.receive().integer() != _OK:
            raise AuthenticationError("FS works only on the daemon's own machine")
    finally:
        if made:
            with suppress(OSError):
                path.rmdir()


def verify_directory(channel: Channel, folder: Path, uid_domain: str) -> Identity:
    """Run the server's half of FS, and return the user who made the directory that we named."""
    server = socket_address(channel.socket.getsockname())
    path = folder / (_directory_prefix(server) + secrets.token_hex(12))
    channel.send(str(path))
    owner = _owner(path) if channel.receive().integer() == _OK else None
    channel.send(_OK if owner else _FAILED)
    if owner is None:
        raise AuthenticationError("the client did not make its FS directory")
    return Identity(f"{owner}@{uid_domain}", Method.FS)


def _owner(directory: Path) -> str | None:
    try:
        status = directory.lstat()
        fresh = status.st_mode == stat.S_IFDIR | 0o700 and status.st_nlink <= 2
        return pwd.getpwuid(status.st_uid).pw_name if fresh else None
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
    return Identity("CONDOR_ANONYMOUS_USER@CONDOR_ANONYMOUS_USER", Method.ANONYMOUS)
