"""Telling how much of a costly evaluation was the slot's doing.

That is what the slot's attributes take against a *plain* copy of the job. No job can make this
costly, so none can get a sound slot set aside.
"""

import re
from collections.abc import Iterator, Sequence

from negotiator.expr import ClassAd
from negotiator.expr.attribute import Attribute
from negotiator.expr.evaluator import Attempt, Evaluator
from negotiator.expr.lexer import simple_literal
from negotiator.expr.nodes import Node
from negotiator.matchmaker.index.classes import UNIQUE, SlotClasses
from negotiator.model import attributes as attr
from negotiator.model.slots import Slot

#: The most that the slot's part of one evaluation may take, since every kind of job would pay it.
MAX_SLOT_STEPS = 50_000
#: An evaluation may read the slot's costliest attribute so many times at no cost to the job.
_FREE_READINGS = 4
#: A number, or a string that is too short and too plain to make a regular expression slow.
_HARMLESS = re.compile(r'[\w.+-]{1,32}|"[\w.@-]{0,16}"', re.ASCII)
#: Their clauses are evaluated one by one, and in any slot that is alike in what a clause reads.
_TAKEN_APART = (attr.REQUIREMENTS, attr.NEGOTIATOR_REQUIREMENTS)


class Blame:
    """Splits the work of an evaluation between job and slot, for one snapshot."""

    def __init__(self, slots: Sequence[Slot], trial: Evaluator, faults: dict[str, str]) -> None:
        """Slots that are too costly are added to `faults`, by name and with the cause."""
        self._ads = [slot.ad for slot in slots]
        self._trial = trial
        self._faults = faults
        #: Every ad that is made from a slot's shares its `Name` attribute, and no job's does.
        self._names = {id(s.ad.attributes[attr.NAME]): s.name for s in slots if attr.NAME in s.ad}
        self._parts: dict[tuple[Node | str, bool, str], float] = {}
        #: The last job that was met, and its plain copy.
        self._plain: tuple[ClassAd | None, ClassAd] = None, ClassAd()
        #: Clauses, and the policy's expressions, that have been too costly in a sound slot.
        self._hopeless: set[Node | str] = set()

    def slots_part(
        self,
        asked: Node | str,
        my: ClassAd,
        target: ClassAd | None,
        attempt: Attempt,
        may_recall: bool = False,
    ) -> float | None:
        """Return the steps of the attempt that are not the job's, or None if they are too many."""
        slot, job = (target, my) if self._name_of(target) else (my, target)
        if slot is None or (name := self._name_of(slot)) is None:
            return 0
        if name in self._faults or (slot is my and asked in self._hopeless):
            return None
        if may_recall and (part := self._parts.get((asked, slot is my, name))):
            return part
        read = attempt.names_read(slot)
        if not (read or slot is my):
            return 0
        if job is not self._plain[0]:
            self._plain = job, _plain_copy(job)
        job = self._plain[1]
        part = self._work_of([asked] if slot is my else read, slot, job)
        if part is None:
            slots = [slot, *self._ads]
            found = dict(self._too_costly(slots, _TAKEN_APART, job)) if slot is my else {}
            if not found and (first := self._first_too_costly(read, slot, job)):
                found = dict(self._too_costly(slots, [first], job))
            self._faults |= found
            if name not in self._faults:
                self._hopeless.add(asked)
            return None
        part = self._parts[asked, slot is my, name] = _FREE_READINGS * part
        return part

    def _name_of(self, ad: ClassAd | None) -> str | None:
        return self._names.get(id(ad.attributes.get(attr.NAME))) if ad else None

    def _work_of(self, asked: Sequence[Node | str], slot: ClassAd, job: ClassAd) -> float | None:
        most = 0.0
        for each in asked:
            attempt = self._trial.attempt(each, slot, job, MAX_SLOT_STEPS)
            if attempt.stop:
                return None
            most = max(most, attempt.work)
        return most

    def _first_too_costly(self, names: Sequence[str], slot: ClassAd, job: ClassAd) -> str:
        return next((name for name in names if self._work_of([name], slot, job) is None), "")

    def _too_costly(
        self, slots: Sequence[ClassAd], names: Sequence[str], job: ClassAd
    ) -> Iterator[tuple[str, str]]:
        """Yield each slot that is too costly, with the cause.

        All are looked at now, or the cycle would begin again for each that is like this one.
        """
        classes, known = SlotClasses(names), dict[int, str]()
        for slot in slots:
            if (number := classes.of_ad(slot)) == UNIQUE or number not in known:
                known[number] = self._first_too_costly(names, slot, job)
            if known[number] and (name := self._name_of(slot)):
                cause = f"cannot be evaluated within a slot's limit of {MAX_SLOT_STEPS:,} steps"
                yield name, f"{slot.attributes[known[number]].name} {cause}"


def _plain_copy(job: ClassAd | None) -> ClassAd:
    """Return the job with 1 for each expression, and "x" for each long or odd string."""

    def plain(each: Attribute) -> Attribute:
        if _HARMLESS.fullmatch(each.text) and simple_literal(each.text) is not None:
            return each
        return Attribute(each.name, '"x"' if each.text.startswith('"') else "1")

    return ClassAd.wrap({key: plain(each) for key, each in job.attributes.items()} if job else {})
