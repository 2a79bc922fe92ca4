"""What an administrator does to a running pool: edits, limits, the site's policy and drains."""

import json
import time

import pytest

from negotiator.model.jobs import JobStatus
from tests.support.local_pools import eventually

LIMITS = """
settings: {NUM_CPUS: 2, MEMORY: 1000, DEFAULT_JOB_TIME: 1h, MAX_JOB_TIME: 2h, MAX_JOB_MEMORY: 500M}
queues:
  normal: {default: true}
  long: {max_time: 2d, default_memory: 50M}
"""


def row(pool, *words):
    """Return the first row of `q`, from its last count on."""
    headings, first = pool.run("q", *words).stdout.splitlines()[1:3]
    return first[headings.index("CPUS") :].split()


def test_an_edit_lets_a_job_start_that_never_could(pool):
    pool.start("NUM_CPUS = 2\nMEMORY = 1000")
    script = "#!/bin/sh\n#SBATCH -c 8 --mem-per-cpu=1G --gpus=1 -o out\n"
    pool.submit(
        script + "echo $SLURM_CPUS_PER_TASK $SLURM_MEM_PER_NODE $SLURM_GPUS$SLURM_MEM_PER_CPU"
    )
    pool.run("submit", "-n", 8, "--", "sh", "-c", "echo $LSB_DJOB_NUMPROC > cores")
    assert row(pool, 1)[:3] == ["8", "1", "-"]
    assert "no slot could ever match" in pool.run("edit", 1, "--cpus", 2, "--gpus", 0).stderr
    assert pool.run("edit", 1, 2, "--cpus", 2, "--mem", "100M").output == "2 jobs edited.\n"
    pool.finish()
    assert (pool.lines("out"), pool.lines("cores")) == (["2 100"], ["2"])
    assert pool.job("2.0")["MemoryProvisioned"] == 100


def test_a_job_that_is_edited_to_want_a_gpu_waits_for_one(pool):
    pool.start().run("submit", "--hold", "--", "true")
    pool.run("edit", 1, "--gpus", 1)
    pool.run("release", 1)
    assert "Waiting will not help" in pool.run("why", 1).stdout


def test_an_edit_is_whole_and_outlasts_a_crash(pool):
    pool.start("NUM_CPUS = 1", own_process=True)
    pool.run("submit", "--count", 2, "--time", "1h", "--", "sleep", "1d")
    pool.run("reschedule")
    assert "job 1.0: it is running" in pool.run("edit", 1, "--mem", "1G", status=1).stderr
    assert pool.job("1.1")["RequestMemory"] == 0
    pool.run("edit", 1, "--time", "+1h")
    pool.stop()
    pool.start()
    [name] = pool.service.pool.runs
    eventually(lambda: pool.service.pool.runner.report(name).time_limit == 7200)
    assert [claim.time_limit for claim in pool.service.pool.claims()] == [7200]
    assert row(pool, "-nobatch", "1.1")[:3] == ["1", "0", "0+02:00:00"]
    assert row(pool)[2].startswith("0+01:59:")

    ran = time.time() - pool.job("1.0")["JobCurrentStartDate"]
    pool.run("edit", "1.0", "--time", f"{ran + 2:.0f}s")
    pool.run("wait", "1.0", status=124)
    assert " over time " in pool.run("history").stdout


def test_backfill_believes_an_extension(pool):
    pool.start("NUM_CPUS = 2\nNEGOTIATOR_RESERVATIONS = 1")
    pool.run("submit", "--time", "1h", "--", "sleep", "1d")
    pool.run("reschedule")
    pool.run("submit", "--cpus", 2, "--", "true")
    pool.run("submit", "--time", "2h", "--", "sleep", "1d")
    pool.run("reschedule")
    assert pool.running() == ["1.0"]
    pool.run("edit", 1, "--time", "3h")
    pool.reaches("3.0", JobStatus.RUNNING)


def test_jobs_get_the_defaults_of_their_queue_and_cannot_pass_its_maxima(pool):
    pool.configure(LIMITS, "pool.yaml")
    pool.start()
    for words in (["--time", "3h"], ["--dry-run", "--time", "3h"]):
        refusal = pool.run("submit", *words, "--", "true", status=1).stderr
        assert "0+03:00:00 of time, and the queue normal allows at most 0+02:00:00" in refusal
    for words in (["--mem", "1G"], ["-l", "mem=1gb"]):
        assert "at most 500 MiB" in pool.run("submit", *words, "--", "true", status=1).stderr
    pool.run("submit", "-q", "long", "--", "sleep", "1d")
    pool.sleepers(1, "allowed_execute_duration = NumJobStarts == 0 ? 60 : 0", "+MemoryLimit = 0")
    pool.run("reschedule")
    shown = pool.run("q", "-af", "AllowedExecuteDuration", "RequestMemory", "SiteMaxMemory")
    assert shown.stdout.splitlines() == ["3600 50 500", "60 128 500"]


