"""What a simulation does with its jobs."""

import random

import pytest

from tests.analysis.simulation.reference import schedule
from tests.support.simulations import Job, core_seconds, held_at, hosts, simulate

HOUR = 3600
DAY = 24 * HOUR
HALVES = {name: {"quota": "50%", "accept_surplus": True} for name in "ab"}


def random_jobs(seed, users=1):
    chance, now, jobs = random.Random(seed), 0, []
    for _ in range(40):
        now, runtime = now + chance.randrange(30), chance.randint(1, 120)
        cores, user = chance.choice([1, 1, 2, 3, 4, 7, 12]), chance.randrange(users)
        jobs.append(Job(now, runtime, cores, runtime + chance.randrange(90), user, user % 2))
    return jobs


@pytest.mark.parametrize("easy", [False, True])
@pytest.mark.parametrize("machines", [hosts(1, 12), hosts(12, 1)], ids=["one", "many"])
@pytest.mark.parametrize("seed", range(6))
def test_the_schedule_is_that_of_the_reference(tmp_path, seed, machines, easy):
    jobs = random_jobs(seed)
    _, runs = simulate(tmp_path, jobs, hosts=machines, backfill={"reservations": int(easy)})
    starts = [runs[str(number + 1)].start for number in range(len(jobs))]
    assert starts == schedule(jobs, 12, easy=easy)
    assert starts != schedule(jobs, 12, easy=not easy)


@pytest.mark.parametrize("rules", ["strict", "htcondor"])
@pytest.mark.parametrize("seed", range(3))
def test_work_is_conserved_within_capacity_and_a_run_repeats(tmp_path, seed, rules):
    jobs, options = random_jobs(seed, users=5), ["--map-group", "0=a", "--map-group", "g1=b"]
    policy = {"hosts": hosts(3, 4), "groups": HALVES, "backfill": {"reservations": seed}}
    report, runs = simulate(tmp_path, jobs, *options, "--rules", rules, **policy)
    for number, job in enumerate(jobs, start=1):
        run = runs[str(number)]
        assert (run.end - run.start, run.cores) == (job.runtime, job.cores)
        assert run.start >= job.submit
        assert held_at(runs, run.start) <= 12
    work = sum(job.cores * job.runtime for job in jobs)
    assert report["utilization"] == pytest.approx(work / 12 / (report["end"] - report["start"]))
    assert simulate(tmp_path, jobs, *options, "--rules", rules, **policy) == (report, runs)


def test_a_job_runs_past_the_time_that_it_asked_for_and_backfill_plans_on_that_time(tmp_path):
    jobs = [Job(0, 500, 3, asked=100), Job(1, 10, 4, asked=10), Job(2, 50, 1, asked=200)]
    _, runs = simulate(tmp_path, jobs, hosts=hosts(1, 4), backfill={"reservations": 1})
    assert [runs[name].start for name in "123"] == [0, 500, 510]


def test_groups_converge_on_their_quotas(tmp_path):
    groups = {"a": {"quota": "75%"}, "b": {"quota": "25%"}}
    groups = {name: own | {"accept_surplus": True} for name, own in groups.items()}
    streams = [
        {"user": "u", "group": "b", "count": 200, "runtime": "30m-90m"},
        {"user": "v", "group": "a", "count": 200, "runtime": "30m-90m", "start": 60},
    ]
    _, runs = simulate(tmp_path, streams, hosts=hosts(2, 4), groups=groups)
    assert held_at(runs, 60, "b.") == 8
    assert core_seconds(runs, 2 * HOUR, DAY, "a.") == 6 * (DAY - 2 * HOUR)


def test_jobs_in_no_group_have_a_row_beside_the_groups(tmp_path):
    streams = [
        {"user": "u", "group": "a", "count": 2, "runtime": "1h"},
        {"user": "v", "count": 3, "runtime": "1h"},
    ]
    report, _ = simulate(tmp_path, streams, hosts=hosts(2, 4), groups={"a": {"quota": "25%"}})
    rows = {name: (row["jobs"], row["share_promised"]) for name, row in report["groups"].items()}
    assert rows == {"a": (2, 0.25), "(no group)": (3, 0.75)}


