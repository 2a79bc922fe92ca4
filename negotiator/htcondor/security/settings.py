"""The SEC_*, AUTH_SSL_*, ALLOW_* and DENY_* knobs, read once into one frozen value."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Self

from negotiator.config.knobs import Knobs
from negotiator.htcondor.security.access import AccessEntry, AccessLists, Level
from negotiator.htcondor.security.certificates import Certificates
from negotiator.htcondor.security.identity_map import IdentityMap
from negotiator.htcondor.security.methods import Method
from negotiator.htcondor.security.tokens import Keyring


class Need(StrEnum):
    """How much one side wants authentication."""

    NEVER = "NEVER"
    OPTIONAL = "OPTIONAL"
    PREFERRED = "PREFERRED"
    REQUIRED = "REQUIRED"

    @classmethod
    def parse(cls, text: str) -> "Need | None":
        """Return the need that a setting names, or None if it names none.

        HTCondor goes by the first letter, and takes yes, true and false too.
        """
        letter = text[:1].upper().translate(str.maketrans("YTF", "RRN"))
        return next((need for need in cls if need[0] == letter), None)


def methods_in(text: str) -> list[Method]:
    """Return the methods of a list that we speak, in its order."""
    names = text.upper().replace(",", " ").split()
    plain = ("TOKEN" if name in ("IDTOKENS", "IDTOKEN", "TOKENS") else name for name in names)
    return [Method[name] for name in dict.fromkeys(plain) if name in Method.__members__]


def method_list(methods: list[Method]) -> str:
    """Return methods as the comma-separated list that a handshake carries."""
    return ",".join(str(method.name) for method in methods)


@dataclass(frozen=True, slots=True)
class Terms:
    """What the configuration asks of our connections, or of those that come for one level."""

    authentication: Need
    methods: list[Method]


@dataclass(frozen=True, slots=True)
class Security:
    """All the security settings: ours as a client, and for each level as a server."""

    client: Terms
    server: Mapping[Level, Terms]
    lists: AccessLists
    keyring: Keyring
    client_certificates: Certificates
    server_certificates: Certificates
    identities: IdentityMap
    uid_domain: str
    fs_folder: Path
    #: The id of the user whom FS takes root for. HTCondor 25 has it be the daemons' own.
    fs_root_as: int
    #: Whether to use the session that a schedd offers in its submitter ads.
    match_sessions: bool

    @classmethod
    def read(cls, knobs: Knobs) -> Self:
        """Read the settings, or raise for one that is malformed or unsafe to ignore."""
        return cls(
            client=_terms(knobs, Level.CLIENT),
            server={level: _terms(knobs, level) for level in Level},
            lists=AccessLists(
                allow={level: _entries(knobs, "ALLOW_{}", level) for level in Level},
                deny={level: _entries(knobs, "DENY_{}", level) for level in Level},
                no_dns_domain=(
                    knobs.text("DEFAULT_DOMAIN_NAME") if knobs.flag("NO_DNS", False) else None
                ),
            ),
            keyring=_keyring(knobs),
            client_certificates=Certificates.read(knobs, as_server=False),
            server_certificates=Certificates.read(knobs, as_server=True),
            identities=IdentityMap.read(knobs),
            uid_domain=knobs.text("UID_DOMAIN") or "",
            fs_folder=Path(knobs.text("FS_LOCAL_DIR") or "/tmp"),
            fs_root_as=os.geteuid() if knobs.flag("FS_ROOT_TO_CONDOR", False) else 0,
            match_sessions=knobs.flag("SEC_ENABLE_MATCH_PASSWORD_AUTHENTICATION", True),
        )


def _fallbacks(knobs: Knobs, level: str) -> Iterator[str]:
    yield level
    if level.startswith("ADVERTISE_"):
        yield from _fallbacks(knobs, Level.DAEMON)
    elif level == Level.DAEMON and knobs.flag("LEGACY_ALLOW_SEMANTICS", False):
        yield from _fallbacks(knobs, Level.WRITE)
    else:
        yield "DEFAULT"


def knob_for(knobs: Knobs, pattern: str, level: str) -> str:
    """Return the name of the most specific knob that is set, or else of the least specific."""
    names = [
        pattern.format(fallback) + suffix
        for fallback in _fallbacks(knobs, level)
        for suffix in ("_NEGOTIATOR", "")
    ]
    return next((name for name in names if knobs.text(name)), names[-1])


def _terms(knobs: Knobs, level: str) -> Terms:
    name = knob_for(knobs, "SEC_{}_AUTHENTICATION", level)
    text = knobs.text(name) or Need.PREFERRED
    need = Need.parse(text)
    if need is None:
        raise knobs.error(name, f"{text!r} is none of {', '.join(Need)}")
    name = knob_for(knobs, "SEC_{}_AUTHENTICATION_METHODS", level)
    methods = methods_in(knobs.text(name) or "")
    # On a machine without HTCondor's settings, this may be the only way to read a pool.
    unconfigured_client = level == Level.CLIENT and not knobs.is_set(name)
    return Terms(need, [*methods, Method.ANONYMOUS] if unconfigured_client else methods)


def _entries(knobs: Knobs, pattern: str, level: Level) -> tuple[AccessEntry, ...]:
    name = knob_for(knobs, pattern, level)
    words = knobs.words(name)
    if name.startswith("DENY") and any(word.startswith("+") for word in words):
        # An entry that matches nobody is safe in an ALLOW list, but here it would let someone in.
        raise knobs.error(name, "netgroups are not supported")
    return tuple(map(AccessEntry.parse, words))


def _own_tokens() -> Path | None:
    try:
        return Path.home() / ".condor/tokens.d"
    except RuntimeError:  # an account without a home
        return None


def _keyring(knobs: Knobs) -> Keyring:
    def path(name: str) -> Path | None:
        return Path(text) if (text := knobs.text(name)) else None

    folders = path("SEC_TOKEN_DIRECTORY") or _own_tokens(), path("SEC_TOKEN_SYSTEM_DIRECTORY")
    max_age = knobs.integer("SEC_TOKEN_MAX_AGE", -1, least=-1)
    revocations = map(knobs.expression, ("SEC_TOKEN_REVOCATION_EXPR", "SEC_TOKEN_BLACKLIST_EXPR"))
    return Keyring(
        trust_domain=knobs.text("TRUST_DOMAIN") or "",
        token_folders=tuple(filter(None, folders)),
        key_folder=path("SEC_PASSWORD_DIRECTORY"),
        pool_key_file=path("SEC_TOKEN_POOL_SIGNING_KEY_FILE"),
        max_age=None if max_age < 0 else max_age,
        revoked=next((node for node in revocations if node is not None), None),
        password_file=path("SEC_PASSWORD_FILE"),
    )
