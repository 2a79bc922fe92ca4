"""Quotas, as they flow down the tree from the size of the pool."""

from typing import NamedTuple

from negotiator.groups.tree import Group, GroupTree


class Quota(NamedTuple):
    """A group's quota in weight, once the pool's size is known."""

    #: For the group with all its subgroups.
    subtree: float
    #: For the group's own submitters.
    own: float


def assign_quotas(tree: GroupTree, pool_size: float, oversubscribe: bool) -> dict[Group, Quota]:
    """Return each group's quota.

    Where a group has Q, and its children's static quotas sum to s and their fractions to d:

        A                = s if oversubscribing, else min(s, Q)
        Q(static child)  = configured * A / s
        Q(dynamic child) = fraction * max(0, Q - A) / max(1, d)
        own quota        = max(0, Q - the children's Q)

    When oversubscribing, every group but the root keeps its whole Q as well as handing it down.
    """
    quotas = {}
    subtree = {tree.root: pool_size}
    for group in tree.groups:
        total = subtree[group]
        shares = _divide(group.children, total, oversubscribe)
        subtree.update(zip(group.children, shares, strict=True))
        keeps_all = oversubscribe and group is not tree.root
        quotas[group] = Quota(
            total, total if keeps_all else max(0.0, total - sum_left_to_right(shares))
        )
    return quotas


def _divide(children: list[Group], total: float, oversubscribe: bool) -> list[float]:
    if total <= 0:
        return [0.0] * len(children)
    static = sum_left_to_right([child.policy.quota for child in children if child.policy.static])
    dynamic = sum_left_to_right(
        [child.policy.quota for child in children if not child.policy.static]
    )
    for_static = static if oversubscribe else min(static, total)
    static_scale = for_static / (static or 1)
    dynamic_scale = max(0.0, total - for_static) / max(dynamic, 1)
    return [
        child.policy.quota * (static_scale if child.policy.static else dynamic_scale)
        for child in children
    ]


def sum_left_to_right(terms: list[float]) -> float:
    """Add from left to right, as HTCondor does.

    Limits are truncated, so the last bit decides between 5.999... and 6. From Python 3.12 on,
    `sum` corrects its rounding errors and would decide otherwise.
    """
    total = 0.0
    for term in terms:
        total += term
    return total
