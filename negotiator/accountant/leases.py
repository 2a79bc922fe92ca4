"""Leases: a factor, ceiling or floor that is set for a time, and HTCondor's attributes for one."""

import math
from collections.abc import Callable
from typing import Any

from negotiator.accountant.ledger import Account, Lease

#: The fields of an account that can be leased, with HTCondor's name for each.
ATTRIBUTES = {"factor": "PriorityFactor", "ceiling": "Ceiling", "floor": "Floor"}
_ENDS, _BEFORE = "LeaseExpiration", "PreLeaseValue"
LEASE_ATTRIBUTES = [name + rest for name in ATTRIBUTES.values() for rest in (_ENDS, _BEFORE)]


def with_lease(account: Account, setting: str, value: float | None, ends: int) -> Account:
    """Return the account with a setting that lasts until `ends`."""
    leases = {**account.leases, setting: Lease(ends, getattr(account, setting))}
    changes: dict[str, Any] = {setting: value, "leases": leases}
    return account._replace(**changes)


def without_lease(account: Account, setting: str) -> Account:
    """Return the account with a leased setting back at the value that it had before."""
    leases = dict(account.leases)
    changes: dict[str, Any] = {setting: leases.pop(setting).before, "leases": leases}
    return account._replace(**changes)


def without_expired_leases(account: Account, now: float) -> Account:
    """Return the account with its settings as they are at `now`."""
    for setting, lease in account.leases.items():
        if lease.ends <= now:
            account = without_lease(account, setting)
    return account


def lease_attributes(account: Account, usual_factor: float | None = None) -> dict[str, float]:
    """Return the attributes that tell of an account's leases.

    `usual_factor` stands in for a factor that was not set before its lease.
    """
    attributes: dict[str, float] = {}
    for setting, (ends, before) in account.leases.items():
        attributes[ATTRIBUTES[setting] + _ENDS] = ends
        if setting != "factor":
            attributes[ATTRIBUTES[setting] + _BEFORE] = -1 if before is None else int(before)
        elif factor := before or usual_factor:
            attributes[ATTRIBUTES[setting] + _BEFORE] = float(factor)
    return attributes


def read_leases(number: Callable[[str], float | None], configured: float) -> dict[str, Lease]:
    """Return the leases in a record, whose attributes `number` gives by lower-case name.

    A factor that was the `configured` one before its lease counts as not set.
    """
    leases = {}
    for setting, name in ATTRIBUTES.items():
        if (ends := number(f"{name}{_ENDS}".lower()) or 0) > 0:
            before = number(f"{name}{_BEFORE}".lower())
            if setting == "floor":
                before = max(0.0, before or 0.0)
            elif before is not None and setting == "factor":
                is_usual = before < 1 or math.isclose(before, configured, abs_tol=1e-6)
                before = None if is_usual else before
            elif before is not None and before < 0:
                before = None
            leases[setting] = Lease(int(ends), before)
    return leases
