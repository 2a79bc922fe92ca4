"""`negotiator q`: the jobs in the queue."""

import gc
import time
from collections.abc import Sequence
from typing import NamedTuple

import click

from negotiator.cli.listing import Listing, listing_options
from negotiator.cli.options import constraint_option
from negotiator.cli.output import print_lines
from negotiator.cli.sources import lean_source_options
from negotiator.errors import NegotiatorError
from negotiator.expr import ClassAd
from negotiator.model.ads import all_of
from negotiator.model.autoclusters import job_id, schedd_of
from negotiator.model.jobs import JobStatus
from negotiator.model.text import moment
from negotiator.pools.source import JobRun, PendingReason, Source
from negotiator.reports import queue

_VIEWS = {
    JobStatus.IDLE: queue.JOBS_VIEW,
    JobStatus.RUNNING: queue.RUNNING_VIEW,
    JobStatus.HELD: queue.HELD_VIEW,
}


class _Query(NamedTuple):
    """The jobs that `q` was asked for, and the form in which to print them."""

    source: Source
    listing: Listing
    named: Sequence[str]
    constraint: str | None
    #: The columns of a row for each job. Without them, a row for each batch.
    view: Sequence[str] | None
    only_totals: bool

    def show(self) -> None:
        """Fetch the jobs and print them. `--watch` calls this again and again."""
        now = self.source.now()
        if self.listing.raw:
            self.listing.print(self.listing.fetch(self._jobs, queue.ID_ATTRIBUTES), now)
            return
        requests = self.source.is_one_machine
        if self.view:
            jobs = self._jobs(queue.JOB_ATTRIBUTES)
            runs = list(map(JobRun.of, jobs))
            rows = queue.job_lines(jobs, self.view, now, self._reasons(runs), requests=requests)
        else:
            runs = list(self.source.job_runs(self.named, self.constraint))
            rows = queue.batch_lines(runs, self._reasons(runs), now, requests=requests)
        heading = f"-- Queue @ {moment(now, '%m/%d/%y %H:%M:%S')}"
        print_lines([heading, *([] if self.only_totals else [*rows, ""]), queue.total_line(runs)])

    def _reasons(self, runs: Sequence[JobRun]) -> queue.PendingReasonIndex:
        if self.only_totals or all(run.ad.number("jobstatus", 1) != JobStatus.IDLE for run in runs):
            return queue.PendingReasonIndex()
        try:
            return queue.PendingReasonIndex(_pending_reasons(self.source))
        except NegotiatorError:
            # A queue may be saved without its pool. `why` says what is lacking.
            return queue.PendingReasonIndex()

    def _jobs(self, projection: Sequence[str] | None) -> list[ClassAd]:
        jobs = self.source.jobs(self.named, self.constraint, projection)
        return sorted(jobs, key=lambda job: (schedd_of(job), job_id(job)))[: self.listing.limit]


def _pending_reasons(source: Source) -> Sequence[PendingReason]:
    if (known := source.pending_reasons()) is not None:
        return known
    from negotiator.matchmaker.cycle import run_cycle
    from negotiator.reports.why import short_reasons

    return short_reasons(run_cycle(*source.state()))


@click.command("q")
@click.argument("named", nargs=-1, metavar="[JOBS]...")
@click.option("--nobatch/--batch", help="A row for each job, or for each batch.")
@click.option("--idle", is_flag=True, help="Only idle jobs.")
@click.option("--run", is_flag=True, help="Only running jobs, with their slots.")
@click.option("--hold", "--held", is_flag=True, help="Only held jobs, with the reasons.")
@click.option("--totals", is_flag=True, help="Only the totals.")
@click.option("--watch", is_flag=True, help="Show it again and again, until interrupted.")
@click.option(
    "--interval",
    type=click.FloatRange(0.1, 86400),
    default=2,
    metavar="SECONDS",
    help="How often --watch does so.",
)
# Every user's jobs at every schedd are always shown, and no column is ever cut.
@click.option(
    "--allusers", "--all", "--global", "--wide", is_flag=True, hidden=True, expose_value=False
)
@constraint_option
@listing_options
@lean_source_options
def command(
    source: Source,
    listing: Listing,
    named: Sequence[str],
    nobatch: bool,
    idle: bool,
    run: bool,
    hold: bool,
    totals: bool,
    watch: bool,
    interval: float,
    constraint: str | None,
) -> None:
    """Show the queue, as condor_q does.

    JOBS are clusters (12), jobs (12.3) or owners.

    \b
    Examples:
      negotiator q
      negotiator q -nobatch 12 --from saved-pool/
      negotiator q -constraint 'RequestCpus > 4' -af:j Owner RequestCpus
    """
    statuses = [status for status, asked in zip(_VIEWS, (idle, run, hold), strict=True) if asked]
    by_status = " || ".join(f"JobStatus == {status:d}" for status in statuses)
    view: Sequence[str] | None = None
    if len(statuses) == 1:
        view = _VIEWS[statuses[0]]
    elif nobatch or listing.limit is not None:
        view = queue.JOBS_VIEW
    query = _Query(source, listing, named, all_of([by_status, constraint]), view, totals)
    if watch:
        _watch(query, interval)
    else:
        query.show()


def _watch(query: _Query, interval: float) -> None:
    try:
        while True:
            click.clear()
            query.show()
            gc.collect()  # The command runs with the collector off.
            time.sleep(interval)
            query = query._replace(source=query.source.afresh())
    except KeyboardInterrupt:
        return
