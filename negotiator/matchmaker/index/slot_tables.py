"""The kinds of slots on offer. Each follows `Matcher.offer`, step by step, for a whole table."""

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
from negotiator.matchmaker.matching import partitionable as carving
from negotiator.matchmaker.matching.matcher import (
    KIND_RANK,
    MatchCost,
    Matcher,
    MatchRequest,
    Offer,
)
from negotiator.matchmaker.outcome import Preemption
from negotiator.model import attributes as attr
from negotiator.model.portions import Portion, whole_if_possible
from negotiator.model.references import MyAd, References, hides_scopes, joined
from negotiator.model.slots import Slot

#: So few rows are quicker put to the matcher.
FEW_ROWS = 2
#: What an occupant's slots say of it that changes with every match.
_LIVE = ("remoteuserresourcesinuse", "remotegroupresourcesinuse")
#: A column that no expression can name.
_OCCUPANT = "\0occupant"


class Found(NamedTuple):
    """What a search has found so far."""

    lots: list[CandidateSet]
    #: From the rows that were put to the matcher.
    offers: list[Offer]


class FreeSlots:
    """Free slots that are given whole."""

    def __init__(self, slots: list[Slot], positions: list[int], matcher: Matcher) -> None:
        #: The rows' slots, and where each stands in the market.
        self._slots = slots
        self._positions = positions
        self._matcher = matcher
        self._table = self._make_table()
        self._cache = ClauseCache(self._table, matcher.evaluator)
        self._planner = Planner(self._cache, matcher.policy)
        self._on_offer: Bits = (1 << len(slots)) - 1
        self._replaced: dict[int, Slot] = {}
        #: The rows that are kept for one schedd or submitter: all of them, and by those two.
        self._kept: Bits = 0
        self._kept_for: defaultdict[tuple[str | None, str | None], Bits] = defaultdict(int)
        for row, slot in enumerate(slots):
            self._flip_kept(row, slot)

    def _make_table(self) -> Table:
        return Table([slot.ad for slot in self._slots])

    @property
    def column_count(self) -> int:
        return len(self._table.columns)

    def reopen(self, matcher: Matcher) -> None:
        """Begin another cycle, with every row on offer."""
        self._matcher = matcher
        self._cache.reopen(matcher.evaluator)
        self._on_offer = (1 << len(self._slots)) - 1

    def replace(self, row: int, slot: Slot | None) -> None:
        if slot is None:
            self._on_offer &= ~(1 << row)
        else:
            self._replaced[row] = slot

    def search(self, request: MatchRequest, found: Found) -> None:
        while self._replaced:
            self._update(*self._replaced.popitem())
        self._cache.tidy()
        rows = self._on_offer
        if self._kept:
            schedd, name, kept_for = request.schedd, request.heir, self._kept_for.get
            own = kept_for((schedd, None), 0) | kept_for((None, name), 0)
            rows &= ~self._kept | own | kept_for((schedd, name), 0)
        if rows.bit_count() <= FEW_ROWS or hides_scopes(request.ad.attributes):
            self._ask_judge(rows, request, found)
        else:
            self._search(rows, request, found)

    def _search(self, rows: Bits, request: MatchRequest, found: Found) -> None:
        if (filter_ := self._planner.requirements(request.ad, rows)) is None:
            self._ask_judge(rows, request, found)
        elif rows := rows & filter_.rows:
            found.lots.append(self._candidates(rows, filter_.deferred, request))

    def _ask_judge(self, rows: Bits, request: MatchRequest, found: Found) -> None:
        for row in rows_of(rows).tolist() if rows else ():
            if offer := self._matcher.offer(self._positions[row], self._slots[row], request):
                found.offers.append(offer)

    def _candidates(
        self,
        rows: Bits,
        deferred: Sequence[Formula],
        request: MatchRequest,
        ground: Preemption | None = None,
        portion: Portion | None = None,
    ) -> CandidateSet:
        kind = KIND_RANK[ground]

        def make_offer(ranked: Ranked, terms: MatchCost) -> Offer:
            first, second, third, last, row = ranked
            slot = self._slots[-row]
            taken = self._portion_of(slot, request, portion) if portion else None
            return Offer(
                (first, second, third, kind, last), self._positions[-row], slot, terms, taken
            )

        keys = partial(self._planner.keys, request.ad, ground is not None)
        return CandidateSet(
            rows, deferred, self._prices(request, ground, portion), keys, make_offer
        )

    def _portion_of(self, slot: Slot, request: MatchRequest, portion: Portion) -> Portion | None:
        return portion

    def _prices(
        self, request: MatchRequest, ground: Preemption | None, portion: Portion | None
    ) -> CostByGroup:
        def ask(row: int) -> MatchCost:
            slot = self._slots[row]
            return MatchCost(
                self._matcher.cost(slot, portion), ground, self._matcher.occupant(slot)
            )

        cache, amounts = self._cache, portion.amounts if portion else {}
        references = cache.fact(self._weight_references)
        weighed = [
            n for name, n in amounts.items() if references.opaque or name.lower() in references.slot
        ]
        known = cache.fact(self._price_lists).answer(cache.signature(request.ad))
        if (key := (ground, *weighed)) not in known:
            if self._matcher.policy.rules.carve_slots:  # what is left plays no part
                references = references._replace(
                    slot=references.slot - {name.lower() for name in amounts}
                )
            known[key] = CostByGroup(self._table.grouping(references), ask)
        return known[key]

    def _weight_references(self) -> References:
        finder = self._cache.finder
        own = finder.follow(References(frozenset({"slotweight", _OCCUPANT})))
        references = joined([own, finder.find(self._matcher.policy.slot_weight, MyAd.SLOT)])
        return references._replace(job=frozenset())

    def _price_lists(self) -> CachedQuery[dict[Hashable, CostByGroup]]:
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
        self._slots[row] = slot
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

    def _search(self, rows: Bits, request: MatchRequest, found: Found) -> None:
        self._ask_judge(rows, request, found)


