"""The table of claimed slots, which puts the conditions of `preemption.py` to all its rows."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from negotiator.expr import ClassAd
from negotiator.expr.attribute import Attribute
from negotiator.matchmaker.index.bitsets import Bits, bits_of
from negotiator.matchmaker.index.filters import Filter, all_of
from negotiator.matchmaker.index.free_slots import OCCUPANT_COLUMN, Found, FreeSlots
from negotiator.matchmaker.index.table import Table
from negotiator.matchmaker.matching import preemption
from negotiator.matchmaker.matching.matcher import Matcher
from negotiator.matchmaker.matching.negotiator_attributes import OCCUPANT_USAGE
from negotiator.matchmaker.matching.offers import MatchRequest
from negotiator.matchmaker.outcome import Preemption
from negotiator.model.slots import Slot


class ClaimedSlots(FreeSlots):
    """Slots that a job would have to win by preemption, with their `Remote...` attributes."""

    may_be_occupied = True

    def _make_table(self) -> Table:
        self._rows_of: defaultdict[str, list[int]] = defaultdict(list)
        for row, slot in enumerate(self._slots):
            self._rows_of[slot.occupant or ""].append(row)
        self._added = {
            name: {
                **self._matcher.occupant_attributes(name),
                OCCUPANT_COLUMN: Attribute.of("", name),
            }
            for name in self._rows_of
        }
        ads = [slot.ad.attributes | self._added[slot.occupant or ""] for slot in self._slots]
        return Table(list(map(ClassAd.wrap, ads)), OCCUPANT_USAGE)

    def put(self, row: int, slot: Slot) -> bool:
        """Offer a row's own slot again. Another slot may have another occupant, and is refused."""
        return slot is self._slots[row] and super().put(row, slot)

    def begin_cycle(
        self, matcher: Matcher, positions: Mapping[str, int] | None, *, has_newer: bool
    ) -> bool:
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
        if by_rank := planner.passing(preferred, rows):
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
