"""The pool of one machine: it joins the queue, the inventory and the supervisors."""

import logging
import math
import secrets
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

from negotiator.config.configuration import Configuration
from negotiator.errors import NegotiatorError
from negotiator.matchmaker.outcome import Outcome, Preemption
from negotiator.model.claims import Claim
from negotiator.model.jobs import JobId, JobStatus
from negotiator.model.maintenance import Drain
from negotiator.model.slots import Slot
from negotiator.model.snapshot import Snapshot
from negotiator.policy.policy import Policy
from negotiator.pools.clock import Clock
from negotiator.pools.inventory import Inventory, Lease
from negotiator.pools.local import events, lifecycle, strays, system_policy
from negotiator.pools.local.allocation import node_list
from negotiator.pools.local.classify import significance_for
from negotiator.pools.local.dependencies import Dependencies
from negotiator.pools.local.devices import DeviceWatch
from negotiator.pools.local.drain_order import DrainOrder
from negotiator.pools.local.event_logs import EventLogs
from negotiator.pools.local.jobs import Job, RunAttempt
from negotiator.pools.local.launch import Places, launch_of
from negotiator.pools.local.lifecycle import JobChange
from negotiator.pools.local.lost import last_report
from negotiator.pools.local.machine import Machine
from negotiator.pools.local.oversight import Oversight
from negotiator.pools.local.periodic import PeriodicReview
from negotiator.pools.local.pinning import Pinning
from negotiator.pools.local.queue import JobQueue
from negotiator.pools.local.runfiles import Hold, HoldCode, Report
from negotiator.pools.local.runner import Runner
from negotiator.pools.local.scratch_folders import ScratchFolders
from negotiator.store.database import Store
from negotiator.store.jobs import JobTables
from negotiator.submit.arguments import SCRIPT
from negotiator.submit.matched import fill_in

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
        self._shared, self._pinning = shared, Pinning()
        #: The jobs that have a run, by its name.
        self.runs: dict[str, JobId] = {}
        #: Runs that are over, until the store has taken the news.
        self._over: dict[str, Report] = {}
        #: For how many seconds each run that is over or preempted held its claim.
        self._released: dict[str, float] = {}
        #: The runs that wait for preempted ones to be gone.
        self._waiting: dict[str, Claim] = {}
        #: The runs that have preempted by priority, and until when they cannot be preempted.
        self._protected: dict[str, tuple[float, Claim]] = {}
        self._closing = threading.Event()

        self._tables = tables = JobTables(store)
        self._use(configuration)
        self.inventory = Inventory(self.machine.host_ads(configuration))
        significance = significance_for(self.inventory.whole_slots(), configuration.policy)
        self.queue = JobQueue(tables, significance, configuration.service.history_limit)
        self._dependencies = Dependencies(self.queue)
        self.queue.watchers.append(self._dependencies.forget)
        for end, lease in tables.ended_claims(Lease.from_json):
            self.inventory.recall(lease, end)
        self._scratch, self._commands = ScratchFolders(execute), str(commands)
        self.queue.watchers.append(self._scratch.discard)
        self.runner = Runner(runs, {job.run.name for job in self.queue if job.run})
        self.event_logs = EventLogs()
        self._oversight = Oversight(self.runner, self.inventory, self.devices)
        self._next_oversight = 0.0
        self._review = PeriodicReview(
            self.queue,
            self.lock,
            self.clock,
            self.with_usage,
            self.apply,
            lambda: self._configuration.machine.schedd.periodic,
        )
        self._recover()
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
        withheld = {slot.name: 0 for claim in self._not_preemptable(now) for slot in claim.slots}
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

    def _not_preemptable(self, now: float) -> list[Claim]:
        """Return the claims of jobs that are on their way in, or have just preempted by priority.

        Each exit brings a cycle, so a policy that goes in circles would do so without a pause.
        """
        self._protected = {
            name: each
            for name, each in self._protected.items()
            if name in self.runs and name not in self._released and now < each[0]
        }
        return [*self._waiting.values(), *(claim for _, claim in self._protected.values())]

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
            for name in self.runs:
                job, lease = self._run(name)
                if name in self._released:
                    ended.append((lease.start + self._released[name], lease))
                else:
                    self.inventory.release(job.id, lease.start)
                    self.inventory.occupy(lease, job.ad())
            self.inventory.forget_ended()
            for end, lease in ended:
                self.inventory.recall(lease, end)

        return adopt

    def _use(self, configuration: Configuration) -> None:
        self._configuration = configuration
        self._pinning.enabled = self.machine.pins_jobs(configuration, self._shared)
        self.domain = self.machine.domain(configuration)
        self._interval = configuration.service.interval
        self._periodic_interval = configuration.service.periodic_interval
        offline = (self.machine.gpu(name)["Id"] for name in configuration.machine.offline)
        self._configured_offline = dict.fromkeys(offline, "is offline, by the configuration")
        self.devices.gpus = self.machine.gpu_ids(configuration)
        self._next_look = 0.0
        self._grace = configuration.service.kill_grace

    def carry_out(self, outcome: Outcome) -> None:
        """Store a cycle's matches, end the jobs that they preempt, and start the new ones."""
        self.inventory.forget_ended()
        if self.draining or not outcome.matches or not self._try_to_conclude():
            return
        now = outcome.now
        victims = {job for match in outcome.matches for job in self.inventory.victims(match)}
        evictions = [lifecycle.vacate(self.queue[job], now) for job in sorted(victims)]
        starts = [
            lifecycle.start(
                self.queue[match.job],
                RunAttempt(
                    f"{match.job}-{secrets.token_hex(8)}", self.inventory.lease_for(match, now)
                ),
            )
            for match in outcome.matches
        ]
        with self.runner.reserving([job.run.name for job, _ in starts if job.run]):
            # No process outlives a power cut, so this need not wait for the disk.
            self._commit(evictions + starts, durable=False)
        for job, _ in evictions:
            assert job.run is not None
            log.info("Job %s is preempted", job.id)
            self._release(job.run.name, now - job.run.lease.start)
            self.runner.end(job.run.name)
        for match, (job, _) in zip(outcome.matches, starts, strict=True):
            assert job.run is not None
            self.runs[job.run.name] = job.id
            claim = self._waiting[job.run.name] = self.inventory.occupy(job.run.lease, job.ad())
            if any(grant.preemption is Preemption.PRIORITY for grant in match.grants):
                self._protected[job.run.name] = now + self._interval, claim
        self._launch_waiting()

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
        running = [(job, job.run) for job in jobs if job.run and job.status == JobStatus.RUNNING]
        for job, run in running:
            report = self.runner.report(run.name)
            if run.name in self._over or (report.may_have_run and report.time_limit is None):
                cause = "it has ended, or was started by an earlier release"
                raise NegotiatorError(f"cannot edit job {job.id}: {cause}")
        self.apply([JobChange(job) for job in jobs])
        for job, run in running:
            held = self.inventory.lease_of(job.id)
            assert held is not None
            self.inventory.amend(held._replace(seconds=run.lease.seconds), job.ad())
            self.runner.set_time_limit(run.name, run.lease.seconds or 0)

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

    def _run(self, name: str) -> tuple[Job, Lease]:
        job = self.queue[self.runs[name]]
        assert job.run is not None
        return job, job.run.lease

    def _launch_waiting(self) -> None:
        """Start the matched jobs, but none on a host where a preempted job is still ending."""
        busy = {share.host for name in self._released for share in self._run(name)[1].shares}
        for name, claim in list(self._waiting.items()):
            _, lease = self._run(name)
            if busy.isdisjoint(share.host for share in lease.shares):
                del self._waiting[name]
                if failure := self._launch(name, claim.slots[0]):
                    self._note_over(name, failure._replace(end=self.clock()))

    def _launch(self, name: str, slot: Slot) -> Report | None:
        """Hand a run to a supervisor, or return the report of one that never began."""
        job, lease = self._run(name)
        if job.status != JobStatus.RUNNING:
            return Report()
        try:
            ad = fill_in(job.ad(), slot.ad)
            places = Places(*self.runner.files_of(name), self._scratch.of(job), self._commands)
            launch = launch_of(job, ad, places, self._grace, self.clock())
            cores = self._pinning.take(name, math.ceil(lease.total("Cpus")))
            self.runner.start(
                name, launch._replace(cores=cores), node_list(lease, ad), ad.string(SCRIPT)
            )
        except (NegotiatorError, ValueError, OverflowError) as error:
            return Report(hold=Hold(f"Cannot start: {error}", HoldCode.FAILED_TO_CREATE_PROCESS))
        except OSError as error:
            log.error("Cannot start job %s now, so it goes back to the queue: %s", job.id, error)
            return Report()
        log.info("Job %s of %s starts on %s", job.id, lease.submitter, slot.name)
        return None

    def _watch(self) -> None:
        while not self._closing.is_set():
            self.runner.wait(_RETRY_SECONDS)
            with self.lock:
                try:
                    self._note_done(self.runner.done())
                    self._conclude()
                    self.apply(self._dependencies.due(self.clock()))
                    if time.monotonic() >= self._next_look:
                        self.look_at_devices()
                    if time.monotonic() >= self._next_oversight:
                        self._oversee()
                except (NegotiatorError, OSError) as error:
                    log.error("Cannot record the end of jobs yet: %s", error)

    def _oversee(self) -> None:
        """Look at what the running jobs do, and carry out a drain that has begun or ended."""
        self._next_oversight, now = time.monotonic() + _LOOK_SECONDS / 2, self.clock()
        launched = self.runs.keys() - self._waiting.keys() - self._over.keys()
        if self._oversight.look({name: self.queue[self.runs[name]] for name in launched}):
            self.on_change()
        self.follow_drain(now)
        if self._drained and self._drained.requeue:
            jobs = map(self.queue.__getitem__, self.runs.values())
            self.apply([lifecycle.vacate(j, now) for j in jobs if j.status == JobStatus.RUNNING])

    def _note_done(self, reports: Mapping[str, Report], *, watched: bool = True) -> None:
        """Take the reports that supervisors left, and kill what those that were lost left."""
        if unfinished := [name for name, report in reports.items() if report.end is None]:
            strays.kill(unfinished)
        seen_at = self.clock() if watched and not self.draining else None
        for name, report in reports.items():
            job = self.queue[self.runs[name]]
            report = last_report(job, report, seen_at, self.clock.rebooted and not watched)
            self._note_over(name, self._scratch.mentioned_in(report, job))

    def _note_over(self, name: str, report: Report) -> None:
        """Note a run's last report, and end its claim at once.

        So nobody is charged for the time in which the store has no room for the news.
        """
        start = self._run(name)[1].start
        seconds = (
            max(0, (report.end or start) - start) if report.elapsed is None else report.elapsed
        )
        self._over[name] = self._oversight.with_gpu_usage(name, report)._replace(elapsed=seconds)
        self._pinning.give_back(name)
        if name not in self._released:
            self._release(name, seconds)

    def _release(self, name: str, seconds: float) -> None:
        job, lease = self._run(name)
        self.inventory.release(job.id, lease.start + seconds)
        self._released[name] = seconds

    def _try_to_conclude(self) -> bool:
        """Return whether the store has taken the news of the runs that are over."""
        try:
            self._conclude()
        except NegotiatorError as error:
            log.error("Cannot record the end of jobs yet: %s", error)
            return False
        return True

    def _conclude(self) -> None:
        if not self._over:
            return
        changes, ended = [], []
        for name, report in self._over.items():
            job, lease = self._run(name)
            changes.append(lifecycle.conclude(job, report, lease.start + (report.elapsed or 0)))
            ended.append((lease.start + self._released[name], lease))
        self._commit(changes, ended, durable=False)
        for name, (job, _) in zip(self._over, changes, strict=True):
            del self.runs[name], self._released[name]
            self.runner.forget(name)
            log.info("Job %s has ended, and is %s", job.id, job.status.name.lower())
        self._over.clear()
        self._launch_waiting()
        self.on_change()

    def _recover(self) -> None:
        """Take up the runs in the store: watch those that live, and conclude the others."""
        gone = []
        for job in self.queue:
            if job.run:
                name = job.run.name
                self.runs[name] = job.id
                self.inventory.occupy(job.run.lease, job.ad())
                if not self.runner.adopt(name):
                    gone.append(name)
                    continue
                self._pinning.note(name, self.runner.cores(name))
                if job.status != JobStatus.RUNNING:
                    self.runner.end(name)
        self._note_done({name: self.runner.report(name) for name in gone}, watched=False)
        self._try_to_conclude()
