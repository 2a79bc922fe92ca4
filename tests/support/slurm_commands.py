"""Slurm's commands for tests: in this process, or as the files that users get."""

import io
import os
import subprocess
from contextlib import redirect_stderr, redirect_stdout

from negotiator.cli.slurm import main
from negotiator.service.local.slurm_commands import write_commands
from tests.support.local_pools import PATIENCE, eventually

MACHINE = """
NUM_CPUS = 4
MEMORY = 4000
KILLING_TIMEOUT = 1
MACHINE_RESOURCE_GPUs = G0,G1
"""


def slurm(name, *words, status=0):
    """Return the lines that a command prints or, if it is to fail, its error."""
    out, error = io.StringIO(), io.StringIO()
    with redirect_stdout(out), redirect_stderr(error):
        try:
            code = main.run(name, list(map(str, words)))
        except SystemExit as leaving:
            code = leaving.code
    assert code == status, error.getvalue()
    return error.getvalue() if status else out.getvalue().splitlines()


def sbatch(line, *options):
    """Queue a shell's line, and return the job's id."""
    return slurm("sbatch", "--parsable", *options, "--wrap", line)[0]


def state_of(job):
    return " ".join(slurm("sacct", "-nPX", "-o", "State", "-j", job))


def reaches(job, state):
    eventually(lambda: state_of(job) == state)


def time_out(job):
    """Leave a running job just a few seconds more."""
    reaches(job, "RUNNING")
    (seconds,) = slurm("sacct", "-nPX", "-o", "ElapsedRaw", "-j", job)
    slurm("scontrol", "update", f"JobId={job}", f"TimeLimit=0:{int(seconds) + 4}")
    reaches(job, "TIMEOUT")


def put_on_path(folder, monkeypatch):
    write_commands(folder)
    monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)


def shell(line, status=0, **arguments):
    """Run a line of bash, and return the finished process."""
    done = subprocess.run(
        ["bash", "-c", line], capture_output=True, text=True, timeout=PATIENCE, **arguments
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done
