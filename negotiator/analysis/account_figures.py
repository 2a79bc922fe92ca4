"""The quotas, priorities and usage of every group and submitter at one moment."""

from collections.abc import Sequence
from typing import NamedTuple

from negotiator.accountant.ledger import Account
from negotiator.groups.quotas import Quota
from negotiator.groups.tree import Group


class GroupAccount(NamedTuple):
    """A group's figures. Demand and usage are those of its own submitters, unless said."""

    group: Group
    quota: Quota
    sort_key: float
    demand: float
    effective_priority: float
    factor: float
    slots: int
    usage: float
    subtree_usage: float
    last_served: float | None
    #: Its record in the ledger, and those of its subgroups that have left the configuration.
    records: Sequence[Account]
    credit: float
    #: The usage that it is being paid back with, which nobody may preempt.
    protected: float


class SubmitterAccount(NamedTuple):
    """A submitter's figures, beside its record in the ledger."""

    name: str
    group: Group
    effective_priority: float
    factor: float
    idle_jobs: int
    slots: int
    usage: float
    record: Account
    credit: float


class PoolAccounts(NamedTuple):
    """The figures of all accounts, charged up to `now`."""

    now: float
    #: Parents first.
    groups: Sequence[GroupAccount]
    #: By name.
    submitters: Sequence[SubmitterAccount]
