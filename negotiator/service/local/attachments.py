"""Jobs that live only as long as a client is attached to them."""

import logging
import threading

from negotiator.errors import NegotiatorError
from negotiator.model.jobs import JobStatus
from negotiator.pools.local import lifecycle
from negotiator.pools.local.pool import LocalPool
from negotiator.service.local.control import ClientSession

log = logging.getLogger(__name__)

#: After a restart, the client of a running job has this long to come back.
RETURN_SECONDS = 10.0


class Attachments:
    """Ties each attached job to its client, and removes the job when the client goes."""

    def __init__(self, pool: LocalPool) -> None:
        self._pool = pool
        #: By cluster; None while its client is awaited.
        self._clients: dict[int, ClientSession | None] = {}
        for job in [job for job in pool.queue if job.cluster.attached]:
            self._clients[job.id.cluster] = None
            if not job.run:  # By the time that it started, its terminal might be another's.
                self._remove(job.id.cluster, None, "Its pool was restarted while it waited")
        self._timer = threading.Timer(RETURN_SECONDS, self._give_up, [list(self._clients)])
        self._timer.daemon = True
        self._timer.start()

    def tie(self, cluster: int, session: ClientSession) -> None:
        """Make a client the one whose leaving removes the cluster. The pool's lock must be held."""
        if self._clients.get(cluster) is not session:
            self._clients[cluster] = session
            session.cleanup.callback(self._remove, cluster, session)

    def close(self) -> None:
        """Stop waiting for the clients of before a restart, so that their jobs are not removed."""
        self._timer.cancel()

    def _give_up(self, clusters: list[int]) -> None:
        for cluster in clusters:
            self._remove(cluster, None)

    def _remove(
        self, cluster: int, client: ClientSession | None, why: str = "Its client has gone"
    ) -> None:
        pool = self._pool
        with pool.lock:
            if (
                pool.draining
                or cluster not in self._clients
                or self._clients[cluster] is not client
            ):
                return
            del self._clients[cluster]
            jobs = [job for job in pool.queue.jobs_in(cluster) if job.status != JobStatus.REMOVED]
            try:
                pool.apply([lifecycle.remove(job, why, pool.clock()) for job in jobs])
            except NegotiatorError as error:
                log.error("Cannot remove cluster %d, whose client has gone: %s", cluster, error)
