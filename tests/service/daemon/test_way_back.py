"""The daemon keeps `Accountantnew.log` current, and takes up what others write there."""

import os
import threading
import time
from contextlib import closing

import pytest

from negotiator.accountant import admin
from negotiator.accountant.ledger import Account, Ledger
from negotiator.errors import NegotiatorError
from negotiator.htcondor.wire.codes import Code
from negotiator.service.daemon import accounts as daemon_accounts
from negotiator.store.accounts import load_ledger, save_ledger
from negotiator.store.database import Store
from tests.service.daemon.test_history import LOG
from tests.support.central_manager import Manager, setting_factor
from tests.support.htcondor_ours import ANN, Running
from tests.support.htcondor_peers import eventually

BOB, ZOE = "bob@example", "physics.zoë@example"


@pytest.fixture
def manager(realm, collector):
    return Manager(realm)


def test_the_log_has_each_edit_at_once_and_the_usage_up_to_a_stop(realm, collector, manager):
    with closing(Running(realm, collector)) as daemon:
        daemon.set_factor(7.0)
        assert manager.logged()[ANN].factor == 7
        daemon.tell(Code.DELETE_ACCOUNT, ANN)
        assert not manager.logged()
        collector.add_slot("slot1@n", State="Claimed", RemoteUser=BOB)
        daemon.loop.cycle()
        eventually(lambda: daemon.loop.cycle() and BOB in manager.logged())
        after_the_cycle = daemon.loop.ledger.submitters[BOB].accumulated_usage
    assert manager.logged()[BOB].accumulated_usage > after_the_cycle > 0


def test_the_original_is_saved_once_outside_the_spool(manager):
    manager.path.write_text(LOG)
    manager.set_factor(BOB, 7)
    manager.append(f"103 Customer.{BOB} Floor 3")
    assert manager.started()[BOB].floor == 3
    assert (manager.realm.folder / "negotiator.original.log").read_text() == LOG
    assert list(manager.path.parent.iterdir()) == [manager.path]


def test_cycles_write_only_a_change_and_seldom_if_the_accounts_are_many(
    manager, collector, monkeypatch
):
    monkeypatch.setattr(daemon_accounts, "SECONDS_PER_ACCOUNT", 100)
    manager.path.write_text(
        LOG.replace("3.250000", "0.5").replace("Expiration 9000", "Expiration 0")
    )

    def writes():
        before = manager.path.stat().st_mtime_ns, manager.path.read_bytes()
        manager.loop.cycle()
        return before != (manager.path.stat().st_mtime_ns, manager.path.read_bytes())

    with manager.daemon():
        assert not writes()
        collector.add_slot("slot1@n", State="Claimed", RemoteUser=BOB)
        assert [writes(), writes()] == [True, False]


def test_with_many_accounts_a_run_of_edits_shares_writes(manager, monkeypatch):
    monkeypatch.setattr(daemon_accounts, "MANY_ACCOUNTS", 1)
    monkeypatch.setattr(daemon_accounts, "SECONDS_PER_ACCOUNT", 100)
    timers = []
    monkeypatch.setattr(threading.Timer, "start", lambda timer: timers.append(timer.function))
    with manager.daemon() as keeper:
        for factor in (7, 8, 9):
            keeper.edit(setting_factor(ANN, factor))
        assert manager.logged()[ANN].factor == 7
        while timers:
            timers.pop()()
        assert manager.logged()[ANN].factor == 9


def test_what_only_the_store_holds_outlasts_a_spell_under_htcondor(manager):
    details = {"resource_usage": {"gpus": 60.0}, "resource_ceilings": {"gpus": 2}}
    used = {"accumulated_usage": 60.0, "begin_usage_time": 1000.5, **details}
    # The factor is the configured one, but an administrator chose it.
    ann = Account(factor=1000, ceiling=2.5, floor=0.5, **used)
    others = {"a b@example": Account(floor=1), "bare": Account(factor=3)}
    accounts = {ANN: ann, BOB: Account(**used), "gone@example": Account(), **others}
    manager.leave_store(Ledger(2000, accounts, last_quotas={"a": 2}, last_served={"a": 5}))
    manager.started()
    manager.append(
        f"103 Customer.{ANN} AccumulatedUsage 90.000000",
        f"103 Customer.{BOB} AccumulatedUsage 0.000000",
        f"103 Customer.{BOB} BeginUsageTime 3000",
        f"103 Customer.{BOB} PriorityFactor 5.000000",
        "102 Customer.gone@example",
    )
    assert manager.started() == {
        ANN: ann._replace(accumulated_usage=90, begin_usage_time=1000),
        BOB: Account(factor=5, begin_usage_time=3000, resource_ceilings={"gpus": 2}),
        **others,
    }
    ledger = manager.loop.ledger
    assert (ledger.last_quotas, ledger.last_served, ledger.groups) == ({"a": 2}, {"a": 5}, {})
    assert "gone@example" in (manager.realm.folder / "negotiator.replaced.log").read_text()


