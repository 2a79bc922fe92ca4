"""`negotiator run`: a job that is attached to this terminal."""

import os
import sys
from collections.abc import Sequence
from dataclasses import replace

import click

from negotiator.cli.attached import exit_status, run_attached, why_ended
from negotiator.cli.job_options import job_options
from negotiator.errors import NegotiatorError
from negotiator.service.local.client import Client
from negotiator.submit.job_limits import limits_in
from negotiator.submit.options import JobOptions

_DEFAULT_SECONDS = 4 * 3600


@click.command("run", context_settings={"allow_interspersed_args": False})
@click.argument("words", nargs=-1, metavar="[--] [COMMAND]...")
@job_options
def command(words: Sequence[str], options: JobOptions) -> None:
    """Wait your turn, then run a command at this terminal.

    The exit status is the command's.

    Without a COMMAND it is your shell. It is charged like any job, ends if this process does, and
    may run for 4 hours unless --time or the pool says otherwise.

    \b
    Examples:
      negotiator run --gpus 1 -- python debug.py
      negotiator run --gpus 1 --time 30m
    """
    if options.output or options.error:
        raise click.UsageError("the output of `run` is yours; redirect it, or use `submit`")
    with Client.connect() as client:
        site = limits_in(options.queue, client.configuration().policy).time
        usual = site.default or min(filter(None, (_DEFAULT_SECONDS, site.most)))
        options = replace(options, time_limit=options.time_limit or usual)
        job = run_attached(client, words or [os.environ.get("SHELL", "/bin/sh")], options)
    if cause := why_ended(job):
        raise NegotiatorError(f"job {job['ClusterId']}.0 was ended: {cause}")
    sys.exit(exit_status(job))
