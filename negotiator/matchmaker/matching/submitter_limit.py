"""What a submitter may spend in one turn. Limits are real numbers, compared without tolerance."""

from dataclasses import dataclass
from math import inf

from negotiator.matchmaker.matching import preemption
from negotiator.matchmaker.matching.offers import MatchCost


@dataclass(slots=True, eq=False)
class SubmitterLimit:
    """The bounds on one turn, and how much of them is used."""

    #: The submitter's share of the pie, less its usage.
    limit: float = inf
    #: The part of that which its group has room for. It bounds the matches to free slots.
    idle_cap: float = inf
    #: Whether the turn goes on past the limit, to win slots whose `Rank` prefers its jobs.
    outlasts_limit: bool = False
    may_preempt: bool = True
    used: float = 0.0
    used_on_free_slots: float = 0.0

    @property
    def is_reached(self) -> bool:
        """Whether the submitter has had its share."""
        return self.used >= self.limit

    @property
    def ends_turn(self) -> bool:
        """Whether no more of the submitter's jobs are tried."""
        return self.is_reached and not self.outlasts_limit

    def copy(self) -> "SubmitterLimit":
        """Return the limit as it is now."""
        bounds = self.limit, self.idle_cap, self.outlasts_limit, self.may_preempt
        return SubmitterLimit(*bounds, self.used, self.used_on_free_slots)

    def affords(self, cost: MatchCost, is_first: bool = True) -> bool:
        """Return whether there is enough left for the first job of a request, or a later one."""
        from_room = _fits(self.used_on_free_slots, cost.weight, self.idle_cap)
        if cost.preemption is None:
            return from_room
        from_share = _fits(self.used, cost.weight, self.limit)
        return preemption.is_paid_for(cost, from_share, from_room, is_first)

    def spend(self, cost: MatchCost) -> None:
        """Count a match."""
        self.used += cost.weight
        if cost.preemption is None:
            self.used_on_free_slots += cost.weight


def _fits(spent: float, weight: float, bound: float) -> bool:
    """Return whether the weight fits. The first match of a turn may be any size."""
    return spent + weight <= bound or spent <= 0 < bound
