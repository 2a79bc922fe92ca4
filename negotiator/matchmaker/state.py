"""What changes during a cycle: the slots left, the usage, the matches, and the statistics."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from negotiator.accountant.concurrency import ConcurrencyLimits
from negotiator.accountant.usage import Usage
from negotiator.groups.tree import Group
from negotiator.matchmaker.caps import limits_of
from negotiator.matchmaker.charges import LimitUsage, charge_for
from negotiator.matchmaker.index.slot_index import SlotIndex
from negotiator.matchmaker.inputs import CycleInputs
from negotiator.matchmaker.matching import preemption
from negotiator.matchmaker.outcome import Grant, Match, Skip
from negotiator.matchmaker.submitters import PendingRequest, SubmitterState
from negotiator.model.portions import remainder
from negotiator.model.slots import Slot


@dataclass(slots=True)
class CycleStats:
    """What the negotiator ad, the reports and the next cycle will be told of a cycle's course."""

    rounds: int = 0
    pies: int = 0
    pie_spins: int = 0
    jobs_considered: int = 0
    rejections: int = 0

    #: By name, the first submitter to have a turn, and the schedds of all that had one.
    active: dict[str, SubmitterState] = field(default_factory=dict)
    schedds: set[str] = field(default_factory=set)
    #: Each submitter's fraction of its first pie, and that fraction in weight.
    shares: dict[str, tuple[float, float]] = field(default_factory=dict)
    #: Who was stopped by a share or a quota. A name stays, even if it later gets all it wants.
    at_share: set[str] = field(default_factory=set)
    at_quota: set[Group] = field(default_factory=set)

    #: Each group's allocation and sort key in the first round, and its latest limit.
    allocations: dict[Group, float] = field(default_factory=dict)
    sort_keys: dict[Group, float] = field(default_factory=dict)
    limits: dict[Group, float] = field(default_factory=dict)
    #: None once a group has been negotiated, and until then the first reason to skip it.
    skips: dict[Group, Skip | None] = field(default_factory=dict)
    #: The groups that have had their turn at the remainders, or want none.
    served: set[Group] = field(default_factory=set)

    def note_turn(self, submitter: SubmitterState) -> None:
        """Count the submitter and its schedd as active."""
        self.active.setdefault(submitter.name, submitter)
        self.schedds.add(submitter.origin.schedd)


class CycleState:
    """All that matches change. Every check comes first, and then `commit` changes it."""

    def __init__(self, inputs: CycleInputs, usage: Usage, slots_left: SlotIndex) -> None:
        self._inputs = inputs
        self.usage = usage
        self.slots_left = slots_left
        self.concurrency = ConcurrencyLimits(inputs.policy, inputs.claims)
        limits = limits_of(inputs.policy, inputs.ledger)
        self.limit_usage = LimitUsage(limits, inputs.tree, inputs.claims) if limits else None
        self.matches: list[Match] = []
        #: The request of each match.
        self.served: list[PendingRequest] = []
        self.stats = CycleStats()
        #: Rises whenever a job that has found no slot might find one.
        self.changes = 0
        #: By position in the index, what is left of each carved slot that is still on offer.
        self.remainders: dict[int, Slot] = {}
        self._matches_at: Counter[int] = Counter()
        self._withdrawn: dict[str, Slot] = {}

    def has_slots(self) -> bool:
        """Return whether any slot is on offer. As in HTCondor, it need not be matchable."""
        slots = self._inputs.slots
        return len(self.slots_left) > 0 or len(slots.on_offer) > len(slots.matchable)

    def offered(self, name: str) -> tuple[int, Slot] | None:
        """Return the position of a partitionable slot and what is left of it, withdrawn or not."""
        slot = self.slots_left.get(name) or self._withdrawn.get(name)
        return (self.slots_left.position_of(name), slot) if slot and slot.partitionable else None

    def withdraw(self, names: Iterable[str]) -> None:
        """Keep slots that no job may have out of every search, until `restore`."""
        for name in names:
            if slot := self.slots_left.get(name):
                self._withdrawn[name] = slot
                self.slots_left.remove(name)

    def restore(self) -> None:
        """Put back the slots that were withdrawn, so that reasons can tell of them."""
        self.changes += 1
        while self._withdrawn:
            self.slots_left.put(*self._withdrawn.popitem())

    def commit(
        self,
        submitter: SubmitterState,
        pending: PendingRequest,
        negotiating: Group,
        by_position: Sequence[tuple[int, Grant]],
        concurrency_limits: str,
    ) -> None:
        """Give slots of the index to the request's next job, and charge for them at once."""
        grants = tuple([grant for _, grant in by_position])
        self.changes += 1
        self.served.append(pending)
        self.matches.append(
            Match(
                pending.take_job(),
                pending.request,
                submitter.origin,
                grants,
                submitter.group.name,
                negotiating.name,
                concurrency_limits.lower(),
                pending.time_limit,
            )
        )
        if concurrency_limits:
            self.concurrency.take(concurrency_limits)
        if self.limit_usage:
            self.limit_usage.add(charge_for(grants, submitter, pending, concurrency_limits))
        for position, grant in by_position:
            self.usage.add(submitter.name, grant.cost)
            if grant.victims:
                self._evict(grant)
            self._leave_remainder(position, grant, submitter)

    def _evict(self, grant: Grant) -> None:
        if not self._inputs.policy.charges_preempted:
            for victim, weight in preemption.losses_of(grant):
                self.usage.add(victim, -weight, slots=-1)
        if grant.slot.partitionable:
            for slot in grant.victims:
                self.slots_left.remove(slot.name)

    def _leave_remainder(self, position: int, grant: Grant, submitter: SubmitterState) -> None:
        """Put what is left of the slot in its place, if the pool could deliver it."""
        slot, portion, snapshot = grant.slot, grant.portion, self._inputs.snapshot
        name = self.slots_left.name_at(position)
        self._matches_at[position] += 1
        if self._withdrawn.pop(name, None):
            self.slots_left.put(name, slot)
        if portion is None or self._matches_at[position] == snapshot.deliverable.get(slot.name):
            self.remainders.pop(position, None)
            self.slots_left.remove(name)
            return
        if (cache := self._inputs.host_cache).is_kept:  # Such hosts return to earlier states.
            key = (slot, *portion.amounts.items(), *portion.devices.items())
            left = cache.recall("remainders", key, remainder, slot, portion)
        else:
            left = remainder(slot, portion)
        if slot.name in snapshot.single_submitter_slots:
            left = replace(left, only_schedd=submitter.origin.schedd, only_submitter=submitter.name)
        self.remainders[position] = left
        self.slots_left.put(name, left)