def test_a_job_that_asks_for_no_memory_is_held_to_the_maximum(pool):
    pool.start("MAX_JOB_MEMORY = 10M")
    pool.run("submit", "--", "x=$(head -c 20000000 /dev/zero | tr '\\0' a); sleep 1d")
    pool.run("wait", 1, status=137)


def test_the_sites_expressions_and_caps_bind_every_job(pool):
    pool.start("""
        NUM_CPUS = 4
        PERIODIC_EXPR_INTERVAL = 1
        MAX_JOBS_RUNNING = 1
        MAX_JOBS_PER_OWNER = 4
        SYSTEM_PERIODIC_HOLD_NAMES = odd
        SYSTEM_PERIODIC_HOLD_odd = ProcId == 3
        SYSTEM_PERIODIC_HOLD_odd_REASON = strcat("job ", ProcId, " is odd")
        SYSTEM_PERIODIC_REMOVE = ProcId == 2
        """)
    pool.sleepers(2)
    assert (
        "MAX_JOBS_PER_OWNER is 4" in pool.run("submit", "--count", 3, "--", "true", status=1).stderr
    )
    pool.run("reschedule")
    assert pool.running() == ["1.0"]
    assert "MAX_JOBS_RUNNING" in pool.run("why", "1.1").stdout
    pool.run("rm", 1)
    pool.finish()
    pool.sleepers(4)
    held = pool.reaches("2.3", JobStatus.HELD)
    assert (held["HoldReason"], held["HoldReasonCode"]) == ("job 3 is odd", 26)
    assert "SYSTEM_PERIODIC_REMOVE" in pool.reaches("2.2", JobStatus.REMOVED)["RemoveReason"]


def test_a_drain_starts_nothing_says_why_and_outlasts_a_restart(pool):
    pool.start("NUM_CPUS = 2").sleepers(1)
    pool.reaches("1.0", JobStatus.RUNNING)
    assert "1 job may run on into the drain: 1.0" in pool.run("drain", "--reason", "a fan").stderr
    pool.stop()
    pool.start()
    sentence = "the machine is drained until further notice (a fan)"
    assert pool.run("submit", "--", "true").stderr == f"Warning: {sentence}\n"
    pool.run("reschedule")
    assert pool.run("why", 2).stdout.splitlines()[1:] == [f"  drain  {sentence}"]
    assert row(pool, 2)[-2:] == ["machine", "drained"]
    assert "closed_Adm" in pool.run("hosts").stdout
    pool.run("drain", "--requeue")
    pool.reaches("1.0", JobStatus.IDLE)
    pool.run("drain", "--for", "1s")
    pool.reaches("2.0", JobStatus.COMPLETED)
    assert "no drain to cancel" in pool.run("drain", "--cancel", status=1).stderr


def test_before_a_drain_only_jobs_that_end_in_time_start(pool):
    pool.start("NUM_CPUS = 3").run("drain", "--at", "now+1hour", "--for", "1h")
    for limit in (["--time", "2h"], [], ["--time", "30m"]):
        pool.run("submit", *limit, "--", "sleep", "1d")
    pool.run("reschedule")
    assert pool.running() == ["3.0"]
    assert "will be drained from" in pool.run("why", 1).stdout
    assert "will be drained from" in pool.run("edit", 3, "--time", "+1h").stderr
    pool.run("drain", "--cancel")
    eventually(lambda: len(pool.running()) == 3)


def test_the_report_covers_the_jobs_of_its_dates(pool):
    pool.start("NUM_CPUS = 2")
    pool.run("submit", "--cpus", 2, "--mem", "1G", "--time", "1s", "--", "sleep", "1d")
    pool.finish()
    today, hours = time.strftime("%Y-%m-%d"), pool.job("1.0")["RemoteWallClockTime"] / 3600
    [user] = json.loads(pool.run("report", "--until", today, "--json").stdout)["users"]
    assert (user["jobs"], user["timeouts"], user["hours_asked"]) == (1, 1, 1 / 3600)
    assert (user["core_hours_asked"], user["gib_hours_asked"]) == pytest.approx((2 * hours, hours))
    assert user["user"] in pool.run("report").stdout
    assert len(pool.run("report", "--until", "2d", "--csv").stdout.splitlines()) == 1
