"""Whole cycles against a scripted collector and schedds."""

import socket
from contextlib import closing

import pytest

from negotiator.expr import ClassAd, ExprTree
from negotiator.htcondor.wire.codes import Code
from negotiator.htcondor.wire.errors import WireError
from negotiator.matchmaker.cycle import run_cycle
from negotiator.pools.htcondor.in_flight import CARVE_SECONDS, CLAIM_SECONDS
from tests.support.htcondor_ours import Negotiator
from tests.support.htcondor_peers import Collector, eventually

QUOTA_OF_TWO = {
    "NEGOTIATOR_RULES": "strict",
    "GROUP_NAMES": "a, b",
    "GROUP_QUOTA_a": 2,
    "GROUP_QUOTA_b": 2,
}


def test_a_schedd_is_told_what_slots_and_policy_read(realm, collector, schedd):
    collector.add_slot("slot1@n", Rank=ExprTree("TARGET.Department"))
    schedd.submit("ann@example", 1)
    Negotiator(
        realm, NEGOTIATOR_JOB_CONSTRAINT="Colour > 1", NEGOTIATOR_POST_JOB_RANK="TARGET.Size"
    ).cycle()
    opening = schedd.openings[0]
    assert {"department", "colour", "size", "requestcpus"} <= set(
        opening["AutoClusterAttrs"].split(",")
    )
    assert str(opening.lookup("NegotiatorJobConstraint")) == "Colour > 1"


@pytest.mark.parametrize("requests", [1, 2, 3, 4])
def test_every_request_is_fetched_however_the_lists_divide(realm, collector, schedd, requests):
    for number in range(8):
        collector.add_slot(f"slot{number}@n")
    for submitter in ["ann@example", "bob@example"] * requests:
        schedd.submit(submitter, 1)
    negotiator = Negotiator(realm, NEGOTIATOR_RESOURCE_REQUEST_LIST_SIZE=2)
    assert len(negotiator.cycle().matches) == 2 * requests
    assert negotiator.record.submitters_failed == []


def test_no_turn_is_left_open_while_the_cycle_decides(realm, collector, schedd):
    collector.add_slot("slot1@n")
    schedd.submit("ann@example", 1)
    schedd.submit("bob@example", 1)
    negotiator = Negotiator(realm)
    snapshot = negotiator.pool.snapshot(negotiator.policy, 0)
    eventually(lambda: schedd.turns == 2)
    negotiator.pool.carry_out(run_cycle(negotiator.policy, snapshot, negotiator.ledger, 0))


def test_a_rejection_gives_the_numbers(realm, collector, schedd):
    for number in range(4):
        collector.add_slot(f"slot{number}@n")
    schedd.submit("a.ann@example", 3)
    Negotiator(realm, **QUOTA_OF_TWO).cycle()
    [rejection] = eventually(lambda: schedd.mail["a.ann@example"].rejections)
    reason, autocluster, job, _ = rejection.split("|")
    assert "quota" in reason and "2" in reason
    assert (autocluster, job) == ("1", "1.0")


def test_a_rejection_for_lack_of_slots_counts_those_that_are_taken(realm, collector, schedd):
    collector.add_slot("slot1@n", State="Claimed", RemoteUser="bob@example")
    collector.add_slot("slot2@n", cpus=2)
    collector.add_slot("slot3@n")
    collector.add_slot("slot4@n", cpus=0, PartitionableSlot=True)
    schedd.submit("ann@example", 2, cpus=2)
    Negotiator(realm).cycle()
    [rejection] = eventually(lambda: schedd.mail["ann@example"].rejections)
    assert rejection.startswith("no slot is left that suits it: 3 of 4 slots are taken |")


def test_a_preempting_match_does_not_carry_the_limits_of_the_job_it_displaces(
    realm, collector, schedd
):
    busy = {"State": "Claimed", "RemoteUser": "bob@example", "Rank": 1, "CurrentRank": 0}
    collector.add_slot("slot1@n", MatchedConcurrencyLimits="db", RemoteGroup="b", **busy)
    schedd.submit("ann@example", 1)
    Negotiator(realm).cycle()
    [(_, ad)] = eventually(lambda: schedd.mail["ann@example"].matches)
    assert (ad.get("MatchedConcurrencyLimits"), ad["RemoteGroup"]) == (None, "<none>")


