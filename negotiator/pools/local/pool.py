"""The pool of one machine: it joins the queue, the inventory and the supervisors."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from negotiator.config.configuration import Configuration
from negotiator.errors import NegotiatorError
from negotiator.matchmaker.outcome import Outcome
from negotiator.model.claims import Claim
from negotiator.model.jobs import JobStatus
from negotiator.model.maintenance import Drain
from negotiator.model.slots import Slot
from negotiator.model.snapshot import Snapshot
from negotiator.policy.policy import Policy
from negotiator.pools.clock import Clock
from negotiator.pools.inventory import Inventory
from negotiator.pools.lease import Lease
from negotiator.pools.local import events, lifecycle, system_policy
from negotiator.pools.local.classify import significance_for
from negotiator.pools.local.dependencies import Dependencies
from negotiator.pools.local.devices import DeviceWatch
from negotiator.pools.local.drain_order import DrainOrder
from negotiator.pools.local.event_logs import EventLogs
from negotiator.pools.local.jobs import Job
from negotiator.pools.local.lifecycle import JobChange
from negotiator.pools.local.machine import Machine
from negotiator.pools.local.oversight import Oversight
from negotiator.pools.local.periodic import PeriodicReview
from negotiator.pools.local.queue import JobQueue
from negotiator.pools.local.runner import Runner
from negotiator.pools.local.runs import Runs
from negotiator.pools.local.scratch_folders import ScratchFolders
from negotiator.store.database import Store
from negotiator.store.jobs import JobTables

log = logging.getLogger(__name__)

_RETRY_SECONDS = 1.0
_LOOK_SECONDS = 1.0


class LocalPool:
    """The queue, slots and running jobs of one machine.

    Whoever calls it, or reads its queue or inventory, holds `lock`.
    """

    def __init__(
        self,
        store: Store,
        runs: Path,
        execute: Path,
        commands: Path,
        machine: Machine,
        configuration: Configuration,
        *,
        shared: bool = False,
    ) -> None:
        """Take up the jobs that a service left. The folders are for `runfiles`, `scratch`, `srun`.

        A `shared` pool is the machine's own, for all of its users.
        """
        self.clock = Clock(store)
        self.lock = threading.RLock()
        #: Called when a cycle might decide otherwise than the last.
        self.on_change: Callable[[], None] = lambda: None
        #: While true, no job starts.
        self.draining = False
        self.machine = machine
        self.devices = DeviceWatch(store, machine.gpus)
        self.drain = DrainOrder(store)
        #: The drain that had begun when the slots were made.
        self._drained: Drain | None = None
        self._shared = shared
        self._closing = threading.Event()

        self._tables = tables = JobTables(store)
        self.inventory = Inventory(self.machine.host_ads(configuration))
        significance = significance_for(self.inventory.whole_slots(), configuration.policy)
        self.queue = JobQueue(tables, significance, configuration.service.history_limit)
        self._dependencies = Dependencies(self.queue)
        self.queue.watchers.append(self._dependencies.forget)
        for end, lease in tables.ended_claims(Lease.from_json):
            self.inventory.recall(lease, end)
        self._scratch = ScratchFolders(execute)
        self.queue.watchers.append(self._scratch.discard)
        self.runner = Runner(runs, {job.run.name for job in self.queue if job.run})
        self.event_logs = EventLogs()
        self._oversight = Oversight(self.runner, self.inventory, self.devices)
        self._next_oversight = 0.0
        self.runs = Runs(
            self.queue,
            self.inventory,
            self.runner,
            self._oversight,
            self._scratch,
            str(commands),
            self.clock,
            self._commit,
        )
        self._use(configuration)
        self._review = PeriodicReview(
            self.queue,
            self.lock,
            self.clock,
            self.with_usage,
            self.apply,
            lambda: self._configuration.machine.schedd.periodic,
        )
        self.runs.recover()
        self._try_to_conclude()
        review = partial(self._review.run, self._closing, lambda: self._periodic_interval)
        self._threads = [
            threading.Thread(target=self._watch, name="runs", daemon=True),
            threading.Thread(target=review, daemon=True),
        ]

    def open(self) -> None:
        """Start the threads that watch runs and apply periodic expressions."""
        for thread in self._threads:
            thread.start()

    def close(self) -> None:
        """Stop watching. Running jobs carry on."""
        self.draining = True
        self._closing.set()
        self.runner.interrupt()
        for thread in filter(threading.Thread.is_alive, self._threads):
            thread.join()
        with self.lock:
            self.runner.close()
        self.event_logs.close()
        self._scratch.close()

    def snapshot(self, policy: Policy, now: float) -> Snapshot:
        """Return the slots, claims and idle jobs as they are, after a look at the devices."""
        self.look_at_devices()
        self.follow_drain(now)
        withheld = {
            slot.name: 0 for claim in self.runs.not_preemptable(now) for slot in claim.slots
        }
        withheld |= dict.fromkeys(self.inventory.overcommitted(), 0)
        submitters, drain = self.queue.backlog.submitters(), self.drain.pending(now)
        pool = Snapshot(self.inventory.slots(), self.inventory.claims(), submitters, withheld)
        return drain.applied_to(pool, now) if drain else pool

    def follow_drain(self, now: float) -> None:
        """Make the slots show whether a drain is in force, and ask for a cycle if that is news."""
        if (drain := self.drain.begun(now)) != self._drained:
            self._drained = drain
            self.inventory.set_hosts(self.machine.host_ads(self._configuration, drain))
            self.on_change()

    def look_at_devices(self) -> None:
        """Withhold the devices that no job can have now, and ask for a cycle if that is news."""
        self._next_look = time.monotonic() + _LOOK_SECONDS
        if self.inventory.withhold(self.devices.obstacles() | self._configured_offline):
            self.on_change()

    def claims(self) -> Sequence[Claim]:
        """Return the live claims, and those that have ended since the last cycle."""
        return self.inventory.claims()

    def prepare(self, configuration: Configuration) -> Callable[[], None]:
        """Check a new configuration against this machine, and return what adopts it."""
        hosts = self.machine.host_ads(configuration)
        significance = significance_for(list(map(Slot.of, hosts)), configuration.policy)

        def adopt() -> None:
            self._use(configuration)
            self.inventory.set_hosts(self.machine.host_ads(configuration, self._drained))
            self.queue.history_limit = configuration.service.history_limit
            self.queue.reclassify(significance)

        return adopt

    def prepare_shift(self, seconds: float) -> Callable[[], None]:
        """Store the claims as `seconds` later, and return a function that makes them so.

        The jobs that run, or that have periodic expressions, keep their age too.
        """
        timed = {*self.runs.values(), *self._review.jobs()} if seconds else ()
        jobs = [lifecycle.shifted(self.queue[job], seconds) for job in timed]
        ended = [
            (end + seconds, lease._replace(start=lease.start + seconds))
            for end, lease in self._tables.ended_claims(Lease.from_json)
        ]
        self._tables.drop_ended_claims()
        change = self.queue.prepare_change(jobs, ended, durable=True)

        def adopt() -> None:
            change()
            ended.extend(self.runs.renew_claims())
            self.inventory.forget_ended()
            for end, lease in ended:
                self.inventory.recall(lease, end)

        return adopt

    def _use(self, configuration: Configuration) -> None:
        self._configuration = configuration
        self.runs.pinning.enabled = self.machine.pins_jobs(configuration, self._shared)
        self.domain = self.machine.domain(configuration)
        self._periodic_interval = configuration.service.periodic_interval
        offline = (self.machine.gpu(name)["Id"] for name in configuration.machine.offline)
        self._configured_offline = dict.fromkeys(offline, "is offline, by the configuration")
        self.devices.gpus = self.machine.gpu_ids(configuration)
        self._next_look = 0.0
        self.runs.grace = configuration.service.kill_grace

    def carry_out(self, outcome: Outcome) -> None:
        """Store a cycle's matches, end the jobs that they preempt, and start the new ones."""
        self.inventory.forget_ended()
        if not self.draining and outcome.matches and self._try_to_conclude():
            self.runs.start(outcome, protection=self._configuration.service.interval)

    def require_room(self, jobs: Sequence[Job]) -> None:
        """Refuse new jobs that would pass a cap on the number in the queue."""
        system_policy.require_room(self.queue, jobs, self._configuration.machine.schedd.caps)

    def submit(self, jobs: Sequence[Job], now: float) -> None:
        """Add admitted jobs to the queue, log their submission, and ask for a cycle."""
        self.require_room(jobs)
        changes = self._dependencies.admitted(jobs, now)
        self.queue.add([job for job, _ in changes])
        submitted = events.submitted(now)
        self.event_logs.write([(job, submitted) for job, _ in changes])
        self.event_logs.write([(job, event) for job, event in changes if event])
        self.on_change()

    def apply(self, changes: Sequence[JobChange]) -> None:
        """Make all of the changes or none, and end the processes of jobs that no longer run."""
        if changes:
            self._commit(changes, durable=True)
            for job, _ in changes:
                if job.run and job.status != JobStatus.RUNNING:
                    self.runner.end(job.run.name)
            self.on_change()

    def amend(self, jobs: Sequence[Job]) -> None:
        """Store edited jobs, all or none, and give those that run their new time limits."""
        running = [job for job in jobs if job.run and job.status == JobStatus.RUNNING]
        for job in running:
            self.runs.require_editable(job)
        self.apply([JobChange(job) for job in jobs])
        for job in running:
            self.runs.pass_on_time_limit(job)

    def with_usage(self, job: Job) -> Job:
        """Return the job with what its present run has used so far."""
        if not job.run:
            return job
        report = self.runner.report(job.run.name)
        return lifecycle.with_usage(job, self._oversight.with_gpu_usage(job.run.name, report))

    def _commit(
        self,
        changes: Sequence[JobChange],
        ended: Sequence[tuple[float, Lease]] = (),
        *,
        durable: bool,
    ) -> None:
        changes = [*changes, *self._dependencies.consequences(changes, self.clock())]
        latest = {job.id: job for job, _ in changes}
        self.queue.change(list(latest.values()), ended, durable=durable)
        self.event_logs.write([(job, event) for job, event in changes if event])

    def _watch(self) -> None:
        while not self._closing.is_set():
            self.runner.wait(_RETRY_SECONDS)
            with self.lock:
                try:
                    self.runs.collect(shutting_down=self.draining)
                    self._conclude()
                    self.apply(self._dependencies.due(self.clock()))
                    if time.monotonic() >= self._next_look:
                        self.look_at_devices()
                    if time.monotonic() >= self._next_oversight:
                        self._oversee()
                except (NegotiatorError, OSError) as error:
                    log.error("Cannot record the end of jobs yet: %s", error)
                except Exception:  # Without this thread, no job would ever be seen to end.
                    log.exception("Cannot watch the jobs, because of a fault in the negotiator")

    def _oversee(self) -> None:
        """Look at what the running jobs do, and carry out a drain that has begun or ended."""
        self._next_oversight, now = time.monotonic() + _LOOK_SECONDS / 2, self.clock()
        if self._oversight.look(self.runs.launched()):
            self.on_change()
        self.follow_drain(now)
        if self._drained and self._drained.requeue:
            jobs = map(self.queue.__getitem__, self.runs.values())
            self.apply([lifecycle.vacate(j, now) for j in jobs if j.status == JobStatus.RUNNING])

    def _try_to_conclude(self) -> bool:
        """Return whether the store has taken the news of the runs that are over."""
        try:
            self._conclude()
        except NegotiatorError as error:
            log.error("Cannot record the end of jobs yet: %s", error)
            return False
        return True

    def _conclude(self) -> None:
        if self.runs.conclude():
            self.on_change()
