"""Which jobs the schedds may have offered to a cycle.

A job that was idle both before and after it was offered, unless it had a claim already. One that
arrived or left meanwhile may have been. Clusters arrive in order, and a kind's jobs leave in order.

A job may both arrive and leave. Even while a cycle runs, a schedd starts jobs on what is left of a
partitionable slot, and does not offer them in the submitter's later turns.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain

from negotiator.analysis.shadow.choices import combinations
from negotiator.model import attributes as attr
from negotiator.model.autoclusters import queued, wants_slot
from negotiator.model.jobs import JobId, JobStatus
from negotiator.pools.htcondor.job_kinds import Kind
from negotiator.pools.htcondor.readings import JobKey, Reading, jobs_in

#: The ways in which one part of a queue may have stood, the likeliest first.
Choice = list[list[Kind]]


def job_choices(
    readings: Sequence[Reading],
    matches: Mapping[str, int],
    with_claims: Mapping[str, int],
    most: int,
) -> list[Choice]:
    """Return the open questions about the queues. A state takes one answer to each.

    By submitter, `matches` are the cycle's, and `with_claims` is how many idle jobs may have been
    waiting only for a claim from an earlier cycle. No more than `most` states will be tried.
    """
    before, still_idle = readings[0].queues, readings[-1].queues.idle_jobs
    earlier = [kind for kind in before.idle if wants_slot(kind.job.ad)]
    newly_idle = list(_newly_idle(readings))
    kinds = Counter(kind.job.submitter for kind in (*earlier, *newly_idle))

    def remainders(kind: Kind, claims: int = 0) -> list[Kind]:
        name, schedd = kind.job.submitter, kind.job.schedd
        leaving = sorted(kind.jobs, key=lambda job: (schedd, job) in still_idle)
        gone = sum((schedd, job) not in still_idle for job in leaving)
        limit = min(len(leaving), gone + claims)
        # How many jobs are left matters only if they can run out, or change the order of kinds.
        counts = {0, *range(max(0, len(leaving) - matches.get(name, 0)), limit + 1)}
        counts |= {gone, limit} if kinds[name] > 1 else set()
        return [Kind(kind.job, sorted(leaving[count:])) for count in sorted(counts)]

    def by_cluster(arrived: Sequence[Kind]) -> Iterator[list[Kind]]:
        """Yield all these jobs, then all but the last cluster's, and so on down to none."""
        for last in sorted({job.cluster for kind in arrived for job in kind.jobs}, reverse=True):
            present = (Kind(job, [i for i in ids if i.cluster <= last]) for job, ids in arrived)
            ways, _ = combinations([remainders(kind) for kind in present], most)
            yield from (list(way) for way in ways if any(kind.jobs for kind in way))
        yield []

    choices = [
        [[kind] for kind in remainders(each, with_claims.get(each.job.submitter, 0))]
        for each in earlier
    ]
    newest = {schedd: job.cluster for schedd, job in sorted(jobs_in([*earlier, *before.started]))}
    arrivals = defaultdict(list)
    for job, ids in newly_idle:
        # A job of an older cluster is idle again, and that happens in no order.
        known = newest.get(job.schedd, 0)
        if again := [each for each in ids if each.cluster <= known]:
            choices.append([[], *([kind] for kind in remainders(Kind(job, again)) if kind.jobs)])
        if new := [each for each in ids if each.cluster > known]:
            arrivals[job.submitter, job.schedd].append(Kind(job, new))
    return choices + [list(by_cluster(each)) for each in arrivals.values()]


def has_unseen_jobs(readings: Sequence[Reading]) -> bool:
    """Return whether a submitter ad tells of new jobs that were gone before a queue was read."""
    known = defaultdict[tuple[str, str], set[JobId]](set)
    for queues in {reading.queues for reading in readings}:
        for job, ids in chain(queues.idle, queues.started):
            known[job.submitter, job.schedd].update(ids)
    first = readings[0].waiting
    return any(
        count > max(first.get(key, 0), len(known[key]))
        for reading in readings[1:]
        for key, count in reading.waiting.items()
    )


def _newly_idle(readings: Sequence[Reading]) -> Iterator[Kind]:
    """Yield the jobs that may have become idle since the first reading, as they were then."""
    first, last = readings[0], readings[-1]
    seen, running = set(first.queues.idle_jobs), _running(first)
    for queues in dict.fromkeys(each.queues for each in reversed(readings)):
        if queues is first.queues:
            break
        for kind in chain(queues.idle, queues.started):
            is_idle = kind.job.ad.number(attr.JOB_STATUS) == JobStatus.IDLE
            unseen = jobs_in([kind]) - seen
            if new := unseen if is_idle else unseen - running:
                seen |= new
                ad = kind.job.ad.overlay({attr.spelling(attr.JOB_STATUS): int(JobStatus.IDLE)})
                if wants_slot(ad):
                    yield Kind(queued(ad, last.significance), sorted(job for _, job in new))


def _running(reading: Reading) -> set[JobKey]:
    """Return the started jobs that a slot shows. The others may yet be refused, and be idle."""
    shown = {(slot.holder, slot.ad.string(attr.JOB_ID)) for slot in reading.slots.values()}
    return {
        (job.schedd, each)
        for job, ids in reading.queues.started
        for each in ids
        if (job.submitter, str(each)) in shown
    }
