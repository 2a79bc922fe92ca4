"""The tests and ranking keys that `Judge.offer` applies to one slot, for a whole table."""

from collections.abc import Callable, Iterable, Set
from functools import partial
from math import inf, isnan
from typing import TypeVar

import numpy as np

from negotiator.config.policy import Policy
from negotiator.expr import ClassAd
from negotiator.expr import nodes as tree
from negotiator.expr.nodes import Node, Scope
from negotiator.expr.operators import ORDERINGS
from negotiator.expr.values import Result, as_number, is_true
from negotiator.matchmaker.columns.bitsets import Bits, Mask, Rows, bits_of, rows_of
from negotiator.matchmaker.columns.bounds import bound_in
from negotiator.matchmaker.columns.clauses import REQUIREMENTS, Bundle, SlotClauses
from negotiator.matchmaker.columns.formulas import Formula, formula, tabulated
from negotiator.matchmaker.columns.memory import Memory, Question, Wording
from negotiator.matchmaker.columns.sieves import Conjunct, Conjunction, Sieve, Test
from negotiator.matchmaker.columns.table import Floats
from negotiator.matchmaker.columns.verdicts import Verdicts, few_groups
from negotiator.model.reach import Reach, Side, expression_of, joined

_T = TypeVar("_T")
_RANK = tree.Reference(Scope.MY, "rank", "MY.Rank")
#: Planning clauses is work that nobody pays for. So conjunctions of more than so many are split
#: only until they come to `_MOST_IN_LONG_ONES` different clauses, and then are evaluated whole.
_MOST_CLAUSES = 100
_MOST_IN_LONG_ONES = 5000
Key = Callable[[Rows], Floats]


class _Circular(Exception):
    """A clause reads the attribute that it is part of, so it cannot be judged apart from it."""


