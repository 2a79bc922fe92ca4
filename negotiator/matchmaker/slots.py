"""Measuring the pool, and trimming its slots to those on offer."""

from collections import defaultdict
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import inf
from operator import attrgetter

from negotiator.accountant.claim_totals import is_visible
from negotiator.accountant.weights import SlotWeights
from negotiator.expr import ClassAd
from negotiator.expr.evaluator import Evaluator
from negotiator.expr.values import is_true
from negotiator.matchmaker.cache import CycleCache
from negotiator.matchmaker.matching import preemption
from negotiator.matchmaker.validation import internal_fault, resource_fault, slot_fault
from negotiator.model import attributes as attr
from negotiator.model.drained import parent_name
from negotiator.model.references import projected
from negotiator.model.slots import Slot
from negotiator.model.snapshot import Snapshot
from negotiator.policy.policy import Policy


@dataclass(slots=True)
class _Measured:
    """One slot's part in the pool. Each slot here is None if it is not on that list."""

    fault: str = ""
    sound: Slot | None = None
    on_offer: Slot | None = None
    matchable: Slot | None = None
    #: The name of the slot that it was carved from, empty if none; None if it is partitionable.
    parent: str | None = ""
    weight: float = inf
    #: What it adds to the pool's two sizes, if it counts.
    counts: bool = False
    size: float = 0.0
    size_for_quotas: float = 0.0


class PoolSlots:
    """The slots of a snapshot, sorted into the lists that a cycle needs, and the pool's size."""

    def __init__(self, snapshot: Snapshot, measured: Sequence[_Measured], weighted: bool) -> None:
        self._snapshot, self._measured = snapshot, measured
        #: What submitters share, and what groups do. They differ only with slot weights off, when
        #: quotas count a partitionable slot as its free cores.
        self.size = self.size_for_quotas = sum([each.size for each in measured], 0.0)
        if not weighted:
            self.size_for_quotas = sum([each.size_for_quotas for each in measured], 0.0)
        #: Those on offer, less the claimed ones that no job could preempt.
        self.matchable = self._deliverable([each.matchable for each in measured if each.matchable])

    @cached_property
    def sound(self) -> Sequence[Slot]:
        """Every sound slot that the policy lets the cycle see, claimed or not, willing or not."""
        return [each.sound for each in self._measured if each.sound]

    @cached_property
    def hosts(self) -> tuple[Slot, ...]:
        """The snapshot's `hosts`, unless some slot is hidden or set aside."""
        hosts = self._snapshot.hosts
        return hosts if hosts and len(self.sound) == len(self._measured) else ()

    @cached_property
    def on_offer(self) -> Sequence[Slot]:
        """The slots that HTCondor calls trimmed."""
        return self._deliverable([each.on_offer for each in self._measured if each.on_offer])

    @property
    def preemptable(self) -> Iterator[Slot]:
        """The matchable slots that have an occupant."""
        return filter(attrgetter("occupant"), self.matchable)

    @property
    def counted(self) -> int:
        """How many slots count towards the pool's size."""
        return sum(each.counts for each in self._measured)

    @cached_property
    def least_weight(self) -> float:
        """The weight of the lightest sound slot."""
        return min([each.weight for each in self._measured if each.sound], default=0.0)

    @cached_property
    def faults(self) -> dict[Slot, str]:
        """The slots that are set aside, and why."""
        pairs = zip(self._snapshot.slots, self._measured, strict=True)
        return {slot: each.fault for slot, each in pairs if each.fault}

    @property
    def warnings(self) -> list[str]:
        """A sentence for each slot that is set aside."""
        return [f"slot {slot.name} is set aside: {fault}" for slot, fault in self.faults.items()]

    @cached_property
    def samples(self) -> list[Slot]:
        """The first and the last sound slot, so that no one slot speaks for the pool."""
        ends = (self._measured, reversed(self._measured))
        found = (next((each.sound for each in end if each.sound), None) for end in ends)
        return list(filter(None, found))

    @cached_property
    def partitionable(self) -> Sequence[Slot]:
        """The sound slots that are partitionable."""
        return [each.sound for each in self._measured if each.parent is None and each.sound]

    def all_but_children_of(self, parents: Container[str]) -> list[Slot]:
        """Return the slots that are neither partitionable nor carved from one of these."""
        return [
            each.sound
            for each in self._measured
            if each.parent is not None and each.parent not in parents and each.sound
        ]

    def children(self) -> dict[str, list[Slot]]:
        """Return the slots that are not partitionable, by the name of the one they came from."""
        children = defaultdict(list)
        for each in self._measured:
            if each.parent and each.sound:
                children[each.parent].append(each.sound)
        return children

    def _deliverable(self, slots: list[Slot]) -> list[Slot]:
        most = self._snapshot.deliverable
        return [slot for slot in slots if most.get(slot.name) != 0] if most else slots


