"""Real jobs on a machine whose GPUs are stand-ins."""

import json
import os
import random
import time

import pytest

from tests.support.local_pools import eventually
from tests.support.saved_pools import row

BIG = "NUM_CPUS = 32\nMEMORY = 64000\n"
TELL = 'echo "$NEGOTIATOR_JOB_ID=$CUDA_VISIBLE_DEVICES" >> seen; exec sleep 1d'


def seen(pool, count):
    return dict(line.split("=") for line in pool.lines("seen", count))


def why(pool, job):
    return json.loads(pool.run("why", job, "--json").stdout)["reasons"]


@pytest.mark.parametrize("rules", ["strict", "htcondor"])
def test_a_job_sees_just_its_own_devices_chosen_by_their_properties(gpus, pool, rules, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0,1,2,3")
    pool.start(f"{BIG}NEGOTIATOR_RULES = {rules}")
    pool.script(TELL, "request_gpus = 1", "gpus_minimum_memory = 40G")
    pool.script(TELL, "request_gpus = 1", "require_gpus = Capability >= 8.0")
    pool.run("submit", "--gpus", 2, "--", TELL)
    pool.run("submit", "--", TELL)
    a, b, c, d = gpus.ids
    assert seen(pool, 4) == {"1.0": c, "2.0": d, "3.0": f"{a},{b}", "4.0": ""}


def test_a_machine_with_no_driver_has_no_gpus_unless_they_are_declared(pool):
    pool.start("")
    assert "no slot could ever match" in pool.run("submit", "--gpus", 2, "--", TELL).stderr
    pool.configure("MACHINE_RESOURCE_GPUs = GPU-aa, GPU-bb")
    assert "SLOT_WEIGHT: Cpus -> dominant" in pool.run("reconfig").stdout
    assert seen(pool, 1) == {"1.0": "GPU-aa,GPU-bb"}


def test_a_property_that_no_device_has_is_spelt_out(gpus, pool):
    warning = pool.start(BIG).run("submit", "--gpus", 1, "--gpu-mem", "900G", "--", TELL).stderr
    wanted = "`GlobalMemoryMb >= GPUsMinMemory`, where GPUsMinMemory is 921600"
    assert wanted in warning
    assert wanted in why(pool, "1.0")[0]["message"]


def test_declared_hosts_are_dealt_the_devices(gpus, pool):
    pool.configure("hosts: [{name: 'h[1-2]', cpus: 2, gpus: 2}]", "pool.yaml")
    pool.start().run("submit", "--gpus", 2, "--count", 2, "--", TELL)
    assert sorted(seen(pool, 2).values()) == [",".join(gpus.ids[:2]), ",".join(gpus.ids[2:])]


@pytest.mark.parametrize(
    "config",
    [
        "hosts: [{name: 'h[1-3]', cpus: 2, gpus: 2}]",
        "settings: {NUM_CPUS: 6, MACHINE_RESOURCE_GPUs: 6}",
    ],
)
def test_no_job_is_given_a_device_that_is_not_here(gpus, pool, config):
    pool.configure(config, "pool.yaml")
    warnings = pool.start().run("reconfig").stderr
    assert "6 GPUs declared, but this machine has 4" in warnings
    for said in (warnings, pool.run("hosts").stderr):
        assert ("are shares of this machine" in said) == ("hosts" in config)
    pool.run("submit", "--gpus", 1, "--count", 6, "--", TELL)
    assert sorted(seen(pool, 4).values()) == sorted(gpus.ids)
    pool.client.reschedule()
    assert len(pool.running()) == 4


def test_busy_vanished_and_offline_devices_are_passed_over_and_named(gpus, pool):
    pool.start(BIG)
    gpus.change(0, pids=[os.getpid()], load=93)
    gpus.change(1, lost=True)
    pool.run("offline", "2", "--reason", "bad fan")
    pool.run("submit", "--gpus", 1, "--count", 4, "--", TELL)
    assert seen(pool, 1) == {"1.0": gpus.ids[3]}
    (reason,) = why(pool, "1.1")
    assert (reason["kind"], reason["lasting"]) == ("pool_full", False)
    for words in (f"{gpus.ids[0]} is in use by process {os.getpid()}", "vanished", "bad fan"):
        assert words in reason["message"]
    status = pool.run("status", "--gpus").stdout
    assert row(status, gpus.ids[0])[:3] == ["T4", "93%", "256/16384"]
    assert row(status, gpus.ids[3])[-2:] == ["1.0", pool.job("1.0")["Owner"]]

    gpus.change(0, pids=[])
    assert seen(pool, 2)["1.1"] == gpus.ids[0]
    pool.stop()
    pool.start().run("reschedule")
    assert pool.running() == ["1.0", "1.1"]
    pool.run("online", "GPU-c")
    assert seen(pool, 3)["1.2"] == gpus.ids[2]
    assert "could be any of" in pool.run("offline", "GPU-", status=1).stderr


def test_no_device_is_given_twice_across_kills_of_the_service(gpus, pool):
    each = "for gpu in $(echo $CUDA_VISIBLE_DEVICES | tr , ' '); do"
    body = f"{each} mkdir $gpu || echo $gpu >> twice; done; sleep 0.1; {each} rmdir $gpu; done"
    pool.start(BIG, own_process=True)
    for wanted in (1, 3, 2):
        pool.script(f"{body}; echo >> ran", f"request_gpus = {wanted}", count=8)
    for pause in random.Random(1).choices([0.03, 0.1, 0.17], k=3):
        time.sleep(pause)
        pool.stop()
        pool.start(own_process=True)
    pool.finish()
    assert len(pool.lines("ran")) == 24
    assert not (pool.folder / "twice").exists()


def test_a_job_costs_its_largest_share_and_gpu_hours_are_kept(gpus, pool):
    pool.start(BIG)
    for user, flags in {"g": "--gpus 2", "m": "--mem 16000", "c": "--cpus 3"}.items():
        pool.run("submit", "--user", user, *flags.split(), "--", "sleep", "1d")
    pool.run("reschedule")
    assert [pool.account(user)["WeightedResourcesUsed"] for user in "gmc"] == [16, 8, 3]
    account = eventually(lambda: "AccumulatedUsage_gpus" in (ad := pool.account("g")) and ad)
    assert account["WeightedAccumulatedUsage"] == pytest.approx(
        8 * account["AccumulatedUsage_gpus"]
    )
    assert "GPU Usage" in pool.run("userprio", "-usage").stdout
    since = json.loads(pool.run("userprio", "--since", "1h", "--json", "g").stdout)["accounts"][0]
    assert since["weight_hours"] == pytest.approx(8 * since["gpu_hours"])
    assert since["gpu_hours"] > 0


def test_devices_drain_for_a_wide_job_though_no_job_has_a_time_limit(gpus, pool):
    pool.start(BIG)
    pool.run("submit", "--user", "narrow", "--gpus", 1, "--count", 9, "--", "sleep", "1d")
    pool.run("reschedule")
    pool.run("submit", "--user", "wide", "--gpus", 4, "--", "sleep", "1d")
    pool.run("userprio", "-setprio", "narrow", 100)
    for proc in range(4):
        pool.run("rm", f"1.{proc}")
        pool.run("wait", f"1.{proc}")
        pool.run("reschedule")
    assert pool.running() == ["2.0"]


def test_a_snapshot_and_a_preview_decide_as_the_pool_does(gpus, pool):
    pool.start(f"{BIG}START = false")
    gpus.change(0, pids=[1])
    pool.run("submit", "--gpus", 1, "--count", 4, "--", "sleep", "1d")
    pool.run("snapshot", "saved")
    assert json.loads(pool.run("cycle", "saved", "--json").stdout)["pool_size"] == 32
    pool.configure(BIG)
    after = json.loads(pool.run("whatif", pool.config, "--json").stdout)["after"]
    assert after["total"] == {"count": 3, "weight": 24}
