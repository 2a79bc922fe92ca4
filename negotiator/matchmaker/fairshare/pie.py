"""Sharing a pie among submitters, in spins, until nobody can use more of it.

Each spin divides the pie of size S among the submitters that are still listed:

    share(i)    = (1 / priority(i)) / sum over j of (1 / priority(j))
    limit(i)    = max(0, share(i) * S - usage(i))
    idle_cap(i) = min(limit(i), max(0, the group's limit - its usage at the start of the spin))

A submitter that finishes leaves the list, but its usage is not taken out of S, as in HTCondor.
"""

import sys
from dataclasses import dataclass
from math import inf

from negotiator.groups.quotas import sum_left_to_right
from negotiator.groups.tree import Group
from negotiator.matchmaker.fairshare.turn import Turn
from negotiator.matchmaker.matching.submitter_limit import SubmitterLimit
from negotiator.matchmaker.outcome import Phase
from negotiator.matchmaker.state import CycleState
from negotiator.matchmaker.submitters import SubmitterState

_TIE_MODULUS = 1009


@dataclass(frozen=True, slots=True)
class Pie:
    #: The group that is negotiating: the root in a pool without groups.
    group: Group
    size: float
    #: The usage at which the group must stop.
    group_limit: float = inf


def serve(exchange: CycleState, pie: Pie, listed: list[SubmitterState]) -> None:
    """Serve those below their floor first. Whoever finishes is removed from `listed`."""
    exchange.on_phase(Phase.MATCHING)
    usage = exchange.usage.submitters
    if below_floor := [b for b in listed if 0 < b.account.floor > usage[b.name]]:
        exchange.record.pies += 1
        _Spin(exchange, pie, below_floor, is_first=True, for_floors=True).run()

    exchange.record.pies += 1
    progress = _Spin(exchange, pie, listed, is_first=True).run()
    while progress and listed and exchange.has_slots:
        progress = _Spin(exchange, pie, listed, is_first=False).run()
    exchange.on_phase(Phase.ACCOUNTING)


class _Spin:
    def __init__(
        self,
        exchange: CycleState,
        pie: Pie,
        listed: list[SubmitterState],
        is_first: bool,
        for_floors: bool = False,
    ) -> None:
        self._exchange = exchange
        self._policy = exchange.policy
        self._pie = pie
        self._listed = listed
        self._is_first = is_first
        self._for_floors = for_floors
        #: So that a slot's `Rank` can be heard, nobody is stopped by a limit in the first spin.
        self._ignores_limits = is_first and self._policy.consider_preemption
        self._group_room = max(0.0, pie.group_limit - exchange.usage.own[pie.group])
        self._shares: dict[str, float] = {}
        self._left = 0.0

    def run(self) -> bool:
        """Give each submitter a turn, and return whether any weight or submitter went."""
        self._exchange.record.pie_spins += 1
        if self._group_is_full():
            return False
        if not self._policy.consider_preemption:
            self._listed[:] = [submitter for submitter in self._listed if submitter.idle.count]
        self._shares = _shares(self._listed)
        if self._ignores_limits and not any(submitter.idle.count for submitter in self._listed):
            return self._dismiss_all()
        limits = {submitter: self._limits(submitter)[0] for submitter in self._listed}
        self._left = at_start = sum_left_to_right(list(limits.values()))
        if at_start <= 0 and not self._policy.consider_preemption:
            return False
        if self._is_first:
            self._exchange.on_phase(Phase.SORTING)
            self._listed.sort(key=lambda submitter: self._place(submitter, limits[submitter]))
            self._exchange.on_phase(Phase.MATCHING)

        finished = set()
        for submitter in self._listed:
            if self._group_is_full():
                break
            if self._take_turn(submitter):
                self._exchange.record.at_share.add(submitter.name)
            else:
                finished.add(submitter)
        self._listed[:] = [submitter for submitter in self._listed if submitter not in finished]
        return self._left < at_start or bool(finished)

    def _dismiss_all(self) -> bool:
        """Where nobody has an idle job, neither the order nor the allowances matter."""
        while self._listed:
            self._take_turn(self._listed.pop())
        return False

    def _take_turn(self, submitter: SubmitterState) -> bool:
        """Return whether the submitter is left waiting for another spin."""
        exchange, record = self._exchange, self._exchange.record
        if not self._for_floors:
            share = self._shares[submitter.name]
            record.shares.setdefault(submitter.name, (share, share * self._pie.size))
        if not submitter.idle.count:
            return False
        allowance = self._allowance(submitter)
        if not self._is_first and allowance.limit < exchange.least_cost:
            return True
        if allowance.headroom <= 0 or allowance.headroom < exchange.least_cost:
            return False
        record.note_turn(submitter)
        waiting = Turn(exchange, submitter, allowance, self._pie.group).play()
        self._left -= allowance.used
        return waiting

    def _limits(self, submitter: SubmitterState) -> tuple[float, float]:
        """Return the submitter's limit, and its idle cap."""
        usage = self._exchange.usage.submitters[submitter.name]
        limit = max(0.0, self._shares[submitter.name] * self._pie.size - usage)
        if self._policy.ignore_user_priorities:
            limit = sys.float_info.max
        idle_cap = min(limit, self._group_room)
        return limit if self._policy.consider_preemption else idle_cap, idle_cap

    def _allowance(self, submitter: SubmitterState) -> SubmitterLimit:
        limit, idle_cap = self._limits(submitter)
        return SubmitterLimit(
            limit=min(limit, self._floor_cap(submitter), self._left),
            idle_cap=idle_cap,
            headroom=self._exchange.caps.headroom(submitter),
            outlasts_limit=self._ignores_limits,
        )

    def _floor_cap(self, submitter: SubmitterState) -> float:
        if not self._for_floors:
            return inf
        if self._policy.rules.exact_floors:
            return submitter.account.floor - self._exchange.usage.submitters[submitter.name]
        return submitter.account.floor

    def _place(
        self, submitter: SubmitterState, limit: float
    ) -> tuple[float, float, int, tuple[int, int], str, str]:
        """The better priority goes first, then the smaller part of its share in use."""
        usage = self._exchange.usage.submitters[submitter.name]
        entitled = usage + limit
        return (
            submitter.priority,
            usage / entitled if entitled > 0 else inf,
            submitter.origin.last_heard % _TIE_MODULUS,
            submitter.past_service,
            submitter.name,
            submitter.origin.schedd,
        )

    def _group_is_full(self) -> bool:
        usage = self._exchange.usage.own[self._pie.group]
        return usage >= self._pie.group_limit and not self._ignores_limits


def _shares(listed: list[SubmitterState]) -> dict[str, float]:
    """A name counts once, however many schedds have it. The rounding is HTCondor's."""
    priorities = {submitter.name: submitter.priority for submitter in listed}
    worst = max(priorities.values(), default=0.0)
    total = sum_left_to_right([worst / priority for priority in priorities.values()])
    return {name: worst / (priority * total) for name, priority in priorities.items()}
