"""Offers from some rows, best first, with no more work than the offers drawn call for.

Most searches draw a few offers from thousands of rows. So the best few rows are picked out and
sorted, and more only when those run out, and a deferred filter sees a row only when its turn comes.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from negotiator.matchmaker.index.bitsets import Bits, Mask, Rows, rows_of
from negotiator.matchmaker.index.formulas import Formula
from negotiator.matchmaker.index.planner import Key
from negotiator.matchmaker.index.table import Grouping
from negotiator.matchmaker.matching.offers import MatchCost, Offer

FIRST_BATCH = 12
_GROWTH = 6
#: Up to this many rows, one at a time is quicker than numpy.
FEW_ROWS = 8

#: The ranking keys and then minus the row, so that the larger is the better.
Ranked = tuple[float, float, float, float, int]


class CostByGroup:
    """The costs of rows, worked out once for each group of rows that cost the same."""

    def __init__(self, grouping: Grouping, work_out: Callable[[int], MatchCost]) -> None:
        self.grouping = grouping
        self._work_out = work_out
        self._known: dict[int, MatchCost] = {}

    def of(self, row: int, group: int | None = None) -> MatchCost:
        """Return the cost of a row. A caller that knows its group saves looking that up."""
        if group is None:
            group = self.grouping.of_row.item(row)
        cost = self._known.get(group)
        if cost is None:
            cost = self._known[group] = self._work_out(row)
        return cost


@dataclass
class CandidateSet:
    """Rows of one table that make a job one kind of offer, if they pass the deferred filters."""

    bits: Bits
    deferred: Sequence[Formula]
    by_group: CostByGroup
    #: Where each row of the table stands in the index.
    position_of: Sequence[int]
    keys: Callable[[], Sequence[Key]]
    make_offer: Callable[[Ranked, MatchCost], Offer]

    def __post_init__(self) -> None:
        self._offered: dict[int, MatchCost] = {}

    @cached_property
    def rows(self) -> Rows:
        """The rows in ascending order."""
        return rows_of(self.bits)

    def positions(self) -> list[int]:
        """Return the positions of the rows that pass."""
        return [self.position_of[row] for row in self.passing(self.rows).tolist()]

    def costs(self) -> set[MatchCost]:
        """Return the distinct costs. Rows that were offered may have changed, so are not read."""
        rows = self.rows
        if self._offered:
            rows = rows[~np.isin(rows, list(self._offered), kind="table")]
        return {*self._offered.values(), *self.costs_among(rows)}

    def costs_among(self, rows: Rows) -> dict[MatchCost, list[int]]:
        """Return the costs at which some of `rows` passes, with the groups that may have them."""
        groups_with: dict[MatchCost, list[int]] = {}
        confirmed = set()
        groups, samples = self.by_group.grouping.samples(rows)
        for group, row in zip(groups, samples, strict=True):
            cost = self.by_group.of(row, group)
            groups_with.setdefault(cost, []).append(group)
            if cost not in confirmed and (self.passes(row) or self._any_passes(rows, group)):
                confirmed.add(cost)
        return {cost: groups for cost, groups in groups_with.items() if cost in confirmed}

    def _any_passes(self, rows: Rows, group: int) -> bool:
        rows = rows[self.by_group.grouping.of_row[rows] == group]
        return next(self._passing_in_batches(rows), None) is not None

    def _passing_in_batches(self, rows: Rows) -> Iterator[int]:
        start, size = 0, FIRST_BATCH
        while start < len(rows):
            yield from self.passing(rows[start : start + size]).tolist()
            start, size = start + size, size * _GROWTH

    def unranked(self) -> Iterator[Offer]:
        """Yield the offers of the rows that pass, with 0 for each ranking key."""
        for row in self._passing_in_batches(self.rows):
            yield self.offer((0.0, 0.0, 0.0, 0.0, -row))

    def passes(self, row: int) -> bool:
        """Return whether the row passes every deferred filter."""
        return all(test.value(row) for test in self.deferred) if self.deferred else True

    def passing(self, rows: Rows) -> Rows:
        """Return the rows that pass every deferred filter."""
        if len(rows) <= FEW_ROWS:
            return np.array([row for row in rows.tolist() if self.passes(row)], np.intp)
        for test in self.deferred:
            rows = rows[test.values(rows) != 0]
        return rows

    def offer(self, ranked: Ranked) -> Offer:
        """Return the offer of a ranked row."""
        row = -ranked[-1]
        cost = self._offered[row] = self.by_group.of(row)
        return self.make_offer(ranked, cost)


class RankedCandidates:
    """The offers of a candidate set, best first."""

    def __init__(self, candidates: CandidateSet) -> None:
        self._candidates = candidates
        self._waiting = candidates.rows
        #: Better than all that are waiting, with the best last.
        self._next: list[Ranked] = []

    def __iter__(self) -> Iterator[Offer]:
        candidates, keys = self._candidates, self._candidates.keys()
        size, refusals, filtered = FIRST_BATCH, 0, False
        while self._next or len(self._waiting):
            if not self._next:
                chosen = _best(self._waiting, keys, size)
                rows, self._waiting = self._waiting[chosen], self._waiting[~chosen]
                if filtered := refusals > FEW_ROWS:
                    rows = candidates.passing(rows)
                columns = [key(rows).tolist() for key in keys]
                self._next = sorted(zip(*columns, (-rows).tolist(), strict=True))
                size *= _GROWTH
            elif (ranked := self._next.pop()) and (filtered or candidates.passes(-ranked[-1])):
                yield candidates.offer(ranked)
            else:
                refusals += 1

    def keep_only(self, admit: Callable[[MatchCost], bool]) -> None:
        """Drop at one stroke all the rows to come whose cost is refused."""
        returned = np.array([-ranked[-1] for ranked in self._next], np.intp)
        rows = np.concatenate([self._waiting, returned])
        grouping = self._candidates.by_group.grouping
        kept = np.zeros(len(grouping), np.bool_)
        for cost, groups in self._candidates.costs_among(rows).items():
            if admit(cost):
                kept[groups] = True
        self._waiting = self._waiting[kept[grouping.of_row[self._waiting]]]
        still = kept[grouping.of_row[returned]].tolist()
        self._next = [ranked for ranked, stays in zip(self._next, still, strict=True) if stays]


def _best(rows: Rows, keys: Sequence[Key], wanted: int) -> Mask:
    """Choose about `wanted` of the ascending rows, each of them better than any that is left."""
    if len(rows) <= 2 * wanted:
        return np.ones(len(rows), np.bool_)
    if not keys:
        return np.arange(len(rows)) < wanted
    values = keys[0](rows)
    least = np.partition(values, -wanted)[-wanted]
    chosen: Mask = values >= least
    if np.count_nonzero(chosen) > 4 * wanted:
        tied = values == least
        chosen[tied] = _best(rows[tied], keys[1:], wanted)
    return chosen
