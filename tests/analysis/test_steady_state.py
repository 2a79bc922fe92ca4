"""The steady state is the same whether or not its cycle works out targets."""

import random
from dataclasses import replace

from negotiator.analysis import steady_state as module
from negotiator.analysis.steady_state import steady_state
from negotiator.pools.source import PoolState
from tests.support.builder import NOW, Pool, quotas

SEEDS = 80
SETTINGS = [
    {"NEGOTIATOR_USE_SLOT_WEIGHTS": False},
    {"NEGOTIATOR_IGNORE_USER_PRIORITIES": True},
    {"NEGOTIATOR_ALLOW_QUOTA_OVERSUBSCRIPTION": True, "GROUP_QUOTA_DYNAMIC_b": 0.9},
    {"GROUP_AUTOREGROUP": True},
    {"GROUP_SORT_EXPR": "-GroupQuota"},
]
ACCOUNTS = [{}, {}, {"ceiling": 3}, {"floor": 4}, {"factor": 9000.0}]


def drawn_state(draw):
    surplus = draw.sample(["a", "a__x", "b"], draw.randint(0, 3))
    knobs = quotas(surplus, a=draw.choice([0.1, 0.6]), a__x=0.5, b=0.35) | {"LICENCE_LIMIT": 2}
    for each in draw.sample(SETTINGS, draw.randint(0, 2)):
        knobs |= each
    pool = Pool(**knobs)
    for _ in range(draw.randint(1, 4)):
        pool.machine(draw.choice([3, 8]))
    for name in draw.sample(["a.ann", "a.al", "a.x.xu", "b.ben", "b.bo", "cy"], 4):
        pool.account(name, **draw.choice(ACCOUNTS)).slots(draw.randrange(3), holder=name)
        for _ in range(draw.randrange(3)):
            limits = draw.choice(['""', '""', '"licence"'])
            cpus = draw.choice([1, 1, 2, 5, 9])
            pool.jobs(name, draw.randint(1, 12), RequestCpus=cpus, ConcurrencyLimits=limits)
    return PoolState(pool.policy, pool.snapshot(), pool.ledger, NOW)


def test_targets_change_no_steady_state(monkeypatch):
    without = module._steady_policy

    def with_targets(policy):
        steady = without(policy)
        return replace(steady, rules=replace(steady.rules, deliver_shares=True))

    states = [drawn_state(random.Random(seed)) for seed in range(SEEDS)]
    quick = list(map(steady_state, states))
    monkeypatch.setattr(module, "_steady_policy", with_targets)
    assert quick == list(map(steady_state, states))
    assert sum(len(each.resources) > 2 for each in quick) > SEEDS / 2
