"""The pool as the service loop sees it: a snapshot comes in, and an outcome goes out."""

import logging
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from negotiator.accountant.dominant import with_dominant_weights
from negotiator.config.configuration import Configuration
from negotiator.expr import ClassAd, ExprTree
from negotiator.expr.evaluator import Evaluator
from negotiator.expr.values import is_true
from negotiator.htcondor.collector import Collector, Collectors, Reply
from negotiator.htcondor.schedd import Contact, Message, Schedd, at_once, rejection
from negotiator.htcondor.security.keys import Session
from negotiator.htcondor.site import Site
from negotiator.htcondor.wire.codes import Code
from negotiator.htcondor.wire.values import without_secrets
from negotiator.matchmaker.outcome import Outcome
from negotiator.model.ads import number, string
from negotiator.model.claims import Claim, claims_on
from negotiator.model.jobs import Request, Submitter
from negotiator.model.slots import Slot
from negotiator.model.snapshot import Snapshot
from negotiator.model.tally import Tally
from negotiator.policy.policy import Policy
from negotiator.pools.cycle_record import CycleRecord
from negotiator.pools.htcondor.back_off import BackOff
from negotiator.pools.htcondor.in_flight import InFlight, preempting_claims
from negotiator.pools.htcondor.offers import (
    READ_FOR_CLAIM_IDS,
    ClaimIds,
    Offer,
    OfferedAds,
    SlotKey,
    claim_ids_in,
    offers_for,
)
from negotiator.pools.htcondor.slot_ads import SlotAds, projection
from negotiator.pools.htcondor.stops import Stops, in_whole_cores

log = logging.getLogger(__name__)


class _Ads(NamedTuple):
    claim_ids: ClaimIds
    slots: SlotAds
    submitters: Sequence[ClassAd]


def _read_ads(policy: Policy, collector: Collector) -> _Ads:
    # Claim ids come first. A slot that changes meanwhile then has a stale id, and a match to it
    # is dropped. The other way round, a slot that looks free could have the id that preempts it.
    private, sheet, _ = collector.scan(Code.QUERY_PRIVATE_SLOTS, secrets=True)
    if sheet:
        sheet.load(READ_FOR_CLAIM_IDS)
    slots = SlotAds(collector.scan(Code.QUERY_SLOTS, projection=projection(policy)))
    return _Ads(claim_ids_in(private), slots, collector.query(Code.QUERY_SUBMITTERS, secrets=True))


@dataclass(slots=True)
class _Round:
    """What a snapshot leaves for the delivery that follows it."""

    site: Site
    claim_ids: ClaimIds = field(default_factory=dict, repr=False)
    slot_ads: SlotAds = field(default_factory=lambda: SlotAds(Reply([])))
    schedds: list[Schedd] = field(default_factory=list)
    routes: dict[Submitter, tuple[Schedd, Contact]] = field(default_factory=dict)
    #: By the clock and of CPU.
    fetch_seconds: tuple[float, float] = (0.0, 0.0)


