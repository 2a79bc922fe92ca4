"""The slot ads of one cycle. It reads few of their lines, but a match carries them all."""

from collections.abc import Collection, Sequence

from negotiator.accountant.ledger import Ledger
from negotiator.expr import ClassAd, ExprTree, quote
from negotiator.htcondor.collector import Reply
from negotiator.htcondor.wire.values import in_full
from negotiator.lazy_ads import projection as needs
from negotiator.model.autoclusters import Significance
from negotiator.model.jobs import Submitter
from negotiator.model.slots import Slot
from negotiator.policy.policy import Policy
from negotiator.pools.htcondor.offers import READ_FOR_AN_OFFER, SlotKey

#: What this pool and its readiness check read in a slot, besides what a cycle does.
_READ = ("offline", "wantadrevaluate", "dynamicslot", "wantclaiming", "dedicatedscheduler")


def projection(policy: Policy) -> ExprTree | None:
    """Return what to tell the collector, so that it sends less of claimed dynamic slots.

    Without preemption those are only counted, and explanations look at their parents. The collector
    evaluates this for each ad. Of a list of names it sends those, with what their expressions refer
    to, and for "" the whole ad.
    """
    names, expressions = needs.of_every_slot(policy, Ledger())
    plans_on_claimed_slots = policy.consider_preemption or policy.backfill.reservations
    if plans_on_claimed_slots or any(node.opaque for node in expressions):
        return None
    names += [name for node in expressions for _, name in node.references]
    listed = " ".join(sorted({*names, *_READ, *READ_FOR_AN_OFFER}))
    resources = 'TARGET.MachineResources ?: "GPUs"'
    devices = f'strcat("Available", join(" Available", split({resources})))'
    return ExprTree(
        'TARGET.DynamicSlot =?= true && TARGET.State =?= "Claimed"'
        f' ? join(" ", {quote(listed)}, {resources}, {devices}) : ""'
    )


class SlotAds:
    """If the reply has no sheet, its ads are whole, and there is nothing to ask for."""

    def __init__(self, reply: Reply) -> None:
        # A slot that is set aside is not offered, but its claim still counts against every cap.
        ads, self._sheet = [*reply.ads, *reply.bad], reply.sheet
        if self._sheet:
            needs.load_for_slots(self._sheet)
            self._sheet.load([*_READ, *READ_FOR_AN_OFFER])
        # Caches keep a slot for many cycles, and its ad's `lines` would keep the whole reply.
        self.slots = [Slot.of(ClassAd.wrap(ad.attributes) if self._sheet else ad) for ad in ads]
        self.set_aside = set(map(SlotKey.of, self.slots[len(reply.ads) :]))
        self._received = {slot.name: ad for slot, ad in zip(self.slots, ads, strict=True)}
        self.names = self._received.keys()
        self._whole: dict[str, ClassAd] = {}
        if self._sheet and len(self._received) < len(self.slots):
            self._sheet.load_all()  # A name does not tell which ad a slot came from.
            self._sheet = None

    def significance(self, policy: Policy) -> Significance:
        finder = None
        if self._sheet:
            needs.load_for_policy(self._sheet, policy, Ledger())
            finder = needs.LazyReferenceFinder(self._sheet)
        return Significance(self.slots, policy.matching_expressions, policy.job_constraint, finder)

    def ask_for_jobs(self, submitters: Sequence[Submitter], significance: Significance) -> None:
        if self._sheet:
            for submitter in submitters:
                for request in submitter.requests:
                    significance.names_in(request.ad)
            needs.load_for_odd_jobs(self._sheet, submitters)

    def to_send(self, slot: Slot, amended: Collection[str]) -> ClassAd:
        """Return an ad that goes out with all the slot's attributes, though these are amended."""
        if self._sheet is None:
            return slot.ad
        self._sheet.load(amended)
        received = self._received[slot.name]
        read = received.attributes
        if slot.ad.attributes is read and read.keys().isdisjoint(amended):
            return received  # Its lines go as they came.
        if slot.name not in self._whole:
            self._whole[slot.name] = in_full(received)
        return ClassAd.wrap(self._whole[slot.name].attributes | slot.ad.attributes)
