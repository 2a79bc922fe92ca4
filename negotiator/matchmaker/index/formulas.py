"""An expression's value for one job and many rows at once.

There are two ways to get it. *Tabulating* evaluates one real slot of each group of rows that have
the same text for all that the expression can read, which is exact for any expression. *Arithmetic*
runs the operators on float64 columns. It is exact for plain numbers below 2^53; anything else
becomes NaN and spreads, and the rows that end as NaN are tabulated instead.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from math import isnan, nan
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from negotiator.expr import nodes as tree
from negotiator.expr.nodes import Node, Scope
from negotiator.expr.values import Result
from negotiator.matchmaker.index.bitsets import Rows
from negotiator.matchmaker.index.clause_cache import CachedQuery, ClauseCache, JobSignature
from negotiator.matchmaker.index.table import INEXACT, Floats, Grouping, plain_number
from negotiator.model.references import MyAd, References

#: With more groups than this, tabulating is left until a row is about to be offered.
FEW_GROUPS = 128
_LARGEST_ARITHMETIC = 200  # nodes

_ARITHMETIC = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide}
_COMPARISONS = {
    "<": np.less,
    "<=": np.less_equal,
    "==": np.equal,
    "!=": np.not_equal,
    ">=": np.greater_equal,
    ">": np.greater,
}

#: Gives an array, or one number for all the rows.
Values: TypeAlias = Callable[[Rows], Any]


class Tabulated:
    """A function of a row, called once for each group of rows that are alike to it."""

    def __init__(
        self, cache: ClauseCache, references: References, function: Callable[[int], float]
    ) -> None:
        self._cache = cache
        self._references = references
        self._function = function
        self._values = np.empty(0)
        self._known = np.empty(0, np.bool_)

    @cached_property
    def _grouping(self) -> Grouping:
        return self._cache.table.grouping(self._references)

    @property
    def costly(self) -> bool:
        """Whether getting the values of all rows would take many evaluations."""
        return (
            self._references.opaque or self._references.random or len(self._grouping) > FEW_GROUPS
        )

    def value(self, row: int) -> float:
        """Return the value for one row, calling the function if its group is new."""
        group = self._grouping.of_row.item(row)
        if group >= len(self._known):
            self._grow()
        if not self._known.item(group):
            self._values[group] = self._function(row)
            self._known[group] = True
        return self._values.item(group)

    def values(self, rows: Rows) -> Floats:
        """Return the values for these rows, calling the function for each new group."""
        if len(self._grouping) > len(self._known):
            self._grow()
        groups = self._grouping.of_row[rows]
        known = self._known[groups]
        if not known.all():
            fresh, samples = self._grouping.samples(rows[~known])
            self._values[fresh] = [self._function(row) for row in samples]
            self._known[fresh] = True
        return self._values[groups]

    def _grow(self) -> None:
        extra = max(len(self._grouping) - len(self._known), len(self._known) // 2)
        self._values = np.concatenate([self._values, np.zeros(extra)])
        self._known = np.concatenate([self._known, np.zeros(extra, np.bool_)])
        self._cache.count_bytes(9 * extra)


class Formula(NamedTuple):
    """A number for each row of a table, to be had for one row or for many at once."""

    value: Callable[[int], float]
    values: Callable[[Rows], Floats]
    #: Whether working it out for all rows would take many evaluations.
    costly: bool
    #: Whether it is one number for every row, as when the left side of `||` is true.
    constant: bool = False


class _Term(NamedTuple):
    """Part of an expression: plain numbers, and NaN where the value is anything else."""

    values: Values
    costly: bool = False
    constant: float | None = None


def tabulated(
    cache: ClauseCache, references: References, function: Callable[[int], float]
) -> Formula:
    """Return a formula that calls `function` once for each group of like rows."""
    table = Tabulated(cache, references, function)
    return Formula(table.value, table.values, table.costly)


def formula(
    cache: ClauseCache,
    node: Node,
    side: MyAd,
    job: JobSignature,
    references: References,
    convert: Callable[[Result], float],
    is_key: bool = False,
) -> Formula:
    """Return a formula for `convert` of the expression's value.

    `convert` must leave a plain number as it is. A ranking key (`is_key`) is used again as rows
    change.
    """
    builder = _TermBuilder(cache, side, job, is_key and not cache.table.is_fixed(references))

    def evaluate(row: int) -> float:
        return convert(cache.evaluate(node, side, job.ad, row))

    term = builder.arithmetic(node, references)
    if term is None:
        return tabulated(cache, references, evaluate)
    fallback = Tabulated(cache, references, evaluate)

    def values(rows: Rows) -> Floats:
        numbers = term.values(rows)
        result: Floats = numbers if np.ndim(numbers) else np.full(len(rows), numbers)
        unusual = np.isnan(result)
        if unusual.any():
            result[unusual] = fallback.values(rows[unusual])
        return result

    constant = term.constant is not None and not isnan(term.constant)
    return Formula(evaluate, values, term.costly, constant)


class _TermBuilder:
    """Translates an expression, for one job, into numpy operations on columns."""

    def __init__(self, cache: ClauseCache, side: MyAd, job: JobSignature, is_reused: bool) -> None:
        """If the result `is_reused` as rows change, its fixed parts are worked out just once."""
        self._is_reused = is_reused
        self._cache = cache
        self._table = cache.table
        self._side = side
        self._job = job

    def find(self, node: Node) -> References:
        """Return the expression's references, followed through the job's attributes."""
        return self._job.with_job_references(self._cache.finder.find(node, self._side))

    def evaluate(self, node: Node, row: int) -> Result:
        """Evaluate the expression between the job and one row's slot."""
        return self._cache.evaluate(node, self._side, self._job.ad, row)

    def arithmetic(self, node: Node, references: References) -> _Term | None:
        """Return the expression as operations on columns, unless that would gain nothing."""
        if references.opaque or references.random or node.size > _LARGEST_ARITHMETIC:
            return None
        if not references.slot:
            return _constant(plain_number(self.evaluate(node, 0)))
        match node := tree.bare(node):
            case tree.Reference():
                return self._column(node, references)
            case tree.And() | tree.Or():
                return self._chain(node)
            case tree.Conditional() | tree.Call("ifthenelse", (_, _, _)):
                return self._choice(*node.children)
            case tree.Unary("!", operand):
                return _combine(_compare(np.equal), [self._term(operand), _constant(0.0)])
            case tree.Call("isundefined", (tree.Reference() as name,)):
                column = self._column(name, references)  # A plain number is defined.
                return column and _combine(np.multiply, [column, _constant(0.0)])
            case tree.Binary():
                return self._binary(node)
        return None

    def _term(self, node: Node) -> _Term:
        """Return a subexpression as arithmetic if possible, and else tabulated."""
        references = self.find(node)
        if (term := self.arithmetic(node, references)) is None:
            leaf = self._cache.fact(_leaf, self._cache, node, self._side).answer(self._job)
            term = _Term(leaf.values, leaf.costly)
        if (
            self._is_reused
            and references.slot
            and self._table.is_fixed(references)
            and not term.costly
        ):
            column = np.broadcast_to(term.values(self._table.every_row), len(self._table.ads))
            self._cache.count_bytes(column.nbytes)
            return term._replace(values=column.__getitem__)
        return term

    def _column(self, node: tree.Reference, references: References) -> _Term | None:
        """Return the column that a name stands for, if it is surely the slot's number.

        A row that lacks the attribute, or holds an expression under it, is NaN.
        """
        slot_scope = Scope.MY if self._side is MyAd.SLOT else Scope.TARGET
        in_slot = node.scope is slot_scope or (
            node.scope is Scope.UNSCOPED
            and (self._side is MyAd.SLOT or node.name not in self._job.ad.attributes)
        )
        if (
            not in_slot
            or node.timed
            or references.slot != {node.name}
            or references.job - {node.name}
        ):
            return None
        numbers = self._table.numbers(node.name)
        return None if numbers is None else _Term(numbers.__getitem__)

    def _binary(self, node: tree.Binary) -> _Term | None:
        if node.operator in _COMPARISONS:
            operate = _compare(_COMPARISONS[node.operator])
        elif node.operator in _ARITHMETIC and (node.operator != "/" or _is_real(node.right)):
            operate = _calculate(_ARITHMETIC[node.operator])
        else:
            return None
        if any(self._holds_no_number(operand) for operand in node.children):
            return None
        return _combine(operate, [self._term(operand) for operand in node.children])

    def _holds_no_number(self, node: Node) -> bool:
        """Return whether this is a string or the like, so that every row would end as NaN."""
        if type(node) is tree.Literal:
            return isnan(plain_number(node.value))
        if type(node) is not tree.Reference:
            return False
        references = self.find(node)
        if not (references.slot or references.opaque or references.random):
            return isnan(plain_number(self.evaluate(node, 0)))
        return references.slot == {node.name} and self._table.numbers(node.name) is None

    def _chain(self, node: tree.And | tree.Or) -> _Term | None:
        decisive = float(type(node) is tree.Or)
        terms: list[_Term] = []
        for operand in node.operands:
            term = self._term(operand)
            if term.constant is not None and isnan(term.constant):
                return None
            if term.constant is None or bool(term.constant) == decisive:
                terms.append(term)
                if term.constant is not None:
                    break

        def chain(*operands: Any) -> Any:
            result: Any = 1.0 - decisive
            for value in reversed(operands):
                passes = value == 0 if decisive else value != 0
                result = np.where(np.isnan(value), nan, np.where(passes, result, decisive))
            return result

        return _combine(chain, terms)

    def _choice(self, condition: Node, then: Node, otherwise: Node) -> _Term | None:
        test = self._term(condition)
        if test.constant is None:
            return _combine(_choose, [test, self._term(then), self._term(otherwise)])
        return None if isnan(test.constant) else self._term(then if test.constant else otherwise)


