"""Watching HTCondor's negotiator, with READ rights: when it ran a cycle, and what came of it.

Nobody is told when a cycle begins. So while one may, the pool is read, and then the negotiator is
asked for its ad. If that shows no new cycle, the reading is known to be from before the next. If
it shows one, the pool is read again, and what the cycle saw lies between the two.

The negotiator's accounts tell the rest. Priorities change only as a cycle begins, and until the
next one each submitter is charged for the claims that the cycle saw and for the matches it made.
"""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import takewhile
from math import inf, isclose
from threading import Timer
from typing import NamedTuple

from negotiator.accountant.claim_totals import claims_by_submitter
from negotiator.config.configuration import Configuration
from negotiator.errors import NegotiatorError
from negotiator.expr import ClassAd
from negotiator.htcondor.collector import Collectors
from negotiator.htcondor.negotiator import CycleStatistics, Negotiator, recent_cycles
from negotiator.htcondor.security.client import DaemonClient
from negotiator.htcondor.wire.errors import WireError
from negotiator.model.ads import number, string
from negotiator.model.claims import claims_on
from negotiator.policy.policy import Policy
from negotiator.pools.htcondor.readings import REST, Queues, Reader, Reading
from negotiator.pools.htcondor.source import Warn

#: The negotiator is asked this often in a cycle's interval, within the two bounds in seconds.
_POLLS_PER_INTERVAL = 30
_SHORTEST_POLL, _LONGEST_POLL = 0.15, 1.0
#: A negotiator that is silent for so many seconds has begun a cycle.
_SILENCE = 1.0
_RETRY_SECONDS = 2.0
#: The default of NEGOTIATOR_MAX_TIME_PER_CYCLE.
_LONGEST_CYCLE = 1200


class WatchedPool(NamedTuple):
    """A pool's daemons, and the configuration by which to work out its cycles."""

    collectors: Collectors
    client: DaemonClient
    negotiator: Negotiator
    configuration: Configuration
    #: The same configuration's policy under the `strict` rules.
    strict: Policy


@dataclass(frozen=True, eq=False)
class WatchedCycle:
    """All that could be learnt of one cycle of the negotiator."""

    statistics: CycleStatistics
    configuration: Configuration
    strict: Policy
    negotiator_ad: ClassAd
    #: The first is from before the cycle, and the last from after it. Empty if it was missed.
    readings: Sequence[Reading] = ()
    accounts: Sequence[ClassAd] = ()
    #: The slots charged to submitters after it. One who is absent has the claims of any reading.
    charged: Mapping[str, Sequence[str]] = field(default_factory=dict)
    curbed_schedds: Sequence[str] = ()
    #: A reading by which the jobs that it matched have had time to start.
    later: Reading | None = None

    @cached_property
    def around_start(self) -> Sequence[Reading]:
        """The readings up to the first that is surely later than the cycle's own."""
        for index, reading in enumerate(self.readings[1:], start=2):
            if reading.last_heard > self.statistics.read:
                return self.readings[:index]
        return self.readings


def watch(
    open_pool: Callable[[], WatchedPool], warn: Warn, until: float = inf
) -> Iterator[WatchedCycle]:
    """Yield each cycle from now on, until a time by `time.monotonic`.

    A pool that cannot be read at first is an error. Later it is tried again, for as long as it
    takes. It is opened anew then, and whenever the negotiator has read its configuration.
    """
    watcher: _Watcher | None = _Watcher(open_pool(), None, until)
    latest, trouble = None, ""
    while time.monotonic() < until:
        try:
            watcher = watcher or _Watcher(open_pool(), latest, until)
            for cycle in watcher.cycles():
                trouble = ""
                yield cycle
        except NegotiatorError as error:
            if str(error) != trouble:
                trouble = str(error)
                warn([f"{trouble}; trying again"])
            time.sleep(max(0.0, min(_RETRY_SECONDS, until - time.monotonic())))
        if watcher:
            yield from watcher.release(None)
            latest, watcher = watcher.latest, None


