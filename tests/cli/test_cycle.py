import os
import pty
import subprocess
import sys

from tests.support.saved_pools import FITS_NOWHERE, HALVES, Pool, campus, json_of, row, run


def test_json_has_the_decisions_and_every_idle_job(tmp_path):
    Pool(HALVES).slots(2, Memory=1).idle("a.ann", 2).save(tmp_path)
    cycle = json_of("cycle", tmp_path)
    assert cycle["total"] == cycle["matches"]["a.ann@example"] == {"count": 1, "weight": 1.0}
    assert cycle["pairs"]["1.0"].startswith("slot1@node")
    assert cycle["pairs"]["1.1"] is None
    assert cycle["groups"]["a"] == {
        "parent": "<none>",
        "effective_quota": 1,
        "subtree_quota": 1,
        "requested": 2,
        "allocated": 1,
        "usage": 0,
        "skipped": None,
        "matches": {"count": 1, "weight": 1.0},
    }
    assert cycle["groups"]["b"]["skipped"] == "zero_allocation"
    assert cycle["groups_quota_limit"] == ["a"]
    assert (cycle["rules"], cycle["seconds"].keys()) == ("strict", {"load", "cycle"})
    assert "refusals" not in cycle


def test_why_adds_the_refusals(tmp_path):
    Pool(HALVES).slots(2).idle("a.ann", 3).save(tmp_path)
    (refusal,) = json_of("cycle", tmp_path, "--why")["refusals"]
    (reason,) = refusal["reasons"]
    assert refusal["jobs"] == ["1.1", "1.2"]
    assert (reason["kind"], reason["name"], reason["allowed"]) == ("group_quota", "a", 1)


def test_an_unbounded_limit_is_still_json(tmp_path):
    Pool("NEGOTIATOR_IGNORE_USER_PRIORITIES = true").slots(2).idle("ann", 3).save(tmp_path)
    assert json_of("cycle", tmp_path, "--rules", "HTCondor")["total"]["count"] == 2


def test_like_numbered_jobs_of_two_schedds_stay_apart(tmp_path):
    pool = Pool().slots(3).idle("ann", 2, ClusterId=7, GlobalJobId="east#7#1")
    pool.idle("ben", 1, ClusterId=7, GlobalJobId="west#7#1").save(tmp_path)
    pairs = json_of("cycle", tmp_path)["pairs"]
    assert pairs.keys() == {"east#7.0", "west#7.0", "7.1"}
    assert len(set(pairs.values())) == 3
    assert row(run("q", "--from", tmp_path).stdout, "west")[-4:] == ["7.0", "about", "to", "start"]


def test_the_report_parts_demand_that_can_run_from_demand_that_cannot(tmp_path):
    pool = Pool(HALVES + "GROUP_ACCEPT_SURPLUS = true").slots(12).idle("a.ann", 20)
    pool.idle("b.ben", 30, Requirements=FITS_NOWHERE).save(tmp_path)
    report = run("cycle", tmp_path).stdout
    # Quota, allocation, usage, demand, matched jobs and weight, idle that can and cannot run.
    assert row(report, "a")[:8] == ["6", "6", "-", "20", "12", "12", "8", "-"]
    assert row(report, "b")[:8] == ["6", "6", "-", "30", "-", "-", "-", "30"]
    can, cannot = report.split("Can run later:")[1].split("Cannot run as things are:")
    assert "8 jobs of a.ann@example (1.12-19)" in can
    assert "30 jobs of b.ben@example (2.0-29)\n      job_requirements:" in cannot


def test_a_job_larger_than_a_hard_quota_cannot_run(tmp_path):
    pool = Pool(HALVES).slots(1, Cpus=16, PartitionableSlot=True)
    pool.idle("a.ann", 1, RequestCpus=12).save(tmp_path)
    assert "0 can run later, 1 cannot" in run("cycle", tmp_path).stdout


def test_a_group_that_only_lacks_surplus_today_can_run_later(tmp_path):
    config = "GROUP_NAMES = a, b\nGROUP_QUOTA_a = 2\nGROUP_ACCEPT_SURPLUS_b = true"
    pool = Pool(config).slots(2).idle("a.ann", 2, Requirements=FITS_NOWHERE).idle("b.ben", 1)
    pool.config += "\nGROUP_QUOTA_MAX_ALLOCATION_ROUNDS = 1"
    report = run("cycle", pool.save(tmp_path), "--rules", "htcondor").stdout
    assert "1 can run later, 2 cannot" in report


def test_a_quota_just_under_two_is_never_shown_as_two(tmp_path):
    pool = Pool("GROUP_NAMES = a\nGROUP_QUOTA_DYNAMIC_a = 0.333").slots(5).running("a.ann", 1)
    pool.idle("a.ann", 1).save(tmp_path)
    assert row(run("cycle", tmp_path).stdout, "a")[0] == "1.998"
    assert row(run("userprio", "-quotas", "--from", tmp_path).stdout, "a")[:2] == ["33.3%", "1.998"]


def test_the_report_says_who_is_skipped_and_who_is_preempted(tmp_path):
    pool = Pool(HALVES).running("a.ann", 2).idle("a.ann", 1).idle("b.ben", 1)
    assert "skipped: at or over quota (usage=2)" in run("cycle", pool.save(tmp_path)).stdout
    pool.config += "PREEMPTION_REQUIREMENTS = true"
    report = run("cycle", pool.save(tmp_path)).stdout
    assert "preempts a.ann@example by priority" in report
    assert "loses 1 slot" in report


def test_a_large_report_has_the_whole_tree_and_says_what_it_leaves_out(tmp_path):
    campus().save(tmp_path)
    brief, whole = run("cycle", tmp_path).stdout, run("cycle", tmp_path, "-all").stdout
    assert brief.count("─ ") == whole.count("─ ") == 105
    assert "--all shows them" in brief
    assert "--all shows them" not in whole
    assert all(name in whole for name in json_of("cycle", tmp_path)["matches"])


def test_a_name_cannot_steer_the_terminal(tmp_path):
    Pool().slots(1).idle("\x1b[2J[bold]x", 2).save(tmp_path)
    for command in (["cycle"], ["userprio", "--from"], ["status", "-submitters", "--from"]):
        assert "\\x1b[2J[bold]x@example" in run(*command, tmp_path).stdout


def test_progress_shows_on_a_terminal_and_leaves_the_result_clean(tmp_path):
    Pool().slots(1).idle("ann", 1).save(tmp_path)
    screen, terminal = pty.openpty()
    line = [sys.executable, "-m", "negotiator", "cycle", "--json", tmp_path]
    environ = os.environ | {"TERM": "xterm"}
    result = subprocess.run(line, stdout=subprocess.PIPE, stderr=terminal, env=environ, check=True)
    drawn = os.read(screen, 2**16)
    os.close(screen)
    os.close(terminal)
    assert b"Reading" in drawn
    assert result.stdout.startswith(b'{"rules"')
