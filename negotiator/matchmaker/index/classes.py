"""Sorting ads into classes, by only the attributes that some piece of work can read.

The work begins at some names and expressions. Every name that those mention is added, in whichever
ad it may be found, and so on through the attributes of the ads that are met. Equal text means equal
meaning, so two ads with the same text under all these names give the work the same answer, at any
one moment. An ad that calls `random()`, or reads names that its text does not show, is in no class.
Nor is one whose names there is no more room for.
"""

from collections.abc import Hashable, Iterable
from itertools import count

from negotiator.expr import ClassAd
from negotiator.expr.nodes import Node
from negotiator.model import attributes as attr
from negotiator.model.attributes import Use
from negotiator.model.references import SCOPES, closure_in, expressions_in, hides_scopes
from negotiator.model.slots import Slot

_REMEMBERED_CLASSES = 4000
#: Each name lengthens the key of every class, and any job can bring new ones.
MOST_NAMES = 512
#: Stands for the class of an ad that is like no other.
UNIQUE = 0


class SlotClasses:
    """Numbers the classes of slots, and of the jobs that are put to them."""

    def __init__(self, names: Iterable[str], expressions: Iterable[Node] = ()) -> None:
        #: It only grows. Classes given before it last grew say nothing of the newer names.
        self.names: list[str] = [*SCOPES]
        self._classes: dict[Hashable, int] = {}
        #: Sets of expressions that read only what is among the names.
        self._followed: set[frozenset[Node]] = set()
        self._numbers = count(UNIQUE + 1)
        self._resources: set[tuple[str, ...]] = set()
        self._is_plain = self._watch_closure(ClassAd(), names, expressions)

    def of_ad(self, ad: ClassAd, facts: Hashable = None) -> int:
        """Return a number that only like ads with equal `facts` have, or else `UNIQUE`."""
        get = ad.attributes.get
        texts = tuple([each.text if (each := get(name)) else None for name in self.names])
        if (number := self._classes.get((facts, texts))) is not None:
            return number
        # Most new classes differ from an old one only in literals, which lead to no name.
        expressions = frozenset(expressions_in(filter(None, map(get, self.names))))
        is_followed = expressions in self._followed or self._watch_closure(ad, self.names)
        if len(self.names) > len(texts):
            return self.of_ad(ad, facts)
        if len(self._classes) >= _REMEMBERED_CLASSES:
            self._classes.clear()
            self._followed.clear()
        if is_followed:
            self._followed.add(expressions)
        is_plain = is_followed and not hides_scopes(ad.attributes)
        number = next(self._numbers) if is_plain and self._is_plain else UNIQUE
        self._classes[facts, texts] = number
        return number

    def of_slot(self, slot: Slot) -> int:
        """Return the class of a slot for matching, which also reads its resources."""
        if (slot.occupant, slot.only_schedd, slot.only_submitter) != (None, None, None):
            return UNIQUE
        if (resources := slot.resources) not in self._resources:
            if not self._watch(attr.names_for(resources, Use.MATCH | Use.SIGNIFICANT)):
                return UNIQUE
            self._resources.add(resources)
        return self.of_ad(slot.ad, (resources, slot.partitionable, slot.consumption_policy))

    def _watch_closure(self, ad: ClassAd, names: Iterable[str], nodes: Iterable[Node] = ()) -> bool:
        """Watch all that these lead to in the ad, and return whether that tells all they read."""
        found = closure_in(ad, names, nodes)
        return self._watch(found.names) and not (found.opaque or found.random)

    def _watch(self, names: Iterable[str]) -> bool:
        """Add all of these names or, if there is no room, none. Return whether there was."""
        if new := set(names).difference(self.names):
            if len(self.names) + len(new) > MOST_NAMES:
                return False
            self.names += sorted(new)
            self._classes.clear()
        return True
