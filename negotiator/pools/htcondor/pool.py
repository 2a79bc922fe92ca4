"""The pool as the service loop sees it: a snapshot comes in, and an outcome goes out."""

import logging
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

from negotiator.accountant.dominant import with_dominant_weights
from negotiator.config.configuration import Configuration
from negotiator.expr import ClassAd, ExprTree
from negotiator.htcondor.collector import Collector, Collectors, Reply
from negotiator.htcondor.schedd import Budget, Contact, Message, Schedd, rejection
from negotiator.htcondor.security.keys import Session
from negotiator.htcondor.site import Site
from negotiator.htcondor.wire.ccb import ReverseConnections
from negotiator.htcondor.wire.codes import Code
from negotiator.matchmaker.matching.partitionable import partitioning_of
from negotiator.matchmaker.outcome import Outcome, Refusal
from negotiator.model.ads import number, string
from negotiator.model.claims import Claim
from negotiator.model.jobs import Submitter
from negotiator.model.slots import Slot
from negotiator.model.snapshot import Snapshot
from negotiator.policy.policy import Policy
from negotiator.pools.cycle_record import CycleRecord
from negotiator.pools.htcondor.back_off import BackOff
from negotiator.pools.htcondor.in_flight import InFlight, Review
from negotiator.pools.htcondor.missing_slots import missing_slots
from negotiator.pools.htcondor.offers import (
    READ_FOR_CLAIM_IDS,
    ClaimIds,
    ClaimOffer,
    OfferedAds,
    SlotKey,
    claim_ids_in,
    offers_for,
)
from negotiator.pools.htcondor.retiring import Retiring
from negotiator.pools.htcondor.schedd_calls import ScheddCalls
from negotiator.pools.htcondor.slot_ads import SlotAds, collector_projection
from negotiator.pools.htcondor.snapshot import SnapshotBuilder
from negotiator.pools.htcondor.stops import Stops

log = logging.getLogger(__name__)


class _Ads(NamedTuple):
    """All that one collector gave for one cycle."""

    claim_ids: ClaimIds
    slots: SlotAds
    submitters: Sequence[ClassAd]


def _read_ads(policy: Policy, collector: Collector) -> _Ads:
    # Claim ids come first. A slot that changes meanwhile then has a stale id, and a match to it
    # is dropped. The other way round, a slot that looks free could have the id that preempts it.
    private, lazy_ads, _ = collector.scan(Code.QUERY_PRIVATE_SLOTS, secrets=True)
    if lazy_ads:
        lazy_ads.load(READ_FOR_CLAIM_IDS)
    slots = SlotAds(collector.scan(Code.QUERY_SLOTS, projection=collector_projection(policy)))
    return _Ads(claim_ids_in(private), slots, collector.query(Code.QUERY_SUBMITTERS, secrets=True))


@dataclass(slots=True)
class _CycleContext:
    """What a snapshot leaves for the delivery that follows it."""

    site: Site
    #: By `time.monotonic`.
    began: float = 0.0
    claim_ids: ClaimIds = field(default_factory=dict, repr=False)
    slot_ads: SlotAds = field(default_factory=lambda: SlotAds(Reply([])))
    #: Those that have not been left behind for their silence.
    schedds: set[Schedd] = field(default_factory=set)
    routes: dict[Submitter, tuple[Schedd, Contact]] = field(default_factory=dict)
    #: The submitters that have idle jobs.
    waiting: set[Contact] = field(default_factory=set)
    rejections: list[tuple[Refusal, str]] = field(default_factory=list)
    #: By the clock and of CPU.
    fetch_seconds: tuple[float, float] = (0.0, 0.0)


