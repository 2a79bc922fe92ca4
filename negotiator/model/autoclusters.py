"""Job ads in, requests out: which jobs are alike, and in what order they are served.

An attribute of a job is *significant* if matching can read it. Jobs of one submitter that have
the same text for every significant attribute form an *autocluster*, so that one can stand for all.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import chain, groupby
from operator import attrgetter
from typing import NamedTuple

from negotiator.expr import ClassAd
from negotiator.expr.attribute import Attributes
from negotiator.expr.nodes import Node
from negotiator.model import attributes as attr
from negotiator.model.attributes import Use
from negotiator.model.columns import Columns
from negotiator.model.jobs import JobId, JobStatus, Request, Submitter, submitter_name
from negotiator.model.references import (
    SCOPES,
    MyAd,
    ReferenceFinder,
    References,
    expression_of,
    hides_scopes,
    joined,
)
from negotiator.model.slots import STANDARD_RESOURCES, Slot

_SIGNIFICANT_PREFIXES = attr.prefixes(Use.SIGNIFICANT)
#: What a stripped ad has besides the significant attributes: its owner and place in the queue.
_ORDERING = attr.names(Use.ORDER)
#: Attributes that do little but tell one job of a cluster from the next.
_PARTICULARS = frozenset(
    {"procid", "globaljobid", "args", "arguments", "environment", "in", "out", "err", "userlog"}
    | {"transferinput", "transferoutputremaps", "qdate", "enteredcurrentstatus", "servertime"}
)
#: The scheduler, grid, parallel and local universes, whose jobs a schedd asks no slots for.
_UNMATCHED_UNIVERSES = (7, 9, 11, 12)
_REMEMBERED_NAME_LISTS = 4000


class Significance:
    """Works out the significant attributes of jobs, for some slots and a policy's expressions.

    It errs on the side of too many. Where an expression hides what it reads, every attribute
    counts, except a job's particulars (its number, arguments, files) that it does not spell out.
    """

    def __init__(
        self,
        slots: Sequence[Slot],
        expressions: Iterable[Node],
        constraint: Node | None = None,
        finder: ReferenceFinder | None = None,
    ) -> None:
        """`expressions` are evaluated in a slot against a job, and `constraint` in a job."""
        self._finder = finder = finder or ReferenceFinder(Columns(slot.ad for slot in slots))
        resources = {name for slot in slots if slot.consumption_policy for name in slot.resources}
        in_slot = {*attr.names(Use.AGAINST_JOB), *attr.names_for(resources, Use.AGAINST_JOB)}
        in_job = attr.names(Use.SIGNIFICANT)
        references = joined(
            [
                finder.follow(References(frozenset(in_slot), frozenset(in_job))),
                *(finder.find(node, MyAd.SLOT) for node in expressions),
                finder.find(constraint, MyAd.JOB) if constraint else References(),
            ]
        )
        #: The lower-case names that are significant in every job.
        self.names = references.job
        scopes_in_slots = finder.follow(References(frozenset(SCOPES))).slot
        self._opaque = references.opaque or bool(scopes_in_slots)
        self._slots = slots
        self._roots: dict[tuple[str, ...], frozenset[str]] = {}

    @property
    def requests(self) -> list[str]:
        """The names by which a job asks for any of the slots' resources."""
        listed = {slot.resources for slot in self._slots}
        resources = {name.lower() for names in (STANDARD_RESOURCES, *listed) for name in names}
        return attr.names_for(resources, Use.SIGNIFICANT)

    def names_in(self, job: ClassAd, also: Iterable[str] = ()) -> frozenset[str]:
        """Return the significant attributes that `job` has, and what the names in `also` read."""
        attributes = job.attributes
        pending = self._roots_among(tuple(attributes))
        if also:
            pending = pending.union(attributes.keys() & also)
        found = set(pending)
        while pending:
            further = set[str]()
            for name in pending:
                attribute = attributes[name]
                if attribute.constant is None and (node := expression_of(attribute)):
                    references = self._finder.find(node, MyAd.JOB)
                    further |= references.job
                    if references.opaque:
                        further |= attributes.keys() - _PARTICULARS
            pending = frozenset(attributes.keys() & (further - found))
            found |= pending
        return frozenset(found)

    def sought_in(self, job: ClassAd) -> frozenset[str] | None:
        """Return the names that matching can look up in a job, whether or not it has them.

        None if an expression hides what it reads.
        """
        roots = self.names | self._roots_among(tuple(job.attributes))
        references = self._finder.find_in_job(job, References(job=roots))
        hidden = self._opaque or references.opaque or hides_scopes(job.attributes)
        return None if hidden else references.job

    def _roots_among(self, names: tuple[str, ...]) -> frozenset[str]:
        """Return those of a job's names that are significant whatever they hold."""
        roots = self._roots.get(names)
        if roots is None:
            if len(self._roots) >= _REMEMBERED_NAME_LISTS:
                self._roots.clear()
            opaque = self._opaque or hides_scopes(names)
            roots = self._roots[names] = frozenset(
                name
                for name in names
                if name in self.names
                or name.startswith(_SIGNIFICANT_PREFIXES)
                or (opaque and name not in _PARTICULARS)
            )
        return roots


