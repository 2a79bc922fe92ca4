"""Secrets at rest: finding a token to present, checking a client's, and the pool's password.

A token is an HS256 JWT. Its signature never travels. It is the secret that both sides prove they
know: the client from its token file, the server by signing the token's text again.
"""

import base64
import hmac
import json
import secrets
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import cycle
from pathlib import Path
from typing import Any, Self

from negotiator.errors import NegotiatorError
from negotiator.expr import ClassAd
from negotiator.expr.evaluator import Evaluator
from negotiator.expr.nodes import Node
from negotiator.expr.values import as_number
from negotiator.files import read_text
from negotiator.htcondor.security.keys import hkdf
from negotiator.htcondor.wire.errors import WireError

POOL_KEY = "POOL"
POOL_IDENTITY = "condor@password"
_MINTED_LIFETIME = 60
_SCOPE_PREFIX = "condor:/"
_CLAIM_TYPES: dict[str, type | tuple[type, ...]] = {
    "kid": str,
    "iss": str,
    "sub": str,
    "scope": str,
    "iat": (int, float),
    "exp": (int, float),
}


def _encode(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def _decode(text: str) -> bytes:
    return base64.urlsafe_b64decode(text + "==")


def read_claims(text: str) -> dict[str, Any]:
    """Return the claims of a token's unsigned text, with the `kid` of its header."""
    try:
        header, payload = (json.loads(_decode(part)) for part in text.split("."))
        claims: dict[str, Any] = payload | {"kid": header.get("kid", POOL_KEY)}
    except (ValueError, TypeError, AttributeError, RecursionError):
        raise WireError("the token is malformed") from None
    mistyped = any(
        not isinstance(claims[key], _CLAIM_TYPES[key]) for key in _CLAIM_TYPES.keys() & claims
    )
    if mistyped or not {"iss", "sub"} <= claims.keys():
        raise WireError("the token is malformed")
    return claims


@dataclass(frozen=True, slots=True)
class IdToken:
    """An IDTOKEN: its text, which travels, and its signature, which does not."""

    text: str = field(repr=False)
    """The header and the payload, without the signature."""
    signature: bytes = field(repr=False)

    @classmethod
    def signed(cls, text: str, signing_key: bytes) -> Self:
        """Return the token that has this text, with the signature that the key gives it."""
        key = hkdf(signing_key, b"htcondor", b"master jwt")
        return cls(text, hmac.digest(key, text.encode(), "sha256"))

    @classmethod
    def mint(cls, claims: dict[str, Any], key_name: str, signing_key: bytes) -> Self:
        """Make and sign a token that has these claims."""
        parts = ({"alg": "HS256", "kid": key_name}, claims)
        texts = (json.dumps(part, separators=(",", ":"), sort_keys=True) for part in parts)
        return cls.signed(".".join(_encode(text.encode()) for text in texts), signing_key)

    @property
    def claims(self) -> dict[str, Any]:
        """The claims of its payload, with the `kid` of its header."""
        return read_claims(self.text)

    @property
    def levels(self) -> frozenset[str] | None:
        """The only access levels that the bearer may use, or None if the token sets no bound."""
        if "scope" not in self.claims:
            return None
        scopes = self.claims["scope"].replace(",", " ").split()
        return frozenset(
            scope.removeprefix(_SCOPE_PREFIX).upper()
            for scope in scopes
            if scope.startswith(_SCOPE_PREFIX)
        )

    def expired(self, now: float) -> bool:
        """Return whether it has an expiry, and that has come."""
        return "exp" in self.claims and not now < self.claims["exp"]


@dataclass(frozen=True, slots=True)
class Keyring:
    """Where tokens and signing keys lie. Files are read at each use, so removing one revokes it."""

    trust_domain: str
    token_folders: tuple[Path, ...] = ()
    key_folder: Path | None = None
    pool_key_file: Path | None = None
    max_age: float | None = None
    revoked: Node | None = None
    """SEC_TOKEN_REVOCATION_EXPR, over a token's claims."""
    password_file: Path | None = None

    def password(self) -> bytes | None:
        """Return the pool's password, or None if we cannot read one."""
        # HTCondor takes it for a C string, both before and after unscrambling.
        scrambled = _contents(self.password_file).partition(b"\0")[0]
        return _unscrambled(scrambled).partition(b"\0")[0] or None

    def key_names(self) -> list[str]:
        """Return the names of the signing keys that we can read."""
        names = {POOL_KEY, *(path.name for path in _files(self.key_folder))}
        return sorted(name for name in names if self.signing_key(name))

    def signing_key(self, name: str) -> bytes | None:
        """Return the unscrambled key of this name, or None if we cannot read one."""
        # The name comes from the peer, so it is looked for in a listing and never joined to a path.
        files = {path.name: path for path in _files(self.key_folder)}
        path = self.pool_key_file if name == POOL_KEY else files.get(name)
        key = _unscrambled(_contents(path))
        return (key * 2 if name == POOL_KEY else key) or None

    def token_for(self, issuer: str, key_names: Sequence[str], now: float) -> IdToken | None:
        """Find a token that the server can check, or mint one if we hold its signing key."""
        for token in self._stored_tokens():
            known_key = not key_names or token.claims["kid"] in key_names
            if token.claims["iss"] == issuer and known_key and not token.expired(now):
                return token
        for name in key_names if issuer == self.trust_domain else ():
            if key := self.signing_key(name):
                times = {"iat": int(now), "exp": int(now) + _MINTED_LIFETIME}
                claims = {"iss": issuer, "sub": POOL_IDENTITY, "jti": secrets.token_hex(16)}
                return IdToken.mint(claims | times, name, key)
        return None

    def check(self, text: str, now: float) -> IdToken:
        """Return the token that a client claims to hold. It has yet to prove that it does."""
        claims = read_claims(text)
        key = self.signing_key(claims["kid"])
        if key is None or claims["iss"] != self.trust_domain:
            raise WireError("the token was not issued by this pool")
        token = IdToken.signed(text, key)
        if token.expired(now):
            raise WireError("the token has expired")
        if self.max_age is not None and not claims.get("iat", now) >= now - self.max_age:
            raise WireError("the token is older than SEC_TOKEN_MAX_AGE")
        if self._is_revoked(claims, now):
            raise WireError("the token is revoked")
        return token

    def _is_revoked(self, claims: dict[str, Any], now: float) -> bool:
        if self.revoked is None:
            return False
        plain = {
            key: value for key, value in claims.items() if isinstance(value, str | int | float)
        }
        # As in HTCondor, an expression that gives no answer revokes.
        return as_number(Evaluator(now).evaluate(self.revoked, ClassAd(plain))) != 0

    def _stored_tokens(self) -> Iterator[IdToken]:
        """Yield every token that we can read. As in HTCondor, other files and lines are skipped."""
        for path in (path for folder in self.token_folders for path in _files(folder)):
            with suppress(NegotiatorError):
                yield from filter(None, map(_parse_token, read_text(path).splitlines()))


def _parse_token(line: str) -> IdToken | None:
    text, _, signature = line.strip().rpartition(".")
    if text.startswith("#"):
        return None
    try:
        read_claims(text)
        return IdToken(text, _decode(signature))
    except (WireError, ValueError):
        return None


def _contents(path: Path | None) -> bytes:
    try:
        return path.read_bytes() if path else b""
    except OSError:
        return b""


def _unscrambled(scrambled: bytes) -> bytes:
    return bytes(a ^ b for a, b in zip(scrambled, cycle(b"\xde\xad\xbe\xef")))


def _files(folder: Path | None) -> list[Path]:
    try:
        return sorted(path for path in folder.iterdir() if path.is_file()) if folder else []
    except OSError:
        return []
