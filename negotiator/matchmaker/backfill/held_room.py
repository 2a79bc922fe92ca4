"""Room that is held for wide jobs until they fit, and what may run in it meanwhile.

Room is held afresh in each cycle, on the nodes that `draining.py` chooses. Another job may have
held room only if its time limit is up by the time that the room is needed.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial
from math import inf
from typing import NamedTuple

from negotiator.accountant.limits import by_host
from negotiator.matchmaker.backfill.draining import DrainBounds, DrainChoice
from negotiator.matchmaker.backfill.occupancy import Occupancy
from negotiator.matchmaker.backfill.reservations import Holder, Reservations
from negotiator.matchmaker.backfill.timeline import Taken
from negotiator.matchmaker.caps import Cap, Caps
from negotiator.matchmaker.charges import Charge
from negotiator.matchmaker.inputs import CycleInputs
from negotiator.matchmaker.matching.offers import MatchCost
from negotiator.matchmaker.outcome import Grant, Obstacle, Reason, Reservation
from negotiator.matchmaker.placement.layouts import LayoutProblem, limits_for
from negotiator.matchmaker.placement.nodes import Nodes, drawn_by
from negotiator.matchmaker.placement.solver.problem import (
    CORES,
    Amounts,
    NodeResources,
    minus,
    plus,
)
from negotiator.matchmaker.submitters import PendingRequest, SubmitterState
from negotiator.model.claims import Claim
from negotiator.model.jobs import JobId


class _Held(NamedTuple):
    """The room that is held for one job."""

    job: JobId
    charge: Charge
    #: Empty if the job lacks only room under a cap.
    taken: Taken
    #: When the room will be free at the latest; infinity if time limits do not say.
    start: float
    #: The job's place in its request.
    number: int

    @property
    def expected_start(self) -> float | None:
        """The start, if it has a date."""
        return self.start if self.start < inf else None


class HeldRoom(Reservations):
    """As much room as the jobs that are due by their shares lack."""

    can_move = False

    def __init__(self, inputs: CycleInputs, caps: Caps, nodes: Nodes, occupancy: Occupancy) -> None:
        super().__init__(caps, inputs.evaluator.now)
        self._inputs, self._nodes, self._occupancy = inputs, nodes, occupancy
        #: By the key of a cap, how much of it the jobs take that are not worth waiting for.
        self._endless_under: dict[Hashable, float] = {}
        self._clear()

    def _clear(self) -> None:
        self._all: list[_Held] = []
        self._first: dict[PendingRequest, _Held] = {}
        self._on: dict[int, list[_Held]] = defaultdict(list)
        self._sums: dict[int, Amounts] = {}
        self._bounds = DrainBounds(self._nodes, self._occupancy, self._sums, self._now)
        self._touched: set[int] = set()
        #: The names of the slots, and of the caps, under which anything is held.
        self._slot_names, self._cap_names = set[str](), set[str]()
        self._under.clear()

    def __bool__(self) -> bool:
        return bool(self._all)

    def hold(
        self, submitter: SubmitterState, pending: PendingRequest, problem: LayoutProblem, jobs: int
    ) -> None:
        """Hold room for the next so many jobs of a request, if room is all that they lack."""
        limits = limits_for(problem.layout, pending.concurrency_limits or "")
        state = self._bounds, self._inputs.evaluator
        number, end = pending.matched, pending.matched + jobs
        for taken, start in DrainChoice(problem, submitter.name, pending, *state):
            resources = by_host(self._nodes.by_host(taken), limits)
            charge = Charge(submitter, pending, MatchCost(pending.weight), limits, resources)
            caps = list(self._caps.on(charge))
            full = list(filter(self._is_full, caps))
            if bar := next((cap for cap in full if not self._will_have_room(cap, charge)), None):
                if not (bar.counter and self._caps.depend_on_hosts(submitter, pending)):
                    return
            elif full or start > self._now:  # Otherwise something else is against it here.
                room, start = taken if start > self._now else {}, inf if full else start
                self._keep(_Held(pending.request.jobs[number], charge, room, start, number), caps)
                if (number := number + 1) == end:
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

    def newly_closed(self) -> list[str]:
        """Return the slots that have had their last core held, with no date to backfill by."""
        nodes, touched, self._touched = self._nodes, self._touched, set()
        return [
            nodes.slots[node].name
            for node in sorted(touched)
            if all(held.start == inf for held in self._on[node])
            if nodes.free[node].room.get(CORES, 0) <= self._sums[node].get(CORES, 0)
        ]

    def leave_no_room(self, pending: PendingRequest, cores: float) -> bool:
        """Return whether the cores that are free and not held are too few for a job."""
        if not pending.layouts:  # Its search tests each slot in any case.
            return False
        free, held = self._nodes.free, 0.0
        for node in self._on:
            held += min(free[node].room.get(CORES, 0), self._kept(node, pending).get(CORES, 0))
        return self._nodes.free_cores - held < cores

    def safe_room(self, pending: PendingRequest) -> Sequence[NodeResources] | None:
        """Return the room that a job may have, if any is held."""
        if not self._on:
            return None
        room = list(self._nodes.free)
        for node in self._on:
            room[node] = NodeResources(room[node].host, self._room_on(pending, node))
        return room

    def room_for(self, pending: PendingRequest) -> Callable[[int], Amounts]:
        """Return a function that gives the room that a job may have on a node."""
        return partial(self._room_on, pending)

    def _room_on(self, pending: PendingRequest, node: int) -> Amounts:
        free = self._nodes.free[node].room
        if node not in self._on:
            return free
        return {name: max(0, n) for name, n in minus(free, self._kept(node, pending)).items()}

    def is_clear(self, submitter: SubmitterState, grants: Sequence[Grant], limits: str) -> bool:
        """Return True if nothing is held on the match's slots, or under caps of its names."""
        names = [submitter.name, *(group.name for group in submitter.group.path)]
        is_elsewhere = self._slot_names.isdisjoint([grant.slot.name for grant in grants])
        return not limits and is_elsewhere and self._cap_names.isdisjoint(names)

    def make_way_for(self, charge: Charge, grants: Sequence[Grant]) -> bool:
        """Return whether a job may start now."""
        is_capped = not charge.victims and any(self._against_caps(charge))
        return not (is_capped or any(self._in_the_way(charge, grants)))

    def objections(self, charge: Charge, grants: Sequence[Grant]) -> list[Reason]:
        """Return why `make_way_for` would refuse the job."""
        if self.make_way_for(charge, grants):
            return []
        if own := self.held_by(charge.pending):
            return [own]
        if (held := next(self._in_the_way(charge, grants), None)) is None:
            return [next(self._against_caps(charge))]
        limit, wait = charge.pending.time_limit, held.start - self._now
        message = f"the room that it needs is held for job {held.job} of "
        message += f"{held.charge.submitter.name}, {self._when(held.expected_start)}"
        allowed = wait if wait < inf else None
        return [Reason(Obstacle.RESERVATION, message, str(held.job), None, limit, allowed)]

    def held_by(self, pending: PendingRequest) -> Reason | None:
        """Return the news that room is held for the request's next job, if it is."""
        if (held := self._first.get(pending)) is None:
            return None
        hosts = sorted({self._nodes.at_start[node].host for node in held.taken})
        where = f"on {hosts[0]}" if len(hosts) == 1 else f"on {len(hosts):,} hosts"
        where = where if hosts else "under a quota, a ceiling or a limit"
        message = f"room is held {where} for job {held.job}, {self._when(held.expected_start)}"
        return Reason(Obstacle.RESERVATION, message, str(held.job))

    def awaited_claims(self) -> list[Claim]:
        """Return the claims on the nodes where room is held, but for its holder's like ones."""
        return [
            job.claim
            for node, holds in self._on.items()
            for job in self._occupancy.on(node)
            if not all(job.is_like(h.charge.submitter.name, h.taken[node]) for h in holds)
        ]

    def idle_weights(self) -> dict[str, float]:
        """Return by submitter the weight of the cores that stand idle for its jobs."""
        idle: dict[str, float] = defaultdict(float)
        for node, holds in self._on.items():
            free = self._nodes.free[node].room.get(CORES, 0)
            for held in holds:
                if free > 0 and (cores := min(free, held.taken[node].get(CORES, 0))):
                    charge, free = held.charge, free - cores
                    idle[charge.submitter.name] += charge.cost.weight * cores / charge.cores
        return idle

    def close(self) -> list[Reservation]:
        """Return the room that is held for each job."""
        return [
            Reservation(
                held.job,
                held.charge.submitter.origin,
                held.expected_start,
                {host: own[CORES] for host, own in held.charge.resources.items() if held.taken},
            )
            for held in self._all
        ]

    def _will_have_room(self, cap: Cap, charge: Charge) -> bool:
        """Return whether a full cap will admit a job, once those that are worth waiting for end.

        The end of one of its submitter's that takes as much of the cap would be no gain.
        """
        if cap.kind is Obstacle.CONCURRENCY_LIMIT:
            return False
        taken, endless = partial(self._caps.taken_by, cap), self._occupancy.endless
        totals = self._inputs.claim_totals.get(charge.submitter.name)
        own = (taken(each) for each in (totals.live if totals else ()) if each.claim not in endless)
        if cap.key not in self._endless_under:
            self._endless_under[cap.key] = sum(map(taken, endless.values()))
        staying = sum([each for each in own if each >= cap.wanted]) + self._endless_under[cap.key]
        started = charge.pending.matched * cap.wanted
        return not cap._replace(used=staying + started).is_exceeded(self._kept_under(cap))

    def _keep(self, held: _Held, under: Sequence[Cap]) -> None:
        self._all.append(held)
        self._first.setdefault(held.charge.pending, held)
        self._touched.update(held.taken)
        self._slot_names.update(self._nodes.slots[node].name for node in held.taken)
        for node, amounts in held.taken.items():
            self._on[node].append(held)
            self._sums[node] = plus(self._sums.get(node, {}), amounts)
            self._bounds.tighten(node)
        self._keep_under(under, Holder(held.job, held.charge))
        self._cap_names.update(cap.name for cap in under)

    def _in_the_way(self, charge: Charge, grants: Sequence[Grant]) -> Iterator[_Held]:
        """Yield the jobs whose room a match would take. One that preempts may use its own."""
        pending = charge.pending
        for grant in grants:
            if (node := self._nodes.locate(grant.slot)) not in self._on:
                continue
            kept, free = self._kept(node, pending), self._nodes.free[node].room
            for held in self._on[node] if charge.victims else ():
                kept = minus(kept, held.taken[node]) if held.charge.pending is pending else kept
            wanted = [(name, n) for name, n in drawn_by(grant).items() if n > 0]
            if any(n > free.get(name, 0) - kept[name] for name, n in wanted if name in kept):
                yield from self._needed_before_end(node, pending)

    def _needed_before_end(self, node: int, pending: PendingRequest) -> list[_Held]:
        end = self._now + pending.time_limit if pending.time_limit else inf
        return [held for held in self._on[node] if end > held.start or held.start == inf]

    def _kept(self, node: int, pending: PendingRequest) -> Amounts:
        """Return what is held on a node, but for what a job would give back in time."""
        if pending.time_limit is None:
            return self._sums[node]
        kept: Amounts = {}
        for held in self._needed_before_end(node, pending):
            kept = plus(kept, held.taken[node])
        return kept
