"""Which jobs count as alike, and the order in which they are served."""

import pytest

from negotiator.expr import ClassAd
from negotiator.expr.parser import parse
from negotiator.model.autoclusters import Significance, queued, submitters_of, wants_slot
from negotiator.model.slots import Slot


def job(number, text=""):
    cluster, proc = number.split(".")
    return ClassAd(f'[ClusterId = {cluster}; ProcId = {proc}; User = "ann@x"; {text}]')


def requests(jobs, slot="", expressions=(), constraint=None):
    significance = Significance(
        [Slot.of(ClassAd(f"[{slot}]"))],
        [parse(text) for text in expressions],
        constraint and parse(constraint),
    )
    submitters = submitters_of(queued(ad, significance) for ad in jobs)
    return [[str(n) for n in request.jobs] for each in submitters for request in each.requests]


@pytest.mark.parametrize(
    ("slot", "shared", "expressions"),
    [
        ("Requirements = TARGET.X > 0", "", ()),
        ("Requirements = START; Start = Wanted; Wanted = X > 0", "", ()),
        ("NegotiatorRequirements = TARGET.X > 0", "", ()),
        ("CurrentRank = TARGET.X", "", ()),
        ("PreemptingRank = TARGET.X", "", ()),
        ("Rank = TARGET.Y", "Y = X + 1", ()),
        ('PartitionableSlot = true; MachineResources = "Cpus"; ConsumptionCpus = X', "", ()),
        ("", "Requirements = X > 0", ()),
        ("", "Rank = MY.X", ()),
        ("Fit = TARGET.X", "Requirements = TARGET.Fit > 0", ()),
        ("", "RequestWidgets = X", ()),
        ("", "Target = [ Y = X ]; Rank = TARGET.Y", ()),
        ("My = [ Y = X ]; Rank = MY.Y", "", ()),
        ("", "RequireGPUs = Capability > X", ()),
        ("", 'ConcurrencyLimits = strcat("a", X)', ()),
        ("", "", ("TARGET.X",)),
        ('Requirements = eval(strcat("TARGET.", Which))', "", ()),
        ("", "Requirements = MY[Which]", ()),
    ],
)
def test_jobs_differ_by_what_matching_can_reach(slot, shared, expressions):
    jobs = [job("1.0", f"X = 1; {shared}"), job("1.1", f"X = 1; {shared}")]
    jobs.append(job("1.2", f"X = 1.0; {shared}"))
    assert requests(jobs, slot, expressions) == [["1.0", "1.1"], ["1.2"]]


@pytest.mark.parametrize("name", ["Queue", "ProjectName", "AllowedExecuteDuration", "Layouts"])
def test_jobs_differ_by_what_the_cycle_reads_by_name(name):
    assert requests([job("1.0", f"{name} = 1"), job("1.1", f"{name} = 2")]) == [["1.0"], ["1.1"]]


def test_jobs_are_alike_whatever_else_differs():
    jobs = [job("1.0", "X = 1"), job("2.0", "X = 2"), job("2.1")]
    assert requests(jobs, "Requirements = MY.X > 0; Idle = TARGET.X") == [["1.0", "2.0", "2.1"]]


def test_a_job_constraint_makes_what_it_reads_significant():
    jobs = [job("1.0", "X = 1"), job("1.1", "X = 2")]
    assert requests(jobs, constraint="MY.X > 1") == [["1.0"], ["1.1"]]


@pytest.mark.parametrize("rank", ["ProcId", 'eval("ProcId")'])
def test_a_job_that_reads_its_number_is_like_no_other(rank):
    jobs = [job("1.0", f"Rank = {rank}"), job("1.1", f"Rank = {rank}")]
    assert requests(jobs) == [["1.0"], ["1.1"]]


def test_priority_comes_before_age_and_an_unlike_job_ends_a_run():
    jobs = [
        job("10.0"),
        job("9.10"),
        job("9.2", "RequestCpus = 2"),
        job("9.1"),
        job("11.0", "JobPrio = 5; Rank = 1"),
        job("12.0", "JobPrio = -5; PreJobPrio1 = 1; Rank = 2"),
        job("1.0", "PostJobPrio1 = -1"),
    ]
    assert requests(jobs) == [["12.0"], ["11.0"], ["9.1"], ["9.2"], ["9.10", "10.0", "1.0"]]


@pytest.mark.parametrize(
    ("text", "wants"),
    [
        ("", True),
        ("JobStatus = 1; JobUniverse = 5", True),
        ("JobStatus = 2", False),
        ("JobStatus = 5", False),
        ("JobStatus = 1; JobUniverse = 7", False),
        ("JobStatus = 1; JobUniverse = 12", False),
    ],
)
def test_only_idle_jobs_that_run_on_slots_want_one(text, wants):
    assert wants_slot(job("1.0", text)) is wants
