"""The market of a small pool that has cycle after cycle: offers are looked up, not worked out.

Its hosts go through the same few states, and its jobs ask for the same few things. `SlotClasses`
sorts
both into kinds by all that `Matcher.offer` can read of a free slot and a job, so the matcher's
answer
for one pair holds for every pair of those kinds, and in later cycles too unless it read the clock.
A search that this cannot serve, or that meets too many new kinds, goes to another market.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from itertools import compress, count
from typing import NamedTuple

from negotiator.matchmaker.cache import SPARE_ANSWERS, Cache
from negotiator.matchmaker.index.classes import UNIQUE, SlotClasses
from negotiator.matchmaker.market import Candidates, Market
from negotiator.matchmaker.matching.matcher import MatchCost, Matcher, MatchRequest, Offer
from negotiator.model import attributes as attr
from negotiator.model.slots import Slot
from negotiator.policy.policy import Policy

#: A search looks at every row, so with more than this the columns are quicker.
MOST_ROWS = 1024
#: And so they are when more kinds of slot than this are new to a kind of job.
MOST_NEW_KINDS = 12
_REMEMBERED_OFFERS = 20_000

#: What the matcher reads by name, and what it puts before the name of each resource.
_READ = ("requirements", "rank", "slotweight", attr.ASSIGNS_DEVICES)
_PREFIXES = ("", "request", "require", "consumption", "available")
#: The kind of a row that is off the market.
_GONE = -1


class _Catalogue:
    """What is kept between cycles."""

    def __init__(self, policy: Policy) -> None:
        expressions = policy.pre_job_rank, policy.post_job_rank, policy.slot_weight
        self.likeness = SlotClasses(_READ, expressions)
        self._resources: set[tuple[str, ...]] = set()
        self._slot_kinds: dict[Slot, int] = {}
        #: How many names those kinds go by.
        self._names = 0
        #: By the kind of a job, and then that of a slot.
        self._offers: defaultdict[int, dict[int, Offer | None]] = defaultdict(dict)
        self._judged = 0

    def slot_kinds(self, slots: Sequence[Slot]) -> list[int]:
        """They hold for as long as `likeness` watches no more names."""
        known = self._slot_kinds
        while True:
            if self._names < len(self.likeness.names) or len(known) > len(slots) + SPARE_ANSWERS:
                known.clear()
                self._names = len(self.likeness.names)
            kinds = [known.get(slot) or self._learn(slot) for slot in slots]
            if self._names == len(self.likeness.names):
                return kinds

    def look_up(
        self, matcher: Matcher, request: MatchRequest, job: int, samples: Mapping[int, Slot]
    ) -> dict[int, Offer] | None:
        """Return the offer of each kind of slot that makes one, or None if too many are new.

        Even then it learns of one, so that in time it knows the kinds that recur.
        """
        if self._judged + len(self._offers) > _REMEMBERED_OFFERS:
            self._offers.clear()
            self._judged = 0
        known, offers = self._offers[job], {}
        new = [kind for kind in samples if kind not in known]
        for kind in new:
            volatile_reads = matcher.evaluator.volatile_reads
            offers[kind] = matcher.offer(0, samples[kind], request)
            self._judged += 1
            if matcher.evaluator.volatile_reads == volatile_reads:
                known[kind] = offers[kind]
            if len(new) > MOST_NEW_KINDS:
                return None
        return {kind: offer for kind in samples if (offer := known.get(kind) or offers.get(kind))}

    def _learn(self, slot: Slot) -> int:
        if (slot.occupant, slot.only_schedd, slot.only_submitter) != (None, None, None):
            return UNIQUE
        if (resources := slot.resources) not in self._resources:
            if not self.likeness.watch(p + name.lower() for name in resources for p in _PREFIXES):
                return UNIQUE
            self._resources.add(resources)
        facts = resources, slot.partitionable, slot.consumption_policy
        kind = self._slot_kinds[slot] = self.likeness.kind(slot.ad, facts)
        return kind


class _Shelf(NamedTuple):
    """The rows as they stand between two changes."""

    slots: Sequence[Slot]
    kinds: Sequence[int]
    #: A slot of each kind that is on the market.
    samples: Mapping[int, Slot]
    #: How many names the kinds go by.
    names: int


class _Listed(NamedTuple):
    """The offers of some kinds of slot, and the rows as they stood at the search."""

    offers: Mapping[int, Offer]
    shelf: _Shelf

    def terms(self) -> Collection[MatchCost]:
        return {offer.terms for offer in self.offers.values()}

    def best_first(self, admit: Callable[[MatchCost], bool]) -> Iterator[Offer]:
        offers, (slots, kinds, _, _) = self
        refused: set[MatchCost] = set()
        for rank in sorted({offer.rank for offer in offers.values()}, reverse=True):
            tied = {kind: offer for kind, offer in offers.items() if offer.rank == rank}
            for row in compress(count(), map(tied.__contains__, kinds)):
                _, _, _, terms, portion = tied[kinds[row]]
                if terms not in refused and admit(terms):
                    yield Offer(rank, row, slots[row], terms, portion)
                else:
                    refused.add(terms)
                    del tied[kinds[row]]


class CatalogueMarket:
    """Answers as if every request were put to `Matcher.offer` for every slot."""

    def __init__(
        self, slots: Sequence[Slot], matcher: Matcher, cache: Cache, other: Market
    ) -> None:
        """`other` is a market of the same slots."""
        self._slots = list(slots)
        self._withdrawn: set[int] = set()
        self._matcher = matcher
        self._catalogue = cache.part(
            "catalogue", matcher.policy, lambda: _Catalogue(matcher.policy)
        )
        self._other = other
        #: What `other` has yet to hear of.
        self._replaced: dict[int, Slot | None] = {}
        self._shelf: _Shelf | None = None

    def search(self, request: MatchRequest) -> Candidates:
        likeness, shelf = self._catalogue.likeness, self._shelf or self._restock()
        job = likeness.kind(request.ad)
        while shelf.names < len(likeness.names):
            shelf, job = self._restock(), likeness.kind(request.ad)
        if job != UNIQUE and UNIQUE not in shelf.samples:
            if request.rank_only:
                return _Listed({}, shelf)
            offers = self._catalogue.look_up(self._matcher, request, job, shelf.samples)
            if offers is not None:
                return _Listed(offers, shelf)
        while self._replaced:
            self._other.replace(*self._replaced.popitem())
        return self._other.search(request)

    def replace(self, row: int, slot: Slot | None) -> None:
        self._replaced[row], self._shelf = slot, None
        if slot is None:
            self._withdrawn.add(row)
        else:
            self._slots[row] = slot

    def _restock(self) -> _Shelf:
        slots, kinds = self._slots.copy(), self._catalogue.slot_kinds(self._slots)
        for row in self._withdrawn:
            kinds[row] = _GONE
        samples = dict(zip(kinds, slots, strict=True))
        samples.pop(_GONE, None)
        self._shelf = _Shelf(slots, kinds, samples, len(self._catalogue.likeness.names))
        return self._shelf
