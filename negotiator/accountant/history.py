"""What groups and users used over a period, against what they were entitled to."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self


class AccountUsage(NamedTuple):
    """A group's figures are those of its whole subtree."""

    #: `group` or `user`.
    kind: str
    name: str
    #: The group above; empty for the root.
    group: str
    core_hours: float
    gpu_hours: float
    weight_hours: float
    #: In weight, as quotas are.
    entitled_hours: float


class UsageHistory(NamedTuple):
    start: float
    end: float
    #: In the order of the tree.
    accounts: Sequence[AccountUsage]

    def to_json(self) -> dict[str, Any]:
        return self._asdict() | {"accounts": [account._asdict() for account in self.accounts]}

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        return cls(data["start"], data["end"], [AccountUsage(**each) for each in data["accounts"]])


class UsageSeries(NamedTuple):
    """What one account used and was entitled to, as means between each time and the next."""

    name: str
    #: One more than there are values.
    times: Sequence[float]
    used: Sequence[float]
    entitled: Sequence[float]
