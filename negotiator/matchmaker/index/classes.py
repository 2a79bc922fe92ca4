"""Telling ads apart by only the attributes that some piece of work can read.

The work begins at some names and expressions. Every name that those mention is added, in whichever
ad it may be found, and so on through the attributes of the ads that are met. Equal text means equal
meaning, so two ads with the same text under all these names give the work the same answer, at any
one moment. An ad that throws dice, or reads names that its text does not show, is like no other.
So is one whose names there is no more room for.
"""

from collections.abc import Hashable, Iterable
from itertools import count

from negotiator.expr import ClassAd
from negotiator.expr.nodes import Node
from negotiator.model.references import SCOPES, expression_of, hides_scopes

_REMEMBERED_KINDS = 4000
#: Each name lengthens the key of every kind, and any job can bring new ones.
MOST_NAMES = 512
#: The kind of an ad that is like no other.
UNIQUE = 0


class SlotClasses:
    def __init__(self, names: Iterable[str], expressions: Iterable[Node | None] = ()) -> None:
        #: It only grows. Kinds given before it last grew say nothing of the newer names.
        self.names: list[str] = [*SCOPES]
        self._kinds: dict[Hashable, int] = {}
        self._numbers = count(UNIQUE + 1)
        self._is_plain = self.watch(names) and self._follow(expressions)

    def watch(self, names: Iterable[str]) -> bool:
        """Add all of these names or, if there is no room, none. Return whether there was."""
        if new := set(names).difference(self.names):
            if len(self.names) + len(new) > MOST_NAMES:
                return False
            self.names += sorted(new)
            self._kinds.clear()
        return True

    def kind(self, ad: ClassAd, facts: Hashable = None) -> int:
        """Return a number that only like ads with equal `facts` have, or else `UNIQUE`."""
        get = ad.attributes.get
        key = facts, tuple([each.text if (each := get(name)) else None for name in self.names])
        if (kind := self._kinds.get(key)) is not None:
            return kind
        found = list(map(get, self.names))
        is_plain = self._follow(map(expression_of, found)) and not hides_scopes(ad.attributes)
        if len(self.names) > len(found):
            return self.kind(ad, facts)
        if len(self._kinds) >= _REMEMBERED_KINDS:
            self._kinds.clear()
        kind = self._kinds[key] = next(self._numbers) if is_plain and self._is_plain else UNIQUE
        return kind

    def _follow(self, expressions: Iterable[Node | None]) -> bool:
        nodes = list(filter(None, expressions))
        watched = self.watch([name for node in nodes for _, name in node.references])
        return watched and not any(node.opaque or node.random for node in nodes)
