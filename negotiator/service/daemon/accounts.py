"""Keeping `Accountantnew.log` in step with the daemon's store, so that a switch back needs nothing.

The store has the digests of the files whose accounts it already holds. A file's digest is put
there before the file is in place, so no crash can make our own file look like someone else's.
"""

import logging
import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from negotiator.accountant.ledger import Ledger
from negotiator.errors import NegotiatorError
from negotiator.htcondor.accountant_log import (
    AccountantLog,
    KnownRecords,
    format_log,
    log_bytes,
    parse_log,
    unfit_names,
    write_ledger,
)
from negotiator.htcondor.journal import replace_file, without_unfinished_end
from negotiator.model.text import counted, some_of
from negotiator.pools.htcondor.two_ledgers import taken_up
from negotiator.service.daemon.failover import Failover
from negotiator.service.daemon.home import (
    accountant_log,
    is_replicated,
    is_running_on_our_log,
    listed_owner,
)
from negotiator.service.daemon.replica import Replica, digest, replica_in, with_replica
from negotiator.service.ledger_edits import Edit
from negotiator.service.loop import Loop
from negotiator.store.database import Store

log = logging.getLogger(__name__)

#: After cycles, the file is written at most this often: every 100 s for 10,000 accounts.
SECONDS_PER_ACCOUNT = 0.01
_LONGEST_PAUSE = 300
#: With this many accounts, the edits that follow one within two seconds share a write.
MANY_ACCOUNTS = 2000
EDIT_SECONDS = 2.0
_DIGESTS, _CREATED = "accountant_log_digests", "accountant_log_created"