class ClaimedSlots(FreeSlots):
    """Slots that a job would have to win by preemption. It serves for one cycle."""

    def _make_table(self) -> Table:
        self._rows_of: defaultdict[str, list[int]] = defaultdict(list)
        for row, slot in enumerate(self._slots):
            self._rows_of[slot.occupant or ""].append(row)
        self._added = {
            name: {**self._matcher.occupant_attributes(name), _OCCUPANT: Attribute.of("", name)}
            for name in self._rows_of
        }
        ads = [slot.ad.attributes | self._added[slot.occupant or ""] for slot in self._slots]
        return Table(list(map(ClassAd.wrap, ads)), _LIVE)

    def _search(self, rows: Bits, request: MatchRequest, found: Found) -> None:
        job, matcher, planner = request.ad, self._matcher, self._planner
        preferred = planner.condition(matcher.prefers_job, job, rows)
        if request.rank_only and not rows & preferred.rows:
            return
        if (required := planner.requirements(job, rows)) is None:
            self._ask_judge(rows, request, found)
            return
        allowed = Filter(0)
        if not request.rank_only:
            conditions = (matcher.policy.preemption_requirements, matcher.tolerates_job)
            tests = [planner.condition(each, job, rows) for each in conditions]
            allowed = all_of([required, *tests])
        rows &= required.rows & (preferred.rows | allowed.rows)
        if not rows:
            return
        planner.keys(job, preempting=True)
        cache = self._cache
        if live := [name for name in _LIVE if cache.met_opaque or cache.finder.has_read([name])]:
            self._refresh_usage(live)
        if by_rank := planner.settle(preferred, rows):
            found.lots.append(
                self._candidates(by_rank, required.deferred, request, Preemption.RANK)
            )
        if by_priority := rows & allowed.rows & ~by_rank & ~self._held_by(request.submitter):
            found.lots.append(
                self._candidates(by_priority, allowed.deferred, request, Preemption.PRIORITY)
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
        self._resources = self._slots[0].resources
        #: How much each row has of each resource.
        self._stock = np.array([self._stock_of(slot) for slot in self._slots], float).T.copy()
        names = [name.lower() for name in self._resources]
        self._requests = frozenset(attr.REQUEST[name] for name in names)
        self._consumptions = frozenset(attr.CONSUMPTION[name] for name in names)
        changing = [*names, *(attr.AVAILABLE[name] for name in names)]
        return Table([slot.ad for slot in self._slots], changing)

    def _stock_of(self, slot: Slot) -> list[float]:
        return [slot.ad.number(resource) or 0 for resource in self._resources]

    def _update(self, row: int, slot: Slot) -> None:
        super()._update(row, slot)
        self._stock[:, row] = self._stock_of(slot)

    def _search(self, rows: Bits, request: MatchRequest, found: Found) -> None:
        cache = self._cache
        grouping, portions, steady = cache.fact(self._consumption).answer(
            cache.signature(request.ad)
        )
        if len(grouping) == 1:
            groups, samples = [0], [0]
        else:
            groups, samples = grouping.samples(rows_of(rows))
        if len(groups) > FEW_GROUPS:
            self._ask_judge(rows, request, found)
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
        rows &= bits_of(np.logical_and.reduce(self._stock >= wanted[:, None]))
        filter_ = None
        if rows.bit_count() > FEW_ROWS and not self._priced_by_devices(portion):
            job = carving.as_seen_by(self._slots[0], request.ad, portion)
            filter_ = self._planner.requirements(job, rows)
        if filter_ is None:
            self._ask_judge(rows, request, found)
        elif rows := rows & filter_.rows:
            deferred = filter_.deferred
            if self._needs_devices(portion):
                deferred += (self._has_devices(request.ad),)
            found.lots.append(self._candidates(rows, deferred, request, portion=portion))

    def _consumption(self) -> CachedQuery[_Consumption]:
        asked = self._consumptions if self._slots[0].consumption_policy else frozenset()
        start = self._cache.finder.follow(References(asked, self._requests))
        table = self._table
        return CachedQuery(
            self._cache,
            start,
            lambda _, to: _Consumption(table.grouping(to), {}, table.is_fixed(to)),
        )

    def _portion(self, slot: Slot, job: ClassAd, steady: bool) -> Portion | None:
        """Return what the job would take if the slot had enough of everything."""
        amounts = {}
        for resource in self._resources:
            amount = carving.amount_of(resource, slot, job, self._matcher.evaluator)
            if amount is None or not amount >= 0:
                return None
            amounts[resource] = whole_if_possible(amount)
        if slot.consumption_policy and not any(amounts.values()):
            return None
        return Portion(amounts, steady=steady)

    def _needs_devices(self, portion: Portion) -> bool:
        listed = self._cache.fact(self._listed_resources)
        return any(portion.amounts[resource] for resource in listed)

    def _priced_by_devices(self, portion: Portion) -> bool:
        """Whether the cost, as the drop in the slot's weight, can depend on which devices go."""
        if self._matcher.policy.rules.carve_slots or not self._needs_devices(portion):
            return False
        references = self._cache.fact(self._weight_references)
        return references.opaque or any(name.startswith("available") for name in references.slot)

    def _listed_resources(self) -> list[str]:
        """Return the resources of which the cycle chooses the very devices."""
        lists = {attr.AVAILABLE[resource]: resource for resource in self._resources}
        present = self._cache.finder.follow(References(frozenset(lists))).slot
        assigns = self._matcher.assigns_devices(self._slots[0])
        return [resource for name, resource in lists.items() if assigns and name in present]

    def _has_devices(self, job: ClassAd) -> Formula:
        def fits(row: int) -> float:
            return float(self._matcher.portion(self._slots[row], job) is not None)

        return tabulated(self._cache, References(opaque=True), fits)

    def _portion_of(self, slot: Slot, request: MatchRequest, portion: Portion) -> Portion | None:
        return self._matcher.portion(slot, request.ad) if self._needs_devices(portion) else portion
