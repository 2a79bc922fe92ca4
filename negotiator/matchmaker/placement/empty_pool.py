"""Where a job could run if the jobs that are there now were gone."""

from dataclasses import replace
from math import ceil

from negotiator.expr import ClassAd
from negotiator.matchmaker.matching.matcher import Matcher, MatchRequest, Offer
from negotiator.matchmaker.placement.layouts import LayoutProblem, build_problem, part_ad
from negotiator.matchmaker.placement.nodes import Nodes
from negotiator.matchmaker.placement.solver.problem import CORES
from negotiator.model import attributes as attr
from negotiator.model.layouts import CPUS, Layout, Part


class Prospects:
    def __init__(self, nodes: Nodes, matcher: Matcher, request: MatchRequest, job: ClassAd) -> None:
        self._nodes = nodes
        self._matcher = matcher
        self._request = request
        self._job = job

    def build_problem(self, layout: Layout) -> LayoutProblem:
        return build_problem(
            layout, self._job, self._nodes, self._matcher.evaluator, self._suitable
        )

    def ordinary_layout(self) -> list[Layout]:
        """Return an ordinary job as one unit of one part; nothing if no slot would ever have it."""
        offers = [offer for offer, _ in self._offers(self._job)]
        portions = [offer.portion.amounts for offer in offers if offer.portion]
        each = {name: ceil(amount) for name, amount in portions[0].items()} if portions else {}
        each = {CPUS if name.lower() == CORES else name: amount for name, amount in each.items()}
        each[CPUS] = max(1, each.get(CPUS, 1))
        return [Layout((Part(0, 1, each),))] if offers else []

    def _suitable(self, part: Part) -> list[int]:
        """The busiest nodes come first, so that a reservation leaves alone what is free now."""
        ad = part_ad(self._job, part) if attr.LAYOUTS in self._job.attributes else self._job
        free = self._nodes.free
        found = [index for _, nodes in self._offers(ad) for index in nodes]
        return sorted(found, key=lambda index: (free[index].room.get(CORES, 0), index))

    def _offers(self, job: ClassAd) -> list[tuple[Offer, list[int]]]:
        request = replace(self._request, ad=job)
        return [
            (offer, nodes)
            for vacant, nodes in self._nodes.kinds(job)
            if (offer := self._matcher.offer(0, vacant, request))
        ]
