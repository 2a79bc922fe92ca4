"""What changes during a cycle: the slots left, the usage, and the matches made.

Everything is checked before `CycleState.grant`, the only place where any of it changes.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from math import inf
from weakref import proxy

from negotiator.accountant.concurrency import ConcurrencyLimits
from negotiator.accountant.limits import limits_of
from negotiator.accountant.usage import Usage
from negotiator.groups.tree import Group
from negotiator.matchmaker.backfill.reservations import Reservations
from negotiator.matchmaker.caps import Caps
from negotiator.matchmaker.inputs import CycleInputs
from negotiator.matchmaker.limits import Charge, Limits, stake_in
from negotiator.matchmaker.market import OpenMarket
from negotiator.matchmaker.matching.matcher import MatchCost, Matcher
from negotiator.matchmaker.matching.negotiator_attributes import NegotiatorAttributes
from negotiator.matchmaker.outcome import Grant, Match, Obstacle, Reason
from negotiator.matchmaker.placement.nodes import Nodes
from negotiator.matchmaker.record import CycleStats
from negotiator.matchmaker.submitters import PendingRequest, SubmitterState
from negotiator.model import attributes as attr
from negotiator.model.portions import remainder
from negotiator.model.slots import Slot
from negotiator.policy.rules import STRICT


class CycleState:
    def __init__(
        self, inputs: CycleInputs, open_market: OpenMarket, on_phase: Callable[[int], None]
    ) -> None:
        self.inputs = inputs
        self.policy = inputs.policy
        self.tree = inputs.tree
        self.open_market = open_market
        self.on_phase = on_phase

        self.usage = Usage(self.tree, inputs.claim_totals)
        self.tokens = ConcurrencyLimits(self.policy, inputs.claims)
        self.standings = NegotiatorAttributes(inputs, self.usage)
        self.caps = Caps(inputs, self.usage, self.tokens, self.standings.priority)
        self.matcher = Matcher(self.policy, inputs.evaluator, self.standings.of_occupant)
        self.market = open_market(inputs.pool_slots.within_reach, self.matcher)
        #: After a pie's first spin, a submitter with less than this to spend has no turn.
        self.least_cost = _least_cost(inputs)

        self.matches: list[Match] = []
        self.record = CycleStats()
        #: By row, what is left of each carved slot that is still on offer.
        self.remainders: dict[int, Slot] = {}
        self._matches_by_row: defaultdict[int, int] = defaultdict(int)
        self._withdrawn = 0

        limits = limits_of(self.policy, inputs.ledger)
        self.limits = Limits(limits, inputs) if limits else None
        # With no ring of references, a finished cycle is freed without the garbage collector.
        self.reservations = Reservations(proxy(self)) if self.policy.backfill.reservations else None
        #: Whether there can be `objections` to a match.
        self.is_restricted = bool(self.limits or self.reservations)

    @property
    def has_slots(self) -> bool:
        pool_slots = self.inputs.pool_slots
        return self._withdrawn < len(pool_slots.within_reach) or self._withdrawn < len(
            pool_slots.on_offer
        )

    def tokens_for(self, pending: PendingRequest, slot: Slot) -> str:
        """Return the concurrency limits that the job would count against on this slot."""
        if pending.tokens is not None:
            return pending.tokens
        limits = self.inputs.evaluator.lookup(attr.CONCURRENCY_LIMITS, pending.request.ad, slot.ad)
        return limits if isinstance(limits, str) else ""

    @cached_property
    def nodes(self) -> Nodes:
        return Nodes(self.inputs.pool_slots, self.matches)

    @cached_property
    def carving_judge(self) -> Matcher:
        """Asks what a job would take of a partitionable slot, under either set of rules."""
        policy = replace(self.policy, rules=STRICT)
        return Matcher(policy, self.inputs.evaluator, self.standings.of_occupant)

    def within_caps(self, submitter: SubmitterState, terms: MatchCost) -> bool:
        """Whether the rules let a match through, as far as ceilings and quotas go."""
        if not self.policy.rules.hard_caps:
            return True
        reason = next(self.caps.on_weight(submitter, terms), None)
        if reason and reason.kind is Obstacle.GROUP_QUOTA:
            self.record.at_quota.add(submitter.group)
        return reason is None

    def objections(self, stake: Charge, grants: Sequence[Grant]) -> Iterator[Reason]:
        """Yield the limits that a match would pass, and the reservations that it would spoil."""
        for reason in self.limits.on(stake) if self.limits else ():
            if reason.kind is Obstacle.GROUP_QUOTA:
                self.record.at_quota.add(stake.submitter.group)
            yield reason
        if self.reservations:
            yield from self.reservations.objections(stake, grants)

    def grant(
        self,
        submitter: SubmitterState,
        pending: PendingRequest,
        negotiating: Group,
        by_row: Sequence[tuple[int, Grant]],
        tokens: str,
    ) -> None:
        """Give slots of the market to the request's next job, and charge for them at once."""
        grants = tuple([grant for _, grant in by_row])
        groups = submitter.group.name, negotiating.name
        self.matches.append(
            Match(
                pending.take_job(),
                pending.request,
                submitter.origin,
                grants,
                *groups,
                tokens.lower(),
                pending.time_limit,
            )
        )
        if tokens:
            self.tokens.take(tokens)
        if self.limits:
            self.limits.charge(stake_in(grants, submitter, pending, tokens))
        for row, grant in by_row:
            self.usage.add(submitter.name, grant.cost)
            if grant.preemption and grant.slot.claimed and grant.slot.holder:
                self.usage.add(grant.slot.holder, -grant.cost, slots=-1)
            self._restock(row, grant, submitter)

    def _restock(self, row: int, grant: Grant, submitter: SubmitterState) -> None:
        """Put what is left of the slot back on the market, if the pool could deliver it."""
        slot, snapshot = grant.slot, self.inputs.snapshot
        self._matches_by_row[row] += 1
        exhausted = self._matches_by_row[row] == snapshot.deliverable.get(slot.name)
        if grant.portion is None or exhausted:
            self._withdrawn += 1
            self.remainders.pop(row, None)
            self.market.replace(row, None)
            return
        portion = grant.portion
        key = ("remainder", slot, *portion.amounts.items(), *portion.devices.items())
        left = self.inputs.memo.recall(key, remainder, slot, portion)
        if slot.name in snapshot.single_submitter_slots:
            left = replace(left, only_schedd=submitter.origin.schedd, only_submitter=submitter.name)
        self.remainders[row] = left
        self.market.replace(row, left)


def _least_cost(inputs: CycleInputs) -> float:
    """HTCondor takes the lightest slot, even where the slots are carved."""
    if not (inputs.policy.rules.carve_slots and inputs.policy.use_slot_weights):
        return inputs.pool_slots.least_weight
    backlogs = [submitter.backlog() for submitter in inputs.submitters if submitter.requests]
    return min([each.weight for backlog in backlogs for each in backlog], default=inf)
