"""A table of slots, which applies the rule of `Matcher.match` to all its rows at once.

This one serves free slots that are given whole. The tables of other types of slot extend it.
"""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from negotiator.expr.attribute import Attribute
from negotiator.matchmaker.index.bitsets import Bits, rows_of
from negotiator.matchmaker.index.clause_cache import CachedQuery, ClauseCache
from negotiator.matchmaker.index.formulas import Formula
from negotiator.matchmaker.index.planner import Planner
from negotiator.matchmaker.index.ranking import CandidateSet, CostByGroup, Ranked
from negotiator.matchmaker.index.table import Table
from negotiator.matchmaker.matching import preemption
from negotiator.matchmaker.matching.matcher import Matcher
from negotiator.matchmaker.matching.offers import MatchCost, MatchRequest, Offer
from negotiator.matchmaker.outcome import Preemption
from negotiator.model import attributes as attr
from negotiator.model.portions import Portion
from negotiator.model.references import MyAd, References, hides_scopes, joined
from negotiator.model.slots import Slot

#: So few rows are quicker put to the matcher.
FEW_ROWS = 2
#: Columns remember the text that rows once had, so after this many changes a row they start anew.
_CHANGES_PER_ROW = 16
#: Every name that a job has read stays as a column, so they also start anew past this many.
_MOST_COLUMNS = 256
#: A row that is replaced makes deferred filters of the clauses that read it. Those, or a second
#: table, cost one search about as much as it does to build this many rows anew.
_ROWS_PER_SEARCH = 20
#: A column that no expression can name.
OCCUPANT_COLUMN = "\0occupant"


def few_among(rows: int) -> int:
    """Return how many of so many rows may come, change or go before it pays to start anew."""
    return 8 + rows // 4


class Found(NamedTuple):
    """What a search has found so far."""

    sets: list[CandidateSet]
    #: From the rows that were put to the matcher.
    offers: list[Offer]


