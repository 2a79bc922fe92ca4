"""What the cycle asks of the slots on offer.

A market answers exactly as if it put each request to `Matcher.offer` for every slot. It knows
nothing of
shares or quotas, which reach it only as a test of an offer's terms.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Protocol

from negotiator.matchmaker.matching.matcher import MatchCost, Matcher, MatchRequest, Offer
from negotiator.model.slots import Slot


class Candidates(Protocol):
    """The offers that a request drew, as they stood at the moment of the search."""

    def terms(self) -> Collection[MatchCost]:
        """Return the distinct terms among all the offers, those already yielded included."""

    def best_first(self, admit: Callable[[MatchCost], bool]) -> Iterator[Offer]:
        """Yield the offers whose terms `admit` accepts at the moment that their turn comes.

        MatchCost that `admit` has refused once stay refused, so other offers with the same terms
        may be
        passed over unasked. By the end, `admit` has been asked about just those in `terms()`.
        While the iterator is in use, only slots that it has yielded are replaced.
        """


class Market(Protocol):
    def search(self, request: MatchRequest) -> Candidates: ...

    def replace(self, row: int, slot: Slot | None) -> None:
        """Take a slot off the market, or put what is left of a carved one in its place."""


OpenMarket = Callable[[Sequence[Slot], Matcher], Market]
