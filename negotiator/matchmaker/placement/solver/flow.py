"""Maximum flow from a few claimants to many bins, which keeps to each claimant's preferences.

Each claimant first takes what is free, best bin first. One that is still short then follows a
shortest chain of claimants, of which each can take from the next and the last can reach a bin that
is not full. When there is no such chain, the claimants that were reached hold all that they can
get between them, which proves that their needs cannot be met (Hall's theorem).
"""

from collections.abc import Hashable, Mapping, Sequence
from itertools import pairwise
from typing import Generic, TypeVar

Bin = TypeVar("Bin", bound=Hashable)


class Flow(Generic[Bin]):
    """The claimants' needs, the bins' sizes, and what each claimant holds so far."""

    def __init__(
        self,
        needs: Sequence[float],
        limits: Sequence[Mapping[Bin, float]],
        sizes: Mapping[Bin, float],
    ) -> None:
        """`limits[i]` has the most that claimant `i` may take of each bin, best bin first."""
        self._needs = needs
        self._limits = limits
        self._free = dict(sizes)
        self._holders: dict[Bin, set[int]] = {}
        #: What each claimant has, by bin.
        self.held: list[dict[Bin, float]] = [{} for _ in needs]

    def fill(self) -> list[int]:
        """Meet every need and return nothing, or return claimants whose needs cannot all be met."""
        for claimant, need in enumerate(self._needs):
            while need > 0:
                came_from, last = self._explore(claimant)
                if last is None:
                    return sorted(came_from)
                chain = [last]
                while chain[-1] != claimant:
                    chain.append(came_from[chain[-1]])
                need -= self._shift([None, *chain], need)
        return []

    def _explore(self, start: int) -> tuple[dict[int, int], int | None]:
        """Return how each claimant was reached, and the first that can take something free."""
        came_from, queue = {start: start}, [start]
        for claimant in queue:
            held = self.held[claimant]
            open_bins = [
                each for each, most in self._limits[claimant].items() if most > held.get(each, 0)
            ]
            if any(self._free[each] > 0 for each in open_bins):
                return came_from, claimant
            holders = set[int]().union(*(self._holders.get(each, ()) for each in open_bins))
            for holder in sorted(holders - came_from.keys()):
                came_from[holder] = claimant
                queue.append(holder)
        return came_from, None

    def _shift(self, chain: Sequence[int | None], need: float) -> float:
        """Pass as much as possible along the chain, whose first entry stands for what is free."""
        links = [(giver, taker) for giver, taker in pairwise(chain) if taker is not None]
        amount = min(need, *(sum(self._movable(*link).values()) for link in links))
        for giver, taker in links:
            left = amount
            for where, movable in self._movable(giver, taker).items():
                self._move(where, giver, taker, min(left, movable))
                left -= movable
                if left <= 0:
                    break
        return amount

    def _movable(self, giver: int | None, taker: int) -> dict[Bin, float]:
        """Return, by bin, how much the taker could get from the giver, or with None for free."""
        stock = self._free if giver is None else self.held[giver]
        held = self.held[taker]
        return {
            where: amount
            for where, most in self._limits[taker].items()
            if (amount := min(stock.get(where, 0), most - held.get(where, 0))) > 0
        }

    def _move(self, where: Bin, giver: int | None, taker: int, amount: float) -> None:
        self.held[taker][where] = self.held[taker].get(where, 0) + amount
        self._holders.setdefault(where, set()).add(taker)
        if giver is None:
            self._free[where] -= amount
        elif self.held[giver][where] > amount:
            self.held[giver][where] -= amount
        else:
            del self.held[giver][where]
            self._holders[where].remove(giver)
