"""Turning a cycle's matches into what a schedd is sent: a claim id and a slot ad.

A claim id can be used once. A partitionable slot usually has just one, but whoever claims part
of the slot is handed the rest, its *leftovers*, and fills them unasked. So under `strict` all the
matches to such a slot travel as one offer, with a *stop* that ends the filling at what was granted.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from typing import NamedTuple, Self

from negotiator.config.configuration import Configuration
from negotiator.config.policy import ROOT_GROUP
from negotiator.expr import ClassAd
from negotiator.expr.attribute import Attribute, Attributes
from negotiator.expr.evaluator import Evaluator
from negotiator.expr.values import as_number
from negotiator.groups.tree import GroupTree
from negotiator.matchmaker.outcome import Grant, Match
from negotiator.model.jobs import JobId, Request
from negotiator.model.slots import Slot
from negotiator.pools.htcondor.wire.values import AmendedAd

_STOP = "RestrictToAuthenticatedIdentity"
_LIMITS = "MatchedConcurrencyLimits"
_NOBODY = "nobody@nowhere"
#: The names that are read here in a slot, and in its private ad.
READ_FOR_AN_OFFER = ("startdipaddr", _STOP.lower(), _LIMITS.lower())
READ_FOR_CLAIM_IDS = ("name", "myaddress", "claimidlist", "claimid", "capability")


class SlotKey(NamedTuple):
    """What joins a slot's ad to its private ad."""

    name: str
    address: str

    @classmethod
    def of(cls, slot: Slot) -> Self:
        return cls(slot.name, slot.ad.string("startdipaddr", ""))


ClaimIds = Mapping[SlotKey, Sequence[str]]


def claim_ids_in(private_ads: Iterable[ClassAd]) -> ClaimIds:
    def ids(ad: ClassAd) -> list[str]:
        text: str = ad.string("claimidlist") or ad.string("claimid") or ad.string("capability", "")
        return text.split()

    return {
        SlotKey(ad.string("name", ""), ad.string("myaddress", "")): ids(ad) for ad in private_ads
    }


@dataclass(frozen=True, slots=True)
class Offer:
    """One claim id, and the matches that it is to deliver, all of one submitter and slot."""

    claim_id: str = field(repr=False)
    matches: list[Match]

    @property
    def grants(self) -> list[Grant]:
        return [match.grants[0] for match in self.matches]


def offers_for(matches: Iterable[Match], claim_ids: ClaimIds) -> Iterator[Offer]:
    """Yield the offers in the order of their first matches."""
    offers: dict[SlotKey, list[Offer]] = {}
    ordered = []
    for match in matches:
        key = SlotKey.of(match.grants[0].slot)
        earlier, ids = offers.setdefault(key, []), claim_ids.get(key, ())
        if len(match.grants) > 1:
            continue  # a schedd cannot run a job that we spread over several hosts
        if len(earlier) < len(ids):
            earlier.append(Offer(ids[len(earlier)], [match]))
            ordered.append(earlier[-1])
        elif earlier and match.submitter is earlier[-1].matches[0].submitter:
            earlier[-1].matches.append(match)
    return iter(ordered)


def offered_ads(
    offers: Iterable[Offer],
    configuration: Configuration,
    now: float,
    to_send: Callable[[Slot, Collection[str]], ClassAd] = lambda slot, amended: slot.ad,
) -> Iterator[AmendedAd]:
    """Yield each slot's whole ad, with what the schedd passes on to the claim and the job."""
    policy = configuration.policy
    bounded = policy.rules.carve_slots and configuration.htcondor.bound_leftovers
    notes = cache(partial(_notes, configuration.service.match_exprs, GroupTree(policy).autoregroup))
    for offer in offers:
        match = offer.matches[0]
        slot, _, portion, *_ = match.grants[0]
        changes = notes(match.job, match.group, match.negotiating_group, match.concurrency_limits)
        if bounded and portion and _STOP not in slot.ad:
            changes = ClassAd.wrap(changes.attributes | _stop(slot.ad, offer, now))
        ad = to_send(slot, (*changes.attributes, _LIMITS.lower()))
        if _LIMITS in ad:  # those of the job that it runs now
            del (ad := ad.overlay({}))[_LIMITS]
        yield AmendedAd(ad, changes)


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
            **({_LIMITS: limits} if limits else {}),
        }
    )


def granted_cpus(grants: Iterable[Grant]) -> float:
    amounts = (grant.portion.amounts for grant in grants if grant.portion)
    return sum(
        amount for each in amounts for name, amount in each.items() if name.lower() == "cpus"
    )


def _stop(ad: ClassAd, offer: Offer, now: float) -> Attributes:
    """Return what bounds the offer of a partitionable slot to the cores that were granted.

    The schedd copies the stop to each leftover ad. Where it is true there, only jobs of an identity
    that nobody has may take the leftovers. The schedd picks the jobs, and asks before each, so
    the stop must come true as soon as the largest one that it could pick would pass the grant.
    """
    stop = "PartitionableSlot =?= true && _condor_RESOURCE_CLUSTER =?= undefined"
    free, granted = ad.number("cpus", 0), granted_cpus(offer.grants)
    if len(offer.matches) > 1:
        room = free - granted_cpus(offer.grants[:1])
        sizes = (_cpus(request, ad, now) for request in offer.matches[0].submitter.requests)
        largest = max((size for size in sizes if size <= room), default=1) if granted < free else 0
        stop += f" && Cpus < {free - granted + largest!r}"
    # If the job that we name is gone or placed, the schedd picks even the first one itself.
    requirements = ad.attributes.get("requirements", Attribute("Requirements", "true")).text
    fits = f"({requirements}) && (TARGET.RequestCpus <= {granted!r}) =!= false"
    texts = {"AuthenticatedIdentity": f'"{_NOBODY}"', _STOP: stop, "Requirements": fits}
    return {name.lower(): Attribute(name, text) for name, text in texts.items()}


def _cpus(request: Request, slot: ClassAd, now: float) -> float:
    return max(1, as_number(Evaluator(now).lookup("requestcpus", request.ad, slot)) or 1)
