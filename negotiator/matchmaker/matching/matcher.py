"""The one rule that says whether a slot will take a job, on what terms, and how good it is.

Whether the submitter can afford those terms is not asked here: that is the cycle's business.
"""

from array import array
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from math import inf, isnan
from typing import NamedTuple

from negotiator.accountant.weights import SlotWeights
from negotiator.expr import ClassAd
from negotiator.expr.attribute import Attribute
from negotiator.expr.evaluator import Evaluator
from negotiator.expr.nodes import Node
from negotiator.expr.parser import parse
from negotiator.expr.values import as_number, is_true
from negotiator.matchmaker.matching import partitionable as carving
from negotiator.matchmaker.outcome import Grant, Preemption
from negotiator.model import attributes as attr
from negotiator.model.literals import literals
from negotiator.model.portions import Portion, remainder
from negotiator.model.slots import Slot
from negotiator.policy.policy import Policy

#: The fourth ranking key.
KIND_RANK = {None: 2, Preemption.RANK: 1, Preemption.PRIORITY: 0}


@dataclass(frozen=True, slots=True)
class MatchRequest:
    """A request as it goes to the slots."""

    #: The job's ad with the `Submitter...` attributes of this moment.
    ad: ClassAd
    submitter: str
    schedd: str = ""
    #: Whether the submitter has used its share, and can win slots only by their `Rank`.
    rank_only: bool = False
    #: Whether the job has concurrency limits. A schedd gives such a job no leftovers of a slot.
    has_tokens: bool = False

    @property
    def heir(self) -> str:
        """The submitter whose leftovers the job may have."""
        return "" if self.has_tokens else self.submitter


class MatchCost(NamedTuple):
    """All that decides whether a submitter can afford an offer."""

    cost: float
    preemption: Preemption | None = None
    occupant: str | None = None


class Offer(NamedTuple):
    #: NEGOTIATOR_PRE_JOB_RANK, the job's Rank, NEGOTIATOR_POST_JOB_RANK, the kind of match and
    #: PREEMPTION_RANK. The larger tuple is the better offer, and of equal ones the lower row.
    rank: tuple[float, float, float, int, float]
    #: The slot's position in the market.
    row: int
    slot: Slot
    terms: MatchCost
    #: What the job would take, if the slot is one that the cycle carves.
    portion: Portion | None

    def as_grant(self) -> Grant:
        return Grant(self.slot, self.terms.cost, self.portion, self.terms.preemption)


