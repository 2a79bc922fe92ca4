"""Whether a job that has left the queue succeeded. Everything that asks this asks here."""

from negotiator.model.jobs import JobStatus
from negotiator.pools.local.jobs import EXIT_REASON, LIMIT_EXCEEDED, Job


def failure(job: Job) -> str | None:
    """Return how a job failed, in words that can follow "it", or None if it succeeded.

    As for its retries, success is the exit code 0, or else its `success_exit_code`.
    """
    ad = job.ad()
    if job.status == JobStatus.REMOVED:
        return "was removed"
    if limit := ad.string(LIMIT_EXCEEDED):
        return f"passed its limit on {limit}"
    if reason := ad.string(EXIT_REASON):
        return f"could not start: {reason}"
    if ad.flag("exitbysignal"):
        return f"was killed by signal {ad.number('exitsignal')}"
    code = ad.number("exitcode", 0)
    return None if code == ad.number("jobsuccessexitcode", 0) else f"exited with code {code}"
