"""What a start takes over from the last one."""

import os
import time
from contextlib import closing
from functools import partial

import pytest

from negotiator.errors import NegotiatorError
from negotiator.pools import clock
from negotiator.service.local.home import Options
from negotiator.service.local.service import open_service
from negotiator.store.database import Store

GROUPS = "GROUP_NAMES = a"
HALVES = "NUM_CPUS = 2\nGROUP_NAMES = a, b\nGROUP_QUOTA_a = 1\nGROUP_QUOTA_b = 1"
HOUR = 3600


def started(pool, *arguments, **options):
    """Start the service and stop it. Return whether it had groups, and what it said."""
    with open_service(Options(pool.home, *arguments, **options)) as service:
        said = " ".join(service.note_start())
        service.loop.reconfig()
        return bool(service.loop.policy.groups), said


def test_the_last_config_is_reused_until_it_is_replaced_or_forgotten(pool):
    start = partial(started, pool)
    pool.configure(GROUPS)
    assert start(pool.config) == (True, "")
    for _ in range(2):
        has_groups, said = start()
        assert has_groups
        assert f"using {pool.config}, as at the last start" in said
    assert start(forget_config=True) == start() == (False, "")
    start(pool.config)
    pool.configure("", "other")
    assert start(pool.config) == (False, "")
    assert str(pool.config) in start()[1]
    pool.run("start", "--config", pool.config, "--forget-config", status=2)


def test_a_last_config_that_has_gone_stops_the_start(pool):
    pool.configure(GROUPS)
    started(pool, pool.config)
    pool.config.unlink()
    for _ in range(2):
        with pytest.raises(NegotiatorError, match=r"No such file.*--forget-config"):
            started(pool)
    assert started(pool, forget_config=True) == (False, "")


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_a_last_config_that_has_changed_hands_is_not_reused(pool):
    pool.configure(GROUPS)
    started(pool, pool.config)
    os.chown(pool.config, 12345, -1)
    with pytest.raises(NegotiatorError, match="another user"):
        started(pool)
    started(pool, pool.config)
    assert started(pool)[0]


def test_a_start_says_what_it_lacks_of_the_last(pool, monkeypatch):
    pool.home.folder.mkdir()
    (own := pool.home.folder / "condor_config").write_text(GROUPS)
    with monkeypatch.context() as patch:
        patch.setenv("_CONDOR_PRIORITY_HALFLIFE", "555")
        assert started(pool, overrides={"NEGOTIATOR_HTTP_ADDRESS": ""}) == (True, "")
    assert "lacks --http, _CONDOR_PRIORITY_HALFLIFE, which" in started(pool)[1]
    own.unlink()
    assert "now has no configuration" in started(pool)[1]


def test_the_config_that_the_first_release_stored_is_reused(pool):
    pool.configure(GROUPS)
    pool.home.folder.mkdir()
    with closing(Store(pool.home.store)) as store:
        store.put("configuration", str(pool.config))
    assert started(pool)[0]


def test_whatif_reads_a_file_with_the_services_variables_as_reconfig_does(pool, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("_CONDOR_PRIORITY_HALFLIFE", "555")
        pool.start("PRIORITY_HALFLIFE = 200", own_process=True)
    monkeypatch.setenv("_CONDOR_DEFAULT_PRIO_FACTOR", "7")
    assert "->" not in pool.run("whatif", pool.config).stdout
    assert pool.run("reconfig").stdout == "Nothing changed.\n"
    assert "555 -> 9" in pool.run("whatif", "--set", "PRIORITY_HALFLIFE=9").stdout


@pytest.mark.parametrize("runs_on", [0, 1])
def test_nobody_is_owed_for_the_time_that_the_service_was_stopped(pool, monkeypatch, runs_on):
    """The jobs that come after the restart are in its first cycle."""
    pool.start(HALVES)
    for _ in range(runs_on):
        pool.sleepers(1, "accounting_group = a")
    pool.run("reschedule")
    pool.stop()
    now, uptime = time.time, clock.uptime
    monkeypatch.setattr(time, "time", lambda: now() + HOUR)
    monkeypatch.setattr(clock, "uptime", lambda: uptime() + HOUR)

    with open_service(Options(pool.home, pool.config)) as service:
        pool.sleepers(2, "accounting_group = a")
        pool.sleepers(1, "accounting_group = b")
        ledger = service.loop.cycle().ledger
        accounts = service.loop.usage().history(2 * HOUR).accounts
    hours = {each.name.partition(".")[0]: each for each in accounts if each.kind == "user"}
    assert hours["a"].entitled_hours == pytest.approx(runs_on, abs=0.1)
    assert hours["b"].entitled_hours == pytest.approx(0, abs=0.1)
    assert all(each.longest_short_hours < 0.1 for each in accounts)
    assert all(abs(credit) < 0.1 * HOUR for credit in ledger.group_credit.values())
    assert not runs_on or accounts[0].received_of_owed == pytest.approx(1, abs=0.1)
