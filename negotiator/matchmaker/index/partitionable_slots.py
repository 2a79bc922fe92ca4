"""The table of partitionable slots that the cycle carves."""

from typing import NamedTuple

import numpy as np

from negotiator.expr import ClassAd
from negotiator.matchmaker.index.bitsets import Bits, bits_of, rows_of
from negotiator.matchmaker.index.clause_cache import CachedQuery
from negotiator.matchmaker.index.formulas import FEW_GROUPS, Formula, tabulated
from negotiator.matchmaker.index.free_slots import FEW_ROWS, Found, FreeSlots
from negotiator.matchmaker.index.table import Grouping, Table
from negotiator.matchmaker.matching import partitionable
from negotiator.matchmaker.matching.common_files import uses_common_files
from negotiator.matchmaker.matching.offers import MatchRequest
from negotiator.model import attributes as attr
from negotiator.model.portions import Portion, whole_if_possible
from negotiator.model.references import References
from negotiator.model.slots import Slot


class _Consumption(NamedTuple):
    """What a job would consume in each group of rows, worked out as the groups are met."""

    grouping: Grouping
    portions: dict[int, Portion | None]
    #: Whether it reads nothing that carving changes.
    steady: bool


class PartitionableSlots(FreeSlots):
    """Slots with the same resources, of which a job takes a portion."""

    starts_fixed = False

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
        if uses_common_files(request.ad):  # What it takes depends on each host's catalogs.
            self._ask_matcher(rows, request, found)
            return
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
