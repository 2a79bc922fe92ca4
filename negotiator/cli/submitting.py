"""Queueing jobs, for `submit` and `sbatch` alike."""

from collections.abc import Callable

from negotiator.cli.output import warn
from negotiator.service.schedd import Build, Schedd
from negotiator.submit.options import SUBMITTER_WAITS
from negotiator.submit.submission import Cluster


def submit(schedd: Schedd, build: Build, print_receipt: Callable[[list[Cluster]], None]) -> int:
    """Queue the jobs and say so. Return 0 or, if they are to be waited for, their exit status."""
    clusters, warnings = schedd.enqueue(build)
    warn(dict.fromkeys(warnings))
    print_receipt(clusters)
    if not any(cluster.ad.get(SUBMITTER_WAITS) == "true" for cluster in clusters):
        return 0
    from negotiator.cli.exit_status import await_jobs

    return await_jobs(schedd, clusters)
