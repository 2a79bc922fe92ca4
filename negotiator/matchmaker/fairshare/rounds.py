"""Negotiating the groups: rounds of allocation, each served in passes of rising limits."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from math import floor

from negotiator.accountant.usage import Usage
from negotiator.groups.allocation import Allocation, allocate, in_whole_slots
from negotiator.groups.order import sort_key
from negotiator.groups.quotas import Quota, sum_left_to_right
from negotiator.groups.tree import Group
from negotiator.matchmaker.caps import Caps
from negotiator.matchmaker.fairshare.pie import Pie, Pies
from negotiator.matchmaker.inputs import CycleInputs
from negotiator.matchmaker.matching import preemption
from negotiator.matchmaker.outcome import Skip
from negotiator.matchmaker.state import CycleStats
from negotiator.matchmaker.submitters import SubmitterState

#: One slot of absurd weight would otherwise keep a round going for years.
MAX_PASSES = 100_000


class Rounds:
    """Allocates the pool to the groups, and has each group's submitters share what it gets."""

    def __init__(
        self, inputs: CycleInputs, usage: Usage, stats: CycleStats, caps: Caps, pies: Pies
    ) -> None:
        self._inputs, self._usage, self._stats = inputs, usage, stats
        self._caps, self._pies = caps, pies
        self._policy = policy = inputs.policy
        self._tree = inputs.tree
        self._quotas = dict(inputs.quotas)
        self._full_have_turns = preemption.full_groups_have_turns(policy, inputs.slots.preemptable)

    @cached_property
    def _listed(self) -> dict[Group, list[SubmitterState]]:
        """The submitters that have yet to finish, in the pie of each group."""
        listed: dict[Group, list[SubmitterState]] = {group: [] for group in self._tree.groups}
        for submitter in self._inputs.active_submitters():
            listed[submitter.group].append(submitter)
            if submitter.group.policy.autoregroup:
                listed[self._tree.root].append(submitter)
        return listed

    def run(self) -> None:
        """Allocate and negotiate until all that is allocated is used, or the rounds are over.

        A group that falls short of its allocation has its demand cut to what it could use.
        """
        demand: Mapping[Group, float] = {}
        while self._stats.rounds < self._policy.allocation_rounds and not self._is_over():
            self._stats.rounds += 1
            allocation = self._allocate(demand or self._inputs.demand())
            self._negotiate(allocation.granted)
            granted, usage = allocation.granted, self._usage.own
            demand = {
                group: usage[group] if usage[group] < amount else allocation.unmet[group] + amount
                for group, amount in granted.items()
            }
            self._stats.served = {g for g in demand if g in allocation.served or demand[g] <= 0}
            used = [min(usage[group], amount) for group, amount in granted.items()]
            if sum_left_to_right(used) >= sum_left_to_right(list(granted.values())):
                break

    def _is_over(self) -> bool:
        """Return whether nothing more can happen that the matches or the ledger would show."""
        return self._policy.use_slot_weights and self._pies.turns.holes.are_spent

    def _allocate(self, demand: Mapping[Group, float]) -> Allocation:
        allocation = allocate(self._tree, self._quotas, demand)
        if not self._policy.use_slot_weights:
            last_served = self._inputs.ledger.last_served
            allocation = in_whole_slots(allocation, self._tree, self._quotas, last_served)
        if self._tree.autoregroup:
            # The root may use the whole pool. As in HTCondor, later rounds take that for surplus.
            root = self._tree.root
            size = self._quotas[root].subtree
            self._quotas[root] = Quota(subtree=size, own=size)
            granted = {**allocation.granted, root: size}
            allocation = Allocation(granted, allocation.unmet, allocation.served)
        if self._stats.rounds == 1:
            self._stats.allocations = dict(allocation.granted)
        return allocation

    def _negotiate(self, granted: Mapping[Group, float]) -> None:
        """Raise every group's limit in step, by GROUP_QUOTA_ROUND_ROBIN_RATE a pass."""
        usage = {group: self._usage.own[group] for group in granted}
        own_quota = {group: quota.own for group, quota in self._quotas.items()}
        goals = granted if self._tree.accepts_surplus else own_quota
        distance = max(0.0, *(goals[group] - usage[group] for group in granted))
        order = self._order(granted, usage)
        for progress in _passes(distance, self._policy.round_robin_rate):
            for group in order:
                if self._is_over():
                    return
                target = max(granted[group], own_quota[group])
                goal = self._limit(usage[group], target, progress)
                limit = self._caps.within_quotas(group, usage[group], goal) if goal else 0
                self._stats.limits[group] = limit
                if skip := self._reason_to_skip(group, usage[group], granted[group]):
                    self._stats.skips.setdefault(group, skip)
                else:
                    self._stats.skips[group] = None
                    self._pies.serve(self._pie(group, goal, limit), self._listed[group])
        if self._stats.rounds == 1:
            self._note_groups_at_quota()

    def _order(self, granted: Mapping[Group, float], usage: Mapping[Group, float]) -> list[Group]:
        keys = {
            group: sort_key(
                group,
                self._policy.group_sort,
                self._inputs.evaluator,
                quota=self._quotas[group].own,
                usage=usage[group],
                allocation=granted[group],
            )
            for group in granted
        }
        if self._stats.rounds == 1:
            self._stats.sort_keys = keys
        last = self._tree.root if self._tree.autoregroup else None
        return sorted(keys, key=lambda group: (group is last, keys[group]))

    def _reason_to_skip(self, group: Group, usage: float, allocation: float) -> Skip | None:
        """Return why the group has no turn in this pass, if it has none.

        A group at its allocation is skipped, unless its jobs might preempt.
        """
        if allocation <= 0:
            return Skip.ZERO_ALLOCATION
        if usage >= allocation and not self._full_have_turns:
            return Skip.AT_QUOTA
        return None if self._listed[group] else Skip.NO_SUBMITTERS

    def _limit(self, usage: float, target: float, progress: float | None) -> float:
        """Return L = U + (T - U) * progress.

        U is the usage when the round began. Where no group has anywhere to go, HTCondor divides
        zero by zero for the progress, with the effect of a limit of 0.
        """
        limit = target
        if usage < target:
            if progress is None:
                return 0
            limit = min(target, usage + (target - usage) * progress)
        return limit if self._policy.use_slot_weights else floor(limit)

    def _pie(self, group: Group, goal: float, limit: float) -> Pie:
        """Return a group's pie. Under a full ancestor it may still take a sibling's slots.

        That needs each match to be tested against the ancestor's quota.
        """
        may_take = self._full_have_turns and self._caps.are_hard
        size = min(self._inputs.slots.size, max(limit, int(goal)) if may_take else limit)
        regrouping = self._tree.autoregroup and group is self._tree.root
        return Pie(group, size) if regrouping else Pie(group, size, group_limit=limit)

    def _note_groups_at_quota(self) -> None:
        """Note who met a limit in the first round. In later ones a limit may be a cut demand."""
        usage = self._usage.own
        self._stats.at_quota.update(
            group
            for group, limit in self._stats.limits.items()
            if self._stats.skips[group] or usage[group] >= limit
        )


def _passes(distance: float, rate: float) -> Iterator[float | None]:
    """Yield the fraction of the distance that each pass reaches; None if there is no distance."""
    if distance <= 0:
        yield None
    covered, rate = 0.0, max(rate, distance / MAX_PASSES)
    while covered < distance:
        covered = min(covered + rate, distance)
        yield covered / distance
