"""Requests that remove, hold, release, requeue, signal or edit jobs."""

import logging
from collections.abc import Callable, Collection, Mapping
from signal import valid_signals
from typing import Any, NamedTuple

from negotiator.config.knobs import INT_MAX
from negotiator.errors import NegotiatorError
from negotiator.model.jobs import JobStatus
from negotiator.pools.local import lifecycle
from negotiator.pools.local.edits import Edit, Editor
from negotiator.pools.local.jobs import Job
from negotiator.pools.local.runfiles import Hold, HoldCode
from negotiator.service.local.handlers.call import Call
from negotiator.service.local.selection import Selection
from negotiator.submit.checks import never_starts

log = logging.getLogger(__name__)

MAX_REASON_LENGTH = 1000
_TARGETS = ("shell", "steps", "all")


class _Action(NamedTuple):
    """What `rm`, `hold` or `release` does, and to the jobs of which statuses."""

    command: str
    applies_to: Collection[JobStatus]
    change: Callable[[Job, str, float], lifecycle.JobChange]


def _hold(job: Job, reason: str, now: float) -> lifecycle.JobChange:
    return lifecycle.hold(job, Hold(reason, HoldCode.USER_REQUEST), now)


_ACTIONS: Mapping[str, _Action] = {
    "remove": _Action("rm", (JobStatus.IDLE, JobStatus.RUNNING, JobStatus.HELD), lifecycle.remove),
    "hold": _Action("hold", (JobStatus.IDLE, JobStatus.RUNNING), _hold),
    "release": _Action("release", (JobStatus.HELD,), lifecycle.release),
    "requeue": _Action("requeue", (JobStatus.RUNNING,), lifecycle.requeue),
}


def act(call: Call, action: str, selection: list[Any], reason: str | None) -> int:
    """Change all of the selected jobs that the action applies to, or none."""
    command, applies_to, change = _ACTIONS[action]
    wanted = Selection.from_json(selection)
    if reason and len(reason) > MAX_REASON_LENGTH:
        raise NegotiatorError(f"the reason is longer than {MAX_REASON_LENGTH} characters")
    why = str(reason or f"via negotiator {command} (by user {call.caller.name})")
    with call.pool.lock:
        jobs = _own_jobs(call, wanted, action)
        now = call.pool.clock()
        changes = [change(job, why, now) for job in jobs if job.status in applies_to]
        if not changes and wanted.within is not None:
            first = jobs[0]
            raise NegotiatorError(
                f"cannot {action} job {first.id}: it is {first.status.name.lower()}"
            )
        call.pool.apply(changes)
    log.info("%s asked to %s %d job(s)", call.caller.name, action, len(changes))
    call.pool.event_logs.flush()
    return len(changes)


def signal(call: Call, selection: list[Any], number: int, target: str) -> None:
    """Send a signal to the `shell`, the `steps` or `all` of the selected jobs that run."""
    if type(number) is not int or number not in valid_signals() or target not in _TARGETS:
        raise NegotiatorError(f"expected a signal's number, and one of {', '.join(_TARGETS)}")
    with call.pool.lock:
        for job in _own_jobs(call, Selection.from_json(selection), "signal"):
            if job.run:
                call.pool.runner.signal(job.run.name, number, target)


def prioritize(call: Call, selection: list[Any], priority: int, relative: bool) -> int:
    """Set the `JobPrio` of all the selected jobs, or add to it."""
    with call.pool.lock:
        jobs = _own_jobs(call, Selection.from_json(selection), "prioritize")
        values = [priority + (job.ad().number("jobprio", 0) if relative else 0) for job in jobs]
        if not all(abs(value) <= INT_MAX for value in values):
            raise NegotiatorError(f"a priority is from -{INT_MAX} to {INT_MAX}")
        call.pool.apply(list(map(lifecycle.reprioritize, jobs, map(int, values))))
    return len(jobs)


def edit(call: Call, selection: list[Any], changes: dict[str, int]) -> dict[str, Any]:
    """Give all of the selected jobs new requests, or none. Return how many, and `warnings`."""
    pool, loop = call.pool, call.loop
    try:
        wanted = Edit(**changes)
    except TypeError:
        raise NegotiatorError("an edit sets cpus, memory, gpus, and time or more_time") from None
    with pool.lock:
        now, hosts = pool.clock(), pool.inventory.whole_slots()
        editor = Editor(wanted, loop.policy, call.caller.administrator, now)
        jobs = _own_jobs(call, Selection.from_json(selection), "edit")
        jobs = [editor.edited(job) for job in jobs if job.status != JobStatus.REMOVED]
        pool.amend(jobs)
        drain = pool.drain.pending(now)
    log.info("%s edited %d job(s): %s", call.caller.name, len(jobs), changes)
    warnings: list[str] = []
    if jobs and wanted.amounts:
        warnings += never_starts(jobs[0].ad(), jobs[0].id, loop.policy, hosts, loop.ledger, now)
    if drain and any(job.runs_past(drain.start) for job in jobs):
        warnings.append(drain.sentence(now))
    return {"edited": len(jobs), "warnings": warnings}


def _own_jobs(call: Call, wanted: Selection, action: str) -> list[Job]:
    jobs = call.selected(wanted)
    _require_some(wanted, jobs)
    if foreign := next((job for job in jobs if not call.controls(job.cluster)), None):
        owner = foreign.cluster.names[0]
        raise NegotiatorError(f"only {owner} or an administrator may {action} job {foreign.id}")
    return jobs


def _require_some(wanted: Selection, jobs: list[Job]) -> None:
    """Refuse a selection of ids that finds no job at all.

    One job that has only just left is no reason to spare the others.
    """
    if not jobs and (wanted.clusters or wanted.jobs):
        kind, first = (
            ("job", min(wanted.jobs)) if wanted.jobs else ("cluster", min(wanted.clusters))
        )
        raise NegotiatorError(f"there is no {kind} {first} in the queue")
