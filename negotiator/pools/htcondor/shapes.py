"""Working out which job attributes are significant from one slot of each shape.

A slot's *shape* is the names that it has, and the text of those that are not literals. Nothing else
in it bears on what an expression can read, and a pool has few shapes, which seldom change.
"""

from collections.abc import Hashable, Iterable, Sequence
from itertools import filterfalse

from negotiator.expr.nodes import Node
from negotiator.model.autoclusters import Significance
from negotiator.model.columns import Columns
from negotiator.model.jobs import Request
from negotiator.model.references import MyAd, ReferenceFinder, References, hides_scopes
from negotiator.model.slots import Slot
from negotiator.policy.policy import Policy


class Shapes(dict[Slot, Slot]):
    """The slot that stands for each slot's shape. Whoever drops a slot removes it here."""

    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._by_shape: dict[Hashable, Slot] = {}
        self.last = Samples(set(), policy)
        """What `samples` returned last."""

    def samples(self, slots: Sequence[Slot]) -> "Samples":
        """Return one slot of each shape: the same object for as long as the shapes are the same."""
        found = set(map(self.__getitem__, slots))
        if found != self.last.slots:
            self._by_shape = {key: slot for key, slot in self._by_shape.items() if slot in found}
            self.last = Samples(found, self._policy)
        return self.last

    def __missing__(self, slot: Slot) -> Slot:
        attributes = slot.ad.attributes
        texts = [(name, each.text) for name, each in attributes.items() if each.constant is None]
        shape = frozenset([*attributes, *texts]), slot.resources, slot.partitionable
        sample = self[slot] = self._by_shape.setdefault(shape, slot)
        return sample


class Samples(ReferenceFinder):
    """One slot of each shape, and a note of all that the expressions put to them mention."""

    def __init__(self, slots: set[Slot], policy: Policy) -> None:
        super().__init__(Columns(slot.ad for slot in slots))
        self.slots = slots
        self.mentioned: set[str] = set()
        """Lower-case names."""
        self.is_opaque = False
        """Whether some expression or job hides what it reads."""
        self.significance = Significance(
            list(slots), policy.matching_expressions, policy.job_constraint, self
        )
        self._requests: set[Request] = set()

    def find(self, node: Node, side: MyAd) -> References:
        """Note what `node` mentions, and return what it can read."""
        self.mentioned.update([name for _, name in node.references])
        self.is_opaque |= node.opaque
        return super().find(node, side)

    def note_requests(self, requests: Iterable[Request]) -> None:
        """Note what a cycle's requests mention. Those of the cycle before are not read again."""
        earlier, self._requests = self._requests, set(requests)
        for request in filterfalse(earlier.__contains__, self._requests):
            self.significance.names_in(request.ad)
            self.is_opaque |= hides_scopes(request.ad.attributes)
