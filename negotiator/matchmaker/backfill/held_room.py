"""Room that is held for wide jobs until they fit, and what may run in it meanwhile.

Room is held afresh in each cycle: on the node that frees it first by the time limits of its jobs,
or else on the one that lacks least. A held node only gets emptier, so it is picked again.
Another job may have held room only if its time limit is up by the time that the room is needed.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial
from heapq import heapify, heappop, heapreplace
from math import inf
from operator import itemgetter
from typing import NamedTuple

from negotiator.accountant.limits import by_host
from negotiator.matchmaker.backfill.occupancy import Occupancy, Occupant
from negotiator.matchmaker.backfill.timeline import RunningJob, Taken, Timeline
from negotiator.matchmaker.caps import Cap, Caps
from negotiator.matchmaker.charges import Charge
from negotiator.matchmaker.inputs import CycleInputs
from negotiator.matchmaker.matching.offers import MatchCost
from negotiator.matchmaker.matching.partitionable import usable
from negotiator.matchmaker.outcome import Grant, Obstacle, Reason, Reservation
from negotiator.matchmaker.placement.layouts import LayoutProblem, limits_for
from negotiator.matchmaker.placement.nodes import Nodes, drawn_by
from negotiator.matchmaker.placement.solver.problem import (
    CORES,
    Amounts,
    NodeResources,
    Placed,
    lacking,
    minus,
    plus,
)
from negotiator.matchmaker.submitters import PendingRequest, SubmitterState
from negotiator.model import attributes as attr
from negotiator.model.claims import Claim
from negotiator.model.figures import shown
from negotiator.model.jobs import JobId


class _Held(NamedTuple):
    """The room that is held for one job."""

    job: JobId
    charge: Charge
    #: Empty if the job lacks only room under a quota.
    taken: Taken
    #: When the room will be free at the latest; infinity if time limits do not say.
    start: float
    #: The job's place in its request.
    number: int


class HeldRoom:
    """The room that one cycle holds. It is true once it holds any."""

    def __init__(self, inputs: CycleInputs, caps: Caps, nodes: Nodes, occupancy: Occupancy) -> None:
        self._inputs, self._caps, self._nodes, self._occupancy = inputs, caps, nodes, occupancy
        self._now = inputs.evaluator.now
        self._clear()

    def _clear(self) -> None:
        self._all: list[_Held] = []
        self._first: dict[PendingRequest, _Held] = {}
        self._on: dict[int, list[_Held]] = defaultdict(list)
        self._sums: dict[int, Amounts] = {}
        self._touched: set[int] = set()
        #: The names of the slots, and of the caps, under which anything is held.
        self.slot_names, self._capped = set[str](), set[str]()
        #: By the key of a cap, what is kept under it, and for whom first.
        self._under: dict[Hashable, tuple[float, _Held]] = {}

    def __bool__(self) -> bool:
        return bool(self._all)

    def hold(
        self, submitter: SubmitterState, pending: PendingRequest, problem: LayoutProblem, jobs: int
    ) -> None:
        """Hold room for the next so many jobs of a request, none of which could start."""
        limits = limits_for(problem.layout, pending.concurrency_limits or "")
        find = self._several_nodes if pending.layouts else self._one_node
        places = find(problem, submitter.name, pending)
        for number in range(pending.matched, pending.matched + jobs):
            for taken, start in places:
                resources = by_host(self._nodes.by_host(taken), limits)
                charge = Charge(submitter, pending, MatchCost(pending.weight), limits, resources)
                caps = list(self._caps.on(charge))
                full = [cap for cap in caps if cap.is_exceeded(self._kept_under(cap.key))]
                if barred := [c for c in full if c.kind is not Obstacle.GROUP_QUOTA or c.counter]:
                    if self._caps.depend_on_hosts(submitter, pending) and barred[0].counter:
                        continue
                    return
                own = self._inputs.claim_totals.get(submitter.name)
                least = (own.weight if own else 0) + pending.weight
                if any(least + self._kept_under(cap.key) > cap.allowed for cap in full):
                    return
                if start <= self._now and not full:
                    continue  # It has the room here, so something else is against it.
                job, room = pending.request.jobs[number], {} if start <= self._now else taken
                held = _Held(job, charge, room, inf if full else start, number)
                self._keep(held, caps)
                break
            else:
                return

    def release_started(self) -> bool:
        """Let go of the room of jobs that have since started, and return whether any did."""
        kept = [held for held in self._all if held.number >= held.charge.pending.matched]
        if len(kept) == len(self._all):
            return False
        self._clear()
        for held in kept:
            self._keep(held, list(self._caps.on(held.charge)))
        return True

    def note_blocked(self, submitter: SubmitterState, pending: PendingRequest) -> None:
        """Do nothing: room is held only for the jobs that are due, before any turn."""

    def leave_no_room(self, pending: PendingRequest, cores: float) -> bool:
        """Return whether the cores that are free and not held are too few for a job."""
        if not pending.layouts:  # Its search tests each slot in any case.
            return False
        free, held = self._nodes.free, 0.0
        for node in self._on:
            held += min(free[node].room.get(CORES, 0), self._kept(node, pending).get(CORES, 0))
        return self._nodes.free_cores - held < cores

    def newly_closed(self) -> list[str]:
        """Return the slots that have had their last core held, with no date to backfill by."""
        nodes, touched, self._touched = self._nodes, self._touched, set()
        return [
            nodes.slots[node].name
            for node in sorted(touched)
            if all(held.start == inf for held in self._on[node])
            if nodes.free[node].room.get(CORES, 0) <= self._kept(node).get(CORES, 0)
        ]

    def safe_room(self, pending: PendingRequest) -> Sequence[NodeResources] | None:
        """Return the room that a job may have, if any is held."""
        if not self._on:
            return None
        room = self._free_less_held(pending)
        for node in self._on:
            host, left = room[node]
            room[node] = NodeResources(host, {name: max(0, n) for name, n in left.items()})
        return room

    def is_clear(self, submitter: SubmitterState, grants: Sequence[Grant], limits: str) -> bool:
        """Return True if it is plain that nothing held is against a match, without its charge."""
        names = [submitter.name, *(group.name for group in submitter.group.path)]
        is_elsewhere = self.slot_names.isdisjoint([grant.slot.name for grant in grants])
        return not limits and is_elsewhere and self._capped.isdisjoint(names)

    def make_way_for(self, charge: Charge, grants: Sequence[Grant]) -> bool:
        """Return whether a job may start now."""
        return next(self._in_the_way(charge, grants), None) is None

    def objections(self, charge: Charge, grants: Sequence[Grant]) -> list[Reason]:
        """Return why `make_way_for` would refuse the job."""
        if (held := next(self._in_the_way(charge, grants), None)) is None:
            return []
        if own := self.held_by(charge.pending):
            return [own]
        limit, wait = charge.pending.time_limit, held.start - self._now
        message = f"the room that it needs is held for job {held.job} of "
        message += f"{held.charge.submitter.name}, {self._when(held)}"
        allowed = wait if wait < inf else None
        return [Reason(Obstacle.RESERVATION, message, str(held.job), None, limit, allowed)]

    def held_by(self, pending: PendingRequest) -> Reason | None:
        """Return the news that room is held for the request's next job, if it is."""
        if (held := self._first.get(pending)) is None:
            return None
        hosts = sorted({self._nodes.at_start[node].host for node in held.taken})
        where = f"on {hosts[0]}" if len(hosts) == 1 else f"on {len(hosts):,} hosts"
        where = where if hosts else "under its group's quota"
        message = f"room is held {where} for job {held.job}, {self._when(held)}"
        return Reason(Obstacle.RESERVATION, message, str(held.job))

    def awaited_claims(self) -> list[Claim]:
        """Return the claims on the nodes where room is held, but for its holder's like ones."""
        return [
            job.claim
            for node, holds in self._on.items()
            for job in self._occupancy.on(node)
            if any(
                job.claim.submitter != held.charge.submitter.name
                or lacking(held.taken[node], job.amounts)
                for held in holds
            )
        ]

    def close(self) -> list[Reservation]:
        """Return the room that is held for each job."""
        return [
            Reservation(
                job,
                charge.submitter.origin,
                start if start < inf else None,
                {host: amounts[CORES] for host, amounts in charge.resources.items() if taken},
            )
            for job, charge, taken, start, _ in self._all
        ]

    def _keep(self, held: _Held, under: Sequence[Cap]) -> None:
        self._all.append(held)
        self._first.setdefault(held.charge.pending, held)
        self._touched.update(held.taken)
        self.slot_names.update(self._nodes.slots[node].name for node in held.taken)
        for node, amounts in held.taken.items():
            self._on[node].append(held)
            self._sums[node] = plus(self._sums.get(node, {}), amounts)
        for cap in under:
            kept, first = self._under.get(cap.key, (0.0, held))
            self._under[cap.key] = kept + cap.wanted, first
            self._capped.add(cap.name)

    def _kept_under(self, key: Hashable) -> float:
        return self._under[key][0] if key in self._under else 0.0

    def _in_the_way(self, charge: Charge, grants: Sequence[Grant]) -> Iterator[_Held]:
        """Yield the jobs whose room a match would take."""
        for cap in self._caps.on(charge) if self._under and not charge.victims else ():
            if cap.key in self._under and cap.is_exceeded(self._kept_under(cap.key)):
                yield self._under[cap.key][1]
        for grant in grants:
            if (node := self._nodes.locate(grant.slot)) in self._on:
                kept, free = self._kept(node, charge.pending), self._nodes.free[node].room
                for own in self._on[node] if charge.victims else ():
                    kept = (
                        minus(kept, own.taken[node])
                        if own.charge.pending is charge.pending
                        else kept
                    )
                wanted = [(name, n) for name, n in drawn_by(grant).items() if n > 0]
                if any(n > free.get(name, 0) - kept[name] for name, n in wanted if name in kept):
                    yield from self._needed_before_end(node, charge.pending)

    def _needed_before_end(self, node: int, pending: PendingRequest | None) -> list[_Held]:
        limit = pending.time_limit if pending else None
        end = self._now + limit if limit else inf
        return [held for held in self._on.get(node, ()) if end > held.start or held.start == inf]

    def _kept(self, node: int, pending: PendingRequest | None = None) -> Amounts:
        """Return what is held on a node, but for what a job would give back in time."""
        kept: Amounts = {}
        if pending is None or pending.time_limit is None:
            return self._sums.get(node, kept)
        for held in self._needed_before_end(node, pending):
            kept = plus(kept, held.taken[node])
        return kept

    def _free_less_held(self, pending: PendingRequest | None = None) -> list[NodeResources]:
        """Return what is free less what is held against a job. An amount may be below 0."""
        room = list(self._nodes.free)
        for node in self._on:
            host, free = room[node]
            room[node] = NodeResources(host, minus(free, self._kept(node, pending)))
        return room

    def _one_node(
        self, problem: LayoutProblem, submitter: str, pending: PendingRequest
    ) -> Iterator[tuple[Taken, float]]:
        """Yield the best node for one job after another, and when it will have the room."""
        (chunk,), nodes = problem.chunks, self._nodes
        needs, is_dated = chunk.each, self._occupancy.has_time_limits
        constrained = attr.REQUIRE.resources_in(pending.request.ad.attributes)
        suitable = partial(usable, pending.request.ad, self._inputs.evaluator)

        def is_like(job: Occupant) -> bool:
            return job.claim.submitter == submitter and not lacking(needs, job.amounts)

        def lacking_on(node: int) -> dict[str, float]:
            free, slot = nodes.free[node].room, nodes.slots[node]
            if constrained:
                free = suitable(slot, free)
            free = minus(free, self._kept(node)) if node in self._on else free
            return lacking(needs, free)

        def key(node: int) -> tuple[float, float, int]:
            lacks = lacking_on(node)
            start = self._start_on(node, lacks, is_like) if is_dated or not lacks else inf
            return start or inf, sum([amount / needs[name] for name, amount in lacks.items()]), node

        heap = [key(node) for node in chunk.nodes if self._can_drain(node)]
        heapify(heap)
        while heap:
            node = heap[0][-1]
            before = len(self._on.get(node, ()))
            if (start := self._start_on(node, lacking_on(node), is_like)) is not None:
                yield {node: needs}, start
            if len(self._on.get(node, ())) > before:
                heapreplace(heap, key(node))
            else:
                heappop(heap)

    def _can_drain(self, node: int) -> bool:
        """Return whether free room adds up on a node that is on offer."""
        return self._nodes.slots[node].partitionable and bool(self._nodes.at_start[node].room)

    def _start_on(
        self, node: int, lacks: Amounts, is_like: Callable[[Occupant], bool]
    ) -> float | None:
        """Return when a node will have what it lacks, or None if it will not.

        The end of a like job of the same submitter is no gain, since that only keeps its usage up.
        """
        start, occupancy = self._now, self._occupancy
        for job in sorted(occupancy.on(node), key=itemgetter(0)):
            if lacks and occupancy.will_end(job) and not is_like(job):
                start, lacks = max(job.end, self._now + 1), lacking(lacks, job.amounts)
        return None if lacks else start

    def _several_nodes(
        self, problem: LayoutProblem, submitter: str, pending: PendingRequest
    ) -> Iterator[tuple[Taken, float]]:
        """Yield the earliest placement for one job after another, and when it is free."""
        cores, occupancy = problem.layout.cores, self._occupancy
        held: dict[Claim, dict[int, Amounts]] = defaultdict(dict)
        for node in {node for chunk in problem.chunks for node in chunk.nodes}:
            for job in occupancy.on(node):
                is_like = job.claim.submitter == submitter and job.cores >= cores
                if occupancy.will_end(job) and not is_like:
                    held[job.claim][node] = plus(held[job.claim].get(node, {}), job.amounts)
        running = [
            RunningJob(taken, self._now if claim.start is None else claim.start, claim.time_limit)
            for claim, taken in held.items()
        ]

        def fit(room: Sequence[NodeResources]) -> Taken | None:
            placed = problem.place(room)
            return problem.taken(placed) if isinstance(placed, Placed) else None

        while True:
            free, before = self._free_less_held(), len(self._all)
            planned = Timeline(self._now, free, running).plan(fit, cores, pending.time_limit)
            if planned is None:
                return
            yield planned.taken, inf if planned.expected_start is None else planned.start
            if len(self._all) == before:
                return

    def _when(self, held: _Held) -> str:
        if held.start == inf:
            return "which starts when enough running jobs have ended"
        return f"which is expected to start in {shown(round(held.start - self._now))} s"
