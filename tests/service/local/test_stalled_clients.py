"""Clients that idle, stall, drip, wait or never read, over the control socket and over HTTP."""

import fcntl
import json
import os
import socket
import struct
import termios
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import pytest

from negotiator.errors import NegotiatorError
from negotiator.pools.local.identity import acting_as
from negotiator.service.local import connections, control
from negotiator.service.local.client import Client
from negotiator.service.local.handlers import administration
from negotiator.service.local.messages import encode
from negotiator.service.local.selection import EVERY_JOB
from negotiator.service.web import server as web_server
from negotiator.service.web.tcp_peers import peer_of
from tests.service.local.test_access import needs_root, raw_connection, submit
from tests.service.web.test_live import fetch
from tests.support.local_pools import PATIENCE, eventually
from tests.support.web_fixtures import port  # noqa: F401

MIB = 2**20
WAIT = {"selection": EVERY_JOB.to_json(), "timeout": None, "count": None, "log": None}


def request(name, **arguments):
    return encode({"call": name, "arguments": arguments})


@pytest.fixture
def connect(pool, monkeypatch):
    """Connects as the given user id, with something to send, and closes at the end."""
    credentials, as_user, unpacked = control._CREDENTIALS, [], []

    class Credentials:
        size = credentials.size

        def unpack(self, packed):
            fields = (0, as_user.pop(), 0) if as_user else credentials.unpack(packed)
            unpacked.append(fields)
            return fields

    def connect(sent=b"", uid=54321):
        eventually(lambda: unpacked)  # The pool's own client comes first.
        as_user.append(uid)
        connection = stack.enter_context(raw_connection(pool))
        connection.settimeout(PATIENCE)
        eventually(lambda: not as_user)
        with suppress(OSError):
            connection.sendall(sent)
        return connection

    monkeypatch.setattr(control, "_CREDENTIALS", Credentials())
    with ExitStack() as stack:
        yield connect


@pytest.fixture
def small_limit(monkeypatch):
    monkeypatch.setattr(connections, "MAX_BUFFERED_BYTES", MIB)
    monkeypatch.setattr(connections, "MAX_STALL_SECONDS", 0.02)
    monkeypatch.setattr(connections, "_LOOK_SECONDS", 0.01)


@pytest.fixture
def memory():
    """Gives the bytes that Python holds, and the most that it has held, since `start`."""
    yield tracemalloc
    tracemalloc.stop()


def reply_on(connection):
    with connection.makefile("rb") as replies:
        return json.loads(replies.readline())


def unread_bytes(connection):
    return struct.unpack("i", fcntl.ioctl(connection, termios.FIONREAD, bytes(4)))[0]


def test_clients_that_idle_or_wait_have_no_threads(pool, connect):
    pool.start("START = false")
    submit(pool.client, Cmd="/bin/true", AttachedToClient=True)
    threads, watchers = threading.active_count(), pool.service.pool.queue.watchers
    before = len(watchers)
    waiting = [connect(request("wait", **WAIT)) for _ in range(40)]
    for _ in range(40):
        connect()
        connect(b'{"call": "in')
        connect(request("attach", cluster=1, started=False), uid=os.geteuid())
    eventually(lambda: len(watchers) == before + 40)

    assert threading.active_count() <= threads + 4 * connections.MAX_THREADS_PER_USER
    waiting.pop().close()
    eventually(lambda: len(watchers) == before + 39)
    pool.run("rm", 1)
    assert [reply_on(each) for each in waiting] == [{"result": True}] * 39


def test_a_user_whose_requests_are_all_stuck_holds_up_nobody_else(pool, connect, monkeypatch):
    pool.start()
    stuck, released = [], threading.Event()
    monkeypatch.setattr(
        administration, "read_configuration", lambda *_: stuck.append(1) or released.wait() / 0
    )
    try:
        for _ in range(12):
            connect(request("next_configuration"), uid=os.geteuid())
        eventually(lambda: len(stuck) == connections.MAX_THREADS_PER_USER)
        assert "result" in reply_on(connect(request("info")))
        assert len(stuck) == connections.MAX_THREADS_PER_USER
    finally:
        released.set()