class HTCondorPool:
    def __init__(self, site: Site, name: str, family: Session | None = None) -> None:
        """`family` is the session that the daemons of one master share."""
        self.name = name
        self._family = family
        self._adopt(site)
        self._round = _Round(site)
        self._in_flight = InFlight()
        self._back_off = BackOff()
        self._claims: list[Claim] = []
        self.submitter_ads: list[ClassAd] = []
        """Of the last snapshot, without their secrets."""
        self.busy_since: float | None = None
        """When the cycle that is under way got its ads, by `time.monotonic`."""
        self.excess_cpus = 0.0
        """The cores that schedds have taken beyond their grants."""

    def _adopt(self, site: Site) -> None:
        self.site = site
        self.collectors = Collectors(site.collectors, site.client, self._family)

    def prepare(self, configuration: Configuration) -> Callable[[], None]:
        site = Site.of(configuration)
        return lambda: self._adopt(site)

    def claims(self) -> Sequence[Claim]:
        return self._claims

    def snapshot(self, policy: Policy, now: float) -> Snapshot:
        for schedd in self._round.schedds:
            schedd.close()
        ads = self.collectors.ask(partial(_read_ads, policy))
        self.busy_since = time.monotonic()
        self._round = _Round(self.site, ads.claim_ids, ads.slots)
        slots, significance = ads.slots.slots, ads.slots.significance(policy)
        review = self._in_flight.review(slots, ads.claim_ids, now)
        self._back_off.begin_cycle(review.arrived, now)
        for excess in review.excesses:
            log.warning("%s", excess)
            self.excess_cpus += excess.fresh
        incoming = preempting_claims(slots, now) if policy.rules.hard_caps else []
        self._claims = claims_on(slots) + review.claims + incoming
        opening = self._opening(policy, slots, significance.names)
        submitters = self._fetch(_active(ads.submitters, policy, now), opening)
        ads.slots.ask_for_jobs(submitters, significance)
        self.submitter_ads = list(map(without_secrets, ads.submitters))
        withheld = review.withheld | ads.slots.set_aside
        bounds = _delivery_bounds(slots, ads.claim_ids, withheld, policy)
        return Snapshot(slots, self._claims, submitters, *bounds)

    def _opening(
        self, policy: Policy, slots: Sequence[Slot], names: frozenset[str]
    ) -> dict[str, object]:
        """Return what every turn tells a schedd. Its requests carry only the attributes named."""
        resources = {
            name.lower() for slot in slots if slot.partitionable for name in slot.resources
        }
        names |= {prefix + name for name in resources for prefix in ("request", "require")}
        significant = ",".join(sorted(filter(str.isidentifier, names)))
        opening: dict[str, object] = {"AutoClusterAttrs": significant, "NegotiatorName": self.name}
        if policy.job_constraint:
            opening["NegotiatorJobConstraint"] = ExprTree(policy.job_constraint)
        return opening

    def _fetch(self, ads: Iterable[ClassAd], opening: dict[str, object]) -> list[Submitter]:
        site, started = self._round.site, (time.perf_counter(), time.process_time())
        by_address: defaultdict[str, dict[Contact, ClassAd]] = defaultdict(dict)
        for ad in ads:
            contact = Contact(
                string(ad, "name"), string(ad, "submittertag"), ad.string("capability")
            )
            by_address[string(ad, "scheddipaddr")][contact] = ad
        schedds = {
            Schedd(address, site.client, opening, self._family): ads
            for address, ads in by_address.items()
        }
        self._round.schedds = list(schedds)

        def fetch_from(schedd: Schedd) -> dict[Submitter, tuple[Schedd, Contact]]:
            ads = schedds[schedd]
            waiting = [contact for contact, ad in ads.items() if number(ad, "idlejobs") > 0]
            requests = schedd.fetch(waiting, site.configuration.htcondor.request_list_size)
            if site.configuration.policy.rules.carve_slots:
                requests = {key: list(map(in_whole_cores, each)) for key, each in requests.items()}
            return {
                _submitter(ad, requests.get(contact)): (schedd, contact)
                for contact, ad in ads.items()
            }

        for routes in at_once(fetch_from, schedds):
            self._round.routes |= {self._back_off.screen(each): routes[each] for each in routes}
        self._round.fetch_seconds = (
            time.perf_counter() - started[0],
            time.process_time() - started[1],
        )
        return sorted(self._round.routes, key=lambda submitter: (submitter.name, submitter.schedd))

    def carry_out(self, outcome: Outcome) -> None:
        routes = self._round.routes
        offers = list(offers_for(outcome.matches, self._round.claim_ids))
        mail: dict[Schedd, dict[Contact, list[Message]]] = {
            each: {} for each in self._round.schedds
        }
        for submitter, message in self._messages(offers, outcome):
            schedd, contact = routes[submitter]
            mail[schedd].setdefault(contact, []).append(message)
        at_once(lambda schedd: schedd.deliver(mail[schedd]), mail)
        # Even a delivery that failed may have got part of the way.
        self._in_flight.add(offers, time.time())
        for offer in offers:
            schedd, contact = routes[offer.matches[0].submitter]
            if contact not in schedd.failures:
                self._back_off.note_sent(offer.matches[0])
        self._round.slot_ads = SlotAds(Reply([]))  # The next reply need not lie beside this one.
        self.busy_since = None

    def _messages(
        self, offers: list[Offer], outcome: Outcome
    ) -> Iterable[tuple[Submitter, Message]]:
        """Yield the matches first, because a rejection makes a schedd skip the jobs like it."""
        configuration, slot_ads, stops = self._round.site.configuration, self._round.slot_ads, None
        if (
            offers
            and configuration.policy.rules.carve_slots
            and configuration.htcondor.bound_leftovers
        ):
            policy = with_dominant_weights(configuration.policy, slot_ads.slots)
            stops = Stops(policy, outcome.ledger, slot_ads.names, outcome.now)
        ads = OfferedAds(configuration, stops, slot_ads.to_send)
        for offer in offers:
            match = offer.matches[0]
            try:
                yield match.submitter, (Code.MATCH, offer.claim_id, ads.of(offer))
            except Exception:
                names = match.job, match.submitter.name, offer.slot.name
                log.exception("the match of job %s of %s with %s is set aside", *names)
        for refusal in outcome.rejections():
            found = "; ".join(reason.message for reason in refusal.reasons) or "no match found"
            reason = self._back_off.reasons.get(refusal.request, found)
            yield refusal.submitter, rejection(refusal.request, reason)

    def annotate(self, record: CycleRecord) -> CycleRecord:
        """Add what only we know of the cycle that was just carried out, and log its failures."""
        failed = set()
        for submitter, (schedd, contact) in self._round.routes.items():
            if cause := schedd.failures.get(contact):
                log.warning(
                    "cannot negotiate for %s with schedd %s: %s",
                    submitter.name,
                    submitter.schedd,
                    cause,
                )
                failed.add(submitter.name)
        wall, cpu = self._round.fetch_seconds
        return record._replace(
            submitters_failed=sorted(failed), prefetch_duration=wall, prefetch_cpu_time=cpu
        )


