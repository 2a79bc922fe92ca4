"""Dynamic slots go back to the slot that they were carved from."""

from negotiator.expr import ClassAd
from negotiator.model.drained import as_drained
from negotiator.model.slots import Slot


def slot(name, disk, **attributes):
    return Slot.of(ClassAd({"Name": name, "Cpus": 0, "Memory": 0, "Disk": disk, **attributes}))


def test_a_data_slots_disk_goes_back_and_a_site_may_still_call_its_slots_data():
    slots = [
        slot("slot1@a", 1, PartitionableSlot=True),
        slot("slot1_1@a", 2),
        slot("data1_2@a", 4, IsDataSlot=True),
        slot("data1@b", 8, PartitionableSlot=True),
        slot("data1_1@b", 16),
    ]
    disks = {each.name: each.ad["Disk"] for each in as_drained(slots)}
    assert disks == {"slot1@a": 7, "data1@b": 24}
