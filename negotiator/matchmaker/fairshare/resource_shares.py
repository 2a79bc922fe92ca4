"""Keeping a job that weighs little, but is wide in some resource, from taking all of that.

Of a resource that others wait for too, a submitter goes first only for its part of the pool.
"""

from collections.abc import Sequence
from itertools import chain, islice
from math import floor

from negotiator.matchmaker.backfill.occupancy import Occupancy
from negotiator.matchmaker.fairshare.demand import Demand
from negotiator.matchmaker.fairshare.targets import Share
from negotiator.matchmaker.fairshare.waiting import Runnable
from negotiator.matchmaker.inputs import CycleInputs

#: A job weighs too little for a resource if its part of that is so many times its part by weight.
_UNDERPRICED = 1.25


class ResourceShares:
    """Counts what the wide jobs of one cycle take of the resources that they are wide in."""

    def __init__(
        self, inputs: CycleInputs, shares: Sequence[Share], demand: Demand, occupancy: Occupancy
    ) -> None:
        self._inputs, self._demand, self._occupancy = inputs, demand, occupancy
        self._shares = shares
        self._contested: dict[str, bool] = {}
        self._counted: dict[tuple[str, str], float] = {}

    def allow(self, each: Runnable, jobs: int, group: Share, share: Share) -> int:
        """Return how many of these jobs may go first, and count them."""
        name, size, counted = each.submitter.name, self._inputs.slots.size_for_quotas, self._counted
        quota = self._inputs.quotas[each.submitter.group].own / len(group.submitters)
        keys = []
        for resource, amount in each.amounts.items():
            total = self._demand.total(resource)
            is_underpriced = amount / total * size > _UNDERPRICED * each.weight
            if is_underpriced and self._is_contested(resource):
                keys.append(key := (name, resource))
                if key not in counted:
                    own = self._occupancy.jobs_of(name)
                    counted[key] = sum([job.amounts.get(resource, 0) for job in own])
                left = max(share.target, quota) / size * total - counted[key]
                jobs = max(0, min(jobs, floor(left / amount + 0.5)))
        for key in keys:
            counted[key] += jobs * each.amounts[key[1]]
        return jobs

    def _is_contested(self, resource: str) -> bool:
        """Return whether the jobs of more than one submitter wait for a resource."""

        def wants(share: Share) -> bool:
            behind = (pending for rest in share.rests() for pending in rest.pendings)
            asked = chain((e.amounts for e in share.runnable), (e.amounts for e in behind))
            return any(resource in amounts for amounts in asked)

        if resource not in self._contested:
            self._contested[resource] = len([*islice(filter(wants, self._shares), 2)]) > 1
        return self._contested[resource]
