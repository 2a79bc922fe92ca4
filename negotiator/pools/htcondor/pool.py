"""The pool as the service loop sees it: a snapshot comes in, and an outcome goes out."""

import logging
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import filterfalse

from negotiator.accountant.dominant import with_dominant_weights
from negotiator.config.configuration import Configuration
from negotiator.expr import ClassAd, ExprTree
from negotiator.htcondor.collector import Collector, Collectors
from negotiator.htcondor.schedd import Budget, Contact, Message, Schedd, rejection
from negotiator.htcondor.security.keys import Session
from negotiator.htcondor.site import Site
from negotiator.htcondor.wire.ccb import ReverseConnections
from negotiator.htcondor.wire.codes import Code
from negotiator.matchmaker.matching.partitionable import partitioning_of
from negotiator.matchmaker.outcome import Outcome, Refusal
from negotiator.model.ads import number, string
from negotiator.model.claims import Claim, claims_on
from negotiator.model.jobs import Submitter
from negotiator.model.slots import Slot
from negotiator.model.snapshot import Snapshot
from negotiator.policy.policy import Policy
from negotiator.pools.cycle_record import CycleRecord
from negotiator.pools.htcondor.back_off import BackOff
from negotiator.pools.htcondor.direct_attach import DirectAttachStops
from negotiator.pools.htcondor.in_flight import InFlight, Review, slots_named
from negotiator.pools.htcondor.mirror import Mirror
from negotiator.pools.htcondor.missing_slots import missing_slots
from negotiator.pools.htcondor.offers import (
    ClaimOffer,
    OfferedAds,
    SlotKey,
    amended_names,
    offers_for,
)
from negotiator.pools.htcondor.retiring import Retiring
from negotiator.pools.htcondor.schedd_calls import ScheddCalls
from negotiator.pools.htcondor.snapshot import SnapshotBuilder, SubmitterReader
from negotiator.pools.htcondor.stops import Stops

log = logging.getLogger(__name__)


@dataclass(slots=True)
class _CycleContext:
    """What a snapshot leaves for the delivery that follows it."""

    site: Site
    #: By `time.monotonic`.
    began: float = 0.0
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
        self._mirror = Mirror(site.configuration.policy, amended_names(site.configuration))
        self._in_flight = InFlight()
        self._back_off = BackOff()
        self._calls = ScheddCalls()
        self._retiring = Retiring()
        self._direct_attach = DirectAttachStops()
        self._claims: Sequence[Claim] = []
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
        submitter_ads = self.collectors.ask(partial(self._read_ads, policy))
        self.busy_since = time.monotonic()
        self._cycle, mirror = _CycleContext(self.site, began), self._mirror
        review = self._in_flight.review(mirror.known.by_address, mirror.known.claim_ids, now)
        self._back_off.begin_cycle(review.arrived, now)
        for excess in review.excesses:
            log.warning("%s", excess)
            self.excess_cpus += excess.fresh
        significance, samples = mirror.significance()
        opening = self._opening(policy, samples, significance.names)
        reader = SubmitterReader(policy, now)
        submitters = self._fetch(filter(reader.takes_part, submitter_ads), opening, reader, review)
        mirror.load_for_jobs(submitters, significance)
        snapshot = self._assemble(policy, submitters, review, now)
        self._claims = snapshot.claims
        return snapshot

    def _read_ads(self, policy: Policy, collector: Collector) -> Sequence[ClassAd]:
        """Bring the mirror up to date, and return the submitter ads."""
        if not self._mirror.serves(policy):
            self._mirror = Mirror(policy, amended_names(self.site.configuration))
        self._mirror.refresh(collector)
        return collector.query(Code.QUERY_SUBMITTERS, secrets=True)

    def _assemble(
        self, policy: Policy, submitters: Sequence[Submitter], review: Review, now: float
    ) -> Snapshot:
        """Return the snapshot of the mirror's slots, as the matches on their way leave them."""
        slots, known = self._mirror.slots, self._mirror.known
        if review.gone:
            gone = {slot for key in review.gone for slot in slots_named(known.by_address, key)}
            slots = list(filterfalse(gone.__contains__, slots))
        missing = missing_slots(slots, self._mirror.whole) if policy.holds_room else []
        claims = [*filter(None, map(known.claims.get, slots)), *claims_on(missing), *review.claims]
        withheld = review.withheld | known.set_aside
        bounded = known.bounded.union(
            missing, *(slots_named(known.by_address, key) for key in review.withheld)
        )

        def usable_claim_ids(slot: Slot) -> int:
            key = SlotKey.of(slot)
            return 0 if key in withheld else len(known.claim_ids.get(key, ()))

        builder = SnapshotBuilder(policy, [*slots, *missing], now, claims)
        return builder.snapshot(submitters, usable_claim_ids, bounded)

    def _opening(
        self, policy: Policy, slots: Iterable[Slot], names: frozenset[str]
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
        reader: SubmitterReader,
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
                submitter = reader.submitter(ad, fetched.get(schedd, {}).get(contact))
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
        cycle, routes, known = self._cycle, self._cycle.routes, self._mirror.known
        ending = [slot for slot in outcome.claims_to_retire if slot.name in known.by_name]
        stale = known.with_stale_worklife
        self._retiring.retire(cycle.site, ending, stale, known.claim_ids, outcome.now)
        offers = list(offers_for(outcome.matches, known.claim_ids))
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
        self.busy_since = None

    def _messages(
        self, offers: list[ClaimOffer], outcome: Outcome
    ) -> Iterable[tuple[Submitter, Message]]:
        """Yield each message for a submitter: the matches, and then the rejections.

        In that order, because a rejection makes a schedd skip the jobs like it.
        """
        configuration, mirror, stops = self._cycle.site.configuration, self._mirror, None
        if (
            offers
            and partitioning_of(configuration.policy).grants_leftovers
            and configuration.htcondor.bound_leftovers
        ):
            policy = with_dominant_weights(configuration.policy, mirror.slots)
            stops = Stops(policy, outcome.ledger, mirror.known.by_name, outcome.now)
            self._direct_attach.place(
                self._cycle.site, offers, mirror.whole, mirror.known.claim_ids
            )
        ads = OfferedAds(configuration, stops, mirror.to_send)
        for offer in offers:
            match = offer.matches[0]
            try:
                claim_id = offer.with_victims_ids(mirror.known.claim_ids)
                yield match.submitter, (Code.MATCH, claim_id, ads.of(offer))
            except Exception:
                names = match.job, match.submitter.name, offer.slot.name
                log.exception("the match of job %s of %s with %s is set aside", *names)
        caveats = self._retiring.caveats(outcome)
        for refusal in outcome.rejections():
            found = "; ".join(reason.message for reason in refusal.reasons) or "no match found"
            if caveat := caveats.get((refusal.submitter, refusal.request.jobs[0])):
                found += f"; {caveat}"
            self._cycle.rejections.append((refusal, found))
            yield refusal.submitter, rejection(refusal.request, found)

    def rejections(self) -> Sequence[tuple[Refusal, str]]:
        """Return the last cycle's refusals, each with the reason that its schedd was given."""
        return self._cycle.rejections

    def set_aside(self) -> dict[str, object]:
        """Return what the negotiator's ad says of the jobs that we back off from."""
        return self._back_off.published()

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
