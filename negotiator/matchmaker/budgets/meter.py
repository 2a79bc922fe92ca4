"""The cycle's evaluator, which finds out who made an evaluation costly, and charges for it.

An evaluation first runs with an ordinary allowance, and nearly all end there. One that does not is
run again with what the job owner's budget has left. The slot's part of the work is charged to
nobody, and a slot whose part is too large is set aside.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from math import inf
from typing import TypeVar

from negotiator.accountant.ledger import Spending
from negotiator.expr import ClassAd
from negotiator.expr.errors import TooCostly
from negotiator.expr.evaluator import Attempt, Evaluator
from negotiator.expr.limits import ORDINARY_STEPS
from negotiator.expr.nodes import Node
from negotiator.expr.runtime import UserMaps
from negotiator.expr.values import ERROR, Result
from negotiator.matchmaker.budgets.blame import Blame
from negotiator.matchmaker.budgets.budget import Budget, Setback, budget_for, key_of, payer_of
from negotiator.matchmaker.cache import Cache
from negotiator.matchmaker.validation import internal_fault
from negotiator.model.jobs import Request, Submitter
from negotiator.model.slots import Slot

_A = TypeVar("_A")
_T = TypeVar("_T")

#: The steps that are free in one search for a job, however they are split into evaluations.
FREE_STEPS = 10_000
FREE_STEPS_PER_SLOT = 100


class Stopped(Exception):
    """Ends the work that is being done for one job."""

    def __init__(self, setback: Setback) -> None:
        self.setback = setback


class Meter(Evaluator):
    """The evaluator of one cycle, and then of its explanations."""

    def __init__(
        self,
        now: float,
        slots: Sequence[Slot],
        past: Mapping[str, Spending],
        slot_faults: Mapping[str, str],
        cache: Cache | None,
        user_maps: UserMaps,
    ) -> None:
        """`slot_faults` are those that an earlier try at this cycle has found."""
        super().__init__(now, user_maps=user_maps)
        self._run.allow(ORDINARY_STEPS)
        self._slots, self._cache = slots, cache
        self._credit = FREE_STEPS + FREE_STEPS_PER_SLOT * len(slots)
        self._size = size = budget_for(len(slots))
        self._working_for: tuple[Submitter, Request] | None = None
        #: By user. Only those who have had costly jobs are here.
        self.budgets = {name: Budget(name, size, past[name], now) for name in past}
        #: By name, the slots that are too costly to match, and why.
        self.slot_faults = dict(slot_faults)

    def begin_question(self, size: int | None = None) -> None:
        """Give everyone a new budget of this size, or the usual one, and restart `random()`."""
        self.budgets, self._size = {}, size or budget_for(len(self._slots))
        self._run.reseed()

    def work_for(
        self, submitter: Submitter, request: Request, work: Callable[[_A], _T], argument: _A
    ) -> _T:
        """Return `work(argument)`, at the job owner's cost. Whatever fails raises `Stopped`."""
        budget = self.budgets and self.budgets.get(payer_of(submitter, request))
        if budget and (setback := budget.setback(key_of(submitter, request))):
            raise Stopped(setback)
        run = self._run
        outer, self._working_for = self._working_for, (submitter, request)
        credit, run.credit = run.credit, self._credit
        if not run.allowance:  # The outer job has used up its credit.
            run.allow(ORDINARY_STEPS, self._credit)
        try:
            return work(argument)
        except Stopped:
            raise
        except Exception as error:
            self._distrust_cache()
            raise Stopped(Setback(internal_fault(error))) from error
        finally:
            self._working_for, run.credit = outer, credit
            if not run.allowance:
                run.allow(ORDINARY_STEPS, credit)

    def try_for(
        self, submitter: Submitter, request: Request, work: Callable[[_A], _T], argument: _A
    ) -> _T | None:
        """Return `work(argument)` if the free steps will do, and else None. No budget is drawn."""
        kept, (self.budgets, self._size) = (self.budgets, self._size), ({}, 0)
        try:
            return self.work_for(submitter, request, work, argument)
        except Stopped:
            return None
        finally:
            self.budgets, self._size = kept

    @cached_property
    def _blame(self) -> Blame:
        return Blame(self._slots, self.twin(pays_for_patterns=False), self.slot_faults)

    @cached_property
    def _again(self) -> Evaluator:
        return self.twin()

    def _stopped(
        self, stop: Exception, asked: Node | str, my: ClassAd, target: ClassAd | None
    ) -> Result:
        free = self._run.allowance
        last = Attempt(ERROR, free, stop, self._run.visited)
        slots_part = self._blame.slots_part(asked, my, target, last, may_recall=True)
        left, tried = self._left(), free if isinstance(stop, TooCostly) else inf
        while slots_part is not None and free + slots_part + left > tried:
            tried = free + slots_part + left
            last = self._again.attempt(asked, my, target, tried)
            if last.work > free + slots_part or last.stop:  # It may have read more of the slot.
                slots_part = self._blame.slots_part(asked, my, target, last)
            if not isinstance(last.stop, TooCostly):
                break

        # Only the part that is free counts against the search's credit.
        self._run.steps, self._run.regex_seconds = 1, 0.0
        self._run.failure = last.stop
        if slots_part is None:
            self._distrust_cache()
            return ERROR
        jobs_part = max(0.0, last.work - slots_part)
        self._run.credit -= min(jobs_part, free)
        if self._working_for:
            self._charge(*self._working_for, jobs_part - free if left else 0, last.stop)
        return last.value

    def _left(self) -> float:
        if self._working_for is None:
            return inf
        submitter, request = self._working_for
        return self._budget(payer_of(submitter, request)).left_for(key_of(submitter, request))

    def _charge(
        self, submitter: Submitter, request: Request, steps: float, stop: Exception | None
    ) -> None:
        budget, job = self._budget(payer_of(submitter, request)), key_of(submitter, request)
        if steps > 0:
            budget.draw(job, steps)
        if stop:
            fault = f"its expressions cannot be evaluated: {stop}"
            raise Stopped(budget.refuse(job, "" if isinstance(stop, TooCostly) else fault))

    def _budget(self, name: str) -> Budget:
        if name not in self.budgets:
            self.budgets[name] = Budget(name, self._size, None, self.now)
        return self.budgets[name]

    def _distrust_cache(self) -> None:
        """Clear the cache, where something may rest on a value that was never worked out."""
        if self._cache:
            self._cache.clear()
