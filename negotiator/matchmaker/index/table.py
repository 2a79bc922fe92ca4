"""Slot ads as columns, each built when it is first asked for.

Rows are grouped by the *text* of their attributes, never by value, so `1`, `1.0` and `true` stay
apart, as do `"a"`, `"A"` and an absent attribute. A group's number is never given to other text.
What is known of a group therefore stays true however the rows change.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import count
from math import nan
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from negotiator.expr import ClassAd, ClassAdException
from negotiator.expr.attribute import Attribute
from negotiator.expr.values import NUMBERS, Result
from negotiator.matchmaker.index.bitsets import Rows
from negotiator.model.columns import Columns
from negotiator.model.references import References

Floats: TypeAlias = NDArray[np.float64]
Texts: TypeAlias = list[str | None]

#: From here on a float64 cannot hold every integer.
INEXACT = 2.0**53
#: Grouping by more names than this would cost more than it saves.
MOST_NAMES = 24


def plain_number(value: Result) -> float:
    """Return a number or boolean that a float64 holds exactly, and NaN for any other value."""
    return float(value) if type(value) in NUMBERS and abs(value) < INEXACT else nan


class Grouping:
    """Numbers the rows so that those with equal keys have equal numbers."""

    def __init__(self, keys: Sequence[Hashable]) -> None:
        self._numbers = defaultdict[Hashable, int](count().__next__)
        self.of_row: Rows = np.fromiter(map(self._numbers.__getitem__, keys), np.intp, len(keys))

    def __len__(self) -> int:
        return len(self._numbers)

    def move(self, row: int, key: Hashable) -> None:
        """Put a row in the group of another key."""
        self.of_row[row] = self._numbers[key]

    def samples(self, rows: Rows) -> tuple[list[int], list[int]]:
        """Return the groups that occur among `rows`, and one of those rows for each."""
        sample = np.full(len(self._numbers), -1)
        sample[self.of_row[rows]] = rows
        groups = (sample >= 0).nonzero()[0]
        return groups.tolist(), sample[groups].tolist()


class Table:
    """Slot ads as rows, with columns and groupings that are kept up to date as rows change."""

    def __init__(self, ads: list[ClassAd], changing: Iterable[str] = ()) -> None:
        self.ads = ads
        self.columns = Columns(ads)
        self.every_row: Rows = np.arange(len(ads))
        #: The names under which rows have changed, or are expected to.
        self.changing = set(changing)
        self._texts: dict[str, Texts] = {}
        self._numbers: dict[str, Floats | None] = {}
        self._groupings: dict[frozenset[str], Grouping] = {}
        #: By name, the groupings that go by it, each with all its columns.
        self._grouped_by: defaultdict[str, list[tuple[Grouping, list[Texts]]]] = defaultdict(list)
        self._apart: Grouping | None = None

    def is_fixed(self, references: References) -> bool:
        """Return whether an expression with these references should keep its values."""
        return not (references.opaque or references.random) and self.changing.isdisjoint(
            references.slot
        )

    def grouping(self, references: References) -> Grouping:
        """Return groups of rows that are alike to an expression with these references."""
        names = references.slot
        if references.opaque or references.random or len(names) > MOST_NAMES:
            if self._apart is None:
                self._apart = Grouping(range(len(self.ads)))
            return self._apart
        if names not in self._groupings:
            columns = [self._column(name) for name in names] or [[None] * len(self.ads)]
            keys = list(zip(*columns, strict=True)) if len(columns) > 1 else columns[0]
            self._groupings[names] = grouping = Grouping(keys)
            for name in names:
                self._grouped_by[name].append((grouping, columns))
        return self._groupings[names]

    def numbers(self, name: str) -> Floats | None:
        """Return a column of plain numbers and NaN, or None if it holds no number to begin with."""
        if name not in self._numbers:
            column = self.columns[name]
            known = [each.constant if each else nan for each in column]
            if set(map(type, known)) <= NUMBERS:
                values = np.array(known, float)
                values[np.abs(values) >= INEXACT] = nan
            else:
                values = np.array(list(map(_number_in, column)))
            self._numbers[name] = None if np.isnan(values).all() else values
        return self._numbers[name]

    def put(self, row: int, ad: ClassAd) -> None:
        """Give a row another ad. `change` must then be told how it differs."""
        self.ads[row], self.columns.rows[row] = ad, ad.attributes

    def change(self, rows: Sequence[int], changes: Mapping[str, Attribute | None]) -> None:
        """Note that the ads of these rows now have these attributes, or with None lack them."""
        self.changing.update(changes)
        for name, attribute in changes.items():
            if (column := self.columns.get(name)) is not None:
                for row in rows:
                    column[row] = attribute
            if (texts := self._texts.get(name)) is not None:
                for row in rows:
                    texts[row] = attribute.text if attribute else None
            if (numbers := self._numbers.get(name)) is not None:
                numbers[rows[0] if len(rows) == 1 else rows] = _number_in(attribute)
        for name in changes:
            for grouping, columns in self._grouped_by.get(name, ()):
                for row in rows:
                    key = tuple([column[row] for column in columns])
                    grouping.move(row, key if len(key) > 1 else key[0])
        if self._apart is not None:
            for row in rows:
                self._apart.move(row, len(self._apart))

    def _column(self, name: str) -> Texts:
        if name not in self._texts:
            self._texts[name] = [each.text if each else None for each in self.columns[name]]
        return self._texts[name]


def _number_in(attribute: Attribute | None) -> float:
    try:
        return plain_number(attribute.literal()) if attribute else nan
    except ClassAdException:
        return nan
