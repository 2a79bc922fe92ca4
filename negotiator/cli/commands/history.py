"""`negotiator history`: the jobs that have left the queue."""

import time
from collections.abc import Sequence
from itertools import islice

import click

from negotiator.cli.listing import Listing, listing_options
from negotiator.cli.options import constraint_option, pool_option
from negotiator.cli.output import print_lines
from negotiator.model.ads import matching
from negotiator.reports.queue import history_lines
from negotiator.service.connect import connect
from negotiator.service.local.selection import Selection


@click.command("history")
@click.argument("named", nargs=-1, metavar="[JOBS]...")
@click.option("--match", type=click.IntRange(0), metavar="N", help="The same as --limit.")
@click.option("--forwards/--backwards", help="The oldest first, or the newest.")
@constraint_option
@pool_option
@listing_options
def command(
    listing: Listing,
    named: Sequence[str],
    match: int | None,
    forwards: bool,
    constraint: str | None,
    pool: str | None,
) -> None:
    """Show finished jobs, the newest first, as condor_history does.

    JOBS are clusters (12), jobs (12.3) or owners.

    \b
    Examples:
      negotiator history -limit 10
      negotiator history 12 -af:j ExitCode RemoteWallClockTime
    """
    now = time.time()
    with connect(pool) as schedd:
        jobs = schedd.past_jobs(Selection.parse(named))
        ads = (job.ad() for job in (reversed(list(jobs)) if forwards else jobs))
        chosen = islice(matching(ads, constraint, now), listing.limit if match is None else match)
        if listing.raw:
            listing.print(chosen, now)
        else:
            print_lines(history_lines(chosen))
