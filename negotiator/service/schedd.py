"""What the commands on jobs ask of a pool, be it that of one machine or HTCondor's."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Self

from negotiator.expr import ClassAd
from negotiator.pools.local.jobs import Job
from negotiator.pools.source import PendingReason
from negotiator.service.local.selection import EVERY_JOB, Selection
from negotiator.submit.submission import Submission

if TYPE_CHECKING:
    from negotiator.config.configuration import Configuration
    from negotiator.submit.context import SubmitContext

#: Makes the jobs of a submission for a pool.
Build = Callable[["SubmitContext"], Submission]


class Schedd(ABC):
    """The keeper of a queue of jobs. Whatever fails, or is refused, raises a `NegotiatorError`."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @abstractmethod
    def close(self) -> None:
        """Hang up."""

    @abstractmethod
    def info(self) -> dict[str, Any]:
        """Return who we are to it, as `user`, and whether we are an `administrator`."""

    @abstractmethod
    def configuration(self) -> "Configuration":
        """Return the settings of its pool."""

    @abstractmethod
    def slots(self) -> list[ClassAd]:
        """Return the ads of its pool's slots."""

    @abstractmethod
    def enqueue(self, build: Build) -> Submission:
        """Make jobs and queue them, all or none. Return their clusters, and the warnings."""

    @abstractmethod
    def queued_jobs(self, selection: Selection = EVERY_JOB) -> Iterator[Job]:
        """Return the jobs that are in the queue."""

    @abstractmethod
    def job_batches(
        self, attributes: Sequence[str], selection: Selection = EVERY_JOB
    ) -> list[tuple[ClassAd, list[int]]]:
        """Return the queue in brief: an ad for each run of jobs that are alike in `attributes`."""

    @abstractmethod
    def past_jobs(self, selection: Selection = EVERY_JOB) -> Iterator[Job]:
        """Yield the jobs that have left the queue, the newest first."""

    @abstractmethod
    def pending_reasons(self) -> Sequence[PendingReason]:
        """Return why jobs wait, in a few words."""

    @abstractmethod
    def act(self, action: str, selection: Selection, reason: str | None = None) -> int:
        """`remove`, `hold`, `release` or `requeue` jobs, and return how many were changed."""

    @abstractmethod
    def wait(
        self,
        selection: Selection = EVERY_JOB,
        timeout: float | None = None,
        *,
        count: int | None = None,
        log: str | None = None,
    ) -> bool:
        """Wait until the jobs now selected, or `count` of them, have left. False is a timeout."""

    def own_jobs(self) -> Selection:
        """Return the selection of all the caller's jobs."""
        return Selection(owners=frozenset([self.info()["user"]]))

    def jobs(self, selection: Selection = EVERY_JOB) -> list[ClassAd]:
        """Return the ads of the selected jobs that are in the queue."""
        return [job.ad() for job in self.queued_jobs(selection)]
