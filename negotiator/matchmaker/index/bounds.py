"""Clauses that compare a slot's attribute with a job's number: `TARGET.Disk >= RequestDisk`.

These are the commonest clauses that differ from job to job. One side names an attribute of the
slot, and the other reads no slot. Where both are plain numbers, the clause is one comparison of
floats, which hold them exactly. Other rows are evaluated.
"""

from collections.abc import Callable
from math import isnan
from typing import Any, NamedTuple

import numpy as np

from negotiator.expr import nodes as tree
from negotiator.expr.nodes import Node, Scope
from negotiator.expr.operators import ORDERINGS
from negotiator.expr.values import is_true
from negotiator.matchmaker.index.bitsets import Rows
from negotiator.matchmaker.index.clause_cache import ClauseCache, JobSignature
from negotiator.matchmaker.index.formulas import Formula
from negotiator.matchmaker.index.table import Floats, plain_number
from negotiator.model.references import MyAd

#: Each comparison, and the same with its operands exchanged.
_EXCHANGED = {"<": ">", "<=": ">=", ">=": "<=", ">": "<"}


class Bound(NamedTuple):
    """A clause `holds(column, limit)`, where `column` is the slots' attribute `name`."""

    clause: Node
    side: MyAd
    name: str
    column: Floats
    holds: Callable[[Any, float], Any]
    limit: Node

    def test(self, cache: ClauseCache, job: JobSignature) -> Formula | None:
        """Return the clause's truth for this job, if its limit is a plain number."""
        clause, side, name, column, holds, _ = self
        references = job.with_job_references(cache.finder.find(self.limit, side))
        if references.slot or references.opaque or references.random:
            return None
        limit = plain_number(cache.evaluate(self.limit, side, job.ad, 0))

        def value(row: int) -> float:
            if isnan(number := column.item(row)):
                return is_true(cache.evaluate(clause, side, job.ad, row))
            return float(holds(number, limit))

        def values(rows: Rows) -> Any:
            numbers = column if rows is cache.table.every_row else column[rows]
            truths = holds(numbers, limit)
            if name in cache.table.changing and isnan(numbers.sum()):  # no longer a number
                unusual = np.isnan(numbers)
                truths[unusual] = [value(row) for row in rows[unusual].tolist()]
            return truths

        return None if isnan(limit) else Formula(value, values, costly=False)


def bound_in(clause: Node, side: MyAd, cache: ClauseCache) -> Bound | None:
    """Return the clause as a `Bound`, if it is one and the attribute is a number in every row."""
    if type(clause) is not tree.Binary or clause.operator not in _EXCHANGED:
        return None
    scope = Scope.MY if side is MyAd.SLOT else Scope.TARGET
    left, right = map(tree.bare, clause.children)
    as_written, exchanged = ORDERINGS[clause.operator], ORDERINGS[_EXCHANGED[clause.operator]]
    for name, holds, limit in ((left, as_written, right), (right, exchanged, left)):
        if type(name) is tree.Reference and name.scope is scope and not (name.opaque or name.timed):
            column = cache.table.numbers(name.name)
            if column is not None and not isnan(column.sum()):
                return Bound(clause, side, name.name, column, holds, limit)
    return None
