"""The thread that applies jobs' `periodic_*` expressions, and the site's `SYSTEM_PERIODIC_*`."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager

from negotiator.config.schedd_knobs import SystemPeriodic
from negotiator.errors import NegotiatorError
from negotiator.model.jobs import JobId
from negotiator.pools.local import lifecycle, system_policy
from negotiator.pools.local.jobs import Job, alike
from negotiator.pools.local.lifecycle import PERIODIC_EXPRESSIONS, JobChange
from negotiator.pools.local.queue import JobQueue

log = logging.getLogger(__name__)

#: The pause between passes is this many times their CPU time, if that is more than the interval.
_PAUSE_FACTOR = 20
_JOBS_PER_TURN = 200
#: A job that takes longer than this, in CPU seconds, earns that pause for its owner alone.
_COSTLY = 0.002
#: The owner's jobs are passed over while more than so many seconds of such pauses are to come.
_PAUSE_EXCUSED = 2.0


class PeriodicReview:
    """Evaluates the periodic expressions of queued jobs, within a small share of the CPU."""

    def __init__(
        self,
        queue: JobQueue,
        lock: AbstractContextManager[object],
        clock: Callable[[], float],
        with_usage: Callable[[Job], Job],
        apply: Callable[[Sequence[JobChange]], None],
        system: Callable[[], Sequence[SystemPeriodic]] = tuple,
    ) -> None:
        """`lock` is held to read the queue, and to call the pool's `with_usage` and `apply`."""
        self._queue, self._lock, self._clock = queue, lock, clock
        self._with_usage, self._apply, self._system = with_usage, apply, system
        #: By cluster, whether any of its jobs has such an expression.
        self._concerned: dict[int, bool] = {}
        #: By uid, when the owner's pause ends; and when each costly job was last looked at.
        self._pauses: dict[int, float] = {}
        self._costly: dict[JobId, float] = {}
        self._costly_seconds = 0.0

    def run(self, closing: threading.Event, interval: Callable[[], float]) -> None:
        """Review the jobs every `interval()` seconds until `closing`, but not while that is 0."""
        cost = 0.0
        while not closing.wait(max(interval(), _PAUSE_FACTOR * cost, 1)):
            if not interval():
                continue
            began = time.thread_time() - self._costly_seconds
            try:
                jobs = self.jobs()
                for start in range(0, len(jobs), _JOBS_PER_TURN):
                    if not closing.is_set():
                        self._review(jobs[start : start + _JOBS_PER_TURN])
            except NegotiatorError as error:
                log.error("Cannot apply the jobs' periodic expressions: %s", error)
            cost = time.thread_time() - self._costly_seconds - began

    def jobs(self) -> list[JobId]:
        """Return the jobs that may have such expressions. Costly ones come last, and take turns."""
        queue = self._queue
        with self._lock:
            known = self._concerned
            self._concerned = {
                cluster: known[cluster] if cluster in known else self._has_expressions(cluster)
                for cluster in queue.cluster_ids()
            }
            every = bool(self._system())
            clusters = [cluster for cluster, own in self._concerned.items() if own or every]
            jobs = [job.id for cluster in clusters for job in queue.jobs_in(cluster)]
        self._costly = {job: self._costly[job] for job in self._costly.keys() & jobs}
        return sorted(jobs, key=lambda job: self._costly.get(job, 0))

    def _has_expressions(self, cluster: int) -> bool:
        groups = alike(self._queue.jobs_in(cluster), PERIODIC_EXPRESSIONS)
        return any(
            name in PERIODIC_EXPRESSIONS and attribute.text != "false"
            for group in groups
            for name, attribute in group[0].ad().attributes.items()
        )

    def _review(self, ids: list[JobId]) -> None:
        """Evaluate without the lock, so that a slow expression holds up no command or cycle."""
        queue, now = self._queue, self._clock()
        with self._lock:
            jobs = [(job, self._with_usage(job)) for job in map(queue.get, ids) if job]
        changes = [(job, self._change_to(job, seen, now)) for job, seen in jobs]
        with self._lock:
            self._apply([new for job, new in changes if new and queue.get(job.id) is job])

    def _change_to(self, job: Job, seen: Job, now: float) -> JobChange | None:
        owner, moment = job.cluster.uid, time.monotonic()
        pause_ends = max(moment, self._pauses.get(owner, 0))
        paused, system = pause_ends > moment + _PAUSE_EXCUSED, self._system()
        if paused and not system:
            return None
        ad = lifecycle.with_wall_time(seen, now).ad()
        # Costly expressions of its own are no way round the site's.
        if (change := system_policy.review(job, ad, system, now)) or paused:
            return change
        began = time.thread_time()
        change = lifecycle.review(job, ad, now)
        if (cost := time.thread_time() - began) > _COSTLY:
            self._pauses[owner] = pause_ends + _PAUSE_FACTOR * cost
            self._costly[job.id] = moment
            self._costly_seconds += cost
        return change
