"""The negotiator's settings, and the priorities that its submitters start with."""

from collections import Counter
from collections.abc import Iterator

from tools.make_pool.common import (
    DOMAIN,
    Attributes,
    quote,
)
from tools.make_pool.pool import Pool, Submitter

PRIORITY_FACTOR = 1000.0


def draw_priorities(pool: Pool) -> Iterator[Attributes]:
    """Yield priorities that follow present usage loosely, as in a pool with a past."""
    usage: Counter[Submitter] = Counter()
    for workload, running in zip(pool.workloads, pool.running, strict=True):
        usage[workload.submitter] += workload.shape.cpus * len(running)
    for submitter in pool.submitters:
        real = max(0.5, round(usage[submitter] * pool.rng.lognormvariate(0, 0.3), 2))
        yield {
            "Name": quote(f"{submitter.account}@{DOMAIN}"),
            "Priority": round(real * PRIORITY_FACTOR, 1),
            "PriorityFactor": PRIORITY_FACTOR,
        }


def draw_config(pool: Pool) -> Iterator[str]:
    """Yield the lines of `condor_config`: the groups' quotas, and the preemption policy."""
    yield f"GROUP_NAMES = {', '.join(pool.tree)}"
    yield "GROUP_ACCEPT_SURPLUS = true"
    yield "# Left at true, an inner group keeps the quota that it hands to its children."
    yield "NEGOTIATOR_ALLOW_QUOTA_OVERSUBSCRIPTION = false"
    for name, share in pool.tree.items():
        yield f"GROUP_QUOTA_DYNAMIC_{name} = {share}"
        if name in pool.leaves and pool.rng.chance(0.1):
            yield f"GROUP_ACCEPT_SURPLUS_{name} = false"
    yield f"NEGOTIATOR_CONSIDER_PREEMPTION = {str(pool.preset.preemption).lower()}"
    if pool.preset.preemption:
        yield (
            "PREEMPTION_REQUIREMENTS = SubmitterGroup =?= RemoteGroup"
            " && TotalJobRunTime > 3600 && RemoteUserPrio > SubmitterUserPrio * 1.2"
        )
