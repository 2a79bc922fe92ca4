"""When the next cycle may run.

HTCondor's delays assume a costly cycle, and make a job wait for up to 20 s. Under `strict`, a delay
that the site has not set follows the time that the last cycle took, which is the time that it kept
us, the collector and the schedds busy.
"""

import math
from collections.abc import Hashable, Iterable
from typing import NamedTuple

from negotiator.config.configuration import Configuration
from negotiator.model.jobs import Submitter

#: The rest after a cycle, as a multiple of its length, so cycles take a quarter of the time.
REST = 3
#: A startd takes a second to report a change, so cycles that begin closer together learn nothing.
LEAST_INTERVAL = 1.0
#: The seconds before each further cycle for jobs that a schedd has counted and not offered.
FOLLOW_UPS = (2.0, 4.0, 8.0)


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
    """Asks for further cycles while a schedd offers fewer jobs than it has just advertised.

    A schedd rebuilds its list of runnable jobs only now and then. A cycle that comes hard on a
    submission may be offered the old list, and the schedd does not ask for another. A schedd may
    also have its reasons for keeping jobs back, so one submitter ad brings only a few cycles.
    """

    def __init__(self) -> None:
        #: By submitter ad, in how many cycles it has counted jobs that were not offered.
        self._misses: dict[Hashable, int] = {}

    def after(self, submitters: Iterable[Submitter]) -> float:
        """Return the seconds from a cycle with these submitters to the next, or infinity."""
        short = [
            (each.schedd, each.name, each.last_heard, each.idle.count)
            for each in submitters
            if each.idle and each.idle.count > sum(len(request.jobs) for request in each.requests)
        ]
        self._misses = {ad: self._misses.get(ad, 0) + 1 for ad in short}
        fewest = min(self._misses.values(), default=math.inf)
        return FOLLOW_UPS[int(fewest) - 1] if fewest <= len(FOLLOW_UPS) else math.inf
