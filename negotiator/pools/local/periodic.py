"""The thread that applies jobs' `periodic_*` expressions."""

import logging
import threading
import time
from typing import TYPE_CHECKING

from negotiator.errors import NegotiatorError
from negotiator.model.jobs import JobId
from negotiator.pools.local import lifecycle
from negotiator.pools.local.jobs import alike
from negotiator.pools.local.lifecycle import PERIODIC_EXPRESSIONS

if TYPE_CHECKING:
    from negotiator.pools.local.pool import LocalPool

log = logging.getLogger(__name__)

#: The pause between passes is this many times their CPU time, if that is more than the interval.
_THRIFT = 20
_JOBS_PER_TURN = 200


class PeriodicReview:
    def __init__(self, pool: "LocalPool") -> None:
        self._pool = pool
        #: By cluster, whether any of its jobs has such an expression.
        self._concerned: dict[int, bool] = {}

    def run(self, closing: threading.Event) -> None:
        cost = 0.0
        while not closing.wait(max(self._pool.periodic_interval, _THRIFT * cost, 1)):
            if not self._pool.periodic_interval:
                continue
            began = time.thread_time()
            try:
                jobs = self._jobs()
                for start in range(0, len(jobs), _JOBS_PER_TURN):
                    if not closing.is_set():
                        self._review(jobs[start : start + _JOBS_PER_TURN])
            except NegotiatorError as error:
                log.error("Cannot apply the jobs' periodic expressions: %s", error)
            cost = time.thread_time() - began

    def _jobs(self) -> list[JobId]:
        queue = self._pool.queue
        with self._pool.lock:
            known = self._concerned
            self._concerned = {
                cluster: known[cluster] if cluster in known else self._has_expressions(cluster)
                for cluster in queue.cluster_ids()
            }
            clusters = [cluster for cluster, concerned in self._concerned.items() if concerned]
            return [job.id for cluster in clusters for job in queue.jobs_in(cluster)]

    def _has_expressions(self, cluster: int) -> bool:
        groups = alike(self._pool.queue.jobs_in(cluster), PERIODIC_EXPRESSIONS)
        return any(
            name in PERIODIC_EXPRESSIONS and attribute.text != "false"
            for group in groups
            for name, attribute in group[0].ad().attributes.items()
        )

    def _review(self, ids: list[JobId]) -> None:
        """Evaluate without the lock, so that a slow expression holds up only other expressions."""
        pool, now = self._pool, self._pool.clock()
        with pool.lock:
            jobs = [(job, pool.with_usage(job)) for job in map(pool.queue.get, ids) if job]
        changes = [
            (job, lifecycle.review(job, lifecycle.with_wall_time(seen, now).ad(), now))
            for job, seen in jobs
        ]
        with pool.lock:
            pool.apply([new for job, new in changes if new and pool.queue.get(job.id) is job])