def test_half_sent_requests_take_no_more_than_the_limit(pool, connect, small_limit, memory):
    pool.start()
    half = b" " * (4 * MIB)
    memory.start()
    stalled = [connect(half) for _ in range(12)]

    assert memory.get_traced_memory()[1] < 8 * MIB
    assert "stalled, and your clients together pass the limit" in reply_on(stalled[0])["error"]
    stalled[-1].sendall(request("info"))
    assert "result" in reply_on(stalled[-1])


def test_a_client_that_drips_is_dropped_once_it_is_in_the_way(pool, connect, small_limit):
    pool.start()
    dripping, next_one = connect(b" " * (2 * MIB)), connect()
    assert "result" in reply_on(connect(request("info"), uid=54322))
    dripping.sendall(b" ")
    next_one.sendall(request("info"))
    with pytest.raises(ConnectionError):
        eventually(lambda: dripping.sendall(b" "))
    assert "result" in reply_on(next_one)


def test_unread_replies_take_no_more_than_the_limit(pool, connect, small_limit, memory):
    pool.start("START = false")
    submit(pool.client, Cmd="/bin/true", Padding="x" * MIB)
    pool.run("reschedule")
    memory.start()
    deaf = [connect(request("jobs", selection=EVERY_JOB.to_json())) for _ in range(40)]
    eventually(lambda: all(map(unread_bytes, deaf)))

    assert memory.get_traced_memory()[1] < 20 * MIB
    assert len(pool.client.jobs()) == 1


