"""What the log says of a cycle, in the words of HTCondor's NegotiatorLog."""

import logging

from negotiator.matchmaker.outcome import GroupFigures, Outcome, Skip
from negotiator.model.figures import shown
from negotiator.service.log_format import Passage

log = logging.getLogger(__name__)


def log_decisions(outcome: Outcome, previous: Outcome | None) -> None:
    """Log each group's figures, each match, and the warnings that the last cycle did not have."""
    lines = Passage([f"---------- Started Negotiation Cycle ---------- ({outcome.rules} rules)"])
    lines += map(_group_line, outcome.groups.values())
    lines += (
        f"Matched {match.job} {match.submitter.name} with {grant.slot.name}, "
        f"preempting {', '.join(sorted({each.occupant for each in grant.evictions})) or 'none'}"
        for match in outcome.matches
        for grant in match.grants[:1]
    )
    log.info(lines)
    known = set(previous.warnings if previous else ())
    for warning in outcome.warnings:
        if warning not in known:
            log.warning("%s", warning)


def log_finish(outcome: Outcome) -> None:
    """Log the end of a cycle, with its counts of matches and rejections."""
    log.info(
        "---------- Finished Negotiation Cycle ---------- (matches=%d) (rejections=%d)",
        len(outcome.matches),
        outcome.statistics.rejections,
    )


def _group_line(group: GroupFigures) -> str:
    usage = f"(usage={shown(group.usage)})"
    figures = f"{usage} (quota={shown(group.own_quota)}) (allocation={shown(group.allocation)})"
    texts = {
        Skip.ZERO_ALLOCATION: "skipping, zero slots allocated",
        Skip.AT_QUOTA: f"skipping, at or over quota {figures}",
        Skip.NO_SUBMITTERS: f"skipping, no submitters {usage}",
        None: f"BEGIN NEGOTIATION {figures}",
    }
    return f"Group {group.name} - {texts[group.skipped]}"
