"""PASSWORD, SSL and the map file, between our own client and server."""

import base64
import os
import pwd
import socket
import ssl
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import pytest

from negotiator.htcondor.security.access import Level
from negotiator.htcondor.security.settings import Security
from negotiator.htcondor.security.shared_secret import present_password, verify_password
from negotiator.htcondor.security.subjects import Subject
from negotiator.htcondor.security.tls import present_certificate, verify_certificate
from negotiator.htcondor.site import client_of
from negotiator.htcondor.wire.channel import Channel
from negotiator.htcondor.wire.codes import Code
from negotiator.htcondor.wire.errors import WireError
from tests.support.certificates import Authority, password_file, ssl_knobs
from tests.support.htcondor_peers import Peer

METHODS = "SEC_DEFAULT_AUTHENTICATION_METHODS"


class WhoAmI(Peer):
    def __init__(self, configuration):
        super().__init__(configuration, {Code.QUERY_SLOTS: Level.READ})

    def _attend(self, channel):
        channel.send(self.authenticator.admit(channel)[1].identity.user)


@pytest.fixture
def call(realm):
    """Return who a client is to a server, each with its own settings."""

    def call(client, server, alias="cm.example"):
        with closing(WhoAmI(realm.configuration(**server))) as peer:
            address = peer.address.with_parameter("alias", alias)
            with client_of(realm.configuration(**client)).open(
                address, Code.QUERY_SLOTS
            ) as channel:
                return channel.receive().string()

    return call


@pytest.fixture
def password(tmp_path):
    return lambda text: {METHODS: "PASSWORD", "SEC_PASSWORD_FILE": password_file(tmp_path, text)}


@pytest.fixture
def authority(tmp_path):
    return Authority(tmp_path)


@pytest.fixture
def map_file(tmp_path):
    path = tmp_path / "map"
    path.write_text(
        '# people\r\nSSL "^/O=Lab/CN=([a-z]+)$" \\1\r\n'
        'SSL "^/CN=cm$" condor@cm.example\r\nFS .* local@example\r\n'
    )
    return {"CERTIFICATE_MAPFILE": path}


@pytest.fixture
def server(authority, map_file):
    own = ssl_knobs("SERVER", authority, authority.issue("CN=cm", "cm.example"))
    return {METHODS: "SSL", **own, **map_file}


@pytest.fixture
def client(authority):
    return {METHODS: "SSL", **ssl_knobs("CLIENT", authority, authority.issue("CN=ann,O=Lab"))}


def test_the_pools_password_ends_at_its_first_nul(call, password):
    assert call(password(b"secret"), password(b"secret\0padding")) == "condor@password"


@pytest.mark.parametrize(("ours", "theirs"), [(b"guess", b"secret"), (b"x", b""), (b"", b"")])
def test_a_wrong_or_empty_password_is_refused(call, password, ours, theirs):
    with pytest.raises(WireError, match=r"cannot authenticate: .*password"):
        call(password(ours), password(theirs))


def test_a_certificate_is_mapped_and_one_that_the_map_lacks_is_not(call, client, server, authority):
    assert call(client, server) == "ann@example"
    # Its one name has the look of ann's two.
    stranger = client | ssl_knobs("CLIENT", authority, authority.issue("O=Lab/CN=ann"))
    assert call(stranger, server) == "ssl@unmapped"
    with pytest.raises(WireError, match="may not accept our certificate"):
        call(stranger, server | {"AUTH_SSL_REQUIRE_CLIENT_MAPPING": "true"})


def test_the_map_file_counts_for_fs_too(call, map_file):
    assert call({METHODS: "FS"}, {METHODS: "FS", **map_file}) == "local@example"


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can make a directory of root's")
def test_fs_takes_root_for_the_daemons_own_account_if_told_to(call, monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: pwd.getpwnam("daemon").pw_uid)
    fs = {METHODS: "FS"}
    assert call(fs, fs) == "root@example"
    assert call(fs, fs | {"FS_ROOT_TO_CONDOR": "true"}) == "daemon@example"


def test_allow_client_is_held_against_the_servers_mapped_name(call, client, server, map_file):
    strict = client | {"ALLOW_CLIENT": "condor@cm.example"}
    assert call(strict | map_file, server)
    with pytest.raises(WireError, match="forbid talking to ssl@unmapped"):
        call(strict, server)


def test_a_client_without_a_certificate_has_not_authenticated(call, server, authority):
    nobody = {METHODS: "SSL", **ssl_knobs("CLIENT", authority)}
    optional = server | {"SEC_READ_AUTHENTICATION": "OPTIONAL"}
    assert call(nobody, optional) == "unauthenticated@unmapped"
    with pytest.raises(WireError, match="permission denied"):
        call(nobody, server)
    with pytest.raises(WireError, match="may not accept our certificate"):
        call(nobody, optional | {"AUTH_SSL_REQUIRE_CLIENT_CERTIFICATE": "true"})


@pytest.mark.parametrize("side", ["CLIENT", "SERVER"])
@pytest.mark.parametrize("fault", ["expired", "forged", "truncated"])
def test_a_bad_certificate_is_refused_and_the_next_method_is_tried(
    call, client, server, authority, tmp_path, side, fault
):
    issuer = Authority(tmp_path) if fault == "forged" else authority
    bad = issuer.issue("CN=ann,O=Lab", "cm.example", days=-1 if fault == "expired" else 1)
    if fault == "truncated":
        bad.write_bytes(bad.read_bytes()[:300])
    knobs = client | server | ssl_knobs(side, authority, bad)
    with pytest.raises(WireError, match="cannot authenticate"):
        call(knobs, knobs)
    knobs[METHODS] = "SSL, IDTOKENS"
    assert call(knobs, knobs) == "condor@password"


