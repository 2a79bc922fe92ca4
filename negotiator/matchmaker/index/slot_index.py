"""The slots on offer, by name, and the search for those that would take a job.

A search answers exactly as if it put the job to `Matcher.match` for every slot. It knows nothing of
shares or quotas, which reach it only as a test of an offer's cost.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from copy import copy
from itertools import count
from operator import attrgetter
from typing import Protocol

from negotiator.matchmaker.cache import CycleCache
from negotiator.matchmaker.index.match_cache import MOST_SLOTS, MatchCache
from negotiator.matchmaker.index.tables import SlotTables
from negotiator.matchmaker.matching.matcher import Matcher
from negotiator.matchmaker.matching.offers import MatchCost, MatchRequest, Offer
from negotiator.model.slots import Slot


class Candidates(Protocol):
    """The offers that a job drew, as they stood at the moment of the search."""

    def costs(self) -> Collection[MatchCost]:
        """Return the distinct costs among all the offers, those already yielded included."""

    def positions(self) -> Collection[int]:
        """Return the position of every offer, without ranking them. No slot may have changed."""

    def in_any_order(self) -> Iterator[Offer]:
        """Yield every offer, perhaps without its rank. No slot may have changed."""

    def best_first(self, admit: Callable[[MatchCost], bool]) -> Iterator[Offer]:
        """Yield the offers whose cost `admit` accepts at the moment that their turn comes.

        A cost that `admit` has refused once stays refused, so other offers of that cost may be
        passed over unasked. By the end, `admit` has been asked about just those in `costs()`.
        While the iterator is in use, only slots that it has yielded may change.
        """


class SlotIndex:
    """Slots by name. Each name has a *position*, and of equal offers the earlier is the better."""

    def __init__(self, slots: Mapping[str, Slot], matcher: Matcher, is_kept: bool = False) -> None:
        """An index that `is_kept` for later cycles also remembers its answers by class."""
        self.matcher = matcher
        self._slots = dict(slots)
        self._names = list(slots)
        self._positions = dict(zip(self._names, count()))
        self._tables = SlotTables()
        self._match_cache = MatchCache(matcher.policy) if is_kept else None

    def __len__(self) -> int:
        return len(self._slots)

    def name_at(self, position: int) -> str:
        """Return the name under which the slot of an offer is held."""
        return self._names[position]

    def position_of(self, name: str) -> int:
        """Return the position of a name that is, or has been, in the index."""
        return self._positions[name]

    def get(self, name: str) -> Slot | None:
        """Return the slot of this name, if it is in the index."""
        return self._slots.get(name)

    def put(self, name: str, slot: Slot) -> None:
        """Add a slot, or replace the one of that name. A new name takes the last position."""
        if name not in self._positions:
            self._positions[name] = len(self._names)
            self._names.append(name)
        self._slots[name] = slot
        self._note_change(name)

    def remove(self, name: str) -> None:
        """Take a slot out. If it is put back, it has its position again."""
        del self._slots[name]
        self._note_change(name)

    def search(self, request: MatchRequest) -> Candidates:
        """Return the offers of all the slots that would take the job."""
        found = None
        if self._match_cache and len(self._names) <= MOST_SLOTS:
            found = self._match_cache.search(request, self._slots, self._names, self.matcher)
        return found or self._tables.search(request, self._slots, self._positions, self.matcher)

    def for_next_cycle(self, slots: Mapping[str, Slot], matcher: Matcher) -> "SlotIndex":
        """Return an index of these slots, in this order, for a matcher of the same policy.

        It takes over all that this one has worked out. This one keeps its slots, and so its
        answers, and would work them out again.
        """
        following = copy(self)
        self._tables, self._match_cache = SlotTables(), None
        following.matcher, following._slots = matcher, self._slots.copy()
        if (names := list(slots)) != self._names:
            following._positions = dict(zip(names, count()))
            for name in self._slots.keys() - slots.keys():
                following.remove(name)
        following._names = names
        had = self._slots.get
        for name in [name for name, slot in slots.items() if had(name) is not slot]:
            following.put(name, slots[name])
        self._positions = self._positions.copy()
        following._tables.begin_cycle(len(names))
        if following._match_cache:
            following._match_cache.note_change()
        return following

    def _note_change(self, name: str) -> None:
        self._tables.note_change(name)
        if self._match_cache:
            self._match_cache.note_change()


def kept_index(cache: CycleCache, part: str, slots: Sequence[Slot], matcher: Matcher) -> SlotIndex:
    """Return an index of the slots, which follows on from the last one that was made as `part`."""
    last: SlotIndex | None = cache.parts.get(part)
    named = by_name(slots)
    index = (
        SlotIndex(named, matcher, cache.is_kept)
        if last is None
        else last.for_next_cycle(named, matcher)
    )
    cache.parts[part] = index
    return index


def by_name(slots: Sequence[Slot]) -> dict[str, Slot]:
    """Return the slots by name, in order. Two startds may use one name, so repeats get a number."""
    named = dict(zip(map(attrgetter("name"), slots), slots, strict=True))
    if len(named) == len(slots):
        return named
    named, seen = {}, Counter[str]()
    for slot in slots:
        named[f"{seen[slot.name]} {slot.name}"] = slot
        seen[slot.name] += 1
    return named