class HTCondorPool:
    """A real pool, for the daemon: it reads the collector, and negotiates with the schedds."""

    def __init__(
        self,
        site: Site,
        name: str,
        family: Session | None = None,
        reverse_connections: ReverseConnections | None = None,
    ) -> None:
        """`family` is the session that the daemons of one master share.

        Daemons behind CCB call us back at `reverse_connections`.
        """
        self.name = name
        self._family = family
        self._reverse_connections = reverse_connections
        self._adopt(site)
        self._cycle = _CycleContext(self.site)
        self._in_flight = InFlight()
        self._back_off = BackOff()
        self._calls = ScheddCalls()
        self._retiring = Retiring(family)
        self._claims: list[Claim] = []
        self.busy_since: float | None = None
        """When the cycle that is under way got its ads, by `time.monotonic`."""
        self.excess_cpus = 0.0
        """The cores that schedds have taken beyond their grants."""

    def _adopt(self, site: Site) -> None:
        client = replace(
            site.client, reverse_connections=self._reverse_connections, family=self._family
        )
        self.site = replace(site, client=client)
        self.collectors = Collectors(site.collectors, client, self._family)

    def prepare(self, configuration: Configuration) -> Callable[[], None]:
        """Read a new configuration's collectors and security, and return what adopts them."""
        site = Site.of(configuration)
        return lambda: self._adopt(site)

    def claims(self) -> Sequence[Claim]:
        """Return the claims of the last snapshot, those on their way included."""
        return self._claims

    def snapshot(self, policy: Policy, now: float) -> Snapshot:
        """Fetch the slots, claim ids and submitters, and then each submitter's requests."""
        for schedd in self._cycle.schedds:
            schedd.close()
        began = time.monotonic()
        ads = self.collectors.ask(partial(_read_ads, policy))
        self.busy_since = time.monotonic()
        self._cycle = _CycleContext(self.site, began, ads.claim_ids, ads.slots)
        slots, significance = ads.slots.slots, ads.slots.significance(policy)
        review = self._in_flight.review(slots, ads.claim_ids, now)
        self._back_off.begin_cycle(review.arrived, now)
        for excess in review.excesses:
            log.warning("%s", excess)
            self.excess_cpus += excess.fresh
        if review.gone:
            slots = [slot for slot in slots if slot not in review.gone]
        if policy.holds_room:
            slots = [*slots, *missing_slots(slots, ads.slots.whole)]
        builder = SnapshotBuilder(policy, slots, now, review.claims)
        self._claims = builder.claims
        opening = self._opening(policy, slots, significance.names)
        taking_part = filter(builder.takes_part, ads.submitters)
        submitters = self._fetch(taking_part, opening, builder, review)
        ads.slots.load_for_jobs(submitters, significance)
        withheld = review.withheld | ads.slots.set_aside

        def usable_claim_ids(slot: Slot) -> int:
            key = SlotKey.of(slot)
            return 0 if key in withheld else len(ads.claim_ids.get(key, ()))

        return builder.snapshot(submitters, usable_claim_ids)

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

    def _fetch(
        self,
        ads: Iterable[ClassAd],
        opening: dict[str, object],
        builder: SnapshotBuilder,
        review: Review,
    ) -> list[Submitter]:
        """Ask all schedds at once for their submitters' requests, and note the routes back."""
        site, started = self._cycle.site, (time.perf_counter(), time.process_time())
        by_address: defaultdict[str, dict[Contact, ClassAd]] = defaultdict(dict)
        for ad in ads:
            contact = Contact(
                string(ad, "name"), string(ad, "submittertag"), ad.string("capability")
            )
            by_address[string(ad, "scheddipaddr")][contact] = ad
        settings = site.configuration.htcondor
        schedds = {
            Schedd(address, site.client, opening, settings.budgets, self._cycle.began): ads
            for address, ads in by_address.items()
        }
        waiting = {
            schedd: [contact for contact, ad in ads.items() if number(ad, "idlejobs") > 0]
            for schedd, ads in schedds.items()
        }
        fetched = self._calls.fetch(waiting, settings.request_list_size, settings.patience)
        self._cycle.schedds = set(fetched)
        self._cycle.waiting.update(*waiting.values())
        for schedd, contacts in schedds.items():
            for contact, ad in contacts.items():
                submitter = builder.submitter(ad, fetched.get(schedd, {}).get(contact))
                submitter = self._back_off.screen(review.remaining(submitter))
                self._cycle.routes[submitter] = schedd, contact
        self._cycle.fetch_seconds = (
            time.perf_counter() - started[0],
            time.process_time() - started[1],
        )
        return list(self._cycle.routes)

    def carry_out(self, outcome: Outcome) -> None:
        """Tell the startds which claims are to end, and the schedds their matches and rejections.

        The matches are then noted as on their way.
        """
        cycle, routes = self._cycle, self._cycle.routes
        ending = [slot for slot in outcome.claims_to_retire if slot.name in cycle.slot_ads.names]
        self._retiring.retire(
            cycle.site, ending, cycle.slot_ads.slots, cycle.claim_ids, outcome.now
        )
        offers = list(offers_for(outcome.matches, cycle.claim_ids))
        messages: dict[Schedd, dict[Contact, list[Message]]] = {
            each: {} for each in self._cycle.schedds
        }
        for submitter, message in self._messages(offers, outcome):
            schedd, contact = routes[submitter]
            messages[schedd].setdefault(contact, []).append(message)
        cycle.schedds -= self._calls.deliver(messages, cycle.site.configuration.htcondor.patience)
        # Even a delivery that failed may have got part of the way.
        self._in_flight.add(offers, time.time())
        for offer in offers:
            schedd, contact = routes[offer.matches[0].submitter]
            if not self._failure(schedd, contact) and contact not in schedd.out_of_time:
                self._back_off.note_sent(offer.matches[0])
        self._cycle.slot_ads = SlotAds(Reply([]))  # The next reply need not lie beside this one.
        self.busy_since = None

    def _messages(
        self, offers: list[ClaimOffer], outcome: Outcome
    ) -> Iterable[tuple[Submitter, Message]]:
        """Yield each message for a submitter: the matches, and then the rejections.

        In that order, because a rejection makes a schedd skip the jobs like it.
        """
        configuration, slot_ads, stops = self._cycle.site.configuration, self._cycle.slot_ads, None
        if (
            offers
            and partitioning_of(configuration.policy).grants_leftovers
            and configuration.htcondor.bound_leftovers
        ):
            policy = with_dominant_weights(configuration.policy, slot_ads.slots)
            stops = Stops(policy, outcome.ledger, slot_ads.names, outcome.now)
        ads = OfferedAds(configuration, stops, slot_ads.to_send)
        for offer in offers:
            match = offer.matches[0]
            try:
                claim_id = offer.with_victims_ids(self._cycle.claim_ids)
                yield match.submitter, (Code.MATCH, claim_id, ads.of(offer))
            except Exception:
                names = match.job, match.submitter.name, offer.slot.name
                log.exception("the match of job %s of %s with %s is set aside", *names)
        caveats = self._retiring.caveats(outcome)
        for refusal in outcome.rejections():
            found = "; ".join(reason.message for reason in refusal.reasons) or "no match found"
            if caveat := caveats.get((refusal.submitter, refusal.request.jobs[0])):
                found += f"; {caveat}"
            reason = self._back_off.reasons.get(refusal.request, found)
            self._cycle.rejections.append((refusal, reason))
            yield refusal.submitter, rejection(refusal.request, reason)

    def rejections(self) -> Sequence[tuple[Refusal, str]]:
        """Return the last cycle's refusals, each with the reason that its schedd was given."""
        return self._cycle.rejections

    def schedd_address(self, submitter: Submitter) -> str:
        """Return where the last cycle called a submitter's schedd."""
        return self._cycle.routes[submitter][0].address

    def annotate(self, record: CycleRecord) -> CycleRecord:
        """Add what only we know of the cycle that was just carried out, and log its failures."""
        failed, submitters_out_of_time, schedds_out_of_time = set(), set(), set()
        for submitter, (schedd, contact) in self._cycle.routes.items():
            whose = f"for {submitter.name} with schedd {submitter.schedd}"
            budget = schedd.out_of_time.get(contact)
            if cause := self._failure(schedd, contact):
                log.warning("cannot negotiate %s: %s", whose, cause)
                failed.add(submitter.name)
            elif budget:
                log.warning("stopped negotiating %s, at %s", whose, budget)
            if budget is Budget.SUBMITTER:
                submitters_out_of_time.add(submitter.name)
            if budget is Budget.SCHEDD or schedd not in self._cycle.schedds:
                schedds_out_of_time.add(submitter.schedd)
        wall, cpu = self._cycle.fetch_seconds
        return record._replace(
            submitters_failed=sorted(failed),
            submitters_out_of_time=sorted(submitters_out_of_time),
            schedds_out_of_time=sorted(schedds_out_of_time),
            prefetch_duration=wall,
            prefetch_cpu_time=cpu,
        )

    def _failure(self, schedd: Schedd, contact: Contact) -> str | None:
        if schedd not in self._cycle.schedds and contact in self._cycle.waiting:
            return "the schedd is silent, and the cycle has gone on without it"
        return schedd.failures.get(contact)