def test_the_servers_certificate_must_be_that_of_the_host(call, client, server):
    with pytest.raises(WireError, match=r"not one for other\.example"):
        call(client, server, alias="other.example")
    assert call(client | {"SSL_SKIP_HOST_CHECK": "true"}, server, alias="other.example")


def test_known_hosts_vouches_for_one_hosts_certificate(call, server, tmp_path):
    pem = server["AUTH_SSL_SERVER_CERTFILE"].read_text().partition("-----BEGIN PRIVATE")[0]
    encoded = base64.b64encode(ssl.PEM_cert_to_DER_cert(pem)).decode()
    server |= {"SEC_READ_AUTHENTICATION": "OPTIONAL"}
    client = {METHODS: "SSL", "AUTH_SSL_CLIENT_USE_DEFAULT_CAS": "false"}
    (tmp_path / "known_hosts").write_text(f"cm.example SSL {encoded}\n")
    assert call(client, server)
    for first in ("!cm.example", "other.example"):
        (tmp_path / "known_hosts").write_text(f"{first} SSL {encoded}\n")
        with pytest.raises(WireError, match="not trusted"):
            call(client, server)


def test_a_renewed_certificate_counts_without_a_reconfig(call, client, server, authority):
    assert call(client, server) == "ann@example"
    authority.issue("CN=bob,O=Lab").replace(client["AUTH_SSL_CLIENT_CERTFILE"])
    assert call(client, server) == "bob@example"


@pytest.mark.parametrize(
    ("host", "fits"),
    [
        *((host, True) for host in ("A.pool.org", "node7.x.org", "cm.org", "fd00::1")),
        *((host, False) for host in ("a.b.pool.org", "pool.org", "cm.org.evil", "no.x.org", "")),
    ],
)
def test_host_names(host, fits):
    others = ("DNS", "*.pool.org"), ("DNS", "node*.x.org"), ("IP Address", "FD00:0:0:0:0:0:0:1")
    assert Subject(((("commonName", "CM.org"),),), others, 0).is_host(host) is fits


class Wire:
    """One end of a connection, which notes what is sent and may stop after `limit` bytes."""

    def __init__(self, end, limit):
        self._end, self._limit, self.sent = end, limit, b""

    def __getattr__(self, name):
        return getattr(self._end, name)

    def sendall(self, data):
        self._end.sendall(data[: self._limit - len(self.sent)])
        self.sent += data
        if len(self.sent) >= self._limit:
            raise BrokenPipeError


def exchange(present, verify, limit=2**20):
    """Run both halves of a method. Return the server's result, and the bytes sent to it."""
    ours, theirs = socket.socketpair()
    wire = Wire(ours, limit)

    def run_client():
        with Channel(wire, 20) as channel, suppress(WireError):
            present(channel)

    with ThreadPoolExecutor() as threads:
        threads.submit(run_client)
        with Channel(theirs, 20) as channel:
            identity = verify(channel)
    return identity, wire.sent


@pytest.fixture(params=["PASSWORD", "SSL"])
def halves(request, realm, client, server):
    if request.param == "PASSWORD":
        return (
            lambda channel: present_password(channel, b"secret", "condor@password"),
            lambda channel: verify_password(channel, b"secret", "example"),
        )
    security = Security.read(realm.configuration(**client | server).knobs)
    return (
        lambda channel: present_certificate(channel, security.client_certificates, "cm.example"),
        lambda channel: verify_certificate(
            channel, security.server_certificates, security.identities
        ),
    )


def test_a_handshake_that_is_cut_short_or_replayed_proves_nothing(halves):
    present, verify = halves
    identity, recording = exchange(present, verify)
    assert identity.method
    for limit in range(1, len(recording) - 8, 97):
        with pytest.raises(WireError):
            exchange(present, verify, limit)

    def replay(channel):
        channel.socket.sendall(recording)
        while True:
            channel.receive()

    with pytest.raises(WireError, match=r"password is not ours|SSL failed"):
        exchange(replay, verify)


def test_a_client_cannot_end_ssl_by_saying_that_it_is_done(realm, server):
    security = Security.read(realm.configuration(**server).knobs)

    def bluff(channel):
        channel.send(0)
        while channel.receive():
            channel.send(4, b"")

    with pytest.raises(WireError, match="does not come to an end"):
        exchange(
            bluff,
            lambda channel: verify_certificate(
                channel, security.server_certificates, security.identities
            ),
        )


def test_the_password_proves_only_the_pools_own_names():
    def as_user(name):
        return exchange(
            lambda channel: present_password(channel, b"secret", name),
            lambda channel: verify_password(channel, b"secret", "example"),
        )[0].user

    assert as_user("condor_pool@elsewhere") == "condor_pool@example"
    with pytest.raises(WireError, match="does not prove the name"):
        as_user("admin@example")


def test_we_authenticate_where_both_sides_only_may_as_23_has_no_key_otherwise(call, password):
    optional = password(b"secret") | {
        f"SEC_{each}_AUTHENTICATION": "OPTIONAL" for each in ("CLIENT", "READ")
    }
    assert call(optional, optional) == "condor@password"
