"""What has been worked out about a table, filed under the job's text that it depends on.

Two jobs with the same text for every name that an expression can reach get the same value from it
in every slot. Nothing is filed that hides what it reads or throws dice, and what reads the clock is
forgotten when the clock moves.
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
    """A job's text under each name, with the text of all in the job that it leads to."""

    def __init__(self, job: ClassAd, finder: ReferenceFinder) -> None:
        self.ad = job
        self._finder = finder
        self._leads: dict[str, References] = {}

    def __missing__(self, name: str) -> Hashable:
        attributes = self.ad.attributes
        attribute = attributes.get(name)
        text: Hashable = attribute and attribute.text
        if attribute and attribute.constant is None and (node := expression_of(attribute)):
            lead = self._finder.find_in_job(self.ad, self._finder.find(node, MyAd.JOB))
            self._leads[name] = lead
            text = text, frozenset([(n, attributes[n].text) for n in lead.job if n in attributes])
        self[name] = text
        return text

    def lead(self, name: str) -> References:
        """Return all that the job's attribute of this name reads."""
        return self._leads[name] if type(self[name]) is tuple else References()

    def widen(self, references: References) -> References:
        """Add all that the job's attributes lead to."""
        leads = [self._leads[name] for name in references.job if type(self[name]) is tuple]
        return joined([references, *leads]) if leads else references


class CachedQuery(Generic[_T]):
    """Something that is asked of the table for one job after another."""

    __slots__ = ("_answers", "_cache", "_key_of", "_start", "_work_out")

    def __init__(
        self,
        cache: "ClauseCache",
        start: References,
        work_out: Callable[[JobSignature, References], _T],
    ) -> None:
        """`work_out` is given all that the question reads for a job, beginning with `start`."""
        self._cache = cache
        self._start = start
        self._work_out = work_out
        self._key_of: Callable[[JobSignature], Hashable] = itemgetter(*start.job or [""])
        self._answers: dict[Hashable, _T] = {}

    def answer(self, job: JobSignature) -> _T:
        answer = self._answers.get(key := self._key_of(job))
        if answer is None:
            references = job.widen(self._start)
            self._cache.met_opaque |= references.opaque
            answer = self._work_out(job, references)
            if not (references.opaque or references.random):
                self._answers[key] = answer
                self._cache.note_filed(self._answers, key, references.timed)
        return answer


class ClauseCache:
    def __init__(self, table: Table, evaluator: Evaluator) -> None:
        self.table = table
        #: Whether something has been asked for that could read any name.
        self.met_opaque = False
        self._evaluator = evaluator
        self.forget()

    def forget(self) -> None:
        self.finder = ReferenceFinder(self.table.columns, brief=True)
        self._facts: dict[Hashable, Any] = {}
        self._timed: list[tuple[dict[Hashable, Any], Hashable]] = []
        self._last = JobSignature(ClassAd(), self.finder)
        self._entries = self._bytes = 0

    def evaluate(self, node: Node, side: MyAd, job: ClassAd, row: int) -> Result:
        if side is MyAd.SLOT:
            return self._evaluator.evaluate(node, self.table.ads[row], job)
        return self._evaluator.evaluate(node, job, self.table.ads[row])

    def signature(self, job: ClassAd) -> JobSignature:
        if job is not self._last.ad:
            self._last = JobSignature(job, self.finder)
        return self._last

    def fact(self, work_out: Callable[..., _T], *arguments: Hashable) -> _T:
        """Return `work_out` of the arguments, which may rest on the table but on no job."""
        fact: _T | None = self._facts.get(key := (work_out, *arguments))
        if fact is None:
            fact = self._facts[key] = work_out(*arguments)
            self._entries += 1
        return fact

    def note_filed(self, answers: dict[Hashable, Any], key: Hashable, timed: bool) -> None:
        self._entries += 1
        if timed:
            self._timed.append((answers, key))

    def hold(self, size: int) -> None:
        """Count bytes that something filed here has taken."""
        self._bytes += size

    def tidy(self) -> None:
        if self._entries > MOST_ENTRIES or self._bytes > MOST_BYTES:
            self.forget()

    def reopen(self, evaluator: Evaluator) -> None:
        """Begin another cycle."""
        if evaluator.now != self._evaluator.now:
            self._entries -= len(self._timed)
            while self._timed:
                answers, key = self._timed.pop()
                answers.pop(key, None)
        self._evaluator = evaluator

    def notice(self, changes: Mapping[str, Attribute | None]) -> None:
        """Forget what a change to some rows, which the table is about to hear of, may spoil."""
        foreseen = all(map(self.finder.foresaw, changes, changes.values()))
        if not foreseen or self.finder.has_read(changes.keys() - self.table.changing):
            self.forget()
