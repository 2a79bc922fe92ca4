"""Matches that we sent, and that the slot ads do not show yet.

A schedd acknowledges nothing, so only later ads tell whether a match took. Until they do, or we
give up on it, the match counts as a claim. Its slot is not offered until it has a new claim id.
An ad can also catch a partitionable slot while the schedd is filling it. So the slot is not offered
as long as it shows no more free cores than are still on their way there.

The dynamic slots that a match on their partitionable slot displaces are not offered meanwhile
either. The startd has killed their jobs by the time that the new claim shows, whatever their own
ads still say.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import NamedTuple

from negotiator.matchmaker.outcome import Match
from negotiator.model import attributes as attr
from negotiator.model.ads import number, string
from negotiator.model.claims import Claim
from negotiator.model.jobs import Request, Submitter
from negotiator.model.slots import Slot
from negotiator.pools.htcondor.offers import ClaimIds, ClaimOffer, SlotKey
from negotiator.pools.htcondor.stops import cores_of

CLAIM_SECONDS = 30
"""How long a schedd may take to use a claim id."""
CARVE_SECONDS = 10
"""How long it may then take over the leftovers. The ads of dynamic slots arrive one by one."""

_DYNAMIC_NUMBER = re.compile(r"_\d+(?=@|$)")

#: A pool's slots, by the address of their startd.
SlotsByAddress = Mapping[str, Collection[Slot]]


class LeftoverExcess(NamedTuple):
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
    """What a cycle's slot ads tell of the matches that were sent before it."""

    #: Of the matches that are still on their way.
    claims: list[Claim]
    #: The slots that a schedd has yet to claim or to fill, and the victims of such matches.
    withheld: set[SlotKey]
    excesses: list[LeftoverExcess]
    #: The matches of the deliveries from which some claim has arrived.
    arrived: list[Match]
    #: The victims that are gone, though their ads are still there.
    gone: set[SlotKey]
    #: By `_kind`, the jobs for which victims were named, and that a schedd has yet to pick.
    provided_for: Counter[Hashable]

    def remaining(self, submitter: Submitter) -> Submitter:
        """Return the submitter without the jobs that are provided for, so that none evicts twice.

        A schedd goes on asking for the jobs that it is to put on leftovers until it has those.
        """
        if not self.provided_for:
            return submitter
        left, requests = self.provided_for.copy(), []
        for request in submitter.requests:
            kind = _kind(submitter, request)
            if jobs := request.jobs[left[kind] :]:
                requests.append(replace(request, jobs=jobs) if left[kind] else request)
            left[kind] = max(0, left[kind] - len(request.jobs))
        return replace(submitter, requests=requests)


def _kind(submitter: Submitter, request: Request) -> Hashable:
    return submitter.schedd, submitter.name, request.autocluster


