"""Certificate authorities, and the files of a pool's password, made for one test."""

import ipaddress
import secrets
from datetime import UTC, datetime, timedelta
from itertools import cycle

from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat


def password_file(folder, password):
    """Write a password as `condor_store_cred` does, and return the file."""
    path = folder / secrets.token_hex(4)
    path.touch(0o600)
    path.write_bytes(bytes(a ^ b for a, b in zip(password, cycle(b"\xde\xad\xbe\xef"))))
    return path


class Authority:
    """A certificate authority, whose own certificate is in `file`."""

    def __init__(self, folder):
        self._folder, self._key = folder, ec.generate_private_key(ec.SECP256R1())
        self._name = x509.Name.from_rfc4514_string("CN=Test CA")
        is_ca = x509.BasicConstraints(ca=True, path_length=None)
        self.file = self._write(self._sign(self._name, self._key, [is_ca], days=1))

    def issue(self, subject, *hosts, days=1):
        """Return one file with a certificate and its key. `subject` has its last part first."""
        key = ec.generate_private_key(ec.SECP256R1())
        names = [
            x509.IPAddress(ipaddress.ip_address(host)) if host[0].isdigit() else x509.DNSName(host)
            for host in hosts
        ]
        extensions = [x509.SubjectAlternativeName(names)] if names else []
        pem = self._sign(x509.Name.from_rfc4514_string(subject), key, extensions, days)
        return self._write(
            pem + key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
        )

    def _sign(self, subject, key, extensions, days):
        now = datetime.now(UTC)
        builder = x509.CertificateBuilder(
            self._name,
            subject,
            key.public_key(),
            x509.random_serial_number(),
            now - timedelta(days=9),
            now + timedelta(days=days),
        )
        for extension in extensions:
            builder = builder.add_extension(extension, critical=False)
        return builder.sign(self._key, SHA256()).public_bytes(Encoding.PEM)

    def _write(self, pem):
        path = self._folder / f"{secrets.token_hex(4)}.pem"
        path.write_bytes(pem)
        return path


def ssl_knobs(side, authority, certificate=""):
    """Return the settings by which the "CLIENT" or "SERVER" trusts `authority` alone."""
    return {
        f"AUTH_SSL_{side}_CAFILE": authority.file,
        f"AUTH_SSL_{side}_USE_DEFAULT_CAS": "false",
        f"AUTH_SSL_{side}_CERTFILE": certificate,
        f"AUTH_SSL_{side}_KEYFILE": certificate,
    }