def test_only_what_a_claim_id_can_deliver_is_planned(realm, collector, schedd):
    collector.add_slot("slot1@n", claim_ids=0)
    collector.add_slot("slot1@asleep", Offline=True)
    consumption = {f"Consumption{name}": 1 for name in ("Cpus", "Memory", "Disk")}
    collector.add_slot(
        "slot1@p",
        8,
        claim_ids=2,
        PartitionableSlot=True,
        MachineResources="Cpus Memory Disk",
        **consumption,
    )
    schedd.submit("ann@example", 8)
    outcome = Negotiator(realm).cycle()
    assert [match.grants[0].slot.name for match in outcome.matches] == ["slot1@p"] * 2
    matches = schedd.mail["ann@example"].matches
    eventually(lambda: len(matches) == 2)
    assert [claim_id for claim_id, _ in matches] == collector.claim_ids["slot1@p"]


@pytest.mark.parametrize("bound", [QUOTA_OF_TWO, {"LIC_LIMIT": 2}])
def test_what_is_on_its_way_is_not_handed_out_again(realm, collector, schedd, bound):
    for number in range(6):
        collector.add_slot(f"slot{number}@n")
    schedd.submit("a.ann@example", 6, ConcurrencyLimits="lic")
    negotiator = Negotiator(realm, **bound)
    first, _ = negotiator.cycle().matches
    assert not negotiator.cycle().matches
    claimed = {"State": "Claimed", "RemoteUser": "a.ann@example", "ConcurrencyLimits": "lic"}
    collector.add_slot(first.grants[0].slot.name, **claimed)
    assert not negotiator.cycle().matches
    assert len(negotiator.pool.claims()) == 2
    assert len(negotiator.cycle(later=CLAIM_SECONDS + 1).matches) == 1


def carve(collector, jobs):
    collector.add_slot("slot1@n", 8 - jobs, PartitionableSlot=True)
    for number in range(1, jobs + 1):
        collector.add_slot(
            f"slot1_{number}@n", DynamicSlot=True, State="Claimed", RemoteUser="a.ann@example"
        )


def test_a_grant_counts_in_full_while_its_dynamic_slots_appear(realm, collector, schedd):
    carve(collector, 0)
    collector.add_slot("slot1@other", 64, PartitionableSlot=True)
    schedd.submit("a.ann@example", 6)
    negotiator = Negotiator(realm, **QUOTA_OF_TWO)
    assert {match.grants[0].slot.name for match in negotiator.cycle().matches} == {"slot1@n"}
    for jobs in (1, 2):
        carve(collector, jobs)
        assert not negotiator.cycle().matches
        assert len(negotiator.pool.claims()) == 2
    assert negotiator.pool.excess_cpus == 0


def test_a_slot_is_offered_again_while_part_of_a_grant_is_awaited(realm, collector, schedd):
    carve(collector, 0)
    schedd.submit("a.ann@example", 2)
    negotiator = Negotiator(realm, **QUOTA_OF_TWO | {"GROUP_QUOTA_a": 3})
    assert len(negotiator.cycle().matches) == 2
    for jobs, matches in ((1, 1), (2, 0), (3, 0)):
        carve(collector, jobs)
        assert len(negotiator.cycle().matches) == matches
    negotiator.cycle(later=CARVE_SECONDS + 1)
    assert (len(negotiator.pool.claims()), negotiator.pool.excess_cpus) == (3, 0)


def test_it_is_cores_that_arrive_and_not_jobs(realm, collector, schedd):
    carve(collector, 0)
    collector.add_slot("slot1@other", 64, PartitionableSlot=True)
    schedd.submit("a.ann@example", 1, cpus=2)
    schedd.submit("a.ann@example", 5)
    negotiator = Negotiator(realm, **QUOTA_OF_TWO)
    assert [match.cost for match in negotiator.cycle().matches] == [2]
    carve(collector, 1)
    del schedd.jobs["a.ann@example"][0]  # Or room would be held for it.
    assert not negotiator.cycle().matches
    assert len(negotiator.cycle(later=CARVE_SECONDS + 1).matches) == 1


