"""IDTOKENS and PASSWORD, in which both sides prove that they know one secret.

Each sends a random challenge, and answers the other's under a key that follows from the secret: a
token's signature, or the pool's password.
"""

import hmac
import math
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager

from negotiator.expr.values import to_bytes
from negotiator.htcondor.security.keys import hkdf
from negotiator.htcondor.security.methods import FAILED, OK, AuthenticationError, Identity, Method
from negotiator.htcondor.security.tokens import POOL_IDENTITY, IdToken, Keyring
from negotiator.htcondor.wire.channel import Channel
from negotiator.htcondor.wire.errors import WireError
from negotiator.htcondor.wire.values import MessageReader

#: Who the holder of the pool's password is before HTCondor 23.9, less its domain.
OLD_POOL_USER = "condor_pool@"

_CHALLENGE_BYTES = 256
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


def present_token(channel: Channel, token: IdToken) -> Identity:
    """Authenticate by IDTOKENS, and return who the server has proved to be."""
    client = token.claims["sub"]
    server = _prove(channel, client, proof_key(token), f"the token for {client}", token.text)
    return Identity(server, Method.TOKEN)


def verify_token(channel: Channel, keyring: Keyring) -> Identity:
    """Run the server's half of IDTOKENS, and return who the client has proved to be."""
    hello = channel.receive()
    status, client, text, theirs = hello.integer(), _read_name(hello), hello.string(), hello.blob()
    with _refusing(channel):
        if status != OK or len(theirs) != _CHALLENGE_BYTES:
            raise WireError("the client has no token for this pool")
        token = keyring.check(text, time.time())
        if token.claims["sub"] != client:
            raise WireError("the token is someone else's")
    if not _challenge(channel, client, proof_key(token), theirs):
        raise AuthenticationError("the token's signature is wrong")
    return Identity(client, Method.TOKEN, token.levels, token.claims.get("exp", math.inf))


def present_password(channel: Channel, password: bytes, client: str) -> Identity:
    """Authenticate as `client` by PASSWORD, and return who the server has proved to be."""
    server = _prove(channel, client, _password_key(password), "the pool's password")
    return Identity(server, Method.PASSWORD)


def verify_password(channel: Channel, password: bytes | None, uid_domain: str) -> Identity:
    """Run the server's half of PASSWORD, which proves no name but the pool's own."""
    hello = channel.receive()
    status, client, theirs = hello.integer(), _read_name(hello), hello.blob()
    with _refusing(channel):
        if status != OK or len(theirs) != _CHALLENGE_BYTES:
            raise WireError("the client has no password")
        if client != POOL_IDENTITY and not client.startswith(OLD_POOL_USER):
            raise WireError("the pool's password does not prove the name that the client gave")
        if not password:
            raise WireError("we cannot read a password from SEC_PASSWORD_FILE")
    if not _challenge(channel, client, _password_key(password), theirs):
        raise AuthenticationError("the client's password is not ours")
    user = client if client == POOL_IDENTITY else OLD_POOL_USER + uid_domain
    return Identity(user, Method.PASSWORD)


def proof_key(token: IdToken) -> bytes:
    """Return the key under which both sides prove that they know a token's signature."""
    return hkdf(token.signature, _SEED + to_bytes(token.text), b"master ka")


def client_proof(key: bytes, client: str, server_challenge: bytes) -> bytes:
    """Return the client's answer to the server's challenge."""
    return hmac.digest(key, to_bytes(f"{client}\0") + server_challenge, "sha1")


def _password_key(password: bytes) -> bytes:
    return hmac.digest(_SEED, password * 2, "sha1")


def _server_proof(key: bytes, client: str, server: str, challenges: bytes) -> bytes:
    return hmac.digest(key, to_bytes(f"{client} {server}\0") + challenges, "sha1")


def _prove(channel: Channel, client: str, key: bytes, secret_name: str, *token_text: str) -> str:
    """Run the client's half, and return the server's name. The server must prove itself first."""
    ours = os.urandom(_CHALLENGE_BYTES)
    channel.send(OK, *_name(client), *token_text, ours)
    reply = channel.receive()
    status, echoed_name, server = reply.integer(), _read_name(reply), _read_name(reply)
    echo, theirs, proof = reply.blob(), reply.blob(), reply.blob()
    genuine = hmac.compare_digest(proof, _server_proof(key, client, server, ours + theirs))
    if (status, echoed_name, echo) != (OK, client, ours) or not genuine:
        channel.send(FAILED, *_name(""), b"", b"")
        raise AuthenticationError(f"{secret_name} was not accepted")
    channel.send(OK, *_name(client), theirs, client_proof(key, client, theirs))
    return server


def _challenge(channel: Channel, client: str, key: bytes, theirs: bytes) -> bool:
    """Answer the client's challenge, and return whether it answers ours."""
    ours = os.urandom(_CHALLENGE_BYTES)
    proof = _server_proof(key, client, POOL_IDENTITY, theirs + ours)
    channel.send(OK, *_name(client), *_name(POOL_IDENTITY), theirs, ours, proof)
    answer = channel.receive()
    echoes = answer.integer(), _read_name(answer), answer.blob()
    genuine = hmac.compare_digest(answer.blob(), client_proof(key, client, ours))
    return echoes == (OK, client, ours) and genuine


@contextmanager
def _refusing(channel: Channel) -> Iterator[None]:
    """Turn a fault in the client's first message into the messages that end the method."""
    try:
        yield
    except WireError as error:
        channel.send(FAILED, *_name(""), *_name(""), b"", b"", b"")
        channel.receive()
        raise AuthenticationError(error.cause) from None


def _name(text: str) -> tuple[int, str]:
    return len(to_bytes(text)), text


def _read_name(message: MessageReader) -> str:
    message.integer()
    return message.string()
