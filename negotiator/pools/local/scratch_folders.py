"""The service's side of the scratch folders: naming them, and clearing away those left behind."""

import logging
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from negotiator.model.jobs import JobId, JobStatus
from negotiator.pools.local import scratch
from negotiator.pools.local.jobs import Job
from negotiator.pools.local.runfiles import Report

log = logging.getLogger(__name__)


class ScratchFolders:
    """Names the jobs' scratch folders, and removes those that supervisors leave.

    A supervisor removes its job's folder itself, unless it holds work that would be lost.
    """

    def __init__(self, parent: Path) -> None:
        self._parent = parent
        self._remover = ThreadPoolExecutor(1, "scratch")
        self._spared: set[JobId] = set()

    def of(self, job: Job) -> str:
        """Return the path of a job's folder, which is the same for all of its runs."""
        if not self._parent.exists():
            self._parent.mkdir()
            self._parent.chmod(0o755)
        # A new store counts its jobs from 1 again.
        return f"{self._parent}/{job.id}-{job.cluster.ad.number('qdate')}"

    def account_for(self, report: Report, job: Job) -> Report:
        """Return a run's last report. If its output failed, that now says where its files stay.

        The owner of a job that is already removed has had no chance to save them, so they are
        not discarded with it.
        """
        if not (hold := report.failed_output):
            return report
        reason = f"{hold.reason}. Its files stay in {self.of(job)}"
        if job.status == JobStatus.REMOVED:
            self._spared.add(job.id)
        else:
            reason += " until it is removed, or released to run again"
        log.warning("Job %s: %s", job.id, reason)
        return report._replace(hold=hold._replace(reason=reason))

    def discard(self, left: Sequence[JobId]) -> None:
        """Remove, in the background, the folders of jobs that have left the queue."""
        spared = self._spared.intersection(left)
        self._spared -= spared
        with suppress(OSError):
            folders = {path.name.partition("-")[0]: path for path in self._parent.iterdir()}
            for name in folders.keys() & map(str, set(left) - spared) if folders else ():
                self._remover.submit(scratch.remove, folders[name])

    def close(self) -> None:
        """Wait until the folders that were discarded are gone."""
        self._remover.shutdown()
