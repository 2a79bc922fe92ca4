"""Filters, which test many rows at once, and the conjunction of several.

A test is applied to all rows if that is cheap and the result will stay true. Otherwise it becomes a
*deferred filter*, which is applied only to the rows that are about to be offered. A row that one
clause refuses is out whatever the others say, so each clause is tested only on the rows that are
still in. Late in a cycle those are few, and most clauses are never looked at. So the clauses go
first whose results have most often been in the cache.
"""

from collections.abc import Iterable, Sequence
from operator import attrgetter
from typing import NamedTuple, Protocol

from negotiator.matchmaker.index.bitsets import Bits
from negotiator.matchmaker.index.clause_cache import CachedQuery, JobSignature
from negotiator.matchmaker.index.formulas import Formula


class Test(Protocol):
    """One clause, for one job, as a test of rows."""

    @property
    def deferred(self) -> tuple[Formula, ...]:
        """The deferred filters that a row must pass too."""

    def narrow(self, rows: Bits) -> Bits:
        """Return those of the rows that pass, leaving the deferred filters aside."""


class Filter(NamedTuple):
    """The rows that pass: those among `rows` for which every deferred filter is other than 0."""

    rows: Bits = -1
    deferred: tuple[Formula, ...] = ()

    def narrow(self, rows: Bits) -> Bits:
        """Return those of the rows that pass, leaving the deferred filters aside."""
        return rows & self.rows


def all_of(filters: Iterable[Filter]) -> Filter:
    """Return the filter that passes just the rows that all of these pass."""
    rows, deferred = -1, list[Formula]()
    for passing, further in filters:
        rows &= passing
        deferred += further
    return Filter(rows, _cheapest_first(deferred))


class Conjunct(NamedTuple):
    """One clause of a conjunction, with the query that gives its test for a job."""

    #: The rows that have the clause.
    holders: Bits
    test: CachedQuery[Test]


class Conjunction:
    """The `&&` of some clauses, shared by jobs with the same text for all that they read."""

    __slots__ = ("_conjuncts", "_covered", "_filter")

    def __init__(self, conjuncts: Sequence[Conjunct]) -> None:
        self._conjuncts = conjuncts
        self._covered: Bits = 0
        self._filter = Filter(0)

    def filter_(self, job: JobSignature, among: Bits) -> Filter:
        """Return the filter of all the clauses. It is valid only `among` these rows."""
        if among & self._covered != among:
            # Rows that came back once will do so again, so the second answer is for all of them.
            rows = covered = -1 if self._covered else among
            deferred: list[Formula] = []
            for holders, query in sorted(self._conjuncts, key=attrgetter("test.misses")):
                if rows & holders:
                    test = query.answer(job)
                    if not (rows := test.narrow(rows)):
                        break
                    deferred += test.deferred
            self._covered, self._filter = covered, Filter(rows, _cheapest_first(deferred))
        return self._filter


def _cheapest_first(deferred: list[Formula]) -> tuple[Formula, ...]:
    return tuple(sorted(deferred, key=attrgetter("costly")))
