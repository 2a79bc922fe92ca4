"""Sharing a pie among submitters, in spins, until nobody can use more of it.

Each spin divides the pie of size S among the submitters that are still listed:

    share(i)    = (1 / priority(i)) / sum over j of (1 / priority(j))
    limit(i)    = max(0, share(i) * S - usage(i))
    idle_cap(i) = min(limit(i), max(0, the group's limit - its usage at the start of the spin))

A submitter that finishes leaves the list, but its usage is not taken out of S, as in HTCondor.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from math import inf

from negotiator.accountant.usage import Usage
from negotiator.groups.quotas import sum_left_to_right
from negotiator.groups.tree import Group
from negotiator.matchmaker.fairshare.targets import Targets
from negotiator.matchmaker.fairshare.turn import Turn, Turns
from negotiator.matchmaker.matching.submitter_limit import SubmitterLimit
from negotiator.matchmaker.outcome import Phase
from negotiator.matchmaker.state import CycleStats
from negotiator.matchmaker.submitters import SubmitterState
from negotiator.policy.policy import Policy

#: HTCondor orders equal submitters by when it last heard from them, modulo this, so that they vary.
TIE_MODULUS = 1009


@dataclass(frozen=True, slots=True)
class Pie:
    """An amount of weight for submitters to share."""

    #: The group that is negotiating: the root in a pool without groups.
    group: Group
    size: float
    #: The usage at which the group must stop.
    group_limit: float = inf


@dataclass(frozen=True, slots=True)
class Pies:
    """Shares out the pies of one cycle."""

    policy: Policy
    usage: Usage
    stats: CycleStats
    turns: Turns
    targets: Targets | None
    #: After the first spin, a submitter with less than this to spend has no turn.
    least_cost: float
    has_slots: Callable[[], bool]
    on_phase: Callable[[int], None]

    def serve(self, pie: Pie, listed: list[SubmitterState]) -> None:
        """Share a pie among the submitters, first those below their floor.

        Whoever finishes is removed from `listed`.
        """
        holes = self.turns.holes
        if holes and not holes.with_room(listed):
            return
        self.on_phase(Phase.MATCHING)
        usage = self.usage.submitters
        if below_floor := [each for each in listed if 0 < each.account.floor > usage[each.name]]:
            self.stats.pies += 1
            _Spin(self, pie, below_floor, is_first=True, for_floors=True).run()

        self.stats.pies += 1
        progress = _Spin(self, pie, listed, is_first=True).run()
        while progress and holes.with_room(listed) and self.has_slots():
            progress = _Spin(self, pie, listed, is_first=False).run()
        self.on_phase(Phase.ACCOUNTING)


class _Spin:
    """One pass over the submitters of a pie."""

    def __init__(
        self,
        pies: Pies,
        pie: Pie,
        listed: list[SubmitterState],
        is_first: bool,
        for_floors: bool = False,
    ) -> None:
        self._pies, self._policy, self._usage = pies, pies.policy, pies.usage
        self._rules = pies.turns.rules
        self._pie = pie
        self._listed = listed
        self._is_first = is_first
        self._for_floors = for_floors
        self._ignores_limits = is_first and self._rules.first_spin_ignores_limits
        self._group_room = max(0.0, pie.group_limit - self._usage.own[pie.group])
        self._shares: dict[str, float] = {}
        self._left = 0.0

    def run(self) -> bool:
        """Give each submitter a turn, and return whether any weight or submitter went."""
        self._pies.stats.pie_spins += 1
        if self._group_is_full():
            return False
        if not self._rules.running_submitters_share:
            self._listed[:] = [submitter for submitter in self._listed if submitter.idle.count]
        self._shares = _shares(self._listed)
        if self._ignores_limits and not any(submitter.idle.count for submitter in self._listed):
            return self._dismiss_all()
        limits = {submitter: self._limits(submitter)[0] for submitter in self._listed}
        self._left = at_start = sum_left_to_right(list(limits.values()))
        if at_start <= 0 and not self._rules.first_spin_ignores_limits:
            return False
        if self._is_first:
            self._pies.on_phase(Phase.SORTING)
            self._listed.sort(key=lambda submitter: self._sort_key(submitter, limits[submitter]))
            self._pies.on_phase(Phase.MATCHING)

        finished = set()
        for submitter in self._listed:
            if self._group_is_full() or self._pies.turns.holes.are_spent:
                break
            if self._take_turn(submitter):
                self._pies.stats.at_share.add(submitter.name)
            else:
                finished.add(submitter)
        self._listed[:] = [submitter for submitter in self._listed if submitter not in finished]
        return self._left < at_start or bool(finished)

    def _dismiss_all(self) -> bool:
        """Note the shares of submitters that have no idle job, for whom order does not matter."""
        while self._listed:
            self._take_turn(self._listed.pop())
        return False

    def _take_turn(self, submitter: SubmitterState) -> bool:
        """Give a submitter its turn, and return whether it is left waiting for another spin."""
        stats = self._pies.stats
        if not self._for_floors:
            share = self._shares[submitter.name]
            stats.shares.setdefault(submitter.name, (share, share * self._pie.size))
        if not submitter.idle.count:
            return False
        limit = self._submitter_limit(submitter)
        if not self._is_first and limit.limit < self._pies.least_cost:
            return True
        waiting = Turn(self._pies.turns, submitter, limit, self._pie.group).run()
        self._left -= limit.used
        return waiting

    def _limits(self, submitter: SubmitterState) -> tuple[float, float]:
        """Return the submitter's limit, and its idle cap."""
        usage = self._usage.submitters[submitter.name]
        limit = max(0.0, self._shares[submitter.name] * self._pie.size - usage)
        if self._policy.ignore_user_priorities:
            limit = sys.float_info.max
        idle_cap = min(limit, self._group_room)
        return limit if self._rules.share_outlasts_group_room else idle_cap, idle_cap

    def _submitter_limit(self, submitter: SubmitterState) -> SubmitterLimit:
        limit, idle_cap = self._limits(submitter)
        if (targets := self._pies.targets) and not self._for_floors:
            room = targets.room_for(submitter)
            limit, idle_cap = min(limit, room), min(idle_cap, room)
        return SubmitterLimit(
            limit=min(limit, self._floor_cap(submitter), self._left),
            idle_cap=idle_cap,
            outlasts_limit=self._ignores_limits,
        )

    def _floor_cap(self, submitter: SubmitterState) -> float:
        if not self._for_floors:
            return inf
        if self._policy.rules.exact_floors:
            return submitter.account.floor - self._usage.submitters[submitter.name]
        return submitter.account.floor

    def _sort_key(
        self, submitter: SubmitterState, limit: float
    ) -> tuple[float, float, int, tuple[int, int], str, str]:
        """Put the better priority first, then the smaller part of its share in use."""
        usage = self._usage.submitters[submitter.name]
        entitled = usage + limit
        return (
            submitter.priority,
            usage / entitled if entitled > 0 else inf,
            submitter.origin.last_heard % TIE_MODULUS,
            submitter.past_service,
            submitter.name,
            submitter.origin.schedd,
        )

    def _group_is_full(self) -> bool:
        usage = self._usage.own[self._pie.group]
        return usage >= self._pie.group_limit and not self._ignores_limits


def _shares(listed: list[SubmitterState]) -> dict[str, float]:
    """Return each name's fraction of the pie, rounded as HTCondor's. Its schedds count once."""
    priorities = {submitter.name: submitter.priority for submitter in listed}
    worst = max(priorities.values(), default=0.0)
    total = sum_left_to_right([worst / priority for priority in priorities.values()])
    return {name: worst / (priority * total) for name, priority in priorities.items()}
