import json

from negotiator.expr import ClassAd
from negotiator.model.claims import claims_on
from negotiator.model.devices import available_devices
from negotiator.model.jobs import JobId
from negotiator.model.portions import Portion
from negotiator.policy.site import Host
from negotiator.pools.hosts import host_ad
from negotiator.pools.inventory import Inventory
from negotiator.pools.lease import Lease, Share

GPUS = {"GPUs": [{"Id": "GPU-a"}, {"Id": "GPU_a"}]}


def hosts(**cpus):
    return [host_ad(Host(name, n, 64, 64, {"GPUs": 2}), devices=GPUS) for name, n in cpus.items()]


def lease(proc, host, cpus, *gpus):
    portion = Portion({"Cpus": cpus, "GPUs": len(gpus)}, {"GPUs": gpus} if gpus else {})
    return Lease(JobId(1, proc), "a.u@x", 10.0, (Share(host, portion),), "matlab")


def cores(inventory):
    return {slot.name: slot.ad["Cpus"] for slot in inventory.slots()}


def test_a_job_moves_its_share_to_a_dynamic_slot_and_back():
    inventory = Inventory(hosts(h=4))
    claim = inventory.occupy(lease(0, "h", 3, "GPU_a"), ClassAd({"Queue": "short"}))
    assert cores(inventory) == {"slot1@h": 1, "slot1_1@h": 3}
    devices = [[each.id for each in available_devices(s, "GPUs")] for s in inventory.slots()]
    assert devices == [["GPU-a"], ["GPU_a"]]
    [told] = claims_on(inventory.slots())
    for fact in ("submitter", "job", "queue", "concurrency_limits", "start"):
        assert getattr(told, fact) == getattr(claim, fact)

    inventory.release(JobId(1, 0), 25.0)
    assert cores(inventory) == {"slot1@h": 4}
    assert [(claim.start, claim.end) for claim in inventory.claims()] == [(10.0, 25.0)]
    inventory.forget_ended()
    assert inventory.claims() == []


def test_slots_that_did_not_change_are_the_same_objects():
    inventory = Inventory(hosts(g=4, h=4))
    inventory.occupy(lease(0, "g", 1), ClassAd())
    before = inventory.slots()
    inventory.occupy(lease(1, "h", 1), ClassAd())
    assert [slot.name for slot in inventory.slots() if slot in before] == ["slot1@g", "slot1_1@g"]


def test_running_jobs_keep_their_shares_of_hosts_that_shrink_or_go():
    inventory = Inventory(hosts(g=4, h=4))
    inventory.occupy(lease(0, "g", 3), ClassAd())
    inventory.occupy(lease(1, "h", 2), ClassAd())
    inventory.set_hosts(hosts(g=2))
    assert cores(inventory) == {"slot1@g": 0, "slot1_1@g": 3, "slot1_1@h": 2}
    inventory.release(JobId(1, 0), 20.0)
    inventory.release(JobId(1, 1), 20.0)
    assert cores(inventory) == {"slot1@g": 2}


def test_a_lease_survives_json():
    held = lease(0, "h", 3, "GPU-a")
    assert Lease.from_json(json.loads(json.dumps(held.to_json()))) == held
