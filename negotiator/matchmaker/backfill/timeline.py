"""Backfill: when a blocked job can start, and what may start now without delaying it.

A job may jump ahead if it ends by each reserved start, or leaves enough for the reserved job then.
"Enough" is judged by placing the reserved job again, because hosts differ.

A job with no time limit ends after every job that has one, and the oldest such job first. So a
reservation that waits for one has no date, but what it needs still drains.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import accumulate
from math import inf, nextafter
from operator import itemgetter
from typing import NamedTuple

from negotiator.matchmaker.placement.solver.problem import (
    CORES,
    Amounts,
    NodeResources,
    minus,
    plus,
)

#: By node.
Taken = Mapping[int, Amounts]
#: Places a job on nodes with the given room, or gives None.
Fit = Callable[[Sequence[NodeResources]], Taken | None]
#: Later than any date, and small enough for a float to count on from it.
_UNDATED = 2.0**50


class RunningJob(NamedTuple):
    """What a running job has."""

    taken: Taken
    start: float
    time_limit: float | None


@dataclass(eq=False)
class PlannedStart:
    """When and where a reserved job is to run."""

    start: float
    end: float
    #: The fewest cores that the job can do with.
    cores: float
    fit: Fit
    taken: Taken
    #: What is left at `start`, with this job and all other reserved ones running.
    spare: list[NodeResources] = field(default_factory=list)
    spare_cores: float = 0

    @property
    def expected_start(self) -> float | None:
        """The start, or None if it waits for jobs that have no time limit."""
        return self.start if self.start < _UNDATED else None


class Timeline:
    """What is free on each node, now and as the running jobs end."""

    def __init__(
        self, now: float, nodes: Sequence[NodeResources], running: Iterable[RunningJob]
    ) -> None:
        """`nodes` have the room that is free now, and `running` are what will come back to them."""
        self._now = now
        self._free = list(nodes)
        self._undated = 0
        self._releases = [
            (self._end(job.start, job.time_limit), job.taken)
            for job in sorted(running, key=lambda job: job.start)
        ]
        self.reservations: list[PlannedStart] = []

    def plan(self, fit: Fit, cores: float, time_limit: float | None) -> PlannedStart | None:
        """Return the earliest start that delays no reservation, or None if there is none."""
        self._releases.sort(key=itemgetter(0))
        for start in self._starts(fit, cores):
            end = inf if time_limit is None or start >= _UNDATED else start + time_limit
            if (taken := fit(self._room_during(start, end))) is not None:
                return PlannedStart(start, end, cores, fit, taken)
        return None

    def reserve(self, reservation: PlannedStart) -> None:
        """Keep the room of a start that `plan` has found."""
        self.reservations.append(reservation)
        self._recount()

    def delayed_by(self, taken: Taken, time_limit: float | None) -> PlannedStart | None:
        """Return a reservation that a job starting now would delay.

        Reserved jobs are moved to other hosts where that makes way. They never start later.
        """
        overlapped = self._overlapped(time_limit)
        for reservation in overlapped:
            if not _holds(reservation.spare, taken) and not self._make_way(reservation, taken):
                return reservation
        # Making way for one may have used what another had to spare.
        return next((each for each in overlapped if not _holds(each.spare, taken)), None)

    @contextmanager
    def restored(self) -> Iterator[None]:
        """Move every reserved job back to its hosts at the end of the block."""
        before = [(each, each.taken, each.spare, each.spare_cores) for each in self.reservations]
        try:
            yield
        finally:
            for each, taken, spare, cores in before:
                each.taken, each.spare, each.spare_cores = taken, spare, cores

    def lacking(self, cores: float, time_limit: float | None) -> PlannedStart | None:
        """Return a reservation that any job of this size would delay, wherever it ran."""
        return next(
            (each for each in self._overlapped(time_limit) if each.spare_cores < cores), None
        )

    def safe_room(self, time_limit: float | None) -> list[NodeResources]:
        """Return the room that a job starting now can have with no reserved job moved."""
        return _least([self._free, *(each.spare for each in self._overlapped(time_limit))])

    def start(self, taken: Taken, time_limit: float | None) -> None:
        """Take note of a job that starts now."""
        _subtract(self._free, taken)
        for reservation in self._overlapped(time_limit):
            _subtract(reservation.spare, taken)
            reservation.spare_cores -= _cores(taken)
        self._releases.append((self._end(self._now, time_limit), taken))

    def _end(self, start: float, time_limit: float | None) -> float:
        if time_limit is not None and start + time_limit < _UNDATED:
            return max(start + time_limit, nextafter(self._now, inf))  # if overdue, any moment
        self._undated += 1
        return _UNDATED + self._undated

    def _overlapped(self, time_limit: float | None) -> list[PlannedStart]:
        end = inf if time_limit is None or time_limit >= _UNDATED / 2 else self._now + time_limit
        return [reservation for reservation in self.reservations if end > reservation.start]

    def _starts(self, fit: Fit, cores: float) -> Iterator[float]:
        """Yield the moments at which room grows, from the first at which the job might fit."""
        free = sum(node.room.get(CORES, 0) for node in self._free)
        totals = list(accumulate((_cores(taken) for _, taken in self._releases), initial=free))
        times = [self._now, *(end for end, _ in self._releases)][bisect_left(totals, cores) :]
        if not times:
            return
        yield times[0]
        # Reservations aside, room only grows, so bisection finds where it is first enough.
        first = bisect_left(times, True, key=lambda time: fit(self._room_at(time, ())) is not None)
        if first < len(times):
            ends = {each.end for each in self.reservations if times[first] < each.end < inf}
            yield from sorted(ends.union(times[first:]) - {times[0]})

    def _room_at(self, time: float, reservations: Iterable[PlannedStart]) -> list[NodeResources]:
        nodes = list(self._free)
        for end, taken in self._releases:
            if end <= time:
                for index, amounts in taken.items():
                    nodes[index] = NodeResources(
                        nodes[index].host, plus(nodes[index].room, amounts)
                    )
        for reservation in reservations:
            if reservation.start <= time < reservation.end:
                _subtract(nodes, reservation.taken)
        return nodes

    def _room_during(
        self, start: float, end: float, without: PlannedStart | None = None
    ) -> list[NodeResources]:
        """Return the least room in a period. It shrinks only when a reserved job starts."""
        others = [each for each in self.reservations if each is not without]
        times = {start, *(each.start for each in others if start < each.start < end)}
        return _least([self._room_at(time, others) for time in times])

    def _make_way(self, reservation: PlannedStart, taken: Taken) -> bool:
        if reservation.spare_cores < _cores(taken):
            return False
        room = self._room_during(reservation.start, reservation.end, without=reservation)
        _subtract(room, taken)
        moved = reservation.fit(room)
        if moved is not None:
            reservation.taken = moved
            self._recount()
        return moved is not None

    def _recount(self) -> None:
        for each in self.reservations:
            each.spare = self._room_at(each.start, self.reservations)
            cores = sum(node.room.get(CORES, 0) for node in each.spare)
            each.spare_cores = cores + _cores(each.taken) - each.cores


def _cores(taken: Taken) -> float:
    return sum(amounts.get(CORES, 0) for amounts in taken.values())


def _holds(nodes: Sequence[NodeResources], taken: Taken) -> bool:
    return all(
        amount <= nodes[index].room.get(resource, 0)
        for index, amounts in taken.items()
        for resource, amount in amounts.items()
    )


def _subtract(nodes: list[NodeResources], taken: Taken) -> None:
    for index, amounts in taken.items():
        nodes[index] = NodeResources(nodes[index].host, minus(nodes[index].room, amounts))


def _least(moments: Sequence[list[NodeResources]]) -> list[NodeResources]:
    if len(moments) == 1:
        return list(moments[0])
    return [
        NodeResources(
            first.host,
            {name: min(each.room.get(name, 0) for each in (first, *rest)) for name in first.room},
        )
        for first, *rest in zip(*moments, strict=True)
    ]
