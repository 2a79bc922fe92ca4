"""A drain that an administrator has ordered: a time in which a machine is to run no job."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from negotiator.expr import ClassAd
from negotiator.model.jobs import Submitter, time_limit
from negotiator.model.snapshot import Snapshot
from negotiator.model.text import moment

_TIME = "%m/%d %H:%M:%S"


class Drain(NamedTuple):
    """When a machine is drained, and why. Before then, it starts the jobs that end in time."""

    #: 0 for one that began when it was ordered.
    start: float
    #: With None, it lasts until it is cancelled.
    end: float | None
    reason: str
    #: Whether the jobs that still run at its start go back to the queue.
    requeue: bool = False

    def bars(self, job: ClassAd, now: float) -> bool:
        """Return whether it keeps a job from starting now."""
        limit = time_limit(job)
        return limit is None or now + limit > self.start

    def sentence(self, now: float) -> str:
        """Say when and why the machine is drained."""
        until = f"until {moment(self.end, _TIME) or 'further notice'} ({self.reason})"
        if now >= self.start:
            return f"the machine is drained {until}"
        return (
            f"the machine will be drained from {moment(self.start, _TIME)} {until}, and starts "
            "only jobs whose time limit ends before that"
        )

    def applied_to(self, snapshot: Snapshot, now: float) -> Snapshot:
        """Return the pool with the idle jobs that it bars kept out of the cycle."""

        def only(barred: bool) -> Sequence[Submitter]:
            fault = self.sentence(now) if barred else None
            return [
                replace(each, requests=requests, fault=fault)
                for each in snapshot.submitters
                if (requests := [r for r in each.requests if self.bars(r.ad, now) == barred])
            ]

        return replace(snapshot, submitters=only(barred=False), barred=only(barred=True))
