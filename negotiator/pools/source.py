"""What reports ask of a pool, be it saved, running on this machine, or HTCondor's."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from enum import StrEnum
from typing import TYPE_CHECKING, NamedTuple, Self

from negotiator.expr import ClassAd
from negotiator.model.ads import all_of, jobs_named, number
from negotiator.model.jobs import JobId
from negotiator.policy.rules import STRICT

if TYPE_CHECKING:
    from negotiator.accountant.ledger import Ledger
    from negotiator.config.configuration import Configuration
    from negotiator.model.snapshot import Snapshot
    from negotiator.policy.policy import Policy

#: All that the one-line-a-batch view of the queue reads of a job.
BATCH_ATTRIBUTES = (
    "ClusterId",
    "ProcId",
    "GlobalJobId",
    "JobStatus",
    "JobBatchName",
    "Owner",
    "QDate",
    "TotalSubmitProcs",
    "ArrayGaps",
    "WaitingFor",
)
#: Those that the jobs of a run share.
RUN_ATTRIBUTES = tuple(name for name in BATCH_ATTRIBUTES if name not in ("ProcId", "GlobalJobId"))


class AdKind(StrEnum):
    """The kinds of ad that a pool can be asked for."""

    JOB = "job"
    SLOT = "slot"
    SUBMITTER = "submitter"
    NEGOTIATOR = "negotiator"
    ACCOUNTING = "accounting"


class JobRun(NamedTuple):
    """Jobs of one cluster that have the same status and batch name."""

    #: Stands for them all.
    ad: ClassAd
    procs: Sequence[int]

    @classmethod
    def of(cls, job: ClassAd) -> Self:
        """Return a run of just this job."""
        return cls(job, (int(number(job, "procid")),))


class PendingReason(NamedTuple):
    """Why consecutive jobs of one cluster wait, in a few words."""

    #: Empty for the pool of one machine.
    schedd: str
    first: JobId
    last: JobId
    words: str
    #: By when a job with a reservation should start, if time limits allow an answer.
    start: float | None = None


class PoolState(NamedTuple):
    """The arguments of a cycle, as they would be if one ran now."""

    policy: "Policy"
    snapshot: "Snapshot"
    ledger: "Ledger"
    now: float


class Source(ABC):
    """A pool that can be read, and is never changed by the reading."""

    #: Whether it is the running pool of this machine, of whose jobs `q` shows more.
    is_one_machine = False

    #: The rules of this kind of pool, where its configuration names none.
    default_rules = STRICT

    @abstractmethod
    def ads(
        self, kind: AdKind, constraint: str | None = None, projection: Sequence[str] | None = None
    ) -> Iterable[ClassAd]:
        """Return the ads for which the constraint, a well-formed expression, is true.

        With a projection, the caller reads only those attributes, and others may be left out.
        """

    @abstractmethod
    def configuration(self) -> "Configuration":
        """Return the configuration that the pool has now."""

    @abstractmethod
    def state(self, configuration: "Configuration | None" = None) -> PoolState:
        """Return the pool as it is, or as it would be just after a reconfig to this."""

    @abstractmethod
    def now(self) -> float:
        """Return the moment that the ads tell of."""

    def load_in_slots(self, names: Sequence[str], jobs: Sequence[ClassAd] = ()) -> None:  # noqa: B027
        """Make sure that the slots of every state have these attributes, and those the jobs read.

        A saved pool's may otherwise have only those that a cycle on that state reads.
        """

    def afresh(self) -> "Source":
        """Return a source that shows the pool as it is by now."""
        return self

    def adapted(self, configuration: "Configuration") -> "Configuration":
        """Return a configuration with the defaults that this pool would add to it."""
        return configuration

    def variables(self) -> Mapping[str, str] | None:
        """Return the `_CONDOR_` variables that this pool reads with any file, or None for ours."""
        return None

    def overrides(self) -> dict[str, str]:
        """Return the settings that this pool puts on top of any file."""
        return {}

    def charged(self, jobs: Sequence[ClassAd], policy: "Policy") -> Sequence[ClassAd]:
        """Return new jobs with the accounts that this pool would give them, or refuse them."""
        return jobs

    def pending_reasons(self) -> Sequence[PendingReason] | None:
        """Return why jobs wait, if the pool knows that without another cycle."""
        return None

    def jobs(
        self, named: Sequence[str], constraint: str | None, projection: Sequence[str] | None
    ) -> Iterable[ClassAd]:
        """Return the jobs that any of the words names (`12`, `12.3`, an owner), or all of them."""
        return self.ads(AdKind.JOB, all_of([jobs_named(named), constraint]), projection)

    def job_runs(self, named: Sequence[str], constraint: str | None) -> Iterable[JobRun]:
        """Return the jobs that `jobs` would, as runs whose ads may have only `BATCH_ATTRIBUTES`.

        A source that knows its clusters can do so faster.
        """
        return map(JobRun.of, self.jobs(named, constraint, BATCH_ATTRIBUTES))
