"""What groups and users used over a period, against what they were entitled to."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self


class AccountUsage(NamedTuple):
    """What one user or group used in a period. A group's figures cover its subtree."""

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
    #: Received / owed, given the jobs that could run; and the longest spell with under 3/4 of that.
    #: Both are None for a time of which that is not known.
    received_of_owed: float | None = None
    longest_short_hours: float | None = None


class UsageHistory(NamedTuple):
    """Every account's usage between two times."""

    start: float
    end: float
    #: In the order of the tree.
    accounts: Sequence[AccountUsage]

    def to_json(self) -> dict[str, Any]:
        """Return the history as plain dicts and lists."""
        return self._asdict() | {"accounts": [account._asdict() for account in self.accounts]}

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        """Return the history that `to_json` wrote."""
        return cls(data["start"], data["end"], [AccountUsage(**each) for each in data["accounts"]])


class UsageSeries(NamedTuple):
    """What one account used and was entitled to, as means between each time and the next."""

    name: str
    #: One more than there are values.
    times: Sequence[float]
    used: Sequence[float]
    entitled: Sequence[float]
