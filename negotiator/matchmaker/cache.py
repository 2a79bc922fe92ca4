"""What a caller may keep from one cycle to the next. It changes speed, and nothing else.

Slots, claims and requests never change, and a pool hands the same objects to one cycle after
another. So what follows from one of them and the policy alone is still true in the next cycle.
What read the clock or the dice is worked out again.
"""

from collections.abc import Callable, Hashable, Sequence
from itertools import compress, count
from operator import not_
from typing import Any, NamedTuple, TypeVar

from negotiator.expr.evaluator import Evaluator
from negotiator.policy.policy import Policy

_Key = TypeVar("_Key")
_Value = TypeVar("_Value")

#: So many answers are kept for objects that may come back, such as a host's usual states.
SPARE_ANSWERS = 4000


class Memo(NamedTuple):
    """Answers that are kept from cycle to cycle, as one cycle sees them."""

    known: dict[Hashable, Any]
    evaluator: Evaluator

    def recall(self, key: Hashable, work_out: Callable[..., _Value], *arguments: object) -> _Value:
        """Return `work_out(*arguments)`, which is never None, and the same for equal keys."""
        value: _Value | None = self.known.get(key)
        if value is None:
            volatile_reads = self.evaluator.volatile_reads
            value = work_out(*arguments)
            if len(self.known) >= SPARE_ANSWERS:
                self.known.clear()
            if self.evaluator.volatile_reads == volatile_reads:
                self.known[key] = value
        return value


class Cache:
    """Serves one cycle at a time."""

    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        """Forget everything."""
        #: The last market's own business.
        self.kept: object = None
        self._policy: Policy | None = None
        self._parts: dict[str, Any] = {}

    def part(self, name: str, policy: Policy, make: Callable[[], _Value]) -> _Value:
        """Return what `make` gave under this name, for as long as the policy stays."""
        if policy is not self._policy:
            self._policy, self._parts = policy, {}
        if name not in self._parts:
            self._parts[name] = make()
        part: _Value = self._parts[name]
        return part

    def memo(self, name: str, policy: Policy, evaluator: Evaluator) -> Memo:
        return Memo(self.part(name, policy, dict), evaluator)

    def each(
        self,
        name: str,
        policy: Policy,
        keys: Sequence[_Key],
        work_out: Callable[[_Key], _Value],
        evaluator: Evaluator,
    ) -> list[_Value]:
        """Return `work_out` of each key, which evaluates with `evaluator` and is never false."""
        known: dict[_Key, Any] = self.part(name, policy, dict)
        if len(known) > len(keys) + SPARE_ANSWERS:
            for stale in known.keys() - keys:
                del known[stale]
        values: list[Any] = list(map(known.get, keys))
        for index in compress(count(), map(not_, values)):
            volatile_reads = evaluator.volatile_reads
            values[index] = work_out(keys[index])
            if evaluator.volatile_reads == volatile_reads:
                known[keys[index]] = values[index]
        return values
