"""A dynamic slot's ad goes before its partitionable slot says that the room is free."""

import time

import pytest

from negotiator.expr import ExprTree
from tests.support.htcondor_ours import ANN, Negotiator

BOB = "bob@example"


def advertise(collector, **changes):
    """Advertise four cores: two are free, and one is in a dynamic slot whose ad has gone."""
    since = int(time.time()) - 60
    lists = {
        "Name": ["slot1_1@n", "slot1_2@n"],
        "RemoteUser": [BOB, "cyd@example"],
        "AccountingGroup": ExprTree(f'{{ undefined, "{BOB}" }}'),
        "EnteredCurrentState": [since, since],
        **{name: [1, 1] for name in ("Cpus", "Memory", "Disk")},
    }
    own = {"NumDynamicSlots": 2, "TotalSlotCpus": 4, "PartitionableSlot": True}
    own |= {f"Child{name}": values for name, values in lists.items()}
    collector.add_slot("slot1@n", 2, **own | changes)
    held = {"State": "Claimed", "RemoteUser": BOB, "EnteredCurrentState": since}
    collector.add_slot("slot1_1@n", DynamicSlot=True, **held)


@pytest.mark.parametrize("knobs", [{}, {"NEGOTIATOR_RESERVATIONS": 1}])
def test_room_stays_held_while_a_dynamic_slot_is_missing(realm, collector, schedd, knobs):
    advertise(collector)
    schedd.submit(ANN, 1, cpus=4)
    schedd.submit(BOB, 10)
    negotiator = Negotiator(realm, NEGOTIATOR_RULES="strict", **knobs)
    outcome = negotiator.cycle()
    assert (outcome.pool_size, list(outcome.matches)) == (4, [])
    assert [each.submitter.name for each in outcome.reservations] == [ANN]
    assert [claim.submitter for claim in negotiator.pool.claims()] == [BOB, BOB]


@pytest.mark.parametrize(
    ("rules", "changes"),
    [
        ("htcondor", {}),
        ("strict", {"TotalSlotCpus": 3}),
        ("strict", {"ChildCpus": "odd"}),
        ("strict", {"ChildName": ["slot1_1@n", "slot1_2@elsewhere"]}),
        ("strict", {"ChildName": ["slot1_1@n", [7]]}),
    ],
)
def test_no_stand_in_is_made_without_room_or_a_sound_list(realm, collector, rules, changes):
    advertise(collector, **changes)
    assert Negotiator(realm, NEGOTIATOR_RULES=rules).cycle().pool_size == 3
