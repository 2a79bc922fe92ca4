"""A wide job is not starved by narrow ones."""

import random
from collections import defaultdict

import pytest

from negotiator.analysis.simulation import simulate as simulator
from negotiator.matchmaker.cycle import run_cycle
from tests.support.simulations import Job, hosts, simulate

#: One user keeps eight cores full of ten-minute jobs, and another brings a job for all eight.
NARROW = [Job(min(n, 7) * 70, 600, asked=600) for n in range(60)]
WIDE = Job(1000, 600, 8, asked=600, user=2)


@pytest.fixture
def outcomes(monkeypatch):
    """Every cycle of a simulation that has jobs running."""
    seen = []

    def watched(policy, snapshot, *arguments, **options):
        outcome = run_cycle(policy, snapshot, *arguments, **options)
        seen.append(outcome)
        return outcome

    monkeypatch.setattr(simulator, "decide", watched)
    return seen


def test_freed_cores_are_kept_for_a_wide_job(tmp_path, outcomes):
    _, runs = simulate(tmp_path, [*NARROW, WIDE], hosts=hosts(1, 8), backfill={"reservations": 1})
    start = runs["61"].start
    assert start <= WIDE.submit + 600
    promised = {b.start for each in outcomes for b in each.reservations if b.job.cluster == 61}
    assert promised == {start}


def test_without_a_reservation_it_waits_and_is_told_that_smaller_jobs_take_the_cores(
    tmp_path, monkeypatch
):
    messages = set()

    def watched(*arguments, **options):
        outcome = run_cycle(*arguments, **options)
        wide = (each for each in outcome.refusals if each.jobs[0].cluster == 61)
        messages.update(reason.message for each in wide for reason in outcome.why(each.request))
        return outcome

    monkeypatch.setattr(simulator, "decide", watched)
    _, runs = simulate(tmp_path, [*NARROW, WIDE], hosts=hosts(1, 8), backfill={"reservations": 0})
    assert runs["61"].start == max(runs[str(n)].end for n in range(1, 61))
    assert any("smaller jobs" in message for message in messages), messages


@pytest.mark.parametrize("seed", range(12))
def test_with_honest_time_limits_a_reserved_start_never_moves_later(tmp_path, outcomes, seed):
    chance, jobs = random.Random(seed), []
    machines = [{"name": f"n{n}", "cpus": chance.choice([2, 4, 6])} for n in range(4)]
    for number in range(30):
        runtime, cores = chance.randint(1, 200), chance.choice([1, 1, 2, 3, 4, 7, 8])
        jobs.append(Job(number * 9, runtime, cores, runtime + chance.randrange(100)))
    _, runs = simulate(tmp_path, jobs, hosts=machines, backfill={"reservations": 1})
    promises = defaultdict(list)
    for reservation in (
        reservation for outcome in outcomes for reservation in outcome.reservations
    ):
        promises[str(reservation.job.cluster)].append(reservation.start)
    assert promises
    for job, starts in promises.items():
        assert [*starts, runs[job].start] == sorted([*starts, runs[job].start], reverse=True)


@pytest.mark.parametrize(
    "cap", [{"limits": {"few": {"per_user": ["u2"], "slots": 8}}}, {"groups": {"g2": {"quota": 8}}}]
)
def test_a_job_that_a_cap_blocks_keeps_no_cores_from_others(tmp_path, cap):
    jobs = [Job(0, 900, 6, 900, user=2, group=2), Job(1, 10, 8, 10, user=2, group=2)]
    jobs += [Job(2, 5000, 4, 5000)]
    _, runs = simulate(tmp_path, jobs, hosts=hosts(1, 10), backfill={"reservations": 1}, **cap)
    assert runs["3"].start == 2
