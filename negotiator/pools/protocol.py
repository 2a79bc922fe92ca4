"""What the cycle's callers need of a pool."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Protocol

from negotiator.matchmaker.outcome import Outcome
from negotiator.model.claims import Claim
from negotiator.model.snapshot import Snapshot
from negotiator.policy.policy import Policy

if TYPE_CHECKING:
    from negotiator.config.configuration import Configuration


class LivePool(Protocol):
    """A pool that a long-running loop drives. `claims` and `prepare` may not wait for a peer."""

    def snapshot(self, policy: Policy, now: float) -> Snapshot:
        """Return the pool as it is. The policy says which job attributes are significant."""

    def carry_out(self, outcome: Outcome) -> None:
        """Act on the matches of a cycle that ran on the last snapshot."""

    def claims(self) -> Sequence[Claim]:
        """Return the claims as they were last known, to charge usage between cycles."""

    def prepare(self, configuration: "Configuration") -> Callable[[], None]:
        """Refuse a new configuration, or return a function that adopts it and cannot fail."""
