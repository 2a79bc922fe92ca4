"""The thread that applies jobs' `periodic_*` expressions."""

import logging
import threading
import time
from typing import TYPE_CHECKING

from negotiator.errors import NegotiatorError
from negotiator.model.jobs import JobId
from negotiator.pools.local import lifecycle
from negotiator.pools.local.jobs import Job, alike
from negotiator.pools.local.lifecycle import PERIODIC_EXPRESSIONS, Change

if TYPE_CHECKING:
    from negotiator.pools.local.pool import LocalPool

log = logging.getLogger(__name__)

#: The pause between passes is this many times their CPU time, if that is more than the interval.
_THRIFT = 20
_JOBS_PER_TURN = 200
#: A job that takes longer than this, in CPU seconds, earns that pause for its owner alone.
_COSTLY = 0.002
#: The owner's jobs are passed over while more than so many seconds of such pauses are to come.
_PAUSE_EXCUSED = 2.0


class PeriodicReview:
    def __init__(self, pool: "LocalPool") -> None:
        self._pool = pool
        #: By cluster, whether any of its jobs has such an expression.
        self._concerned: dict[int, bool] = {}
        #: By uid, when the owner's pause ends; and when each costly job was last looked at.
        self._pauses: dict[int, float] = {}
        self._costly: dict[JobId, float] = {}
        self._costly_seconds = 0.0

    def run(self, closing: threading.Event) -> None:
        cost = 0.0
        while not closing.wait(max(self._pool.periodic_interval, _THRIFT * cost, 1)):
            if not self._pool.periodic_interval:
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
        queue = self._pool.queue
        with self._pool.lock:
            known = self._concerned
            self._concerned = {
                cluster: known[cluster] if cluster in known else self._has_expressions(cluster)
                for cluster in queue.cluster_ids()
            }
            clusters = [cluster for cluster, concerned in self._concerned.items() if concerned]
            jobs = [job.id for cluster in clusters for job in queue.jobs_in(cluster)]
        self._costly = {job: self._costly[job] for job in self._costly.keys() & jobs}
        return sorted(jobs, key=lambda job: self._costly.get(job, 0))

    def _has_expressions(self, cluster: int) -> bool:
        groups = alike(self._pool.queue.jobs_in(cluster), PERIODIC_EXPRESSIONS)
        return any(
            name in PERIODIC_EXPRESSIONS and attribute.text != "false"
            for group in groups
            for name, attribute in group[0].ad().attributes.items()
        )

    def _review(self, ids: list[JobId]) -> None:
        """Evaluate without the lock, so that a slow expression holds up no command or cycle."""
        pool, now = self._pool, self._pool.clock()
        with pool.lock:
            jobs = [(job, pool.with_usage(job)) for job in map(pool.queue.get, ids) if job]
        changes = [(job, self._change_to(job, seen, now)) for job, seen in jobs]
        with pool.lock:
            pool.apply([new for job, new in changes if new and pool.queue.get(job.id) is job])

    def _change_to(self, job: Job, seen: Job, now: float) -> Change | None:
        owner, moment = job.cluster.uid, time.monotonic()
        pause_ends = max(moment, self._pauses.get(owner, 0))
        if pause_ends > moment + _PAUSE_EXCUSED:
            return None
        ad, began = lifecycle.with_wall_time(seen, now).ad(), time.thread_time()
        change = lifecycle.review(job, ad, now)
        if (cost := time.thread_time() - began) > _COSTLY:
            self._pauses[owner] = pause_ends + _THRIFT * cost
            self._costly[job.id] = moment
            self._costly_seconds += cost
        return change
