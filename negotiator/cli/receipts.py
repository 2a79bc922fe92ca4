"""What is said of clusters that were queued."""

from collections.abc import Sequence

from negotiator.cli.output import print_json, print_lines
from negotiator.submit.submission import Cluster


def print_receipts(
    clusters: Sequence[Cluster], *, as_json: bool, terse: bool = False, parsable: bool = False
) -> None:
    """Print the clusters that were queued, by default in the words of `condor_submit`."""
    if as_json:
        print_json([{"cluster": cluster.id, "jobs": len(cluster.jobs)} for cluster in clusters])
    elif parsable:
        print_lines(str(cluster.id) for cluster in clusters)
    elif terse:
        print_lines(f"{each.id}.{each.procs[0]} - {each.id}.{each.procs[-1]}" for each in clusters)
    else:
        lines = [f"{len(each.jobs)} job(s) submitted to cluster {each.id}." for each in clusters]
        print_lines(lines or ["0 job(s) submitted."])
