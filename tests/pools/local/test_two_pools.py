"""A user's own pool, on a machine that has a shared one."""

import pytest

from negotiator.cli import service_options
from negotiator.service.local import home
from tests.pools.local.test_devices import BIG, TELL, seen, why
from tests.support.local_pools import Pool


@pytest.fixture
def shared(pool, monkeypatch):
    """The machine's pool, not yet started. `pool` is in the user's usual folder."""
    (pool.folder / "machine").mkdir()
    shared = Pool(pool.folder / "machine")
    for module in (home, service_options):
        monkeypatch.setattr(module, "SHARED_HOME", shared.home.folder)
    monkeypatch.setenv("STAND_IN_SHARED_HOME", str(shared.home.folder))
    monkeypatch.delenv("NEGOTIATOR_HOME")
    monkeypatch.setenv("XDG_STATE_HOME", str(pool.folder))
    pool.home = home.own_home()
    yield shared
    shared.clear_away()


@pytest.mark.parametrize("command", ["start", "serve"])
def test_a_plain_start_is_refused_whether_the_shared_pool_runs_or_not(pool, shared, command):
    shared.start("")
    assert "has a shared pool" in pool.run(command, status=1).stderr
    shared.stop()
    assert "has a shared pool" in pool.run(command, status=1).stderr
    assert not pool.home.folder.exists()


def test_a_stopped_shared_pool_is_named_as_such(pool, shared, monkeypatch):
    assert "`negotiator start` runs one" in pool.run("q", status=1).stderr
    shared.start("").stop()
    assert f"shared pool, in {shared.home.folder}, is stopped" in pool.run("q", status=1).stderr
    monkeypatch.setenv("NEGOTIATOR_HOME", str(shared.home.folder))
    assert "is stopped" in pool.run("q", status=1).stderr
    monkeypatch.setenv("NEGOTIATOR_HOME", str(pool.home.folder))
    assert "without NEGOTIATOR_HOME" in pool.run("q", status=1).stderr


@pytest.mark.parametrize(
    "config", ["{}", "settings: {MACHINE_RESOURCE_GPUs: 6}", "hosts: [{name: h, cpus: 2, gpus: 1}]"]
)
def test_a_pool_with_a_named_home_runs_only_cpu_jobs(gpus, pool, shared, config, monkeypatch):
    shared.start("").stop()
    monkeypatch.setenv("NEGOTIATOR_HOME", str(pool.home.folder))
    pool.configure(config, "pool.yaml")
    assert "kept for this machine's shared" in pool.run("start", "--config", pool.config).stderr
    try:
        pool.run("submit", "--gpus", 1, "--", TELL)
        pool.run("submit", "--", TELL)
        assert seen(pool, 1) == {"2.0": ""}
        assert "kept for this machine's shared pool" in why(pool, "1.0")[0]["message"]
    finally:
        pool.run("stop", "--kill-jobs")


def test_a_pool_that_was_there_first_yields_the_gpus_and_says_so(gpus, pool, shared):
    pool.start(BIG)
    assert pool.run("submit", "--gpus", 1, "--", TELL).stderr == ""
    assert seen(pool, 1) == {"1.0": gpus.ids[0]}
    shared.start(BIG)

    assert "your own pool" in pool.run("submit", "--gpus", 1, "--", TELL).stderr
    pool.run("reschedule")
    assert pool.running() == ["1.0"]

    pool.run("rm", "-all")
    pool.finish()
    pool.stop()
    assert pool.run("submit", "--gpus", 4, "--", TELL).stderr == ""
    assert seen(pool, 2)["1.0"] == ",".join(gpus.ids)


def test_the_shared_pool_keeps_its_gpus_under_another_name_for_its_folder(gpus, pool, shared):
    (pool.folder / "link").symlink_to(shared.folder)
    shared.home = home.Home(pool.folder / "link" / "home")
    shared.start(BIG).run("submit", "--gpus", 1, "--", TELL)
    assert seen(pool, 1) == {"1.0": gpus.ids[0]}
