"""Jobs that wait for others to succeed.

`AfterJobs` names a job's parents, each a cluster or one job. `WaitingFor` has those that are still
to succeed, and keeps the job out of the cycle. A parent is struck off in the same transaction in
which it leaves the queue, so nothing depends on how long the history is kept.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from negotiator.errors import NegotiatorError
from negotiator.model import attributes as attr
from negotiator.model.jobs import JobId, JobStatus
from negotiator.pools.local import lifecycle
from negotiator.pools.local.jobs import Job, alike
from negotiator.pools.local.lifecycle import JobChange
from negotiator.pools.local.queue import JobQueue
from negotiator.pools.local.runfiles import Hold, HoldCode
from negotiator.submit.options import AFTER_JOBS, job_ids
from negotiator.submit.submission import MAX_JOBS_PER_SUBMISSION, literal

#: For each parent that has left: why its children are held, or None if it succeeded.
_Results = dict[str, str | None]


class Dependencies:
    """Tracks which clusters wait for which, and works out what a parent's end does to them."""

    def __init__(self, queue: JobQueue) -> None:
        self._queue = queue
        #: By cluster, the clusters that have waited for it or for one of its jobs.
        self._children: defaultdict[int, set[int]] = defaultdict(set)
        for job in queue:
            self._note(job, _awaited(job))

    def admitted(self, jobs: Sequence[Job], now: float) -> list[Job]:
        """Return new jobs, each waiting for its parents, or held because one has failed."""
        admitted = []
        for group in alike(jobs, {AFTER_JOBS.lower()}):
            if written := group[0].ad().string(AFTER_JOBS):
                parents = _parents_in(written)
                results = dict(result for parent in parents for result in self._past(parent))
                group = [_informed(job, parents, results, now).job for job in group]
                self._note(group[0], parents)
            admitted += group
        return admitted

    def consequences(self, changes: Sequence[JobChange], now: float) -> list[JobChange]:
        """Return what these changes, which are yet to be made, do to the jobs that wait."""
        leaving = [job for job, _ in changes if job.finished and job.id.cluster in self._children]
        if not leaving:
            return []
        counts, results = Counter(job.id.cluster for job in leaving), _Results()
        for job in leaving:
            cluster = job.id.cluster
            results[str(job.id)] = failure = _failure(job)
            if failure or counts[cluster] == len(self._queue.jobs_in(cluster)):
                results[str(cluster)] = results.get(str(cluster)) or failure
        changed = {job.id: job for job, _ in changes}
        waiting = (
            changed.get(job.id, job)
            for child in sorted(set[int]().union(*(self._children[each] for each in counts)))
            for job in self._queue.jobs_in(child)
        )
        return [
            _informed(job, parents, results, now)
            for job in waiting
            if not job.finished and not results.keys().isdisjoint(parents := _awaited(job))
        ]

    def forget(self, left: Sequence[JobId]) -> None:
        """Stop tracking the clusters of these jobs that now have none in the queue."""
        for cluster in {job.cluster for job in left} & self._children.keys():
            if not self._queue.jobs_in(cluster):
                del self._children[cluster]

    def _note(self, job: Job, parents: Sequence[str]) -> None:
        for cluster in {int(parent.partition(".")[0]) for parent in parents}:
            if self._queue.jobs_in(cluster):
                self._children[cluster].add(job.id.cluster)

    def _past(self, parent: str) -> Iterator[tuple[str, str | None]]:
        """Yield a parent with its result, as in `_Results`, unless that is still open."""
        cluster = int(parent.partition(".")[0])
        past, _ = self._queue.history(None, MAX_JOBS_PER_SUBMISSION, [cluster])
        gone, queued = (
            [job for job in jobs if parent in (str(cluster), str(job.id))]
            for jobs in (past, self._queue.jobs_in(cluster))
        )
        if not (gone or queued):
            raise NegotiatorError(f"cannot wait for job {parent}: no such job is known")
        failure = next(filter(None, map(_failure, gone)), None)
        if failure or not queued:
            yield parent, failure


def _parents_in(text: str) -> list[str]:
    try:
        ids = job_ids(text)
    except NegotiatorError as error:
        raise NegotiatorError(f"{AFTER_JOBS}: {error.cause}") from None
    return list(dict.fromkeys(".".join(str(int(n)) for n in each.split(".")) for each in ids))


def _awaited(job: Job) -> list[str]:
    return (
        job.own[attr.spelling(attr.WAITING_FOR)].strip('"').split(",")
        if attr.spelling(attr.WAITING_FOR) in job.own
        else []
    )


def _failure(parent: Job) -> str | None:
    ad = parent.ad()
    if parent.status == JobStatus.REMOVED:
        ending = "was removed"
    elif ad.flag("exitbysignal"):
        ending = f"was killed by signal {ad.number('exitsignal')}"
    elif code := ad.number("exitcode"):
        ending = f"exited with code {code}"
    else:
        return None
    return f"Job {parent.id}, which it waits for, failed: it {ending}"


def _informed(job: Job, parents: Sequence[str], results: _Results, now: float) -> JobChange:
    """Strike the parents that have left from `WaitingFor`, and hold the job if one failed.

    Once released, a job that was held waits only for its other parents.
    """
    own = {name: text for name, text in job.own.items() if name != attr.spelling(attr.WAITING_FOR)}
    if still := [parent for parent in parents if parent not in results]:
        own[attr.spelling(attr.WAITING_FOR)] = literal(",".join(still))
    job = job._replace(own=own)
    if failure := next(filter(None, map(results.get, parents)), None):
        return lifecycle.hold(job, Hold(failure, HoldCode.JOB_POLICY), now)
    return JobChange(job)
