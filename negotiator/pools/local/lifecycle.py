"""How a job changes. Each function gives the new job and the event for its log, and does nothing.

idle ──> running ──> completed        held <── idle, running      removed <── any
  ^─────────┘ preempted, retried       └──> idle
"""

import json
from collections.abc import Collection, Mapping
from typing import NamedTuple

from negotiator.errors import NegotiatorError
from negotiator.expr import ClassAd
from negotiator.expr.evaluator import Evaluator
from negotiator.expr.limits import STEPS_PER_RUN
from negotiator.expr.values import as_number, is_true
from negotiator.model import attributes as attr
from negotiator.model.jobs import JobStatus
from negotiator.pools.local import events
from negotiator.pools.local.jobs import (
    EXIT_REASON,
    EXTENTS,
    GPU_USAGE,
    LAST_RUN_SECONDS,
    LIMIT_EXCEEDED,
    Job,
    RunAttempt,
)
from negotiator.pools.local.runfiles import Hold, HoldCode, Report
from negotiator.submit.arguments import SCRIPT_DIALECT
from negotiator.submit.job_limits import MAX_MEMORY
from negotiator.submit.options import RERUNNABLE
from negotiator.submit.submission import literal

PERIODIC_EXPRESSIONS = frozenset({"periodichold", "periodicrelease", "periodicremove"})
_OF_A_HOLD = ("HoldReason", "HoldReasonCode", "HoldReasonSubCode")
_REQUEUE_REASON = "RequeueReason"
_OF_A_RUN = ("RemoteHost", "RemoteHosts", _REQUEUE_REASON)
_MOMENTS = ("QDate", "EnteredCurrentStatus", "JobStartDate", "JobCurrentStartDate")
_OF_A_LAUNCH = (
    HoldCode.FAILED_TO_CREATE_PROCESS,
    HoldCode.UNABLE_TO_OPEN_INPUT,
    HoldCode.UNABLE_TO_OPEN_OUTPUT,
    HoldCode.IWD_ERROR,
)
_OF_AN_EXIT = ("ExitCode", "ExitSignal", LIMIT_EXCEEDED, EXIT_REASON)
#: For so many of its last runs, a job remembers where their output is.
_RUNS_WITH_OUTPUT = 100
#: Every job begins with these.
COUNTERS = {
    **dict.fromkeys(("NumJobStarts", "JobRunCount", "NumJobCompletions", "NumHolds"), "0"),
    **dict.fromkeys(("RemoteWallClockTime", "RemoteUserCpu", "RemoteSysCpu"), "0.0"),
    **dict.fromkeys(("CumulativeRemoteUserCpu", "CumulativeRemoteSysCpu"), "0.0"),
    "CompletionDate": "0",
    "ExitBySignal": "false",
}
#: What the functions here set, and so a submission may not.
SET_BY_THE_SERVICE = (
    *COUNTERS,
    *_OF_A_HOLD,
    *_OF_A_RUN,
    *_OF_AN_EXIT,
    *(
        "JobStatus",
        "LastJobStatus",
        "EnteredCurrentStatus",
        "LastRemoteHost",
        attr.spelling(attr.WAITING_FOR),
        EXTENTS,
    ),
    *("JobStartDate", "JobCurrentStartDate", "CpusProvisioned", "MemoryProvisioned"),
    *("ResidentSetSize", "MemoryUsage", "LastHoldReason", "ReleaseReason", "RemoveReason"),
    *(LAST_RUN_SECONDS, GPU_USAGE, MAX_MEMORY),
)


class JobChange(NamedTuple):
    """A job as it is to be, and the event for its user log, if there is one."""

    job: Job
    event: events.Event | None = None


def _with(job: Job, values: Mapping[str, str | float], without: Collection[str] = ()) -> Job:
    own = {name: text for name, text in job.own.items() if name not in without}
    for name, value in values.items():
        own[name] = literal(value)
    return job._replace(own=own)


