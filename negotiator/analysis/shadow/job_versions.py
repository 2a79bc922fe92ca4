"""Which jobs the schedds may have offered to a cycle.

A job that was idle both before and after it was offered, unless it had a claim already. One that
arrived or left meanwhile may have been. Clusters arrive in order, and a kind's jobs leave in order.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from negotiator.model import attributes as attr
from negotiator.model.autoclusters import queued, wants_slot
from negotiator.model.jobs import JobStatus
from negotiator.pools.htcondor.job_kinds import Kind
from negotiator.pools.htcondor.readings import Reading, jobs_in

#: The ways in which one part of a queue may have stood, the likeliest first.
Choice = list[list[Kind]]


def job_choices(
    before: Reading, after: Reading, matches: Mapping[str, int], with_claims: Mapping[str, int]
) -> list[Choice]:
    """Return the open questions about the queues. A state takes one answer to each.

    By submitter, `matches` are the cycle's, and `with_claims` is how many idle jobs may have been
    waiting only for a claim from an earlier cycle.
    """
    earlier = [kind for kind in before.queues.idle if wants_slot(kind.job.ad)]
    kinds = Counter(kind.job.submitter for kind in earlier)
    choices = []
    for kind in earlier:
        name, schedd = kind.job.submitter, kind.job.schedd
        gone = [job for job in kind.jobs if (schedd, job) not in after.queues.idle_jobs]
        leaving = [*gone, *(job for job in kind.jobs if (schedd, job) in after.queues.idle_jobs)]
        most = min(len(leaving), len(gone) + with_claims.get(name, 0))
        # How many jobs are left matters only if they can run out, or change the order of kinds.
        counts = {0, *range(max(0, len(leaving) - matches.get(name, 0)), most + 1)}
        counts |= {most} if kinds[name] > 1 else set()
        choices.append([[Kind(kind.job, sorted(leaving[count:]))] for count in sorted(counts)])
    arrivals = defaultdict(list)
    for kind in _arrivals(before, after):
        arrivals[kind.job.submitter, kind.job.schedd].append(kind)
    return choices + [list(_by_cluster(each)) for each in arrivals.values()]


def _arrivals(before: Reading, after: Reading) -> Iterator[Kind]:
    """Yield the jobs that are new since the first reading, as they were while idle."""
    known = before.queues.idle_jobs | jobs_in(before.queues.started)
    for kind in (*after.queues.idle, *after.queues.started):
        is_idle = kind.job.ad.number(attr.JOB_STATUS) == JobStatus.IDLE
        seen = before.queues.idle_jobs if is_idle else known
        if new := [job for job in kind.jobs if (kind.job.schedd, job) not in seen]:
            ad = kind.job.ad.overlay({attr.spelling(attr.JOB_STATUS): int(JobStatus.IDLE)})
            if wants_slot(ad):
                yield Kind(queued(ad, after.significance), new)


def _by_cluster(kinds: Sequence[Kind]) -> Iterable[list[Kind]]:
    """Yield all these jobs, then all but the last cluster's, and so on down to none."""
    for last in sorted({job.cluster for kind in kinds for job in kind.jobs}, reverse=True):
        yield [Kind(first, [job for job in jobs if job.cluster <= last]) for first, jobs in kinds]
    yield []
