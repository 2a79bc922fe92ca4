"""Jobs whose matches come to nothing."""

import pytest

from negotiator.pools.htcondor.back_off import FIRST_WAIT_SECONDS, LONGEST_WAIT_SECONDS, MOST_LOSSES
from tests.support.htcondor_ours import Negotiator
from tests.support.htcondor_peers import eventually

ANN, ZED = "ann@example", "zed@example"


@pytest.fixture(params=["htcondor", "strict"])
def cycle(request, realm, collector):
    """Run a cycle on a slot that has refused every match, and return the clusters matched."""
    negotiator, clock = Negotiator(realm, NEGOTIATOR_RULES=request.param), [0]

    def run(after=20):
        clock[0] += after
        collector.add_slot("slot1@n", 8, PartitionableSlot=True)
        return {match.job.cluster for match in negotiator.cycle(later=clock[0]).matches}

    return run


def test_a_refused_job_is_named_and_makes_way_for_others(cycle, schedd, caplog):
    schedd.submit(ANN, 3)
    assert [cycle() for _ in range(MOST_LOSSES)] == [{1}] * MOST_LOSSES
    assert "set aside" not in caplog.text
    schedd.submit(ANN, 1, AutoClusterId=1)
    schedd.submit(ZED, 4)
    assert [cycle(), cycle()] == [{3}, {3}]
    reason = "3 matches in a row came to no claim, the last with slot1@n"
    assert caplog.text.count(f"job 1.0 of {ANN} is set aside, with all like it: {reason}") == 1
    eventually(lambda: any(reason in each for each in schedd.mail[ANN].rejections))


def test_a_report_gives_that_reason_and_says_that_waiting_helps(realm, collector, schedd):
    negotiator = Negotiator(realm)
    schedd.submit(ANN, 1)
    for number in range(MOST_LOSSES + 1):
        collector.add_slot("slot1@n", 8, PartitionableSlot=True)
        outcome = negotiator.cycle(later=20 * number)
    ((reason,),) = [refusal.reasons for refusal in outcome.refusals]
    assert reason.message.startswith("set aside: 3 matches in a row came to no claim")
    assert not reason.lasting


def test_it_is_tried_again_after_waits_that_double_up_to_a_limit(cycle, schedd):
    schedd.submit(ANN, 1)
    assert all(cycle() for _ in range(MOST_LOSSES))
    for doublings in range(6):
        wait = min(FIRST_WAIT_SECONDS * 2**doublings, LONGEST_WAIT_SECONDS)
        assert [cycle(), cycle(after=wait - 30), cycle(after=30)] == [set(), set(), {1}]


def test_an_edit_ends_the_wait(cycle, schedd):
    schedd.submit(ANN, 1)
    assert [cycle() for _ in range(MOST_LOSSES + 1)][-1] == set()
    schedd.jobs[ANN][0]["AutoClusterId"] = 7
    assert cycle() == {1}


def test_a_claim_that_arrives_wipes_out_the_losses_before_it(cycle, collector, schedd):
    schedd.submit(ANN, 1)
    claim = {"DynamicSlot": True, "State": "Claimed", "RemoteUser": ANN}
    for number in range(1, 4):
        assert all(cycle() for _ in range(MOST_LOSSES))
        collector.add_slot(f"slot1_{number}@n", **claim)


@pytest.mark.parametrize(("name", "step"), [("ProcId", 1), ("_condor_RESOURCE_COUNT", -1)])
def test_jobs_that_end_before_a_cycle_sees_their_claims_lose_nothing(cycle, schedd, name, step):
    schedd.submit(ANN, 100)
    for _ in range(2 * MOST_LOSSES):
        assert cycle() == {1}
        schedd.jobs[ANN][0][name] += step


def test_the_jobs_that_were_to_follow_a_refused_one_are_not_blamed(cycle, schedd):
    schedd.submit(ANN, 1)
    schedd.submit(ANN, 1)
    assert all(1 in cycle() for _ in range(MOST_LOSSES))
    assert cycle() == {2}
