"""What a pool's security settings rely on, and our daemon lacks."""

import re
from collections.abc import Iterator, Sequence

from negotiator.config.knobs import Knobs
from negotiator.expr import ClassAd
from negotiator.htcondor.security.access import Level
from negotiator.htcondor.security.methods import AuthenticationError, Method
from negotiator.htcondor.security.settings import Need, Security, Terms, knob_for
from negotiator.model.ads import string
from negotiator.model.text import some_of

#: The methods of authentication that HTCondor has and we do not.
_UNSPOKEN = re.compile(r"\b(KERBEROS|SCITOKENS?|MUNGE|CLAIMTOBE|FS_REMOTE|GSI)\b")
_SERVED_METHODS = re.compile(r"SEC_(?!CLIENT_)\w+_AUTHENTICATION_METHODS(_NEGOTIATOR)?")
_CIPHERS = re.compile(r"SEC_\w+_CRYPTO_METHODS(_NEGOTIATOR)?")
_SERVED_LEVELS = (Level.READ, Level.DAEMON, Level.ADMINISTRATOR)


def lacking_security(knobs: Knobs) -> Iterator[str]:
    """Name the settings under which the daemon would shut out some peer that gets in today."""
    security = Security.read(knobs)
    for level in (*_SERVED_LEVELS, Level.CLIENT):
        terms = security.client if level is Level.CLIENT else security.server[level]
        if terms.authentication is Need.REQUIRED and not _proofs(terms, level):
            yield f"the methods for {level} include none of IDTOKENS, PASSWORD, SSL and FS"
    for name in knobs.names("SEC_"):
        if _CIPHERS.fullmatch(name.upper()) and "AES" not in (knobs.text(name) or "AES").upper():
            yield f"{name} lacks AES, the only cipher that we speak"
    for name in dict.fromkeys(knob_for(knobs, "ALLOW_{}", level) for level in Level):
        if netgroups := [word for word in knobs.words(name) if word.startswith("+")]:
            yield f"{name} has {some_of(netgroups, 3)}, and a netgroup admits nobody here"
    if knob := _setting_that_skips_the_handshake(knobs):
        yield f"with {knob} = {knobs.text(knob)}, tools skip the security handshake, which we need"


def _setting_that_skips_the_handshake(knobs: Knobs) -> str | None:
    """A client that only may negotiate does so if it prefers anything that takes negotiation."""

    def need(feature: str) -> Need:
        text = knobs.text(knob_for(knobs, f"SEC_{{}}_{feature}", Level.CLIENT))
        return Need.parse(text or Need.PREFERRED) or Need.PREFERRED

    features = {need(each) for each in ("NEGOTIATION", "AUTHENTICATION", "ENCRYPTION", "INTEGRITY")}
    skips = need("NEGOTIATION") is Need.NEVER or features <= {Need.NEVER, Need.OPTIONAL}
    return knob_for(knobs, "SEC_{}_NEGOTIATION", Level.CLIENT) if skips else None


def lacking_credentials(security: Security) -> Iterator[str]:
    """Name what keeps this process from serving the methods that its clients must use."""
    missing = {}
    if not security.keyring.key_names():
        missing[Method.TOKEN] = "IDTOKENS has no signing key"
    if not security.keyring.password():
        missing[Method.PASSWORD] = "PASSWORD has no SEC_PASSWORD_FILE"
    if not security.server_certificates.own():
        missing[Method.SSL] = "SSL has no AUTH_SSL_SERVER_CERTFILE with its key"
    elif any(Method.SSL in terms.methods for terms in security.server.values()):
        try:
            security.server_certificates.context()
        except AuthenticationError as error:
            yield error.cause
    for level in _SERVED_LEVELS:
        terms = security.server[level]
        methods = _proofs(terms, level)
        if terms.authentication is Need.REQUIRED and methods and missing.keys() >= set(methods):
            causes = ", and ".join(missing[method] for method in methods)
            yield f"no client could authenticate for {level}: {causes}"


def _proofs(terms: Terms, level: Level) -> list[Method]:
    """Return the methods by which a peer can get this level."""
    return [each for each in terms.methods if level is Level.READ or each is not Method.ANONYMOUS]


def unspoken_methods(knobs: Knobs) -> Iterator[str]:
    """Name the methods that the site itself lists for its daemons' clients, and that we lack."""
    built_in = knobs.macros.expand(
        knobs.macros.defaults.get("sec_default_authentication_methods") or ""
    )
    for name in filter(_SERVED_METHODS.fullmatch, map(str.upper, knobs.names("SEC_"))):
        chosen = (knobs.text(name) or "").replace(built_in, "").upper()
        if found := _UNSPOKEN.findall(chosen):
            yield (
                f"{name} lists {', '.join(found)}, which we do not speak, and some client may have"
                f" nothing else; {_remedy(name)}"
            )


def unspoken_by_schedds(knobs: Knobs, schedds: Sequence[ClassAd]) -> Iterator[str]:
    """Name the schedds that reach the collector by a method that only their negotiator has now."""
    name = knob_for(knobs, "SEC_{}_AUTHENTICATION_METHODS", Level.DAEMON)
    for method in _UNSPOKEN.findall((knobs.text(name) or "").upper()):
        users = [
            string(ad, "name") for ad in schedds if string(ad, "authenticationmethod") == method
        ]
        if users:
            yield (
                f"the collector admitted schedd {some_of(users, 3)} by {method}, which we do not"
                f" speak; {_remedy(name)}"
            )


def _remedy(name: str) -> str:
    return f"set NEGOTIATOR.{name} without it, and see that none is refused"
