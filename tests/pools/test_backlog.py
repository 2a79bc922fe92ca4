from unittest.mock import patch

from hypothesis import given
from hypothesis import strategies as st

from negotiator.expr import ClassAd
from negotiator.model.autoclusters import QueuedJob, queued, submitters_of
from negotiator.model.jobs import JobId, JobStatus
from negotiator.model.slots import Slot
from negotiator.policy.policy import Policy
from negotiator.policy.site import Host
from negotiator.pools.backlog import Backlog
from negotiator.pools.hosts import host_ad
from negotiator.pools.local.classify import add_to_backlog, significance_for
from negotiator.pools.local.jobs import Job, QueuedCluster

IDS = st.sets(st.builds(JobId, st.integers(1, 2), st.integers(0, 9)), min_size=1).map(sorted)
KINDS = st.tuples(st.sampled_from([(0,), (-1,)]), st.sampled_from("uv"), st.sampled_from("AB"))


def served(submitters):
    return [
        (submitter.name, request.autocluster, job)
        for submitter in submitters
        for request in submitter.requests
        for job in request.jobs
    ]


@given(st.lists(st.tuples(st.none() | KINDS, IDS), max_size=12))
def test_the_backlog_serves_jobs_as_sorting_them_all_would(steps):
    backlog, plain = Backlog(), {}
    with patch("negotiator.pools.backlog._JOBS_PER_REQUEST", 4):
        for kind, ids in steps:
            earlier = backlog.submitters()
            before = served(earlier)
            if kind is None:
                backlog.discard(ids)
                plain = {id: job for id, job in plain.items() if id not in ids}
            elif new := [id for id in ids if id not in plain]:
                order, name, autocluster = kind
                plain |= {id: QueuedJob(order, id, name, "", autocluster, ClassAd()) for id in new}
                backlog.add(plain[new[0]], new)
            assert served(backlog.submitters()) == served(submitters_of(plain.values()))
            assert served(earlier) == before


def test_like_jobs_of_many_submissions_make_few_requests():
    backlog = Backlog()
    for cluster in range(1, 5001):
        job = JobId(cluster, 0)
        backlog.add(QueuedJob((0,), job, "u", "", "A", ClassAd()), [job])
    [submitter] = backlog.submitters()
    assert len(submitter.requests) == 2
    assert backlog.submitters()[0] is submitter


OWN = st.fixed_dictionaries(
    {},
    optional={
        "Args": st.sampled_from(['"a"', '"b"']),
        "Size": st.sampled_from(["1", "2", "Other"]),
        "Other": st.sampled_from(["3", "4"]),
        "requestmemory": st.sampled_from(["1", "Size", "ProcId"]),
        "JobPrio": st.sampled_from(["0", "5", "ProcId", "Other"]),
        "AccountingGroup": st.sampled_from(['"a.u"', '"b.u"']),
    },
)


@given(st.lists(st.tuples(OWN, st.integers(1, 3)), max_size=8))
def test_a_cluster_is_classified_as_each_of_its_ads_would_be(owns):
    significance = significance_for([Slot.of(host_ad(Host("h", 4, 100, 100)))], Policy())
    cluster = QueuedCluster(1, 0, 0, {"ClusterId": "1", "User": '"u@x"', "RequestMemory": "Size"})
    repeated = [own for own, times in owns for _ in range(times)]
    jobs = [Job(JobId(1, n), JobStatus.IDLE, own, cluster) for n, own in enumerate(repeated)]
    backlog = Backlog()
    add_to_backlog(backlog, jobs, significance)
    plain = submitters_of(queued(job.ad(), significance) for job in jobs)
    assert served(backlog.submitters()) == served(plain)
