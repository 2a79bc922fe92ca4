"""Reading a pool again and again, for one who wants to know what a negotiator saw."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from math import ceil, inf

from negotiator.expr import ClassAd
from negotiator.htcondor.collector import Collector, Collectors
from negotiator.htcondor.job_queue import JobQueue, ask_all
from negotiator.htcondor.security.client import DaemonClient
from negotiator.htcondor.wire.codes import Code
from negotiator.model import attributes as attr
from negotiator.model.ads import number, string
from negotiator.model.autoclusters import Significance
from negotiator.model.jobs import JobId, JobStatus
from negotiator.model.slots import Slot
from negotiator.policy.policy import Policy
from negotiator.pools.htcondor.job_kinds import IDLE, JobKinds, Kind
from negotiator.pools.htcondor.slot_ads import SlotAds
from negotiator.pools.htcondor.snapshot import schedd_name

#: They date an ad, and say nothing of its slot.
DATING = ("lastheardfrom", "updatesequencenumber", attr.MY_CURRENT_TIME)
#: What is not due is not done again until this many times its cost has passed.
REST = 20
#: Two readings of the started jobs overlap by this many seconds, since a schedd's times are whole.
_OVERLAP = 2
#: The significant names of one reading are asked for in the next, unless they have grown to more.
_MOST_NAMES = 200

#: A job, with the name of its schedd.
JobKey = tuple[str, JobId]


@dataclass(frozen=True, eq=False)
class Queues:
    """The jobs of the schedds that have advertised idle ones."""

    idle: Sequence[Kind] = ()
    #: Those that have started since the reading before, even if they are held or done by now.
    started: Sequence[Kind] = ()
    #: By schedd, why its queue could not be read.
    failures: Mapping[str, str] = field(default_factory=dict)
    #: By `time.monotonic`.
    began: float = field(default_factory=time.monotonic)
    seconds: float = 0.0

    @cached_property
    def idle_jobs(self) -> set[JobKey]:
        """Each idle job by itself."""
        return jobs_in(self.idle)


def jobs_in(kinds: Iterable[Kind]) -> set[JobKey]:
    """Return the jobs of these kinds."""
    return {(kind.job.schedd, job) for kind in kinds for job in kind.jobs}


@dataclass(frozen=True, eq=False)
class Reading:
    """What the collector had at one moment, and the queues as they were last read."""

    slot_ads: SlotAds
    significance: Significance
    #: By name and schedd, in the collector's order.
    submitters: Mapping[tuple[str, str], ClassAd]
    queues: Queues

    @cached_property
    def slots(self) -> dict[str, Slot]:
        """The slots by name, in the collector's order."""
        return {slot.name: slot for slot in self.slot_ads.slots}

    @property
    def last_heard(self) -> float:
        """When the collector had last heard of any slot."""
        return max((number(slot.ad, "lastheardfrom") for slot in self.slots.values()), default=0)

    @property
    def waiting(self) -> dict[tuple[str, str], float]:
        """How many idle jobs each submitter advertises, if any."""
        counts = {key: number(ad, "idlejobs") for key, ad in self.submitters.items()}
        return {key: count for key, count in counts.items() if count > 0}


class Reader:
    """Takes readings. It calls a schedd only while that advertises idle jobs, and once after."""

    def __init__(self, collectors: Collectors, client: DaemonClient, policy: Policy) -> None:
        self._collectors, self._client, self._policy = collectors, client, policy
        self._queues = Queues()
        self._waiting: Mapping[tuple[str, str], float] = {}
        self._schedds: dict[str, str] = {}
        #: The schedds that have failed: until when they are passed over, and the cause.
        self._resting: dict[str, tuple[float, str]] = {}
        self._names: Iterable[str] = ()

    def read(self, wants_queues: Callable[[Queues, bool], bool]) -> Reading:
        """Read the collector, and the queues too if they are wanted.

        `wants_queues` is given the last ones, and whether the counts of idle jobs have changed.
        """
        slot_ads, ads = self._collectors.ask(_slots_and_submitters)
        submitters = {(string(ad, "name"), schedd_name(ad)): ad for ad in ads}
        reading = Reading(slot_ads, slot_ads.significance(self._policy), submitters, self._queues)
        waiting = reading.waiting
        schedds = {key[1]: string(submitters[key], "scheddipaddr") for key in waiting}
        self._schedds |= schedds
        if not wants_queues(self._queues, waiting != self._waiting):
            return reading
        self._queues = self._read_queues(reading.significance)
        self._schedds, self._waiting = schedds, waiting
        return Reading(slot_ads, reading.significance, submitters, self._queues)

    def _read_queues(self, significance: Significance) -> Queues:
        began = time.monotonic()
        self._resting = {name: each for name, each in self._resting.items() if began < each[0]}
        failures = {name: self._resting[name][1] for name in self._schedds.keys() & self._resting}
        queues = [JobQueue(*each, self._client) for each in self._schedds.items()]
        for queue in queues:
            queue.name_in_jobs = queue.name  # As in its submitter ads, and it saves a query.
        age = ceil(began - self._queues.began) + _OVERLAP
        # A job is marked as running some time before it gets its start date.
        running = f"JobStatus == {JobStatus.RUNNING:d}"
        started = f"({running} ? EnteredCurrentStatus : JobCurrentStartDate) >= time() - {age}"
        jobs = JobKinds(f"{IDLE} || {started}", self._names)
        kinds = jobs.read(partial(ask_all, queues, failures), significance)
        self._names = jobs.names if len(jobs.names) <= _MOST_NAMES else ()
        idle = [kind for kind in kinds if kind.job.ad.number(attr.JOB_STATUS) == JobStatus.IDLE]
        others = [kind for kind in kinds if kind.job.ad.number(attr.JOB_STATUS) != JobStatus.IDLE]
        seconds = time.monotonic() - began
        for name, cause in failures.items():
            self._resting.setdefault(name, (began + REST * seconds, cause))
        return Queues(idle, others, failures, began, seconds)

    def curbed_schedds(self, matches: int) -> list[str]:
        """Return the schedds that may have offered fewer jobs than they have."""
        names = ["Name", "CurbMatchmaking", "TotalRunningJobs", "MaxJobsRunning"]
        ads = self._collectors.ask(lambda each: each.select(Code.QUERY_SCHEDDS, None, names))
        return [
            string(ad, "name")
            for ad in ads
            if ad.flag("curbmatchmaking")
            or number(ad, "totalrunningjobs") + matches >= ad.number("maxjobsrunning", inf)
        ]


def _slots_and_submitters(collector: Collector) -> tuple[SlotAds, Sequence[ClassAd]]:
    reply = collector.scan(Code.QUERY_SLOTS)
    submitters = collector.query(Code.QUERY_SUBMITTERS)
    if reply.lazy_ads:
        reply.lazy_ads.load([*DATING, attr.ACTIVITY])
    return SlotAds(reply), submitters
