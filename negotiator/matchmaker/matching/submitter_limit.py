"""What a submitter may spend in one turn. Limits are real numbers, compared without tolerance."""

from dataclasses import dataclass
from math import inf

from negotiator.matchmaker.matching import preemption
from negotiator.matchmaker.matching.offers import MatchCost


@dataclass(slots=True)
class SubmitterLimit:
    """The bounds on one turn, and how much of them is used."""

    #: The submitter's share of the pie, less its usage.
    limit: float = inf
    #: The part of that which its group has room for. It bounds the matches to free slots.
    idle_cap: float = inf
    #: From `Caps.ceiling_left`.
    ceiling_left: float = inf
    #: Whether the turn goes on past the limit, to win slots whose `Rank` prefers its jobs.
    outlasts_limit: bool = False
    used: float = 0.0
    used_on_free_slots: float = 0.0

    @property
    def is_reached(self) -> bool:
        """Whether the submitter has had its share."""
        return self.used >= self.limit

    @property
    def ends_turn(self) -> bool:
        """Whether no more of the submitter's jobs are tried."""
        return self.used >= self.ceiling_left or (self.is_reached and not self.outlasts_limit)

    def copy(self) -> "SubmitterLimit":
        """Return the limit as it is now."""
        bounds = self.limit, self.idle_cap, self.ceiling_left, self.outlasts_limit
        return SubmitterLimit(*bounds, self.used, self.used_on_free_slots)

    def affords(self, cost: MatchCost) -> bool:
        """Return whether there is enough left for the first job of a request."""
        if cost.preemption is None:
            return _fits(self.used_on_free_slots, cost.weight, self.idle_cap)
        return preemption.is_exempt(cost) or _fits(self.used, cost.weight, self.limit)

    def still_affords(self, cost: MatchCost) -> bool:
        """Return whether there is enough left for a later job of a request.

        As in HTCondor, no preemption is exempt here, and any may use either bound.
        """
        if cost.preemption and _fits(self.used, cost.weight, self.limit):
            return True
        return _fits(self.used_on_free_slots, cost.weight, self.idle_cap)

    def spend(self, cost: MatchCost) -> None:
        """Count a match."""
        self.used += cost.weight
        if cost.preemption is None:
            self.used_on_free_slots += cost.weight


def _fits(spent: float, weight: float, bound: float) -> bool:
    """Return whether the weight fits. The first match of a turn may be any size."""
    return spent + weight <= bound or spent <= 0 < bound
