"""Tests of many rows at once, and the conjunction of several.

A test is settled for all rows if that is cheap and the answer will keep. Otherwise it stays a
*doubt*, which is put only to the rows that are about to be offered. A row that one clause refuses
is out whatever the others say, so each clause is asked only about the rows that are still in. Late
in a cycle those are few, and most clauses are never looked at.
"""

from collections.abc import Iterable, Sequence
from operator import attrgetter
from typing import NamedTuple, Protocol

from negotiator.matchmaker.index.bitsets import Bits
from negotiator.matchmaker.index.clause_cache import CachedQuery, JobSignature
from negotiator.matchmaker.index.formulas import Formula


class Test(Protocol):
    @property
    def deferred(self) -> tuple[Formula, ...]: ...

    def narrow(self, rows: Bits) -> Bits:
        """Return those of the rows that pass, but for the doubts."""


class Filter(NamedTuple):
    """A row passes if it is among `rows`, and every doubt is other than 0 for it."""

    rows: Bits = -1
    deferred: tuple[Formula, ...] = ()

    def narrow(self, rows: Bits) -> Bits:
        return rows & self.rows


def all_of(filters: Iterable[Filter]) -> Filter:
    rows, deferred = -1, list[Formula]()
    for passing, further in filters:
        rows &= passing
        deferred += further
    return Filter(rows, _cheapest_first(deferred))


class Conjunct(NamedTuple):
    #: The rows that have the clause.
    holders: Bits
    test: CachedQuery[Test]


class Conjunction:
    """Some clauses, for the jobs that have the same text for all that those can read."""

    __slots__ = ("_conjuncts", "_covered", "_filter")

    def __init__(self, conjuncts: Sequence[Conjunct]) -> None:
        self._conjuncts = conjuncts
        self._covered: Bits = 0
        self._filter = Filter(0)

    def filter_(self, job: JobSignature, among: Bits) -> Filter:
        """The answer holds only `among` these rows."""
        if among & self._covered != among:
            # Rows that came back once will do so again, so the second answer is for all of them.
            rows = covered = -1 if self._covered else among
            deferred: list[Formula] = []
            for holders, question in self._conjuncts:
                if rows & holders:
                    test = question.answer(job)
                    rows = test.narrow(rows)
                    deferred += test.deferred
            self._covered, self._filter = covered, Filter(rows, _cheapest_first(deferred))
        return self._filter


def _cheapest_first(deferred: list[Formula]) -> tuple[Formula, ...]:
    return tuple(sorted(deferred, key=attrgetter("costly")))
