"""What, in a pool and its policy, may refuse a job at one time of day and take it at another."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from negotiator.model import attributes as attr
from negotiator.model.columns import Columns
from negotiator.model.references import MyAd, ReferenceFinder, References
from negotiator.model.slots import Slot
from negotiator.policy.policy import Policy


def around_the_clock(policy: Policy, slots: Sequence[Slot]) -> tuple[Policy, list[Slot]] | None:
    """Return both without the conditions that read the clock, or None if they have none."""
    finder = ReferenceFinder(Columns(slot.ad for slot in slots))

    timed = [
        name for name, node in policy.constraints().items() if finder.find(node, MyAd.SLOT).timed
    ]
    if finder.follow(References(frozenset({attr.REQUIREMENTS}))).timed:
        slots = [slot.without_requirements() for slot in slots]
    elif not timed:
        return None
    without: dict[str, Any] = dict.fromkeys(timed)
    return replace(policy, **without), list(slots)
