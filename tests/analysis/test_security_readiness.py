"""The security settings that stand in the way of a switch, and those that only look as if."""

import pytest

from negotiator.analysis.security_readiness import (
    lacking_credentials,
    lacking_security,
    unspoken_by_schedds,
    unspoken_methods,
)
from negotiator.config.load import read_knobs
from negotiator.expr import ClassAd
from negotiator.htcondor.security.settings import Security
from tests.support.certificates import Authority, ssl_knobs

METHODS = "SEC_DEFAULT_AUTHENTICATION_METHODS"
OPTIONAL = {
    f"SEC_DEFAULT_{each}": "OPTIONAL" for each in ("AUTHENTICATION", "ENCRYPTION", "INTEGRITY")
}


def knobs(settings):
    texts = {name: str(value) for name, value in settings.items()}
    return read_knobs(None, environ={}, overrides=texts)[0]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({}, None),
        (OPTIONAL, None),
        ({"SEC_CLIENT_NEGOTIATION": "OPTIONAL", "SEC_DEFAULT_AUTHENTICATION": "REQUIRED"}, None),
        ({"SEC_CLIENT_NEGOTIATION": "OPTIONAL", **OPTIONAL}, "skip the security handshake"),
        ({"SEC_DEFAULT_NEGOTIATION": "NEVER"}, "SEC_DEFAULT_NEGOTIATION = NEVER"),
        ({"ALLOW_ADMINISTRATOR": "condor@*, +admins"}, "ALLOW_ADMINISTRATOR has +admins"),
    ],
)
def test_what_would_shut_a_client_out_is_named(settings, words):
    found = list(lacking_security(knobs(settings)))
    assert [words in each for each in found] == ([True] if words else [])


@pytest.mark.parametrize(
    ("methods", "is_named"),
    [("$(OURS)", True), (f"$({METHODS}), PASSWORD", False), (f"$({METHODS}), MUNGE", True)],
)
def test_a_method_counts_if_the_site_chose_it_however_it_is_spelt(methods, is_named):
    found = list(unspoken_methods(knobs({"OURS": "FS, KERBEROS", METHODS: methods})))
    assert len(found) == is_named


def test_a_schedd_that_uses_a_default_method_which_we_lack_is_named():
    ads = [
        ClassAd({"Name": each.lower(), "AuthenticationMethod": each})
        for each in ("SSL", "KERBEROS")
    ]
    [finding] = unspoken_by_schedds(knobs({}), ads)
    assert "schedd kerberos by KERBEROS" in finding
    assert not list(unspoken_by_schedds(knobs({METHODS: "FS, SSL"}), ads))


def test_ssl_counts_only_with_a_certificate_that_can_be_loaded(tmp_path):
    def lacking(**settings):
        required = {"SEC_DAEMON_AUTHENTICATION": "REQUIRED", METHODS: "KERBEROS, SSL"}
        return list(lacking_credentials(Security.read(knobs(required | settings))))

    authority, garbled = Authority(tmp_path), tmp_path / "garbled"
    own = ssl_knobs("SERVER", authority, authority.issue("CN=cm", "cm.example"))
    garbled.write_text("no key")
    assert lacking(**own) == []
    missing = lacking(**own | {"AUTH_SSL_SERVER_CERTFILE": tmp_path / "gone"})
    assert any("for DAEMON: SSL has no AUTH_SSL_SERVER_CERTFILE" in each for each in missing)
    assert "SSL cannot use" in lacking(**own | {"AUTH_SSL_SERVER_KEYFILE": garbled})[0]
