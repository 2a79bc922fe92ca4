"""The service's side of the scratch folders: naming them, and clearing away those left behind."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from negotiator.model.jobs import JobId
from negotiator.pools.local import scratch
from negotiator.pools.local.jobs import Job
from negotiator.pools.local.runfiles import HoldCode, Report


class ScratchFolders:
    """Names the jobs' scratch folders, and removes those that supervisors leave.

    A supervisor removes its job's folder itself, unless it holds work that would be lost.
    """

    def __init__(self, parent: Path) -> None:
        self._parent = parent
        self._remover = ThreadPoolExecutor(1, "scratch")

    def of(self, job: Job) -> str:
        """Return the path of a job's folder, which is the same for all of its runs."""
        if not self._parent.exists():
            self._parent.mkdir()
            self._parent.chmod(0o755)
        # A new store counts its jobs from 1 again.
        return f"{self._parent}/{job.id}-{job.cluster.ad.number('qdate')}"

    def mentioned_in(self, report: Report, job: Job) -> Report:
        """Return the report. If it holds the job for failed output, it now names the folder."""
        if not report.hold or report.hold.code != HoldCode.TRANSFER_OUTPUT_ERROR:
            return report
        where = f"Its files stay in {self.of(job)} until it is removed, or released to run again"
        return report._replace(hold=report.hold._replace(reason=f"{report.hold.reason}. {where}"))

    def discard(self, left: Sequence[JobId]) -> None:
        """Remove, in the background, the folders of jobs that have left the queue."""
        with suppress(OSError):
            folders = {path.name.partition("-")[0]: path for path in self._parent.iterdir()}
            for name in folders.keys() & map(str, left) if folders else ():
                self._remover.submit(scratch.remove, folders[name])

    def close(self) -> None:
        """Wait until the folders that were discarded are gone."""
        self._remover.shutdown()
