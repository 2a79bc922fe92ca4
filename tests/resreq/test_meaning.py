"""What accepted requests ask for."""

import platform

import pytest

from negotiator.expr import ClassAd, ExprTree
from negotiator.model.layouts import layouts_of
from tests.resreq.support import job

HOST = ClassAd(
    {"Machine": "h1", "Arch": platform.machine().upper(), "Cpus": 3, "TotalCpus": 4}
    | {"Memory": 5000, "TotalMemory": 8192, "Disk": 2048, "model": "x5", "dualcore": True}
)


def passes(requirements, host=HOST):
    return ExprTree(requirements).eval(ClassAd(), host) is True


def shape(ad):
    """Return (term, units, cores of a unit, whether units keep apart) for each part."""
    (layout,) = layouts_of(ad)
    return [(p.index, p.count, p.each["Cpus"], p.apart is not None) for p in layout.parts]


@pytest.mark.parametrize(
    ("selection", "expected"),
    [
        ("select[type==any && mem>1] rusage[mem=1]", True),
        ("type==local && model=x5", True),
        ("mem>4GB && maxmem==8G && tmp==2", True),
        ("mem>5GB", False),
        ("slots/ncpus>0.7 && ut==0.25", True),
        ("dualcore && !bigmem", True),
        ("dualcore + bigmem == 1", True),
        ("bigmem || slots - 3", False),
        ("1 + 2*3 == 7 && -slots < 0", True),
        ("hname!='node-12'", True),
        ("rack>0", False),
        ("rack>0 || dualcore", True),
        ("defined(rack) || defined(bigmem)", False),
        ("  select [ mem > 1 ]\t\r\n", True),
        (" || ".join(["bigmem"] * 2000 + ["dualcore"]), True),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_selection_passes_the_hosts_that_lsf_would(selection, expected):
    assert passes(job(selection).attributes["requirements"].text) is expected


def test_a_job_on_one_host_is_an_ordinary_job():
    ad = job("span[hosts=1] rusage[mem=1GB/task:tmp=2:matlab=2]", n=4, ConcurrencyLimits="db")
    assert "Layouts" not in ad
    assert (ad["RequestCpus"], ad["RequestMemory"], ad["RequestDisk"]) == (4, 4096, 2048)
    assert (ad["ConcurrencyLimits"], ad["Queue"]) == ("db,matlab:2", "normal")


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("", [(0, 10, 1, False)]),
        ("span[ptile=4]", [(0, 2, 4, True), (0, 1, 2, True)]),
        ("span[block=5]", [(0, 2, 5, False)]),
        ("2*{span[hosts=1]} + {span[ptile=4]}", [(0, 1, 2, False), (1, 2, 4, True)]),
    ],
)
def test_spans_and_multipliers_count_slots(text, parts):
    assert shape(job(text, n=10)) == parts


def test_each_amount_shows_what_it_counts_for():
    ad = job("span[ptile=2] rusage[mem=100:tmp=4/job:matlab=1/task:v1=1/host]", n=4)
    assert ad["ResourceRequest"] == (
        "2 x (Cpus=2, Disk=2048) on separate hosts with Memory=100, v1=1 per host;"
        " matlab=4 for the job"
    )
    assert ad["RequestMemory"] == 200


def test_alternatives_keep_their_order():
    layouts = layouts_of(job("{rusage[v2=1 || v1=1]} || {1*{} + 1*{}} same[model]"))
    assert [(each.shared, each.cores, each.same) for each in layouts] == [
        ({"v2": 1}, 1, ()),
        ({"v1": 1}, 1, ()),
        ({}, 2, ("TARGET.model",)),
    ]


def test_several_strings_merge():
    ad = job("select[dualcore] rusage[mem=5]", "select[bigmem] rusage[matlab=1]")
    assert (ad["RequestMemory"], ad["ConcurrencyLimits"]) == (5, "matlab:1")
    assert not passes(ad.attributes["requirements"].text)
    assert passes(ad.attributes["requirements"].text, HOST.overlay({"bigmem": True}))


def test_the_job_wins_over_its_queue_resource_by_resource():
    (layout,) = layouts_of(job("rusage[mem=100] order[mem]", n=4, queue="tiled"))
    (part,) = layout.parts
    assert (part.per_host, layout.shared) == ({"Memory": 100}, {"matlab": 1})
    assert (part.count, part.order, part.same) == (2, ("TARGET.Memory",), ("TARGET.model",))
    assert shape(job("span[hosts=-1]", n=4, queue="tiled")) == [(0, 4, 1, False)]


def test_a_compound_default_serves_only_jobs_with_no_request():
    assert shape(job(queue="mpi")) == [(0, 1, 1, False), (1, 2, 1, False)]
    assert "Layouts" not in job("select[dualcore]", queue="mpi")


@pytest.mark.parametrize(
    "request_", [{"pbs": "nodes=5:dualcore+5:dualcore"}, {"pbs": "select=1+2:ncpus=2"}, {"n": 3}]
)
def test_a_queue_reaches_every_part(request_):
    for part in layouts_of(job(queue="bench", **request_))[0].parts:
        assert not passes(part.requirements)
        assert passes(part.requirements, HOST.overlay({"bench": True}))
        assert not passes(part.requirements, HOST.overlay({"bench": True, "TotalMemory": 4096}))


def test_a_queue_reaches_a_submit_file_and_keeps_its_requirements():
    ad = job(Queue="bench", RequestCpus=4, Requirements=ExprTree("false || TARGET.Cpus > 2"))
    assert (ad["RequestCpus"], "Layouts" in ad) == (4, False)
    assert not passes(ad.attributes["requirements"].text)
    assert passes(ad.attributes["requirements"].text, HOST.overlay({"bench": True}))


def test_torque_parts_are_on_distinct_nodes():
    ad = job(pbs=["nodes=5:singlecore:ppn=2+333:dualcore:ppn=4", "pmem=1gb,walltime=1:30:00"])
    assert shape(ad) == [(0, 5, 2, True), (1, 333, 4, True)]
    assert {part.apart for part in layouts_of(ad)[0].parts} == {0}
    assert (ad["RequestCpus"], ad["RequestMemory"]) == (1342, 1342 * 1024)
    assert ad["AllowedExecuteDuration"] == 5400


def test_openpbs_chunks_and_places():
    chunks = "select=2:ncpus=4:mem=8gb+1:ncpus=1:mem=1048577"
    assert shape(job(pbs=chunks)) == [(0, 2, 4, False), (1, 1, 1, False)]
    assert shape(job(pbs=[chunks, "place=scatter"])) == [(0, 2, 4, True), (1, 1, 1, True)]
    packed = job(pbs=[chunks, "place=pack"])
    assert (packed["RequestCpus"], packed["RequestMemory"]) == (9, 2 * 8192 + 2)
    assert "Layouts" not in packed
    (layout,) = layouts_of(job(pbs=[chunks, "place=excl:group=rack"]))
    assert (layout.exclusive, layout.same) == (True, ("TARGET.rack",))
