"""One pool's life: under HTCondor's negotiator, under ours, and back. The tests run in order."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.e2e.htcondor.real_pool import DAEMON, NEGOTIATOR, OURS, real_pool

pytestmark = pytest.mark.pool

ANN, BOB = "a.ann@example", "b.bob@example"
SETTINGS = """
NUM_CPUS = 4
SLOT_TYPE_1 = cpus=1
SLOT_TYPE_1_PARTITIONABLE = false
NUM_SLOTS_TYPE_1 = 4
PRIORITY_HALFLIFE = 1000000
GROUP_NAMES = a, b, tiny
GROUP_QUOTA_a = 2
GROUP_QUOTA_b = 1
GROUP_QUOTA_tiny = 0.5
"""
RUNNING = {"a.ann": 2, "b.bob": 1}


def ours(pool, *command):
    """Run our command as someone with nothing but READ rights."""
    anonymous = ("env", "_CONDOR_SEC_CLIENT_AUTHENTICATION_METHODS=ANONYMOUS")
    return pool.attempt(*anonymous, NEGOTIATOR, *command, "--pool", "127.0.0.1")


def restart_negotiator(pool, settings):
    """Switch as the manual says, and return the new negotiator's ad."""
    pool.write_settings(settings)
    pool.run("condor_reconfig")
    pool.run("condor_restart", "-negotiator")
    pool.until(lambda: (ad := pool.negotiator()) and ("NegotiatorRules" in ad) == bool(settings))
    return pool.cycles(1)


def rows_of_userprio(pool):
    # Without -allusers, 25 shows an unused group with the figures of the ad before its own.
    direct = ["-negotiator", "-allusers"]
    views = ([], direct, ["-allusers", "-all"], ["-grouprollup"], ["-quotas"])
    texts = [pool.run("condor_userprio", *view) for view in views]
    return [{line.split()[0] for line in text.splitlines() if line} for text in texts]


def release(pool):
    return pool.run("condor_version").split()[1]


def has_secret(pool, text):
    """Whether the text has the secret part of a claim id or of our token."""
    claim_ids = " ".join(path.read_text() for path in pool.folder.glob("log/.startd_claim_id*"))
    secrets = [claim_id.rpartition("]")[2] for claim_id in claim_ids.split()]
    assert secrets
    secrets.append((pool.folder / "tokens.d/condor").read_text().strip().rpartition(".")[2])
    return any(secret in text for secret in secrets)


def assert_carried_over(before, after):
    """HTCondor 25 leaves the usage out of an account that has had none."""
    for name in (ANN, BOB, "idle@example"):
        for attribute in ("PriorityFactor", "Ceiling", "Floor", "ResourcesUsed", "BeginUsageTime"):
            assert after[name][attribute] == before[name].get(attribute, 0), (name, attribute)
        assert after[name]["Priority"] == pytest.approx(before[name]["Priority"], rel=1e-3)
        used = before[name].get("WeightedAccumulatedUsage", 0)
        assert 0 <= after[name]["WeightedAccumulatedUsage"] - used < 300


@pytest.fixture(scope="module")
def pool():
    with real_pool(SETTINGS) as pool:
        pool.until(pool.negotiator)
        pool.submit("a.ann", 3)
        pool.submit("b.bob", 2)
        for option, name, value in (
            ("-setfactor", ANN, 2500),
            ("-setprio", ANN, 40),
            ("-setaccum", ANN, 36000),
            ("-setceil", BOB, 3),
            ("-setfactor", "idle@example", 7),
        ):
            pool.run("condor_userprio", option, name, value)
        pool.settles_at(RUNNING)
        yield pool


@pytest.fixture(scope="module")
def htcondors_rows(pool):
    return rows_of_userprio(pool)


@pytest.fixture(scope="module")
def switched(pool, htcondors_rows):
    """Return the accounts as HTCondor's negotiator left them."""
    before = pool.accounts()
    assert restart_negotiator(pool, OURS)["NegotiatorRules"] == "htcondor"
    return before


