"""`srun`: inside a job it starts tasks, and anywhere else it first gets a job to start them in."""

import os
from pathlib import Path

from negotiator.cli.slurm.dialects import SRUN, STEP_FIELDS, read_command
from negotiator.cli.slurm.pool import Pool
from negotiator.cli.slurm.steps.holdings import hold
from negotiator.cli.slurm.steps.plan import Allocation, Step
from negotiator.cli.slurm.steps.tasks import Tasks, find_program
from negotiator.cli.slurm.usage import Usage, say
from negotiator.errors import NegotiatorError
from negotiator.submit.scripts.directives import Directives

USAGE = Usage(
    "srun [OPTIONS] COMMAND [ARGUMENT]...",
    {
        "-n --ntasks=N": "Start N tasks. In a job the default is the job's.",
        "-c --cpus-per-task=N": "Cores for each task.",
        "--gres=gpu:N --gpus-per-task=N": "GPUs for the step, or for each task.",
        "--overlap": "Do not wait for cores and GPUs that other steps hold.",
        "-l --label": "Put the task's rank before each line.",
        "-o -e -i PATTERN": "Files for the tasks; %t is the rank.",
        "-K --kill-on-bad-exit": "End all the tasks when one fails.",
        "...": "Outside a job, also the options of sbatch.",
    },
)
_SETTINGS = {"SRUN_CPUS_PER_TASK": "--cpus-per-task", "SLURM_MPI_TYPE": "--mpi"}
_SETTINGS |= {"SLURM_LABELIO": "--label", "SLURM_UNBUFFEREDIO": "--unbuffered"}
_SETTINGS |= {"SLURM_KILL_BAD_EXIT": "--kill-on-bad-exit", "SLURM_OVERLAP": "--overlap"}


def run(words: list[str], pool: Pool) -> int:
    """Run the command's tasks, and return their exit status."""
    given, command = read_command(SRUN, USAGE, words, _SETTINGS)
    if not command:
        raise NegotiatorError("No command given to execute")
    if ":" in command:
        raise NegotiatorError("heterogeneous steps, whose parts are between `:`, are not supported")
    if job := Allocation.of(os.environ):
        return _step(given, command, job)
    return _job(given, words[: -len(command)], command, pool)


def _step(given: Directives, command: list[str], job: Allocation) -> int:
    def tell(message: str) -> None:
        if not given.fields.get("quiet"):
            say("srun", message)

    step = Step.of(given.fields, job)
    for warning in given.warnings:
        tell(f"warning: {warning.removeprefix('srun: ')}")
    commands = step.commands(command)
    if folder := given.fields.get("folder"):
        os.chdir(folder)
        os.environ["PWD"] = str(Path.cwd())
    waiting = f"Job {job.id} step creation temporarily disabled, retrying"
    number, gpus = hold(step, lambda: tell(waiting))
    return Tasks(step).run(commands, step.environments(number, gpus))


def _job(given: Directives, options: list[str], command: list[str], pool: Pool) -> int:
    """Run an attached job whose one process is this same `srun`."""
    from negotiator.cli.slurm.salloc import in_new_job

    fields = given.fields
    if "job" in fields:
        raise NegotiatorError("--jobid: a step cannot be added to a job from outside it")
    if "/" not in command[0] and not fields.get("multi_prog") and "folder" not in fields:
        command = [find_program(command[0]), *command[1:]]  # The job may have no PATH.
    if fields.get("overcommit"):  # The job is then that of one task.
        fields.pop("tasks", None)
    for name in STEP_FIELDS:
        fields.pop(name, None)
    fields.setdefault("name", Path(command[0]).name)
    # What the job has seen to already.
    settled = ["--time=0", "--chdir=.", "--export=ALL", "--quiet"]
    options = options[:-1] if options[-1:] == ["--"] else options
    own = str(pool.client.home.slurm_commands / "srun")
    return in_new_job([own, *options, *settled, "--", *command], given, pool)
