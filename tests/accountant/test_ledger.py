from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from negotiator.accountant import admin
from negotiator.accountant.concurrency import ConcurrencyLimits, parse_limits
from negotiator.accountant.decay import charge
from negotiator.accountant.ledger import Account, Ledger
from negotiator.accountant.priorities import factor
from negotiator.errors import NegotiatorError
from negotiator.groups.tree import GroupTree
from negotiator.model.claims import Claim
from negotiator.model.slots import Slot
from negotiator.policy.policy import GroupPolicy, Policy
from tests.support.builder import ad

POLICY = Policy(
    priority_halflife=20, groups=(GroupPolicy("p", priority_factor=50), GroupPolicy("p.x"))
)
TREE = GroupTree(POLICY)


def claim(submitter, cpus, start=None, end=None, **attributes):
    return Claim(submitter, (Slot.of(ad(Cpus=cpus, **attributes)),), start=start, end=end)


def charged(claims, moments, policy=POLICY):
    ledger = Ledger(updated=0)
    for now in moments:
        ledger = charge(ledger, claims, policy, TREE, now)
    return ledger


def test_priority_rises_as_it_does_in_htcondor():
    ledgers = [charged([claim("u", 4)], range(3, end + 1, 3)) for end in (3, 6, 9)]
    reals = [ledger.submitters["u"].real_priority for ledger in ledgers]
    assert reals == pytest.approx([0.846, 1.157, 1.438], abs=0.001)


def test_an_idle_account_halves_each_half_life_down_to_the_best_priority():
    ledger = Ledger(updated=0, submitters={"u": Account(real_priority=8)})
    reals = [charge(ledger, [], POLICY, TREE, t).submitters["u"].real_priority for t in (40, 999)]
    assert reals == [2, 0.5]


@given(
    st.lists(
        st.tuples(st.sampled_from([0.2, 1, 8]), st.integers(0, 99), st.integers(1, 60)), min_size=1
    ),
    st.sets(st.integers(1, 199)),
)
def test_the_ledger_does_not_depend_on_when_it_is_charged(jobs, moments):
    claims = [claim("p.x.u", cpus, start, start + length) for cpus, start, length in jobs]
    once, often = charged(claims, [200]), charged(claims, [*sorted(moments), 200])
    for ours, theirs in ((once.submitters, often.submitters), (once.groups, often.groups)):
        assert ours.keys() == theirs.keys()
        for name, account in ours.items():
            assert account[:-3] == pytest.approx(theirs[name][:-3])


def test_a_group_accumulates_its_own_usage_but_decays_towards_its_subtrees():
    groups = charged([claim("p.x.u", 4, GPUs=2), claim("p.v", 1)], [1000]).groups
    assert [groups[key].weighted_accumulated_usage for key in ("p", "p.x")] == [1000, 4000]
    assert [groups[key].real_priority for key in ("p", "p.x")] == pytest.approx([5, 4])
    assert groups["p.x"].resource_usage == {"cpus": 4000, "gpus": 2000}


def test_a_group_does_not_count_as_used_for_what_its_subgroups_hold():
    groups = charged([claim("p.x.u", 4, start=5)], [10]).groups
    times = [(groups[key].begin_usage_time, groups[key].last_usage_time) for key in ("p", "p.x")]
    assert times == [(None, None), (5, 10)]


def test_a_clock_set_back_charges_nothing():
    before = charged([claim("u", 4)], [50])
    assert charge(before, [claim("u", 4)], POLICY, TREE, 10) == replace(before, updated=10)


def test_suspended_slots_can_be_discounted():
    suspended = [claim("u", 4, Activity='"Suspended"')]
    assert "u" in charged(suspended, [9]).submitters
    assert "u" not in charged(suspended, [9], replace(POLICY, discount_suspended=True)).submitters


@pytest.mark.parametrize(
    ("name", "expected"),
    [("nice-user.p.u@far", 1e10), ("p.u@far", 50), ("p.x.u@far", 1e7), ("p.x.u@here", 1000)],
)
def test_the_first_factor_that_applies_is_taken(name, expected):
    assert factor(name, Ledger(), replace(POLICY, local_domain="here"), TREE) == expected


def test_concurrency_limits_go_by_name_then_set_then_default():
    policy = Policy(concurrency_limits={"db.a": 1.5}, concurrency_set_limits={"db": 2})
    limits = ConcurrencyLimits(policy, [replace(claim("u", 1), concurrency_limits="DB.a, db.b:2")])
    default = policy.default_concurrency_limit
    assert list(map(limits.allowed, ["db.a", "db.b", "other"])) == [1.5, 2, default]
    assert list(map(limits.unused, ["db.a", "db.b", "other"])) == [0.5, 0, default]
    assert parse_limits("a:0, b:-1, c:x, d:nan") == dict.fromkeys("abcd", 1)


def test_renaming_a_group_carries_its_submitters_and_adds_up():
    ledger = admin.set_factor(charged([claim("p.x.u", 2), claim("p.y.u", 1)], [100]), "p.x.u", 7)
    renamed = admin.rename(ledger, "p.x", "p.y")
    (account,) = renamed.submitters.values()
    assert (account.weighted_accumulated_usage, account.factor) == (300, 7)
    assert renamed.submitters.keys() == {"p.y.u"}
    assert renamed.groups.keys() == {"<none>", "p", "p.y"}


def test_resetting_usage_keeps_the_priority():
    ledger = charged([claim("u", 4)], [100])
    for reset in (admin.reset_usage(ledger, "u"), admin.reset_all(ledger)):
        assert reset.submitters["u"].weighted_accumulated_usage == 0
        assert reset.submitters["u"].real_priority == ledger.submitters["u"].real_priority


def test_bad_values_and_unknown_names_are_refused():
    ledger = Ledger(submitters={"alice": Account(ceiling=3)})
    assert admin.set_ceiling(ledger, "alice", -1).submitters["alice"].ceiling is None
    with pytest.raises(NegotiatorError, match="at least 1, not nan"):
        admin.set_factor(ledger, "alice", float("nan"))
    with pytest.raises(NegotiatorError, match="did you mean alice"):
        admin.delete(ledger, "alcie")