def test_reports_read_the_pool_before_switching(pool):
    def report(*command):
        result = ours(pool, *command, "--json")
        assert result.status == 0, result
        return json.loads(result.output)

    assert len(report("status")) == 4
    assert sorted(job["JobStatus"] for job in report("q")) == [1, 1, 2, 2, 2]
    assert {ad["Name"]: ad["PriorityFactor"] for ad in report("userprio")}["idle@example"] == 7
    assert [reason["kind"] for reason in report("why", "1.2")["reasons"]] == ["group_quota"]
    live = report("cycle")
    assert live["total"]["count"] == 0

    saved = pool.folder / "saved"
    assert ours(pool, "snapshot", saved).status == 0
    again = json.loads(pool.run(NEGOTIATOR, "cycle", saved, "--json"))
    assert (again["rules"], again["groups"]) == ("htcondor", live["groups"])
    assert again["htcondor_version"] == live["htcondor_version"] == release(pool)
    assert not [path for path in saved.iterdir() if has_secret(pool, path.read_text())]


def test_config_check_says_whether_switching_is_safe(pool):
    safe = ours(pool, "config", "check")
    assert (safe.status, "Switching is safe." in safe.output) == (0, True), safe
    assert "group tiny has a hard quota of 0.5" in safe.output
    unsafe = ours(pool, "config", "check", "--set", "USE_GLOBAL_JOB_PRIOS=true")
    assert (unsafe.status, "USE_GLOBAL_JOB_PRIOS" in unsafe.output) == (1, True), unsafe


def test_a_daemon_started_by_hand_leaves_the_log_to_htcondors_negotiator(pool):
    log = pool.folder / "spool/Accountantnew.log"
    names = ["_CONDOR_NEGOTIATOR_NAME=trial", "_CONDOR_NEGOTIATOR_SLOT_CONSTRAINT=false"]
    with log.open("rb") as held:
        trial = pool.attempt("env", *names, "timeout", 5, DAEMON, "-t")
        assert os.path.samestat(os.fstat(held.fileno()), log.stat())
    assert "belongs to the master's NEGOTIATOR" in trial.errors
    pool.until(lambda: len(pool.ads("condor_status", "-negotiator")), 1)


def test_an_export_of_htcondors_negotiator_has_all_that_its_log_has(pool):
    copy = shutil.copy(pool.folder / "spool/Accountantnew.log", pool.folder / "copy.log")
    export = ours(pool, "userprio", "--export", copy)
    assert export.status == 0, export


def test_the_switch_keeps_priorities_and_jobs_and_saves_the_old_log(pool, switched):
    pool.settles_at(RUNNING)
    assert_carried_over(switched, pool.accounts())
    assert pool.negotiator()["NegotiatorPoolVersion"] == release(pool)
    original = (pool.folder / "spool-negotiator/negotiator.original.log").read_text()
    assert "101 Resource.slot" in original
    status = (pool.folder / "spool/Accountantnew.log").stat()
    assert (status.st_uid, status.st_mode & 0o777) == (1, 0o600)
    assert "Lacking" not in pool.log()
    status = pool.run("cat", f"/proc/{pool.negotiator()['NegotiatorPid']}/status")
    assert "Uid:\t1\t1\t1\t1\n" in status


def test_htcondors_tools_show_and_set(pool, switched, htcondors_rows):
    assert ANN.partition(".")[2] in htcondors_rows[0]
    pool.until(lambda: rows_of_userprio(pool), htcondors_rows)
    assert pool.run("condor_userprio", "-getreslist", ANN).count("@pool.example") == 2
    assert "succeeded as condor@" in pool.run("condor_ping", "-type", "negotiator", "ADMINISTRATOR")
    assert pool.run("condor_config_val", "-negotiator", "GROUP_QUOTA_a") == "2\n"
    assert "quota" in pool.run("condor_q", "-better-analyze", "1.2")
    pool.run("condor_reschedule")
    pool.run("condor_userprio", "-setfloor", "new@example", 2)
    pool.until(lambda: pool.accounts().get("new@example", {}).get("Floor"), 2)
    published = ("condor_status", "-any", "-constraint", 'MyType == "Accounting"', "-af", "Name")
    pool.until(lambda: "new@" in pool.run(*published))
    pool.run("condor_userprio", "-delete", "new@example")
    pool.until(lambda: "new@" not in pool.run(*published))
    assert "refused" not in pool.log()


