"""Why jobs wait: in full for `why`, and in a few words for `q`.

The reasons are those that a cycle would leave if it ran now, from the code that decides.
"""

from collections.abc import Sequence
from typing import NamedTuple

from negotiator.expr import ClassAd
from negotiator.matchmaker.outcome import Obstacle, Outcome, Reason
from negotiator.model import attributes as attr
from negotiator.model.ads import string
from negotiator.model.autoclusters import job_id, schedd_of
from negotiator.model.jobs import JobStatus, Submitter, streaks, submitter_name
from negotiator.model.text import moment, printable
from negotiator.pools.source import PendingReason
from negotiator.reports.cycle_json import reason_json
from negotiator.reports.tables import table

_IN_BRIEF = {
    Obstacle.JOB_REQUIREMENTS: "its requirements",
    Obstacle.SLOT_REQUIREMENTS: "slots refuse it",
    Obstacle.POOL_FULL: "pool full",
    Obstacle.GROUP_QUOTA: "quota of {}",
    Obstacle.FAIR_SHARE: "fair share",
    Obstacle.CEILING: "ceiling",
    Obstacle.CONCURRENCY_LIMIT: "limit {}",
    Obstacle.LIMIT: "limit {}",
    Obstacle.PLACEMENT: "too few hosts",
    Obstacle.RESERVATION: "reserved for {}",
    Obstacle.BUDGET: "costly expressions",
}
_STATUSES = {float(status): status.name.lower().replace("_", " ") for status in JobStatus}
_TIME = "%m/%d %H:%M:%S"


class JobAnalysis(NamedTuple):
    job: str
    submitter: str
    status: str
    reasons: Sequence[Reason] = ()
    #: The slots that it has, or that the next cycle would give it.
    slots: Sequence[str] = ()
    #: If it has a reservation with a date.
    expected_start: float | None = None


def verdict_from_ad(job: ClassAd) -> JobAnalysis:
    """Return all that can be said without a cycle, which is enough unless the job is idle."""
    status = _STATUSES.get(job.number("jobstatus", JobStatus.IDLE), "in an unknown state")
    verdict = JobAnalysis(str(job_id(job)), submitter_name(job), status)
    if status == "held":
        cause = string(job, "holdreason") or "no reason was recorded"
        return verdict._replace(reasons=[Reason(Obstacle.HELD, cause, lasting=True)])
    hosts = string(job, "remotehosts") or string(job, "remotehost")
    return verdict if status == "idle" else verdict._replace(slots=hosts.replace(",", " ").split())


def verdict_on_idle(job: ClassAd, outcome: Outcome) -> JobAnalysis:
    verdict, number = verdict_from_ad(job), job_id(job)

    def is_own(submitter: Submitter) -> bool:
        return submitter.schedd in ("", schedd_of(job))

    for match in outcome.matches:
        if match.job == number and is_own(match.submitter):
            return verdict._replace(slots=[grant.slot.name for grant in match.grants])
    for refusal in outcome.refusals:
        if number in refusal.jobs and is_own(refusal.submitter):
            booked = (b for b in outcome.reservations if b.job == number and is_own(b.submitter))
            start = next((booking.start for booking in booked), None)
            return verdict._replace(reasons=outcome.why(refusal.request), expected_start=start)
    cause = "its queue does not ask for a slot for it"
    if parents := string(job, attr.WAITING_FOR):
        cause = f"it waits for job {parents.replace(',', ' and ')} to succeed"
    return verdict._replace(reasons=[Reason(Obstacle.HELD, cause)])


def verdict_json(verdict: JobAnalysis) -> dict[str, object]:
    return verdict._asdict() | {"reasons": [reason_json(reason) for reason in verdict.reasons]}


def verdict_lines(verdict: JobAnalysis, rules: str | None) -> list[str]:
    """`rules` are those of the cycle that was asked, if one was."""
    subject = printable(f"Job {verdict.job} of {verdict.submitter} is {verdict.status}")
    slots = printable(", ".join(verdict.slots[:3]))
    slots += f" and {len(verdict.slots) - 3:,} more" if len(verdict.slots) > 3 else ""
    under = f" ({rules} rules)" if rules else ""
    if not verdict.reasons:
        if rules:
            return [f"{subject}, and nothing stands in its way: a cycle{under} gives it {slots}."]
        return [f"{subject} on {slots}." if slots else f"{subject}."]
    _, *rows = table(("", ""), ([reason.kind, reason.message] for reason in verdict.reasons))
    lines = [f"{subject}{under}:", *(f"  {row}" for row in rows)]
    if verdict.expected_start is not None:
        lines.append(f"It is expected to start by {moment(verdict.expected_start, _TIME)}.")
    if rules and any(reason.lasting for reason in verdict.reasons):
        lines.append("Waiting will not help: the job, the pool or the policy must change.")
    return lines


def short_reasons(outcome: Outcome) -> list[PendingReason]:
    """Return a few words for the idle jobs. Of two entries for one job, the first counts."""
    found = [
        PendingReason(m.submitter.schedd, m.job, m.job, "about to start") for m in outcome.matches
    ]
    for job, submitter, start, _ in outcome.reservations:
        when = "" if start is None else f", starts by {moment(start, _TIME)}"
        found.append(PendingReason(submitter.schedd, job, job, f"reserved{when}"))
    for refusal in outcome.refusals:
        brief = _in_brief(refusal.reasons)
        for first, last in streaks(refusal.jobs):
            found.append(PendingReason(refusal.submitter.schedd, first, last, brief))
    return found


def _in_brief(reasons: Sequence[Reason]) -> str:
    lasting = [reason for reason in reasons if reason.lasting]
    words = dict.fromkeys(_IN_BRIEF[each.kind].format(each.name) for each in lasting or reasons)
    return "never: " * bool(lasting) + ", ".join(words)
