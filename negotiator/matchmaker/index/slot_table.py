"""A table for each type of slot. Each applies the rule of `Matcher.match` to all its rows."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from negotiator.expr import ClassAd
from negotiator.expr.attribute import Attribute
from negotiator.matchmaker.index.bitsets import Bits, bits_of, rows_of
from negotiator.matchmaker.index.clause_cache import CachedQuery, ClauseCache
from negotiator.matchmaker.index.filters import Filter, all_of
from negotiator.matchmaker.index.formulas import FEW_GROUPS, Formula, tabulated
from negotiator.matchmaker.index.planner import Planner
from negotiator.matchmaker.index.ranking import CandidateSet, CostByGroup, Ranked
from negotiator.matchmaker.index.table import Grouping, Table
from negotiator.matchmaker.matching import partitionable, preemption
from negotiator.matchmaker.matching.matcher import Matcher
from negotiator.matchmaker.matching.negotiator_attributes import OCCUPANT_USAGE
from negotiator.matchmaker.matching.offers import MatchCost, MatchRequest, Offer
from negotiator.matchmaker.outcome import Preemption
from negotiator.model import attributes as attr
from negotiator.model.portions import Portion, whole_if_possible
from negotiator.model.references import MyAd, References, hides_scopes, joined
from negotiator.model.slots import Slot

#: So few rows are quicker put to the matcher.
FEW_ROWS = 2
#: Columns remember the text that rows once had, so after this many changes a row they start anew.
_CHANGES_PER_ROW = 16
#: Every name that a job has read stays as a column, so they also start anew past this many.
_MOST_COLUMNS = 256
#: A column that no expression can name.
_OCCUPANT = "\0occupant"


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

    def begin_cycle(self, matcher: Matcher, positions: Mapping[str, int] | None) -> bool:
        """Take on another matcher and perhaps new positions, or return False to be built anew."""
        rows = len(self.names)
        if (
            len(self._replaced) + rows - self._on_offer.bit_count() > min(few_among(rows), rows - 1)
            or self._changes > _CHANGES_PER_ROW * rows
            or len(self._table.columns) > _MOST_COLUMNS
        ):
            return False
        self._matcher = matcher
        self._cache.reopen(matcher.evaluator)
        if positions is None:
            return True
        self._positions = [positions.get(name, -1) for name in self.names]
        present = [position for position in self._positions if position >= 0]
        return present == sorted(present)

    def search(self, request: MatchRequest, found: Found) -> None:
        """Add the offers that the rows make to the job."""
        while self._replaced:
            self._update(*self._replaced.popitem())
        self._cache.tidy()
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
        own = finder.follow(References(frozenset({attr.SLOT_WEIGHT, _OCCUPANT})))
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
        self._planner.notice(changes)
        self._cache.notice(changes)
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


class ClaimedSlots(FreeSlots):
    """Slots that a job would have to win by preemption, with their `Remote...` attributes."""

    may_be_occupied = True

    def _make_table(self) -> Table:
        self._rows_of: defaultdict[str, list[int]] = defaultdict(list)
        for row, slot in enumerate(self._slots):
            self._rows_of[slot.occupant or ""].append(row)
        self._added = {
            name: {**self._matcher.occupant_attributes(name), _OCCUPANT: Attribute.of("", name)}
            for name in self._rows_of
        }
        ads = [slot.ad.attributes | self._added[slot.occupant or ""] for slot in self._slots]
        return Table(list(map(ClassAd.wrap, ads)), OCCUPANT_USAGE)

    def put(self, row: int, slot: Slot) -> bool:
        """Offer a row's own slot again. Another slot may have another occupant, and is refused."""
        return slot is self._slots[row] and super().put(row, slot)

    def begin_cycle(self, matcher: Matcher, positions: Mapping[str, int] | None) -> bool:
        """Return False: the occupants' priorities are those of one cycle."""
        return False

    def _search(self, rows: Bits, request: MatchRequest, found: Found) -> None:
        job, planner = request.ad, self._planner
        preferred = planner.condition(preemption.RANK_CONDITION, job, rows)
        if request.rank_only and not rows & preferred.rows:
            return
        if (required := planner.requirements(job, rows)) is None:
            self._ask_matcher(rows, request, found)
            return
        allowed = Filter(0)
        if not request.rank_only:
            conditions = preemption.priority_conditions(self._matcher.policy)
            allowed = all_of(
                [required, *(planner.condition(each, job, rows) for each in conditions)]
            )
        rows &= required.rows & (preferred.rows | allowed.rows)
        if not rows:
            return
        planner.keys(job, preempting=True)
        cache = self._cache
        if read := [n for n in OCCUPANT_USAGE if cache.met_opaque or cache.finder.has_read([n])]:
            self._refresh_usage(read)
        if by_rank := planner.settle(preferred, rows):
            found.sets.append(
                self._candidates(by_rank, required.deferred, request, Preemption.RANK)
            )
        if rest := rows & allowed.rows & ~by_rank & ~self._held_by(request.submitter):
            found.sets.append(
                self._candidates(rest, allowed.deferred, request, Preemption.PRIORITY)
            )

    def _held_by(self, submitter: str) -> Bits:
        held = np.zeros(len(self._slots), np.bool_)
        held[self._rows_of.get(submitter, [])] = True
        return bits_of(held)

    def _refresh_usage(self, names: list[str]) -> None:
        for occupant, rows in self._rows_of.items():
            added, now = self._added[occupant], self._matcher.occupant_attributes(occupant)
            for name in names:
                if (figure := now.get(name)) and figure.text != added[name].text:
                    added[name] = figure
                    for row in rows:
                        self._table.ads[row].attributes[name] = figure
                    self._change(rows, {name: figure})


