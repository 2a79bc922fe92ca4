"""Whether the kinds of job that HTCondor matched can be those that we match.

A negotiator tells nobody but the schedd which job a match is for. So this goes by the jobs that
started afterwards. A schedd also starts jobs unasked, on claims that it has and on a partitionable
slot's leftovers, so more may start than were matched. It is a difference if too few do.
"""

from collections import Counter, defaultdict
from collections.abc import Container, Hashable, Sequence
from typing import NamedTuple

from negotiator.analysis.shadow.states import State
from negotiator.matchmaker.outcome import Match
from negotiator.model import attributes as attr
from negotiator.model.drained import parent_name
from negotiator.model.jobs import JobId
from negotiator.pools.htcondor.readings import Reading


class Shortfall(NamedTuple):
    """A kind of job of which we match more than started."""

    submitter: str
    #: The first of them that we match.
    job: JobId
    started: int
    ours: int


_Kind = tuple[str, str, Hashable]


def shortfalls(
    state: State, ours: Sequence[Match], later: Reading, given_before: Container[str]
) -> list[Shortfall]:
    """Return the kinds of which too few jobs had started by a later reading.

    A match may have been for any kind if its slot shows no job, or was `given_before` by an earlier
    cycle. A kind that ran out says nothing.
    """
    running = _running_jobs(state, later)
    started, waiting = Counter[_Kind](), set[_Kind]()
    for first, jobs in state.kinds:
        kind = first.submitter, first.schedd, first.autocluster
        for job in jobs:
            if (key := (first.submitter, str(job))) in running:
                started[kind] += running[key] is not None
            elif (first.schedd, job) in later.queues.idle_jobs:
                waiting.add(kind)
            else:  # It may have run and ended.
                started[kind] += 1

    matched: defaultdict[_Kind, list[JobId]] = defaultdict(list)
    for job, request, submitter, *_ in ours:
        matched[submitter.name, submitter.schedd, request.autocluster].append(job)
    short = [
        Shortfall(kind[0], jobs[0], started[kind], len(jobs))
        for kind, jobs in matched.items()
        if kind in waiting and started[kind] < len(jobs)
    ]
    shown = Counter(
        (name, slot) for (name, _), slot in running.items() if slot and slot not in given_before
    )
    unseen = Counter((match.submitter, match.slot) for match in state.matches) - shown
    excused = Counter(name for name, _ in unseen.elements())
    for each in short:
        excused[each.submitter] -= each.ours - each.started
    return [each for each in short if excused[each.submitter] < 0]


def _running_jobs(state: State, later: Reading) -> dict[tuple[str, str], str | None]:
    """Return by submitter and job the matched slot that it runs on, or None for any other."""
    given = {(match.submitter, match.slot) for match in state.matches}
    claimed = {slot.name for slot in state.slots if slot.claimed}
    running = {}
    for slot in later.slots.values():
        if slot.claimed and slot.holder and (job := slot.ad.string(attr.JOB_ID)):
            names = [slot.name] if slot.name in claimed else [slot.name, parent_name(slot)]
            matched = (name for name in names if (slot.holder, name) in given)
            running[slot.holder, job] = next(matched, None)
    return running
