"""Whom a verified certificate names, read as HTCondor reads it."""

import ipaddress
import re
import ssl
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

from negotiator.expr.values import to_bytes

#: OpenSSL's short names, where they differ from the long ones that `ssl` gives.
_SHORT_NAMES = {
    "commonName": "CN",
    "countryName": "C",
    "domainComponent": "DC",
    "givenName": "GN",
    "jurisdictionCountryName": "jurisdictionC",
    "jurisdictionLocalityName": "jurisdictionL",
    "jurisdictionStateOrProvinceName": "jurisdictionST",
    "localityName": "L",
    "organizationName": "O",
    "organizationalUnitName": "OU",
    "stateOrProvinceName": "ST",
    "streetAddress": "street",
    "surname": "SN",
    "userId": "UID",
}


@dataclass(frozen=True, slots=True)
class Subject:
    """The holder of a certificate. Each name is a pair of its kind and its value."""

    relative_names: tuple[tuple[tuple[str, str], ...], ...]
    alternative_names: tuple[tuple[str, str], ...]
    expires: float

    @classmethod
    def of(cls, certificate: dict[str, Any]) -> Self:
        """Read what `getpeercert` gives."""
        expires = ssl.cert_time_to_seconds(certificate["notAfter"])
        return cls(certificate["subject"], certificate.get("subjectAltName", ()), expires)

    @property
    def distinguished_name(self) -> str:
        """The name as map files have it, such as `/O=Example/CN=cm.example.org`."""
        return "".join(
            "/" + "+".join(f"{_SHORT_NAMES.get(kind, kind)}={_escaped(text)}" for kind, text in rdn)
            for rdn in self.relative_names
        )

    def is_host(self, host: str) -> bool:
        """Return whether an alternative name, or else the first common name, is this host's."""
        for kind, name in self.alternative_names:
            if kind == "DNS" and _covers(name, host):
                return True
            with suppress(ValueError):
                if kind == "IP Address" and ipaddress.ip_address(name) == ipaddress.ip_address(
                    host
                ):
                    return True
        names = (text for rdn in self.relative_names for kind, text in rdn if kind == "commonName")
        return next(names, "").lower() == host.lower()


def _escaped(text: str) -> str:
    """Return a value in a form that cannot pass for several, as OpenSSL 3 writes it."""
    data = re.sub(rb"[/+]", rb"\\\g<0>", to_bytes(text))
    return re.sub(rb"[^ -~]", lambda found: rb"\x%02X" % found[0][0], data).decode()


def _covers(pattern: str, host: str) -> bool:
    """Return whether a DNS name fits. A `*` at the end of a label stands for the rest of it."""
    patterns, labels = (name.lower().rstrip(".").split(".") for name in (pattern, host))
    return len(patterns) == len(labels) and all(
        label.startswith(wanted[:-1]) if wanted.endswith("*") else label == wanted
        for wanted, label in zip(patterns, labels, strict=True)
    )
