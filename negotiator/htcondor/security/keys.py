"""Session keys: derived from a shared secret, or agreed by ECDH."""

import base64
import os
from dataclasses import dataclass, field
from typing import Self

from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from negotiator.expr.values import to_bytes
from negotiator.htcondor.wire.errors import WireError


def hkdf(key: bytes, salt: bytes, info: bytes) -> bytes:
    """Derive 32 bytes from a key, by HKDF with SHA-256."""
    return HKDF(SHA256(), 32, salt, info).derive(key)


def session_key(secret: bytes) -> bytes:
    """Return the AES key that HTCondor derives from a shared secret."""
    return hkdf(secret, b"htcondor", b"keygen")


def nonce() -> str:
    """Return a fresh random value, in base64."""
    return base64.b64encode(os.urandom(33)).decode()


@dataclass(frozen=True, slots=True)
class Session:
    """A security session: the id by which it is resumed, and its AES key."""

    id: str
    key: bytes = field(repr=False)
    #: Whether our master handed it down, so that only its own daemons have the key.
    inherited: bool = False

    @classmethod
    def parse(cls, capability: str, *, inherited: bool = False) -> Self:
        """Read `<id>#[<options>]<secret>`: a claim id, a capability or a key from the master."""
        session_id, _, rest = capability.rpartition("#")
        return cls(session_id, session_key(to_bytes(rest.rpartition("]")[2])), inherited)


class KeyExchange:
    """Our half of one ECDH exchange on P-256."""

    def __init__(self, private: ec.EllipticCurvePrivateKey | None = None) -> None:
        self._private = private or ec.generate_private_key(ec.SECP256R1())

    @property
    def public_text(self) -> str:
        """Our public key as the peer expects it: an uncompressed point, in base64."""
        point = self._private.public_key().public_numbers()
        return base64.b64encode(b"\4" + point.x.to_bytes(32) + point.y.to_bytes(32)).decode()

    def agree(self, peer_text: str) -> bytes:
        """Return the session key that follows from the peer's public key."""
        try:
            point = base64.b64decode(peer_text)
            peer = ec.EllipticCurvePublicKey.from_encoded_point(ec.SECP256R1(), point)
        except ValueError:
            raise WireError(
                "the peer sent no usable ECDH key; it may predate HTCondor 10"
            ) from None
        return session_key(self._private.exchange(ec.ECDH(), peer))
