"""With preemption on, a quota is taken back whatever the sizes of the jobs."""

import random
from itertools import combinations

import pytest

from negotiator.model.layouts import Layout, Part, write_layouts
from tests.support.builder import Pool, quotas, won


def borrowed(*hosts, rules="strict", own=0.5, **knobs):
    """Return hosts of 8 cores on which group `a` runs jobs of these sizes."""
    knobs = {"PREEMPTION_REQUIREMENTS": True} | knobs
    pool = Pool("strict", **quotas(surplus=True, a=1 - own, b=own))
    for number, sizes in enumerate(hosts):
        pool.machine(8, Number=number)
        for size in sizes:
            here = f"TARGET.Number == {number}"
            pool.jobs("a.u", 1, RequestCpus=size, RequestMemory=0, Requirements=here)
    pool.advance()
    pool.policy = Pool(rules, **quotas(surplus=True, a=1 - own, b=own), **knobs).policy
    return pool


def evicted(outcome):
    return sorted(e.weight for m in outcome.matches for g in m.grants for e in g.evictions)


@pytest.mark.parametrize(
    ("hosts", "cores", "lost"),
    [
        ([[1] * 8], 2, [1, 1]),
        ([[8]], 2, [8]),
        ([[1] * 8], 1, [1]),
        ([[1] * 7], 3, [1, 1]),
        ([[4, 4], [4, 1, 1]], 4, [1, 1]),
        ([[3, 3, 2], [4, 2, 1, 1]], 4, [4]),
    ],
)
def test_a_job_evicts_as_little_as_will_do_and_takes_only_what_it_asks_for(hosts, cores, lost):
    outcome = borrowed(*hosts).jobs("b.v", 1, RequestCpus=cores).cycle()
    assert evicted(outcome) == lost and outcome.total.weight == cores
    assert outcome.preemptions["a.u"].weight == sum(lost)


def test_what_a_large_victim_leaves_serves_the_next_job():
    outcome = borrowed([8], [8]).jobs("b.v", 4, RequestCpus=2).cycle()
    assert won(outcome) == {"b.v": 4} and evicted(outcome) == [8]


def test_no_more_is_taken_back_than_the_quota():
    pool = borrowed([1] * 8, [1] * 8).jobs("b.v", 9, RequestCpus=2)
    assert evicted(pool.advance()) == [1] * 8
    assert not pool.cycle().matches


@pytest.mark.parametrize(
    ("rules", "knob", "starts"),
    [("htcondor", "", 0), ("htcondor", True, 1), ("strict", "", 1), ("strict", False, 0)],
)
def test_the_knob_decides_and_otherwise_the_rules(rules, knob, starts):
    pool = borrowed([1] * 8, rules=rules, ALLOW_PSLOT_PREEMPTION=knob)
    assert evicted(pool.jobs("b.v", 1, RequestCpus=2).cycle()) == [1, 1] * starts


def test_a_slots_rank_makes_room_for_the_job_that_it_prefers():
    pool = Pool().machine(8, Rank="TARGET.Boss =?= true").jobs("u", 8)
    pool.advance()
    (match,) = (
        pool.jobs("v", 1, RequestCpus=8, Boss=True).jobs("w", 1, RequestCpus=2).cycle().matches
    )
    assert match.submitter.name == "v" and match.grants[0].preemption == "rank"


def test_a_job_with_retirement_time_left_is_no_victim():
    pool = Pool(PREEMPTION_REQUIREMENTS=True, NEGOTIATOR_CONSIDER_EARLY_PREEMPTION=True)
    pool.machine(2, RetirementTimeRemaining=60).jobs("u", 2).account("u", real_priority=9).advance()
    assert not pool.jobs("v", 1, RequestCpus=2).cycle().matches


def test_a_sibling_gives_back_room_under_a_hard_quota_though_cores_are_free():
    groups = quotas(surplus=("p__a", "p__b"), p=8, p__a=4, p__b=4)
    pool = Pool(PREEMPTION_REQUIREMENTS=True, **groups).machine(16).jobs("p.a.u", 8)
    pool.advance()
    assert evicted(pool.jobs("p.b.v", 1, RequestCpus=3).cycle()) == [1, 1, 1]


