"""What users stored with an earlier release.

The dump is of a machine with three cores and two GPUs, a moment after job 6.2 ended and before the
ledger was charged for it. Jobs 4.0, 6.0 and 6.3 were running.
"""

import json
import sqlite3
import time
from contextlib import closing

import pytest

from negotiator.pools.lease import Lease
from negotiator.pools.local.admission import Caller
from negotiator.service.local import control
from negotiator.service.local.home import Options
from negotiator.service.local.service import open_service
from negotiator.store import usage
from negotiator.store.database import Store
from negotiator.store.jobs import JobTables
from tests.support import ROOT

DUMP = ROOT / "tests" / "store" / "version-1.sql"
CONFIG = """
START = false
UID_DOMAIN = lab
GROUP_NAMES = a, b
GROUP_QUOTA_DYNAMIC_a = 0.5
GROUP_QUOTA_DYNAMIC_b = 0.5
NEGOTIATOR_USE_SLOT_WEIGHTS = false
"""
IDLE, REMOVED, COMPLETED, HELD = 1, 3, 4, 5


@pytest.fixture
def stored(pool, monkeypatch):
    """Give the pool the old store, and return the dump's JSON as nothing of ours has read it."""
    pool.home.runs.mkdir(parents=True)
    with closing(sqlite3.connect(pool.home.store)) as database:
        database.executescript(DUMP.read_text())
        state = {key: json.loads(value) for key, value in database.execute("SELECT * FROM state")}
        for kind, name, account in database.execute("SELECT * FROM accounts"):
            state.setdefault(kind, {})[json.loads(name)] = json.loads(account)
    monkeypatch.setattr(time, "time", lambda: state["ledger"]["updated"] + 60)
    pool.configure(CONFIG)
    return state


@pytest.fixture
def store(pool, stored):
    with closing(Store(pool.home.store)) as store:
        yield store


@pytest.fixture
def opened(pool, stored):
    """The service's loop, before its first cycle."""
    with open_service(Options(pool.home, pool.config, {})) as service:
        yield service.loop


@pytest.fixture
def running(pool, stored):
    pool.start()
    pool.run("reschedule")
    return pool


def fields(record, names):
    return {name: getattr(record, name) for name in names}


def test_the_ledger_keeps_every_field_of_every_account(opened, stored):
    assert len(stored["submitters"]["a.ann@lab"]) == 11
    assert all(stored["submitters"]["a.ann@lab"].values()) and all(stored["ledger"].values())
    assert fields(opened.ledger, stored["ledger"]) == stored["ledger"]
    for kind in ("submitters", "groups"):
        accounts = getattr(opened.ledger, kind).items()
        assert {name: fields(each, stored[kind][name]) for name, each in accounts} == stored[kind]


def test_the_records_of_cycles_keep_every_field(opened, stored):
    pairs = zip(opened.cycles, stored["cycles"], strict=True)
    assert [fields(record, written) for record, written in pairs] == stored["cycles"]
    assert opened.cycles[0].submitters_share_limit == ["b.ben@lab", "b.cat@lab"]


def test_a_running_jobs_lease_keeps_every_field(store):
    leases = [Lease.from_json(job.run["lease"]) for job in JobTables(store).jobs() if job.run]
    assert [str(lease.job) for lease in leases] == ["4.0", "6.0", "6.3"]
    lease = leases[0]
    assert (lease.submitter, lease.start) == ("a.ann@lab", 1798906483.4165342)
    assert (lease.concurrency_limits, lease.group, lease.negotiating_group) == ("db:2", "a", "a")
    [share] = lease.shares
    assert (share.host, share.part, share.slot_name) == ("box", 0, "slot1_2@box")
    assert share.portion.amounts == {"Cpus": 1, "Memory": 128, "Disk": 1024, "GPUs": 1}
    assert share.portion.devices == {"GPUs": ("GPU-aa",)}


def test_the_queue_and_the_history_are_as_they_were(running):
    def statuses(ads):
        return [(f"{ad['ClusterId']}.{ad['ProcId']}", ad["JobStatus"]) for ad in ads]

    # The jobs that were running are held, since their supervisors are not here.
    queue = dict.fromkeys(["2.0", "2.1", "3.0", "4.0", "6.0", "6.1", "6.3"], HELD) | {"6.1": IDLE}
    assert statuses(running.client.jobs()) == list(queue.items())
    history = running.client.history()
    assert statuses(history) == [("6.2", COMPLETED), ("5.0", REMOVED), ("1.0", COMPLETED)]
    assert running.job("2.1")["HoldReason"] == "submitted on hold at user's request"
    assert running.job("4.0")["LastRemoteHost"] == "slot1_2@box"
    assert [running.job(job)["AccountingGroup"] for job in ("6.1", "6.3")] == ["b.ben", "b.cat"]
    assert (history[-1]["ExitCode"], history[-1]["RemoteWallClockTime"]) == (0, 2.01)
    assert running.client.new_cluster() == 7


def test_accounts_show_what_an_administrator_set(running):
    ann = running.account("a.ann")
    assert (ann["PriorityFactor"], ann["Ceiling"], ann["Floor"]) == (7, 2, 1)
    assert ann["ResourceCeilings"] == "gpus=1"
    assert ann["Priority"] == pytest.approx(3 * 7, abs=0.1)
    assert ann["WeightedAccumulatedUsage"] == pytest.approx(3.07, abs=0.01)


def test_a_claim_that_had_ended_is_charged_once(running, stored):
    assert stored["submitters"]["b.cat@lab"]["accumulated_usage"] == 0
    for _ in range(2):
        assert running.account("b.cat")["WeightedAccumulatedUsage"] == pytest.approx(3.02, abs=0.01)
        running.run("reschedule")


@pytest.mark.parametrize("grain", [300, 3600, 86400])
def test_usage_over_time_is_kept_at_every_resolution(store, grain):
    seconds = usage.usage_since(store, grain, 0)
    assert seconds.keys() == {(False, "a.ann@lab"), (True, "<none>"), (True, "a"), (True, "b")}
    assert seconds[False, "a.ann@lab"] == pytest.approx(
        [3.09, 2.06, 2.06, 3.40, None, None], abs=0.01
    )
    assert seconds[True, "b"] == pytest.approx([0, 0, 0, 3.40, None, None], abs=0.01)


def test_usage_over_time_goes_on_from_what_was_stored(running, stored):
    history = running.client.usage_history(3600)
    assert history.start == pytest.approx(stored["usage_span"][0], abs=1)
    accounts = {each.name: each for each in history.accounts}
    for name in ("a.ann@lab", "a"):
        hours = (accounts[name].core_hours, accounts[name].gpu_hours, accounts[name].weight_hours)
        assert [each * 3600 for each in hours] == pytest.approx([2.06, 2.06, 3.09], abs=0.01)
    assert accounts["b.cat@lab"].core_hours * 3600 == pytest.approx(3.02, abs=0.01)


def test_a_piped_script_is_still_hidden_from_other_users(running, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(control, "Caller", lambda *_: Caller(0, 0, "root"))
        assert "TOKEN=secret" in running.run("q", "-l").stdout
        patch.setattr(control, "Caller", lambda *_: Caller(54321, 54321, "stranger"))
        assert "secret" not in running.run("q", "-l").stdout