class LogKeeper:
    """Keeps the accountant log current, and takes up what others write there.

    Any thread may call any method. Only the start refuses a bad file; later it is logged.
    """

    def __init__(self, loop: Loop, store: Store, *, under_master: bool) -> None:
        """Take up the file if someone else has written it, and bring it up to date."""
        self._loop, self._store, self._name = loop, store, store.path.stem
        self._knobs = loop.configuration.knobs
        self._path = accountant_log(self._knobs)
        self._lock = threading.Lock()
        self._written: object = None
        self._records: KnownRecords = {}
        self._due = -math.inf
        #: Set for a while after a write of edits. Those that follow meanwhile wait.
        self._timer: threading.Timer | None = None
        self._edits_wait = False
        #: The file's `_status` when we last read or wrote it.
        self._seen: object = None
        self._failover = Failover(store, loop.ledger)
        self._left_out: set[str] = set()
        self._is_ours = True
        if owner := listed_owner(self._knobs, self._name, under_master=under_master):
            if owner == self._name:
                # After a switch it opens this very store, and must see that the file has changed.
                self._take_up()
            elif self._is_new() and self._path.exists():
                self._adopt(self._parse(log_bytes(self._path)))
            self._give_up(f"the master's {owner.upper()}")
        self._take_up()
        with self._logging_failure():
            self._write(loop.ledger)

    def after_change(self) -> None:
        """Write the file if accounts have changed and it is time to, or take up another's."""
        # An edit or a take-up that is under way calls this too.
        if self._lock.acquire(blocking=False):
            try:
                self._failover.note_cycle(self._loop.outcome)
                self._take_up_if_touched()
                if time.monotonic() >= self._due:
                    self._refresh_if_changed()
            finally:
                self._lock.release()

    def edit(self, edit: Edit) -> None:
        """Change the ledger. The change is in the store when this returns, and soon in the file."""
        with self._lock:
            self._take_up_if_touched()  # Afterwards, it would undo the edit.
            self._loop.edit_ledger(edit.apply)
            if self._is_replicated():
                self._failover.note_edit(edit)
            self._edits_wait = True
            if self._timer is None:
                self._write_edits()

    def _write_edits(self) -> None:
        waiting, self._edits_wait, self._timer = self._edits_wait, False, None
        if not waiting:
            return
        if self._refresh_if_changed() and len(self._loop.ledger.submitters) >= MANY_ACCOUNTS:
            self._timer = threading.Timer(EDIT_SECONDS, self._write_later_edits)
            self._timer.daemon = True
            self._timer.start()

    def _write_later_edits(self) -> None:
        with self._lock:
            if self._timer:
                self._write_edits()

    def _refresh_if_changed(self) -> bool:
        """Write the file if the accounts have changed, and return whether it was written."""
        if self._written == self._content(self._loop.ledger):
            return False
        before = self._written
        self._refresh(lambda: self._loop.ledger)
        return self._written is not before

    def finish(self, *, fast: bool) -> None:
        """Write the file at a stop. A fast one leaves out the usage since the last cycle."""
        loop = self._loop
        with self._lock:
            self._timer = None
            self._refresh(
                lambda: loop.ledger if fast or not loop.snapshot else loop.charged_ledger()
            )

    def _refresh(self, ledger: Callable[[], Ledger]) -> None:
        accounts = len(self._loop.ledger.submitters)
        self._due = time.monotonic() + min(_LONGEST_PAUSE, accounts * SECONDS_PER_ACCOUNT)
        with self._logging_failure():
            self._take_up()
            self._write(ledger())

    @contextmanager
    def _logging_failure(self) -> Iterator[None]:
        try:
            yield
        except (NegotiatorError, OSError) as error:
            log.error("Cannot keep %s current: %s", self._path, error)

    def _content(self, ledger: Ledger) -> object:
        # A replica also has the credit, and the count of seconds that every cycle raises.
        rest = ledger.updated if self._is_replicated() else None
        return ledger.submitters, ledger.groups, self._loop.policy, rest

    def _is_replicated(self) -> bool:
        return is_replicated(self._loop.configuration.knobs)

    def _status(self) -> tuple[int, int, int] | None:
        """Return what changes whenever the file does."""
        status = self._path.stat() if self._path.exists() else None
        return status and (status.st_ino, status.st_size, status.st_ctime_ns)

    def _take_up_if_touched(self) -> None:
        with self._logging_failure():
            if self._status() != self._seen:
                self._take_up()

    def _is_new(self) -> bool:
        ours = self._loop.ledger
        return not (ours.updated or ours.submitters or ours.groups)

    def _take_up(self) -> None:
        """Adopt the file's accounts if someone else has written it.

        Afterwards the file may be overwritten, if it is ours to keep.
        """
        self._seen = self._status()
        if not (self._is_ours and self._seen):
            return
        data, known = log_bytes(self._path), self._store.get(_DIGESTS)
        if digest(data) in (known or ()):
            return
        is_copy = self._is_replicated()
        if is_copy and not data:  # `condor_replication` makes an empty file where there is none.
            self._store.put(_DIGESTS, [digest(data)])
            return
        replica = replica_in(data) if is_copy else None
        theirs = self._parse(data) if replica or known is not None else self._if_newer(data)
        if theirs and (keeper := theirs.kept_by) and keeper != self._name:
            if is_running_on_our_log(self._knobs, keeper):
                if self._is_new():
                    self._adopt(theirs)
                self._give_up(f"the negotiator called {keeper}")
                return
            if known is None and not self._is_new():
                theirs = None  # We have run beside it, with accounts of our own.
        if not (original := self._beside_the_store("original")).exists():
            replace_file(original, data)
            log.info("saved %s as %s", self._path, original)
        created = theirs and theirs.created
        if theirs and replica:
            created = self._reconcile(replica).created
        elif theirs and is_copy and self._failover.predates_ours(theirs.ledger):
            log.warning("kept our accounts: those in %s are older", self._path)
            created = self._store.get(_CREATED)
        elif theirs:
            self._adopt(theirs)
            self._failover.note_import(theirs.ledger, replica_in(data, even_if_changed=True))
        self._written, self._due = None, -math.inf
        with self._store.transaction():
            self._store.put(_DIGESTS, [digest(data)])
            self._store.put(_CREATED, created)

    def _if_newer(self, data: bytes) -> AccountantLog | None:
        """Return the file's accounts if they are newer than ours, or another daemon's.

        A store that has never kept the file can go only by the times.
        """
        if self._is_new():
            return self._parse(data)
        updated = self._loop.ledger.updated or 0
        try:
            theirs = self._parse(data)
        except NegotiatorError:
            if self._path.stat().st_mtime > updated:
                raise
            return None
        is_anothers = theirs.kept_by not in (None, self._name)
        return theirs if is_anothers or (theirs.ledger.updated or 0) > updated else None

    def _parse(self, data: bytes) -> AccountantLog:
        try:
            # A copy can be made while HTCondor's negotiator is writing.
            whole = without_unfinished_end(data) if self._is_replicated() else data
            return parse_log(whole, self._path, self._loop.policy)
        except NegotiatorError as error:
            rest = "with no accounts" if self._is_new() else f"from those in {self._store.path}"
            ways = f"Put it back from a backup, or mend it, or move it away to go on {rest}"
            raise NegotiatorError(f"{error.cause}. {ways}", error.location) from None

    def _reconcile(self, theirs: Replica) -> Replica:
        """Go on with the newer of our accounts and another central manager's, and return those."""
        ours = self._failover.replica(self._back_up(), self._store.get(_CREATED))
        chosen = self._failover.reconcile(ours, theirs)
        self._loop.edit_ledger(lambda _: chosen.ledger)
        self._failover.adopt(chosen)
        return chosen

    def _back_up(self) -> Ledger:
        """Save our accounts before they are replaced, and return them."""
        ours, policy = self._loop.ledger, self._loop.policy
        if ours.submitters:
            write_ledger(self._beside_the_store("replaced"), ours, policy, time.time())
        return ours

    def _adopt(self, theirs: AccountantLog) -> None:
        ours, policy = self._back_up(), self._loop.policy
        # Only from a whole file that descends from ours can an account have been deleted.
        descends = theirs.created is not None and theirs.created == self._store.get(_CREATED)
        deletes = descends and theirs.committed
        merged = taken_up(ours, theirs.ledger, policy, deletes=deletes)
        self._loop.edit_ledger(lambda _: theirs.ledger if self._is_new() else merged)
        count = len(theirs.ledger.submitters) + len(theirs.ledger.groups)
        log.info("imported %s from %s", counted(count, "account"), self._path)
        if kept := sorted(merged.submitters.keys() - theirs.ledger.submitters.keys()):
            log.info("kept the accounts that it lacks: %s", some_of(kept, 5))

    def _give_up(self, owner: str) -> None:
        self._is_ours = False
        log.warning(
            "%s belongs to %s, so our accounts are only in our store; give each negotiator"
            " a -local-name and an ACCOUNTANT_DATABASE_FILE of its own",
            self._path,
            owner,
        )

    def _write(self, ledger: Ledger) -> None:
        if self._is_ours:
            now = time.time()
            created = self._store.get(_CREATED) or str(int(now))
            data = format_log(ledger, self._loop.policy, now, created, self._name, self._records)
            if self._is_replicated():
                data = with_replica(data, self._failover.hand_on(ledger, created))
            written = digest(data)
            standing = [digest(log_bytes(self._path))] if self._path.exists() else []
            if not set(standing).issubset(self._store.get(_DIGESTS, ())):
                raise NegotiatorError("someone else is writing it")
            with self._store.transaction():
                self._store.put(_DIGESTS, [*standing, written])
                self._store.put(_CREATED, created)
            replace_file(self._path, data)
            self._seen = self._status()
            # From now on, the old file can be back only because someone has put it back.
            self._store.put(_DIGESTS, [written])
            for name in set(unfit_names(ledger)) - self._left_out:
                self._left_out.add(name)
                log.warning(
                    "%s cannot hold the name '%s'; it is only in our store", self._path, name
                )
        self._written = self._content(ledger)

    def _beside_the_store(self, kind: str) -> Path:
        return self._store.path.with_name(f"{self._name}.{kind}.log")
