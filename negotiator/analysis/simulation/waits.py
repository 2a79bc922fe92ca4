"""Why jobs waited. Reasons cost more than a cycle does, so they are asked for only now and then."""

from negotiator.analysis.simulation.pool import SimulatedPool
from negotiator.analysis.simulation.results import Wait
from negotiator.matchmaker.outcome import Obstacle, Outcome, Reason
from negotiator.model.snapshot import Snapshot

#: A shorter wait, in seconds, is not explained.
SHORTEST = 600


class WaitExplainer:
    """Explains a submitter's wait whenever it is twice the longest that has been explained."""

    def __init__(self, pool: SimulatedPool) -> None:
        self._pool = pool
        self.longest: dict[str, Wait] = {}

    def note(self, snapshot: Snapshot, outcome: Outcome) -> None:
        """Explain the long waits among the first request that each submitter still has waiting.

        Call it once the cycle has been carried out.
        """
        pool = self._pool
        for submitter in snapshot.submitters if pool.backlog else ():
            request = next((r for r in submitter.requests if r.jobs[-1] in pool.backlog), None)
            if request is None:
                continue
            job, before = pool.jobs[request.jobs[-1]].job, self.longest.get(submitter.name)
            seconds = outcome.now - job.submit
            if seconds >= (2 * before.seconds if before else SHORTEST):
                reasons = list(map(self._as_in_the_trace, outcome.why(request)))
                self.longest[submitter.name] = Wait(job.name, seconds, reasons)

    def _as_in_the_trace(self, reason: Reason) -> Reason:
        """Name the job that holds a reservation as the workload does."""
        jobs = self._pool.jobs.items() if reason.kind is Obstacle.RESERVATION else ()
        for number, (job, *_) in jobs:
            if str(number) == reason.name:
                message = reason.message.replace(f"job {number}", f"job {job.name}")
                return reason._replace(message=message, name=job.name)
        return reason
