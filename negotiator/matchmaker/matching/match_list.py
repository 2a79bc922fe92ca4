"""The offers for one request, in the order in which its jobs take them.

The index is searched once. A slot that a job has carved is matched again and put back among the
others, so the next job may take more of it.
"""

from bisect import insort
from collections import deque
from collections.abc import Callable, Iterator
from operator import neg

from negotiator.matchmaker.matching.offers import MatchCost, Offer


class MatchList:
    """Keeps the offers in order of rank."""

    def __init__(self, offers: Iterator[Offer], admit: Callable[[MatchCost], bool]) -> None:
        self._admit = admit
        self._untouched = offers
        self._best_untouched: Offer | None = None
        self._carved: deque[Offer] = deque()

    def pop(self) -> Offer | None:
        """Remove and return the first offer whose cost is admitted now."""
        while offer := self.peek():
            if offer is self._best_untouched:
                self._best_untouched = None
            else:
                self._carved.popleft()
            if self._admit(offer.cost):
                return offer
        return None

    def peek(self) -> Offer | None:
        """Return the first offer, and leave it on the list."""
        untouched = self._peek_untouched()
        if self._carved and (untouched is None or self._goes_first(self._carved[0], untouched)):
            return self._carved[0]
        return untouched

    def put_back(self, offer: Offer) -> None:
        """Add the offer of what is left of a carved slot."""
        insort(self._carved, offer, key=_sort_key)

    def _goes_first(self, carved: Offer, untouched: Offer) -> bool:
        return _sort_key(carved) < _sort_key(untouched)

    def _peek_untouched(self) -> Offer | None:
        if self._best_untouched is None:
            self._best_untouched = next(self._untouched, None)
        return self._best_untouched


class HTCondorMatchList(MatchList):
    """HTCondor's list, which moves a carved slot back for as long as it is *better* than the next.

    Under the default best-fit rank a carved slot is the best, so it goes to the end, and a
    request's jobs spread over the slots instead of filling one.
    """

    _stays_first: Offer | None = None

    def put_back(self, offer: Offer) -> None:
        """Add the offer before the first that is at least as good."""
        untouched = self._peek_untouched()
        if untouched is not None and offer.rank <= untouched.rank:
            self._stays_first = offer
            self._carved.appendleft(offer)
            return
        passed = (index for index, other in enumerate(self._carved) if offer.rank <= other.rank)
        self._carved.insert(next(passed, len(self._carved)), offer)

    def _goes_first(self, carved: Offer, untouched: Offer) -> bool:
        return carved is self._stays_first


def _sort_key(offer: Offer) -> tuple[float, ...]:
    return (*map(neg, offer.rank), offer.position)
