"""A job that is attached to this terminal, for `run`, `srun` and `salloc`."""

import os
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import ExitStack
from dataclasses import replace
from threading import Thread

import click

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
from negotiator.submit.options import JobOptions
from negotiator.submit.scripts.directives import Directives
from negotiator.submit.submission import Cluster, literal

_QUIET_SECONDS = 1.0
_RECONNECT_SECONDS = 60
_INTERRUPTED = 130


def run_attached(
    client: Client,
    words: Sequence[str],
    options: JobOptions,
    given: Directives | None = None,
    check: Callable[[Cluster], None] = lambda cluster: None,
) -> ClassAd:
    """Queue a command, join its streams to ours while it runs, and return its last ad.

    `check` may refuse the job before it is queued.
    """
    with ExitStack() as cleanup:
        relay = Relay(cleanup)
        cluster, warnings = _described(client, words, options, given, relay)
        check(cluster)
        warn([*warnings, *client.submit([cluster])])
        job = _AttachedJob(client, cluster.id)
        try:
            if job.await_start():
                over, future = job.watch(started=True)
                relay.run(over)
                future.result()
        except KeyboardInterrupt:
            sys.exit(_INTERRUPTED)  # The service sees us go, and removes the job.
        relay.drain()
        return job.ad()


def why_ended(job: ClassAd) -> str | None:
    """Return why the pool ended a job, or None if it ended by itself."""
    if job["JobStatus"] == JobStatus.COMPLETED and EXIT_REASON not in job:
        return None
    return str(job.string("removereason") or job.string("holdreason") or job.string(EXIT_REASON))


def exit_status(job: ClassAd) -> int:
    """Return a completed job's exit status as a shell would give it."""
    return int(128 + job["ExitSignal"] if job.flag("exitbysignal") else job["ExitCode"])


def _described(
    client: Client,
    words: Sequence[str],
    options: JobOptions,
    given: Directives | None,
    relay: Relay,
) -> tuple[Cluster, list[str]]:
    """Return the command as one job whose standard streams are the relay's, and any warnings."""
    source, output, error = (path.replace("%", "%%") for path in relay.paths)
    options = replace(options, input=source, output=output, error=error)
    (cluster,), warnings = from_command(words, client.submit_context(), options, given)
    if fault := missing_command(cluster):
        raise NegotiatorError(fault)
    if cluster.indexes:
        raise NegotiatorError("an array of jobs cannot share a terminal; use `submit`")
    cluster.ad[ATTACHED] = "true"
    if relay.has_terminal:  # An interactive shell ignores SIGTERM.
        cluster.ad["KillSig"] = literal("SIGHUP")
    return cluster, warnings


class _AttachedJob:
    """A job that the service removes if this process goes away."""

    def __init__(self, client: Client, cluster: int) -> None:
        self._client = client
        self._cluster = cluster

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
