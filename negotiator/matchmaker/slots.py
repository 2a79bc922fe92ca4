"""Measuring the pool, and trimming its slots to those on offer."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from math import inf
from operator import attrgetter
from typing import NamedTuple

from negotiator.accountant.holdings import is_visible
from negotiator.accountant.weights import SlotWeights
from negotiator.expr import ClassAd
from negotiator.expr.evaluator import Evaluator
from negotiator.expr.values import is_true
from negotiator.matchmaker.cache import Cache
from negotiator.matchmaker.index.classes import UNIQUE, SlotClasses
from negotiator.matchmaker.matching.preemption import allows_by_priority, might_prefer_a_job
from negotiator.matchmaker.validation import SCREENED_IN_A_SLOT, own_fault, slot_fault, stock_fault
from negotiator.model import attributes as attr
from negotiator.model.drained import parent_name
from negotiator.model.slots import Slot
from negotiator.model.snapshot import Snapshot
from negotiator.policy.policy import Policy

#: In a larger pool, too few slots are alike to be worth sorting into kinds.
MOST_SLOTS_BY_KIND = 4096
#: What `_verdict` reads by name.
_READ = (
    *(*SCREENED_IN_A_SLOT, "cpus"),
    *("negotiatorrequirements", "preemptingrank", "wantmatching", "workingcm"),
    *("retirementtimeremaining", "mycurrenttime", "daemonshutdown", "daemonshutdownfast"),
)


class _Verdict(NamedTuple):
    """What the pool_slots makes of a slot, and of any that is like it."""

    sound: bool = False
    on_offer: bool = False
    within_reach: bool = False
    weight: float = inf
    #: What it adds to the pool's two sizes, if it counts.
    counts: bool = False
    size: float = 0.0
    size_for_quotas: float = 0.0
    fault: str = ""


_Survey = Callable[[Slot], _Verdict]


@dataclass(slots=True)
class _Entry:
    """One slot's part in the pool_slots. Each slot here is None if it is not on that list."""

    verdict: _Verdict
    size: float
    sound: Slot | None
    on_offer: Slot | None
    within_reach: Slot | None
    #: The name of the slot that it was carved from, empty if none; None if it is partitionable.
    parent: str | None


class PoolSlots:
    """Few cycles need all of it, so most is worked out when it is first asked for."""

    def __init__(self, snapshot: Snapshot, entries: Sequence[_Entry], weighted: bool) -> None:
        self._snapshot, self._entries = snapshot, entries
        #: What submitters share, and what groups do. They differ only with slot weights off, when
        #: quotas count a partitionable slot as its free cores.
        self.size = self.size_for_quotas = sum([each.size for each in entries], 0.0)
        if not weighted:
            self.size_for_quotas = sum([each.verdict.size_for_quotas for each in entries], 0.0)
        #: Those on offer that some job might be given. A slot's place here is its market row.
        self.within_reach = self._deliverable([e.within_reach for e in entries if e.within_reach])

    @cached_property
    def slots(self) -> Sequence[Slot]:
        """Every sound slot that the policy lets the cycle see, claimed or not, willing or not."""
        return [each.sound for each in self._entries if each.sound]

    @cached_property
    def on_offer(self) -> Sequence[Slot]:
        return self._deliverable([each.on_offer for each in self._entries if each.on_offer])

    @property
    def occupied_within_reach(self) -> Iterator[Slot]:
        return filter(attrgetter("occupant"), self.within_reach)

    @property
    def counted(self) -> int:
        """How many slots count towards the pool's size."""
        return sum(each.verdict.counts for each in self._entries)

    @property
    def least_weight(self) -> float:
        return min([each.verdict.weight for each in self._entries if each.sound], default=0.0)

    @cached_property
    def faults(self) -> dict[Slot, str]:
        """The slots that are set aside, and why."""
        pairs = zip(self._snapshot.slots, self._entries, strict=True)
        return {slot: each.verdict.fault for slot, each in pairs if each.verdict.fault}

    @property
    def warnings(self) -> list[str]:
        return [f"slot {slot.name} is set aside: {fault}" for slot, fault in self.faults.items()]

    @cached_property
    def samples(self) -> list[Slot]:
        """The first and the last sound slot, so that no one slot speaks for the pool."""
        ends = (self._entries, reversed(self._entries))
        found = (next((each.sound for each in end if each.sound), None) for end in ends)
        return list(filter(None, found))

    def partitionable(self) -> list[Slot]:
        return [each.sound for each in self._entries if each.parent is None and each.sound]

    def all_but_children_of(self, parents: Container[str]) -> list[Slot]:
        """Return the slots that are neither partitionable nor carved from one of these."""
        return [
            each.sound
            for each in self._entries
            if each.parent is not None and each.parent not in parents and each.sound
        ]

    def children(self) -> dict[str, list[Slot]]:
        """Return the slots that are not partitionable, by the name of the one they came from."""
        children = defaultdict(list)
        for each in self._entries:
            if each.parent and each.sound:
                children[each.parent].append(each.sound)
        return children

    def _deliverable(self, slots: list[Slot]) -> list[Slot]:
        most = self._snapshot.deliverable
        return [slot for slot in slots if most.get(slot.name) != 0] if most else slots


