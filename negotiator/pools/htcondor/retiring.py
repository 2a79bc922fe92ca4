"""Telling startds which claims are to end with the job that they run now.

A schedd starts job after job on a claim without asking a negotiator. So room that a cycle holds,
or a quota that was borrowed, comes free only if the claims there end. `worklife` has the means.
"""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial

from negotiator.htcondor.site import Site
from negotiator.htcondor.startd import Startd
from negotiator.htcondor.wire.errors import WireError
from negotiator.matchmaker.outcome import Outcome
from negotiator.model import attributes as attr
from negotiator.model.jobs import JobId, Submitter
from negotiator.model.slots import Slot
from negotiator.model.text import counted
from negotiator.pools.htcondor.background import Background
from negotiator.pools.htcondor.in_flight import claim_identity
from negotiator.pools.htcondor.offers import ClaimIds
from negotiator.pools.htcondor.startd_calls import MAX_STARTDS_AT_ONCE, RETRY_SECONDS, startd_of
from negotiator.pools.htcondor.worklife import Worklife, has_stale_worklife, last_reconfig

log = logging.getLogger(__name__)

#: One failure may be of a claim id that has just gone. After this many in a row, a startd waits.
MOST_FAILURES = 2
#: A startd of which nothing is wanted for this long is forgotten.
_MEMORY_SECONDS = 3600


@dataclass(slots=True)
class _Told:
    """What one startd was told. While `is_busy`, only the call that is under way changes it."""

    last_wanted: float = 0
    last_tried: float = 0
    is_busy: bool = False
    worklife: Worklife | None = None
    #: The claims that are known to end, and the reconfig as of which the startd has our expression.
    claims: frozenset[object] = frozenset()
    written_as_of: int | None = None
    failures: int = 0
    cause: str = ""

    def is_due(self, claims: Iterable[Slot], stale: Slot | None, now: float) -> bool:
        """Return whether there is news for the startd, and it is time to try."""
        if self.is_busy or (self.has_failed and 0 <= now - self.last_tried < RETRY_SECONDS):
            return False
        if stale and last_reconfig(stale) != self.written_as_of:
            return True
        return not self.claims.issuperset(map(claim_identity, claims))

    @property
    def has_failed(self) -> bool:
        """Whether the startd is taken to be out of reach."""
        return self.failures >= MOST_FAILURES


class Retiring:
    """Has startds end the claims that cycles name, without waiting for any of them."""

    def __init__(self) -> None:
        self._background = Background(MAX_STARTDS_AT_ONCE)
        #: By the startd's address.
        self._told: dict[str, _Told] = {}
        self._logged: set[str] = set()
        #: By host, the claims of the last cycle that will not end as they should.
        self._going_on: Counter[str] = Counter()
        self._causes: dict[str, str] = {}

    def retire(
        self, site: Site, claims: Sequence[Slot], stale: Iterable[Slot], ids: ClaimIds, now: float
    ) -> None:
        """Set about ending some claims, in place of earlier ones.

        `stale` are the slots of which `has_stale_worklife` is true.
        """
        self._going_on, self._causes = Counter(), {}
        if not site.configuration.htcondor.retire_claims:
            self._note_going_on(claims, "NEGOTIATOR_RETIRE_CLAIMS is false")
            return
        wanted: defaultdict[str, list[Slot]] = defaultdict(list)
        for slot in claims:
            wanted[_address(slot)].append(slot)
        stale_at = {_address(slot): slot for slot in sorted(stale, key=last_reconfig)}
        for address in wanted.keys() | stale_at.keys():
            told, own = self._told.setdefault(address, _Told()), wanted[address]
            told.last_wanted = now
            if told.has_failed:
                untold = [slot for slot in own if claim_identity(slot) not in told.claims]
                self._note_going_on(untold, f"the startd cannot be told otherwise: {told.cause}")
            if told.is_due(own, stale_at.get(address), now):
                slot = stale_at.get(address) or own[0]
                startd = startd_of(site, [*own, slot], ids)
                told.is_busy, told.last_tried = True, now
                self._background.submit(partial(self._tell, startd, told, slot, own))
        self._told = {
            address: told
            for address, told in self._told.items()
            if told.is_busy or abs(now - told.last_wanted) < _MEMORY_SECONDS
        }

    def caveats(self, outcome: Outcome) -> dict[tuple[Submitter, JobId], str]:
        """Return a warning for each job whose room may not come free as its jobs end."""
        found = {}
        for each in outcome.reservations if self._going_on else ():
            if hosts := sorted(self._going_on.keys() & each.cores.keys()):
                claims = counted(sum(self._going_on[host] for host in hosts), "claim")
                found[each.submitter, each.job] = (
                    f"but {claims} there may start further jobs until CLAIM_WORKLIFE has passed,"
                    f" as {self._causes[hosts[0]]}"
                )
        return found

    def _note_going_on(self, claims: Iterable[Slot], cause: str) -> None:
        for slot in claims:
            self._going_on[slot.host] += 1
            self._causes[slot.host] = cause

    def _tell(self, startd: Startd, told: _Told, slot: Slot, claims: Sequence[Slot]) -> None:
        """Tell the startd of `slot`, unless its configuration ends these claims already."""
        try:
            if told.worklife is None or told.worklife.as_of != last_reconfig(slot):
                told.worklife = Worklife.of(startd, last_reconfig(slot))
            have_passed = (told.worklife.has_passed(each, told.last_tried) for each in claims)
            if has_stale_worklife(slot) or not all(have_passed):
                startd.update_machine_ad(told.worklife.ending(claims))
                told.written_as_of = told.worklife.as_of
            told.claims, told.failures = frozenset(map(claim_identity, claims)), 0
        except WireError as error:
            told.cause = error.cause
            told.failures += 1
            if told.has_failed:
                self._log_once(slot, error.cause)
        finally:
            told.is_busy = False

    def _log_once(self, slot: Slot, cause: str) -> None:
        if cause not in self._logged:
            self._logged.add(cause)
            log.warning(
                "cannot tell the startd of %s to end claims between jobs: %s. There, and wherever"
                " the cause is the same, held room and borrowed quotas come free only once"
                " CLAIM_WORKLIFE has passed",
                slot.name,
                cause,
            )


def _address(slot: Slot) -> str:
    address: str = slot.ad.string(attr.STARTD_ADDRESS, "")
    return address
