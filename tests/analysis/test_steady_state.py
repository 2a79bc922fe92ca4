"""The shortcuts of the steady state change nothing."""

import random
from dataclasses import replace

from negotiator.analysis import steady_state as module
from negotiator.analysis.steady_state import are_emptied_alike, emptied, steady_state
from negotiator.expr.parser import parse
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
    quick = list(map(steady_state, states, map(emptied, states)))
    monkeypatch.setattr(module, "_steady_policy", with_targets)
    assert quick == list(map(steady_state, states, map(emptied, states)))
    assert sum(len(each.resources) > 2 for each in quick) > SEEDS / 2


def test_an_emptied_pool_serves_any_policy_that_tells_jobs_apart_alike():
    for seed in range(10):
        state, other = (drawn_state(random.Random(each)) for each in (seed, -seed - 1))
        changed = state._replace(policy=other.policy)
        assert are_emptied_alike(state, changed)
        assert steady_state(changed, emptied(state)) == steady_state(changed, emptied(changed))
    assert not are_emptied_alike(state, other)
    for setting in ("post_job_rank", "job_constraint"):
        policy = replace(state.policy, **{setting: parse("Urgent")})
        assert not are_emptied_alike(state, state._replace(policy=policy))
