"""Packets, in clear and then under AES-256-GCM. No I/O.

A packet is a flag (1 ends a message), a four-byte length and a body. Each side digests the clear
packets that it sent and received. The first encrypted packet authenticates both digests, so a
handshake that was altered or replayed fails there.
"""

import hashlib
import os
import struct

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from negotiator.htcondor.wire.errors import WireError

HEADER = struct.Struct(">BI")
MAX_PACKET_BYTES = 2**20
_MAX_GROWN_PACKET_BYTES = 2**27
IV_BYTES = 16
TAG_BYTES = 16
CHUNK_BYTES = 2**16
"""How much of a message we put in one packet."""


def read_header(header: bytes, message_limit: int = 0) -> tuple[bool, int]:
    """Return whether the packet ends a message, and the length of its body.

    A schedd that cannot send at once lets a packet grow, so a long message may have longer ones.
    """
    limit = max(MAX_PACKET_BYTES, min(message_limit, _MAX_GROWN_PACKET_BYTES))
    flag, length = HEADER.unpack(header)
    if flag > 1 or length == 0:
        raise WireError("the peer does not speak HTCondor's protocol")
    if length > limit:
        raise WireError(f"a packet of {length} bytes passes the limit of {limit}")
    return bool(flag), length


class Transcript:
    """The digest of the clear packets of one direction."""

    def __init__(self) -> None:
        self._hash = hashlib.sha256()
        self._empty = True

    def add(self, packet: bytes) -> None:
        """Take a packet into the digest."""
        self._hash.update(packet)
        self._empty = False

    def digest(self) -> bytes:
        """Return the SHA-256 of the packets so far, or zeros if there were none."""
        return bytes(32) if self._empty else self._hash.digest()


class ClearPackets:
    """Both directions of a connection that has no key yet."""

    def __init__(self) -> None:
        self._sent = Transcript()
        self._received = Transcript()

    def seal(self, chunk: bytes, last: bool) -> bytes:
        """Return the packet that carries a chunk, and note it as sent. `last` ends the message."""
        packet = HEADER.pack(last, len(chunk)) + chunk
        self._sent.add(packet)
        return packet

    def open(self, header: bytes, body: bytes) -> bytes:
        """Return the chunk of a packet, and note the packet as received."""
        self._received.add(header + body)
        return body

    def encrypted(self, key: bytes) -> "EncryptedPackets":
        """Return the encrypted state that follows, bound to the digests of the clear packets."""
        return EncryptedPackets(key, self._sent.digest(), self._received.digest())


class EncryptedPackets:
    """Both directions of a connection, from the end of its handshake."""

    def __init__(self, key: bytes, sent_digest: bytes, received_digest: bytes) -> None:
        self._cipher = AESGCM(key)
        self._our_digests = sent_digest + received_digest
        self._their_digests = received_digest + sent_digest
        self._our_iv = os.urandom(IV_BYTES)
        self._their_iv = b""
        self._sealed = 0
        self._opened = 0

    def seal(self, chunk: bytes, last: bool) -> bytes:
        """Return the encrypted packet that carries a chunk. The first also carries our IV."""
        iv, digests = (b"", b"") if self._sealed else (self._our_iv, self._our_digests)
        header = HEADER.pack(last, len(iv) + len(chunk) + TAG_BYTES)
        body = self._cipher.encrypt(_nonce(self._our_iv, self._sealed), chunk, digests + header)
        self._sealed += 1
        return header + iv + body

    def open(self, header: bytes, body: bytes) -> bytes:
        """Return the decrypted chunk of the next packet, or raise if it is not authentic."""
        if not self._opened:
            self._their_iv, body = body[:IV_BYTES], body[IV_BYTES:]
            header = self._their_digests + header
        try:
            chunk = self._cipher.decrypt(_nonce(self._their_iv, self._opened), body, header)
        except (InvalidTag, ValueError):
            raise WireError("a packet was forged, replayed or damaged") from None
        self._opened += 1
        return chunk


def _nonce(iv: bytes, packet_number: int) -> bytes:
    return ((int.from_bytes(iv[:4]) + packet_number) % 2**32).to_bytes(4) + iv[4:]


def frame(message: bytes, packets: ClearPackets | EncryptedPackets) -> bytes:
    """Return the packets of one message, joined."""
    if 0 < len(message) <= CHUNK_BYTES:
        return packets.seal(message, True)
    return b"".join(
        packets.seal(message[start : start + CHUNK_BYTES], start + CHUNK_BYTES >= len(message))
        for start in range(0, len(message), CHUNK_BYTES)
    )
