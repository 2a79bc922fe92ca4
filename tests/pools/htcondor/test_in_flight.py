"""Ads that catch a partitionable slot while a schedd is filling it."""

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