@pytest.mark.parametrize(("halflife", "ratio"), [(10**9, 4), (HOUR, 2)])
def test_users_get_shares_inverse_to_their_effective_priorities(tmp_path, halflife, ratio):
    """Four times the factor is a quarter of the share, until usage has moved the priorities."""
    settings = {"PRIORITY_HALFLIFE": halflife, "ACCOUNTANT_LOCAL_DOMAIN": ""}
    settings |= {"DEFAULT_PRIO_FACTOR": 1000, "NICE_USER_PRIO_FACTOR": 4000}
    streams = [{"user": name, "count": 600, "runtime": "30m-90m"} for name in ("u", "nice-user.v")]
    _, runs = simulate(tmp_path, streams, hosts=hosts(1, 30), settings=settings)
    used = [core_seconds(runs, 8 * HOUR, 20 * HOUR, prefix) for prefix in ("u", "nice")]
    assert used[0] / used[1] == pytest.approx(ratio, rel=0.08)


def test_five_users_of_two_slots_each_get_a_fifth_of_a_day(tmp_path):
    streams = [{"user": f"u{n}", "count": 80, "runtime": "10m"} for n in range(5)]
    _, runs = simulate(tmp_path, streams, hosts=hosts(2, 1))
    assert core_seconds(runs, 0, DAY) == 2 * DAY
    for stream in streams:
        assert core_seconds(runs, 0, DAY, stream["user"]) == pytest.approx(0.4 * DAY, rel=0.03)


def test_equal_quotas_give_equal_gpu_hours_and_a_wide_job_is_not_starved(tmp_path):
    narrow = {"user": "u", "count": 300, "runtime": "30m-90m", "gpus": 1}
    streams = [narrow | {"group": "a", "cpus": 1}, narrow | {"group": "b", "cpus": 8}]
    streams += [{"user": "w", "group": "a", "count": 1, "runtime": "1h", "gpus": 8, "start": "5h"}]
    _, runs = simulate(tmp_path, streams, hosts=hosts(1, 64, gpus=8), groups=HALVES)
    gpu_seconds = core_seconds(runs, 0, 2 * DAY, "a.u"), core_seconds(runs, 0, 2 * DAY, "b.") / 8
    assert gpu_seconds[0] + 8 * HOUR == pytest.approx(gpu_seconds[1], rel=0.05)
    assert runs["3.0"].start < 8 * HOUR


@pytest.mark.parametrize(("narrow", "wide"), ["ab", "ba"])
@pytest.mark.parametrize("gpus", [5, 8])
def test_a_wide_job_keeps_its_reservation_as_the_other_group_drains(tmp_path, narrow, wide, gpus):
    streams = [
        {"user": "u", "group": narrow, "count": 100, "runtime": "30m-90m", "gpus": 1},
        {"user": "w", "group": wide, "count": 1, "runtime": "1h", "gpus": gpus, "start": "1h"},
    ]
    _, runs = simulate(tmp_path, streams, hosts=hosts(1, 64, gpus=8), groups=HALVES)
    assert runs["2.0"].start <= 2.5 * HOUR


@pytest.mark.parametrize("knob", ["START", "NEGOTIATOR_JOB_CONSTRAINT"])
@pytest.mark.parametrize("cores", [1, 4])
def test_jobs_wait_for_the_hours_in_which_the_policy_lets_them_start(tmp_path, knob, cores):
    jobs = [Job(0, 10, cores), Job(4000, 10, cores), Job(7200, 10, cores), Job(7200, 10, 5)]
    settings = {knob: "time() % 7200 >= 3600", "NEGOTIATOR_INTERVAL": 600}
    report, runs = simulate(tmp_path, jobs, hosts=hosts(2, 2), settings=settings)
    assert [run.start for run in runs.values()] == [3600, 4000, 10800]
    assert report["skipped"] == 1


def test_a_job_whose_hour_never_comes_is_left_out(tmp_path):
    settings = {"START": "time() < 50", "NEGOTIATOR_INTERVAL": 86400}
    jobs = [Job(0, 10), Job(60, 10)]
    report, runs = simulate(tmp_path, jobs, hosts=hosts(2, 2), settings=settings)
    assert list(runs) == ["1"]
    assert "refuse it" in report["skipped_rows"][0]["reason"]


def test_preemptions_are_counted_and_their_victims_run_again(tmp_path):
    settings = {"PREEMPTION_REQUIREMENTS": "SubmitterGroupResourcesInUse < SubmitterGroupQuota"}
    streams = [
        {"user": "u", "group": "a", "count": 4, "runtime": 1000},
        {"user": "v", "group": "b", "count": 2, "runtime": 100, "start": 50},
    ]
    report, runs = simulate(tmp_path, streams, hosts=hosts(1, 4), groups=HALVES, settings=settings)
    assert sorted(run.start for run in runs.values()) == [0, 0, 50, 50, 150, 150]
    assert (report["groups"]["a"]["preemptions"], report["groups"]["b"]["preemptions"]) == (2, 0)
