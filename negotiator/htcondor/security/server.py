"""Admitting a command: the server's side of the handshake, and the sessions that it remembers."""

import math
import secrets
import threading
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import Enum, auto

from negotiator.expr import ClassAd
from negotiator.htcondor.security.access import Level, Peer, implying
from negotiator.htcondor.security.keys import KeyExchange, Session, nonce
from negotiator.htcondor.security.methods import (
    UNAUTHENTICATED,
    AuthenticationError,
    Identity,
    Method,
    admit_anonymous,
    socket_address,
    verify_directory,
)
from negotiator.htcondor.security.settings import Need, Security, method_list, methods_in
from negotiator.htcondor.security.shared_secret import verify_password, verify_token
from negotiator.htcondor.security.tls import verify_certificate
from negotiator.htcondor.wire.channel import Channel
from negotiator.htcondor.wire.codes import CONDOR_VERSION, Code
from negotiator.htcondor.wire.errors import WireError

MAX_SESSIONS = 4096
SESSION_SECONDS = 3600
_SESSION_SLOP = 20
"""We keep a session this much longer than its client does."""

_NOBODY = Identity(UNAUTHENTICATED)
_FAMILY = Identity("condor@family")


class Effect(Enum):
    """What a command does, which decides whether a resumed session is proof enough for it.

    A session's id travels in clear. Only an encrypted payload shows that the client has the key,
    and only our fresh nonce shows that the payload is not a recording.
    """

    HARMLESS = auto()
    CHANGES_BY_PAYLOAD = auto()
    CHANGES_WITHOUT_PAYLOAD = auto()


@dataclass(frozen=True, slots=True)
class Gate:
    """What a command demands: any one of `levels`. The first sets the terms of its handshake."""

    levels: tuple[Level, ...]
    effect: Effect = Effect.HARMLESS


@dataclass(frozen=True, slots=True)
class AuthenticatedPeer:
    """A client whose handshake is over, with the settings that decide what it may do."""

    identity: Identity
    ip: str
    security: Security

    def has(self, level: Level) -> bool:
        """Return whether its method, its token and the access lists all allow it this level."""
        identity, terms = self.identity, self.security.server[level]
        if identity is _FAMILY:
            return True
        # SSL succeeds for a client without a certificate, which has then proved nothing.
        authenticated = identity.method in terms.methods and identity.user != UNAUTHENTICATED
        if terms.authentication is Need.REQUIRED and not authenticated:
            return False
        if identity.levels is not None and identity.levels.isdisjoint(implying(level)):
            return False
        return self.security.lists.grant(level, Peer(identity.user, self.ip))

    def __str__(self) -> str:
        return f"{self.identity.user} at {self.ip}"


@dataclass(frozen=True, slots=True)
class _Remembered:
    """A session that a client may resume, and whom it then speaks for."""

    session: Session
    identity: Identity
    expires: float


