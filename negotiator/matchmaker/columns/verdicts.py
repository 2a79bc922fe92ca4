"""A clause that tells few kinds of row apart, such as `TARGET.OpSys == "LINUX"`.

Rows of one group have the same text for all that the clause can read. So it is put to one row of
a group, when some row of that group is first asked about, and there is no work for each row.
"""

from collections.abc import Callable

from negotiator.expr.values import Result, is_true
from negotiator.matchmaker.columns.bitsets import Bits, bits_of
from negotiator.matchmaker.columns.memory import Memory
from negotiator.model.reach import Reach

#: With more groups than this, arithmetic on columns may well be quicker.
FEW_GROUPS = 48

#: One row of each group, and all its rows.
Groups = list[tuple[int, Bits]]


class Verdicts:
    """Constrains only the `holders`, the rows that have the clause."""

    __slots__ = ("_failing", "_groups", "_unasked", "_value_in")
    doubts = ()

    def __init__(self, value_in: Callable[[int], Result], groups: Groups, holders: Bits) -> None:
        self._value_in, self._groups = value_in, groups
        self._unasked, self._failing = holders, 0

    def narrow(self, rows: Bits) -> Bits:
        if wanted := rows & self._unasked:
            asked = failing = 0
            for sample, members in self._groups:
                if members & wanted:
                    asked |= members
                    if not is_true(self._value_in(sample)):
                        failing |= members
            self._failing |= failing & self._unasked
            self._unasked &= ~asked
        return rows & ~self._failing if self._failing else rows


def few_groups(memory: Memory, reach: Reach) -> Groups:
    """Return nothing if the rows are too unlike, or may change."""
    return memory.fact(_groups, memory, reach.slot) if memory.table.is_fixed(reach) else []


def _groups(memory: Memory, names: frozenset[str]) -> Groups:
    if not names:
        return [(0, -1)]
    grouping = memory.table.grouping(Reach(names))
    if len(grouping) > FEW_GROUPS:
        return []
    groups, samples = grouping.samples(memory.table.every_row)
    return [(row, bits_of(grouping.of_row == n)) for n, row in zip(groups, samples, strict=True)]
