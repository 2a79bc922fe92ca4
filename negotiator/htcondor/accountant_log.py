"""`Accountantnew.log`, the journal in which HTCondor's negotiator keeps its ledger."""

import math
import stat
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from negotiator.accountant.leases import LEASE_ATTRIBUTES, lease_attributes, read_leases
from negotiator.accountant.ledger import BEST_PRIORITY, Account, Ledger
from negotiator.accountant.priorities import configured_factor, factor
from negotiator.errors import Location, NegotiatorError
from negotiator.groups.tree import GroupTree
from negotiator.htcondor.journal import (
    Record,
    is_key,
    journal_of,
    record_lines,
    replace_file,
    replay,
)
from negotiator.policy.policy import Policy

MAX_LOG_BYTES = 2**30

_CLOCK, _CUSTOMER = "Accountant.", "Customer."
_NUMBERS = frozenset(
    {
        *("lastupdatetime", "priority", "accumulatedusage", "weightedaccumulatedusage"),
        *("beginusagetime", "lastusagetime", "ceiling", "floor", "priorityfactor"),
        *map(str.lower, LEASE_ATTRIBUTES),
    }
)

#: By submitter, the account and factor that were last written, and their lines.
KnownRecords = dict[str, tuple[Account, float, bytes]]


class AccountantLog(NamedTuple):
    """A file's ledger, and what the file tells of itself."""

    ledger: Ledger
    #: As in `Journal`.
    created: str | None
    committed: bool
    #: Which of our daemons last wrote it whole. HTCondor carries this along.
    kept_by: str | None


def log_bytes(path: Path) -> bytes:
    """Return a file's bytes, if it is a plain file of a size that can be read."""
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):
        raise NegotiatorError("this is not a plain file", Location(str(path)))
    if status.st_size > MAX_LOG_BYTES:
        cause = f"the file is larger than the limit of {MAX_LOG_BYTES / 2**20:g} MiB"
        raise NegotiatorError(cause, Location(str(path)))
    return path.read_bytes()


def read_ledger(path: Path, policy: Policy) -> Ledger:
    """Return the ledger in a file."""
    return parse_log(log_bytes(path), path, policy).ledger


def parse_log(data: bytes, path: Path, policy: Policy) -> AccountantLog:
    """Return what these bytes of `path` hold, unless they are empty, damaged or cut short."""
    journal, tree = replay(data, path), GroupTree(policy)
    clock = journal.records.get(_CLOCK, {})
    updated = _numbers(_CLOCK, clock, path).get("lastupdatetime")
    if updated is None:
        cause = "is cut short: it has no LastUpdateTime" if data else "is empty"
        raise NegotiatorError(f"the file {cause}", Location(str(path)))
    submitters, groups = {}, {}
    for key, record in journal.records.items():
        name = key.removeprefix(_CUSTOMER)
        if name != key and "@" in name:
            configured = configured_factor(name, policy, tree)
            submitters[name] = _account(_numbers(key, record, path), configured)
        elif name != key:
            groups[name.lower()] = _account(_numbers(key, record, path), None)
    kept_by = clock.get("keptby", "").strip('"') or None
    ledger = Ledger(updated, submitters, groups)
    return AccountantLog(ledger, journal.created, journal.committed, kept_by)


def _numbers(key: str, record: Record, path: Path) -> dict[str, float]:
    """Return a record's numeric attributes. HTCondor can write `nan` and `inf`, which are unset."""
    numbers = {}
    for name in record.keys() & _NUMBERS:
        try:
            numbers[name] = float(record[name])
        except ValueError:
            cause = f"the {name} of {key} must be a number, not {record[name][:40]}"
            raise NegotiatorError(cause, Location(str(path))) from None
    return {name: value for name, value in numbers.items() if math.isfinite(value)}


def is_same_factor(first: float, second: float) -> bool:
    """Return whether two factors agree to the six decimals that HTCondor writes."""
    return math.isclose(first, second, abs_tol=1e-6)


def _account(record: dict[str, float], configured: float | None) -> Account:
    stored = (
        max(1.0, record["priorityfactor"]) if configured and record.get("priorityfactor") else None
    )
    as_configured = stored and configured and is_same_factor(stored, configured)
    accumulated = record.get("accumulatedusage", 0.0)
    return Account(
        real_priority=max(BEST_PRIORITY, record.get("priority", 0.0)),
        factor=None if as_configured else stored,
        first_factor=configured if as_configured else None,
        ceiling=record["ceiling"] if record.get("ceiling", -1) >= 0 else None,
        floor=max(0.0, record.get("floor", 0.0)),
        accumulated_usage=accumulated,
        weighted_accumulated_usage=record.get("weightedaccumulatedusage", accumulated),
        begin_usage_time=record.get("beginusagetime") or None,
        last_usage_time=record.get("lastusagetime") or None,
        leases=read_leases(record.get, configured or 0.0),
    )


def write_ledger(path: Path, ledger: Ledger, policy: Policy, now: float) -> None:
    """Write a ledger as a new accountant log, in place of any file that is there."""
    replace_file(path, format_log(ledger, policy, now, created=str(int(now))))


def unfit_names(ledger: Ledger) -> list[str]:
    """Return the accounts that the file cannot hold. HTCondor serves no name with white space."""
    return [name for name in (*ledger.groups, *ledger.submitters) if not is_key(_CUSTOMER + name)]


def format_log(
    ledger: Ledger,
    policy: Policy,
    now: float,
    created: str,
    kept_by: str | None = None,
    known: KnownRecords | None = None,
) -> bytes:
    """Return a file of all accounts but the unfit ones. `known` may be kept from call to call."""
    clock = {"LastUpdateTime": int(ledger.updated or now)}
    keeper = {"KeptBy": f'"{kept_by}"'} if kept_by else {}
    customers = _customers(ledger, policy, {} if known is None else known)
    return journal_of([record_lines(_CLOCK, {**clock, **keeper}), *customers], created)


def _customers(ledger: Ledger, policy: Policy, known: KnownRecords) -> Iterator[bytes]:
    tree = GroupTree(policy)
    spellings = {group.name.lower(): group.name for group in policy.groups}
    for key, account in ledger.groups.items():
        yield _customer(spellings.get(key, key), _attributes(account) | lease_attributes(account))
    for name in known.keys() - ledger.submitters.keys():
        del known[name]
    for name, account in ledger.submitters.items():
        own_factor, last = float(factor(name, ledger, policy, tree)), known.get(name)
        if not last or last[0] is not account or last[1] != own_factor or account.leases:
            priced = {"PriorityFactor": own_factor}
            if account.leases:
                usual = account.first_factor or configured_factor(name, policy, tree)
                priced |= lease_attributes(account, usual)
            last = known[name] = account, own_factor, _customer(name, _attributes(account) | priced)
        yield last[2]


def _customer(name: str, attributes: Mapping[str, float]) -> bytes:
    return record_lines(_CUSTOMER + name, attributes) if is_key(_CUSTOMER + name) else b""


def _attributes(account: Account) -> dict[str, float]:
    return {
        "Priority": float(account.real_priority),
        "Ceiling": -1 if account.ceiling is None else int(account.ceiling),
        "Floor": int(account.floor),
        "AccumulatedUsage": float(account.accumulated_usage),
        "WeightedAccumulatedUsage": float(account.weighted_accumulated_usage),
        "BeginUsageTime": int(account.begin_usage_time or 0),
        "LastUsageTime": int(account.last_usage_time or 0),
    }
