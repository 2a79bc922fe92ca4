import signal
import subprocess
from pathlib import Path

import pytest

from tests.support.local_pools import eventually
from tests.support.slurm_commands import reaches, slurm, time_out

pytestmark = pytest.mark.more_tools

WORKFLOW = """
rule sum:
    input: expand("part{i}", i=range(2))
    output: "sum"
    shell: "cat {input} > {output}"
rule part:
    output: "part{i}"
    threads: 2
    shell: "echo {wildcards.i} > {output}"
rule failing:
    output: "failing"
    shell: "false"
rule sleeping:
    output: "sleeping{i}"
    shell: "sleep 1d"
rule greedy:
    output: "greedy"
    resources: mem_mb=300
    shell: "python -c 'import time; x = b\\"1\\" * (400 << 20); time.sleep(999)'"
"""
PATIENCE = 400


def snakemake(*words):
    Path("Snakefile").write_text(WORKFLOW)
    options = "--executor slurm -j4 -k --slurm-init-seconds-before-status-checks 3"
    resources = ["--default-resources", "mem_mb=900", "runtime=10"]
    with Path("log").open("w") as log:
        return subprocess.Popen(["snakemake", *words, *options.split(), *resources], stderr=log)


@pytest.mark.parametrize("options", ["", "--slurm-array-jobs=all --slurm-status-command=squeue"])
def test_a_workflow_succeeds(options):
    assert snakemake("sum", *options.split()).wait(PATIENCE) == 0, Path("log").read_text()
    assert Path("sum").read_text() == "0\n1\n"


def test_jobs_that_fail_time_out_run_out_of_memory_or_are_cancelled_end_the_workflow():
    workflow = snakemake("failing", "greedy", "sleeping1", "sleeping2")
    eventually(lambda: len(slurm("sacct", "-nX")) == 4)
    comments = dict(line.split("|") for line in slurm("sacct", "-nPX", "-o", "comment,jobid"))
    slurm("scancel", comments["rule_sleeping_wildcards_1"])
    time_out(comments["rule_sleeping_wildcards_2"])
    assert workflow.wait(PATIENCE) == 1
    for state in ("FAILED", "OUT_OF_MEMORY", "CANCELLED", "TIMEOUT"):
        assert f"SLURM status is: '{state}'" in Path("log").read_text()


def test_an_interrupted_workflow_cancels_its_jobs():
    workflow = snakemake("sleeping1")
    eventually(lambda: "has been submitted" in Path("log").read_text())
    workflow.send_signal(signal.SIGINT)
    workflow.wait(PATIENCE)
    reaches(1, "CANCELLED")
