"""Keeping a job that weighs little, but is wide in some resource, from taking all of that.

Of a resource that others wait for too, a submitter goes first only for its part of the pool.
"""

from collections import defaultdict
from collections.abc import Sequence
from math import floor

from negotiator.matchmaker.backfill.occupancy import Occupancy
from negotiator.matchmaker.fairshare.demand import Demand, Runnable
from negotiator.matchmaker.fairshare.targets import Share
from negotiator.matchmaker.inputs import CycleInputs

#: A job weighs too little for a resource if its part of that is so many times its part by weight.
_UNDERPRICED = 1.25


class ResourceShares:
    """Counts what the wide jobs of one cycle take of the resources that they are wide in."""

    def __init__(
        self, inputs: CycleInputs, waiting: Sequence[Runnable], demand: Demand, occupancy: Occupancy
    ) -> None:
        self._inputs, self._demand, self._occupancy = inputs, demand, occupancy
        self._wanted_by: dict[str, set[str]] = defaultdict(set)
        for each in waiting:
            for resource in each.amounts:
                self._wanted_by[resource].add(each.submitter.name)
        self._counted: dict[tuple[str, str], float] = {}

    def allow(self, each: Runnable, jobs: int, group: Share, share: Share) -> int:
        """Return how many of these jobs may go first, and count them."""
        name, size, counted = each.submitter.name, self._inputs.slots.size_for_quotas, self._counted
        quota = self._inputs.quotas[each.submitter.group].own / len(group.submitters)
        keys = []
        for resource, amount in each.amounts.items():
            total = self._demand.total(resource)
            is_underpriced = amount / total * size > _UNDERPRICED * each.weight
            if is_underpriced and len(self._wanted_by[resource]) > 1:
                keys.append(key := (name, resource))
                if key not in counted:
                    own = self._occupancy.jobs_of(name)
                    counted[key] = sum([job.amounts.get(resource, 0) for job in own])
                left = max(share.target, quota) / size * total - counted[key]
                jobs = max(0, min(jobs, floor(left / amount + 0.5)))
        for key in keys:
            counted[key] += jobs * each.amounts[key[1]]
        return jobs
