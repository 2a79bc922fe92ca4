"""A clause that tells few kinds of row apart, such as `TARGET.OpSys == "LINUX"`.

Rows of one group have the same text for all that the clause can read. So it is put to one row of
each, and the answer is the union of the groups that pass, with no work for each row.
"""

from negotiator.expr import ClassAd
from negotiator.expr.nodes import Node
from negotiator.expr.values import is_true
from negotiator.matchmaker.columns.bitsets import Bits, bits_of
from negotiator.matchmaker.columns.memory import Memory
from negotiator.model.reach import Reach, Side

#: With more groups than this, arithmetic on columns may well be quicker.
FEW_GROUPS = 48


def rows_passing(
    memory: Memory, clause: Node, side: Side, job: ClassAd, reach: Reach, among: Bits = -1
) -> Bits | None:
    """Return the rows where the clause is true, or None if they are too unlike or may change.

    The answer holds only for the rows `among` those given.
    """
    if not memory.table.is_fixed(reach):
        return None
    groups, passing = memory.fact(_groups, memory, reach.slot), 0
    for row, rows in groups:
        if rows & among and is_true(memory.evaluate(clause, side, job, row)):
            passing |= rows
    return passing if groups else None


def _groups(memory: Memory, names: frozenset[str]) -> list[tuple[int, Bits]]:
    """Return one row and all the rows of each group, or nothing if there are many."""
    if not names:
        return [(0, -1)]
    grouping = memory.table.grouping(Reach(names))
    if len(grouping) > FEW_GROUPS:
        return []
    groups, samples = grouping.samples(memory.table.every_row)
    return [(row, bits_of(grouping.of_row == n)) for n, row in zip(groups, samples, strict=True)]
