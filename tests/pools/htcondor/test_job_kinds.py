"""Jobs that a schedd has grouped give the requests that their whole ads give."""

import random

import pytest

from negotiator.expr import ClassAd, ExprTree
from negotiator.htcondor.job_queue import JobQueue
from negotiator.htcondor.site import client_of
from negotiator.model.autoclusters import Significance, job_id, queued, submitters_of, wants_slot
from negotiator.model.slots import Slot
from negotiator.pools.htcondor.job_kinds import IDLE, JobKinds, submitters_in
from negotiator.pools.htcondor.source import HTCondorSource
from negotiator.pools.source import AdKind
from tests.support.htcondor_ours import ANN

CHOICES = {
    "AccountingGroup": ["a.ann", "b.bob"],
    "JobStatus": [1, 1, 1, 2, 5],
    "JobUniverse": [5, 5, 5, 7],
    "JobPrio": [0, 0, 3],
    "RequestCpus": [1, ExprTree("Width")],
    "Width": [1, 2],
    "Colour": ["red", "blue"],
    "Requirements": [
        True,
        True,
        ExprTree("TARGET.Likes"),
        ExprTree('eval(strcat("Wid", "th")) > 1'),
    ],
}


@pytest.fixture
def queue(realm, schedd):
    return JobQueue("renamed.example", str(schedd.address), client_of(realm.configuration()))


def drawn_jobs(chance):
    choices = {name: chance.sample(some, 2) for name, some in CHOICES.items()}
    for cluster in range(1, 4):
        for proc in range(6):
            own = {name: chance.choice(some) for name, some in choices.items()}
            ids = {"ClusterId": cluster, "ProcId": proc, "GlobalJobId": f"s#{cluster}.{proc}#7"}
            yield ClassAd(own | ids | {"User": "ann@example", "Args": str(proc)})


def in_brief(submitters):
    return [
        (each.name, each.schedd, job_id(request.ad), list(request.jobs), request.autocluster)
        for each in submitters
        for request in each.requests
    ]


@pytest.mark.parametrize("start", ["TARGET.RequestCpus <= Cpus", 'eval("TARGET.Width") > 0'])
def test_groups_give_the_requests_of_whole_ads(schedd, queue, start):
    likes = ExprTree('TARGET.Colour == "red"')
    slot = Slot.of(ClassAd({"Cpus": 2, "Requirements": ExprTree(start), "Likes": likes}))
    for seed in range(12):
        jobs = list(drawn_jobs(random.Random(seed)))
        schedd.queue, significance = jobs.copy, Significance([slot], [])
        kinds = JobKinds(IDLE).read(lambda question: list(question(queue)), significance)
        whole = submitters_of(queued(job, significance) for job in jobs if wants_slot(job))
        assert in_brief(submitters_in(kinds)) == in_brief(whole)


def test_a_constraint_may_read_what_the_groups_lack(schedd, queue):
    schedd.submit(ANN, 3, Colour="red")
    schedd.submit(ANN, 2, Colour="blue")
    [group] = queue.groups('Colour == "red" && ProcId > 0', ["Owner"])
    assert list(map(str, group.jobs)) == ["1.1", "1.2"]


def test_no_report_asks_for_whole_ads_that_it_does_not_show(realm, collector, schedd):
    collector.add_slot("slot1@n")
    schedd.submit(ANN, 3)
    source = HTCondorSource([collector.address], realm.configuration(), print)
    source.state()
    source.state(realm.configuration(NEGOTIATOR_RULES="strict"))
    assert [list(run.procs) for run in source.job_runs([], None)] == [[0, 1, 2]]
    grouped = [query.flag("ProjectionIsGroupBy") for query in schedd.queries]
    assert grouped == [True, False, False, True]
    assert all("Projection" in query for query in schedd.queries)
    [slot] = source.ads(AdKind.SLOT, "Cpus == 1", ["Name"])
    assert list(slot) == ["Name"]
