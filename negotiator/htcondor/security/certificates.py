"""The AUTH_SSL_* knobs: our own certificates, and the authorities and hosts that we trust."""

import base64
import os
import ssl
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Self

from negotiator.config.knobs import Knobs
from negotiator.errors import NegotiatorError
from negotiator.files import read_text
from negotiator.htcondor.security.methods import AuthenticationError


@dataclass(frozen=True, slots=True)
class Certificates:
    """The SSL settings of one side. A file that changes counts from the next connection on."""

    as_server: bool
    #: Files of a certificate and of its key. Those that cannot be read are passed over.
    pairs: tuple[tuple[str, str], ...]
    #: Of these, the last that can be read counts.
    ca_files: tuple[str, ...]
    ca_folder: str | None
    default_cas: bool
    ciphers: str | None
    known_hosts: str | None
    checks_host: bool
    client_needs_certificate: bool
    client_needs_mapping: bool

    @classmethod
    def read(cls, knobs: Knobs, *, as_server: bool) -> Self:
        """Read the settings of the server's side, or of the client's."""
        prefix = "AUTH_SSL_SERVER" if as_server else "AUTH_SSL_CLIENT"

        def paths(suffix: str) -> list[str]:
            listed = (knobs.text(f"{prefix}_{suffix}") or "").split(",")
            return list(filter(None, map(str.strip, listed)))

        return cls(
            as_server=as_server,
            pairs=tuple(zip(paths("CERTFILE"), paths("KEYFILE"), strict=False)),
            ca_files=tuple(paths("CAFILE")),
            ca_folder=knobs.text(f"{prefix}_CADIR"),
            default_cas=knobs.flag(f"{prefix}_USE_DEFAULT_CAS", True),
            ciphers=knobs.text("AUTH_SSL_CIPHERLIST"),
            known_hosts=knobs.text("SEC_KNOWN_HOSTS") or knobs.text("SEC_SYSTEM_KNOWN_HOSTS"),
            checks_host=not knobs.flag("SSL_SKIP_HOST_CHECK", False),
            client_needs_certificate=knobs.flag("AUTH_SSL_REQUIRE_CLIENT_CERTIFICATE", False),
            client_needs_mapping=knobs.flag("AUTH_SSL_REQUIRE_CLIENT_MAPPING", False),
        )

    def own(self) -> list[tuple[str, str]]:
        """Return the pairs of a certificate and its key that we can read."""
        return [pair for pair in self.pairs if all(map(_version_of, pair))]

    def context(self, host: str | None = None) -> ssl.SSLContext:
        """Return the context for one connection. A client names the `host` that it calls."""
        files = [*self.ca_files, *(path for pair in self.pairs for path in pair)]
        return _context(self, self._known_certificate(host), tuple(map(_version_of, files)))

    def _known_certificate(self, host: str | None) -> bytes | None:
        """Return the certificate that the host's first line in `known_hosts` trusts, if any."""
        if host and self.known_hosts:
            with suppress(NegotiatorError, ValueError):
                for fields in map(str.split, read_text(Path(self.known_hosts)).splitlines()):
                    if len(fields) >= 3 and fields[0].removeprefix("!") == host:
                        trusted = fields[:2] == [host, "SSL"]
                        return base64.b64decode(fields[2], validate=True) if trusted else None
        return None


def _version_of(path: str) -> tuple[int, int] | None:
    """Return what tells a file from its successor, or None if we cannot read it."""
    try:
        with Path(path).open("rb") as file:
            status = os.fstat(file.fileno())
    except OSError:
        return None
    return status.st_ino, status.st_ctime_ns


@lru_cache(maxsize=64)
def _context(settings: Certificates, known: bytes | None, _versions: object) -> ssl.SSLContext:
    context = ssl.SSLContext(
        ssl.PROTOCOL_TLS_SERVER if settings.as_server else ssl.PROTOCOL_TLS_CLIENT
    )
    context.check_hostname = False  # HTCondor has its own rules, which `subjects` follows.
    if settings.as_server:
        context.verify_mode, context.num_tickets = ssl.CERT_OPTIONAL, 0
    ca_file = next(filter(_version_of, reversed(settings.ca_files)), None)
    loading = ca_file or settings.ca_folder
    try:
        if loading:
            context.load_verify_locations(ca_file, settings.ca_folder)
        if settings.default_cas:
            context.set_default_verify_paths()
        if known:
            loading = "the host's line in known_hosts"
            context.load_verify_locations(cadata=known)
            context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        for certificate, key in settings.own():
            loading = f"{certificate} with the key {key}"
            context.load_cert_chain(certificate, key, password="")
        if settings.ciphers:
            loading = "AUTH_SSL_CIPHERLIST"
            context.set_ciphers(settings.ciphers)
    except OSError as error:
        raise AuthenticationError(f"SSL cannot use {loading}: {error}") from None
    return context
