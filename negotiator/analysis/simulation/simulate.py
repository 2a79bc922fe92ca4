"""Simulating a workload in virtual time.

As in the pool of one machine, a cycle follows each submission and each end. One that could start
nothing is left out, since charges do not depend on when cycles fall, unless a submission changes
what is owed. Where time alone can change the answer, cycles also follow at the policy's interval.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from math import inf

from negotiator.accountant.ledger import Ledger
from negotiator.analysis.simulation.arrivals import Arrival, Arrivals
from negotiator.analysis.simulation.clock import around_the_clock
from negotiator.analysis.simulation.pool import SimulatedPool
from negotiator.analysis.simulation.results import SimulationResult
from negotiator.analysis.simulation.waits import WaitExplainer
from negotiator.analysis.simulation.workload import GroupMapping, Workload
from negotiator.config.configuration import Configuration
from negotiator.expr import ClassAd
from negotiator.matchmaker.cache import Cache
from negotiator.matchmaker.cycle import decide, run_cycle
from negotiator.matchmaker.matching import preemption
from negotiator.matchmaker.outcome import Decision, Outcome, Reason
from negotiator.model.jobs import JobId
from negotiator.model.snapshot import Snapshot

#: A policy can go round in circles, and a simulation must end.
MAX_PREEMPTIONS_OF_A_JOB = 100
#: For so many seconds after each submission or end, a policy that reads the clock is asked again.
PATIENCE = 7 * 86400
#: Seconds between cycles while cores stand idle, since credit may change whom they are held for.
_WHILE_ROOM_IS_HELD = 6 * 3600


def simulate(
    workload: Workload,
    accounts: GroupMapping,
    configuration: Configuration,
    hosts: Sequence[ClassAd],
    progress: Callable[[int], object] = lambda jobs_done: None,
) -> SimulationResult:
    """Run a workload on the hosts in virtual time, and return what ran when.

    `progress` is called after each event with the number of runs that are over.
    """
    return _Simulator(workload, accounts, configuration, hosts).run(progress)


class _Simulator:
    """The event loop of one simulation: submissions, ends of jobs, and the cycles between them."""

    def __init__(
        self,
        workload: Workload,
        accounts: GroupMapping,
        configuration: Configuration,
        hosts: Sequence[ClassAd],
    ) -> None:
        self._policy = policy = configuration.policy
        self._interval = configuration.service.interval
        self._pool = SimulatedPool(hosts, policy)
        self._failed = Workload(left_out={why: [*rows] for why, rows in workload.left_out.items()})
        self._ledger, self._cache = Ledger(last_quotas={}), Cache()
        slots = self._pool.inventory.whole_slots()
        self._preempts = preemption.is_possible(policy, slots)
        lenient = around_the_clock(policy, slots)
        self._reads_clock = lenient is not None
        self._lenient_policy, self._lenient_slots = at_best = lenient or (policy, slots)
        self._arrivals = Arrivals(workload.jobs, accounts, self._pool, *at_best)
        self._preemptions: Counter[JobId] = Counter()
        self._waits = WaitExplainer(self._pool, workload.jobs)
        self._cycles = 0

    def run(self, progress: Callable[[int], object]) -> SimulationResult:
        """Advance from event to event until no job is left, and return the result."""
        pool, arrivals, next_cycle, last_event = self._pool, self._arrivals, inf, 0.0
        while (now := min(next_event := min(arrivals.next_time, pool.next_end), next_cycle)) < inf:
            if now == next_event:
                last_event = now
            pool.end_jobs(now)
            changes_shares = self._policy.delivers_shares and arrivals.next_time <= now
            for arrival in arrivals.until(now):
                self._admit(arrival)
            next_cycle = inf
            if pool.has_cores_for_a_job or ((self._preempts or changes_shares) and pool.backlog):
                decision, explain = self._cycle(now)
                if self._may_go_on(decision, now - last_event):
                    next_cycle = now + self._interval
                elif arrivals.next_time == pool.next_end == inf:
                    self._give_up(explain())
                elif self._policy.holds_room and pool.has_cores_for_a_job:
                    next_cycle = now + _WHILE_ROOM_IS_HELD
            progress(len(pool.runs))
        empty = run_cycle(self._lenient_policy, Snapshot(self._lenient_slots, (), ()), Ledger(), 0)
        cores = sum(slot.ad.number("cpus") for slot in pool.inventory.whole_slots())
        gpus = sum(slot.ad.number("gpus", 0) for slot in pool.inventory.whole_slots())
        left_out, waits = self._failed.left_out, self._waits.longest
        return SimulationResult(
            self._policy, pool.runs, left_out, waits, empty, cores, gpus, self._cycles
        )

    def _admit(self, arrival: Arrival) -> None:
        if arrival.lasting_reasons:
            self._failed.leave_out(arrival.job.job.name, _explained(arrival.lasting_reasons))
        else:
            self._pool.submit(arrival.number, arrival.job)

    def _cycle(self, now: float) -> tuple[Decision, Callable[[], Outcome]]:
        """Run a brief cycle and carry it out. Return too a function that runs the whole one."""
        pool = self._pool
        arguments = self._policy, (snapshot := pool.snapshot()), self._ledger, now
        decision = decide(*arguments, cache=self._cache)
        explain = partial(run_cycle, *arguments, cache=self._cache)
        pool.carry_out(decision)
        self._waits.note(snapshot, now, explain)
        self._ledger, self._cycles = decision.ledger, self._cycles + 1
        for job in pool.preempted:
            self._preemptions[job] += 1
            if self._preemptions[job] >= MAX_PREEMPTIONS_OF_A_JOB:
                self._drop(job, f"it was preempted {MAX_PREEMPTIONS_OF_A_JOB} times")
        return decision, explain

    def _may_go_on(self, decision: Decision, since_event: float) -> bool:
        """Whether a later cycle could start a job, with no submission or end before it."""
        if not self._pool.backlog:
            return False
        if self._reads_clock and since_event < PATIENCE:
            return True
        if self._preempts:  # Priorities drift.
            return self._pool.next_end < inf
        return bool(decision.matches) and not self._policy.is_work_conserving

    def _give_up(self, outcome: Outcome) -> None:
        for refusal in outcome.refusals:
            for job in refusal.jobs:
                self._drop(job, _explained(refusal.reasons))

    def _drop(self, job: JobId, reason: str) -> None:
        self._failed.leave_out(self._pool.jobs[job].job.name, reason)
        self._pool.withdraw(job)


def _explained(reasons: Sequence[Reason]) -> str:
    return "; ".join(reason.message for reason in reasons)