class Authenticator:
    """Runs the server's handshakes, and remembers their sessions. Safe to share between threads."""

    def __init__(
        self, security: Security, gates: Mapping[int, Gate], family: Iterable[Session] = ()
    ) -> None:
        self._security = security
        self._gates = gates
        self._family = {session.id: _Remembered(session, _FAMILY, math.inf) for session in family}
        self._sessions: dict[str, _Remembered] = {}
        self._lock = threading.Lock()

    @property
    def session_count(self) -> int:
        """How many sessions are remembered."""
        return len(self._family) + len(self._sessions)

    def reconfigure(self, security: Security) -> None:
        """Adopt new settings. Every client authenticates again, so revoked tokens stop working."""
        with self._lock:
            self._security = security
            self._sessions.clear()

    def admit(self, channel: Channel) -> tuple[int, AuthenticatedPeer]:
        """Return a command that its caller may give, with `channel` encrypted, or raise."""
        opening = channel.receive()
        if (code := opening.integer()) != Code.AUTHENTICATE:
            raise WireError(f"command {code} came without a security handshake")
        offer = opening.ad()
        # `condor_ping` goes through the gate of another command, which it then does not give.
        asks_only = offer.number("Command") == Code.MAY_I
        command = offer.number("AuthCommand" if asks_only else "Command")
        if not isinstance(command, int) or command not in self._gates:
            raise WireError(f"command {command} is not one that this negotiator serves")
        gate = self._gates[command]
        if _is_yes(offer, "UseSession"):
            caller = self._resume(channel, offer, gate)
            admitted = any(map(caller.has, gate.levels))
        else:
            caller, admitted = self._negotiate(channel, offer, gate)
        if not admitted:
            raise WireError(
                f"command {command} needs {gate.levels[0]} access, which {caller} lacks"
            )
        return Code.MAY_I if asks_only else command, caller

    def _resume(self, channel: Channel, offer: ClassAd, gate: Gate) -> AuthenticatedPeer:
        session_id, answers = offer.string("Sid") or "", offer.flag("ResumeResponse")
        known = self._family.get(session_id) or self._sessions.get(session_id)
        proves = gate.effect is Effect.HARMLESS or (
            answers and gate.effect is Effect.CHANGES_BY_PAYLOAD
        )
        if known is None or known.expires < time.time() or not proves:
            if answers:
                channel.send(ClassAd({"ReturnCode": "SID_NOT_FOUND"}))
            raise WireError("the client must open a new session")
        if answers:
            channel.send(
                ClassAd(
                    {"ReturnCode": "AUTHORIZED", "RemoteVersion": CONDOR_VERSION, "Nonce": nonce()}
                )
            )
        channel.encrypt(known.session.key)
        return self._caller(channel, known.identity)

    def _negotiate(
        self, channel: Channel, offer: ClassAd, gate: Gate
    ) -> tuple[AuthenticatedPeer, bool]:
        terms, keyring = self._security.server[gate.levels[0]], self._security.keyring
        if "AES" not in (offer.string("CryptoMethods") or "").upper().replace(",", " ").split():
            raise WireError("the client does not offer AES, the only cipher that we speak")
        exchange = KeyExchange()
        session = Session(
            secrets.token_hex(16), exchange.agree(offer.string("ECDHPublicKey") or "")
        )
        needs = {terms.authentication, _client_need(offer)}
        if needs == {Need.NEVER, Need.REQUIRED}:
            raise WireError("one side requires authentication and the other forbids it")
        offered = methods_in(offer.string("AuthMethods") or "")
        if Method.SSL in offered and not self._security.server_certificates.own():
            offered.remove(Method.SSL)
        methods = [method for method in terms.methods if method in offered]
        required = Need.REQUIRED in needs
        authenticates = required or bool(
            methods and Need.PREFERRED in needs and Need.NEVER not in needs
        )
        answer = {
            "Enact": "YES",
            "Authentication": "YES" if authenticates else "NO",
            "AuthRequired": required,
            "AuthMethodsList": method_list(methods),
            "AuthMethods": method_list(methods[:1]),
            "Encryption": "YES",
            "Integrity": "YES",
            "CryptoMethods": "AES",
            "CryptoMethodsList": "AES",
            "ECDHPublicKey": exchange.public_text,
            "RemoteVersion": CONDOR_VERSION,
            "SessionDuration": str(SESSION_SECONDS),
            "SessionLease": SESSION_SECONDS,
            "TrustDomain": keyring.trust_domain,
            "IssuerKeys": ",".join(keyring.key_names()),
        }
        channel.send(ClassAd(answer))
        identity = self._authenticate(channel, methods, required) if authenticates else _NOBODY
        channel.encrypt(session.key)
        caller = self._caller(channel, identity)
        admitted = any(map(caller.has, gate.levels))
        if admitted:
            self._remember(session, identity)
        result = {
            "ReturnCode": "AUTHORIZED" if admitted else "DENIED",
            "Sid": session.id,
            "User": identity.user,
            "TriedAuthentication": authenticates,
            "ValidCommands": ",".join(
                str(int(code)) for code, other in self._gates.items() if other == gate
            ),
        }
        channel.send(ClassAd(result))
        return caller, admitted

    def _authenticate(self, channel: Channel, methods: list[Method], required: bool) -> Identity:
        untried, failures = list(methods), []
        while True:
            mask = channel.receive().integer()
            method = next((method for method in untried if mask & method.value), None)
            channel.send(method or 0)
            if method is None:
                break
            untried.remove(method)
            try:
                identity = self._verify(channel, method)
            except AuthenticationError as error:
                failures.append(error.cause)
            else:
                channel.send(0)
                return self._security.identities.mapped(identity)
        if required:
            ours = method_list(methods) or "none of its methods is allowed here"
            why = "; ".join(failures) or f"the client can use none of our methods ({ours})"
            raise WireError(f"authentication failed: {why}")
        return _NOBODY

    def _verify(self, channel: Channel, method: Method) -> Identity:
        security = self._security
        match method:
            case Method.TOKEN:
                return verify_token(channel, security.keyring)
            case Method.PASSWORD:
                return verify_password(channel, security.keyring.password(), security.uid_domain)
            case Method.SSL:
                return verify_certificate(
                    channel, security.server_certificates, security.identities
                )
            case Method.FS:
                return verify_directory(
                    channel, security.fs_folder, security.uid_domain, security.fs_root_as
                )
            case _:
                return admit_anonymous(channel)

    def _caller(self, channel: Channel, identity: Identity) -> AuthenticatedPeer:
        return AuthenticatedPeer(
            identity, socket_address(channel.socket.getpeername()).host, self._security
        )

    def _remember(self, session: Session, identity: Identity) -> None:
        expires = min(identity.expires, time.time() + SESSION_SECONDS + _SESSION_SLOP)
        with self._lock:
            self._sessions[session.id] = _Remembered(session, identity, expires)
            if len(self._sessions) > MAX_SESSIONS:
                del self._sessions[next(iter(self._sessions))]


def _is_yes(ad: ClassAd, name: str) -> bool:
    return (ad.string(name) or "").upper() == "YES"


def _client_need(offer: ClassAd) -> Need:
    text = offer.string("AuthenticationNew") or offer.string("Authentication") or ""
    return Need.parse(text) or Need.OPTIONAL
