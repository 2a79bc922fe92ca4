import operator
import os
import time

import pytest

from tests.support.local_pools import PATIENCE, eventually
from tests.support.slurm_commands import reaches, slurm, time_out

pytestmark = pytest.mark.tools


def slurm_cluster(**settings):
    from dask_jobqueue import SLURMCluster

    return SLURMCluster(
        cores=1,
        memory="600MB",
        log_directory="logs",
        scheduler_options={"host": "127.0.0.1", "dashboard_address": None},
        worker_extra_args=["--host 127.0.0.1", "--no-dashboard"],
        **settings,
    )


def test_workers_compute_and_leave_the_queue_when_the_cluster_closes():
    with slurm_cluster() as cluster, cluster.get_client() as client:
        cluster.scale(2)
        client.wait_for_workers(2, timeout=PATIENCE)
        assert sorted(client.run(os.getenv, "SLURM_JOB_ID").values()) == ["1", "2"]
        assert client.submit(operator.mul, 6, 7).result() == 42
        with pytest.raises(ZeroDivisionError):
            client.submit(operator.truediv, 1, 0).result()
    eventually(lambda: not slurm("squeue", "-h"))


def test_a_worker_that_waits_is_cancelled_and_one_that_cannot_start_fails():
    with slurm_cluster(job_extra_directives=["--begin=now+1hour"]) as cluster:
        cluster.scale(1)
        eventually(lambda: slurm("squeue", "-ho", "%j %r") == ["dask-worker BeginTime"])
        cluster.scale(0)
        reaches(1, "CANCELLED")
    with slurm_cluster(python="/bin/false") as cluster:
        cluster.scale(1)
        reaches(2, "FAILED")


def test_another_worker_takes_over_from_one_that_times_out():
    def outlast_the_first_job():
        return time.sleep(999) if os.environ["SLURM_JOB_ID"] == "1" else "done"

    with slurm_cluster() as cluster, cluster.get_client() as client:
        cluster.scale(1)
        client.wait_for_workers(1, timeout=PATIENCE)
        result = client.submit(outlast_the_first_job)
        time_out(1)
        cluster.scale(2)
        assert result.result(timeout=PATIENCE) == "done"
