"""Slot ads from a collector, of whose lines a cycle reads only a few."""

from collections.abc import Sequence

from negotiator.accountant.ledger import Ledger
from negotiator.expr import ClassAd, ExprTree, quote
from negotiator.htcondor.collector import Reply
from negotiator.htcondor.wire.values import in_full
from negotiator.lazy_ads import projection
from negotiator.lazy_ads.ads import LazyAds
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


def load_declared(lazy_ads: LazyAds) -> None:
    """Load what is read in a real pool's slot under any policy."""
    projection.load_for_slots(lazy_ads)
    lazy_ads.load(attr.names(Use.DELIVER))


def significance_in(
    slots: Sequence[Slot], lazy_ads: LazyAds | None, policy: Policy
) -> Significance:
    """Load what the policy reads in slots, and return which job attributes are significant."""
    finder = None
    if lazy_ads:
        projection.load_for_policy(lazy_ads, policy, Ledger())
        finder = projection.LazyReferenceFinder(lazy_ads)
    return Significance(slots, policy.matching_expressions, policy.job_constraint, finder)


def load_for_jobs(
    lazy_ads: LazyAds, submitters: Sequence[Submitter], significance: Significance
) -> None:
    """Load what the submitters' requests read in slots, given the `significance_in` these ads."""
    for submitter in submitters:
        for request in submitter.requests:
            significance.names_in(request.ad)
    projection.load_for_odd_jobs(lazy_ads, submitters)


class SlotAds:
    """The slots of one reply of the collector, with only the attributes loaded that are read.

    A reply that could not be read lazily has whole ads, and there is nothing to load.
    """

    def __init__(self, reply: Reply) -> None:
        # A slot that is set aside is not offered, but its claim still counts against every cap.
        ads, self._lazy_ads = [*reply.ads, *reply.bad], reply.lazy_ads
        if self._lazy_ads:
            load_declared(self._lazy_ads)
        # Caches keep a slot for many cycles, and its ad's `lines` would keep the whole reply.
        self.slots = [Slot.of(ClassAd.wrap(ad.attributes) if self._lazy_ads else ad) for ad in ads]
        self._received = dict(zip(self.slots, ads, strict=True))
        self._set_aside = set(map(SlotKey.of, self.slots[len(reply.ads) :]))

    def significance(self, policy: Policy) -> Significance:
        """Load what the policy reads in slots, and return which job attributes are significant."""
        return significance_in(self.slots, self._lazy_ads, policy)

    def load_for_jobs(self, submitters: Sequence[Submitter], significance: Significance) -> None:
        """Load what the submitters' requests read in slots."""
        if self._lazy_ads:
            load_for_jobs(self._lazy_ads, submitters, significance)

    def whole(self, slot: Slot) -> ClassAd:
        """Return the ad of one of `slots`, with every attribute loaded."""
        return in_full(self._received[slot]) if self._lazy_ads else slot.ad

    def advertised_claim_ids(self, slot: Slot) -> int:
        """Return how many claim ids a slot can be taken to have, by one who sees none."""
        is_set_aside = self._set_aside and SlotKey.of(slot) in self._set_aside
        return 0 if is_set_aside else advertised_claim_ids(slot)
