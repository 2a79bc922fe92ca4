"""Outside a cycle too, one owner's costly expressions are not paid for over and over."""

from types import SimpleNamespace
from unittest.mock import MagicMock

from negotiator.model.autoclusters import Significance
from negotiator.model.jobs import JobId, JobStatus
from negotiator.pools.backlog import Backlog
from negotiator.pools.local import classify, periodic
from negotiator.pools.local.jobs import Job, QueuedCluster


def cluster_of(number, uid, count, **texts):
    cluster = QueuedCluster(number, uid, uid, {"ClusterId": str(number), **texts})
    return [Job(JobId(number, proc), JobStatus.IDLE, {}, cluster) for proc in range(count)]


def test_a_computed_priority_is_worked_out_once_unless_it_reads_the_job_s_number(monkeypatch):
    monkeypatch.setattr(classify, "queued", queued := MagicMock(wraps=classify.queued))
    for text, calls, first in (("1 + 1", 1, 0), ("N", 5, 4), ('eval(strcat("Proc", "Id"))', 5, 4)):
        queued.reset_mock()
        jobs, backlog = cluster_of(1, 0, 5, JobPrio=text, N="ProcId"), Backlog()
        classify.add_to_backlog(backlog, jobs, Significance([], []))
        assert queued.call_count == calls
        assert backlog.submitters()[0].requests[0].jobs[0].proc == first


def test_costly_periodic_expressions_pause_only_their_owner_and_take_turns(monkeypatch):
    clock, seen = SimpleNamespace(cpu=0.0, now=100.0), []
    clusters = {
        1: cluster_of(1, 7, 3, PeriodicHold="Slow"),
        2: cluster_of(2, 8, 1, PeriodicHold="X"),
    }

    def review(job, ad, now):
        seen.append(str(job.id))
        clock.cpu += 0.5 * (job.cluster.uid == 7)

    now = lambda: clock.now  # noqa: E731
    fake = SimpleNamespace(monotonic=now, thread_time=lambda: clock.cpu)
    monkeypatch.setattr(periodic, "time", fake)
    monkeypatch.setattr(periodic.lifecycle, "review", review)
    queue = SimpleNamespace(
        cluster_ids=clusters.keys, jobs_in=clusters.get, get=lambda id: clusters[id[0]][id[1]]
    )
    pauses = []

    def wait(seconds):
        pauses.append(seconds)
        clock.now += seconds
        return len(pauses) > 5

    reviewer = periodic.PeriodicReview(queue, MagicMock(), now, lambda job: job, MagicMock())
    reviewer.run(SimpleNamespace(wait=wait, is_set=lambda: False), lambda: 5)
    assert (set(pauses), seen.count("2.0")) == ({5}, 5)
    assert [job for job in seen if job != "2.0"] == ["1.0", "1.1", "1.2"]
