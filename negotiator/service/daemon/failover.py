"""This central manager's side of a failover: what it remembers to tell stale accounts from new."""

import logging
import time
from collections.abc import Sequence

from negotiator.accountant.ledger import Ledger
from negotiator.matchmaker.outcome import Outcome
from negotiator.service.daemon.replica import Replica, is_stale, joined, merged
from negotiator.service.ledger_edits import Edit
from negotiator.store.database import Store

log = logging.getLogger(__name__)

_KEY = "failover"
#: Of a longer gap between two cycles, no more counts as negotiation.
_LONGEST_GAP = 1200


class Failover:
    """Counts the seconds of negotiation that our accounts have seen, and keeps the latest edits."""

    def __init__(self, store: Store, ledger: Ledger) -> None:
        self._store, self._started = store, time.time()
        self._last_cycle: float | None = None
        self._edits: Sequence[Edit]
        #: `_handed_on` is the time of the last log that we wrote before this start.
        self._seconds, self._handed_on, self._edits = store.get(
            _KEY,
            (_span(ledger), 0.0, []),
            lambda saved: (float(saved[0]), float(saved[1]), [Edit(*each) for each in saved[2]]),
        )
        self._written = self._handed_on

    def note_cycle(self, outcome: Outcome | None) -> None:
        """Count the time up to a cycle, unless it was cut off from the pool and saw no slot."""
        if outcome:
            if outcome.pool_size and self._last_cycle is not None:
                self._seconds += min(max(0, outcome.now - self._last_cycle), _LONGEST_GAP)
            self._last_cycle = outcome.now

    def note_edit(self, edit: Edit) -> None:
        """Remember an edit that has been made."""
        self._edits = joined(self._edits, [edit])
        self._save()

    def note_import(self, ledger: Ledger, carried: Replica | None) -> None:
        """Go on from a log that HTCondor or an administrator wrote, and that has been taken up.

        If it began as a daemon's, it has seen all that the replica that it `carried` had.
        """
        self._seconds = max(self._seconds, _span(ledger))
        if carried:
            since = max(0, (ledger.updated or 0) - (carried.ledger.updated or 0))
            self._seconds = max(self._seconds, carried.seconds + since)
            self._edits = joined(self._edits, carried.edits)

    def predates_ours(self, ledger: Ledger) -> bool:
        """Return whether a log that has no replica is older than what we had at our start."""
        return (ledger.updated or 0) < int(self._handed_on)

    def hand_on(self, ledger: Ledger, created: str) -> Replica:
        """Return our replica, for a log that is about to be written."""
        self._written = ledger.updated or 0.0
        self._save()
        return self.replica(ledger, created)

    def replica(self, ledger: Ledger, created: str | None) -> Replica:
        """Return our version of the accounts."""
        return Replica(ledger, self._seconds, self._edits, created, self._started)

    def reconcile(self, ours: Replica, theirs: Replica) -> Replica:
        """Return the accounts to go on with, given those of the other central manager."""
        if is_stale(theirs, ours):
            behind = ours.seconds - theirs.seconds
            log.warning("kept our accounts: the replicated ones are %.0f s behind", max(0, behind))
            return merged(ours, theirs)
        log.info("took over the replicated accounts")
        return merged(theirs, ours)

    def adopt(self, replica: Replica) -> None:
        """Go on from a version whose ledger is now ours."""
        self._seconds, self._edits = replica.seconds, replica.edits
        self._save()

    def _save(self) -> None:
        self._store.put(_KEY, [self._seconds, self._written, self._edits])


def _span(ledger: Ledger) -> float:
    """Return the seconds that a ledger's usage covers, for one whose own count is unknown."""
    begins = (account.begin_usage_time for account in ledger.submitters.values())
    return max(0, (ledger.updated or 0) - min(filter(None, begins), default=ledger.updated or 0))
