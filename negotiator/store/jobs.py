"""The queue and its history in the store. Rows are plain values; the pool gives them meaning."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from operator import index
from typing import Any, NamedTuple, TypeVar

from negotiator.model.jobs import JobId
from negotiator.store.database import MALFORMED, Store, StoreError, decode, encode

_ROWS_PER_READ = 2000

#: Attributes as they are spelt, each with the text of its expression.
Texts = dict[str, str]
_T = TypeVar("_T")


class ClusterRow(NamedTuple):
    """A cluster as it is stored: its owner's ids, and the ad that its jobs share."""

    id: int
    uid: int
    gid: int
    ad: Texts


class JobRow(NamedTuple):
    """A job as it is stored: what it adds to its cluster's ad, and its run if it has one."""

    id: JobId
    status: int
    own: Texts
    run: Any = None


class JobTables:
    """Reads and writes the tables of clusters, jobs, history and ended claims.

    Each write is a transaction of its own, or part of the one that is open.
    """

    def __init__(self, store: Store) -> None:
        self.store = store

    def last_cluster(self) -> int:
        """Return the highest cluster id that was ever stored, or 0."""
        [(highest,)] = self.store.rows("SELECT max(id) FROM clusters")
        return int(max(self.store.get("last_cluster", 0, int), highest or 0))

    def cluster(self, number: int) -> ClusterRow:
        """Return the row of a cluster. One that is missing counts as damage."""
        rows = self.store.rows("SELECT uid, gid, ad FROM clusters WHERE id = ?", number)
        try:
            [(uid, gid, ad)] = rows
            return ClusterRow(number, index(uid), index(gid), decode(ad))
        except MALFORMED as error:
            raise self.damaged_cluster(number) from error

    def damaged_cluster(self, number: int) -> StoreError:
        """Return the error for a cluster whose record makes no sense."""
        removal = _removal(f"cluster = {number}") + f"; DELETE FROM clusters WHERE id = {number}"
        return self.store.damaged(f"cluster {number} cannot be read", removal)

    def damaged_job(self, job: JobId) -> StoreError:
        """Return the error for a job whose record makes no sense."""
        removal = _removal(f"cluster = {job.cluster} AND proc = {job.proc}")
        return self.store.damaged(f"job {job} cannot be read", removal)

    def _job(self, cluster: int, proc: int, status: int, own: str, run: Any = None) -> JobRow:
        job = JobId(cluster, proc)
        try:
            return JobRow(job, status, decode(own), run and decode(run))
        except MALFORMED as error:
            raise self.damaged_job(job) from error

    def jobs(self) -> Iterator[JobRow]:
        """Yield the queue in the order of its ids."""
        query = "SELECT * FROM jobs WHERE (cluster, proc) > (?, ?) ORDER BY cluster, proc LIMIT ?"
        last = (0, 0)
        while rows := self.store.rows(query, *last, _ROWS_PER_READ):
            yield from (self._job(*row) for row in rows)
            last = rows[-1][:2]

    def history(
        self, before: int | None, count: int, clusters: Collection[int] | None = None
    ) -> list[tuple[int, JobRow]]:
        """Return jobs that have left, the newest first, with the numbers that order them."""
        wanted = None if clusters is None else encode(list(clusters))
        rows = self.store.rows(_HISTORY_PAGE, before or 2**63 - 1, wanted, wanted, count)
        return [(sequence, self._job(*row)) for sequence, *row in rows]

    def ended_claims(self, read: Callable[[Any], _T]) -> list[tuple[float, _T]]:
        """Return when each claim ended, and what `read` makes of its lease."""
        rows = self.store.rows("SELECT ended, lease FROM ended_claims")
        try:
            return [(float(ended), read(decode(lease))) for ended, lease in rows]
        except MALFORMED as error:
            what = "the claims that are yet to be charged cannot be read"
            raise self.store.damaged(what, "DELETE FROM ended_claims") from error

    def add_cluster(self, cluster: ClusterRow) -> None:
        """Insert a cluster, and keep its id from being given out again."""
        with self.store.transaction() as database:
            values = (*cluster[:3], encode(cluster.ad))
            database.execute("INSERT INTO clusters VALUES (?, ?, ?, ?)", values)
            self.store.put("last_cluster", max(cluster.id, self.last_cluster()))

    def put(self, jobs: Iterable[JobRow]) -> None:
        """Insert jobs into the queue, replacing those with the same ids."""
        rows = ((*job.id, job.status, encode(job.own), job.run and encode(job.run)) for job in jobs)
        with self.store.transaction() as database:
            database.executemany("REPLACE INTO jobs VALUES (?, ?, ?, ?, ?)", rows)

    def add_ended_claim(self, ended: float, lease: object) -> None:
        """Keep a claim's end and lease until a stored ledger has charged for it."""
        with self.store.transaction() as database:
            database.execute("INSERT INTO ended_claims VALUES (?, ?)", (ended, encode(lease)))

    def drop_ended_claims(self) -> None:
        """Delete every ended claim, whether or not it has been charged."""
        with self.store.transaction() as database:
            database.execute("DELETE FROM ended_claims")

    def move_to_history(self, jobs: Sequence[JobRow], history_limit: int) -> None:
        """Move jobs from the queue to the history, which keeps only the newest."""
        with self.store.transaction() as database:
            ids = (job.id for job in jobs)
            database.executemany("DELETE FROM jobs WHERE cluster = ? AND proc = ?", ids)
            rows = ((*job.id, job.status, encode(job.own)) for job in jobs)
            database.executemany("INSERT INTO history VALUES (NULL, ?, ?, ?, ?)", rows)
            old = "FROM history WHERE sequence <= (SELECT max(sequence) FROM history) - ?"
            clusters = set(database.execute(f"SELECT cluster {old}", (history_limit,)))
            if clusters:
                database.execute(f"DELETE {old}", (history_limit,))
                database.executemany(_DROP_UNUSED_CLUSTER, clusters)


def _removal(condition: str) -> str:
    return "; ".join(f"DELETE FROM {table} WHERE {condition}" for table in ("jobs", "history"))


_HISTORY_PAGE = """
    SELECT * FROM history
    WHERE sequence < ? AND (? IS NULL OR cluster IN (SELECT value FROM json_each(?)))
    ORDER BY sequence DESC LIMIT ?
"""
_DROP_UNUSED_CLUSTER = """
    DELETE FROM clusters WHERE id = ?
    AND NOT EXISTS (SELECT * FROM jobs WHERE cluster = id)
    AND NOT EXISTS (SELECT * FROM history WHERE cluster = id)
"""
