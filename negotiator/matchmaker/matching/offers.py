"""What goes into a search for slots, and what comes out."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from negotiator.expr import ClassAd
from negotiator.matchmaker.outcome import Eviction, Grant, Preemption
from negotiator.model.portions import Portion
from negotiator.model.slots import Slot


@dataclass(frozen=True, slots=True)
class MatchRequest:
    """A job as it is put to the slots."""

    #: The job's ad with the `Submitter...` attributes of this moment.
    ad: ClassAd
    submitter: str
    schedd: str = ""
    #: Whether the submitter has used its share, and can win slots only by their `Rank`.
    rank_only: bool = False
    has_concurrency_limits: bool = False

    @property
    def leftovers_of(self) -> str:
        """The submitter whose leftovers the job may have.

        A schedd gives none to a job that has concurrency limits.
        """
        return "" if self.has_concurrency_limits else self.submitter

    def with_ad(self, ad: ClassAd) -> "MatchRequest":
        """Return the same submitter's request for another job ad."""
        return replace(self, ad=ad)


class MatchCost(NamedTuple):
    """All that decides whether a submitter can afford an offer."""

    weight: float
    preemption: Preemption | None = None
    #: Of a claimed slot that is taken whole.
    occupant: str | None = None
    #: Of the dynamic slots that make room on a partitionable one.
    evictions: tuple[Eviction, ...] = ()

    @property
    def all_evictions(self) -> tuple[Eviction, ...]:
        """What the victims lose, in either kind of preemption."""
        if self.evictions or not (self.occupant and self.preemption):
            return self.evictions
        return (Eviction(self.occupant, self.weight, self.preemption),)


class Offer(NamedTuple):
    """A slot that would take a job, with how good it is and what it costs."""

    #: NEGOTIATOR_PRE_JOB_RANK, the job's Rank, NEGOTIATOR_POST_JOB_RANK, the kind of match and
    #: PREEMPTION_RANK. The larger tuple is the better offer.
    rank: tuple[float, float, float, int, float]
    #: The slot's place in the index. Of offers of equal rank, the lower is the better.
    position: int
    slot: Slot
    cost: MatchCost
    #: What the job would take, if the slot is one that the cycle carves.
    portion: Portion | None
    #: The dynamic slots whose resources are back in `slot`.
    victims: tuple[Slot, ...] = ()

    def as_grant(self) -> Grant:
        """Return what the job is given if it takes the offer."""
        slot, cost = self.slot, self.cost
        if cost.preemption is None:
            return Grant(slot, cost.weight, self.portion)
        lost = self.victims or (slot,), cost.all_evictions
        return Grant(slot, cost.weight, self.portion, cost.preemption, 0, *lost)
