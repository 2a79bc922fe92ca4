"""The slot ads of one cycle. A cycle reads few of their lines, but a match carries them all."""

from collections.abc import Collection, Sequence

from negotiator.accountant.ledger import Ledger
from negotiator.expr import ClassAd, ExprTree, quote
from negotiator.htcondor.collector import Reply
from negotiator.htcondor.wire.values import in_full
from negotiator.lazy_ads import projection
from negotiator.model import attributes as attr
from negotiator.model.attributes import Use
from negotiator.model.autoclusters import Significance
from negotiator.model.jobs import Submitter
from negotiator.model.slots import Slot
from negotiator.policy.policy import Policy
from negotiator.pools.htcondor.offers import SlotKey
from negotiator.pools.htcondor.snapshot import advertised_claim_ids


def collector_projection(policy: Policy) -> ExprTree | None:
    """Return what to tell the collector, so that it sends less of claimed dynamic slots.

    Without preemption those are only counted, and explanations look at their parents. The collector
    evaluates this for each ad. Of a list of names it sends those, with what their expressions refer
    to, and for "" the whole ad.
    """
    names, expressions = projection.of_every_slot(policy, Ledger())
    plans_on_claimed_slots = policy.consider_preemption or policy.holds_room
    if plans_on_claimed_slots or any(node.opaque for node in expressions):
        return None
    names += [name for node in expressions for _, name in node.references]
    listed = " ".join(sorted({*names, *attr.names(Use.DELIVER)}))
    resources = 'TARGET.MachineResources ?: "GPUs"'
    per_resource = ", ".join(
        f'strcat("{prefix}", join(" {prefix}", split({resources})))'
        for prefix in attr.prefixes(Use.COUNT)
    )
    return ExprTree(
        'TARGET.DynamicSlot =?= true && TARGET.State =?= "Claimed"'
        f' ? join(" ", {quote(listed)}, {per_resource}) : ""'
    )


class SlotAds:
    """The slots of one reply of the collector, with only the attributes loaded that are read.

    A reply that could not be read lazily has whole ads, and there is nothing to load.
    """

    def __init__(self, reply: Reply) -> None:
        # A slot that is set aside is not offered, but its claim still counts against every cap.
        ads, self._lazy_ads = [*reply.ads, *reply.bad], reply.lazy_ads
        if self._lazy_ads:
            projection.load_for_slots(self._lazy_ads)
            self._lazy_ads.load(attr.names(Use.DELIVER))
        # Caches keep a slot for many cycles, and its ad's `lines` would keep the whole reply.
        self.slots = [Slot.of(ClassAd.wrap(ad.attributes) if self._lazy_ads else ad) for ad in ads]
        self.set_aside = set(map(SlotKey.of, self.slots[len(reply.ads) :]))
        self._received = {slot.name: ad for slot, ad in zip(self.slots, ads, strict=True)}
        self.names = self._received.keys()
        self._whole: dict[str, ClassAd] = {}
        if self._lazy_ads and len(self._received) < len(self.slots):
            self._lazy_ads.load_all()  # A name does not tell which ad a slot came from.
            self._lazy_ads = None

    def significance(self, policy: Policy) -> Significance:
        """Load what the policy reads in slots, and return which job attributes are significant."""
        finder = None
        if self._lazy_ads:
            projection.load_for_policy(self._lazy_ads, policy, Ledger())
            finder = projection.LazyReferenceFinder(self._lazy_ads)
        return Significance(self.slots, policy.matching_expressions, policy.job_constraint, finder)

    def load_for_jobs(self, submitters: Sequence[Submitter], significance: Significance) -> None:
        """Load what the submitters' requests read in slots."""
        if self._lazy_ads:
            for submitter in submitters:
                for request in submitter.requests:
                    significance.names_in(request.ad)
            projection.load_for_odd_jobs(self._lazy_ads, submitters)

    def advertised_claim_ids(self, slot: Slot) -> int:
        """Return how many claim ids a slot can be taken to have, by one who sees none."""
        is_set_aside = self.set_aside and SlotKey.of(slot) in self.set_aside
        return 0 if is_set_aside else advertised_claim_ids(slot)

    def to_send(self, slot: Slot, amended: Collection[str]) -> ClassAd:
        """Return the slot's whole ad for a match, in a form in which `amended` can be replaced."""
        if self._lazy_ads is None:
            return slot.ad
        self._lazy_ads.load(amended)
        received = self._received[slot.name]
        read = received.attributes
        if slot.ad.attributes is read and read.keys().isdisjoint(amended):
            return received  # Its lines go as they came.
        return self.whole(slot)

    def whole(self, slot: Slot) -> ClassAd:
        """Return the slot's ad with every attribute loaded."""
        if self._lazy_ads is None:
            return slot.ad
        if slot.name not in self._whole:
            self._whole[slot.name] = in_full(self._received[slot.name])
        return ClassAd.wrap(self._whole[slot.name].attributes | slot.ad.attributes)
