"""Whether a policy and a pool leave any way for a job to displace another."""

from collections.abc import Iterable
from functools import lru_cache

from negotiator.expr import ClassAd
from negotiator.expr.evaluator import Evaluator
from negotiator.expr.nodes import Node, conjuncts
from negotiator.expr.references import find_references
from negotiator.model import attributes as attr
from negotiator.model.slots import Slot
from negotiator.policy.policy import Policy


def preemption_is_possible(policy: Policy, slots: Iterable[Slot]) -> bool:
    """`slots` are those that have an occupant, or might come to."""
    return policy.consider_preemption and (
        allows_by_priority(policy) or any(map(_ranks_jobs, slots))
    )


@lru_cache(maxsize=8)
def allows_by_priority(policy: Policy) -> bool:
    requirements = policy.preemption_requirements
    return requirements is None or not any(map(_is_never_true, conjuncts(requirements)))


def _is_never_true(clause: Node) -> bool:
    if clause.references or clause.opaque or clause.random or clause.timed:
        return False
    return not Evaluator(now=0).evaluate(clause, ClassAd())


def _ranks_jobs(slot: Slot) -> bool:
    rank = slot.ad.attributes.get(attr.RANK)
    if rank is None or not (rank.node.references or rank.node.opaque):
        return False
    return rank.node.opaque or bool(find_references(rank.node, slot.ad.attributes).external)


def might_prefer_a_job(ad: ClassAd) -> bool:
    rank, current = ad.attributes.get(attr.RANK), ad.attributes.get(attr.CURRENT_RANK)
    if rank is None or current is None:
        return False
    ours, theirs = rank.literal(), current.literal()
    return not (isinstance(ours, int | float) and isinstance(theirs, int | float)) or ours > theirs
