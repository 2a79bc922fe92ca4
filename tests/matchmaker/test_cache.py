"""What is kept from one cycle to the next changes no decision."""

import random

import pytest

from negotiator.analysis.simulation import simulate as simulator
from negotiator.matchmaker.cache import Cache
from negotiator.matchmaker.cycle import run_cycle
from tests.support.builder import NOW, Pool
from tests.support.memory import objects_held_by
from tests.support.plain_cycle import decisions
from tests.support.simulations import Job, hosts, simulate

SETTINGS = {
    "SLOT_WEIGHT": ["Cpus", "dominant", "Cpus + time() % 3"],
    "NEGOTIATOR_RULES": ["strict", "htcondor"],
    "NEGOTIATOR_RESERVATIONS": [0, 1, 2],
    "START": ["true", "time() % 7 != 1 || TARGET.RequestCpus > 1"],
    "NEGOTIATOR_POST_JOB_RANK": ["0", "Cpus * (time() % 2)"],
    "NEGOTIATOR_SLOT_POOLSIZE_CONSTRAINT": ["true", 'Machine != "n1" || time() % 5 != 1'],
    "PREEMPTION_REQUIREMENTS": ["false", "time() - JobStart < 20 && RemoteUserResourcesInUse > 4"],
}


@pytest.mark.parametrize("seed", range(16))
def test_each_cycle_is_the_same_without_the_cache(tmp_path, monkeypatch, seed):
    compared = []

    def both(*arguments, cache=None):
        outcome = run_cycle(*arguments, cache=cache)
        assert decisions(outcome) == decisions(run_cycle(*arguments))
        compared.append(cache)
        return outcome

    monkeypatch.setattr(simulator, "decide", both)
    chance = random.Random(seed)
    jobs = [
        Job(n * 6, chance.randint(1, 90), chance.choice([1, 1, 2, 4, 6]), 90, n % 5, n % 2)
        for n in range(25)
    ]
    settings = {knob: chance.choice(values) for knob, values in SETTINGS.items()}
    groups = {name: {"quota": "50%", "accept_surplus": True} for name in ("g0", "g1")}
    simulate(tmp_path, jobs, hosts=hosts(3, 4), groups=groups, settings=settings)
    assert sum(map(bool, compared)) > 20


@pytest.mark.parametrize("rules", ["strict", "htcondor"])
def test_a_cache_with_a_lifetime_does_not_grow_as_slots_and_jobs_are_replaced(rules):
    policy, cache, held = Pool(rules).policy, Cache(lifetime=4), []
    for cycle in range(20):
        pool = Pool(rules).machine(4, Disk=100 + cycle).slots(2, holder="bob")
        pool.jobs("ann", 6, RequestMemory=100 + cycle)
        assert run_cycle(policy, pool.snapshot(), pool.ledger, NOW, cache=cache).matches
        held.append(objects_held_by(cache))
    assert held[0] < held[3] and max(held[4:]) < 1.05 * held[3]
