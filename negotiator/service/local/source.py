"""The pool that runs on this machine as the source of a report."""

import time
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from negotiator.expr import ClassAd
from negotiator.model.ads import matching
from negotiator.model.jobs import JobId
from negotiator.pools.source import (
    BATCH_ATTRIBUTES,
    AdKind,
    JobRun,
    PendingReason,
    PoolState,
    Source,
)
from negotiator.service.local.client import Client
from negotiator.service.local.selection import Selection

if TYPE_CHECKING:
    from negotiator.config.configuration import Configuration
    from negotiator.policy.policy import Policy

#: These differ from each job to the next, and one machine has one schedd.
_OF_ONE_JOB = ("ProcId", "GlobalJobId")


class RunningSource(Source):
    def __init__(self, client: Client) -> None:
        self.client = client

    def ads(
        self, kind: AdKind, constraint: str | None = None, projection: Sequence[str] | None = None
    ) -> Iterable[ClassAd]:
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
        return matching(self.client.jobs(Selection.parse(named)), constraint, self.now())

    def job_runs(self, named: Sequence[str], constraint: str | None) -> Iterable[JobRun]:
        if constraint:
            return super().job_runs(named, constraint)
        shared = [name for name in BATCH_ATTRIBUTES if name not in _OF_ONE_JOB]
        return map(JobRun._make, self.client.job_batches(shared, Selection.parse(named)))

    def configuration(self) -> "Configuration":
        return self.client.configuration()

    def state(self, configuration: "Configuration | None" = None) -> PoolState:
        from negotiator.service.local.remote_state import pool_state

        return pool_state(self.client, configuration)

    def adapted(self, configuration: "Configuration") -> "Configuration":
        from negotiator.pools.local.machine import Machine

        return Machine(**self.client.info()["hardware"]).adapted(configuration)

    def overrides(self) -> dict[str, str]:
        return dict(self.client.info()["overrides"])

    def charged(self, jobs: Sequence[ClassAd], policy: "Policy") -> Sequence[ClassAd]:
        from negotiator.groups.tree import GroupTree
        from negotiator.pools.local.charging import charge

        tree, administrator = GroupTree(policy), self.client.info()["administrator"]
        return [job.overlay(charge(job, tree, administrator)) for job in jobs]

    def pending_reasons(self) -> Sequence[PendingReason]:
        return [
            PendingReason(schedd, JobId(*first), JobId(*last), words)
            for schedd, first, last, words in self.client.call("pending_reasons")
        ]

    def now(self) -> float:
        return time.time()
