"""Reading the jobs of a cycle lightly: each schedd groups its own by their significant attributes.

A schedd follows the references within a job. It cannot know which attributes a job reads by way of
a slot, so it is asked again if its answer shows any. A job that hides what it reads, as with
`eval()`, is fetched whole.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from negotiator.expr import ClassAd
from negotiator.expr.nodes import Scope
from negotiator.htcondor.job_queue import JobGroup, JobQueue, as_job
from negotiator.model import attributes as attr
from negotiator.model.attributes import Use
from negotiator.model.autoclusters import (
    QueuedJob,
    Significance,
    job_id,
    queued,
    schedd_of,
    submitters_of_runs,
    wants_slot,
)
from negotiator.model.jobs import JobId, JobStatus, Submitter, streaks
from negotiator.model.references import SCOPES, expressions_in

IDLE = f"JobStatus == {JobStatus.IDLE:d}"

#: Puts a question to every schedd, and joins the answers.
AskAll = Callable[[Callable[[JobQueue], Sequence[JobGroup]]], list[JobGroup]]


class Kind(NamedTuple):
    """Jobs of one submitter and schedd that have one priority, and are alike to a cycle."""

    #: It stands for them all, whatever its own id.
    job: QueuedJob
    #: Ascending.
    jobs: Sequence[JobId]


class JobKinds:
    """The jobs that meet a constraint. They are read again only if more names are significant."""

    def __init__(self, constraint: str, names: Iterable[str] = ()) -> None:
        """`names` are likely to prove significant, and are asked for from the start."""
        self._constraint = constraint
        self.names = set(names)
        self._groups: list[JobGroup] = []
        self._has_asked = False

    def read(self, ask_all: AskAll, significance: Significance) -> list[Kind]:
        """Return the kinds of job in all the queues."""
        if significance.sought_in(ClassAd()) is None:
            groups = ask_all(partial(_whole, constraint=self._constraint))
        else:
            plain, opaque = self._grouped(ask_all, significance)
            groups = plain + self._in_full(ask_all, opaque)
        return [Kind(queued(ad, significance), jobs) for ad, jobs in groups]

    def _grouped(
        self, ask_all: AskAll, significance: Significance
    ) -> tuple[list[JobGroup], list[JobGroup]]:
        """Return the groups that have all that matching reads, and those that hide what it does."""
        self._ask_for(
            {*significance.names, *significance.requests, *attr.names(Use.ENQUEUE), *SCOPES},
            ask_all,
        )
        while True:
            plain, opaque, missing = [], [], set[str]()
            for group in self._groups:
                if (sought := significance.sought_in(group.ad)) is None:
                    opaque.append(group)
                else:
                    plain.append(group)
                    missing |= sought - self.names - _followed_in(group.ad)
            if not missing:
                return plain, opaque
            self._ask_for(missing, ask_all)

    def _ask_for(self, names: set[str], ask_all: AskAll) -> None:
        if not (self._has_asked and names <= self.names):
            self._has_asked = True
            self.names |= names
            listed = sorted(filter(str.isidentifier, self.names))
            self._groups = ask_all(lambda queue: queue.groups(self._constraint, listed))

    def _in_full(self, ask_all: AskAll, groups: Sequence[JobGroup]) -> list[JobGroup]:
        """Return each job of these groups by itself, with its whole ad."""
        wanted = {(schedd_of(ad), job) for ad, jobs in groups for job in jobs}
        if not wanted:
            return []
        clusters = ", ".join(map(str, sorted({job.cluster for _, job in wanted})))
        constraint = f"({self._constraint}) && member(ClusterId, {{{clusters}}})"
        whole = ask_all(partial(_whole, constraint=constraint))
        return [each for each in whole if (schedd_of(each.ad), each.jobs[0]) in wanted]


def _whole(queue: JobQueue, constraint: str) -> list[JobGroup]:
    return [JobGroup(ad, [job_id(ad)]) for ad in queue.ads(constraint, None)]


def _followed_in(job: ClassAd) -> set[str]:
    """Return the names that a schedd has looked up in a job because its expressions have them."""
    references = (
        each for node in expressions_in(job.attributes.values()) for each in node.references
    )
    return {name for scope, name in references if scope is not Scope.TARGET}


def submitters_in(kinds: Iterable[Kind]) -> list[Submitter]:
    """Return a submitter for each name and schedd, with requests for the jobs that want slots."""
    runs = [run for kind in kinds if wants_slot(kind.job.ad) for run in _runs(kind)]
    return submitters_of_runs(sorted(runs, key=lambda run: run[0].id))


def _runs(kind: Kind) -> Iterator[tuple[QueuedJob, list[JobId]]]:
    """Split a kind where its ids are not consecutive, since other kinds may lie between."""
    job = kind.job
    for first, last in streaks(kind.jobs):
        ad = job.ad if first == job.id else as_job(job.ad, job.schedd, first)
        jobs = kind.jobs[bisect_left(kind.jobs, first) : bisect_right(kind.jobs, last)]
        yield job._replace(id=first, ad=ad), list(jobs)
