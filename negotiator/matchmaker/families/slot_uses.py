"""How the expressions of a pool's slots use each name, kept up to date as slots come and go."""

from collections.abc import Sequence
from itertools import filterfalse

from negotiator.expr.attribute import Attribute
from negotiator.expr.nodes import Node
from negotiator.model import attributes as attr
from negotiator.model.columns import Columns
from negotiator.model.monotone import Use, uses_in
from negotiator.model.references import SCOPES, expressions_in
from negotiator.model.slots import Slot


class SlotUses:
    """What holds of some slots, and of all later ones that it `also_covers`."""

    def __init__(self, slots: Sequence[Slot]) -> None:
        self._look_at(slots)
        #: In lower case.
        self.resources = sorted(_resources_of(slots))
        self.hide_scopes = any(any(self._columns[name]) for name in SCOPES)
        #: Whether any is kept for one submitter.
        self.are_kept = any(slot.only_submitter for slot in slots)
        names = {attr.CONSUMPTION[resource] for resource in self.resources}
        #: The distinct expressions under each `Consumption<X>`.
        self.consumptions = {n: expressions_in(a) for n, a in self._columns.distinct(names).items()}
        self._uses: dict[tuple[str, bool], frozenset[Use]] = {}

    def __len__(self) -> int:
        return len(self._uses)

    def under(self, name: str, is_condition: bool) -> frozenset[Use]:
        """Return the uses in all the expressions that the slots have under a name."""
        if (key := (name, is_condition)) not in self._uses:
            self._uses[key] = _uses_in_all(self._columns.distinct({name})[name], is_condition)
        return self._uses[key]

    def expressions(self, names: set[str]) -> set[Node]:
        """Return all the expressions that the slots have under these names."""
        return set[Node]().union(*map(expressions_in, self._columns.distinct(names).values()))

    def also_covers(self, slots: Sequence[Slot]) -> bool:
        """Go on with these slots, and return whether every answer so far holds of them too."""
        new = list(filterfalse(self._slots.__contains__, slots))
        self._look_at(slots)
        names = {*SCOPES, *self.consumptions, *(name for name, _ in self._uses)}
        found = Columns(slot.ad for slot in new).distinct(names)
        written = {name: own for name, each in found.items() if (own := expressions_in(each))}
        return (
            _resources_of(new) <= set(self.resources)
            and not any(found[name] for name in SCOPES)
            and (self.are_kept or not any(slot.only_submitter for slot in new))
            and all(self._foresaw(name, nodes) for name, nodes in written.items())
        )

    def _look_at(self, slots: Sequence[Slot]) -> None:
        #: The slots that any new answer is worked out from.
        self.latest = slots
        self._slots, self._columns = set(slots), Columns(slot.ad for slot in slots)

    def _foresaw(self, name: str, nodes: set[Node]) -> bool:
        return nodes <= self.consumptions.get(name, nodes) and all(
            uses_in(node, is_condition) <= self._uses[name, is_condition]
            for is_condition in (False, True)
            if (name, is_condition) in self._uses
            for node in nodes
        )


def _resources_of(slots: Sequence[Slot]) -> set[str]:
    return {name.lower() for own in {slot.resources for slot in slots} for name in own}


def _uses_in_all(attributes: Sequence[Attribute], is_condition: bool) -> frozenset[Use]:
    return frozenset[Use]().union(*[uses_in(e, is_condition) for e in expressions_in(attributes)])
