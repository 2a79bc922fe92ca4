"""`negotiator move accounts`."""

import os
from contextlib import closing
from dataclasses import replace

import pytest

from negotiator.service.local.home import htcondor_pool
from negotiator.store.accounts import load_ledger, save_ledger
from negotiator.store.database import Store
from negotiator.store.usage import recorded_span, usage_since


@pytest.fixture
def htcondor(pool, monkeypatch):
    """The configuration of an HTCondor that has never run, beside a pool that has run a job."""
    pool.configure("settings: {UID_DOMAIN: lab}", "pool.yaml")
    pool.start().run("submit", "--wait", "--", "sleep", "0.1")
    pool.client.reschedule()
    pool.run("move", "config", "out", "--config", pool.config, "--manager", "cm.invalid")
    path = pool.folder / "htcondor.config"
    ids = f"CONDOR_IDS = {os.getuid()}.{os.getgid()}"
    path.write_text(f"SPOOL = {pool.folder}/spool\n{ids}\ninclude : out/central-manager.config\n")
    monkeypatch.setenv("CONDOR_CONFIG", str(path))
    return path


def contents(path):
    with closing(Store(path)) as store:
        return load_ledger(store), recorded_span(store), usage_since(store, 300, 0)


def test_accounts_credit_usage_and_job_ids_go_on_and_commands_follow(pool, htcondor):
    pool.stop()
    with closing(Store(pool.home.store)) as store:
        save_ledger(store, replace(load_ledger(store), group_credit={"vision": 7.0}))
    pool.run("move", "accounts")
    ledger, span, usage = contents(pool.folder / "spool-negotiator/negotiator.sqlite")
    assert (ledger, span, usage) == contents(pool.home.store)
    assert ledger.submitters and usage and ledger.group_credit == {"vision": 7.0}
    next_id = pool.run("config", "get", "SCHEDD_CLUSTER_INITIAL_VALUE", "--config", htcondor)
    assert (next_id.stdout, htcondor_pool()) == ("2\n", "cm.invalid")
    assert "has moved to HTCondor" in pool.run("reconfig", status=1).stderr

    pool.run("move", "accounts")
    with closing(Store(pool.folder / "spool-negotiator/negotiator.sqlite")) as store:
        save_ledger(store, replace(ledger, updated=ledger.updated + 1))
    assert "has usage already" in pool.run("move", "accounts", status=1).stderr


def test_nothing_moves_while_something_would_be_lost(pool, htcondor, monkeypatch):
    def refusal():
        return pool.run("move", "accounts", status=1).stderr

    pool.run("submit", "--hold", "--", "true")
    assert "already running" in refusal()
    pool.stop()
    assert "still has 1 job" in refusal()
    pool.start().run("rm", "--all")
    pool.stop()
    monkeypatch.setenv("_CONDOR_UID_DOMAIN", "other")
    assert "end in @lab" in refusal()
    htcondor.write_text("")
    assert "does not read the file" in refusal()
    assert not (pool.folder / "spool-negotiator").exists() and htcondor_pool() is None
