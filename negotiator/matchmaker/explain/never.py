"""Whether a job can never start, so that waiting will not help.

That is said only if the cycle's own checks refuse the job in the most welcoming pool that waiting
could bring: no job runs, nothing counts against any cap, and every condition that may change by
itself (`steady.py`) holds. In doubt, it is not said.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from negotiator.accountant.concurrency import parse_limits
from negotiator.accountant.limits import JOBS
from negotiator.groups.quotas import assign_quotas
from negotiator.matchmaker.cache import CycleCache
from negotiator.matchmaker.caps import Cap, Caps
from negotiator.matchmaker.charges import Charge, charge_for, least_charge
from negotiator.matchmaker.explain.steady import SteadyClauses, refuses_for_now
from negotiator.matchmaker.index.slot_index import SlotIndex, by_name
from negotiator.matchmaker.inputs import CycleInputs
from negotiator.matchmaker.matching import preemption
from negotiator.matchmaker.matching.matcher import Matcher
from negotiator.matchmaker.matching.offers import MatchCost, MatchRequest
from negotiator.matchmaker.outcome import Obstacle
from negotiator.matchmaker.placement.empty_pool import EmptyPool
from negotiator.matchmaker.placement.layouts import LayoutProblem, build_problem, part_ad
from negotiator.matchmaker.placement.nodes import Nodes
from negotiator.matchmaker.slots import measure_slots
from negotiator.matchmaker.submitters import PendingRequest, SubmitterState
from negotiator.model.amounts import amount_in
from negotiator.model.drained import as_drained, parent_name
from negotiator.model.figures import TOLERANCE
from negotiator.model.layouts import Layout, Part
from negotiator.model.slots import Slot
from negotiator.model.snapshot import Snapshot

_ANY_SIZE = 1e15


class LastingChecks:
    """Decides which reasons are lasting. It does no work until one looks so."""

    def __init__(
        self, inputs: CycleInputs, caps: Caps, matcher: Matcher, empty_pool: EmptyPool
    ) -> None:
        self._inputs, self._policy, self._caps = inputs, inputs.policy, caps
        self._matcher, self._empty_pool = matcher, empty_pool
        self._small_slots: dict[tuple[str, float], SlotIndex] = {}

    def is_never_matched(
        self, submitter: SubmitterState, pending: PendingRequest, request: MatchRequest
    ) -> bool:
        """Return whether a job that takes one slot never starts."""
        if (job := self._steady.relaxed_job(request.ad)) is None:
            return False
        request, caps = request.with_ad(job), self._caps
        least = least_charge(submitter, pending, pending.concurrency_limits or "")
        if any(self._lasting(caps.on_concurrency(least.concurrency_limits), request)):
            return True
        if not self._empty_slots.search(request).costs():
            return True
        indexes = [self._empty_slots, self._dynamic_slots]
        for cap in self._lasting(caps.on_resources(least), request):
            # It asks for too much. Only a static slot can give it less than it asks for.
            assert cap.counter is not None
            if cap.counter.measure in (JOBS, *parse_limits(least.concurrency_limits)):
                return True
            indexes = [self._static_slots_within(cap.counter.measure, cap.allowed)]

        def admit(cost: MatchCost) -> bool:
            return not any(self._lasting(caps.on_weight(submitter, cost), request))

        for index in indexes:
            for offer in index.search(request).best_first(admit):
                limits = pending.concurrency_limits_on(offer.slot, self._inputs.evaluator)
                charge = charge_for([offer.as_grant()], submitter, pending, limits)
                if not self.is_never_admitted(charge, request):
                    return False
        return True

    def is_never_admitted(self, charge: Charge, request: MatchRequest) -> bool:
        """Return whether some cap never admits a match of this charge."""
        return any(self._lasting(self._caps.on(charge), request))

    def problem(self, layout: Layout, request: MatchRequest) -> LayoutProblem:
        """Return a layout with every node that may come to suit each of its parts."""

        def suitable(part: Part) -> Sequence[int]:
            if (unit := self._steady.relaxed_job(part_ad(request.ad, part))) is None:
                return range(len(self._nodes.slots))
            return sorted(self._empty_slots.search(request.with_ad(unit)).positions())

        return build_problem(layout, request.ad, self._nodes, self._inputs.evaluator, suitable)

    def has_small_quota(self, submitter: SubmitterState, pending: PendingRequest) -> bool:
        """Return whether a quota could be too small for the job. It takes no search."""
        most = MatchCost(max(pending.weight, self._heaviest))
        caps = self._caps.on(least_charge(submitter, pending, "")._replace(cost=most))
        return any(cap.kind is Obstacle.GROUP_QUOTA and cap.is_too_small for cap in caps)

    def _lasting(self, caps: Iterable[Cap], request: MatchRequest) -> Iterator[Cap]:
        return (cap for cap in caps if cap.is_too_small and not self._has_way_round(cap, request))

    def _has_way_round(self, cap: Cap, request: MatchRequest) -> bool:
        """Return whether a job might yet start under a cap that is too small for it."""
        if cap.kind is Obstacle.CONCURRENCY_LIMIT:
            return False
        if cap.used >= cap.wanted and preemption.is_possible(self._policy, self._ranking_slots):
            return True  # It may take the place of a job that counts against the same cap.
        if cap.kind is not Obstacle.GROUP_QUOTA or cap.counter:
            return False
        if not cap._replace(allowed=self._largest_quotas[cap.name]).is_too_small:
            return True
        offers = self._ranking_index.search(request).best_first(lambda _: True)
        evaluator = self._inputs.evaluator
        return any(preemption.might_win_by_rank(o.slot, request.ad, evaluator) for o in offers)

    @cached_property
    def _steady(self) -> SteadyClauses:
        return SteadyClauses(self._nodes.drained)

    @cached_property
    def _relaxed(self) -> Sequence[Slot]:
        """The drained nodes, with only their steady clauses."""
        relaxed, now = self._steady.relaxed_slots(), self._nodes.slots
        if not any(map(refuses_for_now, now)):
            return relaxed
        return [
            slot.without_requirements() if refuses_for_now(own) else slot
            for slot, own in zip(relaxed, now, strict=True)
        ]

    @cached_property
    def _empty_slots(self) -> SlotIndex:
        """The relaxed nodes, for the cycle's own matcher."""
        empty, matcher = self._empty_pool, self._matcher
        is_alike = matcher.partitioning is empty.matcher.partitioning
        is_alike &= self._relaxed is empty.nodes.drained
        return empty.index if is_alike else self._index(self._relaxed)

    @cached_property
    def _preemptable(self) -> Sequence[Slot]:
        """The dynamic slots that a job might preempt, and so have although they are no node."""
        slots = as_drained(list(filter(parent_name, self._inputs.slots.preemptable)))
        return SteadyClauses(slots).relaxed_slots()

    @cached_property
    def _dynamic_slots(self) -> SlotIndex:
        return self._index(self._preemptable)

    def _static_slots_within(self, resource: str, most: float) -> SlotIndex:
        if (resource, most) not in self._small_slots:
            static = (s for s in (*self._relaxed, *self._preemptable) if not s.partitionable)
            small = [slot for slot in static if amount_in(slot.ad, resource) <= most + TOLERANCE]
            self._small_slots[resource, most] = self._index(small)
        return self._small_slots[resource, most]

    def _index(self, slots: Sequence[Slot]) -> SlotIndex:
        return SlotIndex(by_name(slots), self._matcher)

    @cached_property
    def _nodes(self) -> Nodes:
        """The cycle's nodes, with those that NEGOTIATOR_SLOT_CONSTRAINT may hide only for now."""
        constraint = self._policy.slot_constraint
        if constraint is None or self._of_all_slots.holds_in_slots(constraint):
            return self._empty_pool.nodes
        cache, policy = self._no_cache(), replace(self._policy, slot_constraint=None)
        return Nodes(measure_slots(self._inputs.snapshot, policy, cache), (), cache)

    @cached_property
    def _largest_quotas(self) -> dict[str, float]:
        """By group, its quota in the largest pool that time, or the end of jobs, could make."""
        policy, holds = self._policy, self._of_all_slots.holds_in_slots
        size = _ANY_SIZE
        if policy.dominant_weights or holds(policy.slot_weight):
            counted = policy.poolsize_constraint
            counted = counted if counted and holds(counted) else None
            policy = replace(policy, slot_constraint=None, poolsize_constraint=counted)
            empty = measure_slots(Snapshot(self._nodes.drained, (), ()), policy, self._no_cache())
            size = max(empty.size_for_quotas, self._inputs.slots.size_for_quotas)
        largest = assign_quotas(self._inputs.tree, size, policy.oversubscribes)
        now = self._inputs.quotas
        return {group.name: max(largest[group].subtree, now[group].subtree) for group in now}

    @cached_property
    def _of_all_slots(self) -> SteadyClauses:
        return SteadyClauses(self._inputs.snapshot.slots)

    def _no_cache(self) -> CycleCache:
        return CycleCache({}, self._inputs.evaluator)

    @cached_property
    def _ranking_slots(self) -> list[Slot]:
        return preemption.ranking_slots(self._policy, self._relaxed)

    @cached_property
    def _ranking_index(self) -> SlotIndex:
        return self._index(self._ranking_slots)

    @cached_property
    def _heaviest(self) -> float:
        weigh = self._matcher.weights.weigh
        return max((weigh(slot.ad) for slot in self._nodes.drained), default=0.0)
