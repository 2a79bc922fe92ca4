"""One round's allocation: each group gets its demand up to its quota, then a part of the surplus.

Surplus is shared from the leaves up, so siblings are served before cousins. The claimants at a
group are its own submitters and each child that accepts surplus. A child claims for its own
submitters and for the descendants that it reaches through accepting groups only. Refusing surplus
stops a group from importing it, but not from exporting its own.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from math import floor, inf

from negotiator.groups.quotas import Quota, sum_left_to_right
from negotiator.groups.sharing import Claimant, round_robin, water_fill
from negotiator.groups.tree import Group, GroupTree

_Divide = Callable[[float, Sequence[Claimant]], tuple[list[float], float]]


@dataclass(frozen=True, slots=True)
class Allocation:
    """What each group is given in one round, and what it still wants."""

    #: What each group's own submitters may hold, and how much more they want.
    granted: Mapping[Group, float]
    unmet: Mapping[Group, float]
    #: The groups that were dealt a slot from the remainders.
    served: frozenset[Group] = frozenset()


def allocate(
    tree: GroupTree, quotas: Mapping[Group, Quota], demand: Mapping[Group, float]
) -> Allocation:
    """Give each group its demand up to its own quota, and share out what others leave."""
    granted = {group: min(demand[group], quotas[group].own) for group in tree.groups}
    unmet = {group: demand[group] - granted[group] for group in tree.groups}
    spare = {group: quotas[group].own - granted[group] for group in tree.groups}
    if any(unmet.values()) and any(spare.values()):
        _SurplusSharing(quotas, granted, unmet, water_fill, last_served={}).share(tree, spare)
    return Allocation(granted, unmet)


def in_whole_slots(
    allocation: Allocation,
    tree: GroupTree,
    quotas: Mapping[Group, Quota],
    last_served: Mapping[str, float],
) -> Allocation:
    """Round each allocation down, and deal the pooled fractions out again as whole slots."""
    granted = {group: float(floor(amount)) for group, amount in allocation.granted.items()}
    spare = {group: allocation.granted[group] - granted[group] for group in granted}
    unmet = {g: float(floor(allocation.unmet[g] + spare[g] + 0.5)) for g in granted}
    sharing = _SurplusSharing(quotas, granted, unmet, round_robin, last_served)
    sharing.share(tree, spare)
    return Allocation(granted, unmet, frozenset(sharing.served))


def divide_cap(
    amount: float,
    claims: Mapping[str, float],
    weights: Mapping[str, float],
    tree: GroupTree,
    quotas: Mapping[Group, Quota],
) -> dict[str, float]:
    """Return each submitter's part of a cap. `weights` say how those of one group compare."""
    groups, totals = list(map(tree.group_of, claims)), defaultdict[Group, float](float)
    for name, group in zip(claims, groups, strict=True):
        totals[group] += weights[name]
    claimants = [
        Claimant(claim, quotas[group].own * weights[name] / totals[group], last_served=0)
        for (name, claim), group in zip(claims.items(), groups, strict=True)
    ]
    return dict(zip(claims, water_fill(amount, claimants)[0], strict=True))


class _SurplusSharing:
    """Moves spare quota to unmet demand, updating `granted` and `unmet` in place."""

    def __init__(
        self,
        quotas: Mapping[Group, Quota],
        granted: dict[Group, float],
        unmet: dict[Group, float],
        divide: _Divide,
        last_served: Mapping[str, float],
    ) -> None:
        self._quotas = quotas
        self._granted = granted
        self._unmet = unmet
        self._divide = divide
        self._last_served = last_served
        #: How each subtree stands at its parent.
        self._subtrees: dict[Group, Claimant] = {}
        self.served: set[Group] = set()

    def share(self, tree: GroupTree, spare: Mapping[Group, float]) -> None:
        """Share each subtree's spare quota within it, and pass the rest to its parent."""
        exported: dict[Group, float] = {}
        for group in reversed(tree.groups):
            own = self._own_claimant(group)
            weight = self._quotas[group].subtree
            if not group.children:
                self._subtrees[group] = Claimant(own.claim, weight, own.last_served)
                exported[group] = spare[group]
                continue
            claimants = [own, *[self._subtrees[child] for child in self._claiming_children(group)]]
            self._subtrees[group] = Claimant(
                claim=sum_left_to_right([claimant.claim for claimant in claimants]),
                weight=weight,
                last_served=min((c.last_served for c in claimants if c.claim > 0), default=inf),
            )
            surplus = sum_left_to_right(
                [spare[group], *[exported[child] for child in group.children]]
            )
            exported[group] = self._hand_down(group, surplus)

    def _hand_down(self, group: Group, amount: float) -> float:
        """Divide `amount` within the group's subtree, and return what nobody there can use."""
        subtree = self._subtrees[group]
        if amount <= 0 or subtree.claim <= 0:
            return max(0.0, amount)
        recipients = self._claiming_children(group)
        claimants = [self._subtrees[child] for child in recipients]
        if self._unmet[group] > 0:
            recipients.append(group)
            claimants.append(self._own_claimant(group))

        if amount >= subtree.claim:
            awards, left = [claimant.claim for claimant in claimants], amount - subtree.claim
            self._subtrees[group] = subtree._replace(claim=0.0)
        else:
            awards, left = self._divide(amount, claimants)
            self._subtrees[group] = subtree._replace(
                claim=subtree.claim - sum_left_to_right(awards)
            )

        for recipient, award in zip(recipients, awards, strict=True):
            if award > 0:
                self.served.add(recipient)
            if recipient is group:
                self._granted[group] += award
                self._unmet[group] -= award
            else:
                self._hand_down(recipient, award)
        return left

    def _own_claimant(self, group: Group) -> Claimant:
        last_served = self._last_served.get(group.key, 0.0)
        return Claimant(self._unmet[group], self._quotas[group].own, last_served)

    def _claiming_children(self, group: Group) -> list[Group]:
        return [
            child
            for child in group.children
            if child.policy.accept_surplus and self._subtrees[child].claim > 0
        ]
