"""A submitter's idle jobs that could run, as `demand.py` lists them."""

from collections.abc import Sequence
from math import inf
from typing import NamedTuple

from negotiator.groups.quotas import sum_left_to_right
from negotiator.matchmaker.caps import Cap
from negotiator.matchmaker.placement.solver.problem import Amounts
from negotiator.matchmaker.submitters import PendingRequest, SubmitterState


class Runnable(NamedTuple):
    """Some jobs of one request that could run."""

    submitter: SubmitterState
    pending: PendingRequest
    jobs: int
    #: What each is expected to add to its submitter's usage.
    weight: float
    #: What each asks for, on all its hosts together. Disk is seldom what a job waits for.
    amounts: Amounts
    #: The largest fraction of the pool that it asks for, of any resource.
    size: float
    #: False if it is taken on trust, because no share reaches so far down the queue.
    is_sure: bool
    #: Whether the empty pool was asked about this very request.
    is_looked_into: bool
    #: The ceilings and the caps on resources that each would count against.
    caps: Sequence[Cap]


class Rest(NamedTuple):
    """The requests at the back of a queue, which no share reaches, all taken on trust."""

    pendings: Sequence[PendingRequest]
    #: Of one job of each request, and of all its jobs.
    weights: Sequence[float]
    loads: Sequence[float]


class Waiting:
    """A submitter's jobs that could run, in order, with the sums that its share is made of."""

    def __init__(self, runnable: list[Runnable], rest: Rest | None) -> None:
        self.runnable, self.rest = runnable, rest
        self._loads = [each.jobs * each.weight for each in runnable]
        #: The weight of a job of each listed request, and the least of the others.
        self.weights = [each.weight for each in runnable]
        self._heaviest_sure = max([e.weight for e in runnable if e.is_sure], default=0.0)
        self._heaviest_on_trust = max([e.weight for e in runnable if not e.is_sure], default=0.0)
        if rest:
            self._loads += rest.loads
            self.weights.append(min(rest.weights))
            self._heaviest_on_trust = max(self._heaviest_on_trust, max(rest.weights))
        self.is_capped = any(each.caps for each in runnable)
        self._added_to, self._sum = inf, inf

    def added_to(self, demand: float) -> float:
        """Return a demand with the weight of these jobs added."""
        if demand != self._added_to:
            self._added_to, self._sum = demand, sum_left_to_right([demand, *self._loads])
        return self._sum

    def heaviest(self, usage: float) -> float:
        """Return the weight of the heaviest job. One on trust counts for at most the usage."""
        return max(self._heaviest_sure, min(self._heaviest_on_trust, usage))
