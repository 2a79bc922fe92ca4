import socket

import pytest

from negotiator.config.load import read_knobs
from negotiator.errors import NegotiatorError
from negotiator.htcondor.security.access import Level, Peer
from negotiator.htcondor.security.settings import Security

NAMES = {
    "10.1.2.3": "node.good.example",
    "10.9.9.9": "node.good.example",
    "10.7.7.7": "192.168.liar.example",
}
ADDRESSES = {"node.good.example": "10.1.2.3", "192.168.liar.example": "10.7.7.7"}


@pytest.fixture(autouse=True)
def name_server(monkeypatch):
    def look_up(table, key):
        if key not in table:
            raise socket.gaierror
        return table[key]

    monkeypatch.setattr(socket, "gethostbyaddr", lambda ip: (look_up(NAMES, ip), [], [ip]))
    monkeypatch.setattr(
        socket, "getaddrinfo", lambda name, *_, **__: [(0, 0, 0, "", (look_up(ADDRESSES, name), 0))]
    )


def grants(level, user="ann@example", ip="10.1.2.3", **settings):
    knobs, _ = read_knobs(
        None, environ={}, overrides={"NETWORK_HOSTNAME": "cm.example", **settings}
    )
    return Security.read(knobs).lists.grant(level, Peer(user, ip))


@pytest.mark.parametrize(
    ("entry", "covers"),
    [
        ("*", True),
        ("*/*", True),
        ("ANN@Example", True),
        ("ann@*", True),
        ("bob@*", False),
        ("an.@example", False),
        ("*@example/10.1.2.3", True),
        ("*@example/10.1.2.4", False),
        ("10.1.*", True),
        ("10.1.0.0/16", True),
        ("10.2.0.0/255.255.0.0", False),
        ("ann@example/10.1.0.0/255.255.0.0", True),
        ("*.good.example", True),
        ("node.good.example", True),
        ("bob@example/*.good.example", False),
        ("ann", False),
        ("+admins", False),
        ("fe80::/10", False),
    ],
)
def test_an_entry_covers_ann_at_her_node(entry, covers):
    assert grants(Level.ADMINISTRATOR, ALLOW_ADMINISTRATOR=f"nobody@here, {entry}") is covers


def test_a_name_counts_only_if_it_leads_back_and_never_as_an_address():
    assert not grants(Level.READ, ip="10.9.9.9", ALLOW_READ="*.good.example")
    assert not grants(Level.READ, ip="10.7.7.7", ALLOW_READ="192.168.*")


@pytest.mark.parametrize(
    ("level", "settings", "granted"),
    [
        (Level.READ, {}, False),
        (Level.READ, {"ALLOW_ADMINISTRATOR": "ann@*"}, True),
        (Level.WRITE, {"ALLOW_DAEMON": "ann@*"}, True),
        (Level.WRITE, {"ALLOW_NEGOTIATOR": "ann@*"}, False),
        (Level.ADMINISTRATOR, {"ALLOW_WRITE": "*"}, False),
        (Level.WRITE, {"ALLOW_ADMINISTRATOR": "*", "DENY_WRITE": "10.1.*"}, False),
        (Level.ADVERTISE_SCHEDD, {"ALLOW_DAEMON": "*"}, True),
        (Level.DAEMON, {"ALLOW_WRITE": "*"}, False),
        (Level.DAEMON, {"ALLOW_WRITE": "*", "LEGACY_ALLOW_SEMANTICS": "true"}, True),
        (Level.WRITE, {"ALLOW_WRITE": "*", "ALLOW_WRITE_NEGOTIATOR": "bob@*"}, False),
    ],
)
def test_levels_imply_and_fall_back_as_in_htcondor(level, settings, granted):
    assert grants(level, **settings) is granted


def test_being_fit_to_call_gives_a_daemon_no_other_level():
    assert grants(Level.CLIENT)
    assert not grants(Level.READ, ALLOW_CLIENT="*")


def test_without_dns_a_host_is_named_after_its_address():
    settings = {"NO_DNS": "true", "DEFAULT_DOMAIN_NAME": "lab"}
    assert not grants(Level.CLIENT, DENY_CLIENT="10-1-2-3.lab", **settings)
    assert grants(Level.CLIENT, DENY_CLIENT="*.good.example", **settings)


def test_a_deny_list_that_we_could_not_enforce_is_refused():
    with pytest.raises(NegotiatorError, match="DENY_WRITE: netgroups are not supported"):
        grants(Level.READ, DENY_WRITE="+students")


@pytest.mark.parametrize("entry", ["{:local_ips:}", "ann@example/{:LOCAL_IPS:}"])
def test_local_ips_are_the_addresses_of_this_machine(entry):
    assert grants(Level.ADMINISTRATOR, ip="127.0.0.1", ALLOW_ADMINISTRATOR=entry)
    assert not grants(Level.ADMINISTRATOR, ip="192.0.2.77", ALLOW_ADMINISTRATOR=entry)
    assert not grants(Level.READ, ip="127.0.0.1", ALLOW_READ="*", DENY_READ=entry)
