"""Opening a command on a daemon: the client's side of the handshake."""

import re
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from functools import partial

from negotiator.errors import NegotiatorError
from negotiator.expr import ClassAd
from negotiator.htcondor.listener import Listener
from negotiator.htcondor.security.access import Level, Peer
from negotiator.htcondor.security.keys import KeyExchange, Session, nonce
from negotiator.htcondor.security.methods import (
    SPOKEN,
    UNAUTHENTICATED,
    AuthenticationError,
    Identity,
    Method,
    present_directory,
    present_nothing,
    socket_address,
)
from negotiator.htcondor.security.settings import Need, Security, method_list, methods_in
from negotiator.htcondor.security.shared_secret import (
    OLD_POOL_USER,
    present_password,
    present_token,
)
from negotiator.htcondor.security.tls import present_certificate
from negotiator.htcondor.security.tokens import POOL_IDENTITY
from negotiator.htcondor.wire.address import Address
from negotiator.htcondor.wire.ccb import ReverseConnections
from negotiator.htcondor.wire.channel import Channel
from negotiator.htcondor.wire.codes import CONDOR_VERSION, Code
from negotiator.htcondor.wire.errors import HungUpError, WireError
from negotiator.htcondor.wire.network import Network

#: Who a schedd is that is reached by the session in its submitter ads.
_SCHEDD = "submit-side@matchsession"


class _UnknownSessionError(WireError):
    """The daemon has forgotten the session, or never had it."""


