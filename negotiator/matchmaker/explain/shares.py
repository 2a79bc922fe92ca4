"""Reasons that lie in how the pool is divided, and in no cap."""

from functools import cached_property

from negotiator.groups.tree import Group
from negotiator.matchmaker.inputs import CycleInputs
from negotiator.matchmaker.outcome import Obstacle, Reason
from negotiator.matchmaker.state import CycleState
from negotiator.matchmaker.submitters import SubmitterState
from negotiator.model.figures import TOLERANCE, shown
from negotiator.model.text import some_of

_MOST_NAMED = 3


class ShareObstacles:
    """Says how the shares of a cycle that is over stand in a job's way."""

    def __init__(self, inputs: CycleInputs, state: CycleState) -> None:
        self._inputs, self._usage, self._stats = inputs, state.usage, state.stats

    def spent(self, submitter: SubmitterState, wanted: float) -> Reason:
        """Return whose share ran out before a job of this weight: its group's, or its owner's."""
        name, group, shares = submitter.name, submitter.group, self._stats.shares
        used, limit = self._usage.own[group], self._stats.limits.get(group)
        if limit is not None and (used + wanted > limit or name not in shares):
            message = f"group {group.name} has {shown(used)} in use of the {shown(limit)} allocated"
            allocated = Reason(Obstacle.GROUP_QUOTA, message, group.name, used, wanted, limit)
            return self.no_quota(group, wanted) or allocated
        used, (_, share) = self._usage.submitters[name], shares.get(name, (0.0, 0.0))
        message = f"{name} has {shown(used)} in use, and a fair share of {shown(share)}"
        return Reason(Obstacle.FAIR_SHARE, message, name, used, wanted, share)

    def no_quota(self, group: Group, wanted: float) -> Reason | None:
        """Return a reason if the group has no quota, and others wait for all that comes free."""
        if not self._inputs.policy.groups or self._has_part(group) or not self._served_first:
            return None
        cause = f"group {group.name} has no quota of its own"
        if group.parent is None:
            cause = "it is in no group, and the groups' quotas leave nothing for such jobs"
        others = some_of(self._served_first, _MOST_NAMED)
        message = f"{cause}, so it is passed over while jobs of {others} can use what comes free"
        return Reason(Obstacle.GROUP_QUOTA, message, group.name, self._usage.own[group], wanted, 0)

    def _has_part(self, group: Group) -> bool:
        allocation = self._stats.allocations.get(group, 0)
        return max(self._inputs.quotas[group].own, allocation) > TOLERANCE

    @cached_property
    def _served_first(self) -> list[str]:
        """The groups that have a part of the pool, and idle jobs."""
        waiting = {each.group for each in self._inputs.submitters if any(each.backlog())}
        return sorted(group.name for group in waiting if self._has_part(group))
