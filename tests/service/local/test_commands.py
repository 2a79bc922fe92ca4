"""The commands around the queue, as a user types them."""

import os
import signal
import subprocess
import sys

import pytest

from negotiator.errors import NegotiatorError
from negotiator.service.local.client import Client
from negotiator.submit.submission import Cluster
from tests.support.local_pools import eventually, is_alive

IDLE = "START = false"


def statuses(pool):
    return [ad["JobStatus"] for ad in pool.client.jobs()]


def test_rm_hold_and_release_take_ids_owners_and_constraints(pool):
    pool.start(IDLE)
    pool.sleepers(3)
    pool.sleepers(2)
    assert pool.run("hold", "1.1", "2").stdout == "3 jobs held.\n"
    assert statuses(pool) == [1, 5, 1, 5, 5]
    pool.run("release", "-constraint", "ProcId == 1")
    assert statuses(pool) == [1, 1, 1, 5, 1]
    pool.run("rm", pool.client.info()["user"], "-constraint", "ClusterId == 1")
    assert pool.run("history", "-af:j", "JobStatus").stdout.split("\n")[:2] == ["1.2 3", "1.1 3"]
    assert pool.run("history", "-forwards", "-match", 1, "-af", "ProcId").stdout == "0\n"

    assert "no job 1.0 in the queue" in pool.run("rm", "1.0", status=1).stderr
    assert "it is idle" in pool.run("release", "2.1", status=1).stderr
    assert "no job matches" in pool.run("rm", "-constraint", "false", status=1).stderr
    assert "not a job id" in pool.run("rm", "2,1", status=1).stderr
    pool.run("rm", "somebody-else", status=1)
    pool.run("rm", "", status=1)
    pool.run("rm", status=2)
    assert statuses(pool) == [5, 1]


def test_wait_times_out_counts_and_refuses_what_never_was(pool):
    pool.start("NUM_CPUS = 2")
    pool.sleepers(1)
    assert "Time expired" in pool.run("wait", "-wait", 0.05, status=1).stderr
    assert "no cluster 9" in pool.run("wait", 9, status=1).stderr
    assert "neither an event log" in pool.run("wait", "typo.log", status=1).stderr
    pool.script("sleep 0.2", "log = log")
    pool.run("wait", "log")
    pool.run("wait", "2.0")
    assert pool.running() == ["1.0"]


def test_history_keeps_to_its_bound(pool):
    pool.start(f"{IDLE}\nMAX_HISTORY_JOBS = 2500")
    pool.sleepers(3000)
    pool.run("rm", "-all")
    assert [ad["ProcId"] for ad in pool.client.history()] == list(range(2999, 499, -1))


def test_a_submission_is_accepted_whole_or_not_at_all(pool):
    pool.start(IDLE)
    with Client.connect() as client:
        good, bad = (Cluster(client.new_cluster(), {}, [job]) for job in ({}, {"X": "(("}))
        with pytest.raises(NegotiatorError, match="X: "):
            client.submit([good, bad])
        with pytest.raises(NegotiatorError, match="from new_cluster"):
            pool.client.submit([good])
    assert pool.client.jobs() == []


def test_the_service_as_a_process_from_start_to_stop(pool):
    assert "no pool is running" in pool.run("q", status=1).stderr
    pool.configure("NUM_CPUS = 0,5")
    assert f"{pool.config}:1" in pool.run("start", "--config", pool.config, status=1).stderr

    pool.start("NUM_CPUS = 1", own_process=True)
    assert f"already running here, as process {pool.pid}" in pool.run("start", status=1).stderr
    pool.script("echo $$ >> pids; exec sleep 1d", count=2)
    pool.configure("NUM_CPUS = 2")
    os.kill(pool.pid, signal.SIGHUP)
    pids = list(map(int, pool.lines("pids", 2)))

    asked = "import sys, runpy, atexit; atexit.register(lambda: print('numpy' in sys.modules))"
    program = [sys.executable, "-c", f"{asked}; runpy.run_module('negotiator', None, '__main__')"]
    for words in (["q"], ["userprio"], ["submit", "--", "true"], ["history"], ["stop"]):
        assert subprocess.check_output(program + words, text=True).endswith("False\n"), words
    assert all(map(is_alive, pids))

    pool.stop()
    pool.config = None
    pool.start(own_process=True)
    assert "as at the last start" in pool.home.log.read_text()
    assert "ended and back in the queue" in pool.run("stop", "--kill-jobs").stdout
    assert not any(map(is_alive, pids))
    eventually(lambda: not is_alive(pool.pid))


def test_a_home_may_be_deeper_than_a_sockets_name_can_be(pool, monkeypatch):
    pool.home = type(pool.home)(pool.folder / ("deep" * 50))
    monkeypatch.setenv("NEGOTIATOR_HOME", str(pool.home.folder))
    pool.start()
    assert "0 jobs" in pool.run("q").stdout
