"""No name that a user can type leaves a cap, in the pool of one machine."""

import os

import pytest

from negotiator.model.jobs import JobStatus
from negotiator.pools.local.admission import Caller
from negotiator.pools.local.identity import user_name

ME = user_name(os.geteuid())
POOL = f"""
settings: {{NUM_CPUS: 16, KILLING_TIMEOUT: 0, NEGOTIATOR_RULES: %s}}
groups:
  students: {{quota: 50%%, accept_surplus: true, members: [{ME}] %s}}
  guests: {{quota: 50%%, accept_surplus: true}}
%s
"""
WITHIN_THE_GROUP = [
    "",
    "nice_user = true",
    "+NiceUser = true",
    "accounting_group = students.x1",
    "accounting_group = STUDENTS",
    "accounting_group = nice-user.students.x2",
]
ANYWHERE = [*WITHIN_THE_GROUP, "accounting_group = guests", "accounting_group = nice-user.guests"]


def start(pool, rules="strict", group="", rest=""):
    pool.configure(POOL % (rules, group, rest), "pool.yaml")
    return pool.start()


def test_a_member_is_warned_at_submission_of_a_ceiling_that_can_never_admit_the_job(pool):
    start(pool, group=", ceiling: {cpus: 2}")
    assert "can never start" in pool.sleepers(1, "request_cpus = 3").stderr
    assert "never" not in pool.sleepers(1, "request_cpus = 2").stderr


def running_after(pool, monkeypatch, disguises):
    with monkeypatch.context() as patch:
        patch.setattr(Caller, "administrator", False)
        for line in reversed(disguises):
            pool.sleepers(3, line)
    for _ in range(3):
        pool.run("reschedule")
    return len(pool.running())


@pytest.mark.parametrize("rules", ["strict", "htcondor"])
def test_a_groups_ceiling(pool, monkeypatch, rules):
    start(pool, rules, group=", ceiling: {cpus: 2}")
    assert running_after(pool, monkeypatch, WITHIN_THE_GROUP) == 2
    with monkeypatch.context() as patch:
        patch.setattr(Caller, "administrator", False)
        refused = pool.run("submit", "-G", "guests", "--", "true", status=1)
    assert "ceiling of the group students" in refused.stderr
    names = {ad["Name"].partition("@")[0] for ad in pool.client.submitters()}
    assert names == {f"students.{ME}", f"nice-user.students.{ME}"}


def test_a_limit_for_each_user(pool, monkeypatch):
    start(pool, rest="limits: {each: {per_user: [all], slots: 2}}")
    assert running_after(pool, monkeypatch, ANYWHERE) == 2


@pytest.mark.parametrize("account", [ME, f"students.{ME}"])
@pytest.mark.parametrize(
    ("rules", "ceiling"), [("strict", "2"), ("strict", "cpus=2"), ("htcondor", "cpus=2")]
)
def test_a_users_ceiling(pool, monkeypatch, rules, ceiling, account):
    start(pool, rules).run("userprio", "-setceil", account, ceiling)
    assert running_after(pool, monkeypatch, ANYWHERE) == 2
    if rules == "strict":
        assert f"the ceiling of {account}@" in pool.run("why", f"{len(ANYWHERE)}.2").stdout


@pytest.mark.parametrize("ceiling", ["%d", "cpus=%d"])
def test_an_account_with_a_ceiling_of_its_own_has_only_that(pool, monkeypatch, ceiling):
    start(pool).run("userprio", "-setceil", f"students.{ME}", ceiling % 1)
    pool.run("userprio", "-setceil", f"guests.{ME}", ceiling % 2)
    assert running_after(pool, monkeypatch, ["", "accounting_group = guests"]) == 3


@pytest.mark.parametrize(("factor", "elsewhere"), [(5000, 5000), (2, 1000)])
def test_a_factor_follows_the_user_only_if_it_holds_the_user_back(
    pool, monkeypatch, factor, elsewhere
):
    start(pool).run("userprio", "-setfactor", f"students.{ME}", factor)
    running_after(pool, monkeypatch, ["accounting_group = guests"])
    assert pool.account(f"guests.{ME}")["PriorityFactor"] == elsewhere


@pytest.mark.parametrize(
    ("lines", "backfills"),
    [
        (["allowed_execute_duration = 0"], False),
        (["allowed_execute_duration = -5"], False),
        (["+AllowedExecuteDuration = false"], False),
        (["allowed_job_duration = 0"], False),
        (["allowed_execute_duration = NumJobStarts == 0 ? 0 : 1"], False),
        (["allowed_execute_duration = NumJobStarts == 0 ? 1 : 0"], True),
        (["allowed_execute_duration = 0", "allowed_job_duration = 1"], True),
        (["allowed_execute_duration = 1", "job_max_vacate_time = 600"], True),
    ],
)
def test_a_job_that_backfills_is_ended_by_the_time_that_was_believed(pool, lines, backfills):
    pool.start("NUM_CPUS = 2\nNEGOTIATOR_RESERVATIONS = 1\nKILLING_TIMEOUT = 0")
    pool.sleepers(1, "allowed_execute_duration = 1000")
    pool.reaches("1.0", JobStatus.RUNNING)
    pool.sleepers(1, "request_cpus = 2")
    pool.script("trap '' TERM; sleep 1d", *lines)
    pool.run("reschedule")
    assert pool.job("3.0")["NumJobStarts"] == backfills
    if backfills:
        assert "time limit of 1 seconds" in pool.reaches("3.0", JobStatus.HELD)["HoldReason"]
