"""Faults that schedulers have had, each with the outcome that `strict` must give."""

from dataclasses import replace

import pytest

from tests.support.builder import Pool, quotas, reasons, won

RECLAIM = (
    "SubmitterGroupResourcesInUse < SubmitterGroupQuota"
    " && RemoteGroupResourcesInUse > RemoteGroupQuota"
)


def numbers(reason):
    return reason.kind, reason.name, reason.used, reason.wanted, reason.allowed


def test_children_cannot_borrow_past_a_parent_that_may_not():
    tree = {"a": 6, "a__x": 3, "a__y": 3, "b": 6}
    outcome = Pool(**quotas({"a__x", "a__y"}, **tree)).slots(12).jobs("a.x.u", 20).cycle()
    assert won(outcome) == {"a.x.u": 6}
    assert list(map(numbers, reasons(outcome, "a.x.u"))) == [("group_quota", "a", 6, 1, 6)]
    assert outcome.groups_quota_limit == ["a.x"]

    outcome = Pool(**quotas({"a", "a__x", "a__y"}, **tree)).slots(12).jobs("a.x.u", 20).cycle()
    assert won(outcome) == {"a.x.u": 12}


def test_shares_below_one_slot_still_fill_the_pool():
    pool = Pool(**quotas(True, a=0.2, b=0.2, c=0.2, d=0.2, e=0.2)).slots(2)
    for group in "abcde":
        pool.jobs(f"{group}.u", 5)
    assert sorted(won(pool.cycle()).values()) == [1, 1]


def test_a_tie_between_groups_goes_to_the_one_that_has_used_less():
    pool = Pool(**quotas(True, a=0.5, b=0.5)).slots(1).jobs("a.u", 5).jobs("b.u", 5)
    assert won(pool.account("a.u", real_priority=0.9).cycle()) == {"b.u": 1}


def test_a_quota_just_short_of_two_is_not_called_two():
    outcome = Pool(**quotas(a=0.333)).slots(6).jobs("a.u", 3).cycle()
    assert won(outcome) == {"a.u": 1}
    assert "1 of 1.998 in use" in reasons(outcome, "a.u")[0].message


def test_a_quota_that_is_whole_but_for_rounding_is_granted_whole():
    assert won(Pool(**quotas(a=0.29)).machine(100).jobs("a.u", 50).cycle()) == {"a.u": 29}


def test_cores_are_counted_rather_than_jobs():
    pool = Pool(**quotas(a=8, b=8)).machine(16).jobs("a.u", 5, RequestCpus=4).jobs("b.u", 20)
    assert won(pool.cycle()) == {"a.u": 2, "b.u": 8}


def test_a_job_larger_than_its_whole_quota_is_told_so():
    outcome = Pool(**quotas(a=8, b=8)).machine(16).jobs("a.u", 1, RequestCpus=12).cycle()
    (reason,) = reasons(outcome, "a.u")
    assert numbers(reason) == ("group_quota", "a", 0, 12, 8)
    assert "never" in reason.message


@pytest.mark.parametrize(("rules", "expected"), [("strict", [2, 2, 2, 2]), ("htcondor", [1])])
def test_a_partitionable_slot_is_shared_in_one_cycle(rules, expected):
    pool = Pool(rules, **quotas(a=2, b=2, c=2, d=2)).machine(8)
    for group in "abcd":
        pool.jobs(f"{group}.u", 4)
    assert list(won(pool.cycle()).values()) == expected


def test_a_slot_that_one_submitter_must_take_goes_to_one():
    pool = Pool().machine(8).jobs("a", 6).jobs("b", 6)
    assert won(pool.cycle(single_submitter_slots=frozenset({"slot1@n1"}))) == {"a": 6}


def test_no_more_matches_are_planned_than_the_pool_can_deliver():
    outcome = (
        Pool().machine(8).slots(1).jobs("a", 9).cycle(deliverable={"slot1@n1": 3, "slot1@n2": 0})
    )
    assert (won(outcome), outcome.pool_size) == ({"a": 3}, 9)


def test_a_share_does_not_sit_unused_beside_waiting_jobs():
    pool = Pool(**quotas(True, a=6, b=6)).slots(12)
    outcome = pool.jobs("a.u", 20).jobs("b.u", 30, Requirements="TARGET.Rare").cycle()
    assert won(outcome) == {"a.u": 12}
    assert [reason.kind for reason in reasons(outcome, "a.u")] == ["pool_full"]
    assert [reason.kind for reason in reasons(outcome, "b.u")] == ["job_requirements"]


def test_a_slot_that_shrinks_is_offered_to_a_job_that_it_now_suits():
    pool = Pool().machine(4).jobs("a", 1, Requirements="TARGET.Cpus == 1").jobs("b", 3)
    assert won(pool.cycle()) == {"a": 1, "b": 3}


@pytest.mark.parametrize("preemption", [True, False])
def test_tokens_are_never_miscounted(preemption):
    pool = Pool(LIC_LIMIT=3, NEGOTIATOR_CONSIDER_PREEMPTION=preemption).machine(8)
    pool.jobs("a", 10, ConcurrencyLimits='"lic"')
    assert [len(pool.advance().matches) for _ in range(5)] == [3, 0, 0, 0, 0]
    assert numbers(reasons(pool.cycle(), "a")[0]) == ("concurrency_limit", "lic", 3, 1, 3)
    pool.all_slots.remove(next(slot for slot in pool.all_slots if slot.holder))
    assert len(pool.cycle().matches) == 1


