"""The `Pool` of a simulation: hosts, a queue, and jobs that end when their recorded time is up."""

from collections.abc import Mapping, Sequence
from heapq import heappop, heappush
from math import ceil, inf
from typing import NamedTuple

from sortedcontainers import SortedList

from negotiator.accountant.dominant import totals_of
from negotiator.accountant.ledger import Ledger
from negotiator.accountant.limits import ANYWHERE, Counter, LimitCounters
from negotiator.analysis.simulation.results import SimulatedRun
from negotiator.analysis.simulation.workload import JobResources, TraceJob
from negotiator.expr import ClassAd
from negotiator.expr.attribute import Attribute
from negotiator.groups.tree import GroupTree
from negotiator.matchmaker.caps import limits_of
from negotiator.matchmaker.outcome import Decision
from negotiator.model import attributes as attr
from negotiator.model.amounts import requested
from negotiator.model.autoclusters import QueuedJob, Significance, queued
from negotiator.model.jobs import JobId
from negotiator.model.layouts import CPUS, Layout, Part, layouts_of, write_layouts
from negotiator.model.snapshot import Snapshot
from negotiator.policy.policy import Policy
from negotiator.pools.backlog import Backlog
from negotiator.pools.inventory import Inventory

_REMEMBERED_ADS = 10_000


class SimulatedJob(NamedTuple):
    """A job of the workload, with the queued job that stands for all that ask the same."""

    job: TraceJob
    representative: QueuedJob
    cores: int
    #: As in `SimulatedRun`.
    capped: Mapping[Counter, float]


