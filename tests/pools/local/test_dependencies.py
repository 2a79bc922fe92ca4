"""Each kind of condition, in a running pool."""

import pytest

from negotiator.model.jobs import JobStatus
from tests.support.local_pools import eventually

#: A task ends, with the code in it, when its own file appears.
GATED = "f=end$NEGOTIATOR_JOB_ID; while [ ! -s $f ]; do sleep 0.02; done; exit $(cat $f)"


def submit(pool, *flags, line="true"):
    return pool.run("submit", "--parsable", *flags, "--wrap", line).stdout.strip()


def script(pool, directive):
    return pool.run("submit", "--parsable", input=f"#{directive}\ntrue").stdout.strip()


def end(pool, job, code):
    (pool.folder / f"end{job}").write_text(str(code))
    pool.reaches(job, JobStatus.COMPLETED)


def state(pool, job):
    """Return what a job waits for, or else whether it was stopped or is free to run."""
    ad = pool.job(job)
    stopped = {JobStatus.HELD: "held", JobStatus.REMOVED: "removed"}
    return stopped.get(ad["JobStatus"]) or ad.string("WaitingFor") or "free"


#: By dependency, the states once 1.1 has failed, and once 1.2 has then succeeded.
STATES = {
    "afterok:1": ("held", "held"),
    "afterok:1_2": ("1.2", "free"),
    "afterany:1": ("afterany:1", "free"),
    "afternotok:1": ("afterany:1", "free"),
    "afternotok:1_1": ("free", "free"),
    "afternotok:1_2": ("afternotok:1.2", "held"),
    "afterok:1_1?afterok:1_2": ("1.2", "free"),
    "afterok:1_1?afternotok:1_2": ("afternotok:1.2", "held"),
    "after:1": ("free", "free"),
}


@pytest.mark.parametrize("late", [False, True])
def test_each_kind_means_the_same_before_and_after_its_parent_ends(pool, late):
    pool.start("NUM_CPUS = 4")
    submit(pool, "--array", "1-2", line=GATED)

    def children():
        return {each: submit(pool, "--dependency", each) for each in STATES}

    jobs = {} if late else children()
    pool.stop()
    pool.start().run("reschedule")
    for step, (parent, code) in enumerate((("1.1", 3), ("1.2", 0))):
        end(pool, parent, code)
        jobs = children() if late else jobs
        expected = {each: states[step] for each, states in STATES.items()}
        assert {each: state(pool, job) for each, job in jobs.items()} == expected


def test_a_task_waits_for_its_counterpart_and_a_singleton_for_its_namesakes(pool):
    pool.start("NUM_CPUS = 4")
    submit(pool, "--array", "1-2", "--name", "fit", line=GATED)
    submit(pool, "--array", "1-3", "--dependency", "aftercorr:1")
    submit(pool, "--name", "fit", "--dependency", "singleton")
    submit(pool, "--name", "other", "--dependency", "singleton")
    script(pool, "BSUB -w ended(fi*)")
    end(pool, "1.2", 0)
    states = [state(pool, job) for job in ("2.1", "2.2", "2.3", "3", "4", "5")]
    assert states == ["1.1", "free", "1", "afterany:1", "free", "afterany:1,afterany:3"]
    assert "it waits for job 1 to end" in pool.run("why", 3).stdout
    pool.reaches("4", JobStatus.COMPLETED)
    assert state(pool, script(pool, "BSUB -w done(other)")) == "free"
    refused = pool.run("submit", input="#BSUB -w done(nobody)\n", status=1)
    assert "no job of that name" in refused.stderr


def test_a_job_waits_for_a_moment_or_for_some_minutes_after_a_start(pool):
    pool.start()
    submit(pool, "--hold")
    submit(pool, "--dependency", "after:1+5")
    script(pool, "SBATCH --begin=now+2")
    assert state(pool, "2") == "after:1+5"
    pool.stop()
    pool.start().run("release", 1)
    started = pool.reaches("1", JobStatus.COMPLETED)["JobStartDate"]
    assert state(pool, "2") == f"begin:{started + 300}"
    assert "it waits until 2" in pool.run("why", 2).stdout
    late = pool.reaches("3", JobStatus.COMPLETED)
    assert late["JobStartDate"] >= int(late["AfterJobs"].removeprefix("begin:"))


def test_pbs_removes_the_whole_chain_that_can_never_run(pool):
    pool.start()
    submit(pool, line=GATED)
    script(pool, "PBS -W depend=afterok:1")
    script(pool, "SBATCH -d afterok:2 --kill-on-invalid-dep=yes")
    submit(pool, "--dependency", "afterany:3")
    end(pool, "1.0", 1)
    late = script(pool, "PBS -W depend=afterok:1.negotiator")
    pool.finish()
    assert [state(pool, job) for job in ("2", "3", "4", late)] == [
        *["removed"] * 2,
        "free",
        "removed",
    ]
    assert submit(pool) == "6"


def test_success_is_the_same_for_retries_after_and_rerun(pool):
    pool.start()
    pool.script("exit 3", "success_exit_code = 3")
    pool.script("exit 0", "success_exit_code = 3", "max_retries = 1")
    good, bad = submit(pool, "--after", 1), submit(pool, "--after", 2)
    pool.reaches(good, JobStatus.COMPLETED)
    pool.reaches(bad, JobStatus.HELD)
    assert pool.run("rerun", 1, 2, "--failed").stdout == "1 job(s) submitted to cluster 5.\n"
    assert pool.job("5")["RerunOf"] == 2


def test_jobs_that_are_rerun_together_keep_their_order(pool):
    pool.start("NUM_CPUS = 4")
    submit(pool, "--array", "1-2", line=GATED)
    submit(pool, "--array", "1-2", "--dependency", "aftercorr:1")
    submit(pool, "--after", 1)
    pool.run("rm", 2, 3)
    end(pool, "1.1", 1)
    assert pool.run("rerun", "1.1", 2, 3).stderr == ""
    assert [state(pool, job) for job in ("5.1", "5.2", "6")] == ["4.1", "1.2", "4,1.2"]
    assert "does not wait for all of job 1," in pool.run("rerun", 3).stderr
    end(pool, "1.2", 0)
    end(pool, "4.1", 0)
    eventually(lambda: not pool.client.jobs())