def _active(ads: Iterable[ClassAd], policy: Policy, now: float) -> list[ClassAd]:
    """Return the submitter ads that take part in a cycle."""
    constraint, evaluator = policy.submitter_constraint, Evaluator(now)
    return [
        ad
        for ad in ads
        if string(ad, "name")
        and number(ad, "idlejobs") + number(ad, "runningjobs") > 0
        and not ad.flag("skipmatchmaking")
        and (constraint is None or is_true(evaluator.evaluate(constraint, ad)))
    ]


def _submitter(ad: ClassAd, requests: Sequence[Request] | None) -> Submitter:
    """Without requests, as after a failure, it claims no share for its idle jobs."""

    def tally(kind: str) -> Tally:
        count = max(0, int(number(ad, f"{kind}jobs")))
        weighted = f"weighted{kind}jobs"
        return Tally(count, max(0, number(ad, weighted)) if weighted in ad else count)

    return Submitter(
        name=string(ad, "name"),
        requests=requests or (),
        schedd=string(ad, "scheddname") or string(ad, "scheddipaddr"),
        idle=Tally() if requests is None else tally("idle"),
        running=tally("running"),
        last_heard=int(number(ad, "lastheardfrom")),
    )


def _delivery_bounds(
    slots: Iterable[Slot], claim_ids: ClaimIds, withheld: set[SlotKey], policy: Policy
) -> tuple[dict[str, int], frozenset[str]]:
    """Return a snapshot's `deliverable` and `single_submitter_slots`."""
    deliverable, single = {}, set()
    for slot in slots:
        key = SlotKey.of(slot)
        ids = 0 if key in withheld or slot.ad.flag("offline") else len(claim_ids.get(key, ()))
        if ids == 1 and slot.partitionable and policy.rules.carve_slots:
            single.add(slot.name)
        elif ids == 0 or slot.partitionable or "wantadrevaluate" in slot.ad.attributes:
            deliverable[slot.name] = ids
    return deliverable, frozenset(single)
