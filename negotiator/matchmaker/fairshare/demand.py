"""The idle jobs that could run if other jobs made room. Only they are owed anything.

A job could not run if no slot would have it even in an empty pool, if a cap is too small for it, or
if a concurrency limit is full. Nor can more of a kind run than their slots or their caps hold.
A job whose expressions are too costly to look into for free is not counted.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate, islice
from math import ceil, inf
from operator import mul
from typing import NamedTuple, TypeVar

from negotiator.expr import ClassAd
from negotiator.matchmaker.backfill.occupancy import Occupancy
from negotiator.matchmaker.caps import Cap, Caps
from negotiator.matchmaker.charges import Charge, least_charge
from negotiator.matchmaker.fairshare.places import KnownPlaces, places_for, times
from negotiator.matchmaker.fairshare.waiting import Rest, Runnable, Waiting
from negotiator.matchmaker.families.ample_room import AmpleRoom
from negotiator.matchmaker.families.membership import Membership
from negotiator.matchmaker.index.slot_index import SlotIndex
from negotiator.matchmaker.inputs import CycleInputs
from negotiator.matchmaker.matching.negotiator_attributes import NegotiatorAttributes
from negotiator.matchmaker.matching.offers import MatchRequest
from negotiator.matchmaker.outcome import Obstacle
from negotiator.matchmaker.placement.empty_pool import EmptyPool, busiest_first, read_by_requests
from negotiator.matchmaker.placement.layouts import LayoutProblem, limits_for, with_unused
from negotiator.matchmaker.placement.nodes import amounts_of, resources_of
from negotiator.matchmaker.placement.solver.problem import CORES, Amounts, Placed, least_of
from negotiator.matchmaker.submitters import PendingRequest, SubmitterState
from negotiator.model import attributes as attr
from negotiator.model.amounts import amount_in
from negotiator.model.figures import TOLERANCE

_T = TypeVar("_T")

#: A job is not wide in a resource of which it asks less than this part of its `size`.
_MINOR = 0.5
#: So many kinds of a submitter's jobs are looked into. If they could all run, so can the rest,
#: and if so many could not, nor can the rest.
_MOST_KINDS = 10
#: While so many slots would take a job at once, nobody counts how many its slots hold in all.
_MANY_SLOTS = 4
#: So many requests on trust are listed one by one, since a job of each may still be due.
LISTED_ON_TRUST = 2
#: So many lists of one queue are kept, since its share reaches now more and now less far.
_MOST_LISTS = 8


class _Listed(NamedTuple):
    """An answer of `Demand.of`, and when it holds in a later cycle with the same queue."""

    waiting: Waiting
    #: The bounds on `enough` within which the same jobs are looked into.
    above: float
    up_to: float
    #: With more running jobs than this, the slots might not hold all the idle ones too.
    most_running: float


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
        membership: Membership,
    ) -> None:
        self._membership, self._ample = membership, AmpleRoom(membership)
        self._inputs, self._attributes, self.caps = inputs, attributes, caps
        self._slots_left, self._empty_pool, self._occupancy = slots_left, empty_pool, occupancy
        self._problems: dict[PendingRequest, LayoutProblem | None] = {}
        self._known: dict[PendingRequest, float] = {}
        #: Where that holds in later cycles too, up to how many running jobs of the submitter.
        self._most_running: dict[PendingRequest, float] = {}
        #: The submitters of which a request is known not to run, or is sized by its slots.
        self._revised: set[SubmitterState] = set()
        self._places = KnownPlaces(inputs, empty_pool.nodes)
        #: Whether some job has had too few slots, or is likely to. The empty pool then goes first.
        self._is_crowded: bool | None = None
        self._shapes: dict[PendingRequest, tuple[Amounts, float, float]] = {}
        self._totals: dict[str, float] = inputs.host_cache.part("totals", dict)
        self._found_caps: dict[PendingRequest, Sequence[Cap]] = {}

    def of(self, submitter: SubmitterState, enough: float) -> Waiting:
        """Return a submitter's jobs that could run, in order, up to the weight of the pool.

        Once `enough` weight has been found, the rest is taken on trust.
        """
        is_capped, running = self.caps.may_bound(submitter), submitter.running.count
        known: list[_Listed] = submitter.known.setdefault("waiting", [])
        for waiting, above, up_to, most_running in () if is_capped else known:
            if above < enough <= up_to and running <= most_running:
                return waiting
        listed = self._list(submitter, enough, is_capped)
        if running <= listed.most_running and not is_capped:
            known[_MOST_LISTS - 1 :] = []
            known.insert(0, listed)
        return listed.waiting

    def _list(self, submitter: SubmitterState, enough: float, is_capped: bool) -> _Listed:
        found: list[Runnable] = []
        kinds: dict[Hashable, float] = {}
        under: dict[Hashable, float] = defaultdict(float)
        wanted, is_sure, on_trust, rest = 0.0, True, 0, None
        above, up_to, most_running = -inf, inf, inf
        for pending in submitter.backlog():
            if (kind := pending.request.autocluster) not in kinds:
                if len(kinds) - len(found) >= _MOST_KINDS:
                    break
                is_sure = wanted < enough
                above, up_to = (wanted, up_to) if is_sure else (above, min(up_to, wanted))
                if is_sure and len(found) < _MOST_KINDS:
                    if pending not in self._known:
                        self._look_into(submitter, pending)
                    most_running = min(most_running, self._most_running.get(pending, -inf))
                kinds[kind] = self._known.get(pending, inf)
            caps = self._caps_on(submitter, pending) if is_capped else ()
            most = [(cap.allowed - under[cap.key] + TOLERANCE) / cap.wanted for cap in caps]
            if (jobs := int(min(pending.left, kinds[kind], *most))) > 0:
                amounts, size, weight = self._shape(pending)
                facts = weight, amounts, size, is_sure, pending in self._known, caps
                found.append(Runnable(submitter, pending, jobs, *facts))
                kinds[kind] -= jobs
                for cap in caps:
                    under[cap.key] += jobs * cap.wanted
                if (wanted := wanted + jobs * weight) >= self._inputs.slots.size_for_quotas:
                    break
                on_trust += weight > 0 and not is_sure
                is_open = not is_capped and len(kinds) - len(found) < _MOST_KINDS
                if on_trust == LISTED_ON_TRUST and is_open:
                    on_trust += 1
                    if rest := self._rest(submitter, pending, wanted, kinds):
                        break
        return _Listed(Waiting(found, rest), above, up_to, most_running)

    def _rest(
        self,
        submitter: SubmitterState,
        last: PendingRequest,
        wanted: float,
        most: Mapping[Hashable, float],
    ) -> Rest | None:
        """Return the requests after `last` that `of` would take, if it would take each whole."""
        behind = submitter.requests[submitter.requests.index(last) + 1 :]
        pendings = [each for each in behind if each.request.jobs and not each.fault]
        jobs = [len(each.request.jobs) for each in pendings]
        total = sum(jobs)
        scarce = {kind for kind, left in most.items() if left < total}
        if scarce and not scarce.isdisjoint([each.request.autocluster for each in pendings]):
            return None
        is_weighted = self._inputs.policy.use_slot_weights
        weights = [each.weight for each in pendings] if is_weighted else [1.0] * len(pendings)
        loads = list(map(mul, jobs, weights))
        end = bisect_left([*accumulate(loads, initial=wanted)], self._inputs.slots.size_for_quotas)
        return Rest(pendings[:end], weights[:end], loads[:end]) if pendings else None

    def narrowest(self, submitter: SubmitterState) -> Amounts:
        """Return the least amounts of a submitter's idle jobs, but for those known not to run."""
        if submitter not in self._revised:
            return submitter.narrowest()
        kinds = {pending.request.autocluster: pending for pending in submitter.backlog()}
        for pending in submitter.backlog():
            if self._known.get(pending, inf) < 1:
                kinds.pop(pending.request.autocluster, None)
        return least_of([self._shape(pending)[0] for pending in kinds.values()])

    def is_wider(self, each: Runnable, than: Amounts) -> bool:
        """Return whether a job would not fit in a hole of these amounts."""
        return any(
            amount > than.get(name, 0) and amount / self.total(name) >= _MINOR * each.size
            for name, amount in each.amounts.items()
        )

    def fit_now(self, each: Runnable, jobs: int, room_on: Callable[[int], Amounts] | None) -> bool:
        """Return whether so many ordinary jobs fit on free slots, given each node's room.

        Without `room_on`, a job may have all that a slot has.
        """
        nodes = self._empty_pool.nodes

        def enough(request: MatchRequest) -> bool:
            places = 0.0
            offers = self._slots_left.search(request).in_any_order()
            for offer in (offer for offer in offers if not offer.cost.preemption):
                slot = offer.slot
                room = room_on(nodes.locate(slot)) if room_on else resources_of(slot).room
                fits = times(room, amounts_of(offer.as_grant())) // 1
                if (places := places + (fits if offer.portion else min(1, fits))) >= jobs:
                    return True
            return False

        pending = each.pending
        question = "fit", jobs, pending.time_limit
        return not pending.layouts and self._has_room(each.submitter, pending, question, enough)

    def note_less_room(self) -> None:
        """Note that a job may have been matched, or room been kept, since the last `fit_now`."""
        self._ample = AmpleRoom(self._membership)

    def _has_slots(self, submitter: SubmitterState, pending: PendingRequest, count: float) -> bool:
        """Return whether so many slots would take a job of one part now."""

        def enough(request: MatchRequest) -> bool:
            offers = self._slots_left.search(request).in_any_order()
            return len(list(islice(offers, ceil(count)))) >= count

        return self._has_room(submitter, pending, ("slots", count), enough)

    def _has_room(
        self,
        submitter: SubmitterState,
        pending: PendingRequest,
        question: Hashable,
        enough: Callable[[MatchRequest], bool],
    ) -> bool:
        def has_room(job: ClassAd) -> bool:
            def work(request: MatchRequest) -> bool:
                return enough(request if job is pending.request.ad else request.with_ad(job))

            return bool(self._for_free(submitter, pending, work))

        return self._ample.holds(submitter, pending, question, has_room)

    def problem(self, each: Runnable) -> LayoutProblem | None:
        """Return the job with the nodes that suit it, or None if the empty pool has no room.

        For a job of several parts they are in order, as of when the empty pool was first asked.
        """
        problem = self._problem(each.submitter, each.pending)
        if not (problem and each.pending.layouts):
            return problem
        free = problem.nodes.at_start if each.is_looked_into else problem.nodes.free
        chunks = [replace(one, nodes=busiest_first(one.nodes, free)) for one in problem.chunks]
        return problem._replace(chunks=chunks)

    def _problem(self, submitter: SubmitterState, pending: PendingRequest) -> LayoutProblem | None:
        if pending not in self._problems:
            find = partial(self._find_problem, submitter, pending)
            self._problems[pending] = self._places.problem(submitter, pending, find)
            self._shapes.pop(pending, None)
        return self._problems[pending]

    def _find_problem(
        self, submitter: SubmitterState, pending: PendingRequest
    ) -> LayoutProblem | None:
        empty = self._empty_pool

        def find(request: MatchRequest) -> LayoutProblem | None:
            if not pending.layouts:
                return empty.ordinary_problem(request)
            request = request.with_ad(with_unused(request.ad, self._inputs.policy, None))
            problems = (empty.problem(layout, request) for layout in pending.layouts)
            whole = empty.nodes.whole
            return next((p for p in problems if isinstance(p.place(whole), Placed)), None)

        return self._for_free(submitter, pending, find)

    def _for_free(
        self, submitter: SubmitterState, pending: PendingRequest, work: Callable[[MatchRequest], _T]
    ) -> _T | None:
        request = self._attributes.request(submitter, pending, submitter.group)
        return self._inputs.evaluator.try_for(submitter.origin, pending.request, work, request)

    def _caps_on(self, submitter: SubmitterState, pending: PendingRequest) -> Sequence[Cap]:
        if pending not in self._found_caps:
            charge, caps = _least_charge(submitter, pending), self.caps
            ceilings = (
                c for c in caps.on_weight(submitter, charge.cost) if c.kind is Obstacle.CEILING
            )
            found = [*ceilings, *caps.on_resources(charge)]
            self._found_caps[pending] = [cap for cap in found if cap.wanted > 0]
        return self._found_caps[pending]

    def _look_into(self, submitter: SubmitterState, pending: PendingRequest) -> None:
        most = self._known[pending] = self._most(submitter, pending)
        if most < 1 or ((problem := self._problems.get(pending)) and problem.sizes):
            self._revised.add(submitter)

    def _most(self, submitter: SubmitterState, pending: PendingRequest) -> float:
        """Return how many more jobs like a request's could run."""
        most, charge = inf, _least_charge(submitter, pending)
        for cap in self.caps.on(charge):
            if cap.wanted > 0:
                # Room can be held under any other cap, until running jobs have left it.
                used = cap.used if cap.kind is Obstacle.CONCURRENCY_LIMIT else 0
                most = min(most, (cap.allowed - used + TOLERANCE) / cap.wanted)
        if most < 1:
            return 0
        amounts, is_sized = pending.amounts, self._is_sized(pending)
        is_plain = not (pending.layouts or is_sized)
        known = 0 if is_sized else self._known_places(submitter, pending)
        wanted = _jobs_like(pending, submitter) if known < inf else 0
        if (spare := known - wanted) >= submitter.running.count:
            if not charge.concurrency_limits:
                self._most_running[pending] = spare
            return most
        if is_plain and self._has_slots(submitter, pending, min(most, wanted, _MANY_SLOTS)):
            return most
        self._is_crowded = True
        if (problem := self._problem(submitter, pending)) is None:
            return 0
        if not is_plain:
            return most
        enough = min(min(most, wanted) + submitter.running.count, self._pool_in_jobs(pending))
        places = places_for(problem, amounts, enough)
        if places < inf:
            own = self._occupancy.jobs_of(submitter.name, problem.chunks[0].nodes)
            places -= sum([min(1, times(job.amounts, amounts)) for job in own])
        return min(most, max(places, 1 if places > 0 else 0))

    def _known_places(self, submitter: SubmitterState, pending: PendingRequest) -> float:
        """Return how many jobs like this the empty pool is known to hold; 0 if nothing is known."""
        inputs = self._inputs
        if self._is_crowded is None:
            self._is_crowded = inputs.cache.is_kept and (
                bool(inputs.slots.hosts)
                or self._empty_pool.nodes.free_cores < inputs.slots.size / 8
            )
        if not self._is_crowded:
            return 0
        find = partial(self._find_problem, submitter, pending)
        return self._places.of(submitter, pending, find, self._pool_in_jobs(pending))

    def _pool_in_jobs(self, pending: PendingRequest) -> float:
        """Return how many of a request's jobs weigh as much as the pool."""
        is_weighted = pending.weight > 0 and self._inputs.policy.use_slot_weights
        return self._inputs.slots.size_for_quotas / pending.weight if is_weighted else inf

    def _shape(self, pending: PendingRequest) -> tuple[Amounts, float, float]:
        """Return a job's `amounts`, `size` and `weight`. Its slots may tell them better, later."""
        if pending not in self._shapes:
            amounts, weight = pending.amounts, pending.weight
            if (problem := self._problems.get(pending)) and problem.sizes:
                least = min(problem.sizes.values(), key=lambda each: each[CORES])
                weight *= least[CORES] / amounts[CORES]
                amounts = {name: n for name, n in least.items() if name != attr.DISK}
            size = max([amount / self.total(name) for name, amount in amounts.items()])
            is_weighted = self._inputs.policy.use_slot_weights
            self._shapes[pending] = amounts, size, weight if is_weighted else 1.0
        return self._shapes[pending]

    def _is_sized(self, pending: PendingRequest) -> bool:
        """Return whether a slot may change what a job of one part asks for."""
        read = read_by_requests(pending.request.ad)
        samples = self._inputs.slots.partitionable[:1] if read else ()
        return any(not read.isdisjoint(slot.ad.attributes) for slot in samples)

    def total(self, resource: str) -> float:
        """Return how much of a resource the pool has, or infinity for none."""
        if resource not in self._totals:
            slots, cache = self._inputs.slots.sound, self._inputs.cache
            each = cache.each(f"{resource} of slots", slots, lambda s: [amount_in(s.ad, resource)])
            self._totals[resource] = sum([amount for (amount,) in each]) or inf
        return self._totals[resource]


def _jobs_like(pending: PendingRequest, submitter: SubmitterState) -> int:
    kind = pending.request.autocluster
    return sum([each.left for each in submitter.requests if each.request.autocluster == kind])


def _least_charge(submitter: SubmitterState, pending: PendingRequest) -> Charge:
    limits = pending.concurrency_limits or ""
    limits = limits_for(pending.layouts[0], limits) if pending.layouts else limits
    return least_charge(submitter, pending, limits)