class _Consumption(NamedTuple):
    """What a job would consume in each group of rows, worked out as the groups are met."""

    grouping: Grouping
    portions: dict[int, Portion | None]
    #: Whether it reads nothing that carving changes.
    steady: bool


class PartitionableSlots(FreeSlots):
    """Slots with the same resources, of which a job takes a portion."""

    def _make_table(self) -> Table:
        self._resources = resources = self._slots[0].resources
        #: How much each row has of each resource.
        self._amounts = np.array([self._amounts_in(slot) for slot in self._slots], float).T.copy()
        self._requests = frozenset(attr.REQUEST[name] for name in resources)
        self._consumptions = frozenset(attr.CONSUMPTION[name] for name in resources)
        changing = [each[name] for each in (attr.AMOUNT, attr.AVAILABLE) for name in resources]
        return Table([slot.ad for slot in self._slots], changing)

    def _amounts_in(self, slot: Slot) -> list[float]:
        return [slot.ad.number(resource) or 0 for resource in self._resources]

    def _update(self, row: int, slot: Slot) -> None:
        super()._update(row, slot)
        self._amounts[:, row] = self._amounts_in(slot)

    def _search(self, rows: Bits, request: MatchRequest, found: Found) -> None:
        job = self._cache.signature(request.ad)
        grouping, portions, steady = self._cache.fact(self._consumption).answer(job)
        if len(grouping) == 1:
            groups, samples = [0], [0]
        else:
            groups, samples = grouping.samples(rows_of(rows))
        if len(groups) > FEW_GROUPS:
            self._ask_matcher(rows, request, found)
            return
        for group, row in zip(groups, samples, strict=True):
            if group not in portions:
                portions[group] = self._portion(self._slots[row], request.ad, steady)
            if portion := portions[group]:
                alike = rows if len(grouping) == 1 else rows & bits_of(grouping.of_row == group)
                self._search_for(portion, alike, request, found)

    def _search_for(
        self, portion: Portion, rows: Bits, request: MatchRequest, found: Found
    ) -> None:
        wanted = np.array([*portion.amounts.values()], float)
        rows &= bits_of(np.logical_and.reduce(self._amounts >= wanted[:, None]))
        required = None
        if rows.bit_count() > FEW_ROWS and not self._cost_depends_on_devices(portion):
            job = partitionable.as_seen_by(self._slots[0], request.ad, portion)
            required = self._planner.requirements(job, rows)
        if required is None:
            self._ask_matcher(rows, request, found)
        elif rows := rows & required.rows:
            deferred = required.deferred
            if self._needs_devices(portion):
                deferred += (self._has_devices(request.ad),)
            found.sets.append(self._candidates(rows, deferred, request, portion=portion))

    def _consumption(self) -> CachedQuery[_Consumption]:
        asked = self._consumptions if self._slots[0].consumption_policy else frozenset()
        start, table = self._cache.finder.follow(References(asked, self._requests)), self._table

        def work_out(_: object, read: References) -> _Consumption:
            return _Consumption(table.grouping(read), {}, table.is_fixed(read))

        return CachedQuery(self._cache, start, work_out)

    def _portion(self, slot: Slot, job: ClassAd, steady: bool) -> Portion | None:
        """Return what the job would take if the slot had enough of everything."""
        amounts = {}
        for resource in self._resources:
            amount = partitionable.amount_of(resource, slot, job, self._matcher.evaluator)
            if amount is None or not amount >= 0:
                return None
            amounts[resource] = whole_if_possible(amount)
        if slot.consumption_policy and not any(amounts.values()):
            return None
        return Portion(amounts, steady=steady)

    def _needs_devices(self, portion: Portion) -> bool:
        listed = self._cache.fact(self._listed_resources)
        return any(portion.amounts[resource] for resource in listed)

    def _cost_depends_on_devices(self, portion: Portion) -> bool:
        """Return whether the drop in the slot's weight can depend on which devices go."""
        if self._matcher.weighs_portions or not self._needs_devices(portion):
            return False
        read = self._cache.fact(self._weight_references)
        return read.opaque or bool(attr.AVAILABLE.resources_in(read.slot))

    def _listed_resources(self) -> list[str]:
        """Return the resources of which the cycle chooses the very devices."""
        lists = {attr.AVAILABLE[resource]: resource for resource in self._resources}
        present = self._cache.finder.follow(References(frozenset(lists))).slot
        assigns = self._matcher.partitioning.assigns_devices(self._slots[0])
        return [resource for name, resource in lists.items() if assigns and name in present]

    def _has_devices(self, job: ClassAd) -> Formula:
        def fits(row: int) -> float:
            return float(self._matcher.portion(self._slots[row], job) is not None)

        return tabulated(self._cache, References(opaque=True), fits)

    def _portion_of(self, slot: Slot, request: MatchRequest, portion: Portion) -> Portion | None:
        return self._matcher.portion(slot, request.ad) if self._needs_devices(portion) else portion
