"""`negotiator wait`: wait for jobs to leave the queue."""

import os
import pwd
import sys
from collections.abc import Sequence
from pathlib import Path

import click

from negotiator.cli.options import pool_option
from negotiator.cli.output import warn
from negotiator.errors import NegotiatorError
from negotiator.model.jobs import JobId, JobStatus
from negotiator.model.text import counted, printable
from negotiator.pools.local.jobs import EXIT_REASON, LIMIT_EXCEEDED
from negotiator.service.connect import connect
from negotiator.service.local.selection import Selection
from negotiator.service.schedd import Schedd

#: The exit status for each limit: that of `timeout`, and that of a process that was killed.
_STATUSES = {"time": 124, "memory": 137}
_MOST_NAMED = 10


@click.command("wait")
@click.argument("named", nargs=-1, metavar="[LOG] [JOBS]...")
@click.option(
    "--wait",
    "--timeout",
    "timeout",
    type=click.FloatRange(0, 1e9),
    metavar="SECONDS",
    help="Fail if it takes longer.",
)
@click.option("--num", type=click.IntRange(0), metavar="N", help="Only until N more have left.")
@click.option("--all", "--allevents", is_flag=True, hidden=True, expose_value=False)
@pool_option
def command(named: Sequence[str], timeout: float | None, num: int | None, pool: str | None) -> None:
    """Wait until jobs have left the queue, as condor_wait does.

    JOBS are clusters (12), jobs (12.3) or owners, and LOG stands for the jobs that write to that
    event log. With neither, it waits for every job that you now have.

    If one of them failed at its time limit the exit status is 124, and at its memory limit 137.

    \b
    Examples:
      negotiator wait 12
      negotiator wait -wait 600 sweep.log
    """
    log = None
    if named and not named[0].replace(".", "").isdecimal() and Path(named[0]).is_file():
        log, named = os.path.normpath(Path(named[0]).absolute()), named[1:]
    with connect(pool) as schedd:
        selection = Selection.parse(named) if named or log else schedd.own_jobs()
        if named:
            _check_owners(selection)
        queued = set() if log else _queued(schedd, selection)
        if not schedd.wait(selection, timeout, count=num, log=log):
            raise NegotiatorError("Time expired.")
        if not log:
            _fail_with_reasons(schedd, selection, queued)
    click.echo("All jobs done." if num is None else "Specified jobs done.")


def _check_owners(selection: Selection) -> None:
    """Raise if an owner is no user here, as a misspelt log would be taken for an owner."""
    for owner in selection.owners:
        try:
            pwd.getpwnam(owner.partition("@")[0])
        except KeyError:
            raise NegotiatorError(f"{owner} is neither an event log, a job id nor a user") from None


def _queued(schedd: Schedd, selection: Selection) -> set[JobId]:
    """Return the selected jobs that are in the queue, and warn if some are held."""
    batches = schedd.job_batches((), selection)
    if held := sum(len(procs) for ad, procs in batches if ad["JobStatus"] == JobStatus.HELD):
        warn([f"waiting for {counted(held, 'held job')}; `negotiator q -hold` says why"])
    return {JobId(ad["ClusterId"], proc) for ad, procs in batches for proc in procs}


def _fail_with_reasons(schedd: Schedd, selection: Selection, queued: set[JobId]) -> None:
    """Exit with the reasons, if the pool failed a job that was named by its id or was queued."""
    named = Selection(selection.clusters, selection.jobs | queued)
    clusters = frozenset(named.within or ())
    past = schedd.past_jobs(Selection(clusters)) if clusters else ()
    failed = named.among(job for job in past if EXIT_REASON in job.own)[::-1]
    if not failed:
        return
    for job in failed[:_MOST_NAMED]:
        click.echo(printable(f"Job {job.id} failed: {job.ad().string(EXIT_REASON)}"), err=True)
    if len(failed) > _MOST_NAMED:
        click.echo(f"{counted(len(failed) - _MOST_NAMED, 'more job')} failed.", err=True)
    sys.exit(_STATUSES.get(failed[0].ad().string(LIMIT_EXCEEDED), 1))
