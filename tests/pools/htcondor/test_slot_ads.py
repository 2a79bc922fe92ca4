"""How much of a slot's ad is fetched, read, sent on and kept."""

import gc

import pytest

from negotiator.accountant.ledger import Ledger
from negotiator.expr import ExprTree
from negotiator.htcondor.wire import scan as wire_scan
from negotiator.matchmaker.cycle import run_cycle
from negotiator.pools.htcondor import mirror
from negotiator.reports.cycle_json import cycle_json
from tests.support.htcondor_ours import ANN, Negotiator
from tests.support.htcondor_peers import eventually


def test_a_match_carries_a_claim_id_the_whole_slot_ad_and_the_match_expressions(
    realm, collector, schedd
):
    collector.add_slot("slot1@n", Scratch="/scratch", ChildClaimIds="secret")
    schedd.submit("a.ann@example", 1, ConcurrencyLimits="MatLab")
    Negotiator(
        realm, GROUP_NAMES="a", GROUP_QUOTA_a=1, NEGOTIATOR_MATCH_EXPRS="Site", Site='"here"'
    ).cycle()
    [(claim_id, ad)] = eventually(lambda: schedd.mail["a.ann@example"].matches)
    assert [claim_id] == collector.claim_ids["slot1@n"]
    expected = {
        "Scratch": "/scratch",
        "NegotiatorMatchExprSite": "here",
        "_condor_RESOURCE_CLUSTER": 1,
        "_condor_RESOURCE_PROC": 0,
        "RemoteGroup": "a",
        "RemoteNegotiatingGroup": "a",
        "RemoteAutoregroup": False,
        "MatchedConcurrencyLimits": "matlab",
    }
    assert {name: ad.get(name) for name in expected} == expected
    assert "ChildClaimIds" not in ad


@pytest.mark.parametrize(
    ("attributes", "knobs"),
    [
        ({}, {}),
        ({"RemoteGroup": "earlier"}, {}),
        ({"NegotiatorRequirements": True}, {}),
        ({"PartitionableSlot": True}, {"NEGOTIATOR_RULES": "strict"}),
        (
            {"PartitionableSlot": True, "MachineResources": "Cpus", "ConsumptionCpus": 1},
            {"NEGOTIATOR_CONSIDER_PREEMPTION": "false"},
        ),
    ],
    ids=["as-it-came", "amended", "stand-in", "bounded", "carved"],
)
def test_a_match_carries_the_lines_that_the_cycle_did_not_read(
    realm, collector, schedd, attributes, knobs
):
    carved = "ConsumptionCpus" in attributes
    collector.add_slot("slot1@n", 2, 1 + carved, Scratch="/scratch", **attributes)
    schedd.submit("ann@example", 2)
    outcome = Negotiator(realm, **knobs).cycle()
    matches = schedd.mail["ann@example"].matches
    eventually(lambda: len(matches) == 1 + carved)
    assert "Scratch" not in outcome.matches[0].grants[0].slot.ad
    found = [(ad["Scratch"], ad["RemoteGroup"], ad["Cpus"]) for _, ad in matches]
    assert found == [("/scratch", "<none>", 2), ("/scratch", "<none>", 1)][: len(matches)]


@pytest.mark.parametrize(
    ("slot", "job"),
    [
        ({}, {"Requirements": ExprTree("Colour == Liked"), "Liked": 2}),
        ({}, {"Rank": ExprTree('eval(strcat("TARGET.Col", "our == 2"))')}),
        ({"NegotiatorRequirements": ExprTree("TARGET.Fits")}, {"Fits": ExprTree("Colour == 2")}),
    ],
)
def test_what_only_a_job_reads_in_a_slot_is_there(realm, collector, schedd, slot, job):
    for number in range(4):
        collector.add_slot(f"slot{number}@n", Colour=number, **slot)
    schedd.submit("ann@example", 1, **job)
    [match] = Negotiator(realm).cycle().matches
    assert match.grants[0].slot.name == "slot2@n"


