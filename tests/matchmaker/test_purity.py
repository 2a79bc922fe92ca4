"""A cycle reads no clock, asking why changes nothing, and an outcome outlives the next cycle."""

import random
import time
from dataclasses import replace

import pytest

from negotiator.matchmaker.cache import Cache
from negotiator.matchmaker.cycle import run_cycle
from negotiator.matchmaker.index import slot_index
from negotiator.model.drained import as_drained
from tests.matchmaker.explain.test_never import RULES, draw_pool
from tests.support.builder import NOW, Pool


def answers(outcome, snapshot, order=1):
    """Return all that an outcome says, asking in one order or the reverse."""
    requests = [request for each in snapshot.submitters for request in each.requests]
    questions = [
        lambda: [(m.job, [(g.slot.name, g.cost) for g in m.grants]) for m in outcome.matches],
        lambda: [(each.jobs, each.reasons) for each in outcome.rejections()],
        lambda: [(each.jobs, each.reasons) for each in outcome.refusals],
        *(lambda request=request: outcome.why(request) for request in requests),
        lambda: [(each.job, each.start, each.cores) for each in outcome.reservations],
        lambda: (outcome.groups, outcome.submitters, outcome.statistics, outcome.preemptions),
        lambda: (outcome.warnings, outcome.groups_quota_limit, outcome.ledger),
    ]
    return [ask() for ask in questions[::order]][::order]


@pytest.mark.parametrize("rules", RULES)
@pytest.mark.parametrize("seed", range(25))
def test_an_outcome_is_the_same_in_any_order_of_asking_and_after_later_cycles(
    monkeypatch, seed, rules
):
    if seed % 2:
        monkeypatch.setattr(slot_index, "MOST_SLOTS", 0)
    pool, cache = draw_pool(random.Random(seed), rules), Cache()
    full = pool.snapshot()
    empty = replace(full, slots=as_drained(full.slots), claims=())
    cycles = [(full, NOW), (empty, NOW + 1), (full, NOW + 1), (empty, NOW)]
    expected = [answers(run_cycle(pool.policy, s, pool.ledger, now), s) for s, now in cycles]

    kept = [run_cycle(pool.policy, s, pool.ledger, now, cache=cache) for s, now in cycles[:2]]
    assert answers(kept[0], full, -1) == expected[0]
    kept += [run_cycle(pool.policy, s, pool.ledger, now, cache=cache) for s, now in cycles[2:]]
    for number in (2, 0, 3, 1):
        assert answers(kept[number], cycles[number][0], -1) == expected[number]


def test_random_numbers_do_not_make_a_reason_depend_on_earlier_questions():
    pool = Pool().slots(3, "other")
    for _ in range(12):
        pool.jobs("u", 1, Requirements="random(4) == 0")
    snapshot = pool.snapshot()
    first, second = (run_cycle(pool.policy, snapshot, pool.ledger, NOW) for _ in range(2))
    assert answers(first, snapshot) == answers(second, snapshot, -1)


@pytest.mark.parametrize("rules", RULES)
def test_neither_a_cycle_nor_its_outcome_reads_the_real_clock(monkeypatch, rules):
    pools = [draw_pool(random.Random(seed), rules) for seed in range(20)]
    for pool in pools:
        pool.machine("2 + time() % 2", Memory=4096).jobs("u", 1, RequestCpus="1 + time() % 2")
    snapshots, readings = [pool.snapshot() for pool in pools], []
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda: readings.append(NOW) or NOW)
        for pool, snapshot in zip(pools, snapshots, strict=True):
            assert answers(run_cycle(pool.policy, snapshot, pool.ledger, NOW), snapshot)
    assert not readings
