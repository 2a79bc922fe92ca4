"""The SSL method: a TLS handshake whose records travel inside HTCondor's messages.

The sides take turns to send their status and their records, until both are done. They do so twice:
for the handshake, and for a key that the server sends once it accepts the client. That key is not
used, because the session has its own from ECDH.
"""

import os
import ssl
from collections.abc import Callable
from enum import IntEnum

from negotiator.htcondor.security.certificates import Certificates
from negotiator.htcondor.security.identity_map import IdentityMap
from negotiator.htcondor.security.methods import (
    FAILED,
    OK,
    UNAUTHENTICATED,
    AuthenticationError,
    Identity,
    Method,
)
from negotiator.htcondor.security.subjects import Subject
from negotiator.htcondor.wire.channel import Channel
from negotiator.htcondor.wire.errors import WireError

_KEY_BYTES = 256
_MAX_TURNS = 32


class _Status(IntEnum):
    """How far one side has got."""

    RECEIVING = 2
    QUITTING = 3
    HOLDING = 4


def present_certificate(channel: Channel, certificates: Certificates, host: str) -> Identity:
    """Authenticate by SSL, and return who the server is. Its certificate must be that of `host`."""
    server_status = channel.receive().integer()
    tls = _Tls.begin(channel, certificates, host)
    if server_status != OK:
        raise AuthenticationError("the daemon cannot use its own SSL settings")
    tls.take_turns(tls.connection.do_handshake, speaking=True)

    def accept_key() -> None:
        subject = tls.subject()
        if subject is None or (certificates.checks_host and not subject.is_host(host)):
            raise AuthenticationError(f"the daemon's certificate is not one for {host}")
        tls.connection.read(_KEY_BYTES)

    tls.take_turns(accept_key, speaking=False)
    return tls.identity()


def verify_certificate(
    channel: Channel, certificates: Certificates, identities: IdentityMap
) -> Identity:
    """Run the server's half of SSL, and return who the client is. It may have no certificate."""
    try:
        tls = _Tls.begin(channel, certificates, None)
    finally:
        client_status = channel.receive().integer()
    if client_status != OK:
        raise AuthenticationError("the client cannot use its own SSL settings")
    tls.take_turns(tls.connection.do_handshake, speaking=False)
    client = tls.identity()

    def send_key() -> None:
        if tls.subject() is None:
            if certificates.client_needs_certificate:
                raise AuthenticationError("the client has no certificate")
        elif certificates.client_needs_mapping and not identities.user_of(client):
            raise AuthenticationError("CERTIFICATE_MAPFILE lacks the client's certificate")
        tls.connection.write(os.urandom(_KEY_BYTES))

    tls.take_turns(send_key, speaking=True)
    return client


class _Tls:
    """One TLS connection, in memory, and the channel that carries its records."""

    def __init__(self, channel: Channel, context: ssl.SSLContext, as_server: bool) -> None:
        self._channel = channel
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        self.connection = context.wrap_bio(self._incoming, self._outgoing, as_server)

    @classmethod
    def begin(cls, channel: Channel, certificates: Certificates, host: str | None) -> "_Tls":
        """Load our certificates, and tell the peer whether that worked."""
        try:
            context = certificates.context(host)
        except AuthenticationError:
            channel.send(FAILED)
            raise
        channel.send(OK)
        return cls(channel, context, certificates.as_server)

    def subject(self) -> Subject | None:
        """Return whom the peer's verified certificate names, or None if it showed none."""
        certificate = self.connection.getpeercert()
        return Subject.of(certificate) if certificate else None

    def identity(self) -> Identity:
        """Return who the peer is until the map file says more."""
        if (subject := self.subject()) is None or not subject.distinguished_name:
            return Identity(UNAUTHENTICATED, Method.SSL, principal="unauthenticated")
        name = subject.distinguished_name
        return Identity("ssl@unmapped", Method.SSL, expires=subject.expires, principal=name)

    def take_turns(self, step: Callable[[], object], *, speaking: bool) -> None:
        """Exchange records until `step` has succeeded and the peer is done too."""
        ours = theirs = int(_Status.RECEIVING)
        for _ in range(_MAX_TURNS):
            if speaking:
                ours = ours if ours == _Status.HOLDING else self._attempt(step)
                self._channel.send(ours, self._outgoing.read())
            else:
                theirs = self._listen()
            if ours == theirs == _Status.HOLDING:
                return
            speaking = not speaking
        raise WireError("the SSL handshake does not come to an end")

    def _listen(self) -> int:
        message = self._channel.receive()
        status, records = message.integer(), message.blob()
        if status in (FAILED, _Status.QUITTING):
            raise AuthenticationError("the peer ended SSL; it may not accept our certificate")
        self._incoming.write(records)
        return status

    def _attempt(self, step: Callable[[], object]) -> _Status:
        try:
            step()
        except ssl.SSLWantReadError:
            return _Status.RECEIVING
        except ssl.SSLCertVerificationError as error:
            cause = f"the peer's certificate is not trusted: {error.verify_message}"
        except ssl.SSLError as error:
            cause = f"SSL failed: {error.reason}"
        except AuthenticationError as error:
            cause = error.cause
        else:
            return _Status.HOLDING
        self._channel.send(_Status.QUITTING, self._outgoing.read())
        raise AuthenticationError(cause)
