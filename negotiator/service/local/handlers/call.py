"""What a handler is given: the parts of the service, and who is asking."""

from itertools import chain
from typing import NamedTuple

from negotiator.errors import NegotiatorError
from negotiator.pools.local.admission import Caller
from negotiator.pools.local.jobs import Job, QueuedCluster
from negotiator.pools.local.pool import LocalPool
from negotiator.service.local.attachments import Attachments
from negotiator.service.local.control import ClientSession
from negotiator.service.local.home import Options
from negotiator.service.local.selection import Selection
from negotiator.service.loop import Loop
from negotiator.store.database import Store


class Call(NamedTuple):
    """One request's client, and the parts of the service that its handler may use."""

    session: ClientSession
    options: Options
    store: Store
    pool: LocalPool
    loop: Loop
    attachments: Attachments

    @property
    def caller(self) -> Caller:
        """The Unix user who made the request."""
        return self.session.caller

    def controls(self, cluster: QueuedCluster) -> bool:
        """Whether the caller may change the cluster's jobs, and read their environment."""
        return cluster.uid == self.caller.uid or self.caller.administrator

    def require_administrator(self, to: str) -> None:
        """Refuse the request, unless it is an administrator's. `to` says what it would do."""
        if not self.caller.administrator:
            raise NegotiatorError(f"only an administrator (root, or the service's user) may {to}")

    def selected(self, selection: Selection) -> list[Job]:
        """Return jobs of the queue, in order. The pool's lock must be held."""
        queue, within = self.pool.queue, selection.within
        if within is None:
            return selection.among(queue)
        if not selection.clusters:
            return [job for job in map(queue.get, sorted(selection.jobs)) if job]
        return selection.among(chain.from_iterable(map(queue.jobs_in, sorted(within))))
