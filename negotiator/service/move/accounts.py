"""Copying accounts, credit and usage over time from one machine's store to the daemon's."""

import os
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

from negotiator.accountant.ledger import Ledger
from negotiator.config.configuration import Configuration
from negotiator.errors import Location, NegotiatorError
from negotiator.htcondor.journal import replace_file
from negotiator.model.text import counted
from negotiator.pools.clock import copy_clock
from negotiator.service.daemon.home import make_home, open_store
from negotiator.service.daemon.privileges import daemon_ids
from negotiator.service.local.home import Home, locked
from negotiator.service.move.configs import NEXT_JOB_FILE
from negotiator.store.accounts import load_ledger, save_ledger
from negotiator.store.database import Store
from negotiator.store.jobs import JobTables
from negotiator.store.usage import copy_usage


@dataclass(frozen=True, slots=True)
class Moved:
    """What was copied, and where to."""

    ledger: Ledger
    store: Path
    warnings: list[str]


def move_accounts(home: Home, htcondor: Configuration) -> Moved:
    """Copy a stopped pool's accounts to the daemon that has this configuration.

    The old store stays as it is. Its folder then says that commands are to go to HTCondor.
    """
    if not home.store.exists():
        raise NegotiatorError("there is no pool here", Location(str(home.folder)))
    if not (collector := htcondor.get("COLLECTOR_HOST")):
        raise NegotiatorError("HTCondor's configuration names no collector")
    with ExitStack() as cleanup:
        cleanup.enter_context(locked(home))
        old = cleanup.enter_context(closing(Store(home.store)))
        ledger = _final_ledger(old, htcondor.get("UID_DOMAIN") or "")
        store = _copy(old, ledger, htcondor)
        warnings = _continue_job_ids(JobTables(old).last_cluster(), htcondor)
        _publish(home.successor, f"{collector}\n")
    return Moved(ledger, store, warnings)


def _final_ledger(old: Store, domain: str) -> Ledger:
    if count := sum(1 for _ in JobTables(old).jobs()):
        raise NegotiatorError(
            f"the pool still has {counted(count, 'job')}, and jobs do not move; start it, and "
            "wait for them or remove them"
        )
    ledger = load_ledger(old) or Ledger(last_quotas={})
    if old.rows("SELECT 1 FROM ended_claims WHERE ended > ?", ledger.updated or 0):
        raise NegotiatorError(
            "the pool's last jobs are not yet charged; start it and stop it again"
        )
    domains = {name.rpartition("@")[2] for name in ledger.submitters if "@" in name}
    if domains and domain not in domains:
        raise NegotiatorError(
            f"the accounts' names end in @{min(domains)}, but HTCondor's UID_DOMAIN is {domain}, "
            "so nobody would get them; install the file that `negotiator move config` writes"
        )
    return ledger


def _copy(old: Store, ledger: Ledger, htcondor: Configuration) -> Path:
    """Fill the daemon's store in one transaction, give it to the daemon, and return its path."""
    owner = daemon_ids(htcondor.knobs)
    folder = make_home(htcondor.knobs, owner)
    try:
        with open_store(folder, None, htcondor.knobs) as new:
            present = load_ledger(new) or ledger
            if present != ledger and any(
                each.accumulated_usage for each in present.submitters.values()
            ):
                cause = "it has usage already, which would be lost; move it away to go on"
                raise NegotiatorError(cause, Location(str(new.path)))
            with new.transaction():
                save_ledger(new, ledger)
                copy_usage(old, new)
                copy_clock(old, new)
            return new.path
    finally:
        if owner:
            for path in folder.iterdir():
                os.chown(path, *owner, follow_symlinks=False)


def _continue_job_ids(last: int, htcondor: Configuration) -> list[str]:
    """Have the schedd count on from `last`. One that has a queue would not start with that."""
    queue = Path(htcondor.get("JOB_QUEUE_LOG") or f"{htcondor.get('SPOOL')}/job_queue.log")
    if not queue.exists():
        assert htcondor.path
        _publish(
            htcondor.path.with_name(NEXT_JOB_FILE), f"SCHEDD_CLUSTER_INITIAL_VALUE = {last + 1}\n"
        )
    elif last:
        return [
            f"the schedd has run before, so its job ids do not go on from {last}, and a new job "
            "may write over the output of an old one with the same id. If it has no jobs, stop "
            f"HTCondor, move {queue} away, and run this again"
        ]
    return []


def _publish(path: Path, text: str) -> None:
    replace_file(path, text.encode())
    path.chmod(0o644)
