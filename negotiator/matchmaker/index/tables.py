"""The slots of an index as tables, kept up to date as slots come, change and go.

A table has one type of slot, and never gains rows, so what has been worked out about it stays true.
A slot that goes leaves its row empty. New slots go into a second, small table of their type, and
the two are built again as one when that has grown.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping
from heapq import merge
from itertools import chain

from negotiator.matchmaker.index.claimed_slots import ClaimedSlots
from negotiator.matchmaker.index.free_slots import FallbackSlots, Found, FreeSlots, few_among
from negotiator.matchmaker.index.partitionable_slots import PartitionableSlots
from negotiator.matchmaker.index.ranking import RankedCandidates
from negotiator.matchmaker.matching import preemption
from negotiator.matchmaker.matching.matcher import Matcher
from negotiator.matchmaker.matching.offers import MatchCost, MatchRequest, Offer
from negotiator.model.references import hides_scopes
from negotiator.model.slots import Slot

#: The class of a table, and what else its slots must have in common.
_Type = tuple[type[FreeSlots], Hashable]


class TableCandidates:
    """The offers that all the tables have found for a job."""

    def __init__(self, found: Found) -> None:
        self._sets, self._offers = found

    def costs(self) -> Collection[MatchCost]:
        """Return the distinct costs among the offers."""
        return {offer.cost for offer in self._offers}.union(*[each.costs() for each in self._sets])

    def positions(self) -> Collection[int]:
        """Return the position of every offer."""
        of_sets = [position for each in self._sets for position in each.positions()]
        return of_sets + [offer.position for offer in self._offers]

    def in_any_order(self) -> Iterator[Offer]:
        """Yield every offer, and rank none."""
        return chain(self._offers, *[each.unranked() for each in self._sets])

    def best_first(self, admit: Callable[[MatchCost], bool]) -> Iterator[Offer]:
        """Merge the tables' offers. Once a cost is refused, all to come are asked about at once."""
        ranked = [RankedCandidates(each) for each in self._sets]
        sources: list[Iterable[Offer]] = [*ranked]
        if self._offers:
            sources.append(sorted(self._offers, key=_merit, reverse=True))
        refused: set[MatchCost] = set()

        def admits(cost: MatchCost) -> bool:
            if cost in refused or not admit(cost):
                refused.add(cost)
                return False
            return True

        for offer in sources[0] if len(sources) == 1 else merge(*sources, key=_merit, reverse=True):
            if offer.cost in refused:
                continue
            if admits(offer.cost):
                yield offer
            else:
                for each in ranked:
                    each.keep_only(admits)


def _merit(offer: Offer) -> tuple[tuple[float, ...], int]:
    return offer.rank, -offer.position


class SlotTables:
    """Follows an index's slots. It does nothing about changes until there is a search."""

    def __init__(self) -> None:
        self._clear()

    def _clear(self) -> None:
        #: By type, the main table and perhaps that of newer slots.
        self._tables: defaultdict[_Type, list[FreeSlots]] = defaultdict(list)
        self._rows: dict[str, tuple[_Type, FreeSlots, int]] = {}
        #: The names that have been put or removed since the last search. None stands for all.
        self._changed: set[str] | None = None
        self._positions: Mapping[str, int] = {}
        self._is_new_cycle = False

    def note_change(self, name: str) -> None:
        """Note that a slot has been put or removed."""
        if self._changed is not None:
            self._changed.add(name)

    def begin_cycle(self, size: int) -> None:
        """Note that the next search has another matcher, and an index of so many slots."""
        self._is_new_cycle = True
        if self._changed and len(self._changed) > size + few_among(size):
            for table in chain(*self._tables.values()):
                table.clear_cache()
            self._clear()

    def search(
        self,
        request: MatchRequest,
        slots: Mapping[str, Slot],
        positions: Mapping[str, int],
        matcher: Matcher,
    ) -> TableCandidates:
        """Return the offers of the index's slots, which are given as they are now."""
        if self._changed is None or self._changed or self._is_new_cycle:
            self._catch_up(slots, positions, matcher)
        found = Found([], [])
        for tables in self._tables.values():
            for table in tables:
                if table.may_be_occupied or not request.rank_only:
                    table.search(request, found)
        return TableCandidates(found)

    def _catch_up(
        self, slots: Mapping[str, Slot], positions: Mapping[str, int], matcher: Matcher
    ) -> None:
        added: defaultdict[_Type, list[str]] = defaultdict(list)
        for name in slots if self._changed is None else sorted(self._changed):
            slot, place = slots.get(name), self._rows.get(name)
            own = slot and _type_of(slot, matcher)
            if place and slot and own == place[0] and place[1].put(place[2], slot):
                continue
            if place:
                place[1].remove(place[2])
            if own:
                self._rows.pop(name, None)
                added[own].append(name)
        if self._is_new_cycle:
            self._review_tables(added, positions, matcher)
        for own, names in added.items():
            self._add(own, names, slots, positions, matcher)
        self._changed, self._positions, self._is_new_cycle = set(), positions, False

    def _review_tables(
        self, added: dict[_Type, list[str]], positions: Mapping[str, int], matcher: Matcher
    ) -> None:
        """Ready each table for another cycle, or give up its slots to be added again."""
        is_reordered = positions is not self._positions
        if is_reordered:
            self._rows = {name: place for name, place in self._rows.items() if name in positions}
        moved = positions if is_reordered else None
        for own, tables in self._tables.items():
            has_newer = own in added or len(tables) > 1
            for table in list(tables):
                if not table.begin_cycle(matcher, moved, has_newer=has_newer):
                    added[own] += self._drop(table, own)

    def _add(
        self,
        own: _Type,
        names: list[str],
        slots: Mapping[str, Slot],
        positions: Mapping[str, int],
        matcher: Matcher,
    ) -> None:
        """Make a table of new slots, and of the tables of their type that are not much larger."""
        tables = self._tables[own]
        while len(tables) > 1 or (tables and len(names) > few_among(len(tables[0].names))):
            names += self._drop(tables[-1], own)
        if names:
            names.sort(key=positions.__getitem__)
            table = own[0](names, [slots[name] for name in names], positions, matcher)
            tables.append(table)
            self._rows.update((name, (own, table, row)) for row, name in enumerate(names))

    def _drop(self, table: FreeSlots, own: _Type) -> list[str]:
        """Forget a table, and return the names of the slots that it still has."""
        self._tables[own].remove(table)
        table.clear_cache()
        for name in table.names:
            if (place := self._rows.get(name)) and place[1] is table:
                del self._rows[name]
        return table.names_on_offer()


def _type_of(slot: Slot, matcher: Matcher) -> _Type:
    is_occupied = preemption.occupant_of(slot, matcher.policy) is not None
    is_carved = matcher.partitioning.carves(slot)
    if hides_scopes(slot.ad.attributes) or (is_carved and (is_occupied or not slot.resources)):
        return FallbackSlots, None
    if is_carved:
        assigns_devices = matcher.partitioning.assigns_devices(slot)
        return PartitionableSlots, (slot.resources, slot.consumption_policy, assigns_devices)
    return (ClaimedSlots if is_occupied else FreeSlots), None
