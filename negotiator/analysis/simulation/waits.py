"""Why jobs waited. Reasons take a whole cycle, so they are worked out only for whoever asks."""

from collections.abc import Callable, Sequence
from functools import partial

from negotiator.analysis.simulation.pool import SimulatedPool
from negotiator.analysis.simulation.results import Wait
from negotiator.analysis.simulation.workload import TraceJob
from negotiator.matchmaker.outcome import Obstacle, Outcome, Reason
from negotiator.model.jobs import Request
from negotiator.model.snapshot import Snapshot

#: A shorter wait, in seconds, is not explained.
SHORTEST = 600


class WaitExplainer:
    """Notes a submitter's wait whenever it is twice the longest that has been noted."""

    def __init__(self, pool: SimulatedPool, jobs: Sequence[TraceJob]) -> None:
        """`jobs` are those of the workload, in the order of their clusters."""
        self._pool, self._jobs = pool, jobs
        self.longest: dict[str, Wait] = {}

    def note(self, snapshot: Snapshot, now: float, explain: Callable[[], Outcome]) -> None:
        """Note the long waits among the first request that each submitter still has waiting.

        Call it once the cycle has been carried out. `explain` runs that cycle again, whole.
        """
        jobs, backlog = self._pool.jobs, self._pool.backlog
        for submitter in snapshot.submitters if backlog else ():
            for request in submitter.requests:
                if (last := request.jobs[-1]) in backlog:
                    job, before = jobs[last].job, self.longest.get(submitter.name)
                    if (seconds := now - job.submit) >= (
                        2 * before.seconds if before else SHORTEST
                    ):
                        reasons = partial(self._reasons, explain, request)
                        self.longest[submitter.name] = Wait(job.name, seconds, reasons)
                    break

    def _reasons(self, explain: Callable[[], Outcome], request: Request) -> list[Reason]:
        return list(map(self._as_in_the_trace, explain().why(request)))

    def _as_in_the_trace(self, reason: Reason) -> Reason:
        """Name the job that holds a reservation as the workload does."""
        if reason.kind is not Obstacle.RESERVATION or not reason.name:
            return reason
        name = self._jobs[int(reason.name.partition(".")[0]) - 1].name
        message = reason.message.replace(f"job {reason.name}", f"job {name}")
        return reason._replace(message=message, name=name)
