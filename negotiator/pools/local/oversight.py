"""The service's look at what running jobs do, which no single supervisor can judge."""

import logging
from collections.abc import Mapping, Sequence

from negotiator.pools.inventory import Inventory
from negotiator.pools.lease import Lease
from negotiator.pools.local.devices import DeviceWatch
from negotiator.pools.local.jobs import Job
from negotiator.pools.local.machine import GPUS
from negotiator.pools.local.memory_pressure import MemoryUse, as_used, first_to_go
from negotiator.pools.local.runfiles import Hold, HoldCode, Report, Resource
from negotiator.pools.local.runner import Runner
from negotiator.pools.local.trespass import trespasses

log = logging.getLogger(__name__)


class Oversight:
    """Counts the memory that jobs use, ends those that spoil the machine, and keeps time limits.

    Whoever calls it holds the pool's lock.
    """

    def __init__(self, runner: Runner, inventory: Inventory, devices: DeviceWatch) -> None:
        self._runner, self._inventory, self._devices = runner, inventory, devices
        #: The runs that it has ended, until they are gone.
        self._ended: set[str] = set()
        #: By run, the sum over all looks of how many of its GPUs were computing, and their number.
        self._gpu_loads: dict[str, tuple[float, int]] = {}

    def look(self, jobs: Mapping[str, Job]) -> bool:
        """Look at these jobs, by the names of their runs. Return whether memory has come free."""
        reports = {name: self._runner.report(name) for name in jobs}
        leases = {name: job.run.lease for name, job in jobs.items() if job.run}
        self._ended &= jobs.keys()
        self._pass_on_time_limits(leases, reports)
        given = {name: _gpus(lease) for name, lease in leases.items()}
        self._note_gpu_loads(given)
        self._end_trespassers(leases, reports, given)
        uses = [
            MemoryUse(name, reports[name].memory_now / 1024, lease.total("Memory"))
            for name, lease in leases.items()
        ]
        offered = sum(slot.ad.number("memory", 0) for slot in self._inventory.whole_slots())
        # What the last one held may be enough.
        if not self._ended and (victim := first_to_go(uses, offered)):
            self._end(leases[victim[0]], *victim)
        freed = [self._count(jobs[use.run], leases[use.run], use) for use in uses]
        return any(freed)

    def with_gpu_usage(self, name: str, report: Report) -> Report:
        """Return a run's report with how busy its GPUs were, if they have been seen."""
        total, looks = self._gpu_loads.get(name, (0, 0))
        return report._replace(gpu_usage=total / looks) if looks else report

    def _note_gpu_loads(self, given: Mapping[str, Sequence[str]]) -> None:
        readings, before = self._devices.readings, self._gpu_loads
        self._gpu_loads = {name: before[name] for name in before.keys() & given}
        for name, gpus in given.items():
            loads = [readings[gpu].load for gpu in gpus if gpu in readings]
            if loads and None not in loads:
                total, looks = before.get(name, (0, 0))
                self._gpu_loads[name] = total + sum(filter(None, loads)) / 100, looks + 1

    def _pass_on_time_limits(
        self, leases: Mapping[str, Lease], reports: Mapping[str, Report]
    ) -> None:
        """Tell supervisors of the edits that a crash of the service kept from them."""
        for name, lease in leases.items():
            if lease.seconds is not None and reports[name].time_limit not in (None, lease.seconds):
                self._runner.set_time_limit(name, lease.seconds)

    def _end_trespassers(
        self,
        leases: Mapping[str, Lease],
        reports: Mapping[str, Report],
        given: Mapping[str, Sequence[str]],
    ) -> None:
        supervisors = {each.supervisor: name for name, each in reports.items() if each.supervisor}
        self._devices.trespassed = {}
        for name, gpu, process in trespasses(self._devices.readings, supervisors, given):
            whose = f"{process}, of job {leases[name].job}, which was not given it"
            self._devices.trespassed[gpu] = f"is in use by {whose}"
            reason = f"The job was not given {gpu}, and its {process} used it"
            self._end(leases[name], name, Hold(reason, HoldCode.OUT_OF_RESOURCES, Resource.GPUS))

    def _end(self, lease: Lease, name: str, offence: Hold) -> None:
        if name not in self._ended:
            log.warning("Job %s of %s is ended: %s", lease.job, lease.submitter, offence.reason)
            self._ended.add(name)
            self._runner.end(name, offence)

    def _count(self, job: Job, lease: Lease, use: MemoryUse) -> bool:
        """Let a job hold what it uses, if that is more. Return whether it now holds less."""
        held = self._inventory.lease_of(job.id)
        if held is None or (grown := as_used(lease, held, use)) is held:
            return False
        self._inventory.amend(grown, job.ad())
        return grown.total("Memory") < held.total("Memory")


def _gpus(lease: Lease) -> list[str]:
    return [gpu for share in lease.shares for gpu in share.portion.devices.get(GPUS, ())]
