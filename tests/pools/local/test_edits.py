"""What a user who is no administrator may edit."""

import pytest

from negotiator.config.load import load_config
from negotiator.errors import NegotiatorError
from negotiator.model.jobs import JobId, JobStatus, time_limit
from negotiator.pools.lease import Lease
from negotiator.pools.local.edits import Edit, Editor
from negotiator.pools.local.jobs import Job, QueuedCluster, RunAttempt

MAXIMA = {"MAX_JOB_TIME": "2h", "MAX_JOB_MEMORY": "1G"}
POLICY = load_config(None, environ={}, overrides=MAXIMA).policy
CLUSTER = QueuedCluster(1, 1000, 1000, {"AllowedExecuteDuration": "3600", "RequestMemory": "10"})
WAITING = Job(JobId(1, 0), JobStatus.IDLE, {"allowedexecuteduration": "3600"}, CLUSTER)
RUNNING = WAITING._replace(
    status=JobStatus.RUNNING, run=RunAttempt("run", Lease(WAITING.id, "ann", 0, (), seconds=3600))
)


def edited(job, administrator=False, now=600, **changes):
    return Editor(Edit(**changes), POLICY, administrator, now).edited(job)


@pytest.mark.parametrize(
    ("job", "changes", "refusal"),
    [
        (WAITING, {"time": 7201}, "allows at most 0[+]02:00:00"),
        (WAITING, {"more_time": 3601}, "allows at most"),
        (WAITING, {"time": 0}, "needs a time limit"),
        (WAITING, {"memory": 1025}, "allows at most 1,024 MiB"),
        (RUNNING, {"more_time": 1}, "only an administrator may extend"),
        (RUNNING, {"time": 0}, "only an administrator may extend"),
    ],
)
def test_only_an_administrator_passes_a_maximum_or_extends_a_run(job, changes, refusal):
    with pytest.raises(NegotiatorError, match=f"cannot edit job 1.0: .*{refusal}"):
        edited(job, **changes)
    assert edited(job, administrator=True, **changes).own != job.own


def test_a_user_may_ask_for_the_maximum_and_shorten_a_run():
    ad = edited(WAITING, time=7200, memory=1024).ad()
    assert (time_limit(ad), ad["RequestMemory"], ad.number("MemoryLimit")) == (7200, 1024, 1024)
    assert edited(RUNNING, time=601).run.lease.seconds == 601


@pytest.mark.parametrize(("now", "seconds"), [(600, 600), (3600, 7200)])
def test_no_edit_ends_a_job_at_once_or_revives_one(now, seconds):
    with pytest.raises(NegotiatorError, match="its time is up"):
        edited(RUNNING, administrator=True, now=now, time=seconds)


@pytest.mark.parametrize("changes", [{"cpus": 0}, {"memory": "1"}, {"time": -1}, {"gpus": True}])
def test_an_amount_is_a_whole_number_in_bounds(changes):
    with pytest.raises(NegotiatorError, match="must be a whole number"):
        Edit(**changes)
