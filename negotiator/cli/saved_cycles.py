"""Saving each cycle in which `shadow` differs from HTCondor, as a pool that `cycle` replays."""

import json
import shutil
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from tempfile import mkdtemp

from negotiator.analysis.shadow.results import Verdict
from negotiator.analysis.shadow.states import State
from negotiator.cli.output import warn
from negotiator.expr import ClassAd
from negotiator.htcondor.job_queue import as_job
from negotiator.model.text import moment
from negotiator.pools.htcondor.watch import WatchedCycle
from negotiator.pools.source import AdKind
from negotiator.service.local.saving import save_ads


class SavedCycles:
    """A folder of saved cycles. It deletes the oldest of those that it has saved itself."""

    def __init__(self, folder: Path, most: int) -> None:
        self._folder, self._most = folder, most
        self._saved: deque[Path] = deque()

    def save(self, cycle: WatchedCycle, state: State, verdict: Verdict) -> Path | None:
        """Save a cycle that was compared, and return where. A failure is only a warning."""
        path = None
        if len(self._saved) == self._most:
            shutil.rmtree(self._saved.popleft(), ignore_errors=True)
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            when = moment(cycle.statistics.start, "%Y-%m-%d-%H%M%S-")
            path = self._folder / Path(mkdtemp(prefix=when, dir=self._folder)).name
            save_ads(_ads(cycle, state), cycle.configuration, path)
            decided = {
                "matches": [match._asdict() for match in state.matches],
                "differences": [each._asdict() for each in verdict.differences],
            }
            (path / "htcondor.json").write_text(json.dumps(decided, indent=2) + "\n")
        except OSError as error:
            warn([f"cannot save the cycle in {self._folder}: {error.strerror or error}"])
            if path:
                shutil.rmtree(path, ignore_errors=True)
            return None
        self._saved.append(path)
        return path


def _ads(cycle: WatchedCycle, state: State) -> dict[AdKind, Iterator[ClassAd]]:
    read_by = {slot: each.slot_ads for each in cycle.readings for slot in each.slot_ads.slots}
    jobs = (as_job(job.ad, job.schedd, each) for job, ids in state.kinds for each in ids)
    return {
        AdKind.SLOT: (read_by[slot].whole(slot) for slot in state.slots),
        AdKind.JOB: jobs,
        AdKind.SUBMITTER: iter(state.submitter_ads),
        AdKind.ACCOUNTING: iter(cycle.accounts),
        AdKind.NEGOTIATOR: iter([cycle.negotiator_ad]),
    }
