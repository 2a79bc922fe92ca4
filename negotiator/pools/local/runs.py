"""The runs of the pool's jobs, each from its match until the store has the news of its end."""

import logging
import math
import secrets
from collections.abc import Iterator, Mapping, Sequence
from typing import Protocol

from negotiator.errors import NegotiatorError
from negotiator.matchmaker.outcome import Outcome, Preemption
from negotiator.model.claims import Claim
from negotiator.model.jobs import JobId, JobStatus
from negotiator.model.slots import Slot
from negotiator.pools.clock import Clock
from negotiator.pools.inventory import Inventory
from negotiator.pools.lease import Lease
from negotiator.pools.local import lifecycle, strays
from negotiator.pools.local.allocation import node_list
from negotiator.pools.local.jobs import Job, RunAttempt
from negotiator.pools.local.launch import Places, launch_of
from negotiator.pools.local.lifecycle import JobChange
from negotiator.pools.local.lost import last_report
from negotiator.pools.local.oversight import Oversight
from negotiator.pools.local.pinning import Pinning
from negotiator.pools.local.queue import JobQueue
from negotiator.pools.local.runfiles import Hold, HoldCode, Report
from negotiator.pools.local.runner import Runner
from negotiator.pools.local.scratch_folders import ScratchFolders
from negotiator.submit.arguments import SCRIPT
from negotiator.submit.matched import fill_in

log = logging.getLogger(__name__)


class Commit(Protocol):
    """Stores changes to jobs, with the claims that have ended and when, all or none."""

    def __call__(
        self,
        changes: Sequence[JobChange],
        ended: Sequence[tuple[float, Lease]] = (),
        *,
        durable: bool,
    ) -> None:
        """With `durable`, wait for the disk."""


