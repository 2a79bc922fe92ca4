"""What an administrator may do to the ledger. Each function returns a new one.

A name is a submitter's, such as `a.ann@example`, unless it is that of a group with a record.
"""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import replace
from math import inf, isfinite
from operator import add
from typing import TypeVar

from negotiator.accountant.leases import with_lease, without_expired_leases, without_lease
from negotiator.accountant.ledger import BEST_PRIORITY, Account, Ledger
from negotiator.errors import NegotiatorError, did_you_mean
from negotiator.model.text import moment
from negotiator.policy.amounts import read_amounts

_T = TypeVar("_T")


def set_factor(ledger: Ledger, name: str, factor: float) -> Ledger:
    """Set an account's priority factor, which then overrides the configured one."""
    _require("a priority factor", factor, least=1)
    return _store(ledger, name, _account(ledger, name)._replace(factor=factor))


def set_priority(ledger: Ledger, name: str, real_priority: float) -> Ledger:
    """Set an account's real priority, which goes on decaying from there."""
    _require("a real priority", real_priority, least=BEST_PRIORITY)
    return _store(ledger, name, _account(ledger, name)._replace(real_priority=real_priority))


def set_ceiling(ledger: Ledger, name: str, ceiling: float | str | None) -> Ledger:
    """Set the most that an account may hold: a weight, or amounts such as `gpus=4`.

    None, or HTCondor's -1, removes both kinds.
    """
    account = _account(ledger, name)
    if ceiling is None or ceiling == -1:
        return _store(ledger, name, account._replace(ceiling=None, resource_ceilings={}))
    if isinstance(ceiling, str):
        return _store(ledger, name, account._replace(resource_ceilings=read_amounts(ceiling)))
    _require("a ceiling (or -1 for none)", ceiling, least=0)
    return _store(ledger, name, account._replace(ceiling=ceiling))


def set_floor(ledger: Ledger, name: str, floor: float) -> Ledger:
    """Set the weight up to which an account is served ahead of fair share."""
    _require("a floor", floor, least=0)
    return _store(ledger, name, _account(ledger, name)._replace(floor=floor))


def lease(ledger: Ledger, name: str, setting: str, value: float, ends: int) -> Ledger:
    """Set a `factor`, `ceiling` or `floor` until `ends`, when its present value comes back."""
    account = _account(ledger, name)
    if setting in account.leases:
        until = moment(account.leases[setting].ends)
        raise NegotiatorError(f"a {setting} lease for {name} is already in effect, until {until}")
    setter = {"factor": set_factor, "ceiling": set_ceiling, "floor": set_floor}[setting]
    leased = getattr(_account(setter(ledger, name, value), name), setting)
    return _store(ledger, name, with_lease(account, setting, leased, ends))


def cancel_lease(ledger: Ledger, name: str, setting: str) -> Ledger:
    """End the lease of a `factor`, `ceiling` or `floor` now."""
    account = _account(ledger, name)
    if setting not in account.leases:
        raise NegotiatorError(f"no {setting} lease is in effect for {name}")
    return _store(ledger, name, without_lease(account, setting))


def set_accumulated(ledger: Ledger, name: str, seconds: float) -> Ledger:
    """Set an account's weighted accumulated usage. The unweighted figure stays."""
    _require("accumulated usage", seconds, least=0)
    return _store(ledger, name, _account(ledger, name)._replace(weighted_accumulated_usage=seconds))


def set_begin_time(ledger: Ledger, name: str, time: float) -> Ledger:
    """Set when the account's accumulated usage began."""
    _require("a time", time, least=0)
    return _store(ledger, name, _account(ledger, name)._replace(begin_usage_time=time))


def set_last_time(ledger: Ledger, name: str, time: float) -> Ledger:
    """Set when the account last held a slot."""
    _require("a time", time, least=0)
    return _store(ledger, name, _account(ledger, name)._replace(last_usage_time=time))


def reset_usage(ledger: Ledger, name: str) -> Ledger:
    """Forget an account's accumulated usage and credit. As in HTCondor, its priority stays."""
    _require_known(ledger, name)
    ledger = _without_credit(ledger, name)
    return _store(ledger, name, _without_usage(_account(ledger, name)))


def reset_all(ledger: Ledger) -> Ledger:
    """Forget the accumulated usage and credit of every submitter and group. Priorities stay."""
    return replace(
        ledger,
        group_credit={},
        submitter_credit={},
        submitters={name: _without_usage(account) for name, account in ledger.submitters.items()},
        groups={name: _without_usage(account) for name, account in ledger.groups.items()},
    )


