"""The tests and ranking keys that the matcher applies to one slot, for a whole table."""

from collections.abc import Callable, Iterable, Set
from functools import partial
from math import inf, isnan
from typing import TypeVar

import numpy as np

from negotiator.expr import ClassAd
from negotiator.expr import nodes as tree
from negotiator.expr.nodes import Node, Scope
from negotiator.expr.operators import ORDERINGS
from negotiator.expr.values import Result, as_number, is_true
from negotiator.matchmaker.index.bitsets import Bits, Mask, Rows, bits_of, rows_of
from negotiator.matchmaker.index.bounds import bound_in
from negotiator.matchmaker.index.clause_cache import CachedQuery, ClauseCache, JobSignature
from negotiator.matchmaker.index.clause_results import ClauseResults, few_groups
from negotiator.matchmaker.index.clauses import REQUIREMENTS, Bundle, SlotClauses
from negotiator.matchmaker.index.filters import Conjunct, Conjunction, Filter, Test
from negotiator.matchmaker.index.formulas import Formula, formula, tabulated
from negotiator.matchmaker.index.table import Floats
from negotiator.model.references import MyAd, References, expression_of, joined
from negotiator.policy.policy import Policy

_T = TypeVar("_T")
_RANK = tree.Reference(Scope.MY, "rank", "MY.Rank")
#: No job's budget is charged for planning. So conjunctions of more than so many clauses are split
#: only until they come to `_MOST_IN_LONG_ONES` different clauses, and then are evaluated whole.
_MOST_CLAUSES = 100
_MOST_IN_LONG_ONES = 5000
Key = Callable[[Rows], Floats]


class _Circular(Exception):
    """A clause reads the attribute that it is part of, so it cannot be tested apart from it."""


