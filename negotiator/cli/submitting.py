"""What `submit` and `sbatch` share: queueing jobs, and waiting for them if they say so."""

from collections.abc import Callable, Sequence

from negotiator.cli.output import warn
from negotiator.errors import NegotiatorError
from negotiator.service.local.client import Client
from negotiator.submit.caveats import caveats, missing_command
from negotiator.submit.context import SubmitContext
from negotiator.submit.options import SUBMITTER_WAITS
from negotiator.submit.submission import Cluster, Submission

Build = Callable[[SubmitContext], Submission]


def submit(client: Client, build: Build, print_receipt: Callable[[Sequence[Cluster]], None]) -> int:
    """Make the jobs and queue them. Return 0 or, if they are waited for, their exit status."""
    clusters, warnings = build(client.submit_context())
    for cluster in clusters:
        if fault := missing_command(cluster):
            raise NegotiatorError(fault)
    warnings += [caveat for cluster in clusters for caveat in caveats(cluster)]
    warnings += client.submit(clusters) if clusters else []
    warn(dict.fromkeys(warnings))
    print_receipt(clusters)
    if any(cluster.ad.get(SUBMITTER_WAITS) == "true" for cluster in clusters):
        from negotiator.cli.exit_status import await_jobs

        return await_jobs(client, clusters)
    return 0
