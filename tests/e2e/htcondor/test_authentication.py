"""Pools whose daemons and tools have only PASSWORD, or only SSL, to know each other by."""

import tempfile
from pathlib import Path

import pytest

from tests.e2e.htcondor.real_pool import NEGOTIATOR, OURS, real_pool
from tests.support.certificates import Authority, password_file, ssl_knobs

pytestmark = pytest.mark.pool

#: Letters that OpenSSL escapes are in it, so the map file holds us to OpenSSL's spelling.
SUBJECT = "CN=host/pool.example,O=Universität,DC=org"
MAP = r'SSL "^/DC=org/O=Universit.xC3.xA4t/CN=host./pool\.example$" condor@password'


@pytest.fixture
def folder():
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o755)
        yield Path(name)


def only(method, knobs):
    """Return settings under which no session is handed down, and only users may use FS."""
    levels = ("DEFAULT", "READ", "DAEMON", "NEGOTIATOR", "ADMINISTRATOR", "CLIENT")
    knobs = {
        **{f"SEC_{level}_AUTHENTICATION_METHODS": method for level in levels},
        **{f"ALLOW_{level}": "condor@password" for level in levels[2:5]},
        "ALLOW_WRITE": "condor@password, bin@example",
        "SEC_WRITE_AUTHENTICATION_METHODS": f"{method}, FS",
        "SUBMIT.SEC_CLIENT_AUTHENTICATION_METHODS": "FS",
        "SCHEDD.SEC_READ_AUTHENTICATION_METHODS": f"{method}, FS",
        "SEC_USE_FAMILY_SESSION": "false",
        "SEC_ENABLE_MATCH_PASSWORD_AUTHENTICATION": "false",
        "NEGOTIATOR.ALLOW_CLIENT": "condor@password",
        "COLLECTOR_HOST": "127.0.0.1:9618?alias=pool.example",
        "NEGOTIATOR_INTERVAL": "60",
        **knobs,
    }
    return OURS + "".join(f"{name} = {value}\n" for name, value in knobs.items())


def works_both_ways(pool, method, wrong):
    assert pool.until(pool.negotiator)["AuthenticationMethod"] == method
    pool.until(lambda: pool.run("condor_status", "-af", "Name"))
    pool.submit("ann", 1)
    # Long before the interval has passed, so the schedd's call for a cycle has been admitted.
    pool.until(pool.running, {"ann": 1})
    pool.run("condor_userprio", "-setfactor", "ann@example", 5)
    assert "slot1" in pool.run(NEGOTIATOR, "status", "--pool", "127.0.0.1")

    address = pool.negotiator()["MyAddress"]
    ping = ("condor_ping", "-address", address, "-type", "negotiator", "ADMINISTRATOR")
    assert "condor@password" in pool.run(*ping)
    for knobs in wrong:
        settings = (f"_CONDOR_{name}={value}" for name, value in knobs.items())
        refused = pool.attempt("env", *settings, *ping)
        assert "succeeded" not in refused.output
        assert "failed" in refused.output + refused.errors
    accounts = pool.accounts("condor_userprio", "-negotiator")
    assert accounts["ann@example"]["PriorityFactor"] == 5


def test_password(folder):
    ours, other = (password_file(folder, text) for text in (b"s3cret", b"guess"))
    with real_pool(only("PASSWORD", {"SEC_PASSWORD_FILE": ours})) as pool:
        works_both_ways(pool, "PASSWORD", [{"SEC_PASSWORD_FILE": other}])


def test_ssl_with_a_map_file(folder):
    authority = Authority(folder)
    host = authority.issue(SUBJECT, "pool.example", "127.0.0.1")
    (folder / "map").write_text(MAP + "\n")
    knobs = ssl_knobs("CLIENT", authority, host) | ssl_knobs("SERVER", authority, host)
    wrong = [
        authority.issue("CN=stranger"),
        authority.issue(SUBJECT, days=-1),
        Authority(folder).issue(SUBJECT),
        folder / "none",
    ]
    with real_pool(only("SSL", knobs | {"CERTIFICATE_MAPFILE": folder / "map"})) as pool:
        works_both_ways(pool, "SSL", [ssl_knobs("CLIENT", authority, each) for each in wrong])


def test_a_pool_that_goes_by_hosts_alone():
    features = ("AUTHENTICATION", "ENCRYPTION", "INTEGRITY")
    knobs = {
        f"SEC_{level}_{each}": "OPTIONAL" for level in ("DEFAULT", "CLIENT") for each in features
    }
    levels = ("READ", "WRITE", "DAEMON", "NEGOTIATOR", "ADMINISTRATOR")
    knobs |= {f"ALLOW_{level}": "*/{:local_ips:}" for level in levels}
    knobs["SEC_USE_FAMILY_SESSION"] = "false"
    with real_pool(OURS + "".join(f"{name} = {text}\n" for name, text in knobs.items())) as pool:
        pool.submit("ann", 1)
        pool.until(pool.running, {"ann": 1})
        pool.run("condor_userprio", "-setfactor", "ann@example", 5)
        assert pool.accounts("condor_userprio", "-negotiator")["ann@example"]["PriorityFactor"] == 5
        assert "is safe" in pool.run(NEGOTIATOR, "config", "check", "--pool", "127.0.0.1")
