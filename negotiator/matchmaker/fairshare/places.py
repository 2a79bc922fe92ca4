"""How many jobs of one part the empty pool holds, and the answers that last from cycle to cycle."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import inf

from negotiator.matchmaker.cache import SPARE_ANSWERS
from negotiator.matchmaker.families.proofs import Families
from negotiator.matchmaker.families.slot_uses import SlotUses
from negotiator.matchmaker.index.match_cache import MOST_SLOTS
from negotiator.matchmaker.inputs import CycleInputs
from negotiator.matchmaker.placement.layouts import LayoutProblem
from negotiator.matchmaker.placement.nodes import Nodes
from negotiator.matchmaker.placement.solver.problem import Amounts, Chunk
from negotiator.matchmaker.submitters import PendingRequest, SubmitterState
from negotiator.model import attributes as attr
from negotiator.model.layouts import Layout
from negotiator.model.slots import Slot

_Find = Callable[[], LayoutProblem | None]


def times(room: Amounts, amounts: Amounts) -> float:
    """Return how many jobs of these amounts some room is worth, by the scarcest resource."""
    return min([room.get(name, 0) / amount for name, amount in amounts.items()], default=1)


def places_for(problem: LayoutProblem, amounts: Amounts, enough: float) -> float:
    """Return how many jobs of one part the empty pool holds; infinity if that is `enough`."""
    (chunk,), nodes, places = problem.chunks, problem.nodes, 0.0
    if len(chunk.nodes) >= enough:
        return inf
    for node in chunk.nodes:
        is_carved = nodes.slots[node].partitionable
        places += max(1, times(nodes.whole[node].room, amounts) // 1) if is_carved else 1
        if places >= enough:
            return inf
    return places


def _is_uniform(layout: Layout) -> bool:
    """Return whether a layout is of one part, and has no expressions besides its job's."""
    (part, *others) = layout.parts
    return not (others or layout.same or part.same or part.order) and part.requirements == "true"


@dataclass(slots=True)
class _Answers:
    """What is known of one empty pool."""

    drained: Sequence[Slot]
    families: Families | None = None
    places: dict[Hashable, float] = field(default_factory=dict)
    problems: dict[Hashable, tuple[Layout, Sequence[Chunk]]] = field(default_factory=dict)
    #: By family, whether its places may change with the time.
    timed: dict[Hashable, bool] = field(default_factory=dict)

    @property
    def is_full(self) -> bool:
        """Whether it is time to begin anew."""
        parts = self.families or (), self.places, self.problems, self.timed
        return max(map(len, parts)) > SPARE_ANSWERS


class KnownPlaces:
    """Keeps jobs' nodes and their counts, for a small pool whose hosts stay as they are.

    Jobs share one if they have the same place in a family, which shows that nothing else tells them
    apart, and that the count does not depend on their submitters' usage.
    """

    def __init__(self, inputs: CycleInputs, nodes: Nodes) -> None:
        self._inputs, self._nodes = inputs, nodes

    def of(
        self, submitter: SubmitterState, pending: PendingRequest, find: _Find, enough: float
    ) -> float:
        """Return `places_for` a job, or 0 if that is not worth remembering.

        A job of several parts has infinitely many if it fits at all.
        """
        if (key := self._key(submitter, pending)) is None:
            return 0
        assert self._answers
        if (places := self._answers.places.get((key, enough))) is None:
            problem, places = self.problem(submitter, pending, find), 0
            if problem and not problem.sizes:
                places = inf if pending.layouts else places_for(problem, pending.amounts, enough)
            self._answers.places[key, enough] = places
        return places

    def problem(
        self, submitter: SubmitterState, pending: PendingRequest, find: _Find
    ) -> LayoutProblem | None:
        """Return what `find` gives: a job with the nodes that suit it, but in any order."""
        if (key := self._key(submitter, pending)) is None:
            return find()
        assert self._answers
        if known := self._answers.problems.get(key):
            return LayoutProblem(known[0], self._nodes, known[1], ())
        if (problem := find()) and not problem.sizes:
            self._answers.problems[key] = problem.layout, problem.chunks
        return problem

    def _key(self, submitter: SubmitterState, pending: PendingRequest) -> Hashable | None:
        """Return what is equal for jobs with the same answers in every cycle, if anything is."""
        answers = self._answers
        if not answers or answers.families is None or answers.families.slots.are_kept:
            return None
        if (member := answers.families.of(pending.request)) is None:
            return None
        if member.family not in answers.timed:
            answers.timed[member.family] = answers.families.may_read_clock(pending.request.ad)
        if answers.timed[member.family] or not all(map(_is_uniform, pending.layouts)):
            return None
        layouts = pending.request.ad.attributes[attr.LAYOUTS].text if pending.layouts else ""
        return member, layouts, submitter.origin.schedd, *pending.amounts.items()

    @cached_property
    def _answers(self) -> _Answers | None:
        cache = self._inputs.cache
        if not cache.is_kept or len(self._inputs.slots.hosts or self._nodes.slots) > MOST_SLOTS:
            return None
        drained = self._nodes.drained
        last: _Answers | None = cache.parts.get("places")
        if last is None or last.drained != drained:
            cache.parts["places"] = _Answers(drained)
            return None
        if last.families is None or last.is_full:
            families = Families(self._inputs.policy, SlotUses(drained))
            last = cache.parts["places"] = _Answers(drained, families)
        else:
            last.families.keep_only(self._inputs.snapshot.submitters)
        return last
