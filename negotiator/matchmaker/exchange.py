"""What changes during a cycle: the slots left, the usage, and the matches made.

Everything is checked before `Exchange.grant`, the only place where any of it changes.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from math import inf
from weakref import proxy

from negotiator.accountant.concurrency import Tokens
from negotiator.accountant.limits import limits_of
from negotiator.accountant.usage import Usage
from negotiator.config.rules import STRICT
from negotiator.groups.tree import Group
from negotiator.matchmaker.bidders import Bidder, Pending
from negotiator.matchmaker.caps import Caps
from negotiator.matchmaker.limits import Limits, Stake, stake_in
from negotiator.matchmaker.market import OpenMarket
from negotiator.matchmaker.offers import Judge, Terms
from negotiator.matchmaker.opening import Opening
from negotiator.matchmaker.outcome import Grant, Match, Obstacle, Reason
from negotiator.matchmaker.placement.sites import Sites
from negotiator.matchmaker.record import Record
from negotiator.matchmaker.reservations import Reservations
from negotiator.matchmaker.standings import Standings
from negotiator.model.portions import remainder
from negotiator.model.slots import Slot


class Exchange:
    def __init__(
        self, opening: Opening, open_market: OpenMarket, on_phase: Callable[[int], None]
    ) -> None:
        self.opening = opening
        self.policy = opening.policy
        self.tree = opening.tree
        self.open_market = open_market
        self.on_phase = on_phase

        self.usage = Usage(self.tree, opening.estates)
        self.tokens = Tokens(self.policy, opening.claims)
        self.standings = Standings(opening, self.usage)
        self.caps = Caps(opening, self.usage, self.tokens, self.standings.priority)
        self.judge = Judge(self.policy, opening.evaluator, self.standings.of_occupant)
        self.market = open_market(opening.census.within_reach, self.judge)
        #: After a pie's first spin, a submitter with less than this to spend has no turn.
        self.least_cost = _least_cost(opening)

        self.matches: list[Match] = []
        self.record = Record()
        #: By row, what is left of each carved slot that is still on offer.
        self.remainders: dict[int, Slot] = {}
        self._matches_by_row: defaultdict[int, int] = defaultdict(int)
        self._withdrawn = 0

        limits = limits_of(self.policy, opening.ledger)
        self.limits = Limits(limits, opening) if limits else None
        # With no ring of references, a finished cycle is freed without the garbage collector.
        self.reservations = Reservations(proxy(self)) if self.policy.backfill.reservations else None
        #: Whether there can be `objections` to a match.
        self.is_restricted = bool(self.limits or self.reservations)

    @property
    def has_slots(self) -> bool:
        census = self.opening.census
        return self._withdrawn < len(census.within_reach) or self._withdrawn < len(census.on_offer)

    def tokens_for(self, pending: Pending, slot: Slot) -> str:
        """Return the concurrency limits that the job would count against on this slot."""
        if pending.tokens is not None:
            return pending.tokens
        limits = self.opening.evaluator.lookup("concurrencylimits", pending.request.ad, slot.ad)
        return limits if isinstance(limits, str) else ""

    @cached_property
    def sites(self) -> Sites:
        return Sites(self.opening.census, self.matches)

    @cached_property
    def carving_judge(self) -> Judge:
        """Asks what a job would take of a partitionable slot, under either set of rules."""
        policy = replace(self.policy, rules=STRICT)
        return Judge(policy, self.opening.evaluator, self.standings.of_occupant)

    def within_caps(self, bidder: Bidder, terms: Terms) -> bool:
        """Whether the rules let a match through, as far as ceilings and quotas go."""
        if not self.policy.rules.hard_caps:
            return True
        reason = next(self.caps.on_weight(bidder, terms), None)
        if reason and reason.kind is Obstacle.GROUP_QUOTA:
            self.record.at_quota.add(bidder.group)
        return reason is None

    def objections(self, stake: Stake, grants: Sequence[Grant]) -> Iterator[Reason]:
        """Yield the limits that a match would pass, and the reservations that it would spoil."""
        for reason in self.limits.on(stake) if self.limits else ():
            if reason.kind is Obstacle.GROUP_QUOTA:
                self.record.at_quota.add(stake.bidder.group)
            yield reason
        if self.reservations:
            yield from self.reservations.objections(stake, grants)

    def grant(
        self,
        bidder: Bidder,
        pending: Pending,
        negotiating: Group,
        by_row: Sequence[tuple[int, Grant]],
        tokens: str,
    ) -> None:
        """Give slots of the market to the request's next job, and charge for them at once."""
        grants = tuple([grant for _, grant in by_row])
        groups = bidder.group.name, negotiating.name
        self.matches.append(
            Match(
                pending.take_job(),
                pending.request,
                bidder.submitter,
                grants,
                *groups,
                tokens.lower(),
                pending.time_limit,
            )
        )
        if tokens:
            self.tokens.take(tokens)
        if self.limits:
            self.limits.charge(stake_in(grants, bidder, pending, tokens))
        for row, grant in by_row:
            self.usage.add(bidder.name, grant.cost)
            if grant.preemption and grant.slot.claimed and grant.slot.holder:
                self.usage.add(grant.slot.holder, -grant.cost, slots=-1)
            self._restock(row, grant, bidder)

    def _restock(self, row: int, grant: Grant, bidder: Bidder) -> None:
        """Put what is left of the slot back on the market, if the pool could deliver it."""
        slot, snapshot = grant.slot, self.opening.snapshot
        self._matches_by_row[row] += 1
        exhausted = self._matches_by_row[row] == snapshot.deliverable.get(slot.name)
        if grant.portion is None or exhausted:
            self._withdrawn += 1
            self.remainders.pop(row, None)
            self.market.replace(row, None)
            return
        portion = grant.portion
        key = ("remainder", slot, *portion.amounts.items(), *portion.devices.items())
        left = self.opening.memo.recall(key, remainder, slot, portion)
        if slot.name in snapshot.single_submitter_slots:
            left = replace(left, only_schedd=bidder.submitter.schedd, only_submitter=bidder.name)
        self.remainders[row] = left
        self.market.replace(row, left)


def _least_cost(opening: Opening) -> float:
    """HTCondor takes the lightest slot, even where the slots are carved."""
    if not (opening.policy.rules.carve_slots and opening.policy.use_slot_weights):
        return opening.census.least_weight
    backlogs = [bidder.backlog() for bidder in opening.bidders if bidder.requests]
    return min([each.weight for backlog in backlogs for each in backlog], default=inf)
