"""What the log says of a cycle, in the words of HTCondor's NegotiatorLog."""

import logging

from negotiator.matchmaker.outcome import Grant, GroupFigures, Outcome, Skip, SubmitterFigures
from negotiator.model.figures import shown
from negotiator.service.log_format import Category, Passage

log = logging.getLogger(__name__)


def log_decisions(outcome: Outcome, previous: Outcome | None) -> None:
    """Log each group's figures, and the warnings that the last cycle did not have."""
    lines = Passage([f"---------- Started Negotiation Cycle ---------- ({outcome.rules} rules)"])
    lines += map(_group_line, outcome.groups.values())
    log.info(lines)
    if Category.ACCOUNTANT.is_wanted and outcome.submitters:
        Category.ACCOUNTANT.log.debug(Passage(map(_account_line, outcome.submitters.values())))
    if Category.FULLDEBUG.is_wanted and outcome.submitters:
        Category.FULLDEBUG.log.debug(Passage(map(_share_line, outcome.submitters.values())))
    known = set(previous.warnings if previous else ())
    for warning in outcome.warnings:
        if warning not in known:
            log.warning("%s", warning)


def log_matches(outcome: Outcome) -> None:
    """Log each match of a pool that keeps no MatchLog."""
    if outcome.matches:
        log.info(
            Passage(
                f"Matched {match.job} {match.submitter.name} with {grant.slot.name}, "
                f"preempting {victims_of(grant)}"
                for match in outcome.matches
                for grant in match.grants[:1]
            )
        )


def victims_of(grant: Grant) -> str:
    """Return whom a grant preempts, or `none`."""
    return ", ".join(sorted({each.occupant for each in grant.evictions})) or "none"


def log_finish(outcome: Outcome) -> None:
    """Log the end of a cycle, with its counts of matches and rejections."""
    log.info(
        "---------- Finished Negotiation Cycle ---------- (matches=%d) (rejections=%d)",
        len(outcome.matches),
        outcome.statistics.rejections,
    )


def _account_line(submitter: SubmitterFigures) -> str:
    priority, usage = shown(submitter.effective_priority), shown(submitter.usage)
    return f"Account {submitter.name} (priority={priority}) (usage={usage})"


def _share_line(submitter: SubmitterFigures) -> str:
    return (
        f"Submitter {submitter.name} (idle={submitter.idle_jobs}) (share={shown(submitter.share)})"
        f" (limit={shown(submitter.limit)}) (matches={submitter.matches.count})"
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
