"""Whether a job can never start, so that waiting will not help.

That is said only if the cycle's own checks refuse the job in the most welcoming pool that waiting
could bring: no job runs, nothing counts against any cap, and every condition that may change by
itself (`steady.py`) holds. In doubt, it is not said.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property

from negotiator.expr import ClassAd
from negotiator.matchmaker.cache import CycleCache
from negotiator.matchmaker.caps import Cap
from negotiator.matchmaker.charges import Charge, charge_for, least_charge
from negotiator.matchmaker.explain.steady import (
    SteadyClauses,
)
from negotiator.matchmaker.index.slot_index import SlotIndex, by_name
from negotiator.matchmaker.inputs import CycleInputs
from negotiator.matchmaker.matching import preemption
from negotiator.matchmaker.matching.offers import MatchCost, MatchRequest
from negotiator.matchmaker.outcome import Obstacle
from negotiator.matchmaker.placement.layouts import LayoutProblem, build_problem, part_ad
from negotiator.matchmaker.placement.nodes import Nodes
from negotiator.matchmaker.services import Services
from negotiator.matchmaker.slots import measure_slots
from negotiator.matchmaker.submitters import PendingRequest, SubmitterState
from negotiator.model.drained import as_drained, parent_name
from negotiator.model.figures import TOLERANCE
from negotiator.model.layouts import Layout, Part
from negotiator.model.slots import Slot
from negotiator.model.snapshot import Snapshot
from negotiator.policy.policy import Evaluated


class Never:
    """Decides which reasons are lasting. It does no work until one looks so."""

    def __init__(self, inputs: CycleInputs, services: Services) -> None:
        self._inputs, self._services = inputs, services
        self._policy, self._caps = inputs.policy, services.caps

    def starts(
        self, submitter: SubmitterState, pending: PendingRequest, request: MatchRequest
    ) -> bool:
        """Return whether a job that takes one slot never starts."""
        if (job := self._steady.relaxed_job(request.ad)) is None:
            return False
        caps, least = self._caps, least_charge(submitter, pending, pending.concurrency_limits or "")
        if self._any_lasts(caps.on_concurrency(least.concurrency_limits), job):
            return True
        asks_too_much = self._any_lasts(caps.on_resources(least), job)

        def admit(cost: MatchCost) -> bool:
            return not self._any_lasts(caps.on_weight(submitter, cost), job)

        for index in (self._empty_slots, self._dynamic_slots):
            for offer in index.search(request.with_ad(job)).best_first(admit):
                if asks_too_much and offer.slot.partitionable:  # A static slot may have less.
                    continue
                limits = pending.concurrency_limits_on(offer.slot, self._inputs.evaluator)
                if not self.admits(charge_for([offer.as_grant()], submitter, pending, limits)):
                    return False
        return True

    def admits(self, charge: Charge) -> bool:
        """Return whether some cap never admits a match of this charge."""
        return self._any_lasts(self._caps.on(charge), charge.pending.request.ad)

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

    def _any_lasts(self, caps: Iterable[Cap], job: ClassAd) -> bool:
        return any(cap.is_too_small and not self._has_way_round(cap, job) for cap in caps)

    def _has_way_round(self, cap: Cap, job: ClassAd) -> bool:
        """Return whether a job might yet start under a cap that is too small for it."""
        if cap.kind is Obstacle.CONCURRENCY_LIMIT:
            return False
        if cap.used >= cap.wanted and preemption.is_possible(self._policy, self._ranking_slots):
            return True  # It may take the place of a job that counts against the same cap.
        if cap.kind is not Obstacle.GROUP_QUOTA:
            return False
        evaluator = self._inputs.evaluator
        return cap.counter is None and (
            self._pool_may_grow
            or any(
                preemption.might_win_by_rank(slot, job, evaluator) for slot in self._ranking_slots
            )
        )

    @cached_property
    def _steady(self) -> SteadyClauses:
        return SteadyClauses(self._nodes.drained)

    @cached_property
    def _empty_slots(self) -> SlotIndex:
        """The drained nodes with their steady clauses, for the cycle's own matcher."""
        empty, matcher, slots = (
            self._services.empty_pool,
            self._services.matcher,
            self._steady.relaxed_slots(),
        )
        if slots is empty.nodes.drained and matcher.partitioning is empty.matcher.partitioning:
            return empty.index
        return SlotIndex(by_name(slots), matcher)

    @cached_property
    def _dynamic_slots(self) -> SlotIndex:
        """The dynamic slots that a job might preempt, and so have although they are no node."""
        slots = as_drained(list(filter(parent_name, self._inputs.slots.preemptable)))
        return SlotIndex(by_name(SteadyClauses(slots).relaxed_slots()), self._services.matcher)

    @cached_property
    def _nodes(self) -> Nodes:
        """The cycle's nodes, with those that NEGOTIATOR_SLOT_CONSTRAINT may hide only for now."""
        constraint = self._policy.slot_constraint
        if constraint is None or self._of_all_slots.holds_in_slots(constraint):
            return self._services.nodes
        cache, policy = self._no_cache(), replace(self._policy, slot_constraint=None)
        return Nodes(measure_slots(self._inputs.snapshot, policy, cache), (), cache)

    @cached_property
    def _pool_may_grow(self) -> bool:
        """Whether the size that quotas divide may rise as jobs end, or as time passes."""
        expressions = self._policy.expressions(Evaluated.IN_SLOT)
        if not all(map(self._of_all_slots.holds_in_slots, expressions)):
            return True
        empty = Snapshot(self._nodes.drained, (), ())
        size = measure_slots(empty, self._policy, self._no_cache()).size_for_quotas
        return size > self._inputs.slots.size_for_quotas + TOLERANCE

    @cached_property
    def _of_all_slots(self) -> SteadyClauses:
        return SteadyClauses(self._inputs.snapshot.slots)

    def _no_cache(self) -> CycleCache:
        return CycleCache({}, self._inputs.evaluator)

    @cached_property
    def _ranking_slots(self) -> list[Slot]:
        """The slots whose `Rank` could make a job preempt."""
        may_preempt = self._policy.consider_preemption
        return [slot for slot in self._nodes.drained if may_preempt and preemption.ranks_jobs(slot)]

    @cached_property
    def _heaviest(self) -> float:
        weigh = self._services.matcher.weights.weigh
        return max((weigh(slot.ad) for slot in self._nodes.drained), default=0.0)