class QueuedJob(NamedTuple):
    """An idle job, with all that decides which request it joins."""

    order: tuple[float, ...]
    id: JobId
    submitter: str
    schedd: str
    #: The significant names, and the text under each.
    autocluster: tuple[tuple[str, ...], tuple[str, ...]]
    ad: ClassAd


def queued(job: ClassAd, significance: Significance) -> QueuedJob:
    """Return an idle job with its order, submitter, schedd and autocluster."""
    attributes = job.attributes
    names = _sorted(significance.names_in(job))
    autocluster = names, tuple([attributes[name].text for name in names])
    return QueuedJob(
        job_order(job), job_id(job), submitter_name(job), schedd_of(job), autocluster, job
    )


def with_other_literals(job: QueuedJob, changes: Attributes) -> QueuedJob | None:
    """Return a job of the same queue and priority that has other values under some of these names.

    None if a significant one is, or was, an expression, which may make other names significant.
    """
    names, before = significant_in(job), job.ad.attributes
    for name, attribute in changes.items():
        if name in names and (expression_of(attribute) or expression_of(before[name])):
            return None
    ad = ClassAd.wrap(attributes := before | changes)
    autocluster = names, tuple([attributes[name].text for name in names])
    return QueuedJob(job.order, job_id(ad), job.submitter, job.schedd, autocluster, ad)


@lru_cache(maxsize=_REMEMBERED_NAME_LISTS)
def _sorted(names: frozenset[str]) -> tuple[str, ...]:
    return tuple(sorted(names))


def significant_in(job: QueuedJob) -> tuple[str, ...]:
    """Return the job's significant attributes, by sorted lower-case name."""
    return job.autocluster[0]


def stripped(job: QueuedJob) -> QueuedJob:
    """Return the job with only the attributes that a cycle can read.

    They keep their order, which decides the error that a malformed job is told of.
    """
    significant, attributes = significant_in(job), job.ad.attributes
    # An expression that hides what it reads makes ClusterId significant, and may read anything.
    if attr.CLUSTER_ID in significant or any(map(expression_of, map(attributes.get, _ORDERING))):
        return job
    wanted = {*significant, *_ORDERING}
    kept = {name: attributes[name] for name in filter(wanted.__contains__, attributes)}
    return job._replace(ad=ClassAd.wrap(kept))


def submitters_of(jobs: Iterable[QueuedJob]) -> list[Submitter]:
    """Return a submitter for each name and schedd, in the order of those."""
    return submitters_of_runs((job, [job.id]) for job in sorted(jobs, key=attrgetter("id")))


def submitters_of_runs(runs: Iterable[tuple[QueuedJob, list[JobId]]]) -> list[Submitter]:
    """Return a submitter for each name and schedd, from runs of like jobs.

    A run is a representative job and the ids that it stands for. A schedd's ids must be ascending.
    """
    queues: defaultdict[tuple[str, str], list[tuple[QueuedJob, list[JobId]]]] = defaultdict(list)
    for run in runs:
        queues[run[0].submitter, run[0].schedd].append(run)
    # Each queue is freed once it is done with: this is where a large pool's memory peaks.
    return [Submitter(key[0], _requests(queues.pop(key)), key[1]) for key in sorted(queues)]


def _requests(queue: list[tuple[QueuedJob, list[JobId]]]) -> list[Request]:
    queue.sort(key=lambda run: run[0].order)
    requests = []
    for autocluster, alike in groupby(queue, lambda run: run[0].autocluster):
        representatives, ids = zip(*alike, strict=True)
        requests.append(Request(representatives[0].ad, list(chain.from_iterable(ids)), autocluster))
    return requests


def job_id(job: ClassAd) -> JobId:
    """Return the job's id, with 0 for a part that is no number."""
    return JobId(int(job.number(attr.CLUSTER_ID) or 0), int(job.number(attr.PROC_ID) or 0))


def job_order(job: ClassAd) -> tuple[float, ...]:
    """Return the job's priorities as a sort key. Ties go to the lower id."""
    return _descending(*map(job.number, attr.JOB_PRIORITIES))


@lru_cache(maxsize=256, typed=True)
def _descending(*priorities: float | None) -> tuple[float, ...]:
    """Return the negated priorities. The cache lets most jobs share one tuple."""
    return tuple([-(priority or 0) for priority in priorities])


def schedd_of(job: ClassAd) -> str:
    """Return the name of the job's schedd, with which its `GlobalJobId` begins."""
    return (job.string(attr.GLOBAL_JOB_ID) or "").partition("#")[0]


def wants_slot(job: ClassAd) -> bool:
    """Return whether the job is idle, waits for no other, and is in a matched universe."""
    status = job.number(attr.JOB_STATUS, JobStatus.IDLE)
    waits = attr.WAITING_FOR in job.attributes
    return (
        status == JobStatus.IDLE
        and not waits
        and job.number(attr.JOB_UNIVERSE) not in _UNMATCHED_UNIVERSES
    )
