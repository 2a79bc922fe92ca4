"""Backing off from jobs whose matches come to nothing, so that they keep no slot from others.

A schedd does not ask for a job while it holds a match for it. So a match was lost if the job that
it named is asked for again, with no fewer jobs like it, and no slot has shown the claim.
"""

import logging
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from negotiator.expr import ClassAd
from negotiator.matchmaker.outcome import Match
from negotiator.model.jobs import JobId, Request, Submitter
from negotiator.model.text import printable

log = logging.getLogger(__name__)

#: Races lose a match or two. After this many in a row, the job waits.
MOST_LOSSES = 3
#: Each further loss doubles the wait.
FIRST_WAIT_SECONDS, LONGEST_WAIT_SECONDS = 120, 1200
#: A job that is not asked for in this time has started, or is gone.
_MEMORY_SECONDS = 300
#: The attribute of the negotiator's ad that lists the jobs that wait, and how many it may.
SET_ASIDE, _MOST_PUBLISHED = "SetAsideJobs", 1000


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


class _Key(NamedTuple):
    """What identifies a request from cycle to cycle.

    An edit that matters to matching gives a job another autocluster, and so a fresh start.
    """

    schedd: str
    submitter: str
    autocluster: Hashable
    job: JobId


def _key(submitter: Submitter, request: Request) -> _Key:
    return _Key(submitter.schedd, submitter.name, request.autocluster, request.jobs[0])


class BackOff:
    """Remembers the jobs that were matched in earlier cycles, and have not been seen to start."""

    def __init__(self) -> None:
        self._attempts: dict[_Key, _Attempts] = {}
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
        return _set_aside(submitter, reasons)

    def published(self) -> dict[str, object]:
        """Return what the negotiator's ad says of the jobs that wait, for `as_published`."""
        jobs = [
            ClassAd({"Schedd": key.schedd, "Job": str(key.job), "Reason": printable(each.reason)})
            for key, each in self._attempts.copy().items()  # A cycle may be under way.
            if each.is_waiting(self._now)
        ]
        return {SET_ASIDE: jobs[:_MOST_PUBLISHED]} if jobs else {}

    def note_sent(self, match: Match) -> None:
        """Note a match that a schedd was sent by name, and not as part of some leftovers."""
        key = _key(match.submitter, match.request)
        attempts = self._attempts.setdefault(key, _Attempts(self._now))
        attempts.slot, attempts.jobs = match.grants[0].slot.name, len(match.request.jobs)


def as_published(submitters: Sequence[Submitter], negotiator: ClassAd) -> Sequence[Submitter]:
    """Return the submitters, with the jobs set aside that a negotiator's ad lists."""
    if not isinstance(listed := SET_ASIDE in negotiator and negotiator.eval(SET_ASIDE), list):
        return submitters
    told = {
        (ad.string("schedd"), ad.string("job")): ad.string("reason", "")
        for ad in listed
        if isinstance(ad, ClassAd)
    }
    schedds = {schedd for schedd, _ in told}

    def reasons(submitter: Submitter) -> dict[Hashable, str]:
        return {
            request.autocluster: reason
            for request in (submitter.requests if submitter.schedd in schedds else ())
            for job in request.jobs
            if (reason := told.get((submitter.schedd, str(job))))
        }

    return [_set_aside(submitter, reasons(submitter)) for submitter in submitters]


def _set_aside(submitter: Submitter, reasons: Mapping[Hashable, str]) -> Submitter:
    """Return the submitter, with false `Requirements` in the autoclusters that have a reason."""
    if not reasons:
        return submitter
    requests = list(submitter.requests)
    for index, request in enumerate(requests):
        if reason := reasons.get(request.autocluster):
            ad = request.ad.overlay({"Requirements": False})
            requests[index] = replace(request, ad=ad, back_off=reason)
    return replace(submitter, requests=requests)