def test_a_misspelt_limit_draws_a_warning():
    outcome = Pool(LIC_LIMIT=3).slots(1).jobs("a", 1, ConcurrencyLimits='"lci"').cycle()
    assert "no LCI_LIMIT is set (did you mean lic?)" in outcome.warnings[0]


def test_tokens_may_depend_on_the_slot():
    pool = Pool(EAST_LIMIT=1, WEST_LIMIT=2).slots(3, Net='"east"').slots(3, Net='"west"')
    outcome = pool.jobs("a", 6, ConcurrencyLimits="TARGET.Net").cycle()
    assert sorted(match.concurrency_limits for match in outcome.matches) == ["east", "west", "west"]


@pytest.mark.parametrize("requirements", [RECLAIM, "true"])
def test_preemption_does_not_go_round_in_circles(requirements):
    pool = Pool(**quotas(True, a=3, b=3, c=0), PREEMPTION_REQUIREMENTS=requirements)
    pool.slots(5, holder="a.u").slots(1, holder="c.u").jobs("a.u", 1)
    assert [len(pool.advance().matches) for _ in range(3)] == [0, 0, 0]
    pool.jobs("b.u", 3)
    assert [len(pool.advance().matches) for _ in range(3)] == [3, 0, 0]
    assert pool.running()["b.u"] == 3
    assert pool.running()["a.u"] >= 3 or pool.running()["c.u"] == 1


def test_a_group_at_its_quota_is_skipped_unless_preemption_can_happen():
    def skipped(rules="strict", rank=0, **knobs):
        pool = Pool(rules, **quotas(a=0.5, b=0.5), **knobs)
        outcome = pool.slots(1, holder="a.u", Rank=rank).slots(1).jobs("a.u", 5).cycle()
        assert outcome.groups_quota_limit == ["a"]
        return outcome.groups["a"].skipped, outcome.submitters_share_limit

    assert skipped() == skipped(rank="Cpus - 1") == ("at_quota", [])
    assert skipped("htcondor") == skipped(rank="TARGET.Urgent") == (None, ["a.u"])
    assert skipped(PREEMPTION_REQUIREMENTS="RemoteUserPrio > 9") == (None, ["a.u"])


def test_rank_preemption_passes_a_quota_but_not_a_ceiling():
    def evictions(**account):
        pool = Pool(**quotas(a=1, b=2)).slots(1, holder="a.u").slots(2, holder="b.u", Rank="Vip")
        return len(pool.jobs("a.u", 1, Vip=1).account("a.u", **account).cycle().matches)

    assert (evictions(), evictions(ceiling=1)) == (1, 0)


def test_a_ceiling_is_not_overshot_by_one_heavy_job():
    outcome = Pool().machine(8).jobs("a", 2, RequestCpus=3).account("a", ceiling=4).cycle()
    assert list(map(numbers, reasons(outcome, "a"))) == [("ceiling", "a", 3, 3, 4)]


def test_a_full_pool_is_not_blamed_on_the_ceiling():
    outcome = Pool().slots(2, holder="a").jobs("a", 9).account("a", ceiling=4).cycle()
    assert [reason.kind for reason in reasons(outcome, "a")] == ["pool_full"]


def test_a_slot_that_refuses_a_job_is_told_apart_from_one_that_the_job_refuses():
    outcome = Pool().slots(2, Requirements='TARGET.Project == "x"').jobs("a", 1).cycle()
    assert [reason.kind for reason in reasons(outcome, "a")] == ["slot_requirements"]


@pytest.mark.parametrize(("rules", "priority"), [("strict", 5), ("htcondor", 500)])
def test_only_strict_lets_a_factor_follow_the_configuration(rules, priority):
    pool = Pool(rules).slots(1).jobs("a", 2).jobs("b", 2).account("b", factor=3000)
    pool.advance()
    pool.policy = replace(pool.policy, default_factor=10)
    submitters = pool.cycle().submitters
    assert (submitters["a"].effective_priority, submitters["b"].effective_priority) == (
        priority,
        1500,
    )


def test_each_job_gets_devices_of_the_model_that_it_requires():
    devices = {
        f"GPUs_{name}": f'[Id = "{name}"; Capability = {capability}]'
        for name, capability in (("old", 6.0), ("new1", 8.0), ("new2", 9.0))
    }
    pool = Pool().machine(8, GPUs=3, AvailableGPUs=f"{{{', '.join(devices)}}}", **devices)
    pool.jobs(
        "a",
        3,
        RequestGPUs=1,
        RequireGPUs="Capability >= 8",
        Requirements="countMatches(MY.RequireGPUs, TARGET.AvailableGPUs) >= RequestGPUs",
    )
    outcome = pool.jobs("a", 2, RequestGPUs=1).cycle()
    assert {str(m.job): m.grants[0].portion.devices["GPUs"] for m in outcome.matches} == {
        "1.0": ("new1",),
        "1.1": ("new2",),
        "2.0": ("old",),
    }
    assert [reason.kind for reason in reasons(outcome, "a")] == ["pool_full"]


@pytest.mark.parametrize(("rules", "admitted"), [("strict", 3), ("htcondor", 2)])
def test_only_strict_lets_tenths_fill_a_concurrency_limit(rules, admitted):
    outcome = Pool(rules, DB_LIMIT=0.3).slots(5).jobs("u", 5, ConcurrencyLimits='"db:0.1"').cycle()
    assert won(outcome) == {"u": admitted}
    assert ("as HTCondor rounds" in reasons(outcome, "u")[0].message) == (rules == "htcondor")