def _entering(job: Job, status: JobStatus, now: float) -> Job:
    if status == job.status:
        return job
    times = {"LastJobStatus": str(int(job.status)), "EnteredCurrentStatus": str(int(now))}
    return job._replace(status=status, own=job.own | times)


def _counter(job: Job, name: str) -> float:
    text = job.own.get(name, COUNTERS[name])
    return int(text) if text.isdecimal() else float(text)


def start(job: Job, run: RunAttempt) -> JobChange:
    """Make a job running, and note in its ad where it runs and what it was given."""
    lease = run.lease
    values: dict[str, str | float] = {
        "NumJobStarts": _counter(job, "NumJobStarts") + 1,
        "JobRunCount": _counter(job, "JobRunCount") + 1,
        "JobStartDate": int(job.own.get("JobStartDate", lease.start)),
        "JobCurrentStartDate": int(lease.start),
        "RemoteHost": lease.shares[0].slot_name,
        "CpusProvisioned": lease.total("Cpus"),
        "MemoryProvisioned": lease.total("Memory"),
    }
    if len(lease.shares) > 1:
        values["RemoteHosts"] = ",".join(share.slot_name for share in lease.shares)
    if EXTENTS not in job.own:
        values[EXTENTS] = "[]"
    running = _entering(_with(job, values), JobStatus.RUNNING, lease.start)
    return JobChange(running._replace(run=run), events.executing(lease))


def shifted(job: Job, seconds: float) -> Job:
    """Return a job as it reads on a clock that is set forward by `seconds`."""
    ad = job.ad()
    moved = _with(job, {name: ad[name] + round(seconds) for name in _MOMENTS if name in ad})
    if not job.run:
        return moved
    lease = job.run.lease._replace(start=job.run.lease.start + seconds)
    return moved._replace(run=job.run._replace(lease=lease))


def vacate(job: Job, now: float) -> JobChange:
    """Make a running job idle. It wants a slot, and is logged, only once its processes end."""
    return JobChange(
        _entering(job, JobStatus.IDLE, now) if job.status == JobStatus.RUNNING else job
    )


def requeue(job: Job, reason: str, now: float) -> JobChange:
    """Send a running job back to the queue, even if it exits before it is told to."""
    if job.cluster.attached or not job.ad().flag(RERUNNABLE, True):
        raise NegotiatorError(f"job {job.id} may not be requeued")
    return vacate(_with(job, {_REQUEUE_REASON: reason}), now)


def with_hold(job: Job, hold: Hold) -> Job:
    """Return the job with a hold's reason and codes in its ad, but its status as it was."""
    codes = {"HoldReasonCode": int(hold.code), "HoldReasonSubCode": hold.subcode}
    holds = _counter(job, "NumHolds") + 1
    return _with(job, {"HoldReason": hold.reason, **codes, "NumHolds": holds})


def hold(job: Job, why: Hold, now: float) -> JobChange:
    """Put a job on hold."""
    return JobChange(_entering(with_hold(job, why), JobStatus.HELD, now), events.held(why, now))


def release(job: Job, reason: str, now: float) -> JobChange:
    """Make a held job idle, and keep the reason of the hold as `LastHoldReason`."""
    past = job._replace(own=job.own | {"LastHoldReason": job.own["HoldReason"]})
    idle = _entering(_with(past, {"ReleaseReason": reason}, _OF_A_HOLD), JobStatus.IDLE, now)
    return JobChange(idle, events.released(reason, now))


def remove(job: Job, reason: str, now: float) -> JobChange:
    """Mark a job as removed. It leaves the queue once its processes are gone."""
    removed = _entering(_with(job, {"RemoveReason": reason}), JobStatus.REMOVED, now)
    return JobChange(removed, events.aborted(reason, now))


def reprioritize(job: Job, priority: int) -> JobChange:
    """Set a job's `JobPrio`."""
    return JobChange(_with(job, {"JobPrio": priority}))


