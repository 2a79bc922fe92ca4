"""Usage when the system clock is wrong, and when the service is killed before it has saved."""

import time

import pytest

from negotiator.pools import clock
from negotiator.service.loop import Loop

DAY = 86400
GATED = "echo >> began; while [ ! -e go$NEGOTIATOR_JOB_ID ]; do sleep 0.02; done"


@pytest.fixture
def set_clock(monkeypatch):
    """Sets how far the system clock of the service, which runs in this process, is ahead."""
    true = time.time
    return lambda ahead: monkeypatch.setattr(time, "time", lambda: true() + ahead)


def begin(pool):
    number = int(pool.run("submit", "--parsable", "--", GATED).stdout)
    pool.lines("began", number)
    return number


def end(pool, number):
    time.sleep(0.1)
    (pool.folder / f"go{number}.0").touch()
    pool.run("wait", number)
    pool.run("reschedule")


def logged(pool, seconds=DAY):
    accounts = pool.client.usage_history(seconds).accounts
    return sum(each.core_hours for each in accounts if each.kind == "user") * 3600


def assert_only_real_time_is_charged(pool):
    past = pool.client.history()
    ran = sum(ad["RemoteWallClockTime"] for ad in past)
    assert 0.1 * len(past) <= ran < 120
    charged = pool.account(past[0]["Owner"])["WeightedAccumulatedUsage"]
    assert ran - 0.01 < charged < ran + 10  # A cycle may come between an exit and the news of it.
    assert logged(pool) == pytest.approx(charged, abs=0.01)


@pytest.mark.parametrize("error", [DAY, -DAY, 3650 * DAY, -3650 * DAY])
def test_a_clock_that_is_wrong_for_a_while_charges_and_erases_nothing(pool, set_clock, error):
    pool.start("NUM_CPUS = 4")
    pool.run("userprio", "-setprio", "veteran", 100)
    end(pool, begin(pool))
    throughout, ends_meanwhile = begin(pool), begin(pool)

    set_clock(error)
    pool.run("reschedule")
    end(pool, ends_meanwhile)
    begins_meanwhile = begin(pool)
    assert pool.job(f"{begins_meanwhile}.0")["QDate"] == pytest.approx(time.time(), abs=60)
    set_clock(0)
    end(pool, begins_meanwhile)
    end(pool, throughout)
    pool.stop()
    pool.start()
    end(pool, begin(pool))

    assert_only_real_time_is_charged(pool)
    assert pool.account("veteran")["Priority"] == pytest.approx(100_000, rel=0.01)
    assert pool.client.usage_history(DAY).end == pytest.approx(time.time(), abs=60)


def test_a_wrong_clock_makes_no_job_old_enough_to_be_removed(pool, set_clock):
    pool.start("NUM_CPUS = 1\nPERIODIC_EXPR_INTERVAL = 1")
    too_old = "periodic_remove = time() - min({QDate, EnteredCurrentStatus}) > 3600"
    pool.sleepers(2, too_old)
    pool.reaches("1.0", 2)
    set_clock(2 * DAY)
    pool.run("reschedule")
    pool.sleepers(1, "periodic_remove = true")
    pool.run("wait", 2)
    assert [ad["JobStatus"] for ad in pool.client.jobs()] == [2, 1]


@pytest.mark.parametrize("error", [1000 * DAY, -1000 * DAY])
def test_a_start_on_a_wrong_clock_counts_only_the_time_that_passed(pool, set_clock, error):
    pool.start("NUM_CPUS = 2")
    running, ends_while_down = begin(pool), begin(pool)
    time.sleep(0.1)
    pool.stop()
    (pool.folder / f"go{ends_while_down}.0").touch()
    set_clock(error)
    pool.start().run("reschedule")
    pool.stop()
    set_clock(0)
    end(pool.start(), running)
    pool.finish()
    assert_only_real_time_is_charged(pool)


@pytest.mark.parametrize("error", [1000 * DAY, -1000 * DAY])
def test_a_boot_on_a_wrong_clock_erases_nothing(pool, set_clock, monkeypatch, error):
    pool.start("NUM_CPUS = 2")
    pool.run("userprio", "-setprio", "veteran", 100)
    end(pool, begin(pool))
    pool.stop()
    monkeypatch.setattr(clock, "boot_id", lambda: "the next boot")
    set_clock(error)
    end(pool.start(), begin(pool))
    set_clock(0)
    end(pool, begin(pool))
    assert_only_real_time_is_charged(pool)
    assert pool.account("veteran")["Priority"] > 80_000


def test_usage_from_before_a_week_off_is_a_week_old(pool, set_clock, monkeypatch):
    pool.start("NUM_CPUS = 2")
    end(pool, begin(pool))
    before = logged(pool)
    pool.stop()
    monkeypatch.setattr(clock, "boot_id", lambda: "the next boot")
    set_clock(7 * DAY)
    pool.start().run("reschedule")
    assert (logged(pool, 6 * DAY), logged(pool, 8 * DAY)) == (0, pytest.approx(before))


def test_usage_over_time_loses_nothing_that_the_ledger_was_charged(pool, monkeypatch):
    pool.configure("NUM_CPUS = 2")
    with monkeypatch.context() as patch:
        patch.setattr(Loop, "_save", lambda loop: None)  # As if it were killed each time.
        for _ in range(3):
            end(pool.start(), begin(pool))
            pool.run("userprio", "-setfactor", "someone", 5)
            pool.stop()
    pool.start().run("reschedule")
    assert_only_real_time_is_charged(pool)
