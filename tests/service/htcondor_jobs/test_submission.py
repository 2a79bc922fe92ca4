"""What is handed to `condor_submit`, and what the launcher makes of it. A real pool runs it too."""

import subprocess
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import pytest

from negotiator.errors import NegotiatorError
from negotiator.expr import ClassAd
from negotiator.policy.policy import Policy
from negotiator.reports.ad_text import long_text
from negotiator.service.htcondor_jobs import submission, tools
from negotiator.service.htcondor_jobs.ads import job_of
from negotiator.submit.command_line import from_command, from_script
from negotiator.submit.context import SubmitContext
from negotiator.submit.options import JobOptions
from negotiator.submit.submit_file import SubmitFile, from_submit_file

SLOT = """\
Machine = "second"
Cpus = 2
MachineResources = "Cpus GPUs"
AssignedGPUs = "CUDA1"
"""
#: The larger has given half of itself to a job.
SLOTS = [
    ClassAd({"Machine": name, "Cpus": cpus, "Memory": 2048})
    for name, cpus in (("small", 2), ("big", 4), ("big", 4))
]
TWO_SERVERS = SubmitContext("ann", slots=lambda: SLOTS)
submit = partial(submission.submit, policy=Policy())


@pytest.fixture
def handed(tmp_path, monkeypatch):
    """The words and the standard input of each call of `condor_submit`, which says cluster 1."""
    calls = []

    def attempt(tool, *words, stdin):
        calls.append((words, stdin))
        return tools.Answer(True, "1.0 - 1.0\n", "")

    monkeypatch.setattr(tools, "attempt", attempt)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.chdir(tmp_path)
    return calls


def script(*lines, words=()):
    text = "\n".join(["#!/bin/sh", *lines, ""])
    return partial(from_script, text, None, words, options=JobOptions())


def queued(description):
    """Return the ads that a description makes, by our own reader of submit files."""
    context = SubmitContext("ann")
    (cluster,), _ = from_submit_file(description, "description", context)
    return list(cluster.as_queued(context, "lab"))


def launch(ad, slot, folder):
    """Run a job as HTCondor's starter would, and return its exit status."""
    (folder / "job").write_text(long_text([ad]))
    (folder / "slot").write_text(slot)
    starter = {"_CONDOR_JOB_AD": "job", "_CONDOR_MACHINE_AD": "slot", "_CONDOR_SCRATCH_DIR": folder}
    with Path(ad["In"]).open() as launch_file:
        command = [sys.executable, *ad["Arguments"].split()]
        return subprocess.run(command, stdin=launch_file, env=starter).returncode


def test_a_task_runs_with_its_index_files_and_words_which_no_ad_shows(handed, tmp_path):
    words = ["secret $(x) $$(y)\n'\"\\"]
    tell = "echo $SLURM_ARRAY_JOB_ID $SLURM_ARRAY_TASK_ID $CUDA_VISIBLE_DEVICES $TOKEN"
    warned = ["trap 'exit 3' USR1", "for _ in $(seq 600); do sleep 0.1; done"]
    directive = "#SBATCH -a 1,3%1 -o 'a, $(b) %A_%a' -t 0:02 --signal=B:USR1@1"
    build = script(directive, warned[0], tell, 'printf %s "$1"', warned[1], words=words)
    (cluster,), _ = submit(build, SubmitContext("ann", environ={"TOKEN": "secret"}))
    [(_, description)] = handed
    assert (cluster.id, cluster.procs) == (1, [1, 3])
    assert "secret" not in description
    ads = queued(description)
    assert [ad["ArrayGap"] for ad in ads] == [True, False, True, False]
    assert ads[3]["ConcurrencyLimits"] == "array_1.at_most_1"
    assert Path(ads[3]["In"]).stat().st_mode & 0o077 == 0

    assert launch(ads[3], SLOT, tmp_path) == 3
    assert job_of(ads[3]).ad()["Out"] == "a, $(b) 1_3"
    assert (tmp_path / "a, $(b) 1_3").read_text() == f"1 3 1 secret\n{words[0]}"


