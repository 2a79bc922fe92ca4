"""The kinds of slots on offer. Each follows `Judge.offer`, step by step, for a whole table."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from negotiator.expr import ClassAd
from negotiator.expr.attribute import Attribute
from negotiator.matchmaker import carving
from negotiator.matchmaker.columns.bitsets import Bits, bits_of, rows_of
from negotiator.matchmaker.columns.formulas import FEW_GROUPS, Formula, tabulated
from negotiator.matchmaker.columns.lots import Lot, Prices, Ranked
from negotiator.matchmaker.columns.memory import Memory, Question
from negotiator.matchmaker.columns.plans import Planner
from negotiator.matchmaker.columns.sieves import Sieve, all_of
from negotiator.matchmaker.columns.table import Grouping, Table
from negotiator.matchmaker.offers import KIND_RANK, Bid, Judge, Offer, Terms
from negotiator.matchmaker.outcome import Preemption
from negotiator.model.portions import Portion, whole_if_possible
from negotiator.model.reach import Reach, Side, hides_scopes, joined
from negotiator.model.slots import Slot

#: So few rows are quicker put to the judge.
FEW_ROWS = 2
#: What an occupant's slots say of it that changes with every match.
_LIVE = ("remoteuserresourcesinuse", "remotegroupresourcesinuse")
#: A column that no expression can name.
_OCCUPANT = "\0occupant"


class Found(NamedTuple):
    """What a search has found so far."""

    lots: list[Lot]
    #: From the rows that were put to the judge.
    offers: list[Offer]


class Section:
    """Free slots that are given whole."""

    def __init__(self, slots: list[Slot], positions: list[int], judge: Judge) -> None:
        #: The rows' slots, and where each stands in the market.
        self._slots = slots
        self._positions = positions
        self._judge = judge
        self._table = self._make_table()
        self._memory = Memory(self._table, judge.evaluator)
        self._planner = Planner(self._memory, judge.policy)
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

    def reopen(self, judge: Judge) -> None:
        """Begin another cycle, with every row on offer."""
        self._judge = judge
        self._memory.reopen(judge.evaluator)
        self._on_offer = (1 << len(self._slots)) - 1

    def replace(self, row: int, slot: Slot | None) -> None:
        if slot is None:
            self._on_offer &= ~(1 << row)
        else:
            self._replaced[row] = slot

    def search(self, bid: Bid, found: Found) -> None:
        while self._replaced:
            self._update(*self._replaced.popitem())
        self._memory.tidy()
        rows = self._on_offer
        if self._kept:
            schedd, name, kept_for = bid.schedd, bid.heir, self._kept_for.get
            own = kept_for((schedd, None), 0) | kept_for((None, name), 0)
            rows &= ~self._kept | own | kept_for((schedd, name), 0)
        if rows.bit_count() <= FEW_ROWS or hides_scopes(bid.ad.attributes):
            self._ask_judge(rows, bid, found)
        else:
            self._search(rows, bid, found)

    def _search(self, rows: Bits, bid: Bid, found: Found) -> None:
        if (sieve := self._planner.requirements(bid.ad, rows)) is None:
            self._ask_judge(rows, bid, found)
        elif rows := rows & sieve.rows:
            found.lots.append(self._lot(rows, sieve.doubts, bid))

    def _ask_judge(self, rows: Bits, bid: Bid, found: Found) -> None:
        for row in rows_of(rows).tolist() if rows else ():
            if offer := self._judge.offer(self._positions[row], self._slots[row], bid):
                found.offers.append(offer)

    def _lot(
        self,
        rows: Bits,
        doubts: Sequence[Formula],
        bid: Bid,
        ground: Preemption | None = None,
        portion: Portion | None = None,
    ) -> Lot:
        kind = KIND_RANK[ground]

        def make_offer(ranked: Ranked, terms: Terms) -> Offer:
            first, second, third, last, row = ranked
            slot = self._slots[-row]
            taken = self._portion_of(slot, bid, portion) if portion else None
            return Offer(
                (first, second, third, kind, last), self._positions[-row], slot, terms, taken
            )

        keys = partial(self._planner.keys, bid.ad, ground is not None)
        return Lot(rows, doubts, self._prices(bid, ground, portion), keys, make_offer)

    def _portion_of(self, slot: Slot, bid: Bid, portion: Portion) -> Portion | None:
        return portion

    def _prices(self, bid: Bid, ground: Preemption | None, portion: Portion | None) -> Prices:
        def ask(row: int) -> Terms:
            slot = self._slots[row]
            return Terms(self._judge.cost(slot, portion), ground, self._judge.occupant(slot))

        memory, amounts = self._memory, portion.amounts if portion else {}
        reach = memory.fact(self._weight_reach)
        weighed = [n for name, n in amounts.items() if reach.opaque or name.lower() in reach.slot]
        known = memory.fact(self._price_lists).answer(memory.wording(bid.ad))
        if (key := (ground, *weighed)) not in known:
            if self._judge.policy.rules.carve_slots:  # what is left plays no part
                reach = reach._replace(slot=reach.slot - {name.lower() for name in amounts})
            known[key] = Prices(self._table.grouping(reach), ask)
        return known[key]

    def _weight_reach(self) -> Reach:
        reader = self._memory.reader
        own = reader.follow(Reach(frozenset({"slotweight", _OCCUPANT})))
        reach = joined([own, reader.reach(self._judge.policy.slot_weight, Side.SLOT)])
        return reach._replace(job=frozenset())

    def _price_lists(self) -> Question[dict[Hashable, Prices]]:
        return Question(self._memory, self._memory.fact(self._weight_reach), lambda *_: {})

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
        self._memory.notice(changes)
        self._table.change(rows, changes)

    def _flip_kept(self, row: int, slot: Slot) -> None:
        if slot.only_schedd is not None or slot.only_submitter is not None:
            self._kept ^= 1 << row
            self._kept_for[slot.only_schedd, slot.only_submitter] ^= 1 << row


class OddSection(Section):
    """Slots that only the judge can answer for."""

    def _search(self, rows: Bits, bid: Bid, found: Found) -> None:
        self._ask_judge(rows, bid, found)


class OccupiedSection(Section):
    """Slots that a job would have to win by preemption. It serves for one cycle."""

    def _make_table(self) -> Table:
        self._rows_of: defaultdict[str, list[int]] = defaultdict(list)
        for row, slot in enumerate(self._slots):
            self._rows_of[slot.occupant or ""].append(row)
        self._added = {
            name: {**self._judge.occupant_attributes(name), _OCCUPANT: Attribute.of("", name)}
            for name in self._rows_of
        }
        ads = [slot.ad.attributes | self._added[slot.occupant or ""] for slot in self._slots]
        return Table(list(map(ClassAd.wrap, ads)), _LIVE)

    def _search(self, rows: Bits, bid: Bid, found: Found) -> None:
        job, judge, planner = bid.ad, self._judge, self._planner
        preferred = planner.condition(judge.prefers_job, job, rows)
        if bid.rank_only and not rows & preferred.rows:
            return
        if (required := planner.requirements(job, rows)) is None:
            self._ask_judge(rows, bid, found)
            return
        allowed = Sieve(0)
        if not bid.rank_only:
            conditions = (judge.policy.preemption_requirements, judge.tolerates_job)
            tests = [planner.condition(each, job, rows) for each in conditions]
            allowed = all_of([required, *tests])
        rows &= required.rows & (preferred.rows | allowed.rows)
        if not rows:
            return
        planner.keys(job, preempting=True)
        memory = self._memory
        if live := [name for name in _LIVE if memory.met_opaque or memory.reader.has_read([name])]:
            self._refresh_usage(live)
        if by_rank := planner.settle(preferred, rows):
            found.lots.append(self._lot(by_rank, required.doubts, bid, Preemption.RANK))
        if by_priority := rows & allowed.rows & ~by_rank & ~self._held_by(bid.submitter):
            found.lots.append(self._lot(by_priority, allowed.doubts, bid, Preemption.PRIORITY))

    def _held_by(self, submitter: str) -> Bits:
        held = np.zeros(len(self._slots), np.bool_)
        held[self._rows_of.get(submitter, [])] = True
        return bits_of(held)

    def _refresh_usage(self, names: list[str]) -> None:
        for occupant, rows in self._rows_of.items():
            added, now = self._added[occupant], self._judge.occupant_attributes(occupant)
            for name in names:
                if (figure := now.get(name)) and figure.text != added[name].text:
                    added[name] = figure
                    for row in rows:
                        self._table.ads[row].attributes[name] = figure
                    self._change(rows, {name: figure})


class _Appetite(NamedTuple):
    """What a job would consume in each group of rows, worked out as the groups are met."""

    grouping: Grouping
    portions: dict[int, Portion | None]
    #: Whether it reads nothing that carving changes.
    steady: bool


class CarvedSection(Section):
    """Slots with the same resources, of which a job takes a portion."""

    def _make_table(self) -> Table:
        self._resources = self._slots[0].resources
        #: How much each row has of each resource.
        self._stock = np.array([self._stock_of(slot) for slot in self._slots], float).T.copy()
        names = [name.lower() for name in self._resources]
        self._requests = frozenset(f"request{name}" for name in names)
        self._consumptions = frozenset(f"consumption{name}" for name in names)
        changing = [*names, *(f"available{name}" for name in names)]
        return Table([slot.ad for slot in self._slots], changing)

    def _stock_of(self, slot: Slot) -> list[float]:
        return [slot.ad.number(resource) or 0 for resource in self._resources]

    def _update(self, row: int, slot: Slot) -> None:
        super()._update(row, slot)
        self._stock[:, row] = self._stock_of(slot)

    def _search(self, rows: Bits, bid: Bid, found: Found) -> None:
        memory = self._memory
        grouping, portions, steady = memory.fact(self._appetite).answer(memory.wording(bid.ad))
        if len(grouping) == 1:
            groups, samples = [0], [0]
        else:
            groups, samples = grouping.samples(rows_of(rows))
        if len(groups) > FEW_GROUPS:
            self._ask_judge(rows, bid, found)
            return
        for group, row in zip(groups, samples, strict=True):
            if group not in portions:
                portions[group] = self._portion(self._slots[row], bid.ad, steady)
            if portion := portions[group]:
                alike = rows if len(grouping) == 1 else rows & bits_of(grouping.of_row == group)
                self._search_for(portion, alike, bid, found)

    def _search_for(self, portion: Portion, rows: Bits, bid: Bid, found: Found) -> None:
        wanted = np.array([*portion.amounts.values()], float)
        rows &= bits_of(np.logical_and.reduce(self._stock >= wanted[:, None]))
        sieve = None
        if rows.bit_count() > FEW_ROWS and not self._priced_by_devices(portion):
            job = carving.as_seen_by(self._slots[0], bid.ad, portion)
            sieve = self._planner.requirements(job, rows)
        if sieve is None:
            self._ask_judge(rows, bid, found)
        elif rows := rows & sieve.rows:
            doubts = sieve.doubts
            if self._needs_devices(portion):
                doubts += (self._has_devices(bid.ad),)
            found.lots.append(self._lot(rows, doubts, bid, portion=portion))

    def _appetite(self) -> Question[_Appetite]:
        asked = self._consumptions if self._slots[0].consumption_policy else frozenset()
        start = self._memory.reader.follow(Reach(asked, self._requests))
        table = self._table
        return Question(
            self._memory, start, lambda _, to: _Appetite(table.grouping(to), {}, table.is_fixed(to))
        )

    def _portion(self, slot: Slot, job: ClassAd, steady: bool) -> Portion | None:
        """Return what the job would take if the slot had enough of everything."""
        amounts = {}
        for resource in self._resources:
            amount = carving.amount_of(resource, slot, job, self._judge.evaluator)
            if amount is None or not amount >= 0:
                return None
            amounts[resource] = whole_if_possible(amount)
        if slot.consumption_policy and not any(amounts.values()):
            return None
        return Portion(amounts, steady=steady)

    def _needs_devices(self, portion: Portion) -> bool:
        listed = self._memory.fact(self._listed_resources)
        return any(portion.amounts[resource] for resource in listed)

    def _priced_by_devices(self, portion: Portion) -> bool:
        """Whether the cost, as the drop in the slot's weight, can depend on which devices go."""
        if self._judge.policy.rules.carve_slots or not self._needs_devices(portion):
            return False
        reach = self._memory.fact(self._weight_reach)
        return reach.opaque or any(name.startswith("available") for name in reach.slot)

    def _listed_resources(self) -> list[str]:
        """Return the resources of which the cycle chooses the very devices."""
        lists = {f"available{resource.lower()}": resource for resource in self._resources}
        present = self._memory.reader.follow(Reach(frozenset(lists))).slot
        assigns = self._judge.assigns_devices(self._slots[0])
        return [resource for name, resource in lists.items() if assigns and name in present]

    def _has_devices(self, job: ClassAd) -> Formula:
        def fits(row: int) -> float:
            return float(self._judge.portion(self._slots[row], job) is not None)

        return tabulated(self._memory, Reach(opaque=True), fits)

    def _portion_of(self, slot: Slot, bid: Bid, portion: Portion) -> Portion | None:
        return self._judge.portion(slot, bid.ad) if self._needs_devices(portion) else portion