def _leaf(cache: ClauseCache, node: Node, side: MyAd) -> CachedQuery[Tabulated]:
    """Return the query that tabulates a subexpression for a job."""

    def work_out(job: JobSignature, references: References) -> Tabulated:
        return Tabulated(
            cache, references, lambda row: plain_number(cache.evaluate(node, side, job.ad, row))
        )

    return CachedQuery(cache, cache.finder.find(node, side), work_out)


def _is_real(node: Node) -> bool:
    """Return whether this is a real literal that numpy divides by as ClassAds do.

    Integers divide otherwise, and a tiny divisor could overflow.
    """
    return type(node) is tree.Literal and type(node.value) is float and abs(node.value) > 1e-100


def _constant(value: float) -> _Term:
    return _Term(lambda rows: value, constant=value)


def _combine(operate: Callable[..., Any], terms: Sequence[_Term]) -> _Term:
    if all(term.constant is not None for term in terms):
        return _constant(float(operate(*[term.constant for term in terms])))
    parts = [term.values for term in terms]
    costly = any(term.costly for term in terms)
    return _Term(lambda rows: operate(*[part(rows) for part in parts]), costly)


def _compare(holds: np.ufunc) -> Callable[[Any, Any], Any]:
    return lambda left, right: np.where(np.isnan(left + right), nan, holds(left, right))


def _calculate(operate: np.ufunc) -> Callable[[Any, Any], Any]:
    def calculate(left: Any, right: Any) -> Any:
        result = operate(left, right)
        return np.where(np.abs(result) < INEXACT, result, nan)

    return calculate


def _choose(condition: Any, then: Any, otherwise: Any) -> Any:
    return np.where(np.isnan(condition), nan, np.where(condition != 0, then, otherwise))
