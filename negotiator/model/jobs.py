"""Jobs, and the requests and submitters that they reach a cycle as."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from itertools import groupby
from typing import NamedTuple

from negotiator.expr import ClassAd
from negotiator.model import attributes as attr
from negotiator.model.tally import Tally

#: The group of the jobs that yield to all others.
NICE_GROUP = "nice-user"
#: What other schedulers' variables and commands call the queue of a job that is in none.
NO_QUEUE = "default"
#: True of a job that lives only as long as the client to which it is attached.
ATTACHED = "AttachedToClient"


class JobStatus(IntEnum):
    """The values of a job's `JobStatus`, as HTCondor numbers them."""

    IDLE = 1
    RUNNING = 2
    REMOVED = 3
    COMPLETED = 4
    HELD = 5
    TRANSFERRING_OUTPUT = 6
    SUSPENDED = 7


class JobId(NamedTuple):
    """A job's `ClusterId` and `ProcId`. It prints as `12.3`."""

    cluster: int
    proc: int

    def __str__(self) -> str:
        return f"{self.cluster}.{self.proc}"


def streaks(jobs: Iterable[JobId]) -> Iterator[tuple[JobId, JobId]]:
    """Yield the first and last of each run of consecutive jobs in one cluster."""
    for _, run in groupby(enumerate(jobs), lambda each: (each[1].cluster, each[1].proc - each[0])):
        numbered = list(run)
        yield numbered[0][1], numbered[-1][1]


@dataclass(frozen=True, slots=True, eq=False)
class Request:
    """A run of one submitter's idle jobs that are alike in all that matters to matching."""

    #: The ad of the first job, which stands for them all.
    ad: ClassAd
    jobs: Sequence[JobId]
    #: Equal for the requests of one submitter and schedd that are alike.
    autocluster: Hashable
    #: Why the pool has made its `Requirements` false for a while, if it has.
    back_off: str | None = None


@dataclass(frozen=True, slots=True, eq=False)
class Submitter:
    """One accounting name at one schedd, with its requests in the order they are served."""

    name: str
    requests: Sequence[Request] = ()
    schedd: str = ""
    #: What a real schedd advertises. Where absent, the cycle counts the requests and the claims.
    idle: Tally | None = None
    running: Tally | None = None
    last_heard: int = 0
    #: Why its jobs are set aside, if the pool could not read its account.
    fault: str | None = None


def time_limit(ad: ClassAd) -> float | None:
    """Return the seconds that a job may run. What is not a positive number is no limit."""
    limits = (ad.number(attr.TIME_LIMIT, 0), ad.number(attr.JOB_DURATION, 0))
    return min([limit for limit in limits if limit > 0], default=None)


def without_nice(submitter: str) -> str:
    """Return the name of the account for the same user's ordinary jobs."""
    while submitter.startswith(f"{NICE_GROUP}."):
        submitter = submitter.removeprefix(f"{NICE_GROUP}.")
    return submitter


def submitter_name(job: ClassAd) -> str:
    """Return the name that a job is charged to, such as `physics.ann@example`."""
    user, _, domain = (job.string(attr.USER) or "").partition("@")
    name = job.string(attr.ACCOUNTING_GROUP) or user or job.string(attr.OWNER) or "unknown"
    if job.flag(attr.NICE_USER) and not name.startswith(f"{NICE_GROUP}."):
        name = f"{NICE_GROUP}.{name}"
    return f"{name}@{domain}" if domain and "@" not in name else name