class FreeSlots:
    """Free slots that are given whole. The rows are in the order of their positions."""

    may_be_occupied = False
    #: Whether a new table has no deferred filters but those that are costly.
    starts_fixed = True

    def __init__(
        self, names: list[str], slots: list[Slot], positions: Mapping[str, int], matcher: Matcher
    ) -> None:
        self.names, self._slots = names, slots
        self._positions = [positions[name] for name in names]
        self._matcher = matcher
        self._table = self._make_table()
        self._cache = ClauseCache(self._table, matcher.evaluator)
        self._planner = Planner(self._cache, matcher.policy)
        self._on_offer: Bits = (1 << len(slots)) - 1
        #: The slots that the columns have yet to hear of, by row, and how many they have.
        self._replaced: dict[int, Slot] = {}
        self._changes = 0
        #: Of this cycle.
        self._searches = 0
        #: The rows that are kept for one schedd or submitter: all of them, and by those two.
        self._kept: Bits = 0
        self._kept_for: defaultdict[tuple[str | None, str | None], Bits] = defaultdict(int)
        for row, slot in enumerate(slots):
            self._flip_kept(row, slot)

    def _make_table(self) -> Table:
        return Table([slot.ad for slot in self._slots])

    def put(self, row: int, slot: Slot) -> bool:
        """Offer this slot in place of the one that a row has or had. Return whether it could."""
        self._on_offer |= 1 << row
        if slot is self._slots[row]:
            self._replaced.pop(row, None)
        else:
            self._replaced[row] = slot
        return True

    def remove(self, row: int) -> None:
        """Take a row off offer."""
        self._on_offer &= ~(1 << row)

    def names_on_offer(self) -> list[str]:
        """Return the names of the rows that have not been removed."""
        return [self.names[row] for row in rows_of(self._on_offer).tolist()]

    def clear_cache(self) -> None:
        """Drop the cached results. They refer back to the table, and would keep it in memory."""
        self._cache.forget()

    def begin_cycle(
        self, matcher: Matcher, positions: Mapping[str, int] | None, *, has_newer: bool
    ) -> bool:
        """Take on another matcher and perhaps new positions, or return False to be built anew.

        `has_newer` says whether there are slots of its type for a second table.
        """
        rows, searches, self._searches = len(self.names), self._searches, 0
        is_slowed = has_newer or (self.starts_fixed and self._replaced)
        if (
            len(self._replaced) + rows - self._on_offer.bit_count() > min(few_among(rows), rows - 1)
            or self._changes > _CHANGES_PER_ROW * rows
            or len(self._table.columns) > _MOST_COLUMNS
            or (is_slowed and _ROWS_PER_SEARCH * searches > rows)
        ):
            return False
        self._matcher = matcher
        self._cache.begin_cycle(matcher.evaluator)
        if positions is None:
            return True
        self._positions = [positions.get(name, -1) for name in self.names]
        present = [position for position in self._positions if position >= 0]
        return present == sorted(present)

    def search(self, request: MatchRequest, found: Found) -> None:
        """Add the offers that the rows make to the job."""
        while self._replaced:
            self._update(*self._replaced.popitem())
        self._cache.trim()
        self._searches += 1
        rows = self._on_offer
        if self._kept:
            schedd, name, kept_for = request.schedd, request.leftovers_of, self._kept_for.get
            own = kept_for((schedd, None), 0) | kept_for((None, name), 0)
            rows &= ~self._kept | own | kept_for((schedd, name), 0)
        if rows.bit_count() <= FEW_ROWS or hides_scopes(request.ad.attributes):
            self._ask_matcher(rows, request, found)
        else:
            self._search(rows, request, found)

    def _search(self, rows: Bits, request: MatchRequest, found: Found) -> None:
        if (required := self._planner.requirements(request.ad, rows)) is None:
            self._ask_matcher(rows, request, found)
        elif rows := rows & required.rows:
            found.sets.append(self._candidates(rows, required.deferred, request))

    def _ask_matcher(self, rows: Bits, request: MatchRequest, found: Found) -> None:
        for row in rows_of(rows).tolist() if rows else ():
            if offer := self._matcher.match(self._positions[row], self._slots[row], request):
                found.offers.append(offer)

    def _candidates(
        self,
        rows: Bits,
        deferred: Sequence[Formula],
        request: MatchRequest,
        reason: Preemption | None = None,
        portion: Portion | None = None,
    ) -> CandidateSet:
        kind = preemption.KIND_RANK[reason]

        def make_offer(ranked: Ranked, cost: MatchCost) -> Offer:
            first, second, third, last, row = ranked
            slot, position = self._slots[-row], self._positions[-row]
            taken = self._portion_of(slot, request, portion) if portion else None
            return Offer((first, second, third, kind, last), position, slot, cost, taken)

        keys = partial(self._planner.keys, request.ad, reason is not None)
        costs = self._costs(request, reason, portion)
        return CandidateSet(rows, deferred, costs, self._positions, keys, make_offer)

    def _portion_of(self, slot: Slot, request: MatchRequest, portion: Portion) -> Portion | None:
        return portion

    def _costs(
        self, request: MatchRequest, reason: Preemption | None, portion: Portion | None
    ) -> CostByGroup:
        def cost_of(row: int) -> MatchCost:
            slot = self._slots[row]
            occupant = slot.occupant if reason else None
            return MatchCost(self._matcher.weight(slot, portion), reason, occupant)

        cache, amounts = self._cache, portion.amounts if portion else {}
        read = cache.fact(self._weight_references)
        weighed = [n for name, n in amounts.items() if read.opaque or name.lower() in read.slot]
        known = cache.fact(self._known_costs).answer(cache.signature(request.ad))
        if (key := (reason, *weighed)) not in known:
            if self._matcher.weighs_portions:
                read = read._replace(slot=read.slot - {name.lower() for name in amounts})
            known[key] = CostByGroup(self._table.grouping(read), cost_of)
        return known[key]

    def _weight_references(self) -> References:
        finder = self._cache.finder
        own = finder.follow(References(frozenset({attr.SLOT_WEIGHT, OCCUPANT_COLUMN})))
        references = joined([own, finder.find(self._matcher.policy.slot_weight, MyAd.SLOT)])
        return references._replace(job=frozenset())

    def _known_costs(self) -> CachedQuery[dict[Hashable, CostByGroup]]:
        return CachedQuery(self._cache, self._cache.fact(self._weight_references), lambda *_: {})

    def _update(self, row: int, slot: Slot) -> None:
        self._flip_kept(row, self._slots[row])
        self._flip_kept(row, slot)
        before, after = self._slots[row].ad.attributes, slot.ad.attributes
        changes: dict[str, Attribute | None] = {
            name: attribute
            for name, attribute in after.items()
            if (earlier := before.get(name)) is not attribute and earlier != attribute
        }
        if len(before) != len(after) or not all(name in before for name in changes):
            changes |= dict.fromkeys(before.keys() - after.keys())
        self._slots[row], self._changes = slot, self._changes + 1
        self._table.put(row, slot.ad)
        self._change([row], changes)

    def _change(self, rows: Sequence[int], changes: Mapping[str, Attribute | None]) -> None:
        self._planner.note_change(changes)
        self._cache.note_change(changes)
        self._table.change(rows, changes)

    def _flip_kept(self, row: int, slot: Slot) -> None:
        if slot.only_schedd is not None or slot.only_submitter is not None:
            self._kept ^= 1 << row
            self._kept_for[slot.only_schedd, slot.only_submitter] ^= 1 << row


class FallbackSlots(FreeSlots):
    """Slots that only the matcher can answer for."""

    may_be_occupied = True

    def _search(self, rows: Bits, request: MatchRequest, found: Found) -> None:
        self._ask_matcher(rows, request, found)
