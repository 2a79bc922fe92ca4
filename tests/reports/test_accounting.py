"""Accounting ads and ledgers. The recorded ads are HTCondor 23.9.6's, of one pool at one moment."""

import gzip
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from negotiator.accountant.ads import ledger_from_ads, split_accounts
from negotiator.accountant.ledger import Account, Lease, Ledger
from negotiator.analysis.accounts import measure_accounts
from negotiator.errors import NegotiatorError
from negotiator.expr import ClassAd
from negotiator.expr.forms import format_long, parse_ads
from negotiator.model.snapshot import Snapshot
from negotiator.policy.policy import GroupPolicy, Policy
from negotiator.policy.rules import HTCONDOR
from negotiator.reports.account_table import account_lines
from negotiator.reports.accounting import accounting_ads

POLICY = Policy(groups=(GroupPolicy("chemistry", priority_factor=500),))
NOTHING = Snapshot([], [], [])
ABOUT_THE_DAEMON = {"AuthenticatedIdentity", "AuthenticationMethod", "LastHeardFrom"}
ABOUT_THE_DAEMON |= {"DaemonLastReconfigTime", "DaemonStartTime", "UpdateSequenceNumber"}


def recorded(name):
    text = gzip.decompress((Path(__file__).with_name("data") / f"{name}.ads.gz").read_bytes())
    return list(parse_ads(text.decode()))


@pytest.mark.parametrize("form", ["numbered", "modular", "collector"])
def test_every_form_gives_the_same_accounts(form):
    ledger = ledger_from_ads(recorded(form), POLICY, form)
    assert ledger.submitters["physics.astro.u4@example"] == Account(
        real_priority=pytest.approx(0.563955),
        first_factor=1000,
        ceiling=1,
        accumulated_usage=69,
        weighted_accumulated_usage=93,
        begin_usage_time=1798196484,
        last_usage_time=1798196550,
    )
    assert ledger.groups["physics"].real_priority == pytest.approx(1.067035)
    assert ledger.groups["chemistry"].real_priority == pytest.approx(0.822322)
    assert (len(ledger.groups), ledger.updated) == (8, None)


def test_only_a_factor_that_the_policy_would_not_give_is_an_administrators():
    accounts = ledger_from_ads(recorded("numbered"), POLICY, "").submitters
    chosen = {name: account.factor for name, account in accounts.items() if account.factor}
    assert chosen == {"physics.hep.analysis.u3@example": 2000}


@pytest.mark.parametrize(
    ("ad", "cause"),
    [
        ({"Priority": 5}, "an ad has no Name"),
        ({"Name": "ann@x", "Priority": "high"}, 'Priority of ann@x must be a number, not "high"'),
        ({"Name": "slot1@x", "MyType": "Machine"}, "slot1@x is a Machine ad"),
    ],
)
def test_damaged_ads_are_refused(ad, cause):
    with pytest.raises(NegotiatorError, match=f"^saved.ads: .*{cause}"):
        ledger_from_ads([ClassAd(ad)], POLICY, "saved.ads")


def test_our_ads_have_htcondors_attributes():
    accounts = measure_accounts(POLICY, NOTHING, Ledger(submitters={"ann@x": Account()}), 0)
    ours = accounting_ads(accounts)
    for is_group, ad in ((True, ours[0]), (False, ours[-1])):
        theirs = next(ad for ad in recorded("collector") if ad["IsAccountingGroup"] == is_group)
        assert set(theirs) - set(ad) == ABOUT_THE_DAEMON | {"NegotiatorName"}


@given(
    st.builds(
        Account,
        real_priority=st.sampled_from([0.5, 3.25, 1024.0]),
        factor=st.sampled_from([None, 1000.0, 8.0]),
        first_factor=st.sampled_from([1000.0, 16.0]),
        ceiling=st.sampled_from([None, 0, 2.5]),
        floor=st.sampled_from([0, 4]),
        accumulated_usage=st.floats(0, 1e12),
        weighted_accumulated_usage=st.floats(0, 1e12),
        begin_usage_time=st.sampled_from([None, 17]),
        last_usage_time=st.sampled_from([None, 99]),
        resource_usage=st.dictionaries(st.sampled_from(["gpus", "fpga2"]), st.floats(0, 1e9)),
        resource_ceilings=st.dictionaries(st.sampled_from(["gpus", "memory"]), st.integers(0, 9)),
        leases=st.sampled_from([{}, {"ceiling": Lease(50, None), "floor": Lease(60, 2)}]),
    )
)
def test_an_account_survives_being_saved(account):
    policy = replace(POLICY, rules=HTCONDOR)
    accounts = measure_accounts(policy, NOTHING, Ledger(submitters={"ann@x": account}), 0)
    text = format_long(accounting_ads(accounts))
    restored = ledger_from_ads(parse_ads(text), policy, "").submitters["ann@x"]
    assert restored == account._replace(first_factor=account.factor or account.first_factor)


def test_the_table_of_htcondors_own_ads_is_the_tree():
    lines = account_lines(split_accounts(recorded("numbered")), ["quotas"], now=0)
    assert [line.split() for line in lines[5:9]] == [
        ["chemistry", "4", "4", "4", "no", "4", "6"],
        ["physics", "62.5%", "7.5", "7.5", "no", "7", "19"],
        ["physics.astro", "20%", "1.5", "1.5", "no", "1", "3"],
        ["physics.hep", "80%", "6", "6", "no", "6", "16"],
    ]
