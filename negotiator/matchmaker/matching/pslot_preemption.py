"""Making room on a partitionable slot by preempting some of its dynamic slots.

The job takes its part of the slot's free room and its victims' together. `preemption.py` says who
may be a victim. Of the sets of victims that would do, the lightest is chosen, then the smallest,
and then the one that ranks best.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from heapq import heappop, heappush, heapreplace, nsmallest
from itertools import islice
from typing import NamedTuple

from negotiator.matchmaker.index.slot_index import SlotIndex, by_name
from negotiator.matchmaker.inputs import CycleInputs
from negotiator.matchmaker.matching import partitionable, preemption
from negotiator.matchmaker.matching.checks import MatchChecks
from negotiator.matchmaker.matching.offers import MatchCost, MatchRequest, Offer
from negotiator.matchmaker.outcome import Eviction, Preemption
from negotiator.matchmaker.placement.nodes import resources_of
from negotiator.matchmaker.placement.solver.problem import Amounts, lacking
from negotiator.matchmaker.state import CycleState
from negotiator.matchmaker.submitters import PendingRequest, SubmitterState
from negotiator.model import attributes as attr
from negotiator.model.drained import parent_name, rejoined
from negotiator.model.slots import Slot

#: So many possible victims are looked at in one go, the best first.
_BATCH = 2000
#: On one slot, so many partial sets of victims are kept. With few sizes, the choice is exact.
_MOST_SETS = 64


class Victim(NamedTuple):
    """A dynamic slot that a job may preempt."""

    slot: Slot
    eviction: Eviction
    #: The weight of all that its job holds, which is lost with it.
    lost: float
    #: Its place among the victims, by the ranks of the policy and the job.
    order: int


class PslotPreemption:
    """Finds the dynamic slots that jobs may preempt. It does no work until one might."""

    def __init__(self, inputs: CycleInputs, state: CycleState, checks: MatchChecks) -> None:
        self._inputs, self._state, self._checks = inputs, state, checks
        self._matcher = state.slots_left.matcher
        self._last: tuple[Hashable, VictimSearch] | None = None

    def __bool__(self) -> bool:
        return bool(self._slots)

    def search(
        self,
        submitter: SubmitterState,
        pending: PendingRequest,
        request: MatchRequest,
        turn: object,
    ) -> "VictimSearch":
        """Return the search for a request's victims. One serves an autocluster for a `turn`."""
        key = turn, pending.request.autocluster, request.rank_only
        if self._last is None or self._last[0] != key:
            victims = self.victims(submitter, pending, request)
            job = submitter, self._weight(pending), request
            self._last = key, VictimSearch(self._state, self._checks, *job, victims)
        return self._last[1]

    def victims(
        self, submitter: SubmitterState, pending: PendingRequest, request: MatchRequest
    ) -> Iterator[Victim]:
        """Yield the dynamic slots that the job may preempt, each taken alone, the best first."""
        weight, allows = self._weight(pending), self._checks.fairness.allows

        def is_fair(cost: MatchCost) -> bool:
            return allows(submitter, cost._replace(weight=weight, evictions=cost.all_evictions))

        by_priority = (MatchCost(0.0, Preemption.PRIORITY, each) for each in self._occupants)
        if self._any_ranks or (not request.rank_only and any(map(is_fair, by_priority))):
            offers = self._index.search(_unconditional(request)).best_first(is_fair)
            for order, (_, _, slot, cost, *_) in enumerate(offers):
                if now := self._state.slots_left.get(slot.name):
                    lost = self._weights_of_wide_claims.get(slot.name, cost.weight)
                    yield Victim(now, cost.all_evictions[0], lost, order)

    def is_on_a_partitionable_slot(self, slot: Slot) -> bool:
        """Return whether a claimed slot's resources could go back to the one it was carved from."""
        return bool(self._slots) and self._state.offered(parent_name(slot) or "") is not None

    def objection(
        self, submitter: SubmitterState, pending: PendingRequest, request: MatchRequest
    ) -> str:
        """Return why a job that stayed idle has preempted no dynamic slot."""
        if not (costs := self._index.search(_unconditional(request)).costs()):
            return "neither PREEMPTION_REQUIREMENTS nor a slot's Rank lets it preempt a job"
        weight, objection = self._weight(pending), self._checks.fairness.objection
        found = [
            objection(submitter, cost._replace(weight=weight, evictions=cost.all_evictions))
            for cost in sorted(costs, key=lambda cost: (cost.occupant or "", cost.weight))
        ]
        if all(found):
            return f"it may not preempt, as {found[0]}"
        return "it could make room only by preempting more than is fair, or than its share pays for"

    def _weight(self, pending: PendingRequest) -> float:
        return pending.weight if self._inputs.policy.use_slot_weights else 1.0

    @cached_property
    def _slots(self) -> Sequence[Slot]:
        inputs = self._inputs
        return preemption.dynamic_victims(inputs.policy, inputs.slots.preemptable)

    @cached_property
    def _occupants(self) -> set[str | None]:
        return {slot.occupant for slot in self._slots}

    @cached_property
    def _any_ranks(self) -> bool:
        return any(map(preemption.may_be_outranked, self._slots))

    @cached_property
    def _index(self) -> SlotIndex:
        """The dynamic slots. Only the `Requirements` of the slot that the job gets count."""
        slots = self._inputs.cache.each("victims", self._slots, Slot.without_requirements)
        return SlotIndex(by_name(slots), self._matcher)

    @cached_property
    def _weights_of_wide_claims(self) -> Mapping[str, float]:
        """By the name of each slot of a claim on several, the weight of them all."""
        weigh, found = self._matcher.weights.weigh, dict[str, float]()
        for claim in self._inputs.claims:
            if len(claim.slots) > 1:
                total = sum([weigh(slot.ad) for slot in claim.slots])
                found |= {slot.name: total for slot in claim.slots}
        return found


