"""Matches that we sent, and that the slot ads do not show yet.

A schedd acknowledges nothing, so only later ads tell whether a match took. Until they do, or we
give up on it, the match counts as a claim and its slot is not offered again.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from negotiator.matchmaker.outcome import Match
from negotiator.model.claims import Claim
from negotiator.model.slots import Slot
from negotiator.pools.htcondor.offers import ClaimIds, Offer, SlotKey, granted_cpus

CLAIM_SECONDS = 30
"""How long a schedd may take to use a claim id."""
CARVE_SECONDS = 10
"""How long it may take over the leftovers too. The ads of dynamic slots arrive one by one."""

_DYNAMIC_NUMBER = re.compile(r"_\d+(?=@|$)")


class Excess(NamedTuple):
    """A schedd took more of a partitionable slot than it was granted."""

    submitter: str
    slot: str
    granted: float
    taken: float
    #: The cores beyond the grant that no earlier review has reported.
    fresh: float

    def __str__(self) -> str:
        return (
            f"{self.submitter} took {self.taken:g} cores of {self.slot} on a grant of"
            f" {self.granted:g}; CLAIM_PARTITIONABLE_LEFTOVERS = false on its schedd prevents that"
        )


class Review(NamedTuple):
    claims: list[Claim]
    withheld: set[SlotKey]
    excesses: list[Excess]


@dataclass(slots=True)
class _Delivery:
    """All that one submitter was sent of one slot in one cycle."""

    sent: float
    earlier_claims: frozenset[object]
    claim_ids: set[str] = field(default_factory=set, repr=False)
    matches: list[Match] = field(default_factory=list)
    most_taken: float = 0


def _claim_identity(slot: Slot) -> object:
    """A dynamic slot's name is used again once it is free, so it does not tell claims apart."""
    return slot.name, slot.ad.number("enteredcurrentstate")


class InFlight:
    def __init__(self) -> None:
        self._deliveries: dict[tuple[SlotKey, str], _Delivery] = {}
        #: Deliveries that have arrived, while the schedd may still be filling the leftovers.
        self._carving: dict[tuple[SlotKey, str], _Delivery] = {}
        self._occupied: dict[tuple[SlotKey, str], list[Slot]] = {}

    def add(self, offers: Iterable[Offer], now: float) -> None:
        """Note offers that were made on the slots of the last review."""
        for offer in offers:
            match = offer.matches[0]
            key = SlotKey.of(match.grants[0].slot), match.submitter.name
            earlier = frozenset(map(_claim_identity, self._occupied.get(key, ())))
            self._carving.pop(key, None)
            delivery = self._deliveries.setdefault(key, _Delivery(now, earlier))
            delivery.claim_ids.add(offer.claim_id)
            delivery.matches += offer.matches

    def review(self, slots: Sequence[Slot], claim_ids: ClaimIds, now: float) -> Review:
        """Forget what has arrived or is lost, and return what is still on its way."""
        self._occupied = _occupied(slots)
        review, waiting = Review([], set(), []), {}
        for (slot, submitter), delivery in self._deliveries.items():
            missing = delivery.matches[len(self._arrived(slot, submitter, delivery)) :]
            if missing and abs(now - delivery.sent) < _patience(delivery, claim_ids.get(slot, ())):
                waiting[slot, submitter] = delivery
                review.withheld.add(slot)
                review.claims.extend(_claim(match, delivery.sent) for match in missing)
            else:
                self._carving[slot, submitter] = delivery
        self._deliveries = waiting
        review.excesses.extend(self._excesses(now))
        return review

    def _excesses(self, now: float) -> Iterator[Excess]:
        for (slot, submitter), delivery in list(self._carving.items()):
            granted = granted_cpus(match.grants[0] for match in delivery.matches)
            arrived = self._arrived(slot, submitter, delivery)
            taken = sum(each.ad.number("cpus", 0) for each in arrived)
            known = max(granted, delivery.most_taken)
            if granted and taken > known:
                delivery.most_taken = taken
                yield Excess(submitter, slot.name, granted, taken, fresh=taken - known)
            if not granted or abs(now - delivery.sent) >= CARVE_SECONDS:
                del self._carving[slot, submitter]

    def _arrived(self, slot: SlotKey, submitter: str, delivery: _Delivery) -> list[Slot]:
        held = self._occupied.get((slot, submitter), ())
        return [each for each in held if _claim_identity(each) not in delivery.earlier_claims]


def _patience(delivery: _Delivery, advertised_ids: Sequence[str]) -> float:
    if not delivery.claim_ids.isdisjoint(advertised_ids):
        return CLAIM_SECONDS
    return CARVE_SECONDS if delivery.matches[0].grants[0].portion else 0


def _occupied(slots: Iterable[Slot]) -> dict[tuple[SlotKey, str], list[Slot]]:
    """Return the claimed slots by occupant, and by the slot that was offered to get them."""
    found = defaultdict(list)
    for slot in slots:
        if slot.claimed and slot.occupant and not slot.partitionable:
            key = SlotKey.of(slot)
            found[key, slot.occupant].append(slot)
            if slot.ad.flag("dynamicslot"):
                parent = SlotKey(_DYNAMIC_NUMBER.sub("", slot.name, count=1), key.address)
                found[parent, slot.occupant].append(slot)
    return found


def _claim(match: Match, sent: float) -> Claim:
    grant = match.grants[0]
    amounts = grant.portion.amounts if grant.portion else {}
    slot = _held_by(match.submitter.name, grant.slot, {**amounts, "SlotWeight": grant.cost})
    return Claim(
        match.submitter.name, (slot,), concurrency_limits=match.concurrency_limits, start=sent
    )


def preempting_claims(slots: Iterable[Slot], now: float) -> list[Claim]:
    """Return a claim for each submitter that waits for another's job to retire."""
    return [
        Claim(slot.occupant, (_held_by(slot.occupant, slot, {}),), start=now)
        for slot in slots
        if slot.claimed and slot.occupant and slot.occupant != slot.holder
    ]


def _held_by(submitter: str, slot: Slot, changes: dict[str, float]) -> Slot:
    """Return a stand-in, under a name of its own so that it is never taken for the real slot."""
    name = f"{slot.name} (on its way)"
    ad = slot.ad.overlay({**changes, "Name": name, "State": "Claimed", "PartitionableSlot": False})
    return Slot(ad, name, partitionable=False, claimed=True, holder=submitter, occupant=submitter)
