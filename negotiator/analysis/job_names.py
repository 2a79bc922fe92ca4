"""Names for idle jobs that tell apart the jobs of different schedds."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain

from negotiator.model.jobs import JobId, Submitter
from negotiator.model.snapshot import Snapshot

JobNamer = Callable[[Submitter, JobId], str]


def job_namer(snapshot: Snapshot) -> JobNamer:
    """Return a function that names the idle jobs of this snapshot as `job_name` does."""
    return partial(job_name, shared_ids(snapshot))


def shared_ids(snapshot: Snapshot) -> set[JobId]:
    """Return the ids that several idle jobs have, as jobs of different schedds may."""
    if len({submitter.schedd for submitter in snapshot.submitters}) <= 1:
        return set()
    uses = Counter(chain.from_iterable(map(jobs_of, snapshot.submitters)))
    return {job for job, count in uses.items() if count > 1}


def jobs_of(submitter: Submitter) -> Iterator[JobId]:
    """Return the ids of a submitter's idle jobs, request by request."""
    return chain.from_iterable(request.jobs for request in submitter.requests)


def job_name(shared: set[JobId], submitter: Submitter, job: JobId) -> str:
    """Return `cluster.proc`, or `schedd#cluster.proc` if the id is among the `shared` ones."""
    return f"{submitter.schedd}#{job}" if job in shared else f"{job[0]}.{job[1]}"