class Runs(Mapping[str, JobId]):
    """The jobs that have a run, by its name. It starts those runs, and concludes them.

    Whoever calls it holds the pool's lock.
    """

    def __init__(
        self,
        queue: JobQueue,
        inventory: Inventory,
        runner: Runner,
        oversight: Oversight,
        scratch: ScratchFolders,
        commands: str,
        clock: Clock,
        commit: Commit,
    ) -> None:
        """`commands` is the folder of Slurm's commands."""
        self.pinning = Pinning()
        #: The seconds between the polite signal and SIGKILL, for the runs that start from now on.
        self.grace = 0.0
        self._queue, self._inventory, self._runner = queue, inventory, runner
        self._oversight, self._scratch, self._commands = oversight, scratch, commands
        self._clock, self._commit = clock, commit
        self._jobs: dict[str, JobId] = {}
        #: Runs that are over, until the store has taken the news.
        self._over: dict[str, Report] = {}
        #: For how many seconds each run that is over or preempted held its claim.
        self._released: dict[str, float] = {}
        #: The runs that wait for preempted ones to be gone.
        self._waiting: dict[str, Claim] = {}
        #: The runs that have preempted by priority, and until when they cannot be preempted.
        self._protected: dict[str, tuple[float, Claim]] = {}

    def __getitem__(self, name: str) -> JobId:
        return self._jobs[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._jobs)

    def __len__(self) -> int:
        return len(self._jobs)

    def launched(self) -> dict[str, Job]:
        """Return the jobs that are with a supervisor, by the names of their runs."""
        names = self._jobs.keys() - self._waiting.keys() - self._over.keys()
        return {name: self._queue[self._jobs[name]] for name in names}

    def not_preemptable(self, now: float) -> list[Claim]:
        """Return the claims of jobs that are on their way in, or have just preempted by priority.

        Each exit brings a cycle, so a policy that goes in circles would do so without a pause.
        """
        self._protected = {
            name: each
            for name, each in self._protected.items()
            if name in self._jobs and name not in self._released and now < each[0]
        }
        return [*self._waiting.values(), *(claim for _, claim in self._protected.values())]

    def start(self, outcome: Outcome, protection: float) -> None:
        """Carry out a cycle's matches. One that preempts by priority has `protection` seconds."""
        now = outcome.now
        victims = {job for match in outcome.matches for job in self._inventory.victims(match)}
        evictions = [lifecycle.vacate(self._queue[job], now) for job in sorted(victims)]
        starts = [
            lifecycle.start(
                self._queue[match.job],
                RunAttempt(
                    f"{match.job}-{secrets.token_hex(8)}", self._inventory.lease_for(match, now)
                ),
            )
            for match in outcome.matches
        ]
        with self._runner.reserving([job.run.name for job, _ in starts if job.run]):
            # No process outlives a power cut, so this need not wait for the disk.
            self._commit(evictions + starts, durable=False)
        for job, _ in evictions:
            assert job.run is not None
            log.info("Job %s is preempted", job.id)
            self._release(job.run.name, now - job.run.lease.start)
            self._runner.end(job.run.name)
        for match, (job, _) in zip(outcome.matches, starts, strict=True):
            assert job.run is not None
            self._jobs[job.run.name] = job.id
            claim = self._waiting[job.run.name] = self._inventory.occupy(job.run.lease, job.ad())
            if any(grant.preemption is Preemption.PRIORITY for grant in match.grants):
                self._protected[job.run.name] = now + protection, claim
        self._launch_waiting()

    def require_editable(self, job: Job) -> None:
        """Refuse a running job whose supervisor cannot take a new time limit."""
        assert job.run is not None
        report = self._runner.report(job.run.name)
        if job.run.name in self._over or (report.may_have_run and report.time_limit is None):
            cause = "it has ended, or was started by an earlier release"
            raise NegotiatorError(f"cannot edit job {job.id}: {cause}")

    def pass_on_time_limit(self, job: Job) -> None:
        """Give a running job's new time limit to its claim and its supervisor."""
        run, held = job.run, self._inventory.lease_of(job.id)
        assert run is not None
        assert held is not None
        self._inventory.amend(held._replace(seconds=run.lease.seconds), job.ad())
        self._runner.set_time_limit(run.name, run.lease.seconds or 0)

    def renew_claims(self) -> list[tuple[float, Lease]]:
        """Make the claims anew from the stored leases. Return the ended ones, with their ends."""
        ended = []
        for name in self._jobs:
            job, lease = self._run(name)
            if name in self._released:
                ended.append((lease.start + self._released[name], lease))
            else:
                self._inventory.release(job.id, lease.start)
                self._inventory.occupy(lease, job.ad())
        return ended

    def _run(self, name: str) -> tuple[Job, Lease]:
        job = self._queue[self._jobs[name]]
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
                    self._note_over(name, failure._replace(end=self._clock()))

    def _launch(self, name: str, slot: Slot) -> Report | None:
        """Hand a run to a supervisor, or return the report of one that never began."""
        job, lease = self._run(name)
        if job.status != JobStatus.RUNNING:
            return Report()
        try:
            ad = fill_in(job.ad(), slot.ad)
            places = Places(*self._runner.files_of(name), self._scratch.of(job), self._commands)
            launch = launch_of(job, ad, places, self.grace, self._clock())
            cores = self.pinning.take(name, math.ceil(lease.total("Cpus")))
            self._runner.start(
                name, launch._replace(cores=cores), node_list(lease, ad), ad.string(SCRIPT)
            )
        except (NegotiatorError, ValueError, OverflowError) as error:
            return Report(hold=Hold(f"Cannot start: {error}", HoldCode.FAILED_TO_CREATE_PROCESS))
        except OSError as error:
            log.error("Cannot start job %s now, so it goes back to the queue: %s", job.id, error)
            return Report()
        log.info("Job %s of %s starts on %s", job.id, lease.submitter, slot.name)
        return None

    def collect(self, *, shutting_down: bool) -> None:
        """Note the runs whose supervisors are done."""
        self._note_done(self._runner.done(), None if shutting_down else self._clock())

    def _note_done(
        self,
        reports: Mapping[str, Report],
        seen_at: float | None,
        *,
        rebooted: bool = False,
        other_host: str | None = None,
    ) -> None:
        """Take the reports that supervisors left, and kill what those that were lost left."""
        if unfinished := [name for name, report in reports.items() if report.end is None]:
            strays.kill(unfinished)
        for name, report in reports.items():
            job = self._queue[self._jobs[name]]
            self._note_over(name, last_report(job, report, seen_at, rebooted, other_host))

    def _note_over(self, name: str, report: Report) -> None:
        """Note a run's last report, and end its claim at once.

        So nobody is charged for the time in which the store has no room for the news.
        """
        start = self._run(name)[1].start
        seconds = (
            max(0, (report.end or start) - start) if report.elapsed is None else report.elapsed
        )
        self._over[name] = self._oversight.with_gpu_usage(name, report)._replace(elapsed=seconds)
        self.pinning.give_back(name)
        if name not in self._released:
            self._release(name, seconds)

    def _release(self, name: str, seconds: float) -> None:
        job, lease = self._run(name)
        self._inventory.release(job.id, lease.start + seconds)
        self._released[name] = seconds

    def conclude(self) -> bool:
        """Store what becomes of the jobs whose runs are over. Return whether there were any."""
        if not self._over:
            return False
        changes, ended = [], []
        for name, report in self._over.items():
            job, lease = self._run(name)
            end = lease.start + (report.elapsed or 0)
            changes.append(lifecycle.conclude(job, self._scratch.account_for(report, job), end))
            ended.append((lease.start + self._released[name], lease))
        self._commit(changes, ended, durable=False)
        for name, (job, _) in zip(self._over, changes, strict=True):
            del self._jobs[name], self._released[name]
            self._runner.forget(name)
            log.info("Job %s has ended, and is %s", job.id, job.status.name.lower())
        self._over.clear()
        self._launch_waiting()
        return True

    def recover(self) -> None:
        """Take up the runs in the store: watch those that live, and note the end of the others."""
        gone = []
        for job in self._queue:
            if job.run:
                name = job.run.name
                self._jobs[name] = job.id
                self._inventory.occupy(job.run.lease, job.ad())
                if not self._runner.adopt(name):
                    gone.append(name)
                    continue
                self.pinning.note(name, self._runner.cores(name))
                if job.status != JobStatus.RUNNING:
                    self._runner.end(name)
        reports, clock = {name: self._runner.report(name) for name in gone}, self._clock
        self._note_done(reports, None, rebooted=clock.rebooted, other_host=clock.other_host)