class Planner:
    def __init__(self, memory: Memory, policy: Policy) -> None:
        self._memory = memory
        self._table = memory.table
        self._policy = policy
        self._clauses: SlotClauses | None = None
        self._in_long_ones: set[Node] = set()

    def notice(self, changed: Iterable[str]) -> None:
        if self._clauses and not self._clauses.names.isdisjoint(changed):
            self._clauses = None
            self._memory.forget()

    def requirements(self, job: ClassAd, among: Bits) -> Sieve | None:
        """Return the test of both `Requirements`, or None if only the judge can make it."""
        wording = self._memory.wording(job)
        try:
            return self._memory.fact(self._requirements).answer(wording).sieve(wording, among)
        except _Circular:
            return None

    def condition(self, node: Node | None, job: ClassAd, among: Bits) -> Sieve:
        """Return the test that an expression in the slot is the boolean true, if there is one."""
        if node is None:
            return Sieve()
        wording = self._memory.wording(job)
        return self._memory.fact(self._condition, node).answer(wording).sieve(wording, among)

    def keys(self, job: ClassAd, preempting: bool) -> tuple[Key, ...]:
        """Return the ranking keys, less the kind of match."""
        return self._memory.fact(self._keys, preempting).answer(self._memory.wording(job))

    def settle(self, sieve: Sieve, among: Bits) -> Bits:
        """Return the rows that pass, leaving no doubt."""
        passing = among & sieve.rows
        for doubt in sieve.doubts:
            rows, mask = rows_of(passing), np.zeros(len(self._table.ads), np.bool_)
            mask[rows] = doubt.values(rows) != 0
            passing = bits_of(mask)
        return passing

    def _requirements(self) -> Question[Conjunction]:
        memory = self._memory
        clauses = self._clauses = self._clauses or SlotClauses(self._table)
        of_slots = [
            self._test(node, Side.SLOT, rows, within) for (node, within), rows in clauses.common
        ]
        of_slots += [self._bundle_test(bundle, clauses) for bundle in clauses.bundles]

        def with_clauses_of(node: Node) -> list[Conjunct]:
            return self._tests(node, Side.JOB) + of_slots

        def work_out(job: Wording, _: Reach) -> Conjunction:
            memory.hold(len(self._table.ads) // 4)
            return Conjunction(memory.fact(with_clauses_of, self._opened(REQUIREMENTS, job)))

        both = frozenset({"requirements"})
        return Question(memory, memory.reader.follow(Reach(both, both)), work_out)

    def _condition(self, node: Node) -> Question[Conjunction]:
        tests = self._tests(_as_boolean(node), Side.SLOT)
        return self._question(node, Side.SLOT, lambda *_: Conjunction(tests))

    def _keys(self, preempting: bool) -> Question[tuple[Key, ...]]:
        memory, policy = self._memory, self._policy
        last = policy.preemption_rank if preempting else None
        ranks = (policy.pre_job_rank, policy.post_job_rank, last)

        def key(node: Node | None, side: Side, job: Wording) -> Key:
            return memory.fact(self._key, node, side).answer(job) if node else _no_key

        def work_out(job: Wording, _: Reach) -> tuple[Key, ...]:
            first, third, last = (key(node, Side.SLOT, job) for node in ranks)
            return first, key(self._opened(_RANK, job), Side.JOB, job), third, last

        reaches = [memory.reader.reach(node, Side.SLOT) for node in ranks if node]
        return Question(memory, joined([*reaches, Reach(job=frozenset({"rank"}))]), work_out)

    def _question(
        self, node: Node, side: Side, work_out: Callable[[Wording, Reach], _T]
    ) -> Question[_T]:
        return Question(self._memory, self._memory.reader.reach(node, side), work_out)

    def _opened(self, name: tree.Reference, job: Wording) -> Node:
        """Return the job's expression of that name, unless it could come round to read itself."""
        node = expression_of(job.ad.attributes.get(name.name))
        return node if node and name.name not in job.lead(name.name).job else name

    def _tests(self, node: Node, side: Side) -> list[Conjunct]:
        clauses = [*tree.conjuncts(node)]
        if len(clauses) > _MOST_CLAUSES:
            if len(planned := self._in_long_ones.union(clauses)) <= _MOST_IN_LONG_ONES:
                self._in_long_ones = planned
            else:
                clauses = [node]
        return [self._memory.fact(self._test, clause, side) for clause in clauses]

    def _test(
        self, node: Node, side: Side, holders: Mask | None = None, within: Set[str] = frozenset()
    ) -> Conjunct:
        """A slot's clause stands `within` some attributes, and constrains only its `holders`."""
        memory, bound = self._memory, bound_in(node, side, self._memory)
        holders = None if holders is None or holders.all() else holders
        held = -1 if holders is None else bits_of(holders)

        def work_out(job: Wording, reach: Reach) -> Test:
            if not within.isdisjoint(reach.slot):
                raise _Circular
            test = bound and bound.test(memory, job)
            if test and self._keeps(test, reach):  # To compare all rows is quicker than to pick.
                return Sieve(self._sieve(test, reach).rows | ~held)
            if groups := few_groups(memory, reach):
                memory.hold(len(self._table.ads) // 4)
                return Verdicts(partial(memory.evaluate, node, side, job.ad), groups, held)
            test = test or formula(memory, node, side, job, reach, _truth)
            return self._sieve(test if holders is None else _only_for(holders, test), reach)

        return Conjunct(held, self._question(node, side, work_out))

    def _bundle_test(self, bundle: Bundle, clauses: SlotClauses) -> Conjunct:
        memory, group_of_row = self._memory, clauses.grouping.of_row

        def passes(job: ClassAd, row: int) -> float:
            for node in bundle.nodes.get(group_of_row.item(row), ()):
                if not is_true(memory.evaluate(node, Side.SLOT, job, row)):
                    return 0.0
            return 1.0

        def work_out(job: Wording, reach: Reach) -> Test:
            if reach.slot & bundle.within:
                raise _Circular
            by_program = reach._replace(slot=reach.slot | clauses.names)
            return self._sieve(tabulated(memory, by_program, partial(passes, job.ad)), reach)

        nodes = {node for nodes in bundle.nodes.values() for node in nodes}
        start = joined([memory.reader.reach(node, Side.SLOT) for node in nodes])
        return Conjunct(-1, Question(memory, start, work_out))

    def _sieve(self, test: Formula, reach: Reach) -> Sieve:
        if not self._keeps(test, reach):
            return Sieve(doubts=(test,))
        self._memory.hold(len(self._table.ads) // 8)
        return Sieve(bits_of(test.values(self._table.every_row).astype(np.bool_, copy=False)))

    def _key(self, node: Node, side: Side) -> Question[Key]:
        convert = partial(_number, 0.0 if side is Side.JOB else -inf)

        def work_out(job: Wording, reach: Reach) -> Key:
            rank = formula(self._memory, node, side, job, reach, convert, is_key=True)
            if side is Side.SLOT:
                rank = _rounded(rank)
            if not self._keeps(rank, reach):
                return rank.values
            column = rank.values(self._table.every_row)
            self._memory.hold(column.nbytes)
            return column.__getitem__

        return self._question(node, side, work_out)

    def _keeps(self, worked: Formula, reach: Reach) -> bool:
        """Whether to work it out for every row now, and keep the result."""
        steady = worked.constant or self._table.changing.isdisjoint(reach.slot)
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
    def values(rows: Rows) -> Floats:
        result, bound = np.ones(len(rows)), holders[rows]
        result[bound] = test.values(rows[bound])
        return result

    def value(row: int) -> float:
        return test.value(row) if holders.item(row) else 1.0

    return Formula(value, values, test.costly, test.constant)


def _rounded(rank: Formula) -> Formula:
    def values(rows: Rows) -> Floats:
        with np.errstate(over="ignore"):
            return rank.values(rows).astype(np.float32).astype(np.float64)

    return rank._replace(values=values)