def delete(ledger: Ledger, name: str) -> Ledger:
    """Remove an account, with its settings and usage. It must exist."""
    _require_known(ledger, name)
    ledger = _without_credit(ledger, name)
    if _is_group(ledger, name):
        return replace(ledger, groups={k: a for k, a in ledger.groups.items() if k != name.lower()})
    return replace(ledger, submitters={k: a for k, a in ledger.submitters.items() if k != name})


def rename(ledger: Ledger, old: str, new: str) -> Ledger:
    """Carry an account over to a new name, adding it to whatever that name already has.

    A group takes its subgroups and their submitters with it: `p.x.ann` becomes `p.y.ann`.
    """
    if old in ledger.submitters:
        return _renamed(ledger, {}, {old: new})
    prefix = f"{old.lower()}."
    groups = [key for key in ledger.groups if f"{key}.".startswith(prefix)]
    members = [name for name in ledger.submitters if name.lower().startswith(prefix)]
    if not groups and not members:
        _require_known(ledger, old)
    keys = {key: new.lower() + key[len(old) :] for key in groups}
    return _renamed(ledger, keys, {name: new + name[len(old) :] for name in members})


def _renamed(ledger: Ledger, groups: Mapping[str, str], submitters: Mapping[str, str]) -> Ledger:
    return replace(
        ledger,
        groups=_moved(ledger.groups, groups, _merged),
        submitters=_moved(ledger.submitters, submitters, _merged),
        group_credit=_moved(ledger.group_credit, groups, add),
        submitter_credit=_moved(ledger.submitter_credit, submitters, add),
    )


def _without_credit(ledger: Ledger, name: str) -> Ledger:
    if _is_group(ledger, name):
        left = {key: each for key, each in ledger.group_credit.items() if key != name.lower()}
        return replace(ledger, group_credit=left)
    left = {key: each for key, each in ledger.submitter_credit.items() if key != name}
    return replace(ledger, submitter_credit=left)


def _moved(
    accounts: Mapping[str, _T], names: Mapping[str, str], merge: Callable[[_T, _T], _T]
) -> dict[str, _T]:
    moved = {name: account for name, account in accounts.items() if name not in names}
    for old, new in names.items():
        if old in accounts:
            moved[new] = merge(accounts[old], moved[new]) if new in moved else accounts[old]
    return moved


def _merged(old: Account, new: Account) -> Account:
    """Return two accounts as one. Usage adds up, and a setting under the new name wins."""
    old = without_expired_leases(old, inf)  # Or what is set for a time would stay for good.
    begins = [time for time in (old.begin_usage_time, new.begin_usage_time) if time is not None]
    lasts = [time for time in (old.last_usage_time, new.last_usage_time) if time is not None]
    return new._replace(
        real_priority=old.real_priority + new.real_priority - BEST_PRIORITY,
        factor=new.factor or old.factor,
        first_factor=old.first_factor or new.first_factor,
        ceiling=old.ceiling if new.ceiling is None else new.ceiling,
        resource_ceilings=new.resource_ceilings or old.resource_ceilings,
        floor=new.floor or old.floor,
        accumulated_usage=old.accumulated_usage + new.accumulated_usage,
        weighted_accumulated_usage=old.weighted_accumulated_usage + new.weighted_accumulated_usage,
        begin_usage_time=min(begins, default=None),
        last_usage_time=max(lasts, default=None),
        resource_usage=dict(Counter(old.resource_usage) + Counter(new.resource_usage)),
    )


def _without_usage(account: Account) -> Account:
    return account._replace(
        accumulated_usage=0.0,
        weighted_accumulated_usage=0.0,
        begin_usage_time=None,
        resource_usage={},
    )


def _is_group(ledger: Ledger, name: str) -> bool:
    return name not in ledger.submitters and name.lower() in ledger.groups


def _account(ledger: Ledger, name: str) -> Account:
    if _is_group(ledger, name):
        return ledger.groups[name.lower()]
    return ledger.submitters.get(name) or Account()


def _store(ledger: Ledger, name: str, account: Account) -> Ledger:
    if _is_group(ledger, name):
        return replace(ledger, groups={**ledger.groups, name.lower(): account})
    return replace(ledger, submitters={**ledger.submitters, name: account})


def _require(what: str, value: float, least: float) -> None:
    if not (isfinite(value) and value >= least):
        raise NegotiatorError(f"{what} must be a number of at least {least:g}, not {value:g}")


def _require_known(ledger: Ledger, name: str) -> None:
    if name not in ledger.submitters and not _is_group(ledger, name):
        hint = did_you_mean(name, [*ledger.submitters, *ledger.groups])
        raise NegotiatorError(f"there is no account named {name}{hint}")
