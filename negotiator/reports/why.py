"""Why jobs wait: in full for `why`, and in a few words for `q`.

The reasons are those that a cycle would leave if it ran now, from the code that decides.
"""

from collections.abc import Sequence

from negotiator.analysis.job_analysis import JobAnalysis
from negotiator.matchmaker.outcome import Obstacle, Outcome, Reason
from negotiator.model.jobs import streaks
from negotiator.model.text import moment, printable
from negotiator.policy.policy import ROOT_GROUP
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
    Obstacle.DRAIN: "machine drained",
}
_TIME = "%m/%d %H:%M:%S"


def analysis_json(analysis: JobAnalysis) -> dict[str, object]:
    """Return the fields of an analysis, with its reasons as in `cycle --json`."""
    return analysis._asdict() | {"reasons": [reason_json(reason) for reason in analysis.reasons]}


def analysis_lines(analysis: JobAnalysis, rules: str | None) -> list[str]:
    """Return the text of `why`. `rules` are those of the cycle that was run, if one was."""
    subject = printable(f"Job {analysis.job} of {analysis.submitter} is {analysis.status}")
    slots = printable(", ".join(analysis.slots[:3]))
    slots += f" and {len(analysis.slots) - 3:,} more" if len(analysis.slots) > 3 else ""
    under = f" ({rules} rules)" if rules else ""
    if not analysis.reasons:
        if rules:
            return [f"{subject}, and nothing stands in its way: a cycle{under} gives it {slots}."]
        return [f"{subject} on {slots}." if slots else f"{subject}."]
    _, *rows = table(("", ""), ([reason.kind, reason.message] for reason in analysis.reasons))
    lines = [f"{subject}{under}:", *(f"  {row}" for row in rows)]
    if analysis.expected_start is not None:
        lines.append(f"It is expected to start by {moment(analysis.expected_start, _TIME)}.")
    if rules and any(reason.lasting for reason in analysis.reasons):
        lines.append("Waiting will not help: the job, the pool or the policy must change.")
    return lines


def short_reasons(outcome: Outcome) -> list[PendingReason]:
    """Return a few words for the idle jobs. Of two entries for one job, the first counts."""
    found = [
        PendingReason(m.submitter.schedd, m.job, m.job, "about to start") for m in outcome.matches
    ]
    for job, submitter, start, _ in outcome.reservations:
        when = "" if start is None else f", starts by {moment(start, _TIME)}"
        found.append(PendingReason(submitter.schedd, job, job, f"reserved{when}", start))
    for refusal in outcome.refusals:
        brief = _in_brief(refusal.reasons)
        for first, last in streaks(refusal.jobs):
            found.append(PendingReason(refusal.submitter.schedd, first, last, brief))
    return found


def _in_brief(reasons: Sequence[Reason]) -> str:
    lasting = [reason for reason in reasons if reason.lasting]
    words = dict.fromkeys(map(_words, lasting or reasons))
    return "never: " * bool(lasting) + ", ".join(words)


def _words(reason: Reason) -> str:
    if reason.kind is Obstacle.GROUP_QUOTA and reason.name == ROOT_GROUP and not reason.allowed:
        return "no quota outside groups"
    return _IN_BRIEF[reason.kind].format(reason.name)
