"""The queue that a file of jobs describes: which jobs want a slot, and which are alike."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from itertools import groupby, repeat
from pathlib import Path

from negotiator.expr import ClassAd
from negotiator.model import attributes as attr
from negotiator.model.autoclusters import (
    QueuedJob,
    Significance,
    job_id,
    queued,
    schedd_of,
    significant_in,
    stripped,
    submitters_of_runs,
    wants_slot,
    with_other_literals,
)
from negotiator.model.jobs import JobId, Submitter
from negotiator.pools.saved.runs import Run, judged
from negotiator.pools.saved.sparse import complete_job, job_warning
from negotiator.pools.saved.templates import Template

#: A cluster's jobs by `ProcId`: a representative job that is like it, or None if it wants no slot.
_Cluster = dict[int, QueuedJob | None]
#: A job's cluster and its entry there, or else why it is set aside.
_Placed = tuple[_Cluster, QueuedJob | None] | str


class SavedQueue:
    """The jobs of a file. Of two ads with the same schedd and id, the later counts."""

    def __init__(self) -> None:
        #: By schedd and `ClusterId`.
        self.clusters: defaultdict[tuple[str, int], _Cluster] = defaultdict(dict)
        self.ads = 0
        #: A warning for each ad that was left out.
        self.warnings: list[str] = []

    def __len__(self) -> int:
        return sum(map(len, self.clusters.values()))

    def submitters(self) -> list[Submitter]:
        """Return the idle jobs as requests, by submitter and schedd."""
        return submitters_of_runs(
            (representative, _ids(cluster, procs))
            for (_, cluster), jobs in sorted(self.clusters.items())
            for representative, procs in groupby(sorted(jobs), jobs.__getitem__)
            if representative
        )


def _ids(cluster: int, procs: Iterable[int]) -> list[JobId]:
    """Return the ids of these jobs of a cluster, in a third of the time of calling `JobId`."""
    return list(map(tuple.__new__, repeat(JobId), zip(repeat(cluster), procs)))


def queue_of(
    runs: Iterable[Run], path: Path, significance: Significance, *, lean: bool = False
) -> SavedQueue:
    """Return the queue of a file's jobs. `path` names them in errors. `lean` strips the ads."""
    queue = SavedQueue()

    def place(ad: ClassAd) -> tuple[_Placed, Collection[str]]:
        if warning := job_warning(ad):
            return warning, [attr.PROC_ID]
        ad = complete_job(ad, path)
        cluster = queue.clusters[schedd_of(ad), job_id(ad).cluster]
        if not wants_slot(ad):
            return (cluster, None), []
        job = queued(ad, significance)
        return (cluster, stripped(job) if lean else job), significant_in(job)

    for placed, run in judged(runs, place, _amended):
        if isinstance(placed, str):
            queue.warnings += [placed] * len(run.procs)
        else:
            cluster, job = placed
            cluster |= zip(run.procs, repeat(job))
            queue.ads += len(run.procs)
    return queue


def _amended(last: _Placed, template: Template, values: bytes) -> _Placed | None:
    """Place a job as the last of its template was, if matching reads the same names of both."""
    if isinstance(last, str) or last[1] is None:
        return None
    job = with_other_literals(last[1], template.in_holes(values, last[1].ad.attributes))
    return job and (last[0], job)
