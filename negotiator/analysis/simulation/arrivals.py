"""The jobs of a workload that are yet to be submitted, and those that could never start.

Such a job is left out, since it would burden every cycle to the end.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from math import inf
from typing import NamedTuple

from negotiator.accountant.ledger import Ledger
from negotiator.analysis.simulation.pool import SimulatedJob, SimulatedPool
from negotiator.analysis.simulation.workload import GroupMapping, JobResources, TraceJob
from negotiator.matchmaker.cache import Cache
from negotiator.matchmaker.inputs import prepare_cycle
from negotiator.matchmaker.outcome import Reason
from negotiator.matchmaker.services import explainer_before_matching
from negotiator.model.jobs import JobId, Request, Submitter
from negotiator.model.slots import Slot
from negotiator.model.snapshot import Snapshot
from negotiator.policy.policy import Policy

#: So many jobs are put to the empty pool together, which shares the cost of preparing a cycle.
AT_A_TIME = 200

#: A submitter, and what its job asks for.
_Kind = tuple[str, JobResources]


class Arrival(NamedTuple):
    """A job at its submission."""

    number: JobId
    job: SimulatedJob
    #: Why it can never start, if it cannot.
    lasting_reasons: Sequence[Reason]


class Arrivals:
    """Hands out the jobs in order. `policy` and `slots` are those of the pool at its emptiest."""

    def __init__(
        self,
        jobs: Sequence[TraceJob],
        accounts: GroupMapping,
        pool: SimulatedPool,
        policy: Policy,
        slots: Sequence[Slot],
    ) -> None:
        self._accounts, self._pool = accounts, pool
        self._policy, self._slots, self._cache = policy, slots, Cache()
        self._reasons: dict[_Kind, Sequence[Reason]] = {}
        self._to_come = self._arrivals(jobs)
        self._next = next(self._to_come, None)

    @property
    def next_time(self) -> float:
        """When the next job is submitted; infinity if none is left."""
        return self._next.job.job.submit if self._next else inf

    def until(self, now: float) -> Iterator[Arrival]:
        """Yield the jobs that are submitted by this moment."""
        while (arrival := self._next) and self.next_time <= now:
            self._next = next(self._to_come, None)
            yield arrival

    def _arrivals(self, jobs: Sequence[TraceJob]) -> Iterator[Arrival]:
        for start in range(0, len(jobs), AT_A_TIME):
            batch = [
                self._pool.simulated_job(job, self._accounts.submitter(job))
                for job in jobs[start : start + AT_A_TIME]
            ]
            self._judge([job for job in batch if _kind_of(job) not in self._reasons])
            for cluster, job in enumerate(batch, start + 1):
                yield Arrival(JobId(cluster, 0), job, self._reasons[_kind_of(job)])

    def _judge(self, jobs: Sequence[SimulatedJob]) -> None:
        """Find the lasting reasons of the first job of each kind."""
        queues = defaultdict[str, dict[_Kind, Request]](dict)
        for job in jobs:
            queued = job.representative
            request = Request(queued.ad, [JobId(0, 0)], queued.autocluster)
            queues[queued.submitter].setdefault(_kind_of(job), request)
        submitters = [Submitter(name, [*own.values()]) for name, own in queues.items()]
        snapshot = Snapshot(self._slots, (), submitters)
        inputs = prepare_cycle(self._policy, snapshot, Ledger(), 0, self._cache)
        lasting = explainer_before_matching(inputs).lasting
        self._reasons |= {k: lasting(each) for own in queues.values() for k, each in own.items()}


def _kind_of(job: SimulatedJob) -> _Kind:
    return job.representative.submitter, job.job.resources
