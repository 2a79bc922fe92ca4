"""`shadow` beside the real negotiator, while jobs come and go. SHADOW_CYCLES makes it longer."""

import json
import os
import random

import pytest

from tests.e2e.htcondor.real_pool import NEGOTIATOR, real_pool

pytestmark = pytest.mark.pool

CYCLES = int(os.environ.get("SHADOW_CYCLES", "30"))
SETTINGS = """
NUM_CPUS = 12
MEMORY = 12000
SLOT_TYPE_1 = cpus=4, memory=4000, disk=20%
SLOT_TYPE_1_PARTITIONABLE = true
NUM_SLOTS_TYPE_1 = 1
SLOT_TYPE_2 = cpus=1, memory=1000, disk=5%
SLOT_TYPE_2_PARTITIONABLE = false
NUM_SLOTS_TYPE_2 = 8
CLAIM_WORKLIFE = 5
NEGOTIATOR_INTERVAL = 2
GROUP_NAMES = a, b
GROUP_QUOTA_a = 5
GROUP_QUOTA_b = 4
GROUP_ACCEPT_SURPLUS_b = true
DB_LIMIT = 2
"""
READ_ONLY = "_CONDOR_SEC_CLIENT_AUTHENTICATION_METHODS=ANONYMOUS"


def start_shadow(pool, name, *settings):
    """Start one in the background, and return what gives its report once it has ended."""
    stem = pool.folder / name
    command = f"{NEGOTIATOR} shadow --pool 127.0.0.1 --cycles {CYCLES} --json --save {stem}"
    line = f"env {READ_ONLY} {' '.join(settings)} {command} >{stem}.json; touch {stem}.done"
    pool.run("sh", "-c", f"({line}) >{stem}.log 2>&1 &")

    def report():
        if not stem.with_suffix(".done").exists():
            return None
        text = stem.with_suffix(".json").read_text()
        assert text, stem.with_suffix(".log").read_text()
        return json.loads(text)

    return report


def test_it_agrees_with_the_real_negotiator_and_finds_a_wrong_policy():
    with real_pool(SETTINGS) as pool:
        pool.cycles(1)
        right = start_shadow(pool, "right")
        wrong = start_shadow(pool, "wrong", "_CONDOR_GROUP_QUOTA_a=1")
        chance = random.Random(1)
        for turn in range(2 * CYCLES):
            if right() and wrong():
                break
            if len(pool.jobs()) < 18:
                pool.submit(
                    chance.choice(["a.ann", "a.amy", "b.bob", "b.ben", "zed"]),
                    chance.randint(1, 4),
                    f"args = {chance.randint(2, 9)}",
                    f"request_cpus = {chance.choice([1, 1, 1, 2])}",
                    "request_memory = 64",
                    chance.choice(["", "", "concurrency_limits = db"]),
                )
            if turn == 5:
                pool.run("condor_restart", "-negotiator")
            pool.cycles(1)

        report = right()
        print(report)
        assert (report["cycles"], report["differences"]) == (CYCLES, [])
        assert report["agreed"] > CYCLES / 2
        assert report["agreed"] - report["agreed_idle"] >= CYCLES / 10
        assert wrong()["differed"] > 0
        for cycle in wrong()["differences"][:3]:
            replayed = json.loads(pool.run(NEGOTIATOR, "cycle", cycle["saved"], "--json"))
            for each in cycle["counts"]:
                if each["by"] == "group":
                    assert replayed["groups"][each["name"]]["matches"]["count"] == each["ours"]
