"""A cycle that is run only for its reservations makes those of a whole one."""

import random

from negotiator.matchmaker.cycle import reservations_of, run_cycle
from tests.support.builder import NOW, Pool

SETTINGS = [{}, {}, {"NEGOTIATOR_RESERVATIONS": 1}, {"PREEMPTION_REQUIREMENTS": True}]


def test_ending_early_changes_no_reservation():
    reserving = 0
    for draw in map(random.Random, range(100)):
        pool = Pool(**draw.choice(SETTINGS)).machine(4).machine(draw.choice([4, 6]))
        pool.account("ann", real_priority=draw.choice([0.5, 900]))
        pool.jobs("ann", draw.choice([2, 7, 20])).advance()
        for name in draw.sample(["ann", "ben", "cy"], 2):
            pool.jobs(name, draw.randint(1, 3), RequestCpus=draw.choice([1, 3, 4]))
        state = pool.policy, pool.snapshot(), pool.ledger, NOW
        whole = run_cycle(*state).reservations
        assert reservations_of(*state) == whole
        reserving += bool(whole)
    assert 20 < reserving < 80