def test_large_messages_that_pass_the_limit_together_take_turns(pool, monkeypatch):
    monkeypatch.setattr(connections, "MAX_BUFFERED_BYTES", MIB // 4)
    monkeypatch.setattr(connections, "MAX_STALL_SECONDS", PATIENCE)
    pool.start("START = false")

    def submit_and_list(_):
        with Client.connect() as client:
            submit(client, Cmd="/bin/true", Padding="x" * MIB)
            return len(client.jobs())

    with ThreadPoolExecutor(8) as threads:
        assert max(threads.map(submit_and_list, range(8))) == 8


def test_requests_may_follow_each_other_unanswered(pool, connect):
    pool.start()
    connection = connect(request("new_cluster") * 3)
    connection.shutdown(socket.SHUT_WR)
    with connection.makefile("rb") as replies:
        assert [json.loads(line)["result"] for line in replies] == [1, 2, 3]


def test_a_client_that_waits_does_not_keep_its_request(pool, connect, memory):
    pool.start("START = false").sleepers(1)
    pool.run("reschedule")
    watchers = pool.service.pool.queue.watchers
    before, padded = len(watchers), request("wait", **WAIT | {"selection": [[1], [], ["x" * MIB]]})
    memory.start()
    for _ in range(20):
        connect(padded)
    eventually(lambda: len(watchers) == before + 20)
    eventually(lambda: memory.get_traced_memory()[0] < 2 * MIB)


def test_what_waits_and_reserved_ids_keep_has_a_limit(pool, connect, monkeypatch):
    monkeypatch.setattr(control, "MAX_KEPT_BYTES", 5000)
    pool.start("START = false").sleepers(500)
    watchers = pool.service.pool.queue.watchers
    before, first = len(watchers), connect(request("wait", **WAIT))
    eventually(lambda: len(watchers) > before)
    assert "result" in reply_on(connect(request("info")))
    for refused in (request("wait", **WAIT), request("new_cluster")):
        assert "other commands that wait or submit" in reply_on(connect(refused))["error"]
    pool.run("rm", 1)
    assert reply_on(first) == {"result": True}

    for _ in range(10):
        pool.client.new_cluster()
    with Client.connect() as second, pytest.raises(NegotiatorError, match="pass the limit"):
        second.new_cluster()


def test_waits_that_are_refused_keep_nothing(pool, connect, monkeypatch):
    monkeypatch.setattr(control, "MAX_KEPT_BYTES", 5000)
    pool.start("START = false").sleepers(500)
    watchers, most = pool.service.pool.queue.watchers, []
    before = len(watchers)
    monkeypatch.setattr(pool.service.pool.queue, "get", lambda job: most.append(len(watchers)) or 1)
    with pool.service.pool.lock:
        waiting = [connect(request("wait", **WAIT)) for _ in range(30)]
    eventually(lambda: sum(bool(unread_bytes(each)) for each in waiting) == 29)
    assert max(most) <= before + 1 + connections.MAX_THREADS_PER_USER


def test_a_silent_client_is_dropped(pool, connect, monkeypatch):
    pool.start()
    monkeypatch.setattr(connections, "MAX_CLIENT_SILENCE", 0.05)
    assert connect(b"{").recv(1) == b""


def test_one_user_cannot_have_all_the_files_that_the_service_may_open(pool, connect, monkeypatch):
    pool.start()
    monkeypatch.setattr(control.resource, "getrlimit", lambda kind: (12, 12))
    held = [connect() for _ in range(4)]
    assert "limit of 3 clients" in reply_on(held[-1])["error"]
    assert "result" in reply_on(connect(request("info"), uid=54322))


@pytest.mark.parametrize("peers", [1, 20])
def test_web_clients_that_stall_push_out_only_their_own(pool, port, peers, monkeypatch):  # noqa: F811
    monkeypatch.setattr(web_server, "peer_of", lambda client: client.getpeername()[0])
    monkeypatch.setattr(web_server, "MAX_TRANSFER_SECONDS", PATIENCE)
    pool.start(f"NEGOTIATOR_HTTP_ADDRESS = {port}")
    threads = threading.active_count()
    with ExitStack() as stack:

        def half_sent(source):
            client = socket.create_connection(("127.0.0.1", port), PATIENCE, (source, 0))
            client.sendall(b"GET /healthz HTTP/1.0\r\n")
            return stack.enter_context(client)

        slow = half_sent("127.0.0.1")
        crowd = [half_sent(f"127.0.1.{1 + each % peers}") for each in range(200)]
        assert fetch(port, "/metrics")[0] == 200
        assert threading.active_count() <= threads + 2
        with suppress(ConnectionResetError):
            assert crowd[0].recv(1) == b""
        slow.sendall(b"\r\n")
        assert slow.recv(100).startswith(b"HTTP/1.0 200")


def test_a_web_request_has_a_limit_in_size_and_in_time(pool, port, monkeypatch):  # noqa: F811
    pool.start(f"NEGOTIATOR_HTTP_ADDRESS = {port}")
    with socket.create_connection(("127.0.0.1", port), PATIENCE) as client:
        client.sendall(b"x" * web_server.MAX_REQUEST_BYTES)
        assert client.recv(100).startswith(b"HTTP/1.0 431")
    monkeypatch.setattr(web_server, "MAX_TRANSFER_SECONDS", 0.2)
    with socket.create_connection(("127.0.0.1", port)) as client, pytest.raises(ConnectionError):
        eventually(lambda: client.sendall(b"x"))


@pytest.mark.parametrize("uid", [os.geteuid(), pytest.param(65534, marks=needs_root)])
def test_a_web_client_on_this_machine_is_known_by_its_user_from_any_address(uid):
    with socket.create_server(("127.0.0.1", 0)) as server:
        with acting_as(uid, 65534):
            client = socket.create_connection(server.getsockname(), PATIENCE, ("127.3.2.1", 0))
        with client, server.accept()[0] as accepted:
            assert peer_of(accepted) == uid
