"""The idle jobs that could run if other jobs made room. Only they are owed anything.

A job could not run if no slot would have it even in an empty pool, if a ceiling or a limit is
against it, or if a quota is too small for it. Nor can more of a kind run than their slots hold.
A job whose expressions are too costly to look into for free is not counted.
"""

from collections.abc import Callable, Container, Hashable
from dataclasses import replace
from itertools import islice
from math import ceil, inf
from typing import NamedTuple, TypeVar

from negotiator.matchmaker.backfill.occupancy import Occupancy
from negotiator.matchmaker.caps import Caps
from negotiator.matchmaker.charges import least_charge, requested
from negotiator.matchmaker.index.slot_index import SlotIndex
from negotiator.matchmaker.inputs import CycleInputs
from negotiator.matchmaker.matching.negotiator_attributes import NegotiatorAttributes
from negotiator.matchmaker.matching.offers import MatchCost, MatchRequest
from negotiator.matchmaker.outcome import Obstacle
from negotiator.matchmaker.placement.empty_pool import EmptyPool
from negotiator.matchmaker.placement.layouts import LayoutProblem, limits_for, with_unused
from negotiator.matchmaker.placement.solver.problem import CORES, Amounts, Placed
from negotiator.matchmaker.submitters import PendingRequest, SubmitterState
from negotiator.model import attributes as attr
from negotiator.model.amounts import amount_in
from negotiator.model.figures import TOLERANCE

_T = TypeVar("_T")

#: A job is wider than another if it is more than so many times its size.
WIDER = 1.25
#: So many kinds of a submitter's jobs are looked into. If they could all run, so can the rest,
#: and if so many could not, nor can the rest.
_MOST_KINDS = 10
#: While so many slots would take a job at once, nobody counts how many its slots hold in all.
_MANY_SLOTS = 4


class Runnable(NamedTuple):
    """Some jobs of one request that could run."""

    submitter: SubmitterState
    pending: PendingRequest
    jobs: int
    #: What each is expected to add to its submitter's usage.
    weight: float
    #: What each asks for, on all its hosts together. Disk is seldom what a job waits for.
    amounts: Amounts
    #: The largest fraction of the pool that it asks for, of any resource.
    size: float
    #: False if it is taken on trust, because no share reaches so far down the queue.
    is_sure: bool


