"""The MatchLog: each match and rejection of a cycle, in the words that HTCondor's has."""

from negotiator.matchmaker.outcome import Outcome
from negotiator.model import attributes as attr
from negotiator.model.jobs import Submitter
from negotiator.pools.htcondor.pool import HTCondorPool
from negotiator.service.cycle_log import victims_of
from negotiator.service.log_format import Category, Passage

_INDENT = " " * 6


def log_matches(pool: HTCondorPool, outcome: Outcome) -> None:
    """Log the matches and rejections of the cycle that the pool has just carried out."""
    if not Category.MATCH.is_wanted:
        return

    def whose(submitter: Submitter) -> str:
        return f"{submitter.name} {pool.schedd_address(submitter)}"

    lines = Passage(
        f"{_INDENT}Matched {match.job} {whose(match.submitter)} preempting {victims_of(grant)}"
        f" {grant.slot.ad.string(attr.STARTD_ADDRESS, '<0.0.0.0:0>')} {grant.slot.name}"
        for match in outcome.matches
        for grant in match.grants[:1]
    )
    lines += (
        f"{_INDENT}Rejected {refusal.jobs[0]} {whose(refusal.submitter)}: {reason}"
        for refusal, reason in pool.rejections()
    )
    if lines:
        Category.MATCH.log.debug(lines)
