"""The jobs of the pool: in the store, in memory, and as the backlog that cycles are given."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import chain

from negotiator.expr import ClassAdException
from negotiator.expr.attribute import Attribute
from negotiator.model.autoclusters import Significance
from negotiator.model.jobs import JobId, JobStatus
from negotiator.pools.backlog import Backlog
from negotiator.pools.lease import Lease
from negotiator.pools.local.classify import add_to_backlog
from negotiator.pools.local.jobs import Job, QueuedCluster, RunAttempt
from negotiator.store.database import MALFORMED
from negotiator.store.jobs import ClusterRow, JobRow, JobTables, Texts


class JobQueue:
    """The jobs by cluster, kept in step with the store and the backlog.

    A change that the store refuses is not made in memory either.
    """

    def __init__(self, tables: JobTables, significance: Significance, history_limit: int) -> None:
        self.history_limit = history_limit
        #: Called with the ids of jobs that have left the queue.
        self.watchers: list[Callable[[Sequence[JobId]], None]] = []
        self._tables = tables
        self._clusters: dict[int, dict[int, Job]] = {}
        self._reserved: set[int] = set()
        self.last_cluster = tables.last_cluster()
        for job in self._jobs_of(tables.jobs()):
            self._clusters.setdefault(job.id.cluster, {})[job.id.proc] = job
        self._check()
        self.reclassify(significance)

    def get(self, job: JobId) -> Job | None:
        """Return the job that has this id, or None if it is not in the queue."""
        return self._clusters.get(job.cluster, {}).get(job.proc)

    def __getitem__(self, job: JobId) -> Job:
        return self._clusters[job.cluster][job.proc]

    def __iter__(self) -> Iterator[Job]:
        return chain.from_iterable(map(self.jobs_in, self.cluster_ids()))

    def cluster_ids(self) -> list[int]:
        """Return the clusters that have jobs in the queue, in ascending order."""
        return sorted(self._clusters)

    def jobs_in(self, cluster: int) -> Collection[Job]:
        """Return the jobs that a cluster still has in the queue, which may be none."""
        return self._clusters.get(cluster, {}).values()

    def history(
        self, before: int | None, count: int, clusters: Collection[int] | None
    ) -> tuple[list[Job], int | None]:
        """Return a page of the jobs that have left, newest first, and where the next one begins."""
        page = self._tables.history(before, count, clusters)
        jobs = list(self._jobs_of(row for _, row in page))
        return jobs, page[-1][0] if len(page) == count else None

    def reserve_cluster(self) -> int:
        """Return a cluster id above all that are used or reserved, and reserve it."""
        number = max([self.last_cluster, *self._reserved]) + 1
        self._reserved.add(number)
        return number

    def give_back_cluster(self, number: int) -> None:
        """Let a reserved id that was never used be given out again."""
        self._reserved.discard(number)

    def reclassify(self, significance: Significance) -> None:
        """Sort all idle jobs into autoclusters anew, by other significant attributes."""
        backlog = Backlog()
        add_to_backlog(backlog, self, significance)
        self.backlog, self._significance = backlog, significance

    def add(self, jobs: Sequence[Job]) -> None:
        """Store the jobs of new clusters, and then put them in the queue and the backlog."""
        clusters = dict.fromkeys(job.cluster for job in jobs)
        with self._tables.store.transaction():
            for each in clusters:
                self._tables.add_cluster(ClusterRow(each.id, each.uid, each.gid, each.texts))
            self._tables.put(map(_row, jobs))
            if over := [_row(job) for job in jobs if job.finished]:
                self._tables.move_to_history(over, self.history_limit)
        self.last_cluster = max(self.last_cluster, *(cluster.id for cluster in clusters))
        staying = [job for job in jobs if not job.finished]
        self._clusters |= {job.id.cluster: {} for job in staying}
        self._adopt(staying)

    def change(
        self, jobs: Sequence[Job], ended: Iterable[tuple[float, Lease]] = (), *, durable: bool
    ) -> None:
        """Replace these jobs, and record the claims that ended. Finished jobs go to the history."""
        self.prepare_change(jobs, ended, durable=durable)()

    def prepare_change(
        self, jobs: Sequence[Job], ended: Iterable[tuple[float, Lease]], *, durable: bool
    ) -> Callable[[], None]:
        """Store a `change`, and return the function that makes it in memory."""
        staying = [job for job in jobs if not job.finished]
        leaving = [job for job in jobs if job.finished]
        with self._tables.store.transaction(durable=durable):
            if staying:
                self._tables.put(map(_row, staying))
            if leaving:
                self._tables.move_to_history(list(map(_row, leaving)), self.history_limit)
            for end, lease in ended:
                self._tables.add_ended_claim(end, lease.to_json())

        def adopt() -> None:
            self.backlog.discard(job.id for job in jobs)
            self._adopt(staying)
            if leaving:
                self._drop([job.id for job in leaving])

        return adopt

    def _adopt(self, jobs: Sequence[Job]) -> None:
        for job in jobs:
            self._clusters[job.id.cluster][job.id.proc] = job
        add_to_backlog(self.backlog, jobs, self._significance)

    def _drop(self, ids: Sequence[JobId]) -> None:
        for cluster, proc in ids:
            del self._clusters[cluster][proc]
            if not self._clusters[cluster]:
                del self._clusters[cluster]
        for watcher in self.watchers:
            watcher(ids)

    def _jobs_of(self, rows: Iterable[JobRow]) -> Iterator[Job]:
        clusters: dict[int, QueuedCluster] = {}
        for id, status, own, run in rows:
            if id.cluster not in clusters:
                clusters[id.cluster] = QueuedCluster(*self._tables.cluster(id.cluster))
            try:
                present = RunAttempt(run["name"], Lease.from_json(run["lease"])) if run else None
                job = Job(id, JobStatus(status), own, clusters[id.cluster], present)
            except MALFORMED as error:
                raise self._tables.damaged_job(id) from error
            yield job

    def _check(self) -> None:
        """Refuse a stored queue with an expression that no submission could have had."""
        for number, jobs in self._clusters.items():
            if not _is_ad(next(iter(jobs.values())).cluster.texts):
                raise self._tables.damaged_cluster(number)
            for job in jobs.values():
                if not _is_ad(job.own):
                    raise self._tables.damaged_job(job.id)


def _is_ad(texts: Texts) -> bool:
    try:
        for name, text in texts.items():
            Attribute(name, text).literal()
    except (ClassAdException, *MALFORMED):
        return False
    return True


def _row(job: Job) -> JobRow:
    run = job.run and {"name": job.run.name, "lease": job.run.lease.to_json()}
    return JobRow(job.id, int(job.status), job.own, run)
