"""`salloc`: a shell, or a command, in a job that is attached to this terminal."""

import os
import signal
from collections.abc import Sequence

from negotiator.cli.attached import exit_status, run_attached, why_ended
from negotiator.cli.slurm.dialects import SALLOC, read_command
from negotiator.cli.slurm.pool import Pool
from negotiator.cli.slurm.usage import Usage, say
from negotiator.submit.options import JobOptions
from negotiator.submit.scripts.directives import Directives

USAGE = Usage(
    "salloc [OPTIONS] [COMMAND [ARGUMENT]...]", {"...": "The options are those of sbatch."}
)


def run(words: list[str], pool: Pool) -> int:
    """Run the command, by default the user's shell, and return its exit status."""
    given, command = read_command(SALLOC, USAGE, words, {})
    given.fields.setdefault("name", "interactive")
    return in_new_job(command or [os.environ.get("SHELL", "/bin/sh")], given, pool)


def in_new_job(command: Sequence[str], given: Directives, pool: Pool) -> int:
    """Wait for a job with these options, run the command as it, and return its exit status."""
    job = run_attached(pool.client, command, JobOptions(), given, pool.require_a_node)
    if cause := why_ended(job):
        say(given.source, f"error: job {job['ClusterId']} was ended: {cause}")
    return 128 + signal.SIGTERM if cause and not job.flag("exitbysignal") else exit_status(job)
