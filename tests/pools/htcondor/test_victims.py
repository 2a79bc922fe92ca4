"""Matches that displace dynamic slots from their partitionable slot."""

import time

import pytest

from negotiator.expr import ClassAd, ExprTree
from negotiator.matchmaker.outcome import Grant, Preemption
from negotiator.model.slots import Slot
from negotiator.pools.htcondor.in_flight import CARVE_SECONDS, CLAIM_SECONDS
from negotiator.pools.htcondor.offers import SlotKey, offers_for
from tests.support.htcondor_ours import ANN, Negotiator
from tests.support.htcondor_peers import eventually

BOB = "bob@example"
RANK = {"Rank": ExprTree("TARGET.Boss =?= true"), "CurrentRank": 0}
STRICT = {"NEGOTIATOR_RULES": "strict"}
EITHER_RULES = pytest.mark.parametrize(
    "knobs", [STRICT, {"ALLOW_PSLOT_PREEMPTION": True}], ids=["strict", "htcondor"]
)


def advertise(collector, host, sizes, free=0, holder=BOB):
    """Advertise a partitionable slot, and those of its dynamic slots that are new."""
    now = int(time.time())
    for number, size in sizes.items():
        held = {"State": "Claimed", "RemoteUser": holder, "EnteredCurrentState": now - 60}
        held |= {"CurrentRank": int(holder == ANN), "RetirementTimeRemaining": 0}
        collector.add_slot(f"slot1_{number}@{host}", size, DynamicSlot=True, **RANK | held)
    children = [ad for ad in collector.slots.values() if ad["Name"].endswith(host)]
    children = [ad for ad in children if "DynamicSlot" in ad]
    listed = "Name Cpus Memory Disk State EnteredCurrentState CurrentRank RetirementTimeRemaining"
    lists = {f"Child{name}": [ad[name] for ad in children] for name in listed.split()}
    lists |= {"NumDynamicSlots": len(children), "MyCurrentTime": now}
    collector.add_slot(f"slot1@{host}", free, PartitionableSlot=True, **RANK, **lists)


def full(collector, host, cores):
    advertise(collector, host, dict.fromkeys(range(1, cores + 1), 1))


def submit(schedd, count, cpus):
    schedd.submit(ANN, count, cpus, Boss=True, WantPslotPreemption=True)


def victims_of(outcome):
    return [victim.name for match in outcome.matches for victim in match.grants[0].victims]


@EITHER_RULES
def test_the_victims_claim_ids_follow_the_slots_own(realm, collector, schedd, knobs):
    full(collector, "n", 4)
    submit(schedd, 1, cpus=3)
    victims = victims_of(Negotiator(realm, **knobs).cycle())
    [(claim_id, ad)] = eventually(lambda: schedd.mail[ANN].matches)
    assert (len(victims), ad["Name"], ad["Cpus"]) == (3, "slot1@n", 3)
    assert claim_id == "".join(f"{collector.claim_ids[name][0]} " for name in ["slot1@n", *victims])


def test_one_offer_has_the_victims_of_all_its_matches_and_room_for_just_those(
    realm, collector, schedd
):
    full(collector, "n", 8)
    submit(schedd, 3, cpus=2)
    victims = victims_of(Negotiator(realm, **STRICT).cycle())
    [(claim_id, offer)] = eventually(lambda: schedd.mail[ANN].matches)
    assert (len(set(victims)), len(claim_id.split())) == (6, 7)

    def is_stopped(jobs, ended=0):
        """Evaluate the stop as a schedd does, while the victims are still listed."""
        now = offer["MyCurrentTime"] + 1
        children = [(1, "Preempting", now)] * 6 + [(1, "Claimed", now - 60)] * (2 - ended)
        children += [(2, "Claimed", now)] * jobs
        names = "ChildCpus", "ChildState", "ChildEnteredCurrentState"
        leftovers = ClassAd(dict(zip(names, map(list, zip(*children, strict=True)), strict=True)))
        leftovers.update(PartitionableSlot=True, Cpus=6 + ended - 2 * jobs)
        leftovers["Stop"] = offer.lookup("RestrictToAuthenticatedIdentity")
        return leftovers.eval("Stop")

    assert [is_stopped(1), is_stopped(2), is_stopped(3, ended=2)] == [False, False, True]