def test_only_the_holder_of_a_suitable_gpu_is_evicted():
    devices = {"GPUs_old": '[Id = "old"; Age = 9]', "GPUs_new": '[Id = "new"; Age = 1]'}
    pool = Pool(PREEMPTION_REQUIREMENTS=True)
    pool.machine(4, GPUs=2, AvailableGPUs="{GPUs_old, GPUs_new}", **devices)
    pool.jobs("u", 1, RequestGPUs=1).jobs("w", 1, RequestGPUs=1)
    pool.account("u", real_priority=8).account("w", real_priority=9).advance()
    outcome = pool.jobs("v", 1, RequestCpus=2, RequestGPUs=1, RequireGPUs="Age < 5").cycle()
    ((grant,),) = [match.grants for match in outcome.matches]
    assert grant.portion.devices == {"GPUs": ("new",)} and len(grant.victims) == 1


def test_a_job_of_several_parts_takes_its_quota_back():
    layouts = write_layouts([Layout((Part(0, 2, {"Cpus": 3}, apart=0),))]).text
    pool = borrowed([1] * 8, [1] * 7).jobs("b.v", 2, RequestCpus=6, Layouts=layouts)
    outcome = pool.cycle()
    assert won(outcome) == {"b.v": 1} and evicted(outcome) == [1] * 5


@pytest.mark.parametrize(
    ("knobs", "cores", "words"),
    [
        ({"PREEMPTION_REQUIREMENTS": "RemoteUserPrio < 0"}, 2, "neither PREEMPTION_REQUIREMENTS"),
        ({}, 6, "group b would pass its quota of 4"),
    ],
)
def test_why_says_what_ruled_preemption_out(knobs, cores, words):
    pool = borrowed([1] * 8, **knobs).jobs("b.v", 1, RequestCpus=cores)
    assert words in pool.cycle().why(pool.queue["b.v"][0])[0].message


def test_no_room_is_held_for_a_job_that_would_be_evicted_at_once():
    pool = borrowed([8]).jobs("b.v", 1, RequestCpus=2)
    pool.advance()
    outcome = pool.jobs("b.v", 1).cycle()
    assert won(outcome) == {"b.v": 1} and not evicted(outcome)


def test_users_of_nearly_equal_priority_do_not_evict_each_other_in_turn():
    pool = Pool(PREEMPTION_REQUIREMENTS=True).slots(2, "u").slots(1, "v").jobs("v", 1)
    assert not pool.account("u", real_priority=1.6).account("v", real_priority=1.5).cycle().matches
    assert not pool.account("u", real_priority=2.0).cycle().matches  # It would cross back.
    assert won(pool.account("u", real_priority=2.9).cycle()) == {"v": 1}


def drawn_hosts(chance):
    hosts = [[] for _ in range(chance.randint(2, 3))]
    for sizes in hosts:
        while sum(sizes) + (size := chance.choice([1, 1, 2, 3, 5])) <= 8 or sum(sizes) < 6:
            sizes += [size] if sum(sizes) + size <= 8 else []
    return hosts


@pytest.mark.parametrize("seed", range(40))
def test_no_other_set_of_victims_would_be_lighter(seed):
    chance = random.Random(seed)
    hosts, cores = drawn_hosts(chance), chance.randint(3, 8)
    sets = [
        sum(chosen)
        for sizes in hosts
        for count in range(len(sizes) + 1)
        for chosen in combinations(sizes, count)
        if 8 - sum(sizes) + sum(chosen) >= cores
    ]
    outcome = borrowed(*hosts, own=0.99).jobs("b.v", 1, RequestCpus=cores).cycle()
    assert len(outcome.matches) == 1 and sum(evicted(outcome)) == min(sets)


@pytest.mark.parametrize("seed", range(25))
def test_evictions_come_to_an_end(seed):
    chance = random.Random(seed)
    pool = borrowed(*drawn_hosts(chance), own=chance.choice([0.25, 0.4, 0.5, 0.7]))
    for name in ("b.v", "b.w", "a.x"):
        pool.jobs(name, chance.randint(1, 6), RequestCpus=chance.choice([1, 2, 3, 4, 8]))
    lost = [evicted(pool.advance()) for _ in range(8)]
    assert not any(lost[4:]), lost
