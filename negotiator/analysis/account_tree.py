"""Accounting ads arranged as the group tree, so that a figure can be summed over a subtree."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from negotiator.expr import ClassAd
from negotiator.model.ads import number, string
from negotiator.policy.policy import ROOT_GROUP


@dataclass(eq=False)
class AccountNode:
    """An accounting ad, with the subgroups and users that are directly under it."""

    ad: ClassAd
    now: float
    subgroups: list["AccountNode"] = field(default_factory=list)
    users: list["AccountNode"] = field(default_factory=list)

    @property
    def name(self) -> str:
        """The name of the group or submitter, as its ad spells it."""
        return string(self.ad, "name")

    @property
    def is_group(self) -> bool:
        """Whether the account is a group's, and not a submitter's."""
        return self.ad.flag("isaccountinggroup")

    def own(self, attribute: str) -> float:
        """Return a number from this account's ad, or 0 if it has none."""
        return number(self.ad, attribute)

    def subtree(self, attribute: str) -> list[float]:
        """Return that number of this account and of every group below it, but of no user below."""
        below = (value for group in self.subgroups for value in group.subtree(attribute))
        return [self.own(attribute), *below]


def by_priority(node: AccountNode) -> tuple[float, str]:
    """Return a sort key that puts the best effective priority first, with ties by name."""
    return node.own("priority"), node.name


def build_tree(nodes: Sequence[AccountNode]) -> list[AccountNode]:
    """Hang each entry under its group, and return those at the top."""
    groups = {node.name.lower(): node for node in nodes if node.is_group}
    if groups.keys() == {ROOT_GROUP}:
        groups = {}
    tops: list[AccountNode] = []
    for name, group in sorted(groups.items()):
        parent = groups.get(name.rpartition(".")[0] or ROOT_GROUP) if name != ROOT_GROUP else None
        (parent.subgroups if parent else tops).append(group)
    for user in sorted((node for node in nodes if not node.is_group), key=by_priority):
        parent = groups.get(string(user.ad, "accountinggroup").lower() or ROOT_GROUP)
        (parent.users if parent else tops).append(user)
    return tops