def test_a_log_that_htcondor_began_anew_deletes_no_account(manager):
    manager.set_factor(ANN, 7)
    manager.path.write_text(LOG)
    accounts = manager.started()
    assert (accounts[ANN].factor, accounts[BOB].factor) == (7, 2000)


def test_a_backup_of_our_own_log_that_is_put_back_is_taken_up(manager):
    with manager.daemon() as keeper:
        keeper.edit(setting_factor(ANN, 7))
        backup = manager.path.read_bytes()
        keeper.edit(setting_factor(ANN, 8))
    manager.path.write_bytes(backup)
    assert manager.started()[ANN].factor == 7


def test_what_is_written_under_a_running_daemon_is_not_overwritten(manager):
    manager.path.write_text(LOG)
    with manager.daemon() as keeper:
        manager.append(f"103 Customer.{BOB} Floor 3")
        keeper.edit(setting_factor(BOB, 7))
    for accounts in (manager.logged(), manager.started()):
        assert (accounts[BOB].floor, accounts[BOB].factor) == (3, 7)


class Crash(BaseException):
    pass


@pytest.mark.parametrize("steps", range(8))
def test_no_crash_makes_our_own_log_win_over_a_newer_store(manager, monkeypatch, steps):
    manager.set_factor(ANN, 7)
    left = iter(range(steps))

    def mortal(action):
        def step(*arguments):
            if next(left, None) is None:
                raise Crash
            return action(*arguments)

        return step

    with manager.daemon() as keeper, monkeypatch.context() as patch:
        patch.setattr(Store, "put", mortal(Store.put))
        for call in ("fsync", "replace"):
            patch.setattr(os, call, mortal(getattr(os, call)))
        with pytest.raises(Crash):
            while True:
                keeper.finish(fast=True)
                keeper.edit(setting_factor(ANN, 8))
    assert manager.logged()[ANN].factor in (7, 8)
    with manager.store() as store:
        save_ledger(store, admin.set_factor(load_ledger(store), ANN, 9))
    assert manager.started()[ANN].factor == manager.logged()[ANN].factor == 9


@pytest.mark.parametrize(
    ("text", "factor"),
    [(LOG, 7), (LOG + "103 Accountant. LastUpdateTime 3000\n", 2000)],
    ids=["left untouched", "written since"],
)
def test_a_store_that_never_kept_the_log_wins_unless_htcondor_has_run_since(manager, text, factor):
    manager.leave_store(Ledger(2500, {BOB: Account(factor=7), ANN: Account(floor=1)}))
    manager.path.write_text(text)
    for accounts in (manager.started(), manager.logged()):
        assert (accounts[BOB].factor, accounts[ANN].floor) == (factor, 1)
    assert (manager.realm.folder / "negotiator.original.log").read_text() == text


def test_such_a_store_opens_beside_a_stale_log_whose_end_htcondor_never_wrote(manager):
    manager.path.write_text(LOG + "105 \n103 Cust")
    manager.leave_store(ours := Ledger(time.time() + 5, {BOB: Account(factor=7)}))
    assert manager.started() == ours.submitters


@pytest.mark.parametrize("size", [0, 33, 200])
@pytest.mark.parametrize("store", ["none", "older", "kept"])
def test_a_bad_log_is_refused_and_left_alone_until_it_is_moved_away(manager, store, size):
    if store == "older":
        manager.leave_store(Ledger(2500, {ANN: Account(factor=7)}))
    elif store == "kept":
        manager.set_factor(ANN, 7)
    manager.path.write_text(LOG[:size])
    rest = "with no accounts" if store == "none" else "from those in .*negotiator.sqlite"
    for _ in range(2):
        with pytest.raises(
            NegotiatorError, match=f"Accountantnew.log.* move it away to go on {rest}"
        ):
            manager.started()
    assert manager.path.read_text() == LOG[:size]
    manager.path.unlink()
    assert list(manager.started()) == list(manager.logged()) == [ANN] * (store != "none")


def test_a_log_that_goes_bad_under_the_daemon_stops_no_edit(manager, caplog):
    with manager.daemon() as keeper:
        manager.path.write_text("")
        keeper.edit(setting_factor(ANN, 7))
        keeper.finish(fast=False)
        assert manager.loop.ledger.submitters[ANN].factor == 7
    assert manager.path.read_text() == ""
    assert "Accountantnew.log: the file is empty" in caplog.text


