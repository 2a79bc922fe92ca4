"""What the daemon publishes for monitoring."""

import random
import time
from contextlib import closing

import pytest

from negotiator.accountant.decay import charge
from negotiator.accountant.ledger import Account, Ledger
from negotiator.analysis.accounts import accounts_in, measure_accounts
from negotiator.groups.tree import GroupTree
from negotiator.htcondor.wire.codes import Code
from negotiator.reports.accounting import accounting_ads
from negotiator.service.daemon.self_monitor import SelfMonitor
from tests.support.central_manager import Manager
from tests.support.htcondor_ours import ANN, Running
from tests.support.htcondor_peers import eventually


def test_the_ad_has_the_sites_attributes_and_the_process_figures(realm, collector):
    realm.knobs |= {
        "NEGOTIATOR_ATTRS": "Site, Broken, Unset, Name",
        "NEGOTIATOR_EXPRS": "Twice",
        "GPU_NEGOTIATOR_ATTRS": "Tier",
        "Site": '"T1"',
        "GPU_Site": '"T2"',
        "Broken": "two words",
        "Name": '"other"',
        "Tier": "2",
        "Twice": "2 * Tier",
    }
    with closing(Running(realm, collector, "GPU")) as daemon:
        ad = eventually(lambda: collector.negotiators.get("GPU@cm.example"))
        warnings = [each for each in daemon.loop.configuration.warnings if "left out" in each]
    assert (ad["Site"], ad.eval("Twice"), "Broken" in ad, len(warnings)) == ("T2", 4, False, 2)
    assert ad["MonitorSelfImageSize"] > ad["MonitorSelfResidentSetSize"] > 10_000
    assert min(ad["MonitorSelfRegisteredSocketCount"], ad["MonitorSelfSecuritySessions"]) >= 1


def test_the_duty_cycle_is_the_share_of_time_in_cycles(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    monitor = SelfMonitor()
    for busy, idle, whole, recent in ((300, 700, 0.3, 0.3), (100, 900, 0.2, 0.1)):
        with monitor.busy():
            now[0] += busy
        now[0] += idle
        figures = monitor.attributes(window=1000)
        assert figures["DaemonCoreDutyCycle"] == pytest.approx(whole)
        assert figures["RecentDaemonCoreDutyCycle"] == pytest.approx(recent)


def test_the_priorities_tell_how_much_of_each_concurrency_limit_is_in_use(daemon, collector):
    daemon.reconfig(SPARE_LIMIT="2")
    held = {"State": "Claimed", "RemoteUser": ANN, "ConcurrencyLimits": "db.x:2.5, lic, odd=name"}
    collector.add_slot("slot1@n", **held)
    daemon.loop.cycle()
    ad = daemon.ask(Code.GET_PRIORITIES).ad(typed=False)
    used = {name.removeprefix("ConcurrencyLimit_"): ad[name] for name in ad if "yLimit_" in name}
    assert used == {"db_x": 2.5, "lic": 1, "spare": 0}
    eventually(lambda: "ConcurrencyLimit_spare" in collector.negotiators.get("cm.example", ()))
    assert "ConcurrencyLimit_lic" not in collector.negotiators["cm.example"]


def test_the_collector_hears_only_of_accounts_that_have_jobs_or_were_edited(realm, collector):
    past = {name: Account(9.0) for name in (ANN, "busy@example", "past@example")}
    Manager(realm).leave_store(Ledger(time.time(), past))
    collector.add_slot("slot1@n", State="Claimed", RemoteUser="busy@example")
    with closing(Running(realm, collector)) as daemon:
        daemon.set_factor(7.0)
        eventually(lambda: collector.accounts.keys() == {"<none>", ANN, "busy@example"})
        collector.add_slot("slot1@n")
        daemon.loop.cycle()
        eventually(lambda: collector.accounts["busy@example"]["ResourcesUsed"] == 0)
        assert daemon.accounts().keys() == {"<none>", *past}


@pytest.mark.parametrize("seed", range(4))
def test_the_cycles_own_counts_give_the_accounts_that_counting_anew_does(daemon, collector, seed):
    draw, loop = random.Random(seed), daemon.loop
    knobs = [{}, {"SLOT_WEIGHT": "Memory"}, {"NEGOTIATOR_RULES": "strict"}, {"GROUP_QUOTA_a": "5"}]
    for _ in range(3):
        for number in draw.sample(range(6), 3):
            user = draw.choice([ANN, "a.x.bob@example", "cyd@example"])
            collector.add_slot(
                f"slot{number}@n", draw.randint(1, 4), State="Claimed", RemoteUser=user
            )
        with loop.cycle_lock:
            loop.cycle()
            if change := draw.choice(knobs):
                daemon.reconfig(**change)
            policy, later = loop.claims_policy, loop.ledger.updated + 100
            plain = charge(loop.ledger, loop.snapshot.claims, policy, GroupTree(policy), later)
            assert loop.charged_ledger(later) == plain
            kept = accounts_in(loop.inputs(), plain, later)
            anew = measure_accounts(policy, loop.snapshot, plain, later)
            assert list(map(str, accounting_ads(kept))) == list(map(str, accounting_ads(anew)))
