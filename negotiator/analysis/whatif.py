"""What a change of policy, or a submission, would do: the next cycle with it and without."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from negotiator.analysis.comparison import Comparison, Scenario, compare
from negotiator.analysis.steady_state import are_emptied_alike, emptied, steady_state
from negotiator.analysis.summary import summarize
from negotiator.analysis.trial_jobs import DOMAIN, read_trial_jobs, with_jobs
from negotiator.config.changes import changes
from negotiator.config.configuration import Configuration
from negotiator.expr import ClassAd
from negotiator.matchmaker.cycle import run_cycle
from negotiator.model.autoclusters import job_id
from negotiator.model.jobs import JobId, JobStatus
from negotiator.model.snapshot import Snapshot
from negotiator.pools.source import AdKind, PoolState, Source


class ProposedChange(NamedTuple):
    """A pool as it is and as it would be, with all that must be read from it to compare them."""

    before: PoolState
    after: PoolState
    #: The changed settings, in words.
    settings: Sequence[str]
    #: The jobs that only `after` has.
    trial_jobs: Sequence[JobId]
    #: The ads of the running jobs.
    running: Sequence[ClassAd]


def prepare_change(
    source: Source,
    proposed: Configuration,
    submit_file: Path | None,
    warn: Callable[[Iterable[str]], object],
) -> ProposedChange:
    """Read the pool under its own configuration, and under `proposed` with the file's jobs.

    `warn` is given the file's warnings, and those that only the proposed configuration has.
    """
    present = source.configuration()
    warn(warning for warning in proposed.warnings if warning not in present.warnings)
    running = list(source.ads(AdKind.JOB, f"JobStatus == {JobStatus.RUNNING}"))
    source.load_in_slots([DOMAIN], running)
    before, after = source.state(), source.state(proposed)
    jobs, warnings = read_trial_jobs(submit_file, proposed, after) if submit_file else ([], ())
    warn(warnings)
    if jobs:
        source.load_in_slots([], jobs)
        after = after._replace(snapshot=with_jobs(after, source.charged(jobs, after.policy)))
    settings = [str(change) for change in changes(present, proposed)]
    return ProposedChange(before, after, settings, [job_id(job) for job in jobs], running)


def compare_scenarios(change: ProposedChange, progress: Callable[[int, int], object]) -> Comparison:
    """Run the next cycle before and after a change, and compare the two.

    `progress` is told how many scenarios are done, and of how many.
    """
    progress(0, 2)
    empty = emptied(change.before, change.running)
    before = _scenario(change.before, empty)
    progress(1, 2)
    if not are_emptied_alike(change.before, change.after):
        empty = emptied(change.after, change.running)
    after = _scenario(change.after, empty)
    return compare(before, after, change.settings, change.trial_jobs)


def _scenario(state: PoolState, empty: Snapshot) -> Scenario:
    summary = summarize(run_cycle(*state), state.snapshot, with_idle=False)
    return Scenario(state, summary, *steady_state(state, empty))
