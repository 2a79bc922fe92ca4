"""What is handed to `condor_submit`, and what the launcher makes of it. A real pool runs it too."""

import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

from negotiator.errors import NegotiatorError
from negotiator.reports.ad_text import long_text
from negotiator.service.htcondor_jobs import tools
from negotiator.service.htcondor_jobs.ads import job_of
from negotiator.service.htcondor_jobs.submission import submit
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

    (tmp_path / "job").write_text(long_text([ads[3]]))
    (tmp_path / "slot").write_text(SLOT)
    starter = {"_CONDOR_JOB_AD": "job", "_CONDOR_MACHINE_AD": "slot"}
    starter["_CONDOR_SCRATCH_DIR"] = tmp_path
    with Path(ads[3]["In"]).open() as launch_file:
        command = [sys.executable, *ads[3]["Arguments"].split()]
        done = subprocess.run(command, stdin=launch_file, env=starter)
    assert done.returncode == 3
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
        ("#BSUB -n 4 -R span[ptile=2]", "in parts"),
    ],
)
def test_what_cannot_work_is_refused_by_name_and_leaves_nothing(handed, tmp_path, line, named):
    with pytest.raises(NegotiatorError, match=named):
        submit(script(line), SubmitContext("ann"))
    assert not handed and not list(tmp_path.rglob("*.json"))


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
