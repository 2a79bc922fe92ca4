"""What users stored with an earlier release."""

import json
import sqlite3
import time
from contextlib import closing

import pytest

from negotiator.pools.local.admission import Caller
from negotiator.service.local import control
from tests.support import ROOT

DUMP = ROOT / "tests" / "store" / "version-1.sql"


def test_a_store_of_version_1_opens_whole(pool, monkeypatch):
    pool.home.folder.mkdir()
    with closing(sqlite3.connect(pool.home.store)) as database:
        database.executescript(DUMP.read_text())
        [(ledger,)] = database.execute("SELECT value FROM state WHERE key = 'ledger'")
    monkeypatch.setattr(time, "time", lambda: json.loads(ledger)["updated"] + 60)
    pool.start("START = false\nUID_DOMAIN = lab\nGROUP_NAMES = a\nGROUP_QUOTA_a = 2")
    pool.run("reschedule")

    # Job 4 was running, and its supervisor is not here.
    queue = [(ad["ClusterId"], ad["JobStatus"]) for ad in pool.client.jobs()]
    assert queue == [(2, 5), (2, 5), (3, 5), (4, 5), (5, 1)]
    assert [(ad["ClusterId"], ad["ExitCode"]) for ad in pool.client.history()] == [(1, 0)]
    ann = pool.account("a.ann")
    assert (ann["PriorityFactor"], ann["ResourceCeilings"]) == (7, "cpus=1")
    [logged] = [each for each in pool.client.usage_history(3600).accounts if each.kind == "user"]
    assert logged.core_hours * 3600 == pytest.approx(ann["WeightedAccumulatedUsage"], abs=0.1)
    assert ann["WeightedAccumulatedUsage"] > 2
    assert pool.client.new_cluster() == 6

    with monkeypatch.context() as patch:
        patch.setattr(control, "Caller", lambda *_: Caller(0, 0, "root"))
        assert "TOKEN=secret" in pool.run("q", "-l").stdout
        patch.setattr(control, "Caller", lambda *_: Caller(54321, 54321, "stranger"))
        assert "secret" not in pool.run("q", "-l").stdout