class Matcher:
    def __init__(
        self,
        policy: Policy,
        evaluator: Evaluator,
        occupant_attributes: Callable[[str], Mapping[str, Attribute]],
    ) -> None:
        self.policy = policy
        self.evaluator = evaluator
        self.weights = SlotWeights(policy, evaluator)
        #: Gives the `Remote...` attributes that an occupant's slots have now, by lower-case name.
        self.occupant_attributes = occupant_attributes
        #: Both have the slot as MY, and hold only if they are the boolean true.
        self.prefers_job = parse("MY.Rank > MY.CurrentRank")
        self.tolerates_job = parse("MY.Rank >= MY.CurrentRank")

    def offer(
        self, row: int, slot: Slot, request: MatchRequest, took: Portion | None = None
    ) -> Offer | None:
        """If the slot is what the request's last job has left, that job `took` a portion of it."""
        occupant = self.occupant(slot)
        if not is_open_to(slot, request) or (request.rank_only and occupant is None):
            return None
        ad = slot.ad
        if occupant is not None:
            ad = ClassAd.wrap({**ad.attributes, **self.occupant_attributes(occupant)})

        portion = None
        if self.carves(slot):
            portion = took if took and took.steady else self.portion(slot, request.ad)
            if portion is None or (portion is took and not carving.has_room(slot, took)):
                return None
        if not self._accept_each_other(ad, carving.as_seen_by(slot, request.ad, portion)):
            return None

        preemption = None
        if occupant is not None:
            preemption = self._ground(ad, occupant, request)
            if preemption is None:
                return None
        terms = MatchCost(self.cost(slot, portion), preemption, occupant)
        return Offer(self._rank(ad, request.ad, preemption), row, slot, terms, portion)

    def occupant(self, slot: Slot) -> str | None:
        return slot.occupant if self.policy.consider_preemption else None

    def carves(self, slot: Slot) -> bool:
        """Whether a job takes only a portion of the slot, and the rest is offered again."""
        return slot.consumption_policy or (slot.partitionable and self.policy.rules.carve_slots)

    def assigns_devices(self, slot: Slot) -> bool:
        """HTCondor leaves the choice to the startd, which our own hosts do not have."""
        return self.policy.rules.carve_slots or attr.ASSIGNS_DEVICES in slot.ad.attributes

    def portion(self, slot: Slot, job: ClassAd) -> Portion | None:
        """Return what the job would take of a slot that is carved, or None if it does not fit."""
        amounts = carving.amounts(slot, job, self.evaluator)
        if amounts is None:
            return None
        if not self.assigns_devices(slot):
            return Portion(amounts)
        devices = carving.devices(slot, job, amounts, self.evaluator)
        return None if devices is None else Portion(amounts, devices)

    def cost(self, slot: Slot, portion: Portion | None) -> float:
        if portion is None:
            return self.weights.weigh(slot.ad)
        if self.policy.rules.carve_slots or self.policy.dominant_weights:
            # It is what the next recount will find the job holding.
            return self.weights.weigh(ClassAd.wrap(slot.ad.attributes | literals(portion.amounts)))
        # HTCondor charges the drop in the slot's weight, and does so even with weights off.
        left = remainder(slot, portion)
        return self.weights.slot_weight(slot.ad) - self.weights.slot_weight(left.ad)

    def _accept_each_other(self, slot: ClassAd, job: ClassAd) -> bool:
        lookup = self.evaluator.lookup
        return is_true(lookup("requirements", job, slot)) and is_true(
            lookup("requirements", slot, job)
        )

    def _ground(self, slot: ClassAd, occupant: str, request: MatchRequest) -> Preemption | None:
        """Priorities are not compared here, as in HTCondor: PREEMPTION_REQUIREMENTS must do it."""

        def holds(condition: Node | None) -> bool:
            return condition is None or self.evaluator.evaluate(condition, slot, request.ad) is True

        if holds(self.prefers_job):
            return Preemption.RANK
        if request.rank_only or occupant == request.submitter:
            return None
        allowed = holds(self.policy.preemption_requirements) and holds(self.tolerates_job)
        return Preemption.PRIORITY if allowed else None

    def _rank(
        self, slot: ClassAd, job: ClassAd, preemption: Preemption | None
    ) -> tuple[float, float, float, int, float]:
        job_rank = as_number(self.evaluator.lookup(attr.RANK, job, slot))
        return (
            self._pool_rank(self.policy.pre_job_rank, slot, job),
            0.0 if job_rank is None or isnan(job_rank) else job_rank,
            self._pool_rank(self.policy.post_job_rank, slot, job),
            KIND_RANK[preemption],
            self._pool_rank(self.policy.preemption_rank if preemption else None, slot, job),
        )

    def _pool_rank(self, expression: Node | None, slot: ClassAd, job: ClassAd) -> float:
        """HTCondor rounds these keys to 32 bits, which makes ties for the next key to break."""
        if expression is None:
            return -inf
        rank = as_number(self.evaluator.evaluate(expression, slot, job))
        return -inf if rank is None or isnan(rank) else array("f", (rank,))[0]


def is_open_to(slot: Slot, request: MatchRequest) -> bool:
    return slot.only_schedd in (None, request.schedd) and slot.only_submitter in (
        None,
        request.heir,
    )
