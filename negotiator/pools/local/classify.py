"""Sorting jobs into autoclusters without building the ad of each."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from operator import attrgetter

from negotiator.model import attributes as attr
from negotiator.model.autoclusters import QueuedJob, Significance, queued
from negotiator.model.jobs import JobId
from negotiator.model.slots import Slot
from negotiator.policy.policy import Policy
from negotiator.pools.backlog import Backlog
from negotiator.pools.local.jobs import Job

_READ_TO_ENQUEUE = frozenset(attr.names(attr.Use.ENQUEUE))
_OF_ONE_JOB = {"procid", "globaljobid"}


def significance_for(slots: Sequence[Slot], policy: Policy) -> Significance:
    """Return which job attributes matter to matching on these slots, under this policy."""
    return Significance(slots, policy.matching_expressions, policy.job_constraint)


def add_to_backlog(backlog: Backlog, jobs: Iterable[Job], significance: Significance) -> None:
    """Add those of the jobs that want a slot."""
    waiting = sorted((job for job in jobs if job.wants_slot), key=attrgetter("id"))
    for _, cluster in groupby(waiting, attrgetter("cluster")):
        for representative, ids in _autoclusters(cluster, significance):
            backlog.add(representative, ids)


def _autoclusters(
    jobs: Iterable[Job], significance: Significance
) -> Iterator[tuple[QueuedJob, list[JobId]]]:
    """Yield each run of alike jobs in one cluster: its representative, and its ids.

    A job is like the one before if it has the same attributes, and the same text in all of them
    that were read in that one.
    """
    representative: QueuedJob | None = None
    ids: list[JobId] = []
    model: Job | None = None
    read: list[str] = []
    for job in jobs:
        own = job.own
        if (
            model is not None
            and own.keys() == model.own.keys()
            and all(own[name] == model.own[name] for name in read)
        ):
            ids.append(job.id)
            continue
        if representative is not None:
            yield representative, ids
        ad = job.ad()
        representative, ids = queued(ad, significance), [job.id]
        names = significance.names_in(ad, also=_READ_TO_ENQUEUE)
        computed = any(
            ad.attributes[name].literal() is None
            for name in _READ_TO_ENQUEUE & ad.attributes.keys()
        )
        # An expression that hides what it reads brings in ClusterId, and may read anything.
        model = None if (computed and "clusterid" in names) or names & _OF_ONE_JOB else job
        read = [name for name in own if name.lower() in names]
    if representative is not None:
        yield representative, ids