def test_an_old_claim_that_is_ending_is_not_taken_for_the_new_one(realm, collector, schedd):
    carve(collector, 1)
    collector.add_slot("slot1@other", 64, PartitionableSlot=True)
    schedd.submit("a.ann@example", 5)
    negotiator = Negotiator(realm, **QUOTA_OF_TWO)
    assert [match.grants[0].slot.name for match in negotiator.cycle().matches] == ["slot1@n"]
    collector.slots["slot1_1@n"].update(State="Preempting", EnteredCurrentState=5)
    assert not negotiator.cycle().matches


def test_a_schedd_that_claims_late_still_has_its_time_to_carve(realm, collector, schedd):
    carve(collector, 0)
    schedd.submit("a.ann@example", 5)
    negotiator = Negotiator(realm, **QUOTA_OF_TWO)
    negotiator.cycle()
    assert not negotiator.cycle(later=CARVE_SECONDS + 1).matches
    carve(collector, 1)
    assert not negotiator.cycle(later=CARVE_SECONDS + 2).matches


@pytest.mark.parametrize("appearing", [[5, 5], [1, 5], [2, 5], [3, 4, 5, 5]])
def test_what_a_schedd_takes_beyond_its_grant_is_counted_and_logged(
    realm, collector, schedd, caplog, appearing
):
    carve(collector, 0)
    schedd.submit("a.ann@example", 6)
    negotiator = Negotiator(realm, **QUOTA_OF_TWO)
    negotiator.cycle()
    for jobs in appearing:
        carve(collector, jobs)
        negotiator.cycle()
    assert negotiator.pool.excess_cpus == 3
    assert (
        "a.ann@example took 5 cores of slot1@n on a grant of 2; CLAIM_PARTITIONABLE_LEFTOVERS"
        in caplog.text
    )


def test_a_later_grant_on_the_same_slot_is_no_excess(realm, collector, schedd):
    carve(collector, 0)
    schedd.submit("a.ann@example", 1)
    negotiator = Negotiator(realm, **QUOTA_OF_TWO)
    for jobs in (1, 2):
        assert len(negotiator.cycle().matches) == 1
        carve(collector, jobs)
    negotiator.cycle()
    assert negotiator.pool.excess_cpus == 0


def test_a_group_that_waits_for_a_job_to_retire_is_not_served_twice(realm, collector, schedd):
    collector.add_slot(
        "slot1@n", 2, State="Preempting", RemoteUser="bob@example", PreemptingUser="a.ann@example"
    )
    collector.add_slot("slot2@n", 2)
    schedd.submit("a.ann@example", 1)
    assert not Negotiator(realm, **QUOTA_OF_TWO).cycle().matches


FAULTS = {
    "dying": lambda channel: channel.socket.shutdown(socket.SHUT_RDWR),
    "babbling": lambda channel: channel.send(999),
    "unencrypted": lambda channel: channel.socket.sendall(b"\1\0\0\0\x20" + bytes(32)),
    "nameless": lambda channel: channel.send(Code.REQUEST, ClassAd({"ProcId": "x"})),
    "boastful": lambda channel: channel.send(
        Code.REQUEST, ClassAd({"ClusterId": 1, "ProcId": 0, "_condor_RESOURCE_COUNT": 10**15})
    ),
}


@pytest.mark.parametrize("fault", [*FAULTS, "dead"])
def test_a_bad_schedd_costs_only_its_own_submitters(realm, collector, new_schedd, fault, caplog):
    for number in range(4):
        collector.add_slot(f"slot{number}@n")
    bad, good = new_schedd("bad"), new_schedd("good")
    bad.submit("bob@example", 4)
    bad.submit("cyd@example", 4)
    good.submit("ann@example", 4)
    bad.fault = FAULTS.get(fault)
    if fault == "dead":
        bad.close()
    negotiator = Negotiator(realm, NEGOTIATOR_PREFETCH_REQUESTS_TIMEOUT=1)
    negotiator.cycle()
    eventually(lambda: len(good.mail["ann@example"].matches) == 4)
    assert negotiator.record.submitters_failed == ["bob@example", "cyd@example"]
    assert "cannot negotiate for bob@example with schedd bad: " in caplog.text
    assert bad.capability.rpartition("]")[2] not in caplog.text


def test_a_submitter_that_its_schedd_has_forgotten_fails_alone(realm, collector, schedd):
    collector.add_slot("slot1@n")
    schedd.submit("ann@example", 1)
    schedd.submit("bob@example", 1)
    del schedd.mail["ann@example"]
    negotiator = Negotiator(realm)
    negotiator.cycle()
    assert eventually(lambda: schedd.mail["bob@example"].matches)
    assert negotiator.record.submitters_failed == ["ann@example"]


