"""What a schedd is told is the refusal, less the question whether a taken slot would serve."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from negotiator.matchmaker.outcome import Obstacle
from negotiator.matchmaker.placement.empty_pool import EmptyPool
from tests.matchmaker.test_promises import pools
from tests.support.builder import Pool, quotas

NO_SLOT = {Obstacle.POOL_FULL, Obstacle.JOB_REQUIREMENTS, Obstacle.SLOT_REQUIREMENTS}


@settings(max_examples=60)
@given(pools(st.sampled_from(["strict", "htcondor"])))
def test_a_rejection_differs_from_its_refusal_only_where_no_slot_is_left(pool):
    outcome = pool.cycle()
    for rejection, refusal in zip(outcome.rejections(), outcome.refusals, strict=True):
        assert rejection.jobs == refusal.jobs
        if refusal.reasons[0].kind in NO_SLOT:
            assert rejection.reasons[0].kind is Obstacle.POOL_FULL
        else:
            assert rejection.reasons == refusal.reasons


@pytest.mark.parametrize(("is_partitionable", "needs"), [(True, 2), (False, 6)])
def test_htcondors_rules_tell_what_a_job_needs_from_the_slots_that_are_left(
    monkeypatch, is_partitionable, needs
):
    monkeypatch.setattr(EmptyPool, "index", None)
    pool = Pool("htcondor", **quotas(a=9)).slots(9, holder="a.ann").slots(1, Cpus=6)
    pool.slots(1, Cpus=8, PartitionableSlot=is_partitionable).jobs("a.ann", 1, RequestCpus=2)
    ((reason,),) = (each.reasons for each in pool.cycle().rejections())
    assert (reason.kind, reason.wanted) == (Obstacle.GROUP_QUOTA, needs)
