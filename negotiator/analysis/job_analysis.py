"""The analysis of one job: where it runs or would start, or else what keeps it waiting."""

from collections.abc import Sequence
from typing import NamedTuple

from negotiator.expr import ClassAd
from negotiator.matchmaker.outcome import Obstacle, Outcome, Reason
from negotiator.model import attributes as attr
from negotiator.model.ads import string
from negotiator.model.autoclusters import job_id, schedd_of
from negotiator.model.jobs import JobStatus, Submitter, submitter_name
from negotiator.model.snapshot import Snapshot
from negotiator.submit.conditions import in_words

_STATUSES = {float(status): status.name.lower().replace("_", " ") for status in JobStatus}


class JobAnalysis(NamedTuple):
    """What `why` says of one job. The field names are JSON keys."""

    job: str
    submitter: str
    status: str
    reasons: Sequence[Reason] = ()
    #: The slots that it has, or that the next cycle would give it.
    slots: Sequence[str] = ()
    #: If it has a reservation with a date.
    expected_start: float | None = None


def analyze_ad(job: ClassAd) -> JobAnalysis:
    """Return all that can be said without a cycle, which is enough unless the job is idle."""
    status = _STATUSES.get(job.number("jobstatus", JobStatus.IDLE), "in an unknown state")
    analysis = JobAnalysis(str(job_id(job)), submitter_name(job), status)
    if status == "held":
        cause = string(job, "holdreason") or "no reason was recorded"
        return analysis._replace(reasons=[Reason(Obstacle.HELD, cause, lasting=True)])
    hosts = string(job, "remotehosts") or string(job, "remotehost")
    return (
        analysis if status == "idle" else analysis._replace(slots=hosts.replace(",", " ").split())
    )


def analyze_idle_job(job: ClassAd, outcome: Outcome, snapshot: Snapshot) -> JobAnalysis:
    """Return the slots that a cycle on `snapshot` gave an idle job, or why it gave none."""
    analysis, number = analyze_ad(job), job_id(job)

    def is_own(submitter: Submitter) -> bool:
        return submitter.schedd in ("", schedd_of(job))

    for match in outcome.matches:
        if match.job == number and is_own(match.submitter):
            return analysis._replace(slots=[grant.slot.name for grant in match.grants])
    queues = filter(is_own, (*snapshot.submitters, *snapshot.left_out, *snapshot.barred))
    for request in (request for queue in queues for request in queue.requests):
        if number in request.jobs and (reasons := outcome.why(request)):
            reserved = (r for r in outcome.reservations if r.job == number and is_own(r.submitter))
            start = next((reservation.start for reservation in reserved), None)
            return analysis._replace(reasons=reasons, expected_start=start)
    return analysis._replace(reasons=[reason_outside_cycle(job)])


def reason_outside_cycle(job: ClassAd) -> Reason:
    """Return why an idle job took no part in a cycle."""
    cause = "its queue does not ask for a slot for it"
    if parents := string(job, attr.WAITING_FOR):
        cause = f"it waits {in_words(parents)}"
    return Reason(Obstacle.HELD, cause)