class Planner:
    """Turns a job's and the policy's expressions into filters and ranking keys for a table."""

    def __init__(self, cache: ClauseCache, policy: Policy) -> None:
        self._cache = cache
        self._table = cache.table
        self._policy = policy
        self._clauses: SlotClauses | None = None
        self._in_long_ones: set[Node] = set()

    def note_change(self, changed: Iterable[str]) -> None:
        """Drop the slots' clauses and the clause cache, if a changed name can alter those."""
        if self._clauses and not self._clauses.names.isdisjoint(changed):
            self._clauses = None
            self._cache.forget()

    def requirements(self, job: ClassAd, among: Bits) -> Filter | None:
        """Return the test of both `Requirements`, or None if only the matcher can make it."""
        signature = self._cache.signature(job)
        try:
            return self._cache.fact(self._requirements).answer(signature).filter_(signature, among)
        except _Circular:
            return None

    def condition(self, node: Node | None, job: ClassAd, among: Bits) -> Filter:
        """Return the test that an expression in the slot is the boolean true, if there is one."""
        if node is None:
            return Filter()
        signature = self._cache.signature(job)
        return self._cache.fact(self._condition, node).answer(signature).filter_(signature, among)

    def keys(self, job: ClassAd, preempting: bool) -> tuple[Key, ...]:
        """Return the ranking keys, less the kind of match."""
        return self._cache.fact(self._keys, preempting).answer(self._cache.signature(job))

    def passing(self, filter_: Filter, among: Bits) -> Bits:
        """Return those rows `among` these that pass the filter and its deferred filters."""
        passing = among & filter_.rows
        for test in filter_.deferred:
            rows, mask = rows_of(passing), np.zeros(len(self._table.ads), np.bool_)
            mask[rows] = test.values(rows) != 0
            passing = bits_of(mask)
        return passing

    def _requirements(self) -> CachedQuery[Conjunction]:
        cache = self._cache
        clauses = self._clauses = self._clauses or SlotClauses(self._table)
        of_slots = [
            self._test(node, MyAd.SLOT, rows, within) for (node, within), rows in clauses.common
        ]
        of_slots += [self._bundle_test(bundle, clauses) for bundle in clauses.bundles]

        def with_clauses_of(node: Node) -> list[Conjunct]:
            return self._tests(node, MyAd.JOB) + of_slots

        def work_out(job: JobSignature, _: References) -> Conjunction:
            cache.count_bytes(len(self._table.ads) // 4)
            return Conjunction(cache.fact(with_clauses_of, self._expanded(REQUIREMENTS, job)))

        both = frozenset({"requirements"})
        return CachedQuery(cache, cache.finder.follow(References(both, both)), work_out)

    def _condition(self, node: Node) -> CachedQuery[Conjunction]:
        tests = self._tests(_as_boolean(node), MyAd.SLOT)
        return self._query(node, MyAd.SLOT, lambda *_: Conjunction(tests))

    def _keys(self, preempting: bool) -> CachedQuery[tuple[Key, ...]]:
        cache, policy = self._cache, self._policy
        last = policy.preemption_rank if preempting else None
        ranks = (policy.pre_job_rank, policy.post_job_rank, last)

        def key(node: Node | None, side: MyAd, job: JobSignature) -> Key:
            return cache.fact(self._key, node, side).answer(job) if node else _no_key

        def work_out(job: JobSignature, _: References) -> tuple[Key, ...]:
            first, third, last = (key(node, MyAd.SLOT, job) for node in ranks)
            return first, key(self._expanded(_RANK, job), MyAd.JOB, job), third, last

        references = [cache.finder.find(node, MyAd.SLOT) for node in ranks if node]
        return CachedQuery(
            cache, joined([*references, References(job=frozenset({"rank"}))]), work_out
        )

    def _query(
        self, node: Node, side: MyAd, work_out: Callable[[JobSignature, References], _T]
    ) -> CachedQuery[_T]:
        return CachedQuery(self._cache, self._cache.finder.find(node, side), work_out)

    def _expanded(self, name: tree.Reference, job: JobSignature) -> Node:
        """Return the job's expression of that name, unless it could come round to read itself."""
        node = expression_of(job.ad.attributes.get(name.name))
        return node if node and name.name not in job.references_of(name.name).job else name

    def _tests(self, node: Node, side: MyAd) -> list[Conjunct]:
        """Return a conjunct for each clause of the expression."""
        clauses = [*tree.conjuncts(node)]
        if len(clauses) > _MOST_CLAUSES:
            if len(planned := self._in_long_ones.union(clauses)) <= _MOST_IN_LONG_ONES:
                self._in_long_ones = planned
            else:
                clauses = [node]
        return [self._cache.fact(self._test, clause, side) for clause in clauses]

    def _test(
        self, node: Node, side: MyAd, holders: Mask | None = None, within: Set[str] = frozenset()
    ) -> Conjunct:
        """Return the conjunct for one clause, which picks the cheapest test for each job.

        A slot's clause stands `within` some attributes, and constrains only its `holders`.
        """
        cache, bound = self._cache, bound_in(node, side, self._cache)
        holders = None if holders is None or holders.all() else holders
        held = -1 if holders is None else bits_of(holders)

        def work_out(job: JobSignature, references: References) -> Test:
            if not within.isdisjoint(references.slot):
                raise _Circular
            test = bound and bound.test(cache, job)
            # Comparing all rows is quicker than picking some out.
            if test and self._is_worth_keeping(test, references):
                return Filter(self._filter(test, references).rows | ~held)
            if groups := few_groups(cache, references):
                cache.count_bytes(len(self._table.ads) // 4)
                return ClauseResults(partial(cache.evaluate, node, side, job.ad), groups, held)
            test = test or formula(cache, node, side, job, references, _truth)
            return self._filter(test if holders is None else _only_for(holders, test), references)

        return Conjunct(held, self._query(node, side, work_out))

    def _bundle_test(self, bundle: Bundle, clauses: SlotClauses) -> Conjunct:
        cache, group_of_row = self._cache, clauses.grouping.of_row

        def passes(job: ClassAd, row: int) -> float:
            for node in bundle.nodes.get(group_of_row.item(row), ()):
                if not is_true(cache.evaluate(node, MyAd.SLOT, job, row)):
                    return 0.0
            return 1.0

        def work_out(job: JobSignature, references: References) -> Test:
            if references.slot & bundle.within:
                raise _Circular
            by_clause_set = references._replace(slot=references.slot | clauses.names)
            return self._filter(
                tabulated(cache, by_clause_set, partial(passes, job.ad)), references
            )

        nodes = {node for nodes in bundle.nodes.values() for node in nodes}
        start = joined([cache.finder.find(node, MyAd.SLOT) for node in nodes])
        return Conjunct(-1, CachedQuery(cache, start, work_out))

    def _filter(self, test: Formula, references: References) -> Filter:
        """Apply a test to every row now if that is worth it, and else defer it."""
        if not self._is_worth_keeping(test, references):
            return Filter(deferred=(test,))
        self._cache.count_bytes(len(self._table.ads) // 8)
        return Filter(bits_of(test.values(self._table.every_row).astype(np.bool_, copy=False)))

    def _key(self, node: Node, side: MyAd) -> CachedQuery[Key]:
        convert = partial(_number, 0.0 if side is MyAd.JOB else -inf)

        def work_out(job: JobSignature, references: References) -> Key:
            rank = formula(self._cache, node, side, job, references, convert, is_key=True)
            if side is MyAd.SLOT:
                rank = _rounded(rank)
            if not self._is_worth_keeping(rank, references):
                return rank.values
            column = rank.values(self._table.every_row)
            self._cache.count_bytes(column.nbytes)
            return column.__getitem__

        return self._query(node, side, work_out)

    def _is_worth_keeping(self, worked: Formula, references: References) -> bool:
        """Whether to work it out for every row now, and keep the result."""
        steady = worked.constant or self._table.changing.isdisjoint(references.slot)
        return steady and not worked.costly


def _no_key(rows: Rows) -> Floats:
    return np.full(len(rows), -inf)


def _truth(value: Result) -> float:
    return float(is_true(value))


def _number(default: float, value: Result) -> float:
    number = as_number(value)
    return default if number is None or isnan(number) else number


def _as_boolean(node: Node) -> Node:
    """Return an expression that is true just when `node` is the boolean true, and not 1."""
    match tree.bare(node):
        case tree.And() | tree.Or():
            return node
        case tree.Binary(operator) if operator in ORDERINGS:
            return node
    return tree.Binary("=?=", tree.Parens(node), tree.Literal(True))


def _only_for(holders: Mask, test: Formula) -> Formula:
    """Return the test for the `holders`, and 1 for every other row."""

    def values(rows: Rows) -> Floats:
        result, bound = np.ones(len(rows)), holders[rows]
        result[bound] = test.values(rows[bound])
        return result

    def value(row: int) -> float:
        return test.value(row) if holders.item(row) else 1.0

    return Formula(value, values, test.costly, test.constant)


def _rounded(rank: Formula) -> Formula:
    """Return the rank in single precision, as HTCondor keeps it."""

    def values(rows: Rows) -> Floats:
        with np.errstate(over="ignore"):
            return rank.values(rows).astype(np.float32).astype(np.float64)

    return rank._replace(values=values)
