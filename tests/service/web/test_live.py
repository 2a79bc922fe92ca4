"""Metrics, health, and usage over time."""

import csv
import json
import socket

import pytest

from tests.support.local_pools import eventually
from tests.support.saved_pools import HALVES
from tests.support.web_client import fetch, listening, metrics


def test_it_is_off_until_asked_for_and_then_on_loopback(pool, port):
    pool.start("", own_process=True)
    assert listening(pool.pid) == []
    pool.configure(f"NEGOTIATOR_HTTP_ADDRESS = {port}")
    pool.run("reconfig")
    assert eventually(lambda: listening(pool.pid)) == [("127.0.0.1", port)]


def test_the_metrics_give_each_groups_figures(pool, port):
    pool.start(f"{HALVES}NUM_CPUS = 2\nNEGOTIATOR_HTTP_ADDRESS = {port}")
    pool.sleepers(3, '+AccountingGroup = "a.ann"')
    pool.reaches("1.0", 2)

    found = eventually(lambda: (now := metrics(port))["matches_total", None] and now)

    assert [found[f"group_{name}", "a"] for name in ("quota", "usage", "demand")] == [1, 1, 3]
    assert (found["group_usage", "b"], found["idle_jobs", None]) == (0, 2)
    assert found["group_quota_limit_hits_total", "a"] >= 1


def test_a_group_that_goes_short_is_shown_so_and_keeps_its_credit(pool, port):
    def credit():
        return pool.account("b").get("ShareCredit", 0)

    pool.start(
        f"{HALVES}GROUP_ACCEPT_SURPLUS = true\nNUM_CPUS = 4\nNEGOTIATOR_HTTP_ADDRESS = {port}"
    )
    pool.sleepers(5, '+AccountingGroup = "a.ann"')
    pool.reaches("1.3", 2)
    pool.sleepers(2, '+AccountingGroup = "b.bob"', "request_cpus = 2")
    pool.run("reschedule")
    assert "room is held on" in pool.run("why", "2.0").stdout
    assert eventually(lambda: credit() > 1)
    pool.run("reschedule")

    found = eventually(lambda: (now := metrics(port))["group_short_seconds", "b"] > 0 and now)
    assert (found["group_owed", "b"], found["group_short_seconds", "a"]) == (2, 0)
    assert found["group_credit_weight_seconds", "a"] < 0 < found["group_credit_weight_seconds", "b"]
    rows = json.loads(pool.run("userprio", "--since", "1d", "--json").stdout)["accounts"]
    (short,) = [row for row in rows if row["name"] == "b"]
    assert short["received_of_owed"] == 0 and short["longest_short_hours"] > 0

    before = credit()
    pool.run("reconfig")
    pool.stop()
    pool.start()
    assert credit() >= 0.99 * before

    pool.run("rm", "2")
    pool.run("reschedule")
    found = eventually(
        lambda: (now := metrics(port)).get(("group_short_seconds", "b")) == 0 and now
    )
    (bob,) = [row["name"] for row in rows if row["name"].startswith("b.bob")]
    for kind, name in (("group", "b"), ("user", bob)):
        assert found[f"{kind}_longest_short_seconds", name] >= short["longest_short_hours"] * 3600
        assert found[f"{kind}_received_of_owed", name] == 0
    assert found["group_received_of_owed", "a"] > 0


def test_it_answers_beside_stalled_clients_and_changes_nothing(pool, port):
    pool.start(f"NEGOTIATOR_HTTP_ADDRESS = {port}")
    stalled = [socket.create_connection(("127.0.0.1", port)) for _ in range(40)]

    status, body = fetch(port, "/healthz")

    assert (status, json.loads(body)["status"]) == (200, "ok")
    assert [fetch(port, path)[0] for path in ("/", "/?since=soon", "/store")] == [200, 400, 404]
    assert fetch(port, "/", "POST")[0] == 501
    for each in stalled:
        each.close()


def test_usage_since_a_time_is_what_was_charged_and_survives_a_restart(pool):
    def spent():
        rows = json.loads(pool.run("userprio", "--since", "1d", "--json").stdout)["accounts"]
        return {row["name"].partition("@")[0]: row["core_hours"] * 3600 for row in rows}

    pool.start(f"{HALVES}NUM_CPUS = 4")
    pool.script("sleep 1", '+AccountingGroup = "a.ann"', "request_cpus = 2")
    pool.finish()
    pool.run("reschedule")
    before = spent()
    pool.stop()
    pool.start()

    charged = pool.account("a.ann")["WeightedAccumulatedUsage"]
    assert charged >= 2
    assert before["a"] == pytest.approx(charged) == before["a.ann"]
    assert spent()["a.ann"] == pytest.approx(charged)


def test_usage_over_time_begins_with_the_whole_pool(pool, port):
    def table():
        pool.run("reschedule")
        return "%" in (text := pool.run("userprio", "--since", "1d").stdout) and text

    pool.start(f"{HALVES}NEGOTIATOR_HTTP_ADDRESS = {port}")

    assert "\n(whole pool) " in eventually(table)
    assert "&lt;none&gt;" not in fetch(port, "/")[1].partition("Usage from")[2].split("</table>")[0]


def test_names_stay_text_in_the_csv_and_the_metrics(pool, port):
    groups = ["+1", "<script>"]
    pool.start(f"GROUP_NAMES = {' '.join(groups)}\nNUM_CPUS = 2\nNEGOTIATOR_HTTP_ADDRESS = {port}")
    pool.script("sleep 0.1", '+AccountingGroup = "=1+1"')
    pool.finish()
    pool.run("reschedule")

    rows = csv.DictReader(pool.run("userprio", "--since", "1d", "--csv").stdout.splitlines())

    assert "'=1+1" in {row["name"].partition("@")[0] for row in rows}
    assert {group for name, group in metrics(port) if name == "group_quota"} == {"<none>", *groups}
