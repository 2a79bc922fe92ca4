"""The idle jobs that could run if other jobs made room. Only they are owed anything.

A job could not run if no slot would have it even in an empty pool, if a ceiling or a limit is
against it, or if a quota is too small for it. Nor can more of a kind run than their slots hold.
A job whose expressions are too costly to look into for free is not counted.
"""

from collections import Counter
from collections.abc import Hashable, Sequence
from functools import cached_property, partial
from math import floor, inf
from typing import NamedTuple

from negotiator.matchmaker.backfill.occupancy import Occupancy
from negotiator.matchmaker.caps import Caps
from negotiator.matchmaker.charges import least_charge
from negotiator.matchmaker.inputs import CycleInputs
from negotiator.matchmaker.matching.negotiator_attributes import NegotiatorAttributes
from negotiator.matchmaker.matching.offers import MatchCost, MatchRequest
from negotiator.matchmaker.outcome import Obstacle
from negotiator.matchmaker.placement.empty_pool import EmptyPool
from negotiator.matchmaker.placement.layouts import LayoutProblem, limits_for, with_unused
from negotiator.matchmaker.placement.solver.problem import Amounts, Placed
from negotiator.matchmaker.submitters import PendingRequest, SubmitterState
from negotiator.model.figures import TOLERANCE

#: So many kinds of a submitter's jobs are looked into. If they could all run, so can the rest,
#: and if so many could not, nor can the rest.
_MOST_KINDS = 10
#: Hosts have these in all sizes, and jobs seldom wait for them.
_NOT_SCARCE = ("disk", "swap")


class Shape(NamedTuple):
    """What a job takes, and where it could."""

    problem: LayoutProblem
    #: On all its hosts together.
    amounts: Amounts
    #: The largest fraction of the pool that it takes of any resource.
    size: float
    #: How many such jobs the empty pool holds.
    places: float


class Runnable(NamedTuple):
    """Some jobs of one request that could run."""

    submitter: SubmitterState
    pending: PendingRequest
    jobs: int
    #: None if the request was not looked into.
    shape: Shape | None