class SimulatedPool:
    """Hosts and a queue in virtual time, with a record of every run."""

    def __init__(self, hosts: Sequence[ClassAd], policy: Policy) -> None:
        self._policy = policy
        self.inventory, self.backlog = Inventory(hosts), Backlog()
        slots = self.inventory.whole_slots()
        self._hosts = tuple(slots)
        self._significance = Significance(slots, policy.matching_expressions, policy.job_constraint)
        self._widest = max(slot.ad.number("cpus") for slot in slots)
        self._totals = totals_of(slots)
        self._limits = LimitCounters(limits_of(policy, Ledger()), GroupTree(policy), ())
        self._representatives: dict[
            tuple[str, JobResources, float | None], tuple[QueuedJob, int, Mapping[Counter, float]]
        ] = {}
        self.jobs: dict[JobId, SimulatedJob] = {}
        self._running: dict[JobId, SimulatedRun] = {}
        self._ends: list[tuple[float, JobId]] = []
        #: The cores of each idle job, by whether it may span hosts.
        self._idle_sizes = {False: SortedList[int](), True: SortedList[int]()}
        self._free_cores = {slot.host: slot.ad.number("cpus") for slot in slots}
        #: Every run that is over, preempted ones too.
        self.runs: list[SimulatedRun] = []
        #: The victims of the last cycle.
        self.preempted: list[JobId] = []

    def simulated_job(self, job: TraceJob, submitter: str) -> SimulatedJob:
        """Return a trace's job ready to be submitted. Jobs that ask the same share one ad."""
        key = (submitter, job.resources, job.time_limit)
        if key not in self._representatives:
            if len(self._representatives) >= _REMEMBERED_ADS:
                self._representatives.clear()
            representative = queued(self._ad(*key), self._significance)
            cores = min(
                (layout.cores for layout in layouts_of(representative.ad)),
                default=job.resources.cores,
            )
            self._representatives[key] = representative, cores, self._capped(representative)
        return SimulatedJob(job, *self._representatives[key])

    def _capped(self, job: QueuedJob) -> dict[Counter, float]:
        """Return what a job counts for under limits, and of the pool's resources besides cores."""
        name, asked = job.submitter, requested(job.ad)
        consumer = self._limits.consumer(name, *map(job.ad.string, (attr.QUEUE, attr.PROJECT)))
        return self._limits.amounts(consumer, {ANYWHERE: asked}) | {
            Counter("the pool", resource, total, user=name): asked[resource]
            for resource, total in self._totals.items()
            if resource in asked and resource != attr.CPUS
        }

    def _ad(self, submitter: str, resources: JobResources, time_limit: float | None) -> ClassAd:
        cores, memory, gpus, others = resources
        user = submitter.rpartition(".")[2]
        ad = ClassAd({"AccountingGroup": submitter, "Owner": user, "User": user})
        ad.update(RequestCpus=cores, RequestMemory=memory, RequestGPUs=gpus, RequestDisk=0)
        ad["Requirements"] = True
        if gpus:  # A host that has none says nothing of them.
            ad.attributes["requirements"] = Attribute("Requirements", "TARGET.GPUs >= RequestGPUs")
        elif cores > self._widest:
            each = {CPUS: 1} | ({"Memory": ceil(memory / cores)} if memory else {})
            ad.attributes["layouts"] = write_layouts([Layout((Part(0, cores, each),))])
        if time_limit:
            ad[attr.spelling(attr.TIME_LIMIT)] = time_limit
        if queue := self._policy.default_queue:
            ad[attr.spelling(attr.QUEUE)] = queue.name
        ad.attributes |= {attribute.name.lower(): attribute for attribute in others}
        return ad

    def submit(self, number: JobId, job: SimulatedJob) -> None:
        """Put a job in the queue under this id."""
        self.jobs[number] = job
        self.backlog.add(job.representative, [number])
        self._sizes_like(job).add(job.cores)

    def withdraw(self, number: JobId) -> None:
        """Take an idle job out of the queue."""
        self.backlog.discard([number])
        job = self.jobs.pop(number)
        self._sizes_like(job).remove(job.cores)

    def _sizes_like(self, job: SimulatedJob) -> "SortedList[int]":
        return self._idle_sizes[attr.LAYOUTS in job.representative.ad.attributes]

    @property
    def has_cores_for_a_job(self) -> bool:
        """Whether enough cores are free for some idle job: on one host, unless it may span them."""
        free = self._free_cores.values()
        return any(
            sizes and sizes[0] <= (sum(free) if spans_hosts else max(free))
            for spans_hosts, sizes in self._idle_sizes.items()
        )

    @property
    def next_end(self) -> float:
        """When the next running job ends; infinity if none runs."""
        while self._ends:
            end, number = self._ends[0]
            if number in self._running and self._running[number].end == end:
                return end
            heappop(self._ends)  # That run was preempted.
        return inf

    def end_jobs(self, now: float) -> None:
        """End the jobs whose run time is up by `now`, and record their runs."""
        while self.next_end <= now:
            _, number = heappop(self._ends)
            self.runs.append(self._stop(number, now))
            del self.jobs[number]

    def snapshot(self) -> Snapshot:
        """Return the slots, claims and idle jobs for a cycle."""
        slots, claims = self.inventory.slots(), self.inventory.claims()
        return Snapshot(slots, claims, self.backlog.submitters(), hosts=self._hosts)

    def carry_out(self, decision: Decision) -> None:
        """Start the jobs that a cycle matched. A preempted job is queued again, to start afresh."""
        inventory, now = self.inventory, decision.now
        inventory.forget_ended()
        leases = [inventory.lease_for(match, now) for match in decision.matches]
        self.preempted = sorted({job for m in decision.matches for job in inventory.victims(m)})
        for victim in self.preempted:
            self.runs.append(self._stop(victim, now)._replace(end=now, preempted=True))
            self.submit(victim, self.jobs[victim])
        self.backlog.discard(lease.job for lease in leases)
        for match, lease in zip(decision.matches, leases, strict=True):
            job, representative, size, capped = simulated = self.jobs[lease.job]
            inventory.occupy(lease, representative.ad)
            times = job.submit, now, now + job.runtime
            held = lease.total(CPUS), lease.total("GPUs"), match.cost
            run = self._running[lease.job] = SimulatedRun(
                job.name, representative.submitter, *times, *held, capped
            )
            self._sizes_like(simulated).remove(size)
            for share in lease.shares:
                self._free_cores[share.host] -= share.portion.amounts[CPUS]
            heappush(self._ends, (run.end, lease.job))

    def _stop(self, number: JobId, now: float) -> SimulatedRun:
        for share in self.inventory.release(number, now).shares:
            self._free_cores[share.host] += share.portion.amounts[CPUS]
        return self._running.pop(number)
