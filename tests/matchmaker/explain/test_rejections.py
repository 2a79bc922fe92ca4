"""What a schedd is told is the refusal, less the question whether a taken slot would serve."""

from hypothesis import given, settings
from hypothesis import strategies as st

from negotiator.matchmaker.outcome import Obstacle
from tests.matchmaker.test_promises import pools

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
