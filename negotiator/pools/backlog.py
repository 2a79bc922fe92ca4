"""The idle jobs of a pool, kept as the requests that a cycle is given.

It serves the same jobs in the same order as `submitters_of`, but a change costs the same whatever
the length of the queue, and a snapshot costs nothing for the submitters that have not changed.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence

from sortedcontainers import SortedDict

from negotiator.model.autoclusters import QueuedJob
from negotiator.model.jobs import JobId, Request, Submitter

#: A request never changes, so taking a job from one copies the rest. This bounds the copy.
_JOBS_PER_REQUEST = 4096

_Order = tuple[float, ...]
_Place = tuple[_Order, JobId]


class _SubmitterQueue:
    """One submitter's requests, each filed under the place of its first job."""

    def __init__(self) -> None:
        self.requests: SortedDict[_Place, Request] = SortedDict()

    def add(self, representative: QueuedJob, jobs: Sequence[JobId]) -> None:
        """Insert ascending jobs, splitting and joining requests so that the order holds."""
        order = representative.order
        if not self.requests and 0 < len(jobs) <= _JOBS_PER_REQUEST:
            self._file(order, Request(representative.ad, tuple(jobs), representative.autocluster))
            return
        while jobs:
            self._split(order, jobs[0])
            following = next(self.requests.irange((order, jobs[0])), None)
            between = following is not None and following[0] == order
            end = bisect_left(jobs, following[1]) if following and between else len(jobs)
            end = min(end, _JOBS_PER_REQUEST)
            self._file(
                order, Request(representative.ad, tuple(jobs[:end]), representative.autocluster)
            )
            self._join(order, jobs[0])
            if following and between:
                self._join(*following)
            jobs = jobs[end:]

    def remove(self, order: _Order, jobs: Iterable[JobId]) -> None:
        """Take jobs of this priority out of their requests."""
        leaving: defaultdict[_Place, list[JobId]] = defaultdict(list)
        for job in jobs:
            place = order, job
            if place not in self.requests:
                place = next(self.requests.irange(maximum=place, reverse=True))
            leaving[place].append(job)
        for place, gone in leaving.items():
            request = self.requests.pop(place)
            if tuple(gone) == request.jobs[: len(gone)]:
                kept = request.jobs[len(gone) :]
            else:
                kept = tuple(sorted(set(request.jobs).difference(gone)))
            if kept:
                self._file(order, Request(request.ad, kept, request.autocluster))

    def _file(self, order: _Order, request: Request) -> None:
        self.requests[order, request.jobs[0]] = request

    def _before(self, order: _Order, job: JobId) -> Request | None:
        """Return the last request of this priority that begins before `job`."""
        earlier = self.requests.irange(maximum=(order, job), inclusive=(True, False), reverse=True)
        place = next(earlier, None)
        return self.requests[place] if place and place[0] == order else None

    def _split(self, order: _Order, job: JobId) -> None:
        """Make a gap for `job`, if it falls inside a request."""
        if (request := self._before(order, job)) and request.jobs[-1] > job:
            cut = bisect_left(request.jobs, job)
            for half in (request.jobs[:cut], request.jobs[cut:]):
                self._file(order, Request(request.ad, half, request.autocluster))

    def _join(self, order: _Order, first: JobId) -> None:
        """Append the request that begins with `first` to the one before it, if they are alike."""
        request, before = self.requests[order, first], self._before(order, first)
        if before is None or before.autocluster != request.autocluster:
            return
        if len(before.jobs) + len(request.jobs) <= _JOBS_PER_REQUEST:
            del self.requests[order, first]
            self._file(order, Request(before.ad, (*before.jobs, *request.jobs), before.autocluster))


class Backlog:
    """A pool's idle jobs, to which jobs can be added and from which they can be removed."""

    def __init__(self) -> None:
        self._queues: defaultdict[str, _SubmitterQueue] = defaultdict(_SubmitterQueue)
        self._places: dict[JobId, tuple[str, _Order]] = {}
        self._submitters: dict[str, Submitter] = {}
        self._changed: set[str] = set()

    def __len__(self) -> int:
        return len(self._places)

    def __contains__(self, job: JobId) -> bool:
        return job in self._places

    def add(self, representative: QueuedJob, jobs: Sequence[JobId]) -> None:
        """Add new jobs, in ascending order, for which `representative` can stand."""
        self._queues[representative.submitter].add(representative, jobs)
        self._places.update(dict.fromkeys(jobs, (representative.submitter, representative.order)))
        self._changed.add(representative.submitter)

    def discard(self, jobs: Iterable[JobId]) -> None:
        """Remove those of the jobs that are here."""
        leaving: defaultdict[tuple[str, _Order], list[JobId]] = defaultdict(list)
        for job in jobs:
            if place := self._places.pop(job, None):
                leaving[place].append(job)
        for (name, order), gone in leaving.items():
            self._queues[name].remove(order, gone)
            self._changed.add(name)

    def submitters(self) -> list[Submitter]:
        """Return the submitters that have jobs, by name. An unchanged one is the same object."""
        for name in self._changed:
            if requests := self._queues[name].requests:
                self._submitters[name] = Submitter(name, [requests[place] for place in requests])
            else:
                self._submitters.pop(name, None)
        self._changed.clear()
        return [self._submitters[name] for name in sorted(self._submitters)]
