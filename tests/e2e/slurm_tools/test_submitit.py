import operator
import os
import time

import pytest

from tests.support.local_pools import eventually

pytestmark = pytest.mark.tools


@pytest.fixture
def submitit():
    import submitit

    submitit.SlurmJob.watcher.clear()  # Every pool counts its jobs from 1.
    return submitit


def executor(submitit, **parameters):
    found = submitit.AutoExecutor(folder="logs")
    assert found.cluster == "slurm"
    found.update_parameters(**{"timeout_min": 5, "mem_gb": 0.5} | parameters)
    return found


def reaches(job, state):
    eventually(lambda: time.sleep(0.3) or job.get_info()["State"] == state)


def test_jobs_arrays_and_several_tasks_succeed(submitit):
    one = executor(submitit, gpus_per_node=1).submit(os.getenv, "CUDA_VISIBLE_DEVICES")
    array = executor(submitit, slurm_array_parallelism=2).map_array(operator.neg, [1, 2, 3])
    ranks = executor(submitit, tasks_per_node=2).submit(
        lambda: submitit.JobEnvironment().global_rank
    )
    assert one.result() == "G0"
    assert {job.job_id: job.result() for job in array} == {"2_0": -1, "2_1": -2, "2_2": -3}
    assert ranks.results() == [0, 1]
    reaches(array[2], "COMPLETED")


def test_a_job_fails_and_others_are_cancelled(submitit):
    failing = executor(submitit).submit(operator.truediv, 1, 0)
    running, waiting = executor(submitit, slurm_array_parallelism=1).map_array(
        time.sleep, [999] * 2
    )
    with pytest.raises(submitit.core.utils.FailedJobError, match="ZeroDivisionError"):
        failing.result()
    reaches(failing, "FAILED")
    reaches(running, "RUNNING")
    assert not waiting.done(force_check=True)
    for job in (waiting, running):
        job.cancel()
        reaches(job, "CANCELLED")
        assert job.done(force_check=True)


def test_a_job_that_times_out_is_requeued_from_its_checkpoint_or_else_ends(submitit):
    class Training:
        def __call__(self, resumed=False):
            return "resumed" if resumed else time.sleep(999)

        def checkpoint(self, resumed=False):
            return submitit.helpers.DelayedSubmission(self, resumed=True)

    warned = executor(submitit, timeout_min=1, slurm_signal_delay_s=48)
    resuming, giving_up = warned.submit(Training()), warned.submit(time.sleep, 999)
    unwarned = executor(
        submitit, slurm_use_srun=False, slurm_additional_parameters={"time": "0:03"}
    )
    reaches(unwarned.submit(time.sleep, 999), "TIMEOUT")
    assert resuming.result() == "resumed"
    assert "Requeued job 1" in resuming.stdout()
    with pytest.raises(
        submitit.core.utils.FailedJobError, match="timed-out and not checkpointable"
    ):
        giving_up.result()
