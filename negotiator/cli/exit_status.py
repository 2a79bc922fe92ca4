"""Waiting for jobs that were just submitted, as `sbatch --wait` does."""

from collections.abc import Sequence

from negotiator.cli.output import warn
from negotiator.errors import NegotiatorError
from negotiator.pools.local.endings import failure
from negotiator.service.local.selection import Selection
from negotiator.service.schedd import Schedd
from negotiator.submit.submission import Cluster


def await_jobs(schedd: Schedd, clusters: Sequence[Cluster]) -> int:
    """Wait until the jobs have left, and return the highest exit code of those that failed.

    A job that was killed or removed counts as 1.
    """
    if not clusters:
        return 0
    selection = Selection(clusters=frozenset(cluster.id for cluster in clusters))
    schedd.wait(selection)
    jobs = list(schedd.past_jobs(selection))
    failed = sorted((job for job in jobs if failure(job)), key=lambda job: job.id)
    if failed:
        warn([f"job {failed[0].id} {failure(failed[0])}"])
    elif len(jobs) < sum(len(cluster.jobs) for cluster in clusters):
        raise NegotiatorError("the jobs have ended, but the pool's history is too short to say how")
    return max((int(job.ad().number("exitcode") or 1) for job in failed), default=0)
