"""The one rule that says whether a slot will take a job, at what cost, and how good it is.

Whether the submitter can afford that cost is not asked here.
"""

from array import array
from collections.abc import Callable, Mapping
from math import inf, isnan

from negotiator.accountant.weights import SlotWeights
from negotiator.expr import ClassAd
from negotiator.expr.attribute import Attribute
from negotiator.expr.evaluator import Evaluator
from negotiator.expr.nodes import Node
from negotiator.expr.values import as_number, is_true
from negotiator.matchmaker.matching import partitionable, preemption
from negotiator.matchmaker.matching.offers import MatchCost, MatchRequest, Offer
from negotiator.matchmaker.matching.partitionable import Partitioning, partitioning_of
from negotiator.matchmaker.outcome import Preemption
from negotiator.model import attributes as attr
from negotiator.model.literals import literals
from negotiator.model.portions import Portion, remainder
from negotiator.model.slots import Slot
from negotiator.policy.policy import Policy


class Matcher:
    """Matches one job with one slot. The slot index gives the same answers for many at once."""

    def __init__(
        self,
        policy: Policy,
        evaluator: Evaluator,
        occupant_attributes: Callable[[str], Mapping[str, Attribute]],
        partitioning: Partitioning | None = None,
    ) -> None:
        self.policy = policy
        self.evaluator = evaluator
        self.weights = SlotWeights(policy, evaluator)
        #: Gives the `Remote...` attributes that an occupant's slots have now, by lower-case name.
        self.occupant_attributes = occupant_attributes
        self.partitioning = partitioning or partitioning_of(policy)
        #: Whether a portion costs what it weighs, whatever is left of its slot.
        self.weighs_portions = self.partitioning.weighs_portions or policy.dominant_weights

    def match(
        self, position: int, slot: Slot, request: MatchRequest, taken: Offer | None = None
    ) -> Offer | None:
        """Return the slot's offer to the job, or None if either refuses the other.

        If the slot is what the request's last job has left, `taken` is the offer that it took.
        """
        occupant = preemption.occupant_of(slot, self.policy)
        if not _is_open_to(slot, request) or (request.rank_only and occupant is None):
            return None
        ad = slot.ad
        if occupant is not None:
            ad = ClassAd.wrap({**ad.attributes, **self.occupant_attributes(occupant)})

        portion, took = None, taken.portion if taken else None
        if self.partitioning.carves(slot):
            portion = took if took and took.steady else self.portion(slot, request.ad)
            if portion is None or (portion is took and not partitionable.has_room(slot, took)):
                return None
        if not self._accept_each_other(ad, partitionable.as_seen_by(slot, request.ad, portion)):
            return None

        reason = None
        if occupant is not None:
            reason = preemption.reason_for(ad, occupant, request, self.policy, self.evaluator)
            if reason is None:
                return None
        is_repeat = portion is not None and portion is took and not portion.devices
        if taken and is_repeat and self.weighs_portions:
            cost = taken.cost
        else:
            cost = MatchCost(self.weight(slot, portion), reason, occupant)
        return Offer(self._rank(ad, request.ad, reason), position, slot, cost, portion)

    def portion(self, slot: Slot, job: ClassAd) -> Portion | None:
        """Return what the job would take of a slot that is carved, or None if it does not fit."""
        amounts = partitionable.amounts(slot, job, self.evaluator)
        if amounts is None:
            return None
        if not self.partitioning.assigns_devices(slot):
            return Portion(amounts)
        devices = partitionable.devices(slot, job, amounts, self.evaluator)
        return None if devices is None else Portion(amounts, devices)

    def weight(self, slot: Slot, portion: Portion | None) -> float:
        """Return what a job is charged for the slot, or for this portion of it."""
        if portion is None:
            return self.weights.weigh(slot.ad)
        if self.weighs_portions:
            # It is what the next recount will find the job holding.
            return self.weights.weigh(ClassAd.wrap(slot.ad.attributes | literals(portion.amounts)))
        # HTCondor charges the drop in the slot's weight, and does so even with weights off.
        left = remainder(slot, portion)
        return self.weights.slot_weight(slot.ad) - self.weights.slot_weight(left.ad)

    def _accept_each_other(self, slot: ClassAd, job: ClassAd) -> bool:
        lookup, name = self.evaluator.lookup, attr.REQUIREMENTS
        return is_true(lookup(name, job, slot)) and is_true(lookup(name, slot, job))

    def _rank(
        self, slot: ClassAd, job: ClassAd, reason: Preemption | None
    ) -> tuple[float, float, float, int, float]:
        job_rank = as_number(self.evaluator.lookup(attr.RANK, job, slot))
        return (
            self._pool_rank(self.policy.pre_job_rank, slot, job),
            0.0 if job_rank is None or isnan(job_rank) else job_rank,
            self._pool_rank(self.policy.post_job_rank, slot, job),
            preemption.KIND_RANK[reason],
            self._pool_rank(self.policy.preemption_rank if reason else None, slot, job),
        )

    def _pool_rank(self, expression: Node | None, slot: ClassAd, job: ClassAd) -> float:
        """Return one of the policy's ranks, in HTCondor's 32 bits, which makes more ties."""
        if expression is None:
            return -inf
        rank = as_number(self.evaluator.evaluate(expression, slot, job))
        return -inf if rank is None or isnan(rank) else array("f", (rank,))[0]


def _is_open_to(slot: Slot, request: MatchRequest) -> bool:
    """Return whether the slot is not kept for another schedd or submitter."""
    own_schedd = slot.only_schedd in (None, request.schedd)
    return own_schedd and slot.only_submitter in (None, request.leftovers_of)
