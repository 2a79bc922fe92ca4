"""Turning a cycle's matches into what a schedd is sent: a claim id and a slot ad.

A claim id can be used once. A partitionable slot usually has just one, but whoever claims part
of the slot is handed the rest, its *leftovers*, and fills them unasked. So under `strict` all the
matches to such a slot travel as one offer, with a *stop* that ends the filling at what was granted.

An offer of a partitionable slot also carries the claim ids of the dynamic slots that its matches
displace. The startd kills all their jobs at once, when the schedd asks for the claim.
"""

import logging
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from typing import NamedTuple, Self

from negotiator.config.configuration import Configuration
from negotiator.expr import ClassAd
from negotiator.groups.tree import GroupTree
from negotiator.htcondor.wire.values import AmendedAd
from negotiator.matchmaker.outcome import Match
from negotiator.model import attributes as attr
from negotiator.model.ads import number, string
from negotiator.model.jobs import JobId
from negotiator.model.slots import Slot
from negotiator.policy.policy import ROOT_GROUP
from negotiator.pools.htcondor.stops import AMENDED, Stops

log = logging.getLogger(__name__)

#: The names that are read in a slot's private ad.
READ_FOR_CLAIM_IDS = ("name", "myaddress", "claimidlist", "claimid", "capability")


class SlotKey(NamedTuple):
    """What joins a slot's ad to its private ad."""

    name: str
    address: str

    @classmethod
    def of(cls, slot: Slot) -> Self:
        """Return the key of a slot: its name and its startd's address."""
        return cls(slot.name, slot.ad.string(attr.STARTD_ADDRESS, ""))


ClaimIds = Mapping[SlotKey, Sequence[str]]


def claim_ids_in(private_ads: Iterable[ClassAd]) -> ClaimIds:
    """Return the claim ids that each slot's private ad lists."""

    def ids(ad: ClassAd) -> list[str]:
        text: str = ad.string("claimidlist") or ad.string("claimid") or ad.string("capability", "")
        return text.split()

    return {
        SlotKey(ad.string("name", ""), ad.string("myaddress", "")): ids(ad) for ad in private_ads
    }


@dataclass(frozen=True, slots=True)
class ClaimOffer:
    """One claim id, and the matches that it is to deliver, all of one submitter and slot."""

    claim_id: str = field(repr=False)
    #: The first is named to the schedd, and the others come out of the leftovers.
    matches: list[Match]

    @property
    def slot(self) -> Slot:
        """The slot as it stood before any of these matches."""
        return self.matches[0].grants[0].slot

    @property
    def victims(self) -> list[Slot]:
        """The dynamic slots that must give way, if the slot is partitionable."""
        grants = (match.grants[0] for match in self.matches) if self.slot.partitionable else ()
        return [victim for grant in grants for victim in grant.victims]

    def with_victims_ids(self, claim_ids: ClaimIds) -> str:
        """Return the claim id and the victims'. A schedd reads those only up to the last space."""
        extra = "".join(f"{claim_ids[SlotKey.of(victim)][0]} " for victim in self.victims)
        return f"{self.claim_id} {extra}" if extra else self.claim_id


def offers_for(matches: Iterable[Match], claim_ids: ClaimIds) -> Iterator[ClaimOffer]:
    """Yield the offers in the order of their first matches."""
    offers: dict[SlotKey, list[ClaimOffer]] = {}
    ordered, cut_short = [], set()
    for match in matches:
        grant = match.grants[0]
        key = SlotKey.of(grant.slot)
        if grant.slot.partitionable and not all(_can_go(each, claim_ids) for each in grant.victims):
            names = match.job, match.submitter.name, key.name
            log.warning("job %s of %s is not sent to %s: a victim cannot go at once", *names)
            cut_short.add(key)  # Later matches there may count on the victims' room.
        earlier, ids = offers.setdefault(key, []), claim_ids.get(key, ())
        if len(match.grants) > 1:
            continue  # a schedd cannot run a job that we spread over several hosts
        if key in cut_short:
            continue
        if len(earlier) < len(ids):
            earlier.append(ClaimOffer(ids[len(earlier)], [match]))
            ordered.append(earlier[-1])
        elif earlier and match.submitter is earlier[-1].matches[0].submitter:
            earlier[-1].matches.append(match)
    return iter(ordered)


def _can_go(victim: Slot, claim_ids: ClaimIds) -> bool:
    """Return whether a dynamic slot can be named as a victim on its partitionable slot.

    A startd refuses to kill a job that has retirement time left, but only if that is more than the
    job's time to vacate. So the rest of that promise is ours to keep.
    """
    return (
        bool(claim_ids.get(SlotKey.of(victim)))
        and string(victim.ad, attr.STATE).lower() == "claimed"
        and number(victim.ad, attr.RETIREMENT_LEFT) <= 0
    )


def amended_names(configuration: Configuration) -> list[str]:
    """Return the lower-case names that an offer may set in a slot's ad."""
    notes = _notes(configuration.service.match_exprs, False, JobId(0, 0), "", "", "")
    return [*notes.attributes, attr.MATCHED_LIMITS, *AMENDED]


class OfferedAds:
    """Gives each offer its slot's whole ad, with what the schedd passes on to claim and job."""

    def __init__(
        self,
        configuration: Configuration,
        stops: Stops | None,
        to_send: Callable[[Slot, Collection[str]], ClassAd],
    ) -> None:
        autoregroup = GroupTree(configuration.policy).autoregroup
        self._notes = cache(partial(_notes, configuration.service.match_exprs, autoregroup))
        self._stops, self._to_send = stops, to_send

    def of(self, offer: ClaimOffer) -> AmendedAd:
        """Return the ad that goes with an offer's claim id."""
        match = offer.matches[0]
        groups = match.group, match.negotiating_group
        changes = self._notes(match.job, *groups, match.concurrency_limits)
        amended = (*changes.attributes, attr.MATCHED_LIMITS)
        if self._stops and match.grants[0].portion:
            ad = self._to_send(offer.slot, (*amended, *AMENDED))
            stop = self._stops.attributes(offer.slot, ad, offer.matches)
            changes = ClassAd.wrap(changes.attributes | stop)
        else:
            ad = self._to_send(offer.slot, amended)
        if attr.MATCHED_LIMITS in ad:  # those of the job that it runs now
            del (ad := ad.overlay({}))[attr.MATCHED_LIMITS]
        return AmendedAd(ad, changes)


def _notes(
    extras: Mapping[str, object],
    autoregroup: bool,
    job: JobId,
    group: str,
    negotiating_group: str,
    limits: str,
) -> ClassAd:
    return ClassAd(
        {
            **extras,
            "_condor_RESOURCE_CLUSTER": job.cluster,
            "_condor_RESOURCE_PROC": job.proc,
            "RemoteNegotiatingGroup": negotiating_group,
            "RemoteAutoregroup": autoregroup and negotiating_group == ROOT_GROUP,
            "RemoteGroup": group,
            **({attr.spelling(attr.MATCHED_LIMITS): limits} if limits else {}),
        }
    )
