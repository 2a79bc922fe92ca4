"""Why none of the slots that a cycle has left suits a job, going by those of the empty pool."""

from collections.abc import Callable, Collection
from functools import cached_property

from negotiator.matchmaker.explain.clauses import (
    MAY_CHANGE,
    failing_clauses,
    lack_of_room,
    lasting_only_if,
)
from negotiator.matchmaker.explain.faults import SlotFaults
from negotiator.matchmaker.index.slot_index import SlotIndex, by_name
from negotiator.matchmaker.inputs import CycleInputs
from negotiator.matchmaker.matching.offers import MatchCost, MatchRequest
from negotiator.matchmaker.outcome import Obstacle, Reason
from negotiator.matchmaker.placement.empty_pool import EmptyPool
from negotiator.matchmaker.state import CycleState
from negotiator.model import attributes as attr
from negotiator.model.text import some_of

_MOST_NAMED = 3


class LackOfSlots:
    """Tells whether a job's slots are taken, withheld or draining, or whether it has none."""

    def __init__(
        self, inputs: CycleInputs, state: CycleState, empty: EmptyPool, *, backfills: bool
    ) -> None:
        self._inputs, self._state, self._empty, self._backfills = inputs, state, empty, backfills
        self._last: tuple[MatchRequest, Collection[MatchCost]] | None = None

    def costs_when_empty(self, request: MatchRequest) -> Collection[MatchCost]:
        """Return what the job could cost in the empty pool. The last job's answer is reused."""
        if self._last is None or self._last[0] is not request:
            self._last = request, self._empty.index.search(request).costs()
        return self._last[1]

    def reasons(
        self, request: MatchRequest, never: Callable[[], bool], *, detail: bool
    ) -> list[Reason]:
        """Return why no slot that is left suits the job: clause by clause, with `detail`."""
        empty = self._empty
        if not empty.nodes.slots:
            return [Reason(Obstacle.POOL_FULL, "the pool has no slots")]
        if self.costs_when_empty(request):
            if self._has_withheld and (not_offered := self._not_on_offer(request)):
                return [not_offered]
            if not detail:
                return [Reason(Obstacle.POOL_FULL, "every slot that could run it is taken")]
            offers = empty.index.search(request).best_first(lambda _: True)
            nodes = [offer.position for offer in offers]
            return [lack_of_room(request.ad, nodes, empty.nodes, self._backfills)]
        if (hosts := self._draining_hosts(request)) and not never():
            message = (
                f"it would suit {some_of(hosts, _MOST_NAMED)}, but a drain there keeps jobs out"
            )
            return [Reason(Obstacle.DRAIN, message)]
        if detail and (clauses := failing_clauses(request.ad, self._faults, empty.nodes)):
            return lasting_only_if(never(), clauses)
        if self._willing_slots.search(request).costs():
            kind = Obstacle.SLOT_REQUIREMENTS
            message = "the slots that would suit it refuse it, by their own Requirements"
        else:
            kind = Obstacle.JOB_REQUIREMENTS
            message = "no slot meets its Requirements and requests, even in an empty pool"
        return [Reason(kind, message + ("" if never() else MAY_CHANGE), lasting=never())]

    @cached_property
    def none_left(self) -> Reason:
        """The reason that needs no look at the empty pool."""
        state, slots = self._state, self._inputs.slots.sound
        given = {grant.slot.name for match in state.matches for grant in match.grants}
        left = {slot.name: slot for slot in slots if not (slot.claimed or slot.name in given)}
        left |= {slot.name: slot for slot in state.remainders.values()}
        taken = len(slots) - sum(slot.ad.number(attr.CPUS, 1) > 0 for slot in left.values())
        message = f"no slot is left that suits it: {taken:,} of {len(slots):,} slots are taken"
        return Reason(Obstacle.POOL_FULL, message, used=taken, allowed=len(slots))

    def _draining_hosts(self, request: MatchRequest) -> list[str]:
        """Return the machines that suit the job, and that their startds are draining."""
        if not self._draining:
            return []
        suitable = self._draining.intersection(self._willing_slots.search(request).positions())
        return sorted({self._empty.nodes.slots[n].host for n in suitable})

    def _not_on_offer(self, request: MatchRequest) -> Reason | None:
        """Return a reason if the pool can deliver no match for any node that suits the job."""
        suitable = self._empty.index.search(request).positions()
        most, slots = self._inputs.snapshot.deliverable, self._empty.nodes.slots
        if any(most.get(slots[n].name) != 0 for n in suitable):
            return None
        message = "every slot that could run it is offline, or can take no match just now"
        causes = {slots[n].ad.string(attr.UNAVAILABLE) for n in suitable}
        return Reason(Obstacle.POOL_FULL, message if None in causes else "; ".join(sorted(causes)))

    @cached_property
    def _draining(self) -> set[int]:
        """The positions of the nodes that their startds are draining."""
        slots = self._empty.nodes.slots
        return {n for n, slot in enumerate(slots) if slot.ad.string(attr.STATE) == "Drained"}

    @cached_property
    def _faults(self) -> SlotFaults:
        return SlotFaults(self._empty.nodes.drained, self._empty.matcher)

    @cached_property
    def _has_withheld(self) -> bool:
        return 0 in self._inputs.snapshot.deliverable.values()

    @cached_property
    def _willing_slots(self) -> SlotIndex:
        """The empty pool, with slots that have no conditions of their own."""
        slots = [slot.without_requirements() for slot in self._empty.nodes.drained]
        return SlotIndex(by_name(slots), self._empty.matcher)
