"""A malformed job or slot is set aside with a reason, and the cycle goes on for the others."""

import pytest

from negotiator.matchmaker.fairshare import rounds
from tests.support.builder import Pool, quotas, reasons, won


@pytest.mark.parametrize(
    ("attributes", "cause"),
    [
        ({"RequestCpus": -1}, "RequestCpus = -1 is negative"),
        ({"RequestCpus": 2**53}, f"RequestCpus = {2**53} is more than the limit of 10,000,000"),
        ({"RequestMemory": "1e308"}, "RequestMemory = 1e308 is more than the limit"),
        ({"RequestDisk": 'real("NaN")'}, 'RequestDisk = real("NaN") is not a number'),
        ({"RequestMemory": "1 - 2"}, "RequestMemory = 1 - 2 is negative"),
        ({"RequestDongles": -2}, "RequestDongles = -2 is negative"),
        ({"RequestMemory": '"2GB"'}, 'RequestMemory = "2GB" is not a number'),
        ({"Requirements": "Cpus >"}, "Requirements cannot be parsed"),
        ({"Rank": "(1"}, "Rank cannot be parsed"),
        ({"Requirements": "Wish", "Wish": "1 +"}, "Requirements cannot be evaluated"),
        (
            {"Requirements": "TARGET.Cpus && Wish", "Wish": "1 +"},
            "Requirements cannot be evaluated",
        ),
    ],
)
@pytest.mark.parametrize("rules", ["strict", "htcondor"])
def test_a_bad_job_is_set_aside(rules, attributes, cause):
    outcome = Pool(rules).machine(1).slots(1).jobs("bad", 2, **attributes).jobs("good", 2).cycle()
    assert won(outcome) == {"good": 2}
    assert cause in reasons(outcome, "bad")[0].message
    assert outcome.warnings[0].startswith(f"job 1.0 is set aside, with 1 like it: {cause}")


@pytest.mark.parametrize(
    ("attributes", "cause"),
    [
        ({"Cpus": -4}, "Cpus = -4 is negative"),
        ({"Cpus": 2**31}, "Cpus = 2147483648 is more than the limit of 10,000,000"),
        ({"Memory": 'real("INF")'}, 'Memory = real("INF") is more than the limit'),
        ({"Cpus": '"4"'}, 'Cpus = "4" is not a number'),
        ({"Requirements": "true &&"}, "Requirements cannot be parsed"),
        (
            {"Requirements": "START", "Start": "Healthy", "Healthy": "(tru"},
            "Healthy cannot be parsed",
        ),
    ],
)
def test_a_bad_slot_is_set_aside(attributes, cause):
    outcome = Pool().slots(1, **attributes).slots(1).jobs("a", 2).cycle()
    assert [match.grants[0].slot.name for match in outcome.matches] == ["slot1@n2"]
    assert outcome.warnings[0].startswith(f"slot slot1@n1 is set aside: {cause}")


def test_a_job_is_not_blamed_for_a_bad_slot():
    pool = Pool().slots(1, Memory="1 +").slots(1)
    assert won(pool.jobs("a", 1).cycle()) == {"a": 1}


def test_a_request_that_reads_the_slot_is_not_judged_by_one_odd_slot():
    pool = Pool().slots(1, Share=-1).slots(1, Share=1)
    assert won(pool.jobs("a", 1, RequestDisk="TARGET.Share").cycle()) == {"a": 1}


def test_a_file_system_that_claims_to_be_endless_is_no_fault():
    outcome = Pool().machine(1, Disk=2**63 - 1).jobs("a", 1, RequestDisk=1).cycle()
    assert (won(outcome), outcome.warnings) == ({"a": 1}, [])


@pytest.mark.parametrize(("rules", "allocation"), [("strict", 8), ("htcondor", 4)])
def test_under_strict_a_job_heavier_than_the_pool_draws_no_surplus(rules, allocation):
    pool = Pool(rules, **quotas(a=0.5, b=0.5, surplus=True)).slots(8).jobs("b.ben", 9)
    outcome = pool.jobs("a.ann", 1, RequestCpus=10**6).cycle()
    assert (outcome.groups["b"].allocation, won(outcome)) == (allocation, {"b.ben": 8})


def test_the_worst_of_priorities_leaves_the_others_their_shares():
    pool = Pool("htcondor").slots(4).account("last", real_priority=1e308, factor=1e308)
    assert won(pool.jobs("last", 4).jobs("a", 4).jobs("b", 4).cycle()) == {"a": 2, "b": 2}


def test_a_slot_of_absurd_weight_does_not_make_the_passes_endless(monkeypatch):
    monkeypatch.setattr(rounds, "MAX_PASSES", 10)
    pool = Pool(GROUP_QUOTA_ROUND_ROBIN_RATE=1, **quotas(a=0.5)).slots(1, SlotWeight=2**53)
    assert won(pool.slots(1).jobs("a.ann", 1).cycle()) == {"a.ann": 1}


def test_an_absurd_weight_counts_as_one():
    pool = Pool(GROUP_NAMES="a", GROUP_QUOTA_DYNAMIC_a=1).slots(1, SlotWeight=1e100)
    assert pool.jobs("a.ann", 1).cycle().total.weight == 1


def test_five_thousand_machine_names_are_ordinary():
    wish = " || ".join(f'TARGET.Name == "slot1@n{n}"' for n in range(5002, 2, -1))
    outcome = Pool().slots(4).jobs("a", 4, Requirements=wish).cycle()
    assert sorted(m.grants[0].slot.name for m in outcome.matches) == ["slot1@n3", "slot1@n4"]


@pytest.mark.parametrize(
    "knob",
    [
        {"NEGOTIATOR_JOB_CONSTRAINT": "Wanted"},
        {"NEGOTIATOR_SUBMITTER_CONSTRAINT": 'Name != "b"'},
    ],
)
def test_jobs_that_a_constraint_leaves_out_say_so(knob):
    outcome = Pool(**knob).slots(4).jobs("a", 1, Wanted=True).jobs("b", 1).cycle()
    assert won(outcome) == {"a": 1}
    assert next(iter(knob)) in reasons(outcome, "b")[0].message


def test_a_pool_with_no_slots_or_no_jobs_is_fine():
    assert reasons(Pool().jobs("a", 1).cycle(), "a")[0].message == "the pool has no slots"
    assert Pool(GROUP_NAMES="a").slots(2).cycle().total.count == 0
