"""Who may do what, and clients that misbehave."""

import json
import os
import pwd
import socket
from contextlib import ExitStack
from unittest.mock import Mock

import pytest

from negotiator.errors import NegotiatorError
from negotiator.model.jobs import JobStatus
from negotiator.pools.local import threads
from negotiator.pools.local.admission import Caller
from negotiator.pools.local.identity import acting_as
from negotiator.service.local import control
from negotiator.service.local.client import Client
from negotiator.service.local.selection import Selection
from negotiator.submit.submission import Cluster, literal

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as other users")


def connect_as(name):
    user = pwd.getpwnam(name)
    with acting_as(user.pw_uid, user.pw_gid):
        return Client.connect()


def submit(client, **values):
    ad = {name: literal(value) for name, value in values.items()} | {"Requirements": "true"}
    client.submit([Cluster(client.new_cluster(), ad, [{}])])


def raw_connection(pool):
    connection = socket.socket(socket.AF_UNIX)
    connection.connect(str(pool.home.socket))
    return connection


def test_a_stranger_may_look_but_not_touch_or_read_an_environment(pool, monkeypatch):
    pool.start("START = false")
    pool.sleepers(2, 'environment = "TOKEN=secret$(Process)"')
    pool.run("rm", "1.1")
    assert "secret0" in pool.run("q", "-l").stdout
    monkeypatch.setattr(control, "Caller", lambda *_: Caller(54321, 54321, "stranger"))

    for report in ("q", "history"):
        shown = pool.run(report, "-l").stdout
        assert "/bin/sleep" in shown
        assert "secret" not in shown
    with Client.connect() as client:
        everything = [client.call("state"), client.call("snapshot")]
        assert "secret" not in str([*everything, client.job_batches(["Environment"])])
    for words in (["rm", 1], ["hold", "1.0"], ["reconfig"], ["stop"], ["userprio", "-resetall"]):
        assert "administrator" in pool.run(*words, status=1).stderr
    for words in (["edit", 1, "--time", "1h"], ["drain"], ["drain", "--cancel"]):
        assert "administrator" in pool.run(*words, status=1).stderr
    pool.run("rm", "-all")
    pool.run("rm", "-constraint", "true", status=1)
    assert pool.job("1.0")["JobStatus"] == JobStatus.IDLE


@needs_root
def test_a_job_runs_as_its_user_and_its_files_are_opened_as_that_user(pool):
    pool.start("NUM_CPUS = 4", own_process=True)
    nobody = pwd.getpwnam("nobody")
    shared, closed = pool.folder / "shared", pool.folder / "closed"
    (closed / "inner").mkdir(parents=True)
    (closed / "secret").write_text("root's")
    closed.chmod(0o770)
    shared.mkdir()
    shared.chmod(0o777)
    with connect_as("nobody") as client, connect_as("daemon") as other:
        script = "-c 'id -u; id -G; cat $PBS_NODEFILE'"
        submit(client, Cmd="/bin/sh", Arguments=script, Iwd=str(shared), Out="out", UserLog="log")
        submit(client, Cmd="/bin/cat", In=f"{closed}/secret", UserLog=f"{closed}/log")
        submit(client, Cmd="/bin/echo", Out=f"{closed}/secret")
        submit(client, Cmd="/bin/pwd", Iwd=f"{closed}/inner")
        held = [pool.reaches(f"{cluster}.0", JobStatus.HELD) for cluster in (2, 3, 4)]
        assert client.wait(Selection.parse(["1"]))
        with pytest.raises(NegotiatorError, match="only nobody or an administrator"):
            other.act("remove", Selection.parse(["2"]))
        assert client.act("remove", Selection.parse(["2"])) == 1

    assert pool.lines("shared/out") == [
        str(nobody.pw_uid),
        str(nobody.pw_gid),
        socket.gethostname(),
    ]
    assert {path.stat().st_uid for path in shared.iterdir()} == {nobody.pw_uid}
    assert all(ad["HoldReason"].endswith("Permission denied") for ad in held)
    assert (closed / "secret").read_text() == "root's"
    assert not (closed / "log").exists()