class _Watcher:
    """Watches one negotiator, for as long as it keeps its configuration."""

    def __init__(self, pool: WatchedPool, latest: CycleStatistics | None, until: float) -> None:
        """`latest` is the last cycle that has been told of, if any has."""
        self._pool, self._configuration, self._until = pool, pool.configuration, until
        self._reader = Reader(pool.collectors, pool.client, pool.configuration.policy)
        pause = pool.configuration.service.interval / _POLLS_PER_INTERVAL
        self._pause = min(max(_SHORTEST_POLL, pause), _LONGEST_POLL)
        self._ad = self._poll()
        self._configured = _configured_at(self._ad)
        self.latest = latest or next(recent_cycles(self._ad), None)
        #: A cycle that waits for its `later` reading.
        self._held: WatchedCycle | None = None
        self._before: Reading | None = None
        #: By `time.monotonic`: when the last cycle was seen to end, and when to read next.
        self._ended = self._next_reading = -inf
        self._reading_seconds = 0.0

    def cycles(self) -> Iterator[WatchedCycle]:
        """Yield cycles until the time is up, or the negotiator restarts or is reconfigured."""
        while time.monotonic() < self._until:
            reading = self._read_before() if time.monotonic() >= self._next_reading else None
            readings = [reading] if reading else []
            self._ad = self._poll_while_reading(readings)
            if _configured_at(self._ad) != self._configured:
                return
            if self._new_cycles():
                yield from self._catch_up(readings)
            elif reading:  # One taken during the poll may be later than the answer.
                self._before = reading
            left = min(self._next_reading, self._until) - time.monotonic()
            time.sleep(max(0.0, min(self._pause, left)))

    def release(self, later: Reading | None) -> Iterator[WatchedCycle]:
        """Yield the cycle that is held back, if one is, with this reading or else the last."""
        held, self._held = self._held, None
        if held:
            final = next(filter(held.statistics.is_same_cycle, recent_cycles(self._ad)), None)
            had_ended = final in (None, held.statistics)
            yield (
                replace(held, later=later or self._before)
                if had_ended
                else self._bare(held.statistics)
            )

    def _poll(self) -> ClassAd:
        """Return the negotiator's ad. One that is silent may be in a long cycle, so wait for it."""
        deadline = min(self._until, time.monotonic() + _LONGEST_CYCLE)
        while True:
            asked = time.monotonic()
            try:
                return self._pool.negotiator.ad()
            except WireError:
                if not asked + self._pool.client.timeout <= time.monotonic() < deadline:
                    raise

    def _poll_while_reading(self, readings: list[Reading]) -> ClassAd:
        """Return the negotiator's ad. If it is busy, add a reading from early in its cycle."""

        def read() -> None:
            with suppress(WireError):
                readings.append(self._reader.read(lambda *_: False))

        timer = Timer(_SILENCE, read)
        timer.daemon = True
        timer.start()
        try:
            ad = self._poll()
        finally:
            timer.cancel()
        timer.join()
        return ad

    def _new_cycles(self) -> list[CycleStatistics]:
        """Return the cycles in the ad that have not been told of, the latest first."""
        seen = self.latest
        cycles = recent_cycles(self._ad)
        return list(takewhile(lambda each: not (seen and each.is_same_cycle(seen)), cycles))

    def _read_before(self) -> Reading:
        """Read the pool, and set the time for the next reading."""
        began, cpu = time.monotonic(), time.process_time()
        due = self._due()

        def wants_queues(queues: Queues, counts_changed: bool) -> bool:
            rested = began - queues.began >= REST * queues.seconds
            is_due = any(queues.began < moment <= began for moment in due)
            return self._before is None or is_due or (counts_changed and rested)

        reading = self._reader.read(wants_queues)
        now = time.monotonic()
        rested = now + max(_SHORTEST_POLL, REST * (time.process_time() - cpu))
        self._next_reading = min([rested, *(moment for moment in self._due() if moment > now)])
        return reading

    def _due(self) -> tuple[float, float]:
        """Return when to read for a cycle that is asked for at once, and for one that is not."""
        service = self._configuration.service
        latest, previous = [*recent_cycles(self._ad), None, None][:2]
        delay = service.cycle_delay
        if latest and previous:  # The configuration here need not be the negotiator's.
            delay = min(delay, latest.start - previous.end)
        interval = service.interval - (latest.end - latest.start if latest else 0)
        # The negotiator counts in whole seconds, so it may begin up to one early.
        lead = 1 + 2 * self._reading_seconds
        return self._ended + delay - lead, self._ended + max(delay, interval) - lead

    def _catch_up(self, during: list[Reading]) -> Iterator[WatchedCycle]:
        """Learn what the latest cycle did, and yield those that are ready."""
        before, began = self._before, time.monotonic()
        readings = [*filter(None, [before]), *during, self._reader.read(lambda *_: True)]
        self._reading_seconds = time.monotonic() - began
        cycle = self._finished(readings)
        _, *missed = self._new_cycles()
        self.latest, self._ended = cycle.statistics, time.monotonic()
        self._before, self._next_reading = cycle.readings[-1], self._due()[0]
        yield from self.release(readings[0])
        for statistics in reversed(missed):
            yield self._bare(statistics)
        if missed or not before:
            yield replace(cycle, readings=())
        elif cycle.statistics.matches:
            self._held = cycle
        else:
            yield cycle

    def _bare(self, statistics: CycleStatistics) -> WatchedCycle:
        return WatchedCycle(statistics, self._configuration, self._pool.strict, self._ad)

    def _finished(self, readings: Sequence[Reading]) -> WatchedCycle:
        """Wait for the latest cycle to end, and return it with the accounts that it left.

        A negotiator answers between two jobs too, but then its statistics move on, and the pool
        is read once more. Each reading, like the accounts, is from before the next cycle.
        """
        read_after = self._newest()
        while True:
            statistics = self._newest()
            if self._stands_at(statistics):
                if statistics != read_after and statistics.is_same_cycle(read_after):
                    readings = [*readings, self._reader.read(lambda *_: True)]
                    read_after = statistics
                accounts = self._pool.negotiator.accounts()
                charged = self._charged(accounts, readings)
                if self._stands_at(statistics):
                    break
            time.sleep(self._pause)
        return replace(
            self._bare(statistics),
            readings=readings,
            accounts=accounts,
            charged=charged,
            curbed_schedds=self._reader.curbed_schedds(statistics.matches),
        )

    def _newest(self) -> CycleStatistics:
        if _configured_at(self._ad) != self._configured or not (cycles := self._new_cycles()):
            raise NegotiatorError("the negotiator has restarted or been reconfigured")
        return cycles[0]

    def _stands_at(self, statistics: CycleStatistics) -> bool:
        self._ad = self._poll()
        return self._newest() == statistics

    def _charged(
        self, accounts: Sequence[ClassAd], readings: Sequence[Reading]
    ) -> dict[str, list[str]]:
        """Return the slots of each submitter who may be charged for other claims than were read.

        Each question makes the negotiator go through all its claims, so the others are not asked.
        """
        claims = [claims_on(reading.slot_ads.slots) for reading in readings]
        held = [{(claim.submitter, claim.slots[0].name) for claim in each} for each in claims]
        pending = {name for name, _ in set.union(*held) - set.intersection(*held)}
        totals = claims_by_submitter(claims[0], self._configuration.policy, time.time())
        users = (ad for ad in accounts if not ad.flag("isaccountinggroup"))
        used = {string(ad, "name"): number(ad, "weightedresourcesused") for ad in users}
        for name in used.keys() | totals.keys():
            weight = totals[name].weight if name in totals else 0
            if not isclose(used.get(name, 0), weight, abs_tol=1e-6):
                pending.add(name)
        holders, charged = {slot: name for name, slot in held[0]}, dict[str, list[str]]()
        while pending:
            name = pending.pop()
            slots = charged[name] = self._pool.negotiator.slots_charged_to(name)
            pending |= {holders[slot] for slot in slots if slot in holders} - charged.keys()
        return charged


def _configured_at(ad: ClassAd) -> tuple[float, float]:
    return number(ad, "daemonstarttime"), number(ad, "daemonlastreconfigtime")
