"""Policies that speak of resources, put in terms of the one unit of weight.

Both need the pool's totals, which stay the same however its slots are carved.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import lru_cache

from negotiator.expr.parser import parse
from negotiator.expr.unparse import unparse_name
from negotiator.model import attributes as attr
from negotiator.model.amounts import amount_in
from negotiator.model.slots import Slot
from negotiator.policy.policy import GroupPolicy, Policy


def totals_of(slots: Iterable[Slot]) -> dict[str, float]:
    """Return how much the pool has of each resource. Disk is left out: others fill it too."""
    totals: defaultdict[str, float] = defaultdict(float)
    for slot in slots:
        for resource in map(str.lower, slot.resources):
            totals[resource] += amount_in(slot.ad, resource)
    return {
        name: total
        for name, total in totals.items()
        if total > 0 and name != attr.DISK and name.isidentifier()
    }


def with_dominant_weights(policy: Policy, slots: Iterable[Slot]) -> Policy:
    """Spell out `SLOT_WEIGHT = dominant`, if that is the policy's.

        weight = the pool's cores * max over resources r of (amount of r / the pool's r)

    So a job that is mostly cores costs its cores, and one GPU of eight costs an eighth of the pool.
    """
    if not policy.dominant_weights:
        return policy
    return _spelt_out(policy, tuple(sorted(totals_of(slots).items())))


@lru_cache(maxsize=8)  # The same object for the same pool, so that caches can keep their work.
def _spelt_out(policy: Policy, totals: tuple[tuple[str, float], ...]) -> Policy:
    """Return the policy with the expression for dominant weights in a pool of these totals."""
    cores = dict(totals).get(attr.CPUS, 1)
    shares = [
        f"({unparse_name(name)} ?: 0) * {float(cores)!r} / {float(total)!r}"
        for name, total in totals
    ]
    weight = parse(f"max({{ {', '.join(shares) or '0'} }})")
    return replace(policy, slot_weight=weight, force_slot_weight=True)


def with_quotas_in_weight(policy: Policy, slots: Iterable[Slot], size: float) -> Policy:
    """Give each group whose quota is by resource its largest fraction of the pool's weight."""
    if not any(group.resource_quota for group in policy.groups):
        return policy
    totals = totals_of(slots)
    return replace(policy, groups=tuple(_in_weight(each, totals, size) for each in policy.groups))


def _in_weight(group: GroupPolicy, totals: Mapping[str, float], size: float) -> GroupPolicy:
    if not group.resource_quota:
        return group
    shares = [size * n / totals[name] for name, n in group.resource_quota.items() if name in totals]
    return replace(group, static=True, quota=max(shares, default=0.0))
