"""`negotiator run`: a job that is attached to this terminal."""

import os
import sys
import time
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import ExitStack
from dataclasses import replace
from threading import Thread

import click

from negotiator.cli.job_options import job_options
from negotiator.cli.output import warn
from negotiator.cli.relay import Relay
from negotiator.errors import NegotiatorError
from negotiator.expr import ClassAd
from negotiator.model.jobs import ATTACHED, JobStatus
from negotiator.pools.local.jobs import EXIT_REASON
from negotiator.service.local.client import Client
from negotiator.service.local.selection import Selection
from negotiator.submit.caveats import missing_command
from negotiator.submit.command_line import from_command
from negotiator.submit.job_limits import limits_in
from negotiator.submit.options import JobOptions
from negotiator.submit.submission import literal

_DEFAULT_SECONDS = 4 * 3600
_QUIET_SECONDS = 1.0
_RECONNECT_SECONDS = 60
_INTERRUPTED = 130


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
    with ExitStack() as cleanup:
        relay, job = Relay(cleanup), _AttachedJob(cleanup.enter_context(Client.connect()))
        job.submit(words or [os.environ.get("SHELL", "/bin/sh")], options, relay)
        try:
            if job.await_start():
                over, future = job.watch(started=True)
                relay.run(over)
                future.result()
        except KeyboardInterrupt:
            sys.exit(_INTERRUPTED)  # The service sees us go, and removes the job.
        relay.drain()
        sys.exit(_status(job.ad()))


class _AttachedJob:
    """The job of `negotiator run`, which the service removes if this process goes away."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._cluster = 0

    def submit(self, words: Sequence[str], options: JobOptions, relay: Relay) -> None:
        """Queue the command as one job whose standard streams are the relay's."""
        client = self._client
        source, output, error = (path.replace("%", "%%") for path in relay.paths)
        context = client.submit_context()
        site = limits_in(options.queue, context.policy).time
        seconds = (
            options.time_limit or site.default or min(filter(None, (_DEFAULT_SECONDS, site.most)))
        )
        options = replace(options, input=source, output=output, error=error, time_limit=seconds)
        (cluster,), warnings = from_command(words, context, options)
        if fault := missing_command(cluster):
            raise NegotiatorError(fault)
        if cluster.indexes:
            raise NegotiatorError("an array of jobs cannot share a terminal; use `submit`")
        cluster.ad[ATTACHED] = "true"
        if relay.has_terminal:  # An interactive shell ignores SIGTERM.
            cluster.ad["KillSig"] = literal("SIGHUP")
        warn([*warnings, *client.submit([cluster])])
        self._cluster = cluster.id

    def await_start(self) -> bool:
        """Wait until the job has started or is over, and return whether it is running."""
        _, started = self.watch(started=False)
        try:
            return started.result(_QUIET_SECONDS)
        except TimeoutError:
            hint = f"`negotiator why {self._cluster}` says what for, and Ctrl-C gives up"
            click.echo(f"Job {self._cluster}.0 is waiting. {hint}.", err=True)
            return started.result()

    def watch(self, started: bool) -> tuple[int, Future[bool]]:
        """Return a file that becomes readable when the service answers, and its answer."""
        (reader, writer), answer = os.pipe(), Future[bool]()

        def listen() -> None:
            try:
                answer.set_result(self._attach(started))
            except NegotiatorError as error:
                answer.set_exception(error)
            os.close(writer)

        Thread(target=listen, daemon=True).start()
        return reader, answer

    def _attach(self, started: bool) -> bool:
        """Wait for the job to start or, if it has `started`, to end; return the service's answer.

        Jobs outlive the service, so if the connection breaks, wait a while for it to come back.
        """
        try:
            return bool(self._client.call("attach", cluster=self._cluster, started=started))
        except NegotiatorError as error:
            if not isinstance(error.__cause__, OSError | ValueError):
                raise
        deadline = time.monotonic() + _RECONNECT_SECONDS
        while True:
            time.sleep(0.2)
            try:
                self._client = Client.connect(self._client.home.folder)
                break
            except NegotiatorError:
                if time.monotonic() > deadline:
                    raise
        return self._attach(started)

    def ad(self) -> ClassAd:
        """Return the job's ad, from the queue or the history."""
        selection = Selection(clusters=frozenset([self._cluster]))
        found = self._client.jobs(selection) or self._client.history(selection)
        if not found:
            raise NegotiatorError("the job has ended, but the pool keeps no history to say how")
        return found[0]


def _status(job: ClassAd) -> int:
    if job["JobStatus"] != JobStatus.COMPLETED or EXIT_REASON in job:
        cause = job.string("removereason") or job.string("holdreason") or job.string(EXIT_REASON)
        raise NegotiatorError(f"job {job['ClusterId']}.0 was ended: {cause}")
    return int(128 + job["ExitSignal"] if job.flag("exitbysignal") else job["ExitCode"])
