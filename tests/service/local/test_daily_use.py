"""`--after`, `prio`, `rerun`, `logs`, and the reasons in `q`."""

from negotiator.model.jobs import JobStatus

GATE = "while [ ! -e go ]; do sleep 0.02; done"


def submit(pool, line, *flags):
    return pool.run("submit", "--parsable", *flags, "--", line).stdout.strip()


def test_a_job_starts_after_its_parents_succeed_even_across_a_restart(pool):
    pool.start("NUM_CPUS = 4\nMAX_HISTORY_JOBS = 0")
    first = submit(pool, f"{GATE}; echo parent >> order", "--count", 2)
    second = submit(pool, "echo child >> order", "--after", first)
    submit(pool, "echo grandchild >> order", "--after", f"{second}.0", "--after", f"{first}.1")
    pool.stop()
    pool.start().run("reschedule")
    assert pool.running() == ["1.0", "1.1"]
    assert "after 1" in pool.run("q").stdout
    assert "waits for job 2.0 and 1.1 to succeed" in pool.run("why", 3).stdout
    (pool.folder / "go").touch()
    assert pool.lines("order", 4) == ["parent", "parent", "child", "grandchild"]


def test_a_job_whose_parent_failed_is_held_with_that_reason_until_released(pool):
    pool.start("NUM_CPUS = 4")
    submit(pool, f"{GATE}; exit $NEGOTIATOR_JOB_INDEX", "--count", 2)
    submit(pool, "exit 0", "--after", 1)
    (pool.folder / "go").touch()
    assert pool.reaches("2.0", JobStatus.HELD)["HoldReason"].endswith("exited with code 1")
    pool.run("wait", 1)
    late, good = submit(pool, "exit 0", "--after", "1.1"), submit(pool, "exit 0", "--after", "1.0")
    assert "Job 1.1" in pool.job(late)["HoldReason"]
    pool.reaches(good, JobStatus.COMPLETED)
    pool.run("release", 2)
    pool.reaches("2.0", JobStatus.COMPLETED)
    orphan = submit(pool, "exit 0", "--after", late)
    pool.run("rm", late)
    assert pool.job(orphan)["HoldReason"].endswith("was removed")
    assert "no such job" in pool.run("submit", "--after", 99, "--", "true", status=1).stderr


def test_prio_reorders_waiting_jobs_and_leaves_running_ones_alone(pool):
    pool.start("NUM_CPUS = 1")
    submit(pool, f"{GATE}; echo $NEGOTIATOR_JOB_INDEX >> order", "--count", 4)
    pool.run("reschedule")
    pool.run("prio", "-p", 5, 1)
    pool.run("prio", "+1", "1.3")
    pool.run("prio", "-12", "1.1")
    (pool.folder / "go").touch()
    assert pool.lines("order", 4) == ["0", "3", "2", "1"]
    assert (pool.job("1.1")["JobPrio"], pool.job("1.0")["NumJobStarts"]) == (-7, 1)


def test_rerun_repeats_the_failed_jobs_with_their_indexes_and_environment(pool, monkeypatch):
    pool.start("NUM_CPUS = 1")
    monkeypatch.setenv("WORD", "old")
    submit(pool, "echo $WORD$NEGOTIATOR_JOB_INDEX >> ran; exit $NEGOTIATOR_JOB_INDEX", "--count", 3)
    pool.finish()
    monkeypatch.setenv("WORD", "new")
    rerun = pool.run("rerun", 1, "--failed")
    assert (rerun.stdout, rerun.stderr) == ("2 job(s) submitted to cluster 2.\n", "")
    pool.finish()
    assert pool.lines("ran") == ["old0", "old1", "old2", "old1", "old2"]
    assert "not in the history" in pool.run("rerun", "1.7", status=1).stderr


def test_logs_follows_a_job_from_the_queue_to_its_end(pool):
    pool.start()
    submit(pool, "echo one; sleep 0.3; echo two; echo oops >&2", "-e", "errors")
    followed = pool.run("logs", "-f", 1)
    assert (followed.stdout, followed.stderr) == ("one\ntwo\n", "oops\n")
    assert pool.run("logs", "1.0").stdout == "one\ntwo\n"
    pool.sleepers(1)
    assert "does not save its output" in pool.run("logs", 2, status=1).stderr


def test_q_says_in_brief_why_each_batch_waits(pool):
    pool.start("NUM_CPUS = 2\nLIC_LIMIT = 1")
    pool.sleepers(2, "concurrency_limits = lic")
    pool.sleepers(1, "request_cpus = 2")
    pool.sleepers(1, "request_cpus = 3")
    pool.run("reschedule")
    rows = pool.run("q").stdout.splitlines()[2:5]
    assert [row.rpartition("  ")[2] for row in rows] == [
        "limit lic",
        "pool full",
        "never: its requirements",
    ]
