"""Reading what the negotiator decided from its log, the schedd's log and the accounting ads."""

import re
import sys
from pathlib import Path
from typing import NamedTuple

from tools.ads import Ad, text
from tools.real_pool import (
    run,
    wait_for,
)
from tools.record_scenario.case import Tree

SKIP_REASONS = {"zero": "zero_allocation", "at": "at_quota", "no": "no_submitters"}


class Match(NamedTuple):
    """A match as the negotiator logs it."""

    request: str  # the first job of a run of identical jobs, not always the one that is placed
    submitter: str
    evicted: str
    slot: str
    cost: str


def logged_cycle(path: Path, match_count: int) -> tuple[str, list[Match]]:
    """Return the log and the matches of the cycle after the start-up cycle.

    Exit unless there was just one, which ran undisturbed and made `match_count` matches.
    """
    _, _, *cycles = path.read_text().split("Started Negotiation Cycle")
    log = "".join(cycles)
    pattern = r"Matched (\S+) (\S+) \S+ preempting (\S+) [^\n]* (\S+)\n.*?match cost= (\S+)"
    matches = [Match(*fields) for fields in re.findall(pattern, log, re.S)]
    if len(matches) != match_count or len(cycles) != 1:
        sys.exit(f"the log does not show one cycle with {match_count} matches:\n{log}")
    if re.search("Ignoring submitter for this cycle|has no claim id", log):
        sys.exit(f"the cycle was disturbed:\n{log}")
    return log, matches


def placed_jobs(log: Path, matches: list[Match]) -> dict[str, str]:
    """Return the slot of each matched job, which the schedd logs once the slots' sockets close.

    A schedd that drops a match, or uses it for a different kind of job, changes what it asks for
    later in the cycle. Such a case does not show the negotiator alone, and is refused.
    """
    deleted = re.compile(r"Match record \((\S+) .*, (\d+\.\d+)\) deleted")
    dropped = re.compile("No job found to run on")
    wait_for(
        "the schedd to give up its matches",
        lambda: sum(len(p.findall(log.read_text())) for p in (deleted, dropped)) >= len(matches),
    )
    placed = {job: slot for slot, job in deleted.findall(log.read_text())}
    kind = dict(map(str.split, run("condor_q", "-allusers", "-af:j", "AutoClusterId").splitlines()))
    offered = sorted((kind[match.request], match.slot) for match in matches)
    if offered != sorted((kind[job], slot) for job, slot in placed.items()):
        sys.exit("the schedd dropped a match or gave it to another kind of job; change the case")
    return placed


def tally(names: list[str], charges: list[tuple[str, float]]) -> Tree:
    """Return the number and total weight of the charges to each name."""
    weights = {name: [w for who, w in charges if who == name] for name in names}
    return {
        name: {"count": len(w), "weight": round(float(sum(w)), 6)} for name, w in weights.items()
    }


def group_results(log: str, accounts: list[Ad], charges: list[tuple[str, float]]) -> Tree:
    """Return each group's quotas, demand, first allocation and matches, and why it was skipped."""
    group_of = {text(ad, "Name"): text(ad, "AccountingGroup") for ad in accounts}
    by_group = [(group_of[submitter], weight) for submitter, weight in charges]
    groups = {}
    for ad in accounts:
        name = text(ad, "Name")
        quoted = re.escape(name)
        first_round = re.search(rf"group= {quoted}  .*  allocated= (\S+)  unallocated", log)
        if ad["IsAccountingGroup"] != "true" or not first_round:
            continue
        skip = re.search(rf"Group {quoted} - skipping, (\w+)", log)
        negotiated = f"Group {name} - BEGIN" in log
        groups[name] = {
            "effective_quota": round(float(ad["EffectiveQuota"]), 4),
            "subtree_quota": round(float(ad["SubtreeQuota"]), 4),
            "requested": round(float(ad["Requested"]), 4),
            "allocated": round(float(first_round[1]), 4),
            "skipped": SKIP_REASONS[skip[1]] if skip and not negotiated else None,
            "matches": tally([name], by_group)[name],
        }
    return groups
