"""The accounts as one central manager hands them to another, and which of two versions wins.

`condor_replication` copies just the accountant log. So the log's last line holds the whole ledger,
in an attribute that HTCondor's negotiator carries along unread.

Times cannot say which version is stale: a central manager that comes back may run a cycle on its
old accounts before the copy arrives. So each version counts the seconds of negotiation that it
has seen, and the higher count wins. The edits that only the other has are then made again.
"""

import base64
import hashlib
import logging
import zlib
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from negotiator.accountant.ledger import Ledger
from negotiator.errors import NegotiatorError
from negotiator.service.ledger_edits import Edit
from negotiator.store.accounts import ledger_from_json, ledger_to_json
from negotiator.store.database import MALFORMED, decode, encode

log = logging.getLogger(__name__)

#: How many of the latest edits travel with the accounts.
MOST_EDITS = 1000
#: A version that has been in use for this long since the other's end wins, whatever it missed.
SETTLED_SECONDS = 86400

_LEAD, _END = b'103 Accountant. Replica "', b'"\n'


class Replica(NamedTuple):
    """One version of the accounts."""

    ledger: Ledger
    #: The seconds of negotiation that it has seen, on all central managers together.
    seconds: float
    #: The oldest first.
    edits: Sequence[Edit]
    #: When its accountant log was begun. Versions that differ in this have no past in common.
    created: str | None
    #: When the daemon that holds it started.
    started: float


def with_replica(data: bytes, replica: Replica) -> bytes:
    """Return an accountant log with a last line that holds the replica."""
    fields = replica._asdict() | {"ledger": ledger_to_json(replica.ledger), "log": digest(data)}
    return data + _LEAD + base64.b64encode(zlib.compress(encode(fields).encode(), 1)) + _END


def replica_in(data: bytes, *, even_if_changed: bool = False) -> Replica | None:
    """Return the replica in an accountant log, unless someone has since changed the log."""
    before, lead, rest = data.rpartition(_LEAD)
    line, end, after = rest.partition(_END)
    if not (lead and end):
        return None
    try:
        fields = decode(zlib.decompress(base64.b64decode(line, validate=True)).decode())
        if (after or fields["log"] != digest(before)) and not even_if_changed:
            return None
        return Replica(
            ledger_from_json(fields["ledger"]),
            float(fields["seconds"]),
            [Edit(*each) for each in fields["edits"]],
            fields["created"],
            float(fields["started"]),
        )
    except (*MALFORMED, zlib.error):
        return None


def digest(data: bytes) -> str:
    """Return what identifies a file's content."""
    return hashlib.sha256(data).hexdigest()


def is_stale(replica: Replica, beside: Replica) -> bool:
    """Return whether a version of the accounts must give way to the one beside it."""
    if _has_settled(replica, beside) or _has_settled(beside, replica):
        return _has_settled(beside, replica)
    return replica.seconds < beside.seconds


def _has_settled(replica: Replica, since: Replica) -> bool:
    alone_from = max(replica.started, since.ledger.updated or 0)
    return (replica.ledger.updated or 0) - alone_from >= SETTLED_SECONDS


def merged(winner: Replica, loser: Replica) -> Replica:
    """Return the winner, with the edits that only the loser has.

    If the two have no past in common, it also gets the accounts that it lacks.
    """
    ledger = winner.ledger
    if winner.created != loser.created:
        deleted = {edit.arguments[0] for edit in winner.edits if edit.action == "delete"}
        others = {n: each for n, each in loser.ledger.submitters.items() if n not in deleted}
        ledger = replace(
            ledger,
            submitters={**others, **ledger.submitters},
            groups={**loser.ledger.groups, **ledger.groups},
        )
    known = {edit.time for edit in winner.edits}
    forgotten = winner.edits[0].time if len(winner.edits) >= MOST_EDITS else 0
    missed = [edit for edit in loser.edits if edit.time not in known and edit.time > forgotten]
    for edit in missed:
        if not any(later.overrides(edit) for later in winner.edits):
            try:
                ledger = edit.apply(ledger)
                log.info("made again an edit that the newer accounts lacked: %s", edit)
            except NegotiatorError as error:
                log.warning("cannot make the edit '%s' again: %s", edit, error)
    seconds = max(winner.seconds, loser.seconds)
    return winner._replace(ledger=ledger, seconds=seconds, edits=joined(winner.edits, missed))


def joined(first: Sequence[Edit], second: Sequence[Edit]) -> list[Edit]:
    """Return the latest edits of two lists, each once and in order."""
    by_time = {edit.time: edit for edit in (*first, *second)}
    return [by_time[moment] for moment in sorted(by_time)[-MOST_EDITS:]]
