"""Working out which job attributes are significant from one slot of each shape.

A slot's *shape* is the names that it has, and the text of those that are not literals. Nothing else
in it bears on what an expression can read, and most pools have few shapes, which seldom change.
"""

from collections.abc import Collection, Hashable, Sequence

from negotiator.model.autoclusters import Significance
from negotiator.model.slots import Slot
from negotiator.policy.policy import Policy


class Shapes(dict[Slot, Slot]):
    """The slot that stands for each slot's shape. Whoever drops a slot removes it here."""

    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._by_shape: dict[Hashable, Slot] = {}
        self._last: tuple[Significance, set[Slot]] | None = None

    def significance(self, slots: Sequence[Slot]) -> tuple[Significance, Collection[Slot]]:
        """Return which job attributes are significant, and one slot of each shape."""
        samples, policy = set(map(self.__getitem__, slots)), self._policy
        if self._last is None or samples != self._last[1]:
            self._by_shape = {key: slot for key, slot in self._by_shape.items() if slot in samples}
            expressions = policy.matching_expressions
            self._last = Significance([*samples], expressions, policy.job_constraint), samples
        return self._last

    def __missing__(self, slot: Slot) -> Slot:
        attributes = slot.ad.attributes
        texts = [(name, each.text) for name, each in attributes.items() if each.constant is None]
        shape = frozenset([*attributes, *texts]), slot.resources, slot.partitionable
        sample = self[slot] = self._by_shape.setdefault(shape, slot)
        return sample