def with_usage(job: Job, report: Report) -> Job:
    """Add what the present run has used, and where its output is."""
    if report.extents:
        runs = [*(job.extents() or ()), (_counter(job, "JobRunCount"), *report.extents)]
        job = _with(job, {EXTENTS: json.dumps(runs[-_RUNS_WITH_OUTPUT:], separators=(",", ":"))})
    if report.gpu_usage is not None:
        job = _with(job, {GPU_USAGE: round(report.gpu_usage, 3)})
    if not report.memory:
        return job
    values = {
        "RemoteUserCpu": round(report.user_cpu, 3),
        "RemoteSysCpu": round(report.system_cpu, 3),
        "ResidentSetSize": report.memory,
        "MemoryUsage": -(-report.memory // 1024),
    }
    return _with(job, values)


def with_wall_time(job: Job, now: float) -> Job:
    """Add the present run to the time of the earlier ones."""
    seconds = max(0.0, now - job.run.lease.start) if job.run else 0.0
    total = _counter(job, "RemoteWallClockTime") + seconds
    return _with(job, {"RemoteWallClockTime": round(total, 3)})


def conclude(job: Job, report: Report, now: float) -> JobChange:
    """Decide what becomes of a job whose processes are all gone.

    One that ended of its own accord just as it was being held or preempted has still completed.
    """
    report = report._replace(status=_status_of(job, report))
    job = _without_run(job, report, now)
    if job.status == JobStatus.REMOVED:
        if failure := report.failed_output:
            job = _with(
                job, {"RemoveReason": f"{job.ad().string('removereason')}. {failure.reason}"}
            )
        return JobChange(job)
    if report.status is not None:
        job = _with_exit(job, report.status)
        if report.hold and report.hold.limit:
            job = _with(job, {LIMIT_EXCEEDED: report.hold.limit, EXIT_REASON: report.hold.reason})
        elif report.hold and not report.started:
            job = _with(job, {EXIT_REASON: report.hold.reason})
        elif report.hold:  # Its outputs could not be brought back.
            return hold(job, report.hold, now)
        if change := Evaluator(now).keep_time(_on_exit, job, report, now):
            return change
    if job.cluster.attached:  # It cannot be run again, since its input is spent.
        held = job.ad().string("holdreason") or (report.hold and report.hold.reason)
        return remove(job, held or "It was preempted, or its pool was stopped", now)
    if job.status == JobStatus.HELD:
        return _held_too(job, report.failed_output, now) if report.failed_output else JobChange(job)
    if report.hold:
        return hold(job, report.hold, now)
    if report.started and report.status is None and not job.ad().flag(RERUNNABLE, True):
        return remove(job, "It was stopped before its end, and may not be requeued", now)
    return JobChange(_entering(job, JobStatus.IDLE, now), events.evicted(report, now))


def _held_too(job: Job, why: Hold, now: float) -> JobChange:
    """Add a reason to a job's hold. A hold by hand keeps its code, so that no policy ends it."""
    ad = job.ad()
    if ad.number("holdreasoncode") == HoldCode.USER_REQUEST:
        why = Hold(why.reason, HoldCode.USER_REQUEST)
    why = why._replace(reason=f"{ad.string('holdreason')}. {why.reason}")
    counted_once = {"NumHolds": _counter(job, "NumHolds") - 1}
    return hold(_with(job, counted_once), why, now)


def _status_of(job: Job, report: Report) -> int | None:
    """Return the exit status that counts for a run, or None if the job has not ended by it.

    Slurm fails a script that cannot start, and its tools would wait for ever for a held one.
    """
    if not report.hold:
        return None if _REQUEUE_REASON in job.own else report.status
    if not report.started and report.hold.code in _OF_A_LAUNCH and not job.cluster.attached:
        return 1 if job.ad().string(SCRIPT_DIALECT) == "SBATCH" else None
    return report.status


def _on_exit(job: Job, report: Report, now: float) -> JobChange | None:
    """Apply the job's `on_exit_*` expressions. With None, it is to run again."""
    ad, evaluator = job.ad(), Evaluator.brief(STEPS_PER_RUN, STEPS_PER_RUN)
    if _fires("OnExitHold", ad, evaluator):
        return hold(job, _policy_hold("OnExitHold", ad, evaluator), now)
    leaves = not evaluator.too_costly and as_number(evaluator.lookup("onexitremove", ad)) != 0
    if evaluator.too_costly:
        reason = f"It has exited, and its on_exit expressions take over {STEPS_PER_RUN:,} steps"
        return hold(job, Hold(reason, HoldCode.JOB_POLICY), now)
    return _complete(job, report, now) if leaves else None


def _without_run(job: Job, report: Report, now: float) -> Job:
    assert job.run is not None
    values: dict[str, str | float] = {"LastRemoteHost": job.run.lease.shares[0].slot_name}
    values[LAST_RUN_SECONDS] = round(max(0, now - job.run.lease.start), 3) if report.started else 0
    if report.started:
        job = with_wall_time(with_usage(job, report), now)
        for name, seconds in (("UserCpu", report.user_cpu), ("SysCpu", report.system_cpu)):
            total = f"CumulativeRemote{name}"
            values[total] = round(_counter(job, total) + seconds, 3)
    else:
        values["NumJobStarts"] = _counter(job, "NumJobStarts") - 1
    return _with(job, values, _OF_A_RUN)._replace(run=None)


def _with_exit(job: Job, status: int) -> Job:
    values = {
        "ExitBySignal": status < 0,
        "ExitSignal" if status < 0 else "ExitCode": abs(status),
        "NumJobCompletions": _counter(job, "NumJobCompletions") + 1,
    }
    return _with(job, values, _OF_AN_EXIT)


def _complete(job: Job, report: Report, now: float) -> JobChange:
    done = _entering(_with(job, {"CompletionDate": int(now)}, _OF_A_HOLD), JobStatus.COMPLETED, now)
    cpu = _counter(job, "CumulativeRemoteUserCpu"), _counter(job, "CumulativeRemoteSysCpu")
    return JobChange(done, events.terminated(report, cpu, now))


def review(job: Job, ad: ClassAd, now: float) -> JobChange | None:
    """Apply the job's periodic expressions, in HTCondor's order. `ad` has its usage so far."""
    evaluator = Evaluator(now)
    if job.status == JobStatus.REMOVED:
        return None
    held = job.status == JobStatus.HELD
    if not held and _fires("PeriodicHold", ad, evaluator):
        return hold(job, _policy_hold("PeriodicHold", ad, evaluator), now)
    releasable = held and ad.number("holdreasoncode") != HoldCode.USER_REQUEST
    if releasable and _fires("PeriodicRelease", ad, evaluator):
        return release(job, _fired("PeriodicRelease", ad), now)
    if _fires("PeriodicRemove", ad, evaluator):
        return remove(job, _fired("PeriodicRemove", ad), now)
    return None


def _fires(name: str, ad: ClassAd, evaluator: Evaluator) -> bool:
    return is_true(evaluator.lookup(name.lower(), ad))


def _fired(name: str, ad: ClassAd) -> str:
    text = ad.attributes[name.lower()].text
    return f"The job attribute {name} expression '{text}' evaluated to TRUE"


def _policy_hold(name: str, ad: ClassAd, evaluator: Evaluator) -> Hold:
    reason = evaluator.lookup(f"{name.lower()}reason", ad)
    subcode = evaluator.lookup(f"{name.lower()}subcode", ad)
    return Hold(
        reason if isinstance(reason, str) and reason else _fired(name, ad),
        HoldCode.JOB_POLICY,
        subcode if type(subcode) is int else 0,
    )
