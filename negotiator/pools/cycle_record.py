"""What is kept of a past cycle: plain values, so that `json.dumps(record._asdict())` stores it."""

import time
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from negotiator.matchmaker.outcome import Outcome

#: Reading ads; accounting and everything else; sorting submitters; matching.
PHASES = (1, 2, 3, 4)


class Stopwatch:
    """Times the phases of one cycle. Start it before the snapshot, and pass it as `on_phase`."""

    def __init__(self) -> None:
        self.durations = dict.fromkeys(PHASES, 0.0)
        self.cpu_times = dict.fromkeys(PHASES, 0.0)
        self._phase = PHASES[0]
        self._wall, self._cpu = time.perf_counter(), time.process_time()

    def __call__(self, phase: int) -> None:
        wall, cpu = time.perf_counter(), time.process_time()
        self.durations[self._phase] += wall - self._wall
        self.cpu_times[self._phase] += cpu - self._cpu
        self._phase, self._wall, self._cpu = phase, wall, cpu

    def stop(self) -> None:
        """Count the time of the phase that is under way."""
        self(self._phase)


class CycleRecord(NamedTuple):
    """The times and counts of one cycle, for the negotiator ad. The field names are on disk."""

    start: float
    #: In seconds, by phase.
    durations: Sequence[float]
    cpu_times: Sequence[float]
    #: By the names in the negotiator ad, such as `Matches`.
    counts: Mapping[str, int]
    submitters_share_limit: Sequence[str]
    groups_quota_limit: Sequence[str]
    #: `Name`, `Group`, `Share`, `Limit` and `Usage` of each submitter that its share stopped.
    submitter_limits: Sequence[Mapping[str, str | float]]

    # Only a pool of remote schedds has these.
    prefetch_duration: float = 0.0
    prefetch_cpu_time: float = 0.0
    submitters_failed: Sequence[str] = ()
    submitters_out_of_time: Sequence[str] = ()
    schedds_out_of_time: Sequence[str] = ()

    @property
    def end(self) -> float:
        """When the cycle ended, in seconds since the epoch."""
        return self.start + sum(self.durations)


def record_cycle(outcome: "Outcome", stopwatch: Stopwatch) -> CycleRecord:
    """Stop the watch, and return the record of the cycle that it timed."""
    stopwatch.stop()
    statistics = outcome.statistics
    limited = (outcome.submitters[name] for name in outcome.submitters_share_limit)
    return CycleRecord(
        start=outcome.now,
        durations=list(stopwatch.durations.values()),
        cpu_times=list(stopwatch.cpu_times.values()),
        counts={
            "TotalSlots": statistics.total_slots,
            "TrimmedSlots": statistics.trimmed_slots,
            "CandidateSlots": statistics.candidate_slots,
            "SlotShareIter": statistics.rounds,
            "ActiveSubmitterCount": statistics.active_submitters,
            "NumSchedulers": statistics.schedds,
            "NumIdleJobs": statistics.idle_jobs,
            "NumJobsConsidered": statistics.jobs_considered,
            "Matches": len(outcome.matches),
            "Rejections": statistics.rejections,
            "Pies": statistics.pies,
            "PieSpins": statistics.pie_spins,
        },
        submitters_share_limit=list(outcome.submitters_share_limit),
        groups_quota_limit=list(outcome.groups_quota_limit),
        submitter_limits=[
            {
                "Name": submitter.name,
                "Group": submitter.group,
                "Share": submitter.share,
                "Limit": submitter.limit,
                "Usage": submitter.usage,
            }
            for submitter in limited
        ],
    )
