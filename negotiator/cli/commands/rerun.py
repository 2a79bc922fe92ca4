"""`negotiator rerun`: submit finished jobs again."""

from collections.abc import Sequence
from functools import cache

import click

from negotiator.cli.options import json_option
from negotiator.cli.output import warn
from negotiator.cli.receipts import print_receipts
from negotiator.errors import NegotiatorError
from negotiator.pools.local.endings import failure
from negotiator.pools.local.jobs import Job
from negotiator.pools.local.reruns import again
from negotiator.service.local.client import Client
from negotiator.service.local.selection import Selection


@click.command("rerun")
@click.argument("named", nargs=-1, required=True, metavar="JOBS...")
@click.option("--failed", is_flag=True, help="Only those that did not succeed.")
@json_option
def command(named: Sequence[str], failed: bool, as_json: bool) -> None:
    """Submit jobs of yours that have ended again, as a new cluster.

    They keep their command, folder, environment and index, and erase no earlier output. Those that
    are named together keep their order. JOBS are clusters (12) or jobs (12.3).

    \b
    Examples:
      negotiator rerun 12.3
      negotiator rerun 12 --failed
    """
    selection = Selection.parse(named)
    if selection.owners:
        raise click.UsageError(f"{min(selection.owners)} is not a job id such as 12 or 12.3")
    with Client.connect() as client:
        jobs = sorted(client.past_jobs(selection), key=lambda job: job.id)
        _check(jobs, selection, client.info()["user"])
        jobs = [job for job in jobs if not failed or failure(job)]

        @cache
        def jobs_in(cluster: int) -> dict[int, Job]:
            whole = Selection(clusters=frozenset([cluster]))
            return {
                job.id.proc: job for job in (*client.queued_jobs(whole), *client.past_jobs(whole))
            }

        clusters, warnings = again(jobs, client.new_cluster, jobs_in)
        warn(dict.fromkeys(warnings + (client.submit(clusters) if clusters else [])))
    print_receipts(clusters, as_json=as_json)


def _check(jobs: Sequence[Job], selection: Selection, user: str) -> None:
    found = {name for job in jobs for name in (job.id, job.id.cluster)}
    if missing := (selection.jobs | selection.clusters) - found:
        first = min(map(str, missing))
        raise NegotiatorError(f"job {first} is not in the history; it may not have ended yet")
    for job in jobs:
        if (owner := job.cluster.names[0]) != user:
            raise NegotiatorError(f"only {owner} may rerun job {job.id}")
        if job.cluster.attached:
            raise NegotiatorError(f"job {job.id} needs a terminal; use `negotiator run` again")
