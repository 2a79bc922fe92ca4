"""Whatever a cycle reads, `time()` there is the cycle's and not the real one."""

import pytest

from negotiator.matchmaker.cache import Cache
from negotiator.matchmaker.cycle import run_cycle
from tests.support.builder import Pool, reasons
from tests.support.saved_pools import json_of

THEN = "time() < 2000"


@pytest.mark.parametrize(
    ("slot", "job"),
    [
        ({}, {"ConcurrencyLimits": f'{THEN} ? "" : "lic"'}),
        ({}, {"RequestCpus": f"{THEN} ? 1 : -1"}),
        ({"Cpus": f"{THEN} ? 1 : -1"}, {"Requirements": True}),
        ({"PartitionableSlot": True, "State": '"Claimed"', "WantMatching": THEN}, {}),
        ({"RetirementTimeRemaining": "time() - 2000"}, {}),
    ],
)
def test_a_figure_follows_the_cycle_s_clock_in_spite_of_the_cache(slot, job):
    pool, cache = Pool(LIC_LIMIT=0).slots(1, **slot).jobs("a", 1, **job), Cache()
    state = pool.policy, pool.snapshot(), pool.ledger
    outcomes = [run_cycle(*state, now, cache=cache) for now in (1000, 3000, 1000)]
    assert [len(outcome.matches) for outcome in outcomes] == [1, 0, 1]


def test_a_time_limit_is_read_and_explained_by_the_cycle_s_clock():
    pool = Pool(NEGOTIATOR_RESERVATIONS=1).machine(1, Name='"slot1@h"')
    pool.slots(1, "a", Name='"slot1_1@h"', AllowedExecuteDuration=100)
    pool.jobs("a", 1, RequestCpus=2).jobs("a", 1, AllowedExecuteDuration="time() - 950")
    state = pool.policy, pool.snapshot(), pool.ledger
    assert len(run_cycle(*state, 1000).matches) == 1
    assert "may run for 4 min 10 s" in run_cycle(*state, 1200).refusals[1].reasons[0].message


def test_layouts_that_read_the_time_are_refused():
    pool = Pool().slots(1).jobs("a", 1, Layouts="{ [ Parts = { [ Count = 1 + time() % 2 ] } ] }")
    assert "cannot depend on the time" in reasons(pool.cycle(), "a")[0].message


@pytest.mark.parametrize(
    ("slot", "job"), [("MyCurrentTime = 1000\n", ""), ("", "ServerTime = 1000\n")]
)
def test_a_saved_queue_is_read_at_the_time_of_the_save(tmp_path, slot, job):
    state = f'State = {THEN} ? "Unclaimed" : "Claimed"\nRemoteUser = {THEN} ? undefined : "x"\n'
    (tmp_path / "slots.ads").write_text(f'Name = "s"\n{slot}{state}')
    jobs = f"ClusterId = 1\n{job}\nClusterId = 2\nJobPrio = {THEN} ? 1 : -1\n"
    (tmp_path / "jobs.ads").write_text(jobs)
    assert json_of("cycle", tmp_path)["pairs"] == {"1.0": None, "2.0": "s"}
