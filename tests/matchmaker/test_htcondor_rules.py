"""Cycles that were observed on HTCondor 23.9.6, oddities included."""

import pytest

from tests.support.builder import Pool, quotas, won

NESTED = {"NEGOTIATOR_ALLOW_QUOTA_OVERSUBSCRIPTION": False}
NO_PREEMPTION = {"NEGOTIATOR_CONSIDER_PREEMPTION": False}


def busy_users(slots, users, **knobs):
    pool = Pool("htcondor", **knobs).slots(slots)
    for user in users:
        pool.jobs(user, 12)
    return pool


def test_fractions_of_a_share_wait_for_the_next_cycle():
    pool = busy_users(10, "abc")
    pool.account("a", factor=1000).account("b", factor=2000).account("c", factor=4000)
    assert won(pool.advance()) == {"a": 5, "b": 2, "c": 1}
    assert won(pool.advance()) == {"a": 1, "b": 1}


def test_what_a_ceiling_frees_goes_to_the_others():
    pool = busy_users(10, "ab").account("a", ceiling=2).account("b", factor=2000)
    assert won(pool.cycle()) == {"a": 2, "b": 8}


def test_a_floor_is_served_first():
    pool = busy_users(10, "ab").account("b", factor=100_000, floor=4)
    assert won(pool.cycle()) == {"a": 6, "b": 4}


@pytest.mark.parametrize(("rules", "granted"), [("htcondor", 4), ("strict", 1)])
def test_only_htcondor_grants_a_floor_on_top_of_usage(rules, granted):
    pool = Pool(rules).slots(3, holder="b").slots(9).jobs("a", 12).jobs("b", 12)
    assert won(pool.account("b", factor=100_000, floor=4).cycle())["b"] == granted


@pytest.mark.parametrize(
    ("slots", "knobs", "expected"),
    [
        (10, quotas(True, a=0.3333, b=0.3333, c=0.3333), {"a.u": 3, "b.u": 3, "c.u": 3}),
        (
            10,
            quotas(True, a=0.3333, b=0.3333, c=0.3333) | {"NEGOTIATOR_USE_SLOT_WEIGHTS": False},
            {"a.u": 4, "b.u": 3, "c.u": 3},
        ),
        (10, quotas(a=8, b=8), {"a.u": 8, "b.u": 2}),
        (10, quotas(a=8, b=8) | NESTED, {"a.u": 5, "b.u": 5}),
        (10, quotas(a=8, b=8) | {"GROUP_QUOTA_ROUND_ROBIN_RATE": 1}, {"a.u": 5, "b.u": 5}),
        (12, quotas(True, p=6, p__x=3, p__y=3, q=6), {"q.u": 6, "p.x.u": 6, "p.y.u": 0}),
        (12, quotas(True, p=6, p__x=3, p__y=3, q=6) | NESTED, {"q.u": 6, "p.x.u": 3, "p.y.u": 3}),
        (12, quotas(a=12) | {"GROUP_QUOTA_ROUND_ROBIN_RATE": 1}, {"a.u": 9}),
    ],
    ids=[
        "fractions are lost",
        "remainders are dealt with weights off",
        "oversubscribed quotas go to whoever is first",
        "nested quotas are scaled down",
        "a round robin shares oversubscribed quotas",
        "an inner group hands down surplus that does not exist",
        "nested quotas have no such surplus",
        "a small rate starves a capped group",
    ],
)
def test_groups(slots, knobs, expected):
    matches = won(busy_users(slots, expected, **knobs).cycle())
    assert {user: matches[user] for user in expected} == expected


@pytest.mark.parametrize(
    ("rules", "knobs", "started"),
    [("htcondor", {}, 2), ("htcondor", NO_PREEMPTION, 1), ("strict", {}, 1)],
)
def test_several_submitters_can_spend_the_same_headroom(rules, knobs, started):
    pool = Pool(rules, **quotas(a=6), **knobs).slots(5, holder="a.old").slots(7)
    assert len(pool.jobs("a.u1", 12).jobs("a.u2", 12).cycle().matches) == started


def test_a_submitter_whose_last_job_uses_its_whole_limit_is_listed():
    outcome = Pool("htcondor").slots(4).jobs("a", 4).cycle()
    assert (won(outcome), outcome.submitters_share_limit) == ({"a": 4}, ["a"])


@pytest.mark.parametrize(("rules", "evicted"), [("htcondor", 4), ("strict", 0)])
def test_only_htcondor_lets_a_worse_priority_preempt(rules, evicted):
    pool = Pool(rules, PREEMPTION_REQUIREMENTS=True).slots(4, holder="a").jobs("b", 4)
    assert pool.account("b", factor=3000).cycle().preemptions["a"].count == evicted


def test_the_remainder_goes_to_the_group_that_has_waited_longest():
    knobs = quotas(True, a=0.5, b=0.5) | {"NEGOTIATOR_USE_SLOT_WEIGHTS": False}
    pool = busy_users(3, ["a.u", "b.u"], **knobs)
    first = pool.cycle()
    pool.ledger = first.ledger
    assert (won(first), won(pool.cycle())) == ({"a.u": 2, "b.u": 1}, {"a.u": 1, "b.u": 2})


def test_statistics_count_attempts_and_spins():
    pool = Pool("htcondor").slots(3).slots(1, holder="c", RetirementTimeRemaining=9)
    stats = pool.jobs("a", 1).jobs("b", 2, RequestCpus=8).jobs("b", 1).cycle().statistics
    assert (stats.total_slots, stats.trimmed_slots, stats.candidate_slots) == (4, 3, 3)
    assert (stats.active_submitters, stats.schedds, stats.idle_jobs) == (2, 1, 4)
    assert (stats.jobs_considered, stats.rejections, stats.pies, stats.pie_spins) == (3, 1, 1, 1)