@dataclass(frozen=True, slots=True)
class DaemonClient:
    """Opens authenticated, encrypted connections to HTCondor's daemons."""

    security: Security
    timeout: float
    """Seconds allowed for a handshake, and for any later silence."""
    network: Network = field(default_factory=Network)
    reverse_connections: ReverseConnections | None = None
    """Where daemons behind CCB call us back. Without it, each call opens a port for that."""
    family: Session | None = None
    """The session of our master's daemons, for peers that have given us no other."""

    def open(self, address: Address, command: Code, session: Session | None = None) -> Channel:
        """Return an encrypted channel on which the command's payload is due.

        `session` is resumed if the daemon knows it. Otherwise we authenticate. The daemon must pass
        ALLOW_CLIENT and DENY_CLIENT, unless it shares a session that our master handed down.
        """
        if session:
            try:
                return self._dial(address, partial(_resume, command=command, session=session))
            except _UnknownSessionError:
                pass
        return self._dial(address, partial(self._negotiate, command=command, address=address))

    def _dial(self, address: Address, handshake: Callable[[Channel], str | None]) -> Channel:
        """Connect, run the handshake, and check that we may talk to this daemon.

        The handshake returns who the daemon is, or None for one of our master's.
        """
        channel = self._connect(address)
        try:
            channel.allow(self.timeout)
            if (daemon := handshake(channel)) is not None:
                self._authorize(Peer(daemon, socket_address(channel.peer).host))
        except WireError:
            channel.close()
            raise
        channel.allow(float("inf"))
        return channel

    def _connect(self, address: Address) -> Channel:
        """Call the daemon, or have one of its brokers ask it to call us."""
        route, failures = self.network.route(address), []
        if not route.brokers:
            return Channel.dial(route, self.timeout)
        for contact in route.brokers:
            place, _, ccb_id = contact.partition("#")
            broker = Address.parse(place).without("CCBID")
            try:
                with (
                    self.open(broker, Code.CCB_REQUEST, self.family) as channel,
                    self._listening(channel) as reverse_connections,
                ):
                    connection = reverse_connections.request(channel, ccb_id)
            except NegotiatorError as error:
                failures.append(f"CCB at {broker.endpoint}: {error}")
            else:
                return Channel.over(connection, route, self.timeout)
        raise WireError("; ".join(failures))

    @contextmanager
    def _listening(self, broker: Channel) -> Iterator[ReverseConnections]:
        """Yield the daemon's own place to be called at, or open one where the broker sees us."""
        if self.reverse_connections:
            yield self.reverse_connections
            return
        host = socket_address(broker.socket.getsockname()).host
        with closing(Listener.open(host, 0, every_interface=False)) as listener:
            threading.Thread(target=listener.serve, args=[Channel.close], daemon=True).start()
            yield listener.reverse_connections

    def _authorize(self, daemon: Peer) -> None:
        if not self.security.lists.grant(Level.CLIENT, daemon):
            raise WireError(
                f"our ALLOW_CLIENT and DENY_CLIENT forbid talking to {daemon.user}/{daemon.ip}"
            )

    def _negotiate(self, channel: Channel, command: Code, address: Address) -> str:
        terms, exchange, daemon = self.security.client, KeyExchange(), None
        # HTCondor 23 makes no key for a connection that it does not authenticate.
        need = Need.PREFERRED if terms.authentication is Need.OPTIONAL else terms.authentication
        offer = {
            "NewSession": "YES",
            "Enact": "NO",
            "Authentication": str(need),
            "AuthMethods": method_list(terms.methods),
            "Encryption": str(Need.PREFERRED),
            "Integrity": str(Need.PREFERRED),
            "ECDHPublicKey": exchange.public_text,
            "SessionDuration": "60",
        }
        try:
            _send_opening(channel, command, offer)
            answer = channel.receive().ad()
        except HungUpError:
            raise HungUpError(
                f"the daemon hung up on our security offer; {self._offer()}"
            ) from None
        authenticates = (answer.string("Authentication") or "").upper() == "YES"
        if not authenticates and "cryptomethods" not in answer:
            raise WireError(
                "the daemon encrypts only after authentication, which a SEC_*_AUTHENTICATION of"
                " NEVER, or the lack of a common method, rules out"
            )
        if (answer.string("CryptoMethods") or "").upper() != "AES":
            raise WireError("the daemon does not allow AES, the only cipher that we speak")
        key = exchange.agree(answer.string("ECDHPublicKey") or "")
        if authenticates:
            daemon = self._authenticate(channel, answer, address)
        elif terms.authentication is Need.REQUIRED:
            raise WireError("our configuration requires authentication, and the daemon declines it")
        channel.encrypt(key)
        result = channel.receive().ad()
        if result.string("ReturnCode") != "AUTHORIZED":
            user = result.string("User") or "an unauthenticated user"
            raise WireError(f"permission denied to {user}; see the daemon's ALLOW_* settings")
        return daemon or UNAUTHENTICATED

    def _authenticate(self, channel: Channel, answer: ClassAd, address: Address) -> str | None:
        """Return the daemon's name, if the method proves one."""
        allowed = methods_in(answer.string("AuthMethodsList") or "")
        attempts = self._attempts(channel, answer, address)
        failures = []
        if Method.TOKEN in allowed and Method.TOKEN not in attempts:
            failures.append(f"we hold no token of the trust domain {answer.string('TrustDomain')}")
        if Method.PASSWORD in allowed and Method.PASSWORD not in attempts:
            failures.append("we cannot read a password from SEC_PASSWORD_FILE")
        remaining = {method for method in allowed if method in attempts}
        while True:
            channel.send(sum(remaining))
            chosen = channel.receive().integer() if allowed else 0
            if chosen not in remaining:
                break
            remaining.remove(Method(chosen))
            try:
                daemon = attempts[Method(chosen)]()
            except AuthenticationError as error:
                failures.append(error.cause)
            else:
                channel.receive()
                return self.security.identities.mapped(daemon).user if daemon else None
        if (
            answer.flag("AuthRequired", True)
            or self.security.client.authentication is Need.REQUIRED
        ):
            why = "; ".join(failures) or f"the daemon allows none of our methods; {self._offer()}"
            raise WireError(f"cannot authenticate: {why}")
        return None

    def _attempts(
        self, channel: Channel, answer: ClassAd, address: Address
    ) -> dict[Method, Callable[[], Identity | None]]:
        """Return the methods that the configuration allows and that we have the means for."""
        attempts: dict[Method, Callable[[], Identity | None]] = {
            Method.FS: partial(present_directory, channel, address.shared_port_id),
            Method.ANONYMOUS: partial(present_nothing, channel),
            Method.SSL: partial(
                present_certificate, channel, self.security.client_certificates, address.host_name
            ),
        }
        key_names = (answer.string("IssuerKeys") or "").replace(",", " ").split()
        issuer = answer.string("TrustDomain") or ""
        if token := self.security.keyring.token_for(issuer, key_names, time.time()):
            attempts[Method.TOKEN] = partial(present_token, channel, token)
        if password := self.security.keyring.password():
            old_name = OLD_POOL_USER + self.security.uid_domain
            name = POOL_IDENTITY if _version_in(answer) >= (23, 9) else old_name
            attempts[Method.PASSWORD] = partial(present_password, channel, password, name)
        return {
            method: attempts[method]
            for method in self.security.client.methods
            if method in attempts
        }

    def _offer(self) -> str:
        methods = method_list(self.security.client.methods) or "no method"
        return (
            f"we offered {methods} with AES, and can speak only {SPOKEN}"
            " (see SEC_*_AUTHENTICATION_METHODS on both sides)"
        )


def _version_in(answer: ClassAd) -> tuple[int, ...]:
    found = re.search(r"(\d{1,9})\.(\d{1,9})", answer.string("RemoteVersion") or "")
    return tuple(map(int, found.groups())) if found else ()


def _send_opening(channel: Channel, command: Code, details: Mapping[str, object]) -> None:
    opening = {"Command": int(command), "RemoteVersion": CONDOR_VERSION, "CryptoMethods": "AES"}
    channel.send(Code.AUTHENTICATE, ClassAd({**opening, **details}))


def _resume(channel: Channel, command: Code, session: Session) -> str | None:
    _send_opening(
        channel,
        command,
        {"UseSession": "YES", "Sid": session.id, "ResumeResponse": True, "Nonce": nonce()},
    )
    if channel.receive().ad().string("ReturnCode") != "AUTHORIZED":
        raise _UnknownSessionError("the daemon does not know the session")
    channel.encrypt(session.key)
    return None if session.inherited else _SCHEDD