def measure_slots(
    snapshot: Snapshot,
    policy: Policy,
    evaluator: Evaluator,
    cache: Cache | None = None,
    faults: Mapping[str, str] | None = None,
) -> PoolSlots:
    """`faults` are those that matching has found, by the name of the slot."""
    survey: _Survey = partial(_verdict, policy, evaluator, SlotWeights(policy, evaluator))
    if cache and len(snapshot.slots) <= MOST_SLOTS_BY_KIND:
        survey = _by_kind(survey, policy, evaluator, cache)

    def enter(slot: Slot) -> _Entry:
        try:
            if (fault := stock_fault(slot)) and is_visible(slot, policy, evaluator):
                return _entry(slot, _Verdict(fault=fault))
            return _entry(slot, survey(slot))
        except Exception as error:
            return _entry(slot, _Verdict(fault=own_fault(error)))

    entries = (cache or Cache()).each("census", policy, snapshot.slots, enter, evaluator)
    if faults:
        for index, slot in enumerate(snapshot.slots):
            if slot.name in faults and entries[index].sound:
                entries[index] = _entry(slot, _Verdict(fault=faults[slot.name]))
    return PoolSlots(snapshot, entries, policy.use_slot_weights)


def _by_kind(survey: _Survey, policy: Policy, evaluator: Evaluator, cache: Cache) -> _Survey:
    """Each new job brings new dynamic slots, which are mostly like those of earlier jobs."""
    expressions = policy.slot_weight, policy.slot_constraint, policy.poolsize_constraint
    likeness = cache.part("likeness of slots", policy, lambda: SlotClasses(_READ, expressions))
    memo = cache.memo("verdicts", policy, evaluator)

    def recall(slot: Slot) -> _Verdict:
        kind = likeness.kind(slot.ad, (slot.claimed, slot.partitionable, bool(slot.occupant)))
        verdict = survey(slot) if kind == UNIQUE else memo.recall(kind, survey, slot)
        return survey(slot) if verdict.fault else verdict  # It spells names as this slot does.

    return recall


def _entry(slot: Slot, verdict: _Verdict) -> _Entry:
    offered = _as_matched(slot) if verdict.on_offer else None
    reachable = offered if verdict.within_reach else None
    parent = None if slot.partitionable else parent_name(slot) or ""
    sound = slot if verdict.sound else None
    return _Entry(verdict, verdict.size, sound, offered, reachable, parent)


def _verdict(policy: Policy, evaluator: Evaluator, weights: SlotWeights, slot: Slot) -> _Verdict:
    if not is_visible(slot, policy, evaluator):
        return _Verdict()
    offered = reachable = _is_on_offer(slot, policy, evaluator)
    if offered:
        ad = _as_matched(slot).ad
        if fault := slot_fault(ad):
            return _Verdict(fault=fault)
        if slot.occupant and policy.consider_preemption:
            reachable = allows_by_priority(policy) or might_prefer_a_job(ad)
    weight, constraint = weights.weigh(slot.ad), policy.poolsize_constraint
    if constraint and not is_true(evaluator.evaluate(constraint, slot.ad)):
        return _Verdict(True, offered, reachable, weight)
    if not policy.use_slot_weights:
        return _Verdict(True, offered, reachable, weight, True, weight, _unweighted_size(slot))
    # Dominant weights add up to more or less as the mix of jobs changes, and the pool must not.
    size = slot.ad.number(attr.CPUS, 0) if policy.dominant_weights else weight
    return _Verdict(True, offered, reachable, weight, True, size, size)


def _unweighted_size(slot: Slot) -> float:
    return float(slot.ad.number(attr.CPUS, 1)) if slot.partitionable else 1.0


def _is_on_offer(slot: Slot, policy: Policy, evaluator: Evaluator) -> bool:
    """Slots that are drained or kept by their owner stay on offer: they refuse jobs themselves."""
    ad = slot.ad
    if policy.trim_shutdown_threshold > 0 and _shuts_down_soon(ad, policy, evaluator):
        return False
    if slot.claimed and slot.partitionable:
        elsewhere = ad.string(attr.WORKING_CM) and not policy.match_working_cm_slots
        return ad.flag(attr.WANT_MATCHING, True) and not elsewhere
    if not policy.consider_preemption:
        return not slot.claimed
    return policy.consider_early_preemption or ad.number(attr.RETIREMENT_LEFT, 0) <= 0


def _shuts_down_soon(ad: ClassAd, policy: Policy, evaluator: Evaluator) -> bool:
    soon = Evaluator(
        ad.number(attr.MY_CURRENT_TIME, evaluator.read_clock()) + policy.trim_shutdown_threshold
    )
    return any(soon.keep_time(ad.flag, key) for key in ("daemonshutdown", "daemonshutdownfast"))


def _as_matched(slot: Slot) -> Slot:
    """Put in place the two attributes that stand in for others during matching."""
    attributes = slot.ad.attributes
    if attr.NEGOTIATOR_REQUIREMENTS not in attributes and attr.PREEMPTING_RANK not in attributes:
        return slot
    stand_ins = {
        "requirements": attributes.get(attr.NEGOTIATOR_REQUIREMENTS),
        "currentrank": attributes.get(attr.PREEMPTING_RANK),
    }
    changes = {key: attribute for key, attribute in stand_ins.items() if attribute}
    return replace(slot, ad=ClassAd.wrap({**attributes, **changes}))
