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
from negotiator.matchmaker.columns.table import Table
from negotiator.model.reach import Reach, Side, SlotReader, expression_of, joined

_T = TypeVar("_T")

#: Past either bound, all is forgotten.
MOST_ENTRIES = 30_000
MOST_BYTES = 256 * 2**20


class Wording(dict[str, Hashable]):
    """A job's text under each name, with the text of all in the job that it leads to."""

    def __init__(self, job: ClassAd, reader: SlotReader) -> None:
        self.ad = job
        self._reader = reader
        self._leads: dict[str, Reach] = {}

    def __missing__(self, name: str) -> Hashable:
        attributes = self.ad.attributes
        attribute = attributes.get(name)
        text: Hashable = attribute and attribute.text
        if attribute and attribute.constant is None and (node := expression_of(attribute)):
            lead = self._reader.reach_in(self.ad, self._reader.reach(node, Side.JOB))
            self._leads[name] = lead
            text = text, frozenset([(n, attributes[n].text) for n in lead.job if n in attributes])
        self[name] = text
        return text

    def lead(self, name: str) -> Reach:
        """Return all that the job's attribute of this name reads."""
        return self._leads[name] if type(self[name]) is tuple else Reach()

    def widen(self, reach: Reach) -> Reach:
        """Add all that the job's attributes lead to."""
        leads = [self._leads[name] for name in reach.job if type(self[name]) is tuple]
        return joined([reach, *leads]) if leads else reach


class Question(Generic[_T]):
    """Something that is asked of the table for one job after another."""

    __slots__ = ("_answers", "_key_of", "_memory", "_start", "_work_out")

    def __init__(
        self, memory: "Memory", start: Reach, work_out: Callable[[Wording, Reach], _T]
    ) -> None:
        """`work_out` is given all that the question reads for a job, beginning with `start`."""
        self._memory = memory
        self._start = start
        self._work_out = work_out
        self._key_of: Callable[[Wording], Hashable] = itemgetter(*start.job or [""])
        self._answers: dict[Hashable, _T] = {}

    def answer(self, job: Wording) -> _T:
        answer = self._answers.get(key := self._key_of(job))
        if answer is None:
            reach = job.widen(self._start)
            self._memory.met_opaque |= reach.opaque
            answer = self._work_out(job, reach)
            if not (reach.opaque or reach.random):
                self._answers[key] = answer
                self._memory.note_filed(self._answers, key, reach.timed)
        return answer


class Memory:
    def __init__(self, table: Table, evaluator: Evaluator) -> None:
        self.table = table
        #: Whether something has been asked for that could read any name.
        self.met_opaque = False
        self._evaluator = evaluator
        self.forget()

    def forget(self) -> None:
        self.reader = SlotReader(self.table.columns, brief=True)
        self._facts: dict[Hashable, Any] = {}
        self._timed: list[tuple[dict[Hashable, Any], Hashable]] = []
        self._last = Wording(ClassAd(), self.reader)
        self._entries = self._bytes = 0

    def evaluate(self, node: Node, side: Side, job: ClassAd, row: int) -> Result:
        if side is Side.SLOT:
            return self._evaluator.evaluate(node, self.table.ads[row], job)
        return self._evaluator.evaluate(node, job, self.table.ads[row])

    def wording(self, job: ClassAd) -> Wording:
        if job is not self._last.ad:
            self._last = Wording(job, self.reader)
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
        foreseen = all(map(self.reader.foresaw, changes, changes.values()))
        if not foreseen or self.reader.has_read(changes.keys() - self.table.changing):
            self.forget()
