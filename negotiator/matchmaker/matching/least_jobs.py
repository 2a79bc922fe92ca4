"""The least jobs of a queue. If none of them can start, nor can those that they stand for."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from math import inf
from operator import ge
from typing import NamedTuple

from negotiator.matchmaker.matching.families import Member
from negotiator.matchmaker.submitters import PendingRequest


class LeastJobs(NamedTuple):
    """Places in a queue."""

    #: Every other job of a family is at least as large and as long as one of these.
    least: Sequence[int]
    #: The requests that none stands for, in order, and then the end of the queue.
    others: Sequence[int]


def extent(member: Member, pending: PendingRequest) -> tuple[float, ...]:
    """Return a job's sizes, and then for how long it may run."""
    return (*member.sizes, pending.time_limit or inf)


def least_jobs(
    requests: Sequence[PendingRequest], member_of: Callable[[PendingRequest], Member | None]
) -> LeastJobs:
    """Return the least jobs among the requests of ordinary jobs that have a family."""
    families: defaultdict[Hashable, dict[tuple[float, ...], int]] = defaultdict(dict)
    least, others = [], []
    for place, pending in enumerate(requests):
        if not (pending.fault or pending.layouts) and (member := member_of(pending)):
            families[member.family][extent(member, pending)] = place
        else:
            others.append(place)
    for places in families.values():
        left = sorted(places)
        while left:
            least.append(places[first := left[0]])
            left = [each for each in left if not all(map(ge, each, first))]
    return LeastJobs(least, [*others, len(requests)])
