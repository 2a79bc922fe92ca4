"""The ledger in the store, and as JSON."""

import math
from dataclasses import replace
from typing import Any

from negotiator.accountant.leases import ATTRIBUTES
from negotiator.accountant.ledger import Account, Lease, Ledger
from negotiator.store.database import MALFORMED, Store, decode, encode

_KINDS = ("submitters", "groups")


def ledger_to_json(ledger: Ledger) -> dict[str, Any]:
    """Return what is stored of a ledger as plain data: its header and all its accounts."""
    accounts = {
        kind: {name: _fields(account) for name, account in getattr(ledger, kind).items()}
        for kind in _KINDS
    }
    return _header_fields(ledger) | accounts


def _header_fields(ledger: Ledger) -> dict[str, Any]:
    quotas = ledger.last_quotas
    return {
        "updated": ledger.updated,
        "last_quotas": None if quotas is None else dict(quotas),
        "last_served": dict(ledger.last_served),
        "group_credit": dict(ledger.group_credit),
        "submitter_credit": dict(ledger.submitter_credit),
        "longest_runs": dict(ledger.longest_runs),
    }


def _fields(account: Account) -> dict[str, Any]:
    return account._asdict() | {"resource_usage": dict(account.resource_usage)}


def ledger_from_json(fields: dict[str, Any]) -> Ledger:
    """Return the ledger that `ledger_to_json` gave these fields for."""
    accounts: dict[str, Any] = {
        kind: {name: _account(account) for name, account in fields[kind].items()} for kind in _KINDS
    }
    return _header(fields | accounts)


def load_ledger(store: Store) -> Ledger | None:
    """Return the stored ledger, or None if none was ever saved."""
    ledger: Ledger | None = store.get("ledger", read=_header)
    rows = store.rows("SELECT kind, name, account, hex(name) FROM accounts")
    if ledger is None and not rows:
        return None
    accounts: dict[str, Any] = {kind: {} for kind in _KINDS}
    for kind, name, account, digits in rows:
        try:
            accounts[kind][decode(name)] = _account(decode(account))
        except MALFORMED as error:
            removal = f"DELETE FROM accounts WHERE hex(name) = '{digits}'"
            raise store.damaged(f"the account {name} cannot be read", removal) from error
    return replace(ledger or Ledger(last_quotas={}), **accounts)


def _header(fields: dict[str, Any]) -> Ledger:
    ledger = Ledger(**fields)
    _require_numbers(ledger.updated, *ledger.last_served.values())
    _require_numbers(*(ledger.last_quotas or {}).values())
    credit = (*ledger.group_credit.values(), *ledger.submitter_credit.values())
    if not all(map(math.isfinite, (*credit, *ledger.longest_runs.values()))):
        raise ValueError("not finite")
    return ledger


def _account(fields: dict[str, Any]) -> Account:
    account = Account(**fields)
    if leases := {key: Lease(*each) for key, each in account.leases.items()}:
        if not leases.keys() <= ATTRIBUTES.keys():
            raise ValueError("cannot be leased")
        _require_numbers(*(value for each in leases.values() for value in each))
        account = account._replace(leases=leases)
    by_resource = (*account.resource_usage.values(), *account.resource_ceilings.values())
    _require_numbers(*by_resource, *(value for value in account if not isinstance(value, dict)))
    return account


def _require_numbers(*values: object) -> None:
    if not all(value is None or isinstance(value, int | float) for value in values):
        raise TypeError("not a number")


def save_ledger(
    store: Store, ledger: Ledger, logged: float = math.inf, stored: Ledger | None = None
) -> None:
    """Replace the stored ledger, and drop the ended claims that are of no further use.

    Those are the ones that it has charged, and that usage over time has `logged`. Given the ledger
    that is `stored`, only the accounts that differ from it are written.
    """
    changed, gone = [], []
    for kind in _KINDS:
        accounts, before = getattr(ledger, kind), getattr(stored or Ledger(), kind)
        gone += [(kind, encode(name)) for name in before if name not in accounts]
        changed += [
            (kind, encode(name), encode(_fields(account)))
            for name, account in accounts.items()
            if account is not before.get(name)
        ]
    with store.transaction() as database:
        if stored is None:
            database.execute("DELETE FROM accounts")
        database.executemany("DELETE FROM accounts WHERE kind = ? AND name = ?", gone)
        database.executemany("REPLACE INTO accounts VALUES (?, ?, ?)", changed)
        counted = min(ledger.updated or -math.inf, logged)
        database.execute("DELETE FROM ended_claims WHERE ended <= ?", (counted,))
        store.put("ledger", _header_fields(ledger))
