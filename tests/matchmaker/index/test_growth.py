"""What a service keeps from cycle to cycle is bounded, however its pool and its jobs change."""

import gc
import weakref

import pytest

from negotiator.accountant.priorities import factor
from negotiator.groups.tree import GroupTree
from negotiator.matchmaker import cycle
from negotiator.matchmaker.cache import Cache
from negotiator.matchmaker.index import classes, free_slots, match_cache, slot_index
from negotiator.matchmaker.inputs import prepare_cycle
from negotiator.model import autoclusters, references
from negotiator.model.autoclusters import Significance
from tests.support.builder import NOW, Pool, ad, quotas, won


def alive(references):
    gc.collect()
    return sum(reference() is not None for reference in references)


def test_a_pool_that_changes_size_keeps_one_tree():
    pool, cache, trees = Pool(**quotas(a=0.5)).jobs("a.ann", 1), Cache(), []
    for size in range(1, 9):
        inputs = prepare_cycle(pool.policy, pool.slots(1).snapshot(), pool.ledger, NOW, cache)
        assert inputs.quotas[inputs.tree.get("a")].subtree == size / 2
        trees.append(weakref.ref(inputs.tree))
    assert alive(trees) == 1


def test_asking_for_a_factor_does_not_keep_the_tree():
    pool = Pool(**quotas(a=0.5))
    tree = GroupTree(pool.policy)
    factor("a.ann", pool.ledger, pool.policy, tree)
    reference = weakref.ref(tree)
    del tree
    assert alive([reference]) == 0


def index_in(cache):
    return cache._parts["index"]


def cycles(pool, cache, requirements):
    """Run a cycle for each job in turn, and return how many of them started."""
    started = 0
    for text in requirements:
        pool.queue.clear()
        snapshot = pool.jobs("ann", 1, Requirements=text).snapshot()
        started += won(cycle.run_cycle(pool.policy, snapshot, pool.ledger, NOW, cache=cache))["ann"]
    return started


def test_names_past_the_bound_are_not_watched_and_still_tell_slots_apart(monkeypatch):
    monkeypatch.setattr(classes, "MOST_NAMES", 40)
    pool, cache = Pool().slots(2).slots(1, Has59=1).slots(2), Cache()
    assert cycles(pool, cache, [f"TARGET.Has{n} >= 1" for n in range(60)]) == 1
    assert len(index_in(cache)._match_cache.classes.names) == 40


def test_a_resource_whose_names_find_no_room_still_counts(monkeypatch):
    monkeypatch.setattr(classes, "MOST_NAMES", 24)
    pool = Pool(NEGOTIATOR_PRE_JOB_RANK=0, NEGOTIATOR_POST_JOB_RANK=0)
    for count in (0, 1, 0):
        pool.machine(1, MachineResources='"Cpus Memory Disk A B"', B=count)
    snapshot = pool.jobs("ann", 3, RequestB=1).snapshot()
    outcome = cycle.run_cycle(pool.policy, snapshot, pool.ledger, NOW, cache=Cache())
    assert [match.grants[0].slot.name for match in outcome.matches] == ["slot1@n2"]


def test_classes_of_job_that_meet_no_slot_are_forgotten(monkeypatch):
    monkeypatch.setattr(match_cache, "_REMEMBERED_OFFERS", 10)
    pool, cache = Pool().slots(2, holder="ben"), Cache()
    cycles(pool, cache, [f"TARGET.Cpus >= {n}" for n in range(30)])
    assert 0 < len(index_in(cache)._match_cache._offers) <= 11


def test_columns_that_jobs_asked_for_are_let_go(monkeypatch):
    monkeypatch.setattr(slot_index, "MOST_SLOTS", 0)
    monkeypatch.setattr(free_slots, "_MOST_COLUMNS", 10)
    pool, cache = Pool().slots(5), Cache()
    cycles(pool, cache, [f"TARGET.Has{n} >= 1" for n in range(30)])
    ((table,),) = index_in(cache)._tables._tables.values()
    assert 0 < len(table._table.columns) <= 11


@pytest.mark.parametrize(
    ("module", "bound", "kept"),
    [
        (references, "_REMEMBERED_EXPRESSIONS", lambda significance: significance._finder._known),
        (autoclusters, "_REMEMBERED_NAME_LISTS", lambda significance: significance._roots),
    ],
)
def test_a_queue_forgets_the_shapes_of_old_jobs(monkeypatch, module, bound, kept):
    monkeypatch.setattr(module, bound, 10)
    significance = Significance(Pool().slots(1).all_slots, [])
    for n in range(30):
        job = ad(Requirements=f"Own{n} > 0", **{f"Own{n}": 1})
        assert significance.names_in(job) == {"requirements", f"own{n}"}
    assert len(kept(significance)) <= 10
