"""The attribute of one name in each of many ads."""

from collections.abc import Iterable
from itertools import repeat

from negotiator.expr import ClassAd
from negotiator.expr.attribute import Attribute

Column = list[Attribute | None]

_FEW_NAMES = 16


class Columns(dict[str, Column]):
    """Each ad's attribute, or None, by lower-case name. A column is gathered on first use."""

    def __init__(self, ads: Iterable[ClassAd]) -> None:
        self.rows = [ad.attributes for ad in ads]

    def __missing__(self, name: str) -> Column:
        column = self[name] = list(map(dict.get, self.rows, repeat(name)))
        return column

    def distinct(self, names: set[str]) -> dict[str, list[Attribute]]:
        """Return the attributes that occur under each name, with few repeats."""
        if len(names) <= _FEW_NAMES:
            return {name: _distinct(self[name]) for name in names}
        found: dict[str, Column] = {name: [] for name in names}
        for row in self.rows:  # such as one name for each GPU in the pool
            for name in row.keys() & names:
                found[name].append(row[name])
        return {name: _distinct(column) for name, column in found.items()}


def _distinct(column: Column) -> list[Attribute]:
    return list({each.text: each for each in column if each}.values())