class VictimSearch:
    """Gives one job after another of an autocluster the slot where it evicts least."""

    def __init__(
        self,
        state: CycleState,
        checks: MatchChecks,
        submitter: SubmitterState,
        weight: float,
        request: MatchRequest,
        victims: Iterator[Victim],
    ) -> None:
        self._state, self._checks, self._matcher = state, checks, state.slots_left.matcher
        self._submitter, self._weight, self._request = submitter, weight, request
        self._unseen = victims
        #: By the name of their partitionable slot.
        self._victims: dict[str, list[Victim]] = defaultdict(list)
        self._heap: list[tuple[tuple[float, ...], str]] = []

    def best(self) -> Offer | None:
        """Return the offer that evicts least, as things stand."""
        while self._heap or self._look_further():
            key, name = self._heap[0]
            if not (victims := self._choose(name)):
                heappop(self._heap)
            elif _key(victims) != key:
                heapreplace(self._heap, (_key(victims), name))
            elif offer := self.offer(name, victims):
                return offer
            else:
                heappop(self._heap)
        return None

    def pass_over(self) -> None:
        """Leave out the slot of the last offer from now on."""
        heappop(self._heap)

    def offer(self, name: str, victims: Sequence[Victim]) -> Offer | None:
        """Return the offer of a partitionable slot without these jobs, if it would take the job."""
        match, request = self._matcher.match, self._request
        if (offered := self._state.offered(name)) is None:
            return None
        if not preemption.is_stable(self._matcher.policy):
            job = _unconditional(request)
            if not all(match(0, each.slot.without_requirements(), job) for each in victims):
                return None
        position, slot = offered
        slot = rejoined(slot, [each.slot for each in victims])
        if (offer := match(position, slot, replace(request, rank_only=False))) is None:
            return None
        cost = preemption.cost_of(offer.cost.weight, [each.eviction for each in victims])
        return offer._replace(cost=cost, victims=tuple([each.slot for each in victims]))

    def lightest(self, lacks: Amounts, victims: Sequence[Victim]) -> tuple[Victim, ...]:
        """Return the victims whose loss is least, of those that free what is lacking fairly."""
        allows, names = self._checks.fairness.allows, list(lacks)
        sets: dict[tuple[float, ...], tuple[Victim, ...]] = {tuple(lacks.values()): ()}
        for victim in victims:
            frees = self._freed_by(victim, names)
            for left, chosen in list(sets.items()):
                after = tuple([max(0, a - b) for a, b in zip(left, frees, strict=True)])
                more = (*chosen, victim)
                if after not in sets or _key(more) < _key(sets[after]):
                    cost = preemption.cost_of(self._weight, [each.eviction for each in more])
                    if allows(self._submitter, cost):
                        sets[after] = more
            if len(sets) > _MOST_SETS:
                sets = dict(nsmallest(_MOST_SETS, sets.items(), lambda s: _part(s[0], lacks)))
        return sets.get((0,) * len(names), ())

    def _look_further(self) -> bool:
        """Take in more victims, until some slot could make room, and return whether one could."""
        while not self._heap and (batch := list(islice(self._unseen, _BATCH))):
            names = [parent_name(each.slot) or "" for each in batch]
            for name, victim in zip(names, batch, strict=True):
                self._victims[name].append(victim)
            for name in dict.fromkeys(names):
                if victims := self._choose(name):
                    heappush(self._heap, (_key(victims), name))
        return bool(self._heap)

    def _choose(self, name: str) -> tuple[Victim, ...]:
        """Return the victims that a partitionable slot would lose; none if that would not help."""
        if (offered := self._state.offered(name)) is None:
            return ()
        slot, job, evaluator = offered[1], self._request.ad, self._matcher.evaluator
        needs = {
            resource.lower(): partitionable.amount_of(resource, slot, job, evaluator) or 0
            for resource in slot.resources
        }
        free = partitionable.usable(job, evaluator, slot, resources_of(slot).room)
        lacks = lacking(needs, free) | self._over_caps()
        left = self._state.slots_left
        return self.lightest(lacks, [v for v in self._victims[name] if left.get(v.slot.name)])

    def _over_caps(self) -> dict[str, float]:
        """Return by how much the job would exceed each cap on weight, if it freed nothing."""
        cost = MatchCost(self._weight, Preemption.PRIORITY)
        caps = self._checks.caps.hard_on_weight(self._submitter, cost)
        return {str(c.key): c.used + c.wanted - c.allowed for c in caps if c.is_exceeded()}

    def _freed_by(self, victim: Victim, names: Sequence[str]) -> list[float]:
        """Return what a victim gives back of each of these resources and caps."""
        job, slot, weight = self._request.ad, victim.slot, victim.eviction.weight
        room = partitionable.usable(job, self._matcher.evaluator, slot, resources_of(slot).room)
        if all(name in room for name in names):
            return [room[name] for name in names]
        cost = preemption.cost_of(weight, [victim.eviction])
        unrelieved = {str(c.key) for c in self._checks.caps.hard_on_weight(self._submitter, cost)}
        room = {**dict.fromkeys(self._over_caps().keys() - unrelieved, weight), **room}
        return [room.get(name, 0) for name in names]


def _key(victims: Sequence[Victim]) -> tuple[float, ...]:
    """Return what orders sets of victims. As among slots, one that is won by rank is better."""
    by_priority = any(each.eviction.reason is Preemption.PRIORITY for each in victims)
    lost, order = sum([each.lost for each in victims]), sum([each.order for each in victims])
    return by_priority, lost, len(victims), order


def _part(left: Sequence[float], of: Amounts) -> float:
    return sum([amount / whole for amount, whole in zip(left, of.values(), strict=True)])


def _unconditional(request: MatchRequest) -> MatchRequest:
    return request.with_ad(request.ad.overlay({attr.spelling(attr.REQUIREMENTS): True}))