def measure_slots(
    snapshot: Snapshot, policy: Policy, cache: CycleCache, faults: Mapping[str, str] | None = None
) -> PoolSlots:
    """Check, weigh and trim each slot. `faults` are those that matching has found, by name."""
    evaluator = cache.evaluator
    weights = SlotWeights(policy, evaluator)

    def measure(slot: Slot) -> _Measured:
        try:
            return _measure(slot, policy, evaluator, weights)
        except Exception as error:
            return _Measured(internal_fault(error))

    measured = cache.each("slots", snapshot.slots, measure)
    for index, slot in enumerate(snapshot.slots) if faults else ():
        if faults and slot.name in faults and measured[index].sound:
            measured[index] = _Measured(faults[slot.name])
    return PoolSlots(snapshot, measured, policy.use_slot_weights)


def _measure(slot: Slot, policy: Policy, evaluator: Evaluator, weights: SlotWeights) -> _Measured:
    if not is_visible(slot, policy, evaluator):
        return _Measured()
    offered = matchable = as_matched(slot) if _is_on_offer(slot, policy, evaluator) else None
    if fault := resource_fault(slot) or (offered and slot_fault(offered.ad)):
        return _Measured(fault)
    if offered and preemption.is_out_of_reach(offered, policy):
        matchable = None
    parent = None if slot.partitionable else parent_name(slot) or ""
    weight, constraint = weights.weigh(slot.ad), policy.poolsize_constraint
    measured = _Measured("", slot, offered, matchable, parent, weight)
    if constraint is None or is_true(evaluator.evaluate(constraint, _as_counted(slot, policy))):
        measured.counts = True
        measured.size, measured.size_for_quotas = _sizes(slot, weight, policy)
    return measured


def _as_counted(slot: Slot, policy: Policy) -> ClassAd:
    """Return the ad to which the pool size constraint is put."""
    is_claimed = slot.ad.string(attr.STATE, "").lower() == "claimed" and not slot.partitionable
    if is_claimed and policy.projects_claimed_slots:
        return projected(slot.ad, attr.ASKED_OF_CLAIMED)
    return slot.ad


def _sizes(slot: Slot, weight: float, policy: Policy) -> tuple[float, float]:
    """Return what the slot adds to the pool that submitters share, and to the one for quotas."""
    if not policy.use_slot_weights:
        return weight, float(slot.ad.number(attr.CPUS, 1)) if slot.partitionable else 1.0
    # Dominant weights add up to more or less as the mix of jobs changes, and the pool must not.
    size = slot.ad.number(attr.CPUS, 0) if policy.dominant_weights else weight
    return size, size


def _is_on_offer(slot: Slot, policy: Policy, evaluator: Evaluator) -> bool:
    """Return whether the slot survives trimming.

    Slots that are drained or kept by their owner stay on offer: they refuse jobs themselves.
    """
    ad = slot.ad
    if policy.trim_shutdown_threshold > 0 and _shuts_down_soon(ad, policy, evaluator):
        return False
    if slot.claimed and slot.partitionable:
        elsewhere = ad.string(attr.WORKING_CM) and not policy.match_working_cm_slots
        return ad.flag(attr.WANT_MATCHING, True) and not elsewhere
    return not preemption.is_spared(slot, policy)


def _shuts_down_soon(ad: ClassAd, policy: Policy, evaluator: Evaluator) -> bool:
    now = ad.number(attr.MY_CURRENT_TIME, evaluator.read_clock())
    soon = Evaluator(now + policy.trim_shutdown_threshold)
    return any(soon.keep_time(ad.flag, key) for key in (attr.SHUTDOWN, attr.FAST_SHUTDOWN))


def as_matched(slot: Slot) -> Slot:
    """Return the slot with the two attributes in place that stand in for others in matching."""
    attributes = slot.ad.attributes
    if attr.NEGOTIATOR_REQUIREMENTS not in attributes and attr.PREEMPTING_RANK not in attributes:
        return slot
    stand_ins = {
        attr.REQUIREMENTS: attributes.get(attr.NEGOTIATOR_REQUIREMENTS),
        attr.CURRENT_RANK: attributes.get(attr.PREEMPTING_RANK),
    }
    changes = {key: attribute for key, attribute in stand_ins.items() if attribute}
    return replace(slot, ad=ClassAd.wrap({**attributes, **changes}))
