"""Requests that are answered when something has happened."""

import math
import os
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Any

from negotiator.errors import NegotiatorError
from negotiator.model.jobs import JobId, JobStatus
from negotiator.pools.local.event_logs import log_path
from negotiator.pools.local.jobs import Job, alike
from negotiator.service.local.control import Pause, Waiting
from negotiator.service.local.handlers.call import Call
from negotiator.service.local.selection import Selection

_LOOK_SECONDS = 0.01
_ATTACHED_SECONDS = 0.05


def wait(
    call: Call, selection: list[Any], timeout: float | None, count: int | None, log: str | None
) -> Waiting[bool]:
    """Answer True when the jobs now selected, or `count` of them, have left; False at `timeout`."""
    pool, wanted = call.pool, Selection.from_json(selection)
    with pool.lock:
        unknown = [each for each in wanted.within or () if not 0 < each <= pool.queue.last_cluster]
        if unknown:
            raise NegotiatorError(f"there has been no cluster {min(unknown)}")
        jobs = call.selected(wanted)
        pending = {job.id for job in (_logging_to(log, jobs) if log else jobs)}
    spared = 0 if count is None else max(0, len(pending) - int(count))
    return _until_gone(call, pending, spared, math.inf if timeout is None else float(timeout))


def _until_gone(call: Call, pending: set[JobId], spared: int, seconds: float) -> Waiting[bool]:
    """Wait until at most `spared` of the jobs are left, and return whether that came in time.

    It is apart from `wait`, so that nothing else of the request is kept while it lasts.
    """
    pool, done = call.pool, Future[None]()

    def left(jobs: Sequence[JobId]) -> None:
        pending.difference_update(jobs)
        if len(pending) <= spared and not done.done():
            done.set_result(None)

    with pool.lock:
        left([job for job in pending if not pool.queue.get(job)])
        pool.queue.watchers.append(left)
    try:
        if not done.done():
            yield Pause(seconds, until=done, keeps=sys.getsizeof(pending))
    finally:
        with pool.lock:
            pool.queue.watchers.remove(left)
    if not done.done():
        return False
    call.store.sync()
    pool.event_logs.flush()
    return True


def attach(call: Call, cluster: int, started: bool) -> Waiting[bool]:
    """Tie a job to this client. Return True once it has started, and False once it is over.

    A client that knows of the start says so, and is answered only at the end.
    """
    pool, job, eager = call.pool, JobId(cluster, 0), not started
    with pool.lock:
        if own := pool.queue.get(job):
            if not (own.cluster.attached and own.cluster.uid == call.caller.uid):
                raise NegotiatorError(f"job {job} is not one that you began with `run`")
            call.attachments.tie(cluster, call.session)

    def is_over() -> bool:
        found = pool.queue.get(job)
        return found is None or (found.status == JobStatus.HELD and not found.run)

    def has_started() -> bool:
        run = pool.queue[job].run
        return run is not None and _began(call, run.name)

    def answer() -> Waiting[bool]:
        yield from until(call, lambda: is_over() or (eager and has_started()), _ATTACHED_SECONDS)
        with pool.lock:
            return not is_over()

    return answer()


def _logging_to(path: str, jobs: Sequence[Job]) -> list[Job]:
    return [
        job
        for group in alike(jobs, {"userlog", "iwd"})
        if os.path.normpath(log_path(group[0]) or "") == path
        for job in group
    ]


def reschedule(call: Call) -> Waiting[int]:
    """Run a cycle, and answer with its number of matches once all matched jobs have started."""
    pool = call.pool
    with pool.lock:
        matched = len(call.loop.cycle().matches)
        # An earlier cycle's jobs may be on their way too, and the caller cannot tell them apart.
        starting = set(pool.runs)

    def started() -> bool:
        starting.difference_update([n for n in starting if n not in pool.runs or _began(call, n)])
        return not starting

    yield from until(call, started)
    return matched


def _began(call: Call, run: str) -> bool:
    return call.pool.runner.report(run).started


def until(call: Call, condition: Callable[[], bool], pause: float = _LOOK_SECONDS) -> Waiting[None]:
    """Pause again and again, until the condition holds. It is tested under the pool's lock."""
    while True:
        with call.pool.lock:
            if condition():
                return
        yield Pause(pause)
