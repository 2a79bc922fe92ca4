"""What a submitter may spend in one turn. Limits are real numbers, compared without tolerance."""

from dataclasses import dataclass
from math import inf

from negotiator.matchmaker.matching.matcher import MatchCost
from negotiator.matchmaker.outcome import Preemption


@dataclass(slots=True)
class SubmitterLimit:
    #: The submitter's share of the pie, less its usage.
    limit: float = inf
    #: The part of that which its group has room for. It bounds the matches to free slots.
    idle_cap: float = inf
    #: The ceiling, less the usage.
    headroom: float = inf
    #: Whether the turn goes on past the limit, to win slots whose `Rank` prefers its jobs.
    outlasts_limit: bool = False
    used: float = 0.0
    used_on_free_slots: float = 0.0

    @property
    def at_limit(self) -> bool:
        return self.used >= self.limit

    @property
    def is_spent(self) -> bool:
        return self.used >= self.headroom or (self.at_limit and not self.outlasts_limit)

    def copy(self) -> "SubmitterLimit":
        spent = self.used, self.used_on_free_slots
        return SubmitterLimit(self.limit, self.idle_cap, self.headroom, self.outlasts_limit, *spent)

    def affords(self, terms: MatchCost) -> bool:
        if terms.preemption is None:
            return _fits(self.used_on_free_slots, terms.cost, self.idle_cap)
        return terms.preemption is Preemption.RANK or _fits(self.used, terms.cost, self.limit)

    def still_affords(self, terms: MatchCost) -> bool:
        """HTCondor's test for the later jobs of a request.

        It forgets that rank preemption is exempt, and lets any preemption use either bound.
        """
        if terms.preemption and _fits(self.used, terms.cost, self.limit):
            return True
        return _fits(self.used_on_free_slots, terms.cost, self.idle_cap)

    def spend(self, terms: MatchCost) -> None:
        self.used += terms.cost
        if terms.preemption is None:
            self.used_on_free_slots += terms.cost


def _fits(spent: float, cost: float, bound: float) -> bool:
    """The first match of a turn may be any size. Nothing else rounds up."""
    return spent + cost <= bound or spent <= 0 < bound
