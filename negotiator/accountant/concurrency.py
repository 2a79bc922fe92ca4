"""Concurrency limits: pool-wide counters of tokens, such as licences."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from math import inf
from operator import attrgetter
from typing import NamedTuple

from negotiator.model.claims import Claim
from negotiator.policy.policy import Policy


class Shortage(NamedTuple):
    name: str
    used: float
    wanted: float
    allowed: float


@lru_cache(maxsize=4096)
def parse_limits(limits: str) -> Mapping[str, float]:
    """Read `matlab, DB:2` as `{"matlab": 1, "db": 2}`. An amount that is not positive is 1."""
    tokens: dict[str, float] = {}
    for entry in limits.lower().replace(",", " ").split():
        name, _, text = entry.partition(":")
        try:
            amount = float(text)
        except ValueError:
            amount = 1.0
        tokens[name] = tokens.get(name, 0.0) + (amount if 0 < amount < inf else 1.0)
    return tokens


def configured_limit(name: str, policy: Policy) -> float | None:
    """Return `<name>_LIMIT`, else the default of its set; None if only the general one applies."""
    if name in policy.concurrency_limits:
        return policy.concurrency_limits[name]
    family, dot, _ = name.rpartition(".")
    return policy.concurrency_set_limits.get(family) if dot else None


class ConcurrencyLimits:
    def __init__(self, policy: Policy, claims: Iterable[Claim]) -> None:
        self._policy = policy
        self.used: dict[str, float] = defaultdict(float)
        for claim in filter(attrgetter("concurrency_limits"), claims):
            if claim.end is None:
                self.take(claim.concurrency_limits)

    def allowed(self, name: str) -> float:
        limit = configured_limit(name, self._policy)
        return self._policy.default_concurrency_limit if limit is None else limit

    def unused(self, name: str) -> float:
        return self.allowed(name) - self.used.get(name, 0.0)

    def shortages(self, limits: str) -> Iterator[Shortage]:
        """Yield each of a job's limits for which used + wanted > allowed."""
        for name, wanted in parse_limits(limits).items():
            used, allowed = self.used.get(name, 0.0), self.allowed(name)
            if used + wanted > allowed:
                yield Shortage(name, used, wanted, allowed)

    def take(self, limits: str) -> None:
        for name, amount in parse_limits(limits).items():
            self.used[name] += amount
