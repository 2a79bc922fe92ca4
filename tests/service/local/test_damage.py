"""A store that was emptied or damaged."""

import os
import random
import shlex
import shutil
import signal
import sqlite3
from contextlib import closing, suppress

import pytest

from negotiator.errors import NegotiatorError
from tests.support.local_pools import eventually, is_alive


@pytest.fixture
def stopped(pool):
    """A pool with three held jobs in two clusters, one past job and two accounts."""
    pool.start("NUM_CPUS = 1")
    pool.run("submit", "--hold", "--count", 2, "--", "true")
    pool.sleepers(1, "hold = true", '+Marker = "second"')
    pool.run("submit", "--", "true")
    pool.run("wait", 3)
    pool.run("userprio", "-setfactor", "vip", 7)
    pool.stop()
    yield pool
    pool.stop()
    shutil.rmtree(pool.home.folder)


def refusal(pool):
    with pytest.raises(NegotiatorError, match=r"store\.db: the store is damaged.*backup") as caught:
        pool.start()
    return str(caught.value)


def execute(pool, script):
    with closing(sqlite3.connect(pool.home.store)) as database:
        database.executescript(script)


@pytest.mark.parametrize("kept", [0, 1, 100, 4096, 3 * 4096, -1000])
def test_a_store_that_is_cut_short_is_refused_and_left_as_it_is(stopped, kept):
    rest = stopped.home.store.read_bytes()[:kept]
    stopped.home.store.write_bytes(rest)
    assert "move store.db* away" in refusal(stopped)
    assert stopped.home.store.read_bytes() == rest
    for path in stopped.home.folder.glob("store.db*"):
        path.unlink()
    assert stopped.start().client.jobs() == []


@pytest.mark.parametrize("blow", [lambda path: path.write_bytes(b""), lambda path: path.unlink()])
def test_a_write_ahead_log_outlives_the_loss_of_its_store(stopped, blow):
    log = stopped.home.folder / "store.db-wal"
    log.write_bytes(b"the latest transactions")
    blow(stopped.home.store)
    refusal(stopped)
    assert log.read_bytes() == b"the latest transactions"


@pytest.mark.parametrize("kept", [None, 0, 0.5])
def test_what_a_damaged_write_ahead_log_has_lost_is_missed(stopped, kept):
    stopped.start(own_process=True)
    for _ in range(4):
        stopped.run("submit", "--hold", "--", "true")
    stopped.stop()
    log = stopped.home.folder / "store.db-wal"
    content = log.read_bytes()
    log.unlink()
    if kept is not None:
        log.write_bytes(content[: int(kept * len(content))])
    assert "changes are missing" in refusal(stopped) == refusal(stopped)
    (stopped.home.folder / "store.db-commits").unlink()
    assert 3 <= len(stopped.start().client.jobs()) < 7


def test_emptied_tables_are_no_new_pool(stopped):
    execute(stopped, "DELETE FROM state; DELETE FROM accounts; DELETE FROM jobs")
    assert "emptied" in refusal(stopped)


def test_a_new_store_is_refused_while_the_old_ones_jobs_run(stopped):
    stopped.start().script("echo $$ > pid; exec sleep 1d")
    job = int(stopped.lines("pid")[0])
    stopped.stop()
    for path in stopped.home.folder.glob("store.db*"):
        path.unlink()
    with pytest.raises(NegotiatorError, match=r"still run here \(4\.0\)") as caught:
        stopped.start()
    pids = list(map(int, caught.value.cause.partition("kill ")[2].split()))
    assert job in pids
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGTERM)
    eventually(lambda: not any(map(is_alive, pids)))
    assert stopped.start().client.jobs() == []


def test_a_missing_table_is_named(stopped):
    execute(stopped, "DROP TABLE history")
    assert "the table history" in refusal(stopped)


@pytest.mark.parametrize(
    ("damage", "named", "jobs_left"),
    [
        ("UPDATE clusters SET ad = replace(ad, '\"Cmd', 'XCmd') WHERE id = 2", "cluster 2", 2),
        (
            "UPDATE clusters SET ad = replace(ad, 'second\\\"', 'second') WHERE id = 2",
            "cluster 2",
            2,
        ),
        (
            "UPDATE clusters SET ad = replace(ad, 'second', CAST(x'e9' AS TEXT)) WHERE id = 2",
            "cluster 2",
            2,
        ),
        ("DELETE FROM clusters WHERE id = 1", "cluster 1", 1),
        ("UPDATE jobs SET own = '[]' WHERE proc = 1", "job 1.1", 2),
        ("UPDATE jobs SET status = 9 WHERE proc = 1", "job 1.1", 2),
        ("UPDATE jobs SET run = '{\"name\": 1}' WHERE proc = 1", "job 1.1", 2),
        ("UPDATE accounts SET account = '{\"factoX\": 7}' WHERE name LIKE '%vip%'", "vip@", 3),
        ("UPDATE state SET value = '{' WHERE key = 'ledger'", "'ledger'", 3),
        ("UPDATE state SET value = '[{}]' WHERE key = 'cycles'", "'cycles'", 3),
        ("UPDATE state SET value = '\"x\"' WHERE key = 'last_cluster'", "'last_cluster'", 3),
        ("UPDATE accounts SET account = '{\"floor\": \"x\"}' WHERE name LIKE '%vip%'", "vip@", 3),
        ("UPDATE clusters SET uid = 'x' WHERE id = 2", "cluster 2", 2),
        ("UPDATE state SET value = '{\"updated\": \"x\"}' WHERE key = 'ledger'", "'ledger'", 3),
        ("UPDATE state SET value = '[1]' WHERE key = 'usage_span'", "'usage_span'", 3),
        ("INSERT INTO ended_claims VALUES (1, '{}')", "claims", 3),
    ],
)
def test_a_damaged_record_is_named_with_a_command_that_saves_the_rest(
    stopped, damage, named, jobs_left
):
    execute(stopped, damage)
    message = refusal(stopped)
    assert named in message
    program, path, statement = shlex.split(message.partition("with: ")[2])
    assert (program, path) == ("sqlite3", str(stopped.home.store))
    execute(stopped, statement)

    assert len(stopped.start().client.jobs()) == jobs_left
    assert stopped.client.new_cluster() == 4
    assert stopped.account(stopped.job("3.0")["Owner"])["AccumulatedUsage"] > 0


def test_a_damaged_past_job_is_named_when_it_is_read(stopped):
    execute(stopped, "UPDATE history SET own = 'X'")
    assert "job 3.0 cannot be read" in stopped.start().run("history", status=1).stderr


def test_no_page_of_noise_starts_as_a_smaller_pool(stopped):
    good, chance = stopped.home.store.read_bytes(), random.Random(1)
    for start in range(0, len(good), 4096):
        stopped.home.store.write_bytes(good[:start] + chance.randbytes(4096) + good[start + 4096 :])
        refusal(stopped)


def test_jobs_still_end_after_a_fault_in_the_thread_that_watches_them(pool, monkeypatch, caplog):
    pool.start("NUM_CPUS = 1")
    with monkeypatch.context() as broken:
        broken.setattr(pool.service.pool, "_oversee", lambda: 1 / 0)
        eventually(lambda: "Cannot watch the jobs" in caplog.text)
    pool.script("true")
    pool.finish()
    assert pool.job("1.0")["ExitCode"] == 0
