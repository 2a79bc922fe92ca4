"""The `CLAIM_WORKLIFE` that ends chosen claims of a startd, and leaves its others as they were.

A startd evaluates that attribute in a slot's ad whenever a job there has ended, and closes a claim
that is older. It never interrupts a job for it, so no race can cost one.

What is put in the machine ad hides the startd's configuration until it restarts. So the expression
repeats what is configured, and must be written again after a reconfig.
"""

import re
from collections.abc import Collection, Mapping
from typing import NamedTuple, Self

from negotiator.expr import ClassAd
from negotiator.expr.attribute import Attribute
from negotiator.expr.lexer import simple_literal
from negotiator.htcondor.startd import Startd
from negotiator.model import attributes as attr
from negotiator.model.ads import number
from negotiator.model.slots import Slot

_KNOB = "CLAIM_WORKLIFE"
_OF_SLOT_TYPE = re.compile(f"^SLOT_TYPE_([0-9]+)_{_KNOB}$", re.IGNORECASE)


def last_reconfig(slot: Slot) -> int:
    """Return when the slot's startd last read its configuration."""
    return int(number(slot.ad, attr.LAST_RECONFIG))


def has_stale_worklife(slot: Slot) -> bool:
    """Return whether the slot has our expression, and its startd has been reconfigured since."""
    return attr.WORKLIFE_AS_OF in slot.ad.attributes and (
        number(slot.ad, attr.WORKLIFE_AS_OF) != last_reconfig(slot)
    )


class Worklife(NamedTuple):
    """`CLAIM_WORKLIFE` as a startd's configuration has it: the texts of expressions."""

    general: str
    by_slot_type: Mapping[int, str]
    #: The `last_reconfig` that the startd had advertised before it was asked.
    as_of: int

    @classmethod
    def of(cls, startd: Startd, as_of: int) -> Self:
        """Ask a startd. With no value, its claims last for ever."""
        by_slot_type = {
            int(found[1]): text
            for name in startd.knob_names(_OF_SLOT_TYPE.pattern)
            if (found := _OF_SLOT_TYPE.match(name)) and (text := startd.knob(name))
        }
        return cls(startd.knob(_KNOB) or "-1", by_slot_type, as_of)

    def has_passed(self, slot: Slot, now: float) -> bool:
        """Return whether the slot's claim is sure to end with its job as it is."""
        age = now - number(slot.ad, attr.ENTERED_STATE)
        texts = (self.general, *self.by_slot_type.values())
        values = (0 if text == "0" else simple_literal(text) for text in texts)
        return all(type(seconds) is int and 0 <= seconds < age for seconds in values)

    def ending(self, slots: Collection[Slot]) -> ClassAd:
        """Return the attributes under which the claims of these slots start no further job."""
        text = f"({self.general})"
        for slot_type, own in sorted(self.by_slot_type.items()):
            text = f"member(SlotTypeID, {{ {slot_type}, -{slot_type} }}) ? ({own}) : {text}"
        if slots:
            # Every slot's ad will hold the text, so the host is left out of the names.
            names = Attribute.of("Names", sorted(slot.name.partition("@")[0] for slot in slots))
            # A later claim on a slot of the same name has entered its state later.
            latest = max(int(number(slot.ad, attr.ENTERED_STATE)) for slot in slots)
            is_named = f'member(split(Name, "@")[0], {names.text})'
            text = f"(EnteredCurrentState <= {latest} && {is_named}) =?= true ? 0 : {text}"
        as_of = Attribute.of(attr.spelling(attr.WORKLIFE_AS_OF), self.as_of)
        return ClassAd.wrap({_KNOB.lower(): Attribute(_KNOB, text), attr.WORKLIFE_AS_OF: as_of})
