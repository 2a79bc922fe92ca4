"""Backing off from jobs whose matches come to nothing, so that they keep no slot from others.

A schedd does not ask for a job while it holds a match for it. So a match was lost if the job that
it named is asked for again, with no fewer jobs like it, and no slot has shown the claim.
"""

import logging
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace

from negotiator.matchmaker.outcome import Match
from negotiator.model.jobs import Request, Submitter

log = logging.getLogger(__name__)

#: Races lose a match or two. After this many in a row, the job waits.
MOST_LOSSES = 3
#: Each further loss doubles the wait.
FIRST_WAIT_SECONDS, LONGEST_WAIT_SECONDS = 120, 1200
#: A job that is not asked for in this time has started, or is gone.
_MEMORY_SECONDS = 300


@dataclass(slots=True)
class _Attempts:
    """The matches that were sent for one job, and how long it waits for having lost them."""

    last_asked: float
    #: Of the last match.
    slot: str = ""
    #: How many jobs its request had then, or None once the job has been asked for again.
    jobs: int | None = None
    losses: int = 0
    wait: float = 0
    waits_since: float = 0

    def note_request(self, request: Request, now: float) -> bool:
        """Note that the job is asked for again, and return whether a wait begins."""
        jobs, self.jobs, self.last_asked = self.jobs, None, now
        if jobs is None:
            return False
        self.losses = self.losses + 1 if len(request.jobs) >= jobs else 0
        doubled = min(2 * self.wait or FIRST_WAIT_SECONDS, LONGEST_WAIT_SECONDS)
        self.wait, self.waits_since = doubled if self.losses >= MOST_LOSSES else 0, now
        return self.wait > 0

    def is_waiting(self, now: float) -> bool:
        """Return whether the wait goes on. A clock that is set back ends it."""
        return 0 <= now - self.waits_since < self.wait

    @property
    def reason(self) -> str:
        """Why the job waits."""
        return (
            f"{self.losses} matches in a row came to no claim, the last with {self.slot}, whose"
            f" StartLog may say why; it is tried again after {self.wait:g} s"
        )


def _key(submitter: Submitter, request: Request) -> Hashable:
    """Return what identifies a request from cycle to cycle.

    An edit that matters to matching gives a job another autocluster, and so a fresh start.
    """
    return submitter.schedd, submitter.name, request.autocluster, request.jobs[0]


class BackOff:
    """Remembers the jobs that were matched in earlier cycles, and have not been seen to start."""

    def __init__(self) -> None:
        self._attempts: dict[Hashable, _Attempts] = {}
        self._now = 0.0

    def begin_cycle(self, arrived: Iterable[Match], now: float) -> None:
        """Forget the jobs whose claims have arrived, and those that schedds no longer ask for."""
        for match in arrived:
            self._attempts.pop(_key(match.submitter, match.request), None)
        self._attempts = {
            key: each
            for key, each in self._attempts.items()
            if abs(self._now - each.last_asked) < _MEMORY_SECONDS
        }
        self._now = now

    def screen(self, submitter: Submitter) -> Submitter:
        """Return the submitter, with false `Requirements` in the requests that must wait.

        They stay among its requests, as the schedd may still pick them for leftovers.
        """
        reasons = {}
        for request in submitter.requests if self._attempts else ():
            if attempts := self._attempts.get(_key(submitter, request)):
                if attempts.note_request(request, self._now):
                    names = request.jobs[0], submitter.name, attempts.reason
                    log.warning("job %s of %s is set aside, with all like it: %s", *names)
                if attempts.is_waiting(self._now):
                    reasons[request.autocluster] = attempts.reason
        if not reasons:
            return submitter
        requests = list(submitter.requests)
        for index, request in enumerate(requests):
            if reason := reasons.get(request.autocluster):
                ad = request.ad.overlay({"Requirements": False})
                requests[index] = replace(request, ad=ad, back_off=reason)
        return replace(submitter, requests=requests)

    def note_sent(self, match: Match) -> None:
        """Note a match that a schedd was sent by name, and not as part of some leftovers."""
        key = _key(match.submitter, match.request)
        attempts = self._attempts.setdefault(key, _Attempts(self._now))
        attempts.slot, attempts.jobs = match.grants[0].slot.name, len(match.request.jobs)
