"""A job in the queue: its cluster's ad, and the little that is its own."""

import json
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import TYPE_CHECKING, NamedTuple

from negotiator.expr import ClassAd
from negotiator.expr.attribute import Attribute
from negotiator.model import attributes as attr
from negotiator.model.jobs import ATTACHED, JobId, JobStatus
from negotiator.pools.local.runfiles import Extent
from negotiator.submit.submission import Texts, ad_of

if TYPE_CHECKING:
    from negotiator.pools.lease import Lease

#: Of a job, as JSON: for each run, its number and the `Extent` of its output and of its errors.
EXTENTS = "OutputExtents"
#: Of a job that failed at a limit: which (`time`, `memory` or `gpus`).
LIMIT_EXCEEDED = "LimitExceeded"
#: Of a job that failed at a limit, or for not starting: a sentence that says so.
EXIT_REASON = "ExitReason"
#: Of a job that has run: the seconds of its last run, and how many GPUs it kept busy on average.
LAST_RUN_SECONDS = "LastRemoteWallClockTime"
GPU_USAGE = "GPUsAverageUsage"
#: Of a job whose requests were edited: its changed variables, as in `SET=2 UNSET=`.
EDITED_VARIABLES = "EditedVariables"
#: Of a cluster: the umask of its submitter.
UMASK = "JobUmask"
_STATUS_ATTRIBUTES = {status: Attribute.of("JobStatus", int(status)) for status in JobStatus}


@dataclass(frozen=True, eq=False)
class QueuedCluster:
    """What the jobs of one cluster share: their Unix user, and their common attributes."""

    id: int
    #: Whom its jobs run as.
    uid: int
    gid: int
    texts: Texts

    @cached_property
    def ad(self) -> ClassAd:
        """The common attributes, as an ad."""
        return ad_of(self.texts)

    @property
    def attached(self) -> bool:
        """Whether its job lives only as long as a client is attached to it."""
        return self.ad.flag(ATTACHED)

    @property
    def umask(self) -> int | None:
        """Its submitter's umask, if that was recorded."""
        umask: int | None = self.ad.number(UMASK)
        return umask

    @cached_property
    def names(self) -> tuple[str, str]:
        """Its owner, without and with the domain."""
        return self.ad.string("owner"), self.ad.string("user")


class RunAttempt(NamedTuple):
    """One attempt at a job, from its match until its last process is gone."""

    #: Never used twice. It names the run's files, and marks its processes.
    name: str
    lease: "Lease"


class Job(NamedTuple):
    """A job of the queue or the history. A change makes a new one, and leaves even `own` alone."""

    id: JobId
    status: JobStatus
    #: What the job adds to its cluster's ad, or replaces in it.
    own: Texts
    cluster: QueuedCluster
    #: A job that was held, removed or preempted keeps its run while its processes end.
    run: RunAttempt | None = None

    @property
    def wants_slot(self) -> bool:
        """Whether it is idle, has no processes left, and waits for no other job."""
        return (
            self.status == JobStatus.IDLE
            and self.run is None
            and attr.spelling(attr.WAITING_FOR) not in self.own
        )

    @property
    def finished(self) -> bool:
        """Whether it is completed or removed and its processes are gone, so that it can leave."""
        return self.status in (JobStatus.COMPLETED, JobStatus.REMOVED) and self.run is None

    def runs_past(self, moment: float) -> bool:
        """Return whether it is running, with no time limit that is up by then."""
        if not (self.run and self.status == JobStatus.RUNNING):
            return False
        limit = self.run.lease.time_limit(self.ad())
        return limit is None or self.run.lease.start + limit > moment

    def with_texts(self, texts: Texts) -> "Job":
        """Return the job with these attributes, in place of its own of any spelling."""
        replaced = set(map(str.lower, texts))
        kept = {name: text for name, text in self.own.items() if name.lower() not in replaced}
        return self._replace(own=kept | texts if kept else texts)

    def edited_variables(self) -> dict[str, str | None]:
        """Return the variables that edits have changed, with None for those that they unset."""
        if EDITED_VARIABLES not in self.own:
            return {}
        pairs = (word.partition("=") for word in self.own[EDITED_VARIABLES].strip('"').split())
        return {name: value or None for name, _, value in pairs if name}

    def extents(self) -> list[tuple[int, Extent, Extent]] | None:
        """Return each run's number, and where its output and errors are, if that was recorded."""
        if EXTENTS not in self.own:
            return None
        runs = json.loads(self.own[EXTENTS].strip('"'))
        return [(number, Extent(*output), Extent(*error)) for number, output, error in runs]

    def ad(self) -> ClassAd:
        """Build the job's whole ad: its cluster's, with its own attributes, status and id."""
        attributes = self.cluster.ad.attributes.copy()
        for name, text in self.own.items():
            attributes[name.lower()] = Attribute(name, text)
        attributes["jobstatus"] = _STATUS_ATTRIBUTES[self.status]
        cluster, proc = self.id
        attributes["procid"] = Attribute("ProcId", str(proc))
        if first := attributes.get("globaljobid"):
            text = first.text.replace(f"#{cluster}.0#", f"#{cluster}.{proc}#")
            attributes["globaljobid"] = Attribute(first.name, text)
        return ClassAd.wrap(attributes)


def alike(jobs: Iterable[Job], names: Collection[str] | None) -> Iterator[list[Job]]:
    """Group neighbours of one cluster and status that agree in these lower-case names, or all."""

    def key(job: Job) -> object:
        if names is None:
            return job.cluster, job.status, job.own
        return job.cluster, job.status, [it for it in job.own.items() if it[0].lower() in names]

    return (list(group) for _, group in groupby(jobs, key))
