"""The clause cache: results for a table, keyed by the text in the job that they depend on.

Two jobs with the same text for all of an expression's references get the same value from it in
every slot. Nothing is cached that hides what it reads or is random, and what reads the clock is
dropped when the clock moves.
"""

from collections.abc import Callable, Hashable, Mapping
from operator import itemgetter
from typing import Any, Generic, TypeVar

from negotiator.expr import ClassAd
from negotiator.expr.attribute import Attribute
from negotiator.expr.evaluator import Evaluator
from negotiator.expr.nodes import Node
from negotiator.expr.values import Result
from negotiator.matchmaker.index.table import Table
from negotiator.model.references import MyAd, ReferenceFinder, References, expression_of, joined

_T = TypeVar("_T")

#: Past either bound, all is forgotten.
MOST_ENTRIES = 30_000
MOST_BYTES = 256 * 2**20


class JobSignature(dict[str, Hashable]):
    """Cache keys for one job: by name, its text there and in all that this refers to."""

    def __init__(self, job: ClassAd, finder: ReferenceFinder) -> None:
        self.ad = job
        self._finder = finder
        self._references: dict[str, References] = {}

    def __missing__(self, name: str) -> Hashable:
        attributes = self.ad.attributes
        attribute = attributes.get(name)
        text: Hashable = attribute and attribute.text
        if attribute and attribute.constant is None and (node := expression_of(attribute)):
            found = self._finder.find_in_job(self.ad, self._finder.find(node, MyAd.JOB))
            self._references[name] = found
            text = text, frozenset([(n, attributes[n].text) for n in found.job if n in attributes])
        self[name] = text
        return text

    def references_of(self, name: str) -> References:
        """Return all that the job's attribute of this name reads."""
        return self._references[name] if type(self[name]) is tuple else References()

    def with_job_references(self, references: References) -> References:
        """Add all that the job's attributes lead to."""
        further = [self._references[name] for name in references.job if type(self[name]) is tuple]
        return joined([references, *further]) if further else references


class CachedQuery(Generic[_T]):
    """A computation on the table, cached by the text that it can read in a job."""

    __slots__ = ("_answers", "_cache", "_compute", "_key_of", "_start", "misses")

    def __init__(
        self,
        cache: "ClauseCache",
        start: References,
        work_out: Callable[[JobSignature, References], _T],
    ) -> None:
        """`work_out` is given the query's references for a job: `start`, and what that leads to."""
        self._cache = cache
        self._start = start
        self._compute = work_out
        self._key_of: Callable[[JobSignature], Hashable] = itemgetter(*start.job or [""])
        self._answers: dict[Hashable, _T] = {}
        #: How often the result had to be computed.
        self.misses = 0

    def answer(self, job: JobSignature) -> _T:
        """Return the result for this job, computing it unless a like job's is cached."""
        answer = self._answers.get(key := self._key_of(job))
        if answer is None:
            references = job.with_job_references(self._start)
            self._cache.met_opaque |= references.opaque
            answer = self._compute(job, references)
            self.misses += 1
            if not (references.opaque or references.random):
                self._answers[key] = answer
                self._cache.note_answer(self._answers, key, references.timed)
        return answer


class ClauseCache:
    """Holds the cached queries on one table, bounds their size, and drops stale ones."""

    def __init__(self, table: Table, evaluator: Evaluator) -> None:
        self.table = table
        #: Whether some query could read any name.
        self.met_opaque = False
        self._evaluator = evaluator
        self.forget()

    def forget(self) -> None:
        """Empty the cache, and what is known of the slots' references."""
        self.finder = ReferenceFinder(self.table.columns, brief=True)
        self._memo: dict[Hashable, Any] = {}
        self._timed: list[tuple[dict[Hashable, Any], Hashable]] = []
        self._last = JobSignature(ClassAd(), self.finder)
        self._entries = self._bytes = 0

    def evaluate(self, node: Node, side: MyAd, job: ClassAd, row: int) -> Result:
        """Evaluate an expression between the job and one row's slot. `side` is MY."""
        if side is MyAd.SLOT:
            return self._evaluator.evaluate(node, self.table.ads[row], job)
        return self._evaluator.evaluate(node, job, self.table.ads[row])

    def signature(self, job: ClassAd) -> JobSignature:
        """Return the job's signature. That of the last job is reused."""
        if job is not self._last.ad:
            self._last = JobSignature(job, self.finder)
        return self._last

    def fact(self, work_out: Callable[..., _T], *arguments: Hashable) -> _T:
        """Return `work_out(*arguments)`, cached. It may depend on the table but on no job."""
        result: _T | None = self._memo.get(key := (work_out, *arguments))
        if result is None:
            result = self._memo[key] = work_out(*arguments)
            self._entries += 1
        return result

    def note_answer(self, answers: dict[Hashable, Any], key: Hashable, timed: bool) -> None:
        """Count a new entry of a query. A `timed` one goes when the clock moves."""
        self._entries += 1
        if timed:
            self._timed.append((answers, key))

    def count_bytes(self, size: int) -> None:
        """Count bytes that a cached result has taken."""
        self._bytes += size

    def trim(self) -> None:
        """Empty the cache if it has grown past either bound."""
        if self._entries > MOST_ENTRIES or self._bytes > MOST_BYTES:
            self.forget()

    def begin_cycle(self, evaluator: Evaluator) -> None:
        """Take the evaluator of a new cycle, and drop the results that read another time."""
        if evaluator.now != self._evaluator.now:
            self._entries -= len(self._timed)
            while self._timed:
                answers, key = self._timed.pop()
                answers.pop(key, None)
        self._evaluator = evaluator

    def note_change(self, changes: Mapping[str, Attribute | None]) -> None:
        """Empty the cache if these changes to some rows could make a result wrong.

        Call it before the table is told of them.
        """
        foreseen = all(map(self.finder.foresaw, changes, changes.values()))
        if not foreseen or self.finder.has_read(changes.keys() - self.table.changing):
            self.forget()