def test_a_lost_store_comes_back_from_the_log(manager):
    manager.set_factor(ANN, 7)
    (manager.realm.folder / "negotiator.sqlite").unlink()
    assert manager.started()[ANN].factor == 7


def test_two_daemons_with_one_log_never_take_each_others_accounts(manager, caplog):
    manager.set_factor(ANN, 7, "first")
    with manager.daemon("first") as first:
        manager.set_factor(ANN, 8, "second")
        first.edit(setting_factor(BOB, 9))
        assert list(manager.started("second")) == [ANN]
    assert manager.started("first")[ANN].factor == manager.logged()[ANN].factor == 7
    assert "belongs to the negotiator called first" in caplog.text
    for accounts in (manager.started("second"), manager.logged()):
        assert {name: each.factor for name, each in accounts.items()} == {ANN: 8}
    assert BOB in (manager.realm.folder / "second.original.log").read_text()


BOTH = {"DAEMON_LIST": "MASTER, GPU, NEGOTIATOR", "NEGOTIATOR": "/ours", "GPU": "$(NEGOTIATOR)"}


@pytest.mark.parametrize(
    ("under_master", "name", "knobs", "is_ours"),
    [
        (True, None, {}, True),
        (True, None, {"GPU": "/sbin/condor_negotiator"}, False),
        (True, "GPU", {}, False),
        (True, "GPU", {"DAEMON_LIST": "GPU"}, True),
        (True, "main", {"NEGOTIATOR_ARGS": "-f -local-name main"}, True),
        (False, None, {"DAEMON_LIST": "MASTER, NEGOTIATOR"}, False),
        (False, None, {"DAEMON_LIST": "MASTER, GPU"}, False),
        (False, "GPU", {"DAEMON_LIST": "MASTER, GPU"}, False),
        (False, "trial", {}, False),
        (False, None, {"DAEMON_LIST": "MASTER, SCHEDD"}, True),
        (False, None, {"DAEMON_LIST": "GPU", "GPU.ACCOUNTANT_DATABASE_FILE": "gpu.log"}, True),
    ],
)
def test_a_log_that_another_of_the_masters_negotiators_uses_is_only_read(
    manager, under_master, name, knobs, is_ours
):
    manager.realm.knobs |= BOTH | knobs
    manager.under_master = under_master
    manager.path.write_text(LOG)
    manager.set_factor(BOB, 7, name)
    assert manager.logged()[BOB].factor == 7 if is_ours else manager.path.read_text() == LOG
    accounts = manager.started(name)
    assert (accounts[BOB].factor, ZOE in accounts) == (7, True)


def test_a_switch_after_a_trial_by_hand_takes_up_what_htcondor_wrote_meanwhile(manager):
    manager.realm.knobs["DAEMON_LIST"] = "MASTER, NEGOTIATOR"
    manager.path.write_text(LOG)
    manager.under_master = False
    with manager.daemon():
        manager.append(f"103 Customer.{BOB} Floor 3")
        manager.loop.cycle()
    manager.under_master = True
    assert manager.started()[BOB].floor == 3


@pytest.mark.parametrize(
    "knobs",
    [
        {"GPU.ACCOUNTANT_DATABASE_FILE": "$(SPOOL)/GPU.log"},
        {"ACCOUNTANT_DATABASE_FILE": "$(SPOOL)/$(LOCALNAME).log"},
    ],
)
def test_a_copy_of_a_running_negotiators_log_is_kept_by_the_one_that_it_seeds(manager, knobs):
    manager.realm.knobs |= BOTH | knobs
    with manager.daemon() as main:
        main.edit(setting_factor(ANN, 7))
        [original] = manager.path.parent.iterdir()
        manager.path = original.with_name("GPU.log")
        manager.path.write_bytes(original.read_bytes())
        manager.set_factor(BOB, 8, "GPU")
    assert {name: each.factor for name, each in manager.logged().items()} == {ANN: 7, BOB: 8}


def test_the_log_and_its_accounts_follow_a_change_of_local_name(manager):
    manager.realm.knobs["DAEMON_LIST"] = "MASTER, NEGOTIATOR"
    for count, name in enumerate([None, "main", "other", None], start=1):
        manager.realm.knobs["NEGOTIATOR_ARGS"] = f"-local-name {name}" if name else ""
        manager.set_factor(f"user{count}@example", 7, name)
        assert len(manager.logged()) == count
