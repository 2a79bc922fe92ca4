"""What the accountant remembers from one cycle to the next. Current usage is never part of it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from negotiator.model.jobs import JobId

#: The real priority of an account that has used nothing. Lower is better, and none is lower.
BEST_PRIORITY = 0.5
#: No effective priority is worse than this, so that the arithmetic of shares cannot overflow.
WORST_PRIORITY = 1e30


class Lease(NamedTuple):
    """The term of a factor, ceiling or floor that was set for a time."""

    #: By the system's clock, as in HTCondor.
    ends: int
    #: The value that then comes back.
    before: float | None


class Account(NamedTuple):
    """The record of a submitter or a group."""

    real_priority: float = BEST_PRIORITY
    #: Set by an administrator.
    factor: float | None = None
    #: The configured factor when the account was first seen, which HTCondor's rules keep.
    first_factor: float | None = None
    ceiling: float | None = None
    floor: float = 0.0
    #: Slot-seconds and weight-seconds, undecayed. A group's exclude its subgroups'.
    accumulated_usage: float = 0.0
    weighted_accumulated_usage: float = 0.0
    begin_usage_time: float | None = None
    last_usage_time: float | None = None
    #: Unit-seconds of each resource but memory and disk, by lower-case name, such as `gpus`.
    resource_usage: Mapping[str, float] = {}
    #: The most that it may hold of `cpus`, `memory` or `gpus`.
    resource_ceilings: Mapping[str, float] = {}
    #: By the field that is set for a time.
    leases: Mapping[str, Lease] = {}

    def with_real_priority(self, real: float) -> "Account":
        """Return a copy with another real priority.

        Every cycle does this to every account, and `_replace` takes three times as long.
        """
        fields: list[object] = [*self]
        fields[_REAL_PRIORITY] = real
        return tuple.__new__(Account, fields)


_REAL_PRIORITY = Account._fields.index("real_priority")


class ReservedJob(NamedTuple):
    """A job that holds a backfill reservation."""

    submitter: str
    job: JobId


class Owed(NamedTuple):
    """What a group or a submitter is owed from one cycle to the next."""

    weight: float
    #: Whether it has idle jobs that could run.
    is_waiting: bool
    #: The most credit or debt that it may have.
    bound: float
    #: The weight that stands idle for its jobs, and counts as received.
    wasted: float = 0.0
    #: Those of a group, by name.
    submitters: Mapping[str, "Owed"] = {}
    #: The usage, beyond its quota, that a group has been paid back with. Nobody may preempt it.
    protected: float = 0.0


class Spending(NamedTuple):
    """What a user's costly expressions have taken of its budget."""

    since: float
    steps: float
    #: By job, the periods for which it must yet rest, and the limit that it passed, if any.
    costly: Mapping[str, tuple[int, str]]


@dataclass(frozen=True, slots=True)
class Ledger:
    """The accounts of submitters and groups, and all else that one cycle leaves the next."""

    #: The moment up to which usage has been charged. With None, no time passes.
    updated: float | None = None
    submitters: Mapping[str, Account] = field(default_factory=dict)
    #: By lower-case name. A group that leaves the configuration keeps its record.
    groups: Mapping[str, Account] = field(default_factory=dict)
    #: Each group's own quota in the last cycle, by lower-case name.
    #: None for a saved pool, which is taken to have had a cycle with today's quotas.
    last_quotas: Mapping[str, float] | None = None
    #: When each group last had its turn at the remainders, by lower-case name.
    last_served: Mapping[str, float] = field(default_factory=dict)
    #: Weight-seconds that are yet to be paid back. Groups go by lower-case name.
    group_credit: Mapping[str, float] = field(default_factory=dict)
    submitter_credit: Mapping[str, float] = field(default_factory=dict)
    #: By group. A restart forgets it, so no credit is earned while nothing negotiates.
    owed: Mapping[str, Owed] = field(default_factory=dict)
    #: By submitter, the seconds of its longest job that has ended, if that is long. They fade.
    longest_runs: Mapping[str, float] = field(default_factory=dict)
    #: The jobs that had reservations or held room in the last cycle. A restart forgets them.
    reserved: tuple[ReservedJob, ...] = ()
    #: By user, for those who own costly jobs. A restart forgets it.
    spending: Mapping[str, Spending] = field(default_factory=dict)

    def shifted(self, seconds: float) -> "Ledger":
        """Return the ledger as it reads on a clock that is set forward by `seconds`."""
        served = {name: moment + seconds for name, moment in self.last_served.items()}
        return replace(self, updated=self.updated and self.updated + seconds, last_served=served)
