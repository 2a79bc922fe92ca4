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

from negotiator.groups.quotas import in_order
from negotiator.groups.tree import Group
from negotiator.matchmaker.allowance import Allowance
from negotiator.matchmaker.bidders import Bidder
from negotiator.matchmaker.exchange import Exchange
from negotiator.matchmaker.outcome import Phase
from negotiator.matchmaker.turn import Turn

_TIE_MODULUS = 1009


@dataclass(frozen=True, slots=True)
class Pie:
    #: The group that is negotiating: the root in a pool without groups.
    group: Group
    size: float
    #: The usage at which the group must stop.
    group_limit: float = inf


def serve(exchange: Exchange, pie: Pie, listed: list[Bidder]) -> None:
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
        exchange: Exchange,
        pie: Pie,
        listed: list[Bidder],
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
            self._listed[:] = [bidder for bidder in self._listed if bidder.idle.count]
        self._shares = _shares(self._listed)
        if self._ignores_limits and not any(bidder.idle.count for bidder in self._listed):
            return self._dismiss_all()
        limits = {bidder: self._limits(bidder)[0] for bidder in self._listed}
        self._left = at_start = in_order(list(limits.values()))
        if at_start <= 0 and not self._policy.consider_preemption:
            return False
        if self._is_first:
            self._exchange.on_phase(Phase.SORTING)
            self._listed.sort(key=lambda bidder: self._place(bidder, limits[bidder]))
            self._exchange.on_phase(Phase.MATCHING)

        finished = set()
        for bidder in self._listed:
            if self._group_is_full():
                break
            if self._take_turn(bidder):
                self._exchange.record.at_share.add(bidder.name)
            else:
                finished.add(bidder)
        self._listed[:] = [bidder for bidder in self._listed if bidder not in finished]
        return self._left < at_start or bool(finished)

    def _dismiss_all(self) -> bool:
        """Where nobody has an idle job, neither the order nor the allowances matter."""
        while self._listed:
            self._take_turn(self._listed.pop())
        return False

    def _take_turn(self, bidder: Bidder) -> bool:
        """Return whether the submitter is left waiting for another spin."""
        exchange, record = self._exchange, self._exchange.record
        if not self._for_floors:
            share = self._shares[bidder.name]
            record.shares.setdefault(bidder.name, (share, share * self._pie.size))
        if not bidder.idle.count:
            return False
        allowance = self._allowance(bidder)
        if not self._is_first and allowance.limit < exchange.least_cost:
            return True
        if allowance.headroom <= 0 or allowance.headroom < exchange.least_cost:
            return False
        record.note_turn(bidder)
        waiting = Turn(exchange, bidder, allowance, self._pie.group).play()
        self._left -= allowance.used
        return waiting

    def _limits(self, bidder: Bidder) -> tuple[float, float]:
        """Return the submitter's limit, and its idle cap."""
        usage = self._exchange.usage.submitters[bidder.name]
        limit = max(0.0, self._shares[bidder.name] * self._pie.size - usage)
        if self._policy.ignore_user_priorities:
            limit = sys.float_info.max
        idle_cap = min(limit, self._group_room)
        return limit if self._policy.consider_preemption else idle_cap, idle_cap

    def _allowance(self, bidder: Bidder) -> Allowance:
        limit, idle_cap = self._limits(bidder)
        return Allowance(
            limit=min(limit, self._floor_cap(bidder), self._left),
            idle_cap=idle_cap,
            headroom=self._exchange.caps.headroom(bidder),
            outlasts_limit=self._ignores_limits,
        )

    def _floor_cap(self, bidder: Bidder) -> float:
        if not self._for_floors:
            return inf
        if self._policy.rules.exact_floors:
            return bidder.account.floor - self._exchange.usage.submitters[bidder.name]
        return bidder.account.floor

    def _place(
        self, bidder: Bidder, limit: float
    ) -> tuple[float, float, int, tuple[int, int], str, str]:
        """The better priority goes first, then the smaller part of its share in use."""
        usage = self._exchange.usage.submitters[bidder.name]
        entitled = usage + limit
        return (
            bidder.priority,
            usage / entitled if entitled > 0 else inf,
            bidder.submitter.last_heard % _TIE_MODULUS,
            bidder.past_service,
            bidder.name,
            bidder.submitter.schedd,
        )

    def _group_is_full(self) -> bool:
        usage = self._exchange.usage.own[self._pie.group]
        return usage >= self._pie.group_limit and not self._ignores_limits


def _shares(listed: list[Bidder]) -> dict[str, float]:
    """A name counts once, however many schedds have it. The rounding is HTCondor's."""
    priorities = {bidder.name: bidder.priority for bidder in listed}
    worst = max(priorities.values(), default=0.0)
    total = in_order([worst / priority for priority in priorities.values()])
    return {name: worst / (priority * total) for name, priority in priorities.items()}
