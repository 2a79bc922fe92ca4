"""Ads that catch a partitionable slot while a schedd is filling it."""

from negotiator.config.load import load_config
from negotiator.pools.htcondor.in_flight import CARVE_SECONDS
from tests.support.htcondor_ours import ANN, Negotiator


def test_cores_that_are_on_their_way_are_not_granted_twice(realm, collector, schedd):
    collector.add_slot("slot1@n", 4, PartitionableSlot=True)
    schedd.submit(ANN, 9)
    negotiator = Negotiator(realm, NEGOTIATOR_RULES="strict")
    assert len(negotiator.cycle().matches) == 4

    collector.add_slot("slot1@n", 3, PartitionableSlot=True)
    collector.add_slot("slot1_1@n", DynamicSlot=True, State="Claimed", RemoteUser=ANN)
    assert not negotiator.cycle().matches
    assert len(negotiator.cycle(later=CARVE_SECONDS + 1).matches) == 3


def test_a_match_counts_for_its_project_until_the_slot_tells_of_it(realm, collector, schedd):
    policy = realm.folder / "pool.yaml"
    policy.write_text("limits: {one: {projects: [p1], jobs: 1}}")
    for name in ("slot1@a", "slot1@b"):
        collector.add_slot(name, 4, PartitionableSlot=True)
    schedd.submit(ANN, 2, ProjectName="p1")
    negotiator = Negotiator(realm, NEGOTIATOR_RULES="strict")
    negotiator.policy = load_config(policy, environ={}).policy
    [match] = negotiator.cycle().matches
    assert not negotiator.cycle().matches

    carved = match.grants[0].slot.name.replace("@", "_1@")
    collector.add_slot(carved, DynamicSlot=True, State="Claimed", RemoteUser=ANN)
    assert not negotiator.cycle().matches

    running = {"State": "Claimed", "JobId": "1.0", "ProjectName": "p2"}
    collector.add_slot(carved, DynamicSlot=True, RemoteUser=ANN, **running)
    assert len(negotiator.cycle().matches) == 1
