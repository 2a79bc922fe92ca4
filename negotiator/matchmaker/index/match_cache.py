"""Offers that are looked up, not worked out, in a small pool that has cycle after cycle.

Its hosts go through the same few states, and its jobs ask for the same few things. Both are sorted
into classes by all that `Matcher.match` can read of a free slot and a job. So its answer for one
pair holds for every pair of those classes, and in later cycles too unless it read the clock.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from itertools import compress, count
from typing import NamedTuple

from negotiator.matchmaker.cache import SPARE_ANSWERS
from negotiator.matchmaker.index.classes import UNIQUE, SlotClasses
from negotiator.matchmaker.matching.matcher import Matcher
from negotiator.matchmaker.matching.offers import MatchCost, MatchRequest, Offer
from negotiator.model import attributes as attr
from negotiator.model.attributes import Use
from negotiator.model.slots import Slot
from negotiator.policy.policy import Evaluated, Policy

#: A search looks at every slot, so with more than this the tables are quicker.
MOST_SLOTS = 1024
#: And so they are with more classes of slot than this, or with more that are new to a class of job.
MOST_CLASSES, MOST_NEW_CLASSES = 256, 12
_REMEMBERED_OFFERS = 20_000
#: The class at a position whose slot has been removed.
_GONE = -1


class _Classified(NamedTuple):
    """The slots and their classes by position, as they stand between two changes."""

    slots: Sequence[Slot | None]
    classes: Sequence[int]
    #: A slot of each class.
    samples: Mapping[int, Slot | None]
    #: How many names the classes go by.
    names: int


class CachedCandidates(NamedTuple):
    """The offer of each class that makes one, and the slots as they stood at the search."""

    offers: Mapping[int, Offer]
    classified: _Classified

    def costs(self) -> Collection[MatchCost]:
        """Return the distinct costs among the offers."""
        return {offer.cost for offer in self.offers.values()}

    def positions(self) -> Collection[int]:
        """Return the position of every offer."""
        return list(compress(count(), map(self.offers.__contains__, self.classified.classes)))

    def in_any_order(self) -> Iterator[Offer]:
        """Yield every offer."""
        return self.best_first(lambda _: True)

    def best_first(self, admit: Callable[[MatchCost], bool]) -> Iterator[Offer]:
        """Yield the admitted offers by rank, and of equal rank by position."""
        offers, (slots, classes, _, _) = self
        refused: set[MatchCost] = set()
        for rank in sorted({offer.rank for offer in offers.values()}, reverse=True):
            tied = {number: offer for number, offer in offers.items() if offer.rank == rank}
            for position in compress(count(), map(tied.__contains__, classes)):
                _, _, _, cost, portion, _ = tied[classes[position]]
                if cost not in refused and admit(cost) and (slot := slots[position]):
                    yield Offer(rank, position, slot, cost, portion)
                else:
                    refused.add(cost)
                    del tied[classes[position]]


class MatchCache:
    """The matcher's answers by class of job and class of slot."""

    def __init__(self, policy: Policy) -> None:
        expressions = [*policy.expressions(Evaluated.IN_MATCH), policy.slot_weight]
        self.classes = SlotClasses(attr.names(Use.MATCH), expressions)
        self._class_of: dict[Slot | None, int] = {}
        #: How many names those classes go by.
        self._names = 0
        self._classified: _Classified | None = None
        #: By the class of a job, and then that of a slot.
        self._offers: defaultdict[int, dict[int, Offer | None]] = defaultdict(dict)
        self._remembered = 0

    def note_change(self) -> None:
        """Note that the slots, or their order, are not what they were at the last search."""
        self._classified = None

    def search(
        self,
        request: MatchRequest,
        slots: Mapping[str, Slot],
        order: Sequence[str],
        matcher: Matcher,
    ) -> CachedCandidates | None:
        """Return the offers of the slots, or None if the tables must be asked."""
        classified = self._classified or self._classify(list(map(slots.get, order)))
        if len(classified.samples) > MOST_CLASSES:
            return None
        job = self.classes.of_ad(request.ad)
        while classified.names < len(self.classes.names):
            classified, job = self._classify(classified.slots), self.classes.of_ad(request.ad)
        if job == UNIQUE or UNIQUE in classified.samples:
            return None
        offers = {} if request.rank_only else self._look_up(request, job, classified, matcher)
        return None if offers is None else CachedCandidates(offers, classified)

    def _look_up(
        self, request: MatchRequest, job: int, classified: _Classified, matcher: Matcher
    ) -> dict[int, Offer] | None:
        """Return the offer of each class of slot that makes one, or None if too many are new.

        Even then it learns of one, so that in time it knows the classes that recur.
        """
        if self._remembered + len(self._offers) > _REMEMBERED_OFFERS:
            self._offers.clear()
            self._remembered = 0
        known, offers, samples = self._offers[job], {}, classified.samples
        new = [(n, slot) for n, slot in samples.items() if n not in known and slot]
        for number, slot in new:
            volatile_reads = matcher.evaluator.volatile_reads
            offers[number] = matcher.match(0, slot, request)
            self._remembered += 1
            if matcher.evaluator.volatile_reads == volatile_reads:
                known[number] = offers[number]
            if len(new) > MOST_NEW_CLASSES:
                return None
        return {n: offer for n in samples if (offer := known.get(n) or offers.get(n))}

    def _classify(self, slots: Sequence[Slot | None]) -> _Classified:
        known, names = self._class_of, self.classes.names
        while True:
            if self._names < len(names) or len(known) > len(slots) + SPARE_ANSWERS:
                known.clear()
                self._names = len(names)
            classes = [known.get(slot) or self._learn(slot) for slot in slots]
            if self._names == len(names):
                break
        samples = dict(zip(classes, slots, strict=True))
        self._classified = _Classified(slots, classes, samples, self._names)
        return self._classified

    def _learn(self, slot: Slot | None) -> int:
        number = self._class_of[slot] = self.classes.of_slot(slot) if slot else _GONE
        return number