class Demand:
    """Finds the jobs that could run."""

    def __init__(
        self,
        inputs: CycleInputs,
        attributes: NegotiatorAttributes,
        caps: Caps,
        empty_pool: EmptyPool,
        occupancy: Occupancy,
    ) -> None:
        self._inputs, self._attributes, self._caps = inputs, attributes, caps
        self._empty_pool, self._nodes, self._occupancy = empty_pool, empty_pool.nodes, occupancy
        self._shapes: dict[Hashable, Shape | None] = {}

    def of(self, submitter: SubmitterState) -> list[Runnable]:
        """Return a submitter's jobs that could run, in order, up to the weight of the pool."""
        found: list[Runnable] = []
        kinds: dict[Hashable, tuple[Shape | None, float]] = {}
        wanted, weight = 0.0, self._ceiling_left(submitter)
        for pending in submitter.backlog():
            kind = pending.request.autocluster
            if kind not in kinds:
                if len(kinds) - len(found) >= _MOST_KINDS:
                    break
                is_taken_on_trust = _MOST_KINDS <= len(kinds) <= len(found)
                kinds[kind] = (None, inf) if is_taken_on_trust else self._most(submitter, pending)
            shape, most = kinds[kind]
            if pending.weight > 0 and weight < inf:
                most = min(most, floor((weight - wanted) / pending.weight + TOLERANCE))
            if (jobs := int(min(pending.left, most))) > 0:
                found.append(Runnable(submitter, pending, jobs, shape))
                kinds[kind] = shape, most - jobs
                if (wanted := wanted + jobs * pending.weight) >= self._inputs.slots.size_for_quotas:
                    break
        return found

    def _ceiling_left(self, submitter: SubmitterState) -> float:
        caps = self._caps.on_weight(submitter, MatchCost(0.0))
        return min((c.allowed - c.used for c in caps if c.kind is Obstacle.CEILING), default=inf)

    def _most(
        self, submitter: SubmitterState, pending: PendingRequest
    ) -> tuple[Shape | None, float]:
        """Return the shape of a request's jobs, and how many more of them could run."""
        limits, most = pending.concurrency_limits or "", inf
        limits = limits_for(pending.layouts[0], limits) if pending.layouts else limits
        for cap in self._caps.on(least_charge(submitter, pending, limits)):
            if cap.wanted > 0:
                # Other submitters' jobs will make room under a quota that they share.
                left = cap.allowed - (0 if cap.kind is Obstacle.GROUP_QUOTA else cap.used)
                most = min(most, (left + TOLERANCE) / cap.wanted)
        if most < 1 or (shape := self._shape(submitter, pending)) is None:
            return None, 0
        if shape.places * pending.weight < self._inputs.slots.size_for_quotas / 2:
            own = self._occupancy.jobs_of(submitter.name, shape.problem.chunks[0].nodes)
            taken = sum(min(1, _fraction(job.amounts, shape.amounts)) for job in own)
            return shape, min(most, max(0 if taken >= shape.places else 1, shape.places - taken))
        return shape, most

    def _shape(self, submitter: SubmitterState, pending: PendingRequest) -> Shape | None:
        request = self._attributes.request(submitter, pending, submitter.group)
        is_common = request.ad is pending.request.ad
        if (key := (pending.request.autocluster, is_common or submitter)) not in self._shapes:
            meter, work = self._inputs.evaluator, partial(self._measure, pending)
            self._shapes[key] = meter.try_for(submitter.origin, pending.request, work, request)
        return self._shapes[key]

    def _measure(self, pending: PendingRequest, request: MatchRequest) -> Shape | None:
        empty, totals = self._empty_pool, self._totals
        if pending.layouts:
            request = request.with_ad(with_unused(request.ad, self._inputs.policy, None))
            problems = (empty.problem(layout, request) for layout in pending.layouts)
            whole = self._nodes.whole
            problem = next((p for p in problems if isinstance(p.place(whole), Placed)), None)
        else:
            problem = empty.ordinary_problem(request)
        if problem is None:
            return None
        amounts: Counter[str] = Counter()
        for chunk in problem.chunks:
            amounts.update(chunk.takes(chunk.count))
        scarce = {name: amount for name, amount in amounts.items() if totals.get(name)}
        size = max((amount / totals[name] for name, amount in scarce.items()), default=0.0)
        places = max(1, 1 // size) if size else inf
        if not pending.layouts:
            (chunk,), (kinds, rooms) = problem.chunks, self._kinds
            counted = Counter(map(kinds.__getitem__, chunk.nodes)).items()
            places = sum(count * _times(rooms[kind], scarce) for kind, count in counted)
        return Shape(problem, scarce, size, places)

    @cached_property
    def _kinds(self) -> tuple[Sequence[int], Sequence[Amounts | None]]:
        """Each node's kind, and what a node of each kind has: None if it is not carved."""
        numbers: dict[tuple[tuple[str, float], ...] | None, int] = {}
        kinds = []
        for slot, (_, room) in zip(self._nodes.slots, self._nodes.whole, strict=True):
            scarce = tuple([each for each in room.items() if each[0] not in _NOT_SCARCE])
            kinds.append(numbers.setdefault(scarce if slot.partitionable else None, len(numbers)))
        return kinds, [None if each is None else dict(each) for each in numbers]

    @cached_property
    def _totals(self) -> Amounts:
        rooms = [room for _, room in self._nodes.whole]
        names = set[str]().union(*rooms).difference(_NOT_SCARCE)
        return {name: sum([room.get(name, 0) for room in rooms]) for name in names}


def _times(room: Amounts | None, amounts: Amounts) -> float:
    """Return how many jobs of these amounts a node holds, given that it suits one."""
    if room is None:
        return 1
    return max(1, min((room.get(name, 0) // n for name, n in amounts.items() if n), default=1))


def _fraction(held: Amounts, amounts: Amounts) -> float:
    """Return how many jobs of these amounts a running job is worth, by their rarest resource."""
    return min(
        (held.get(name, 0) / amount for name, amount in amounts.items() if amount), default=1
    )
