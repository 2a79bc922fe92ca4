"""What a caller may keep from one cycle to the next. It changes speed, and nothing else.

Slots, claims and requests never change, and a pool hands the same objects to one cycle after
another. So what follows from one of them and the policy alone is still true in the next cycle.
What read the clock or a random number is worked out again.
"""

from collections.abc import Callable, Hashable, Sequence
from itertools import compress, count
from math import inf
from operator import not_
from typing import Any, NamedTuple, TypeVar

from negotiator.expr.evaluator import Evaluator
from negotiator.policy.policy import Policy

_Key = TypeVar("_Key")
_Value = TypeVar("_Value")

#: So many answers are kept for objects that may come back, such as a host's usual states.
SPARE_ANSWERS = 4000


class Cache:
    """Holds the work of past cycles for as long as the policy stays. It serves one thread."""

    def __init__(self, lifetime: float = inf) -> None:
        """It starts afresh after `lifetime` cycles, for a pool whose old objects never return."""
        self._lifetime = lifetime
        self.clear()

    def clear(self) -> None:
        """Forget everything. A cycle that is under way keeps what it has."""
        self._policy: Policy | None = None
        self._parts: dict[str, Any] = {}
        self._cycles = 0

    def for_cycle(self, policy: Policy, evaluator: Evaluator) -> "CycleCache":
        """Return what is known under this policy."""
        if policy is not self._policy or self._cycles >= self._lifetime:
            self._policy, self._parts, self._cycles = policy, {}, 0
        self._cycles += 1
        return CycleCache(self._parts, evaluator, is_kept=True)


class CycleCache(NamedTuple):
    """The cache as one cycle uses it. Each of its parts has a name."""

    parts: dict[str, Any]
    evaluator: Evaluator
    #: Whether later cycles will have it too.
    is_kept: bool = False

    def part(self, name: str, make: Callable[[], _Value]) -> _Value:
        """Return the part of this name, which `make` gives the first time."""
        if name not in self.parts:
            self.parts[name] = make()
        part: _Value = self.parts[name]
        return part

    def for_hosts(self, hosts: object) -> "CycleCache":
        """Return the part that holds while a snapshot's `hosts` stay; with none, for one cycle."""
        last, parts = self.parts.get("hosts", (None, {}))
        if not hosts or hosts != last:
            last, parts = self.parts["hosts"] = hosts, {}
        return CycleCache(parts, self.evaluator, self.is_kept and bool(hosts))

    def recall(
        self, name: str, key: Hashable, work_out: Callable[..., _Value], *arguments: object
    ) -> _Value:
        """Return `work_out(*arguments)`, which is never None, and the same for equal keys."""
        known: dict[Hashable, _Value] = self.part(name, dict)
        value = known.get(key)
        if value is None:
            volatile_reads = self.evaluator.volatile_reads
            value = work_out(*arguments)
            if len(known) >= SPARE_ANSWERS:
                known.clear()
            if self.evaluator.volatile_reads == volatile_reads:
                known[key] = value
        return value

    def each(
        self, name: str, keys: Sequence[_Key], work_out: Callable[[_Key], _Value]
    ) -> list[_Value]:
        """Return `work_out` of each key, which must never be false."""
        known: dict[_Key, Any] = self.part(name, dict)
        evaluator = self.evaluator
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
