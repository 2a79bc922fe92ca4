"""What the policy's set of rules means for reading a real pool, and for sending it matches."""

from typing import NamedTuple, Self

from negotiator.policy.policy import Policy


class PoolRules(NamedTuple):
    """The switches of this package. Nothing else in it reads `policy.rules`."""

    #: Whether a submitter that waits for another's job to retire is already counted as using it.
    counts_preempting_claims: bool
    #: Whether a cycle grants several jobs a part each of one partitionable slot, in whole cores.
    carves_slots: bool

    @classmethod
    def of(cls, policy: Policy) -> Self:
        """Return the switches that follow from a policy."""
        rules = policy.rules
        return cls(counts_preempting_claims=rules.hard_caps, carves_slots=rules.carve_slots)