class Demand:
    """Finds the jobs that could run, and where."""

    def __init__(
        self,
        inputs: CycleInputs,
        slots_left: SlotIndex,
        attributes: NegotiatorAttributes,
        caps: Caps,
        empty_pool: EmptyPool,
        occupancy: Occupancy,
    ) -> None:
        self._inputs, self._attributes, self._caps = inputs, attributes, caps
        self._slots_left, self._empty_pool, self._occupancy = slots_left, empty_pool, occupancy
        self._problems: dict[PendingRequest, LayoutProblem | None] = {}
        self._known: dict[PendingRequest, float] = {}
        self._totals: dict[str, float] = {}

    def of(self, submitter: SubmitterState, enough: float) -> list[Runnable]:
        """Return a submitter's jobs that could run, in order, up to the weight of the pool.

        Once `enough` weight has been found, the rest is taken on trust.
        """
        found: list[Runnable] = []
        kinds: dict[Hashable, float] = {}
        wanted, allowed, is_sure = 0.0, self._ceiling_left(submitter), True
        for pending in submitter.backlog():
            kind, (amounts, size) = pending.request.autocluster, self._shape(pending)
            if kind not in kinds:
                if len(kinds) - len(found) >= _MOST_KINDS:
                    break
                is_sure = wanted < enough
                if is_sure and pending not in self._known and len(found) < _MOST_KINDS:
                    self._known[pending] = self._most(submitter, pending, amounts)
                kinds[kind] = self._known.get(pending, inf)
            most = min(pending.left, kinds[kind])
            weight = pending.weight if self._inputs.policy.use_slot_weights else 1.0
            if _is_sized_by_slot(pending) and (problem := self._problems.get(pending)):
                amounts = {**amounts, CORES: problem.layout.cores}
                size = max(size, amounts[CORES] / self.total(CORES))
                weight *= amounts[CORES] if self._inputs.policy.use_slot_weights else 1
            if weight > 0:
                most = min(most, (allowed - wanted) / weight + TOLERANCE)
            if (jobs := int(most)) > 0:
                found.append(Runnable(submitter, pending, jobs, weight, amounts, size, is_sure))
                kinds[kind] -= jobs
                if (wanted := wanted + jobs * weight) >= self._inputs.slots.size_for_quotas:
                    break
        return found

    def narrowest(self, submitter: SubmitterState) -> float:
        """Return the least `size` of a submitter's idle jobs, but for those known not to run."""
        kinds = {pending.request.autocluster: pending for pending in submitter.backlog()}
        for pending in submitter.backlog():
            if self._known.get(pending, inf) < 1:
                kinds.pop(pending.request.autocluster, None)
        return min([self._shape(pending)[1] for pending in kinds.values()], default=inf)

    def has_slots(
        self,
        submitter: SubmitterState,
        pending: PendingRequest,
        count: float,
        excluded: Container[str] | None = None,
    ) -> bool:
        """Return whether so many slots would take a job of one part now.

        With `excluded`, they must be free, and have none of those names.
        """

        def enough(request: MatchRequest) -> bool:
            found = self._slots_left.search(request)
            offers = found.best_first(lambda cost: excluded is None or not cost.preemption)
            others = (offer for offer in offers if offer.slot.name not in (excluded or ()))
            return any(islice(others, ceil(count) - 1, None))

        return not pending.layouts and bool(self._for_free(submitter, pending, enough))

    def problem(self, submitter: SubmitterState, pending: PendingRequest) -> LayoutProblem | None:
        """Return the job with the nodes that suit it, or None if the empty pool has no room."""
        empty = self._empty_pool

        def find(request: MatchRequest) -> LayoutProblem | None:
            if not pending.layouts:
                problem = empty.ordinary_problem(request)
                return (
                    _on_like_nodes(problem) if problem and _is_sized_by_slot(pending) else problem
                )
            request = request.with_ad(with_unused(request.ad, self._inputs.policy, None))
            problems = (empty.problem(layout, request) for layout in pending.layouts)
            whole = empty.nodes.whole
            return next((p for p in problems if isinstance(p.place(whole), Placed)), None)

        if pending not in self._problems:
            self._problems[pending] = self._for_free(submitter, pending, find)
        return self._problems[pending]

    def _for_free(
        self, submitter: SubmitterState, pending: PendingRequest, work: Callable[[MatchRequest], _T]
    ) -> _T | None:
        request = self._attributes.request(submitter, pending, submitter.group)
        return self._inputs.evaluator.try_for(submitter.origin, pending.request, work, request)

    def _ceiling_left(self, submitter: SubmitterState) -> float:
        caps = self._caps.on_weight(submitter, MatchCost(0.0))
        return min((c.allowed - c.used for c in caps if c.kind is Obstacle.CEILING), default=inf)

    def _most(self, submitter: SubmitterState, pending: PendingRequest, amounts: Amounts) -> float:
        """Return how many more jobs like a request's could run."""
        limits, most = pending.concurrency_limits or "", inf
        limits = limits_for(pending.layouts[0], limits) if pending.layouts else limits
        for cap in self._caps.on(least_charge(submitter, pending, limits)):
            if cap.wanted > 0:
                # Other submitters' jobs will make room under a quota that they share.
                left = cap.allowed - (0 if cap.kind is Obstacle.GROUP_QUOTA else cap.used)
                most = min(most, (left + TOLERANCE) / cap.wanted)
        if most < 1:
            return 0
        kind = pending.request.autocluster
        wanted = sum(each.left for each in submitter.requests if each.request.autocluster == kind)
        is_plain = not _is_sized_by_slot(pending)
        if is_plain and self.has_slots(submitter, pending, min(most, wanted, _MANY_SLOTS)):
            return most
        if (problem := self.problem(submitter, pending)) is None:
            return 0
        if pending.layouts or not is_plain:
            return most
        enough = min(most, wanted) + submitter.running.count
        if pending.weight > 0 and self._inputs.policy.use_slot_weights:
            enough = min(enough, self._inputs.slots.size_for_quotas / pending.weight)
        places = self._places(problem, amounts, enough)
        if places < inf:
            own = self._occupancy.jobs_of(submitter.name, problem.chunks[0].nodes)
            places -= sum([min(1, _times(job.amounts, amounts)) for job in own])
        return min(most, max(places, 1 if places > 0 else 0))

    def _places(self, problem: LayoutProblem, amounts: Amounts, enough: float) -> float:
        """Return how many jobs of one part the empty pool holds; infinity if that is `enough`."""
        (chunk,), nodes, places = problem.chunks, problem.nodes, 0.0
        if len(chunk.nodes) >= enough:
            return inf
        for node in chunk.nodes:
            is_carved = nodes.slots[node].partitionable
            places += max(1, _times(nodes.whole[node].room, amounts) // 1) if is_carved else 1
            if places >= enough:
                return inf
        return places

    def _shape(self, pending: PendingRequest) -> tuple[Amounts, float]:
        """Return a job's `amounts` and `size`."""

        def work_out() -> tuple[Amounts, object]:
            layouts = pending.layouts
            asked = layouts[0].least() if layouts else requested(pending.request.ad)
            amounts = {CORES: 1, **{name.lower(): n for name, n in asked.items() if n > 0}}
            amounts.pop(attr.DISK, None)
            return amounts, pending.request.ad  # The answer holds the ad, and so its id.

        amounts, _ = self._inputs.cache.recall("amounts", id(pending.request.ad), work_out)
        return amounts, max([amount / self.total(name) for name, amount in amounts.items()])

    def total(self, resource: str) -> float:
        """Return how much of a resource the pool has, or infinity for none."""
        if resource not in self._totals:
            slots, cache = self._inputs.slots.sound, self._inputs.cache
            each = cache.each(f"{resource} of slots", slots, lambda s: [amount_in(s.ad, resource)])
            self._totals[resource] = sum([amount for (amount,) in each]) or inf
        return self._totals[resource]


def _is_sized_by_slot(pending: PendingRequest) -> bool:
    """Return whether a job of one part leaves it to the slot how many cores it takes."""
    job, name = pending.request.ad, attr.REQUEST[attr.CPUS]
    return not pending.layouts and name in job.attributes and job.number(name) is None


def _on_like_nodes(problem: LayoutProblem) -> LayoutProblem:
    """Return a problem with only the nodes that have as many cores as the one that sized it."""
    (chunk,), whole = problem.chunks, problem.nodes.whole
    cores = whole[min(chunk.nodes)].room[CORES]
    like = [node for node in chunk.nodes if whole[node].room[CORES] == cores]
    return problem._replace(chunks=[replace(chunk, nodes=like)])


def _times(room: Amounts, amounts: Amounts) -> float:
    """Return how many jobs of these amounts some room is worth, by the scarcest resource."""
    return min([room.get(name, 0) / amount for name, amount in amounts.items()])