def test_queries_fail_over_and_updates_go_to_every_collector(realm, collector, cleanup, caplog):
    dead, spare = (
        cleanup.enter_context(closing(Collector(realm.configuration()))) for _ in range(2)
    )
    dead.close()
    collector.add_slot("slot1@n")
    hosts = ", ".join(each.address.endpoint for each in (dead, collector, spare))
    negotiator = Negotiator(realm, COLLECTOR_HOST=hosts)
    assert [negotiator.cycle().pool_size for _ in range(2)] == [1, 1]
    assert caplog.text.count(f"collector {dead.address.endpoint}: Connection refused") == 1
    ad = ClassAd({"MyType": "Negotiator", "Name": "cm"})
    negotiator.pool.collectors.publish([(Code.UPDATE_NEGOTIATOR, ad)])
    assert eventually(lambda: collector.negotiators and spare.negotiators) == {"cm": ad}


def test_a_pool_that_allows_none_of_our_methods_is_told_so(realm, cleanup):
    only_ssl = realm.configuration(SEC_DEFAULT_AUTHENTICATION_METHODS="SSL")
    collector = cleanup.enter_context(closing(Collector(only_ssl)))
    with pytest.raises(WireError, match="allows none of our methods; we offered TOKEN with AES"):
        Negotiator(realm, COLLECTOR_HOST=collector.address.endpoint).cycle()


WITHOUT_MATCH_SESSIONS = {"SEC_ENABLE_MATCH_PASSWORD_AUTHENTICATION": False}


@pytest.mark.parametrize(
    ("knobs", "served"),
    [
        ({"ALLOW_CLIENT": "127.0.0.1"}, True),
        ({"ALLOW_CLIENT": "condor@password"}, False),
        ({"ALLOW_CLIENT": "condor@password", **WITHOUT_MATCH_SESSIONS}, True),
        ({"DENY_CLIENT": "submit-side@matchsession"}, False),
        ({"DENY_CLIENT": "submit-side@matchsession/10.0.0.0/8"}, True),
        ({"DENY_CLIENT_NEGOTIATOR": "*@matchsession/127.*"}, False),
    ],
)
def test_a_schedd_that_the_client_lists_forbid_is_sent_nothing(
    realm, collector, schedd, caplog, knobs, served
):
    collector.add_slot("slot1@n")
    schedd.submit("ann@example", 1)
    negotiator = Negotiator(realm, **knobs)
    assert len(negotiator.cycle().matches) == served
    assert bool(schedd.openings) == served
    assert negotiator.record.submitters_failed == ([] if served else ["ann@example"])
    assert ("forbid talking to submit-side@matchsession/127.0.0.1" in caplog.text) != served


@pytest.mark.parametrize(
    ("method", "name"), [("IDTOKENS", "condor@password"), ("FS", "unauthenticated@unmapped")]
)
def test_a_collector_is_named_by_what_the_method_proves(realm, cleanup, method, name):
    realm.knobs |= {"SEC_DEFAULT_AUTHENTICATION_METHODS": method, "ALLOW_NEGOTIATOR": "*"}
    host = cleanup.enter_context(closing(Collector(realm.configuration()))).address.endpoint
    Negotiator(realm, COLLECTOR_HOST=host, ALLOW_CLIENT=name).cycle()
    with pytest.raises(WireError, match=f"forbid talking to {name}/127.0.0.1"):
        Negotiator(realm, COLLECTOR_HOST=host, DENY_CLIENT=name).cycle()


def test_we_never_settle_for_less_than_the_configuration_requires(realm, cleanup):
    lax = realm.configuration(SEC_DEFAULT_AUTHENTICATION="NEVER", ALLOW_NEGOTIATOR="*")
    host = cleanup.enter_context(closing(Collector(lax))).address.endpoint
    with pytest.raises(WireError, match="hung up on our security offer"):
        Negotiator(realm, COLLECTOR_HOST=host).cycle()
    assert (
        not Negotiator(realm, COLLECTOR_HOST=host, SEC_CLIENT_AUTHENTICATION="OPTIONAL")
        .cycle()
        .matches
    )