@dataclass(slots=True)
class _Delivery:
    """All that one submitter was sent of one slot in one cycle."""

    sent: float
    #: The last time that the slot still showed a claim id that was sent.
    unused: float
    #: The submitter's claims there that it had before, and the claimed slots that were offered too.
    earlier_claims: frozenset[object]
    other_slots: frozenset[str]
    claim_ids: set[str] = field(default_factory=set, repr=False)
    matches: list[Match] = field(default_factory=list)
    #: The cores of each claim that has been seen, though it may have ended since.
    arrived: dict[object, float] = field(default_factory=dict)
    most_taken: float = 0
    #: The cores of an earlier delivery that may yet turn up among these.
    late_cores: float = 0
    #: The offers that displace dynamic slots from a partitionable one.
    evicting: list[ClaimOffer] = field(default_factory=list)

    @property
    def is_carved(self) -> bool:
        """Whether its matches are for parts of a partitionable slot."""
        return self.matches[0].grants[0].portion is not None

    def note_arrivals(self, held: Iterable[Slot]) -> None:
        """Note the claims that are new, among the slots that the submitter holds there.

        A slot tells a job's queue and project only once it runs. Until then, its match does.
        """
        jobs = (match.request.ad for match in self.matches)
        if any(job.string(attr.QUEUE) or job.string(attr.PROJECT) for job in jobs):
            held = (slot for slot in held if slot.ad.string(attr.JOB_ID))
        for slot in held:
            identity = claim_identity(slot)
            # An earlier claim that is ending has entered another state, and is not a new one.
            is_ending = string(slot.ad, attr.STATE).lower() != "claimed"
            if identity not in self.earlier_claims and not (
                (self.is_carved or self.evicting) and (is_ending or slot.name in self.other_slots)
            ):
                self.arrived[identity] = max(1, number(slot.ad, attr.CPUS))

    def missing(self) -> list[Match]:
        """Return the matches whose claims no slot has shown yet.

        The schedd may fill a grant with jobs of other sizes, so of a carved slot it is cores that
        arrive.
        """
        if not self.is_carved:
            return self.matches[len(self.arrived) :]
        taken = sum(self.arrived.values())
        totals = accumulate(cores_of(match.grants[0]) for match in self.matches)
        return [match for match, total in zip(self.matches, totals, strict=True) if total > taken]

    def missing_cores(self) -> float:
        """Return the cores of the matches whose claims no slot has shown yet."""
        return sum(cores_of(match.grants[0]) for match in self.missing())

    def is_awaited(self, advertised_ids: Sequence[str], now: float) -> bool:
        """Return whether claims may still come of it, given the ids that the slot now has."""
        if not self.claim_ids.isdisjoint(advertised_ids):
            self.unused = now
            return abs(now - self.sent) < CLAIM_SECONDS
        return self.is_carved and abs(now - self.unused) < CARVE_SECONDS


def claim_identity(slot: Slot) -> object:
    """Return what tells one claim from another: the slot's name, and when it entered its state.

    A dynamic slot's name is used again once it is free.
    """
    return slot.name, slot.ad.number(attr.ENTERED_STATE)