def test_a_name_stays_text(handed):
    name = 'a$(Cluster) "b" # c'
    submit(partial(from_command, ["true"], options=JobOptions(name=name)), SubmitContext("ann"))
    assert queued(handed[0][1])[0]["JobBatchName"] == name


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("#SBATCH -d afterok:1", "--dependency"),
        ("#SBATCH --begin=now+1hour", "--begin"),
        ("#SBATCH -a 20000", "index above 19,999"),
        ("#SBATCH -J $$(Name)", "JobBatchName cannot have"),
        ("#SBATCH -J $(dollar)", "JobBatchName cannot have"),
        ("#SBATCH -o missing/out", "cannot write"),
        ("#BSUB -n 4 -R span[ptile=2]", r"2 nodes.*span\[hosts=1\]"),
        ("#PBS -l select=3:ncpus=2 -l place=scatter", "3 nodes.*nodes=1:ppn=N"),
        ("#PBS -l select=1:host=a+1:host=b", "the same conditions"),
        ("#BSUB -n 4 -x", "a host to itself"),
        ("#SBATCH --exclusive", "a host to itself"),
        ("#BSUB -n 4 -R 'rusage[mem=2 || mem=1]'", "alternatives"),
        ("#BSUB -n 4 -R order[mem]", "leave out order"),
        ("#BSUB -n 9", "9 cores in all; ask for at most 8"),
        ("#PBS -l select=2:mem=3gb", "6,144 MiB of memory in all; ask for at most 4,096"),
    ],
)
def test_what_cannot_work_is_refused_by_name_and_leaves_nothing(handed, tmp_path, line, named):
    with pytest.raises(NegotiatorError, match=named):
        submit(script(line), TWO_SERVERS)
    assert not handed and not list(tmp_path.rglob("*.json"))


@pytest.mark.parametrize(
    ("line", "memory", "ranks"),
    [
        ("#BSUB -n 4", 0, 4),
        ("#BSUB -n 4 -R 'select[ncpus>2] rusage[mem=100/task] span[block=2]'", 400, 4),
        ("#PBS -l select=2:ncpus=2:mem=100mb", 200, 2),
        ("#PBS -l select=1:ncpus=1:host=big+1:ncpus=3:mpiprocs=2", 0, 3),
        ("#PBS -l procs=4,pmem=100mb", 400, 4),
    ],
)
def test_a_job_whose_parts_may_share_a_host_runs_in_one_slot(handed, tmp_path, line, memory, ranks):
    submit(script(f"{line} -o said", "cat $PBS_NODEFILE"), replace(TWO_SERVERS, folder=tmp_path))
    (ad,) = queued(handed[0][1])
    assert (ad["RequestCpus"], ad["RequestMemory"], "Layouts" in ad) == (4, memory, False)
    assert "TARGET.Cpus >= RequestCpus" in ad.attributes["requirements"].text
    assert launch(ad, 'Machine = "big"\nCpus = 4\n', tmp_path) == 0
    assert (tmp_path / "said").read_text().split() == ["big"] * ranks


def test_root_is_told_that_htcondor_would_not_run_its_job(handed):
    with pytest.raises(NegotiatorError, match="no job as root"):
        submit(script("true"), SubmitContext("root"))
    assert not handed


def test_a_submit_file_goes_as_it_is_with_its_flags_after_it(handed):
    file = SubmitFile("queue\n", "<stdin>", JobOptions(name="$(x)", project="$p"), ["a=$(b)"])
    submit(file, SubmitContext("ann"))
    appended = ("-append", "a=$(b)", "-append", "batch_name=$(DOLLAR)(x)")
    appended += ("-append", 'MY.ProjectName="$(DOLLAR)p"')
    assert handed == [(("-terse", *appended, "-"), "queue\n")]
    with pytest.raises(NegotiatorError, match="line break"):
        submit(SubmitFile("", "<stdin>", JobOptions(name="a\nqueue"), []), SubmitContext("ann"))
