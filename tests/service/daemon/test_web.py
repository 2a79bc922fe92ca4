"""The daemon's live page, metrics and health."""

import json
import os
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from tests.support.htcondor_ours import ANN, Running
from tests.support.htcondor_peers import eventually
from tests.support.web_client import fetch, listening, metrics


def ports():
    return {address.port for address in listening(os.getpid())}


def test_it_listens_only_while_the_configuration_says_so(realm, collector, cleanup, port):
    before = ports()
    daemon = cleanup.enter_context(closing(Running(realm, collector)))
    eventually(lambda: daemon.loop.completed)
    assert ports() - before == {daemon.address.port}
    daemon.reconfig(NEGOTIATOR_HTTP_ADDRESS=str(port))
    assert ("127.0.0.1", port) in listening(os.getpid())
    assert json.loads(fetch(port, "/healthz")[1])["status"] == "ok"
    daemon.reconfig(NEGOTIATOR_HTTP_ADDRESS="")
    eventually(lambda: port not in ports())


def test_it_shows_the_cycle_and_no_secret(daemon, collector, schedd, port):
    eventually(lambda: daemon.loop.completed)
    daemon.reconfig(NEGOTIATOR_HTTP_ADDRESS=str(port))
    for number in range(4):
        collector.add_slot(f"slot{number}@n", ChildClaimIds="secret")
    schedd.submit(ANN, 5)
    daemon.loop.cycle()

    found = metrics(port)
    page = eventually(lambda: ANN in (text := fetch(port, "/")[1]) and text)

    assert [found["matches_total", None], found["group_quota", "a"]] == [2, 2]
    assert "1.0" in page and "1.0, 1.0" not in page
    shown = page + fetch(port, "/metrics")[1] + fetch(port, "/healthz")[1]
    assert "secret" not in shown and schedd.capability[-32:] not in shown


def test_nothing_waits_for_a_cycle_that_waits_for_a_schedd(daemon, schedd, port):
    eventually(lambda: daemon.loop.completed)
    daemon.reconfig(NEGOTIATOR_HTTP_ADDRESS=str(port))
    asked, let_go = threading.Event(), threading.Event()

    def stall(channel):
        asked.set()
        let_go.wait(60)
        channel.close()

    schedd.fault = stall
    schedd.submit(ANN, 1)
    daemon.loop.wake()
    try:
        assert asked.wait(10)
        began = time.monotonic()
        with ThreadPoolExecutor(6) as viewers:
            pages = [viewers.submit(fetch, port, "/") for _ in range(6)]
            assert [fetch(port, path)[0] for path in ("/metrics", "/healthz")] == [200, 200]
        assert {page.result()[0] for page in pages} == {503}
        assert daemon.set_factor(2000.0)["ErrorCode"] == 0
        assert time.monotonic() - began < 10
    finally:
        schedd.jobs.clear()
        let_go.set()
    eventually(lambda: fetch(port, "/")[0] == 200)


@pytest.mark.parametrize("at_start", [True, False])
def test_an_address_that_is_taken_is_logged_and_tried_again_at_a_reconfig(
    realm, collector, cleanup, caplog, port, at_start
):
    address = {"NEGOTIATOR_HTTP_ADDRESS": str(port)}
    with socket.create_server(("127.0.0.1", port)):
        realm.knobs |= address if at_start else {}
        daemon = cleanup.enter_context(closing(Running(realm, collector)))
        eventually(lambda: daemon.loop.completed)
        if not at_start:
            daemon.reconfig(**address)
        daemon.loop.cycle()
        assert caplog.text.count(f"cannot serve the web page on 127.0.0.1:{port}") == 1
    daemon.reconfig()
    assert fetch(port, "/healthz")[0] == 200


def test_the_page_stays_where_it_is_until_its_new_address_can_be_had(daemon, port):
    eventually(lambda: daemon.loop.completed)
    daemon.reconfig(NEGOTIATOR_HTTP_ADDRESS=str(port))
    with socket.create_server(("127.0.0.1", 0)) as busy:
        wanted = busy.getsockname()[1]
        daemon.reconfig(NEGOTIATOR_HTTP_ADDRESS=str(wanted))
        assert fetch(port, "/healthz")[0] == 200
    daemon.reconfig(NEGOTIATOR_HTTP_ADDRESS=str(wanted))
    assert fetch(wanted, "/healthz")[0] == 200
    eventually(lambda: port not in ports())