class InFlight:
    """Keeps the matches that were sent, until slot ads show their claims or they are given up."""

    def __init__(self) -> None:
        self._deliveries: dict[tuple[SlotKey, str], _Delivery] = {}
        #: Deliveries that have arrived, while the schedd may still be filling the leftovers.
        self._carving: dict[tuple[SlotKey, str], _Delivery] = {}
        #: Deliveries that a later one has followed. Whatever arrives now is put down to that.
        self._overtaken: list[_Delivery] = []
        #: Deliveries with victims, until the victims' ads have had time to go.
        self._evicting: list[_Delivery] = []
        self._slots: SlotsByAddress = {}

    def add(self, offers: Sequence[ClaimOffer], now: float) -> None:
        """Note offers that were made on the slots of the last review."""
        displacing = frozenset(offer.slot.name for offer in offers if offer.slot.claimed)
        fresh: dict[tuple[SlotKey, str], _Delivery] = {}
        for offer in offers:
            key = SlotKey.of(offer.slot), offer.matches[0].submitter.name
            earlier = frozenset(map(claim_identity, _occupied(self._slots, *key)))
            self._carving.pop(key, None)
            delivery = fresh.setdefault(key, _Delivery(now, now, earlier, displacing))
            delivery.claim_ids.add(offer.claim_id)
            delivery.matches += offer.matches
            delivery.evicting += [offer] if offer.victims else []
            if overtaken := self._deliveries.pop(key, None):
                self._overtaken.append(overtaken)
                delivery.late_cores = overtaken.missing_cores()
        self._deliveries |= fresh
        self._evicting += [each for each in fresh.values() if each.evicting]

    def review(self, slots: SlotsByAddress, claim_ids: ClaimIds, now: float) -> Review:
        """Forget what has arrived or is lost, and return what is still on its way."""
        self._slots = slots
        for key, delivery in (self._deliveries | self._carving).items():
            delivery.note_arrivals(_occupied(self._slots, *key))
        review, waiting = Review([], set(), [], [], set(), Counter()), {}
        for (slot, submitter), delivery in self._deliveries.items():
            advertised = claim_ids.get(slot, ())
            if delivery.arrived:
                review.arrived.extend(delivery.matches)
            if delivery.missing() and delivery.is_awaited(advertised, now):
                waiting[slot, submitter] = delivery
                if not delivery.claim_ids.isdisjoint(advertised):
                    review.withheld.add(slot)
                    review.provided_for.update(
                        _kind(match.submitter, match.request)
                        for offer in delivery.evicting
                        for match in offer.matches[1:]
                    )
            elif delivery.is_carved:
                self._carving[slot, submitter] = delivery
        self._deliveries = waiting
        self._overtaken = [each for each in self._overtaken if each.is_awaited((), now)]
        for delivery in (*waiting.values(), *self._overtaken):
            review.claims.extend(_claim(match, delivery.sent) for match in delivery.missing())
        review.excesses.extend(self._excesses(now))
        review.withheld.update(self._being_filled())
        self._review_victims(review, now)
        return review

    def _being_filled(self) -> Iterator[SlotKey]:
        """Yield the partitionable slots whose free cores have all been granted already."""
        awaited = defaultdict[SlotKey, float](float)
        for (key, _), delivery in self._deliveries.items():
            awaited[key] += delivery.missing_cores()
        for key, cores in awaited.items():
            for slot in slots_named(self._slots, key):
                if slot.partitionable and 0 < number(slot.ad, attr.CPUS) <= cores:
                    yield key

    def _review_victims(self, review: Review, now: float) -> None:
        self._evicting = [each for each in self._evicting if abs(now - each.unused) < CARVE_SECONDS]
        for delivery in self._evicting:
            has_struck = len(delivery.arrived) >= len(delivery.claim_ids)
            for victim in (victim for offer in delivery.evicting for victim in offer.victims):
                key = SlotKey.of(victim)
                # Its name may have gone to a new claim already.
                if claim_identity(victim) in map(claim_identity, slots_named(self._slots, key)):
                    review.withheld.add(key)
                    review.gone.update([key] if has_struck else [])

    def _excesses(self, now: float) -> Iterator[LeftoverExcess]:
        for (slot, submitter), delivery in list(self._carving.items()):
            granted = sum(cores_of(match.grants[0]) for match in delivery.matches)
            taken = sum(delivery.arrived.values())
            known = max(granted + delivery.late_cores, delivery.most_taken)
            if taken > known:
                delivery.most_taken = taken
                yield LeftoverExcess(submitter, slot.name, granted, taken, fresh=taken - known)
            if abs(now - delivery.unused) >= CARVE_SECONDS:
                del self._carving[slot, submitter]


def slots_named(slots: SlotsByAddress, key: SlotKey) -> list[Slot]:
    """Return the slots that have this key: one, or none, unless their startd is at fault."""
    return [slot for slot in slots.get(key.address, ()) if slot.name == key.name]


def _occupied(slots: SlotsByAddress, offered: SlotKey, submitter: str) -> Iterator[Slot]:
    """Yield the claimed slots that a submitter can have got by the offer of a slot."""
    for slot in slots.get(offered.address, ()):
        if slot.occupant == submitter and slot.claimed and not slot.partitionable:
            is_carved = slot.ad.flag(attr.DYNAMIC)
            parent = _DYNAMIC_NUMBER.sub("", slot.name, count=1) if is_carved else None
            if offered.name in (slot.name, parent):
                yield slot


def _claim(match: Match, sent: float) -> Claim:
    grant = match.grants[0]
    amounts = grant.portion.amounts if grant.portion else {}
    slot = _held_by(match.submitter.name, grant.slot, {**amounts, "SlotWeight": grant.cost})
    return Claim(
        match.submitter.name,
        (slot,),
        queue=match.request.ad.string(attr.QUEUE),
        project=match.request.ad.string(attr.PROJECT),
        concurrency_limits=match.concurrency_limits,
        start=sent,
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
