"""Concurrency limits: pool-wide counters of things that jobs name, such as licences."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import lru_cache
from math import inf
from operator import attrgetter

from negotiator.model.claims import Claim
from negotiator.policy.policy import Policy

#: The limit on the running tasks of an array, which has its size in its name.
_ARRAY_LIMIT = re.compile(r"\barray_([0-9]+)\.at_most_([0-9]{1,9})\b")


def array_limit(cluster: int | str, cap: int | str) -> str:
    """Return the name of the limit that lets only `cap` jobs of a cluster run at once."""
    return f"array_{cluster}.at_most_{cap}"


def array_cap(limits: str) -> int | None:
    """Return how many tasks of an array a list of limits lets run at once, if it says."""
    return int(found[2]) if (found := _ARRAY_LIMIT.search(limits)) else None


def array_limit_for(limits: str, cluster: int) -> str:
    """Return a list of limits in which that of an array is this cluster's."""
    return _ARRAY_LIMIT.sub(lambda limit: array_limit(cluster, limit[2]), limits)


def without_array_limits(limits: str) -> str:
    """Return a list of limits without those of arrays."""
    entries = limits.replace(",", " ").split()
    kept = [entry for entry in entries if not _ARRAY_LIMIT.search(entry.lower())]
    return limits if kept == entries else ",".join(kept)


@lru_cache(maxsize=4096)
def parse_limits(limits: str) -> Mapping[str, float]:
    """Read `matlab, DB:2` as `{"matlab": 1, "db": 2}`. An amount that is not positive is 1."""
    amounts: dict[str, float] = {}
    for entry in limits.lower().replace(",", " ").split():
        name, _, text = entry.partition(":")
        try:
            amount = float(text)
        except ValueError:
            amount = 1.0
        amounts[name] = amounts.get(name, 0.0) + (amount if 0 < amount < inf else 1.0)
    return amounts


def configured_limit(name: str, policy: Policy) -> float | None:
    """Return `<name>_LIMIT`, else the default of its set; None if only the general one applies."""
    if name in policy.concurrency_limits:
        return policy.concurrency_limits[name]
    if array := _ARRAY_LIMIT.fullmatch(name):
        return int(array[2])
    family, dot, _ = name.rpartition(".")
    return policy.concurrency_set_limits.get(family) if dot else None


class ConcurrencyLimits:
    """How much of each concurrency limit is in use."""

    def __init__(self, policy: Policy, claims: Iterable[Claim]) -> None:
        self._policy = policy
        self.used: dict[str, float] = defaultdict(float)
        for claim in filter(attrgetter("concurrency_limits"), claims):
            if claim.end is None:
                self.take(claim.concurrency_limits)

    def allowed(self, name: str) -> float:
        """Return the size of the limit with this lower-case name."""
        limit = configured_limit(name, self._policy)
        return self._policy.default_concurrency_limit if limit is None else limit

    def unused(self, name: str) -> float:
        """Return how much of the limit is free."""
        return self.allowed(name) - self.used.get(name, 0.0)

    def take(self, limits: str) -> None:
        """Count a job that names these limits."""
        for name, amount in parse_limits(limits).items():
            self.used[name] += amount
