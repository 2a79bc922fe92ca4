"""Dividing a ceiling or a limit among the submitters whose jobs wait under it.

Nobody is owed more than its part of each such cap. Groups divide a cap by their quotas, and a
group's submitters divide its part by their priorities.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from typing import NamedTuple

from negotiator.groups.allocation import divide_cap
from negotiator.groups.tree import Group
from negotiator.matchmaker.caps import Cap, Caps
from negotiator.matchmaker.fairshare.waiting import Runnable
from negotiator.matchmaker.inputs import CycleInputs
from negotiator.model.figures import TOLERANCE


class BeyondCaps(NamedTuple):
    """The weight of the demand that caps rule out."""

    #: By name, what is beyond the submitter's part of some cap.
    submitters: Mapping[str, float]
    #: What is beyond a cap even if the group's submitters had all of it.
    groups: Mapping[Group, float]


def beyond_caps(waiting: Iterable[Runnable], caps: Caps, inputs: CycleInputs) -> BeyondCaps:
    """Return how much of the submitters' and groups' demand their caps rule out."""
    under: dict[Hashable, list[tuple[Runnable, Cap]]] = defaultdict(list)
    for each in waiting:
        for cap in each.caps:
            under[cap.key].append((each, cap))
    submitters, groups = defaultdict[str, float](float), defaultdict[Group, float](float)
    for jobs in under.values():
        own, of_groups = _beyond(jobs, caps, inputs)
        submitters.update({name: max(submitters[name], n) for name, n in own.items()})
        groups.update({group: max(groups[group], n) for group, n in of_groups.items()})
    return BeyondCaps(submitters, groups)


def _beyond(jobs: list[tuple[Runnable, Cap]], caps: Caps, inputs: CycleInputs) -> BeyondCaps:
    """Return what one cap rules out, given the waiting jobs under it."""
    cap, tree = jobs[0][1], inputs.tree
    wanted, weight = defaultdict[str, float](float), defaultdict[str, float](float)
    for each, own in jobs:
        wanted[each.submitter.name] += each.jobs * own.wanted
        weight[each.submitter.name] += each.jobs * each.weight
    used = {name: caps.used_by(name, cap) for name in wanted}
    claims = {name: used[name] + wanted[name] for name in wanted}
    # Those who wait for nothing keep what they have.
    free = cap.allowed - cap.used
    if len(claims) == 1:  # With nobody to take turns with, part of a job is of no use.
        least = min(own.wanted for _, own in jobs)
        free = (free + TOLERANCE) // least * least if free > 0 else free
    room = max(0.0, free + sum(used.values()))
    shares = {each.submitter.name: 1 / each.submitter.priority for each, _ in jobs}
    parts = divide_cap(room, claims, shares, tree, inputs.quotas)
    members = defaultdict(list)
    for name in claims:
        members[tree.group_of(name)].append(name)

    def in_weight(names: list[str], part: float) -> float:
        excess = max(0.0, sum(claims[name] for name in names) - part)
        return excess * sum(weight[name] for name in names) / sum(wanted[name] for name in names)

    return BeyondCaps(
        {name: in_weight([name], parts[name]) for name in claims},
        {group: in_weight(names, room) for group, names in members.items()},
    )
