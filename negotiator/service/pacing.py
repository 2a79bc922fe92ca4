"""When the next cycle may run.

HTCondor's delays assume a costly cycle, and make a job wait for up to 20 s. Under `strict`, a delay
that the site has not set follows the time that the last cycle took, which is the time that it kept
us, the collector and the schedds busy.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from negotiator.config.configuration import Configuration
from negotiator.model.jobs import Submitter

#: The rest after a cycle, as a multiple of its length, so cycles take half of the time at most.
REST = 1
#: A startd takes a second to report a change, so cycles that begin closer together learn nothing.
LEAST_INTERVAL = 1.0
#: The seconds from a cycle to each look at the submitter ads. A schedd may delay those by 5 s.
LOOKS = (2.0, 4.0, 6.0, 14.0)
#: So many cycles follow up one submitter ad, since a schedd may have its reasons to keep jobs back.
MOST_FOLLOW_UPS = 3


class Pacing(NamedTuple):
    """When cycles may run, in seconds."""

    #: From one cycle to the next, when nothing asks for one.
    interval: float
    #: The least from a cycle's start, and from its end, to the next.
    min_interval: float = 0.0
    cycle_delay: float = 0.0
    #: Whether `cycle_delay` is only the most, and a quick cycle has a shorter delay.
    is_by_cost: bool = False

    def earliest(self, began: float, ended: float) -> float:
        """Return when a cycle may follow the one that began and ended then."""
        delay = self.cycle_delay
        if self.is_by_cost and ended > began:
            delay = min(delay, REST * (ended - began))
        return max(began + self.min_interval, ended + delay)


def prompt_pacing(configuration: Configuration) -> Pacing:
    """Return the pacing of one machine, where a cycle runs as soon as one is asked for."""
    return Pacing(configuration.service.interval)


def htcondor_pacing(configuration: Configuration) -> Pacing:
    """Return the pacing in an HTCondor pool, which keeps a least time between cycles."""
    settings, is_set = configuration.service, configuration.knobs.is_set
    pacing = Pacing(settings.interval, settings.min_interval, settings.cycle_delay)
    if not configuration.policy.rules.pace_by_cost:
        return pacing
    return pacing._replace(
        min_interval=pacing.min_interval if is_set("NEGOTIATOR_MIN_INTERVAL") else LEAST_INTERVAL,
        is_by_cost=not is_set("NEGOTIATOR_CYCLE_DELAY"),
    )


class FollowUps:
    """Tells when to run a cycle for jobs that came too close to the last, as no schedd will ask.

    A schedd that is called takes its wish for a cycle as granted, though it may not have advertised
    the new jobs yet, or may offer a list of runnable jobs that it made before they came.
    """

    def __init__(self) -> None:
        #: By `time.monotonic`.
        self._looks: list[float] = []
        #: By submitter, the jobs that the last cycle was offered and did not match.
        self._unmatched: Counter[tuple[str, str]] = Counter()
        #: By each submitter ad of that cycle, how often it has counted more jobs than were offered.
        self._misses: dict[tuple[str, str, int], int] = {}

    @property
    def next_look(self) -> float:
        """When `look` is due."""
        return self._looks[0] if self._looks else math.inf

    def note_cycle(
        self, submitters: Sequence[Submitter], matched: Iterable[Submitter], ended: float
    ) -> None:
        """Note a cycle's submitters, and the one of each of its matches."""
        earlier, self._misses, self._unmatched = self._misses, {}, Counter()
        for each in submitters:
            offered = sum(len(request.jobs) for request in each.requests)
            self._unmatched[each.schedd, each.name] = offered
            self._misses[_ad(each)] = earlier.get(_ad(each), 0) + 1 if _idle(each) > offered else 0
        self._unmatched.subtract((each.schedd, each.name) for each in matched)
        self._looks = [ended + seconds for seconds in LOOKS]

    def look(self, advertised: Callable[[], Iterable[Submitter]]) -> bool:
        """Return whether the submitter ads as they are now call for a cycle."""
        del self._looks[:1]
        return any(
            0 < self._misses[_ad(each)] <= MOST_FOLLOW_UPS
            if _ad(each) in self._misses
            else _idle(each) > self._unmatched[each.schedd, each.name]
            for each in advertised()
        )


def _ad(submitter: Submitter) -> tuple[str, str, int]:
    return submitter.schedd, submitter.name, submitter.last_heard


def _idle(submitter: Submitter) -> int:
    return submitter.idle.count if submitter.idle else 0
