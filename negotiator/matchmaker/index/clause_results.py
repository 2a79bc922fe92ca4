"""Results of a clause that tells few slot classes apart, such as `TARGET.OpSys == "LINUX"`.

Rows of one group have the same text for all that the clause can read. So it is evaluated in one row
of a group, when some row of that group is first tested, and there is no work for each row.
"""

from collections.abc import Callable

from negotiator.expr.values import Result, is_true
from negotiator.matchmaker.index.bitsets import Bits, bits_of
from negotiator.matchmaker.index.clause_cache import ClauseCache
from negotiator.model.references import References

#: With more groups than this, arithmetic on columns may well be quicker.
FEW_GROUPS = 48

#: One row of each group, and all its rows.
Groups = list[tuple[int, Bits]]


class ClauseResults:
    """One clause's result for each group of rows, evaluated on demand.

    It constrains only the `holders`, the rows that have the clause.
    """

    __slots__ = ("_failing", "_groups", "_untested", "_value_in")
    deferred = ()

    def __init__(self, value_in: Callable[[int], Result], groups: Groups, holders: Bits) -> None:
        self._value_in, self._groups = value_in, groups
        self._untested, self._failing = holders, 0

    def narrow(self, rows: Bits) -> Bits:
        """Return those of the rows that pass the clause, or do not have it."""
        if wanted := rows & self._untested:
            tested = failing = 0
            for sample, members in self._groups:
                if members & wanted:
                    tested |= members
                    if not is_true(self._value_in(sample)):
                        failing |= members
            self._failing |= failing & self._untested
            self._untested &= ~tested
        return rows & ~self._failing if self._failing else rows


def few_groups(cache: ClauseCache, references: References) -> Groups:
    """Return the groups of rows that are alike in these references.

    The list is empty if there are too many groups, or if the rows may change in what is read.
    """
    return cache.fact(_groups, cache, references.slot) if cache.table.is_fixed(references) else []


def _groups(cache: ClauseCache, names: frozenset[str]) -> Groups:
    if not names:
        return [(0, -1)]
    grouping = cache.table.grouping(References(names))
    if len(grouping) > FEW_GROUPS:
        return []
    groups, samples = grouping.samples(cache.table.every_row)
    return [(row, bits_of(grouping.of_row == n)) for n, row in zip(groups, samples, strict=True)]
