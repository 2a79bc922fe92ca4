"""What the jobs of one cluster have come to, as the jobs that wait for them need to know it."""

from collections.abc import Collection, Mapping
from functools import cached_property
from typing import NamedTuple

from negotiator.model.jobs import JobStatus
from negotiator.pools.local.endings import failure
from negotiator.pools.local.jobs import Job
from negotiator.submit.conditions import Condition, Kind

_STARTED = "JobStartDate"


class Never(NamedTuple):
    """Why a condition can no longer be met."""

    reason: str


#: What is left of a condition: None once it is met.
Verdict = Condition | Never | None


class Parent:
    """One cluster, as it is once some changes are made."""

    def __init__(
        self, queued: Collection[Job], changed: Mapping[int, Job], leaving: int, now: float
    ) -> None:
        """`changed` has by `ProcId` each job that is news, of which `leaving` are in `queued`."""
        self._queued, self._changed, self._now = queued, changed, now
        self._all_left = len(queued) == leaving

    def has_news(self, *, of_starts: bool) -> bool:
        """Return whether a condition on the whole cluster can have been decided."""
        return bool(self._all_left or self._first_failure or (of_starts and self._last_start))

    def verdict(self, condition: Condition) -> Verdict:
        """Return what is left of a condition on this cluster or on one of its jobs."""
        if condition.kind is Kind.START:
            return self._after_start(condition)
        if condition.proc is None:
            over, failed = self._all_left, self._first_failure
        else:
            job = self._changed.get(condition.proc)
            over = bool(job and job.finished)
            failed = _failure_of(job) if job else None
        if failed and condition.kind is Kind.SUCCESS:
            return Never(failed)
        if condition.kind is Kind.FAILURE:
            if failed:
                # The rest must end too, and by then the history may have forgotten this one.
                condition = condition._replace(kind=Kind.END)
            elif over:
                return Never(f"Job {condition.parent}, whose failure it waits for, succeeded")
        return None if over else condition

    @cached_property
    def _first_failure(self) -> str | None:
        return next(filter(None, map(_failure_of, self._changed.values())), None)

    def _after_start(self, condition: Condition) -> Verdict:
        if condition.proc is None:
            start = self._last_start
        else:
            job = self._changed.get(condition.proc)
            start = _start_of(job) if job else None
        if start is None:
            return condition
        moment = start + 60 * condition.number
        return Condition(Kind.MOMENT, number=moment) if moment > self._now else None

    @cached_property
    def _last_start(self) -> int | None:
        starts = list(filter(None, map(_start_of, self._changed.values())))
        for job in self._queued:
            if (start := _start_of(self._changed.get(job.id.proc, job))) is None:
                return None
            starts.append(start)
        return max(starts)


def _failure_of(job: Job) -> str | None:
    how = failure(job) if job.finished else None
    return how and f"Job {job.id}, which it waits for, failed: it {how}"


def _start_of(job: Job) -> int | None:
    """Return when a job first started or was removed, if it has."""
    if _STARTED in job.own:
        return int(job.own[_STARTED])
    return int(job.own["EnteredCurrentStatus"]) if job.status == JobStatus.REMOVED else None
