"""Tests of many rows at once, and the conjunction of several.

A test is settled for all rows if that is cheap and the answer will keep. Otherwise it stays a
*doubt*, which is put only to the rows that are about to be offered. A row that one clause refuses
is out whatever the others say, so each clause is asked only about the rows that are still in. Late
in a cycle those are few, and most clauses are never looked at.
"""

from collections.abc import Iterable, Sequence
from operator import attrgetter
from typing import NamedTuple, Protocol

from negotiator.matchmaker.columns.bitsets import Bits
from negotiator.matchmaker.columns.formulas import Formula
from negotiator.matchmaker.columns.memory import Question, Wording


class Test(Protocol):
    @property
    def doubts(self) -> tuple[Formula, ...]: ...

    def narrow(self, rows: Bits) -> Bits:
        """Return those of the rows that pass, but for the doubts."""


class Sieve(NamedTuple):
    """A row passes if it is among `rows`, and every doubt is other than 0 for it."""

    rows: Bits = -1
    doubts: tuple[Formula, ...] = ()

    def narrow(self, rows: Bits) -> Bits:
        return rows & self.rows


def all_of(sieves: Iterable[Sieve]) -> Sieve:
    rows, doubts = -1, list[Formula]()
    for passing, further in sieves:
        rows &= passing
        doubts += further
    return Sieve(rows, _cheapest_first(doubts))


class Conjunct(NamedTuple):
    #: The rows that have the clause.
    holders: Bits
    test: Question[Test]


class Conjunction:
    """Some clauses, for the jobs that have the same text for all that those can read."""

    __slots__ = ("_conjuncts", "_covered", "_sieve")

    def __init__(self, conjuncts: Sequence[Conjunct]) -> None:
        self._conjuncts = conjuncts
        self._covered: Bits = 0
        self._sieve = Sieve(0)

    def sieve(self, job: Wording, among: Bits) -> Sieve:
        """The answer holds only `among` these rows."""
        if among & self._covered != among:
            # Rows that came back once will do so again, so the second answer is for all of them.
            rows = covered = -1 if self._covered else among
            doubts: list[Formula] = []
            for holders, question in self._conjuncts:
                if rows & holders:
                    test = question.answer(job)
                    rows = test.narrow(rows)
                    doubts += test.doubts
            self._covered, self._sieve = covered, Sieve(rows, _cheapest_first(doubts))
        return self._sieve


def _cheapest_first(doubts: list[Formula]) -> tuple[Formula, ...]:
    return tuple(sorted(doubts, key=attrgetter("costly")))
