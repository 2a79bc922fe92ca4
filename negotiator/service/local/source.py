"""The pool that runs on this machine as the source of a report."""

import time
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from negotiator.expr import ClassAd
from negotiator.model.ads import matching
from negotiator.pools.source import (
    RUN_ATTRIBUTES,
    AdKind,
    JobRun,
    PendingReason,
    PoolState,
    Source,
)
from negotiator.reports.queue import REQUEST_ATTRIBUTES
from negotiator.service.local.client import Client
from negotiator.service.local.selection import Selection

if TYPE_CHECKING:
    from negotiator.config.configuration import Configuration
    from negotiator.policy.policy import Policy


class RunningSource(Source):
    """Answers a report's questions by asking the service."""

    is_one_machine = True

    def __init__(self, client: Client) -> None:
        self.client = client

    def ads(
        self, kind: AdKind, constraint: str | None = None, projection: Sequence[str] | None = None
    ) -> Iterable[ClassAd]:
        """Return the whole ads of one kind that meet the constraint, as they are now."""
        return matching(self._ads(kind), constraint, self.now())

    def _ads(self, kind: AdKind) -> Iterable[ClassAd]:
        match kind:
            case AdKind.JOB:
                return self.client.jobs()
            case AdKind.SLOT:
                return self.client.slots()
            case AdKind.SUBMITTER:
                return self.client.submitters()
            case AdKind.ACCOUNTING:
                return self.client.accounting()
            case AdKind.NEGOTIATOR:
                return [self.client.negotiator()]

    def jobs(
        self, named: Sequence[str], constraint: str | None, projection: Sequence[str] | None
    ) -> Iterable[ClassAd]:
        """Return the named jobs that meet the constraint, and fetch only the named ones."""
        return matching(self.client.jobs(Selection.parse(named)), constraint, self.now())

    def job_runs(self, named: Sequence[str], constraint: str | None) -> Iterable[JobRun]:
        """Return the named jobs in runs, which without a constraint the service makes itself."""
        if constraint:
            return super().job_runs(named, constraint)
        names = (*RUN_ATTRIBUTES, *REQUEST_ATTRIBUTES)
        return map(JobRun._make, self.client.job_batches(names, Selection.parse(named)))

    def configuration(self) -> "Configuration":
        """Return the configuration that the service runs on."""
        return self.client.configuration()

    def state(self, configuration: "Configuration | None" = None) -> PoolState:
        """Return the arguments of a cycle now, or just after a reconfig to `configuration`."""
        from negotiator.service.local.remote_state import pool_state

        return pool_state(self.client, configuration)

    def adapted(self, configuration: "Configuration") -> "Configuration":
        """Return a configuration with the defaults that suit the service's machine."""
        from negotiator.pools.local.machine import Machine

        return Machine(**self.client.info()["hardware"]).adapted(configuration)

    def variables(self) -> dict[str, str]:
        """Return the `_CONDOR_` variables that the service was started with."""
        return dict(self.client.info().get("variables", {}))

    def overrides(self) -> dict[str, str]:
        """Return the settings that were given to `start`."""
        return dict(self.client.info()["overrides"])

    def charged(self, jobs: Sequence[ClassAd], policy: "Policy") -> Sequence[ClassAd]:
        """Return new jobs with the accounts that the service would give them, or refuse them."""
        from negotiator.groups.tree import GroupTree
        from negotiator.pools.local.charging import charge

        tree, administrator = GroupTree(policy), self.client.info()["administrator"]
        return [job.overlay(charge(job, tree, administrator)) for job in jobs]

    def pending_reasons(self) -> Sequence[PendingReason]:
        """Return why jobs wait, as of the service's last cycle."""
        return self.client.pending_reasons()

    def now(self) -> float:
        """Return the present time, since the ads are fetched afresh."""
        return time.time()