@needs_root
def test_another_user_is_held_to_the_limits_and_cannot_edit_its_way_out(pool):
    pool.start("MAX_JOB_TIME = 1h\nMAX_JOB_MEMORY = 10M\nNUM_CPUS = 2", own_process=True)
    first = Selection.parse(["1"]).to_json()
    with connect_as("nobody") as client:
        submit(client, Cmd="/bin/sleep", Arguments="1d", Iwd="/")
        assert pool.reaches("1.0", JobStatus.RUNNING)["AllowedExecuteDuration"] == 3600
        with pytest.raises(NegotiatorError, match="only an administrator may extend"):
            client.call("edit", selection=first, changes={"more_time": 60})
        client.act("hold", Selection.parse(["1"]))
        with pytest.raises(NegotiatorError, match="allows at most"):
            client.call("edit", selection=first, changes={"more_time": 60})
        hungry = "-c 'x=$(yes | head -c 20000000); sleep 1d; true'"
        submit(client, Cmd="/bin/sh", Arguments=hungry, Iwd="/", sitemaxmemory=999)
    assert pool.reaches("2.0", JobStatus.HELD)["HoldReasonSubCode"] == 102


def test_clients_that_stall_hold_up_nobody(pool):
    pool.start()
    pool.sleepers(5000, "requirements = false", f'+Padding = "$(Process){"x" * 200}"')
    with raw_connection(pool) as silent, raw_connection(pool) as deaf:
        silent.sendall(b'{"call": "sub')
        deaf.sendall(b'{"call": "snapshot", "arguments": {}}\n')
        pool.run("submit", "--", "true")
        pool.run("wait", 2)
    assert pool.job("2.0")["ExitCode"] == 0


def test_a_malformed_request_gets_an_error_and_changes_nothing(pool, monkeypatch):
    monkeypatch.setattr(control, "MAX_REQUEST_BYTES", 5000)
    pool.start("START = false")
    pool.sleepers(1, "getenv = false")
    calls = [
        ("frobnicate", {}),
        ("jobs", {"colour": 1}),
        ("jobs", {"selection": None}),
        ("submit", {"clusters": [{"id": 2, "ad": {"X": 1}, "jobs": [{}]}]}),
        ("submit", {"clusters": []}),
        ("act", {"action": "remove", "selection": [[], [[1]], []], "reason": None}),
        ("edit_ledger", {"action": "set_factor", "arguments": ["u", "high"]}),
    ]
    requests = [json.dumps({"call": name, "arguments": given}).encode() for name, given in calls]
    for request in [*requests, b"", b"\xff", b"[]", b"[" * 4000, b"1" * 6000]:
        with raw_connection(pool) as connection, connection.makefile("rb") as replies:
            connection.sendall(request + b"\n")
            assert json.loads(replies.readline()).keys() == {"error"}
    assert len(pool.client.jobs()) == 1


def test_one_user_may_have_only_so_many_clients(pool, monkeypatch):
    monkeypatch.setattr(control, "MAX_CLIENTS_PER_USER", 3)
    pool.start()
    with ExitStack() as stack:
        for _ in range(2):
            stack.enter_context(Client.connect()).info()
        assert "limit of 3 clients" in pool.run("q", status=1).stderr


def test_a_service_that_can_start_no_thread_says_so(pool, monkeypatch):
    pool.start()
    thread = Mock(**{"return_value.start.side_effect": RuntimeError("can't start new thread")})
    with monkeypatch.context() as patch:
        patch.setattr(threads, "threading", Mock(Thread=thread))
        assert "has no room beside its" in pool.run("q", status=1).stderr
    pool.run("q")


def test_a_request_that_memory_cannot_hold_is_refused(pool, monkeypatch):
    pool.start()
    with monkeypatch.context() as patch:
        patch.setattr(control, "json", Mock(**{"loads.side_effect": MemoryError}))
        assert "too little memory" in pool.run("q", status=1).stderr
    pool.run("q")