@EITHER_RULES
def test_no_victim_is_named_twice_while_its_ad_lags(realm, collector, schedd, knobs):
    full(collector, "n", 4)
    submit(schedd, 1, cpus=2)
    negotiator = Negotiator(realm, **knobs)
    first = victims_of(negotiator.cycle())
    assert victims_of(negotiator.cycle()) == []

    advertise(collector, "n", {5: 2}, holder=ANN)
    outcome = negotiator.cycle()
    assert len(first) == 2 and len({*first, *victims_of(outcome)}) == 4
    assert outcome.pool_size == 4
    assert [claim.submitter for claim in negotiator.pool.claims()].count(BOB) == 2


@EITHER_RULES
def test_victims_count_as_claims_until_the_match_takes_and_again_if_it_is_lost(
    realm, collector, schedd, knobs
):
    full(collector, "n", 2)
    submit(schedd, 1, cpus=2)
    negotiator = Negotiator(realm, **knobs)
    negotiator.cycle()
    negotiator.cycle()
    assert sorted(claim.submitter for claim in negotiator.pool.claims()) == [ANN, BOB, BOB]
    negotiator.cycle(later=CLAIM_SECONDS + 1)
    assert len(victims_of(negotiator.cycle(later=CLAIM_SECONDS + CARVE_SECONDS + 2))) == 2


def test_a_job_that_is_to_go_on_leftovers_evicts_nobody_else_meanwhile(realm, collector, schedd):
    full(collector, "n", 4)
    submit(schedd, 2, cpus=2)
    negotiator = Negotiator(realm, **STRICT)
    assert len(victims_of(negotiator.cycle())) == 4
    full(collector, "other", 4)
    schedd.jobs[ANN][0].update(ProcId=1, _condor_RESOURCE_COUNT=1)
    assert victims_of(negotiator.cycle()) == []
    schedd.jobs[ANN][0].update(_condor_RESOURCE_COUNT=2)
    assert len(victims_of(negotiator.cycle())) == 2


@pytest.mark.parametrize(
    ("changes", "has_id", "is_sent"),
    [
        ({}, True, True),
        ({"RetirementTimeRemaining": 5}, True, False),
        ({"State": "Preempting"}, True, False),
        ({}, False, False),
    ],
)
def test_a_victim_that_cannot_go_at_once_keeps_the_matches_on_its_slot_back(
    realm, collector, schedd, changes, has_id, is_sent
):
    collector.add_slot("slot1@n", 2, PartitionableSlot=True)
    schedd.submit(ANN, 2)
    first, second = Negotiator(realm, **STRICT).cycle().matches
    slot = first.grants[0].slot
    victim = Slot.of(ClassAd({"Name": "slot1_1@n", "State": "Claimed", **changes}))
    first = first._replace(grants=(Grant(slot, 1, preemption=Preemption.RANK, victims=(victim,)),))
    claim_ids = {SlotKey.of(slot): ["own"], SlotKey.of(victim): ["victim"] * has_id}
    offers = offers_for([first, second], claim_ids)
    assert [offer.with_victims_ids(claim_ids) for offer in offers] == ["own victim "] * is_sent


@EITHER_RULES
def test_early_preemption_takes_no_retirement_time_by_way_of_the_partitionable_slot(
    realm, collector, schedd, knobs
):
    full(collector, "n", 2)
    collector.slots["slot1_1@n"]["RetirementTimeRemaining"] = 30
    advertise(collector, "n", {})
    submit(schedd, 1, cpus=2)
    negotiator = Negotiator(realm, **knobs, NEGOTIATOR_CONSIDER_EARLY_PREEMPTION=True)
    negotiator.cycle()
    assert eventually(lambda: schedd.mail[ANN].rejections) and not schedd.mail[ANN].matches