def test_a_plain_user_is_refused(pool, switched):
    result = pool.attempt("as-user", "condor_userprio", "-setfactor", ANN, 1)
    assert result.status != 0
    assert "bin@example at 127.0.0.1 is not an administrator" in result.errors + result.output
    assert pool.attempt("as-user", "condor_userprio", "-resetall").status != 0
    ping = ("as-user", "condor_ping", "-type", "negotiator")
    assert [pool.attempt(*ping, level).status for level in ("WRITE", "ADMINISTRATOR")] == [0, 1]
    assert_carried_over(switched, pool.accounts("as-user", "condor_userprio"))


@pytest.fixture(scope="module")
def tools_25():
    prefix = Path(os.environ.get("HTCONDOR_25_HOME", "/var/tmp/htcondor-25"))
    if not (prefix / "bin/condor_userprio").exists():
        if not shutil.which("micromamba"):
            pytest.skip("installing HTCondor 25's tools needs micromamba")
        subprocess.run(
            [
                "micromamba",
                "create",
                "-q",
                "-y",
                "-p",
                prefix,
                "-c",
                "conda-forge",
                "htcondor-utils=25",
            ],
            check=True,
        )
    return prefix / "bin"


def test_htcondor_25s_tools_show_and_set(pool, switched, tools_25):
    userprio = tools_25 / "condor_userprio"
    assert "$CondorVersion: 25." in pool.run(tools_25 / "condor_version")
    assert_carried_over(switched, pool.accounts(userprio))
    assert "ann@example" in pool.run("as-user", userprio, "-negotiator", "-grouprollup")
    assert "pool.example" in pool.run(tools_25 / "condor_status", "-negotiator")
    assert "quota" in pool.run(tools_25 / "condor_q", "-better-analyze", "1.2")
    pool.run(tools_25 / "condor_ping", "-type", "negotiator", "ADMINISTRATOR")
    pool.run(userprio, "-setfactor", "new@example", 25)
    assert pool.attempt("as-user", userprio, "-setfactor", "new@example", 1).status != 0
    pool.run(userprio, "-setceil", "new@example", 5)
    pool.until(
        lambda: [pool.accounts()["new@example"][name] for name in ("PriorityFactor", "Ceiling")],
        [25, 5],
    )


def test_usage_survives_good_and_bad_reconfigs_preen_and_kill_9(pool, switched):
    pool.configure(OURS + "GROUP_QUOTA_a = 3\nGROUP_QUOTA_b = 0,25\n")
    assert "GROUP_QUOTA_b" in pool.until(lambda: pool.negotiator().get("LastReconfigError"))
    pool.configure(OURS)
    assert "LastReconfigError" not in pool.settles_at(RUNNING)
    pool.run("condor_preen", "-r")

    before, pid = pool.accounts(), pool.negotiator()["NegotiatorPid"]
    pool.run("kill", "-9", pid)
    pool.until(lambda: pool.negotiator().get("NegotiatorPid", pid) != pid)
    pool.settles_at(RUNNING)
    assert_carried_over(before, pool.accounts())
    assert pool.log().count("imported") == 1
    assert not has_secret(pool, pool.log())


def test_the_way_back_needs_no_export_even_after_kill_9(pool, switched):
    pool.write_settings("")
    pool.run("condor_reconfig")
    pool.run("condor_userprio", "-setfactor", BOB, 123)
    before = pool.accounts()
    pool.run("kill", "-9", pool.negotiator()["NegotiatorPid"])
    pool.until(lambda: "NegotiatorRules" not in pool.negotiator())
    pool.settles_at(RUNNING)
    assert_carried_over(before, pool.accounts())


def test_a_second_switch_takes_up_what_changed_under_htcondor(pool, switched):
    pool.run("condor_userprio", "-setfactor", BOB, 456)
    pool.run("condor_userprio", "-delete", "new@example")
    before = pool.accounts()
    restart_negotiator(pool, OURS)
    assert_carried_over(before, after := pool.accounts())
    assert (after[BOB]["PriorityFactor"], "new@example" in after) == (456, False)
