"""What, in a pool and its policy, may refuse a job at one time of day and take it at another."""

from collections.abc import Sequence
from dataclasses import replace

from negotiator.expr.nodes import Node
from negotiator.model.columns import Columns
from negotiator.model.references import MyAd, ReferenceFinder, References
from negotiator.model.slots import Slot
from negotiator.policy.policy import Policy


def around_the_clock(policy: Policy, slots: Sequence[Slot]) -> tuple[Policy, list[Slot]] | None:
    """Return both without the conditions that read the clock, or None if they have none."""
    finder = ReferenceFinder(Columns(slot.ad for slot in slots))

    def untimed(constraint: Node | None) -> Node | None:
        return None if constraint and finder.find(constraint, MyAd.SLOT).timed else constraint

    constraints = (
        policy.slot_constraint,
        policy.poolsize_constraint,
        policy.submitter_constraint,
        policy.job_constraint,
    )
    on_slots, on_size, on_submitters, on_jobs = kept = tuple(map(untimed, constraints))
    if finder.follow(References(frozenset({"requirements"}))).timed:
        slots = [replace(slot, ad=slot.ad.overlay({"Requirements": True})) for slot in slots]
    elif kept == constraints:
        return None
    lenient = replace(
        policy,
        slot_constraint=on_slots,
        poolsize_constraint=on_size,
        submitter_constraint=on_submitters,
        job_constraint=on_jobs,
    )
    return lenient, list(slots)
