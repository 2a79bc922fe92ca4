"""Evaluating an expression in an ad, or between two ads."""

import time
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from datetime import datetime, timedelta, timezone
from math import inf
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from negotiator.expr.compiler import compile_node
from negotiator.expr.errors import Abort, TooCostly
from negotiator.expr.limits import ORDINARY_PATTERN_STEPS, ORDINARY_STEPS
from negotiator.expr.nodes import Node
from negotiator.expr.runtime import (
    NO_AD,
    Context,
    EvaluationRun,
    ListValue,
    NestedAttributes,
    UserMaps,
)
from negotiator.expr.values import ERROR, UNDEFINED, AbsoluteTime, Result

if TYPE_CHECKING:
    from negotiator.expr.classad import ClassAd

_INTERNAL = frozenset({ListValue, Context, AbsoluteTime})
_T = TypeVar("_T")
#: The evaluation that tells the time to the attributes that are read by themselves.
_CLOCK: ContextVar[EvaluationRun | None] = ContextVar("clock", default=None)
#: An expression that is handed in is charged for its size only above this, which saves time.
_SMALL = 100


class Attempt(NamedTuple):
    """An evaluation, with what it took."""

    value: Result
    work: float
    #: What cut it short, if anything did.
    stop: Exception | None
    visited: Iterable[tuple[int, int]]

    def names_read(self, ad: "ClassAd") -> list[str]:
        """Return the lower-case names of the ad's expressions that were met, in that order."""
        names = {(id(each), id(ad.attributes)): name for name, each in ad.attributes.items()}
        return [names[key] for key in self.visited if key in names]


class Evaluator:
    """Evaluates at one fixed moment, with its own rng. It never raises, and serves one thread.

    A list comes back as a `list` of values, an ad as a `ClassAd`, and a moment as a `datetime`.
    """

    def __init__(
        self, now: float, seed: int | None = 0, *, user_maps: UserMaps | None = None
    ) -> None:
        """Without `user_maps`, it has those of the evaluator that is keeping time, if one is."""
        self.now = now
        self._run = EvaluationRun(now, seed, compile_node)
        if user_maps is not None:
            self._run.user_maps = user_maps
        elif clock := _CLOCK.get():
            self._run.user_maps = clock.user_maps

    @staticmethod
    def brief(credit: float = inf, steps: float = ORDINARY_STEPS) -> "Evaluator":
        """Return an evaluator for little work, on the clock that `keep_time` has set, if any.

        Each evaluation may take `steps`, and all of them together `credit`.
        """
        clock = _CLOCK.get()
        evaluator = Evaluator(time.time() if clock is None else 0)
        evaluator._run.parent = clock
        evaluator._run.allow(steps, credit)
        evaluator._run.pattern_credit = ORDINARY_PATTERN_STEPS
        return evaluator

    def twin(self, *, pays_for_patterns: bool = True) -> "Evaluator":
        """Return a plain evaluator that shares this one's clock, rng, maps and patterns."""
        twin = Evaluator(self.now, user_maps=self._run.user_maps)
        twin._run.parent, twin._run.patterns = self._run, self._run.patterns
        twin._run.pattern_credit = 0 if pays_for_patterns else inf
        return twin

    def attempt(
        self, asked: Node | str, my: "ClassAd", target: "ClassAd | None", allowance: float
    ) -> Attempt:
        """Evaluate an expression, or the attribute of this name, in at most so many steps."""
        run = self._run
        run.allow(allowance)
        if isinstance(asked, str):
            value = self.lookup(asked, my, target)
        else:
            value = self.evaluate(asked, my, target)
        stop = run.failure if isinstance(run.failure, Exception) else None
        return Attempt(value, min(run.work, allowance), stop, list(run.visited))

    def keep_time(self, work: Callable[..., _T], *arguments: object) -> _T:
        """Return `work(*arguments)`, in which `ClassAd.number` and its like read this clock."""
        token = _CLOCK.set(self._run)
        try:
            return work(*arguments)
        finally:
            _CLOCK.reset(token)

    @property
    def too_costly(self) -> bool:
        """Whether the `failure` is only that this evaluator allows so little."""
        return isinstance(self._run.failure, TooCostly)

    @property
    def failure(self) -> str | None:
        """The limit or malformed attribute that the last evaluation met, if it met one."""
        return str(self._run.failure) if self._run.failure else None

    @property
    def volatile_reads(self) -> int:
        """Rises with each evaluation that reads the clock or throws the rng."""
        return self._run.volatile_reads

    def read_clock(self) -> float:
        """Return the time, and count what is being worked out as true of this moment only."""
        self._run.volatile_reads += 1
        return self.now

    def evaluate(self, node: Node, my: "ClassAd", target: "ClassAd | None" = None) -> Result:
        """Return the value of `node` in `my`."""
        run = self._run
        if run.steps:
            run.reset()
        try:
            if node.size > _SMALL:
                run.spend(node.size)
            code = node.code or compile_node(node)
            value = code(my.attributes, NO_AD if target is None else target.attributes, run)
            return self._export(value, my) if type(value) in _INTERNAL else value
        except (Abort, RecursionError) as error:
            stop = error.with_traceback(None)
        return self._stopped(stop, node, my, target)

    def lookup(self, name: str, my: "ClassAd", target: "ClassAd | None" = None) -> Result:
        """Return the value of the attribute of `my` with this lower-case name."""
        run = self._run
        if run.steps:
            run.reset()
        attribute = my.attributes.get(name)
        if attribute is None:
            return UNDEFINED
        try:
            value = attribute.constant
            if value is None:
                other = NO_AD if target is None else target.attributes
                value = run.attribute(attribute, my.attributes, other)
            return self._export(value, my) if type(value) in _INTERNAL else value
        except (Abort, RecursionError) as error:
            stop = error.with_traceback(None)
        return self._stopped(stop, name, my, target)

    def _stopped(
        self, stop: Exception, asked: Node | str, my: "ClassAd", target: "ClassAd | None"
    ) -> Result:
        """Return the value of an expression or attribute whose evaluation was cut short."""
        self._run.fail(stop)
        return ERROR

    def _export(self, value: Result, my: "ClassAd") -> Result:
        if type(value) is AbsoluteTime:
            return _to_datetime(value)
        if type(value) is Context:
            self._run.spend(len(value.my))
            if isinstance(nested := value.my, NestedAttributes):
                return my.wrap(NestedAttributes(nested, nested.outer_my, nested.outer_target))
            return my.wrap(dict(value.my))
        if type(value) is ListValue:
            self._run.spend(1 + len(value.items))
            self._run.descend()
            items = [self._export(value.item(index), my) for index in range(len(value.items))]
            self._run.depth -= 1
            return items
        return value


def _to_datetime(moment: AbsoluteTime) -> Result:
    try:
        return datetime.fromtimestamp(moment.seconds, timezone(timedelta(seconds=moment.offset)))
    except (ValueError, OverflowError, OSError):
        return ERROR