def test_claimed_slots_that_come_in_part_give_the_same_cycle(realm, collector, schedd, monkeypatch):
    shared = {"MachineResources": "Cpus Memory Scratch", "Scratch": 1, "Heft": 3, "Seen": True}
    shared |= {"SlotWeight": ExprTree("Heft * Cpus"), "Arch": "arm", "Activity": "Busy"}
    claimed = shared | {"State": "Claimed", "RemoteUser": "ben@example", "ConcurrencyLimits": "db"}
    collector.add_slot("slot1@a", 0, PartitionableSlot=True, **shared)
    collector.add_slot("slot1_1@a", 2, DynamicSlot=True, **claimed)
    collector.add_slot("slot1_2@a", DynamicSlot=True, **claimed | {"Activity": "Suspended"})
    collector.add_slot("slot1@b", **claimed | {"Arch": "x86"})
    for arch in ("arm", "x86", "sparc"):
        schedd.submit(f"{arch}@example", 1, Requirements=ExprTree(f'Arch == "{arch}"'))
    schedd.submit("cat@example", 1, ConcurrencyLimits="db")

    def cycle():
        negotiator = Negotiator(
            realm,
            NEGOTIATOR_CONSIDER_PREEMPTION="false",
            NEGOTIATOR_DISCOUNT_SUSPENDED_RESOURCES="true",
            NEGOTIATOR_SLOT_CONSTRAINT="Seen",
            DB_LIMIT=2,
        )
        snapshot = negotiator.pool.snapshot(negotiator.policy, 100)
        outcome = run_cycle(negotiator.policy, snapshot, Ledger(updated=0), 100)
        whole = {slot.name for slot in snapshot.slots if "Requirements" in slot.ad}
        return whole, cycle_json(outcome, snapshot, refusals=True), outcome.ledger

    whole, *in_part = cycle()
    assert whole == {"slot1@a", "slot1@b"}
    monkeypatch.setattr(mirror, "collector_projection", lambda policy: None)
    whole, *in_full = cycle()
    assert len(whole) == 4
    assert in_part == in_full


def test_no_reply_of_the_collector_outlives_its_ads(realm, collector, schedd, monkeypatch):
    collector.add_slot("slot1@n")
    schedd.submit("ann@example", 1)
    freed, scan = [], wire_scan.scan_reply

    class Watched(bytes):
        def __del__(self):
            freed.append(b"Requirements" in self)

    monkeypatch.setattr(wire_scan, "scan_reply", lambda data, **how: scan(Watched(data), **how))
    negotiator = Negotiator(realm)
    first = negotiator.cycle()
    collector.add_slot("slot1@n", Scratch="/scratch")
    second = negotiator.cycle()
    gc.collect()
    assert first.matches[0].grants[0].slot is second.matches[0].grants[0].slot
    assert first.matches[0].request is second.matches[0].request
    assert sorted(freed) == [False, False, True, True]  # the private ads, and the slots'


def test_new_weights_wait_for_slots_that_have_what_they_read(daemon, collector):
    def used():
        return daemon.accounts()[ANN]["WeightedResourcesUsed"]

    claimed = {"State": "Claimed", "RemoteUser": ANN, "DynamicSlot": True, "OpSys": "LINUX"}
    collector.add_slot("slot1_1@n", 3, Heft=5, **claimed)
    daemon.reconfig(NEGOTIATOR_CONSIDER_PREEMPTION="false", NEGOTIATOR_CYCLE_DELAY="1000")
    daemon.loop.cycle()
    daemon.reconfig(NEGOTIATOR_SLOT_CONSTRAINT='OpSys == "LINUX"')
    assert used() == 3
    daemon.reconfig(SLOT_WEIGHT="Heft", FORCE_NEGOTIATOR_SLOT_WEIGHT="true")
    assert used() == 3
    daemon.loop.cycle()
    assert used() == 5
