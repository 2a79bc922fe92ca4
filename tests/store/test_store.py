import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest

from negotiator.accountant.ledger import Account, Ledger
from negotiator.errors import NegotiatorError
from negotiator.model.jobs import JobId
from negotiator.store.accounts import load_ledger, save_ledger
from negotiator.store.database import SCHEMA_VERSION, Store
from negotiator.store.jobs import ClusterRow, JobRow, JobTables


@pytest.fixture
def store(tmp_path):
    with closing(Store(tmp_path / "store.db")) as store:
        yield store


def add_cluster(tables, number, count):
    rows = [JobRow(JobId(number, proc), 1, {"Args": f'"{proc}"'}) for proc in range(count)]
    with tables.store.transaction():
        tables.add_cluster(ClusterRow(number, 0, 0, {"Cmd": '"/bin/true"'}))
        tables.put(rows)
    return rows


def test_a_new_store_has_no_ledger_and_is_private(store):
    assert load_ledger(store) is None
    assert store.path.stat().st_mode & 0o077 == 0


def test_a_ledger_comes_back_as_it_was_saved(store):
    account = Account(1 / 3, factor=7.0, ceiling=2.0, resource_usage={"gpus": 0.1})
    submitters = {"a.zoë@x": account, "not\udcffunicode@x": Account()}
    ledger = Ledger(12.5, submitters, {"a": account}, {"a": 4.0}, {"a": 11.0})
    ledger = replace(ledger, group_credit={"a": -1.5}, submitter_credit={"u": 2.5})
    ledger = replace(ledger, longest_runs={"u": 9.0})
    save_ledger(store, Ledger(1.0, {"deleted@x": Account()}))
    save_ledger(store, ledger)
    with closing(Store(store.path)) as again:
        assert load_ledger(again) == ledger


def test_a_newer_store_is_refused_and_left_alone(store):
    store.rows(f"PRAGMA user_version = {SCHEMA_VERSION + 1}")
    store.close()
    before = store.path.read_bytes()
    with pytest.raises(NegotiatorError, match=f"schema version {SCHEMA_VERSION + 1}.*newer"):
        Store(store.path)
    assert store.path.read_bytes() == before


def test_another_programs_file_is_refused(tmp_path):
    with closing(sqlite3.connect(tmp_path / "other.db")) as other:
        other.execute("CREATE TABLE recipes (name)")
    (tmp_path / "text.db").write_text("not a database " * 100)
    with pytest.raises(NegotiatorError, match="not a negotiator's store"):
        Store(tmp_path / "other.db")
    with pytest.raises(NegotiatorError, match="not a database"):
        Store(tmp_path / "text.db")


def test_a_full_store_takes_none_of_a_transaction(store):
    tables = JobTables(store)
    kept = add_cluster(tables, 1, 3)
    store.rows("PRAGMA max_page_count = 30")
    with pytest.raises(NegotiatorError, match="full"):
        add_cluster(tables, 2, 20_000)
    assert (list(tables.jobs()), tables.last_cluster()) == (kept, 1)


def test_a_long_queue_is_read_whole_and_in_order(store):
    tables = JobTables(store)
    later, earlier = add_cluster(tables, 2, 2500), add_cluster(tables, 1, 2500)
    assert list(tables.jobs()) == earlier + later


def test_history_keeps_the_newest_jobs_and_only_their_clusters(store):
    tables = JobTables(store)
    first, second, third = (add_cluster(tables, number, 3) for number in (1, 2, 3))
    for rows in (first, second[:2], third):
        tables.move_to_history(rows, history_limit=2)
    assert [row.id for _, row in tables.history(None, 10)] == [(3, 2), (3, 1)]
    assert store.rows("SELECT id FROM clusters") == [(2,), (3,)]
    assert tables.last_cluster() == 3


def test_the_file_shrinks_when_jobs_leave(store):
    tables = JobTables(store)
    rows = add_cluster(tables, 1, 20_000)
    store.sync()
    full = store.path.stat().st_size
    tables.move_to_history(rows, history_limit=0)
    store.sync()
    assert store.path.stat().st_size < full / 5


def test_an_ended_claim_is_kept_until_the_ledger_has_charged_it(store):
    tables = JobTables(store)
    tables.add_ended_claim(10.0, "charged")
    tables.add_ended_claim(20.0, "owed")
    save_ledger(store, Ledger(updated=15.0))
    assert tables.ended_claims(str) == [(20.0, "owed")]


@pytest.mark.parametrize("is_read", [False, True])
def test_a_sync_that_a_reader_keeps_from_its_checkpoint_commits_durably(store, is_read):
    store.sync()
    with closing(sqlite3.connect(store.path, isolation_level=None)) as reader:
        if is_read:
            reader.executescript("BEGIN; SELECT * FROM state")
        with store.transaction(durable=False):
            store.put("exit", 0)
        store.sync()
    full = 2
    assert (store.rows("PRAGMA synchronous") == [(full,)]) is is_read


def test_closing_a_moved_store_leaves_the_commit_count_of_its_successor(tmp_path):
    home = tmp_path / "home"
    home.mkdir()
    with closing(Store(home / "store.db")) as moved:
        moved.put("key", 1)
        home.rename(tmp_path / "moved")
        home.mkdir()
        (home / "store.db-commits").write_text("7\n")
    assert (home / "store.db-commits").read_text() == "7\n"
