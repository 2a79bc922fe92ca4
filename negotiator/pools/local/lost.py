"""What becomes of a run that its supervisor did not see to its end."""

import logging
from pathlib import Path

from negotiator.model.jobs import JobStatus
from negotiator.pools.local import job_output
from negotiator.pools.local.jobs import Job
from negotiator.pools.local.runfiles import Hold, HoldCode, Report

log = logging.getLogger(__name__)

_LOST = Hold(
    "Its supervisor was lost, so nobody knows whether it finished. What was left of it has been "
    "ended. Check its results, then release it to run it again, or remove it",
    HoldCode.UNSPECIFIED,
)


def _left_on(host: str) -> Hold:
    return Hold(
        f"It was started on {host}, and may still be running there. Check that machine and the "
        "job's results, then release it to run it again, or remove it",
        HoldCode.UNSPECIFIED,
    )


def last_report(
    job: Job, report: Report, seen_at: float | None, rebooted: bool, other_host: str | None
) -> Report:
    """Complete the report that a supervisor left, and hold the job if its outcome is unknown.

    `seen_at` is when the supervisor went, if the service was running. Otherwise a supervisor that
    had time to end its job is taken to have met a shutdown, which a job survives in the queue.
    `other_host` is where the run began, if not here. A supervisor there may well be alive.
    """
    assert job.run is not None
    if report.end is None:
        log.warning("Job %s has lost its supervisor", job.id)
        unknown = report.may_have_run and (seen_at is not None or not rebooted or bool(other_host))
        ad, elapsed = job.ad(), report.elapsed if seen_at is None else seen_at - job.run.lease.start
        paths = (Path(ad.string("iwd", "/"), ad.string(name, "")) for name in ("out", "err"))
        extents = [
            job_output.closed(path, extent, job.cluster.uid)
            for path, extent in zip(paths, report.extents, strict=False)
        ]
        # A job can be well under way before its supervisor has written that it started.
        report = report._replace(started=report.may_have_run, elapsed=elapsed, extents=extents)
    else:
        cut_short = report.started and report.status is None and not report.hold
        unknown = cut_short and seen_at is not None
    # A job that was preempted or held was meant to run again.
    if not unknown or job.status != JobStatus.RUNNING:
        return report
    return report._replace(hold=_left_on(other_host) if other_host else _LOST)
