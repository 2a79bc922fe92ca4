"""Every report of a saved pool is the same whether its files are read lazily or ad by ad."""

import subprocess

import pytest

from negotiator.cli import sources
from negotiator.expr import ExprTree
from negotiator.expr.forms import read_ads
from negotiator.pools.saved import job_file, pool
from tests.support.saved_pools import HALVES, Pool, run

REPORTS = [
    "q",
    "q -nobatch 3.1 4",
    "q -long -constraint ProcId>2",
    "why 3.4",
    "why 1.2 --rules htcondor",
    "whatif --all --set GROUP_ACCEPT_SURPLUS=true",
    "whatif --all --submit job.sub",
    "status",
    "status -compact -constraint Colour==3",
    "status -long",
    "status -af:h Shape Colour+Cpus",
    "status -attributes Quiet,Name -json",
    "status -submitters",
    "hosts --json",
    "limits",
    "userprio -all",
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A pool in which each report needs some attribute of the slots that no cycle reads."""
    saved = Pool(HALVES).running("a.ann", 4).running("b.ben", 2).idle("a.ann", 9).idle("b.cy", 3)
    saved.slots(2, Colour=3, Shape=1).slots(1, PartitionableSlot=True, Cpus=2, TotalSlotCpus=8)
    for slot in saved._slots:
        slot |= {"Requirements": True, "Quiet": True, "UidDomain": "example", "LoadAvg": 0.5}
    saved._slots[0]["Activity"] = "Suspended"
    for job in saved._jobs[:6]:
        job["Requirements"] = ExprTree("TARGET.Quiet")
    folder = saved.save(tmp_path_factory.mktemp("pool"))
    description = (
        "executable = /bin/true\nrequirements = TARGET.Shape == 1\npriority = 9\nqueue 2\n"
    )
    (folder / "job.sub").write_text(description)
    return folder


@pytest.mark.parametrize("report", REPORTS)
def test_lazy_reading_changes_no_report(report, folder, monkeypatch):
    monkeypatch.chdir(folder)
    with monkeypatch.context() as patch:
        patch.setattr(sources, "_FEW_SLOTS_BYTES", 0)
        lazy = run(*report.split(), "--from", folder).output
    monkeypatch.setattr(pool, "read_runs", lambda path, *_: job_file.one_by_one(read_ads(path)))
    assert lazy == run(*report.split(), "--from", folder).output


@pytest.mark.parametrize("with_slots", [False, True])
def test_jobs_may_come_through_a_pipe(with_slots, folder):
    words = ["q", *(["--slots", folder / "slots.ads"] if with_slots else []), "--jobs"]
    with subprocess.Popen(["cat", folder / "jobs.ads"], stdout=subprocess.PIPE) as cat:
        piped = run(*words, f"/dev/fd/{cat.stdout.fileno()}").output
    assert "18 jobs" in piped
    assert piped.splitlines()[1:] == run(*words, folder / "jobs.ads").output.splitlines()[1:]
