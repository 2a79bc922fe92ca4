"""The daemon's page in a browser, in a real pool."""

import json
import shutil
import sys

import pytest

from tests.e2e.htcondor.real_pool import OURS, real_pool
from tests.support import ROOT

pytestmark = pytest.mark.pool

SETTINGS = """
NUM_CPUS = 4
MEMORY = 4096
MACHINE_RESOURCE_GPUs = first, second
GROUP_NAMES = a, b
GROUP_QUOTA_a = 2
GROUP_QUOTA_b = 2
MAXJOBRETIREMENTTIME = 3600
CLAIM_PARTITIONABLE_LEFTOVERS = false
NEGOTIATOR_HTTP_ADDRESS = 9150
"""
#: It runs inside the pool, which has a network of its own.
LOOK = f"""
import json, sys
sys.path.insert(0, {str(ROOT)!r})
from tests.support.browser import Browser

browser = Browser(sys.argv[1])
text = browser.open("http://127.0.0.1:9150/", 390)
seen = dict(text=text, tiles=browser.tiles(), machines=browser.rows("machines"))
seen |= dict(gpus=browser.rows("gpus"))
print(json.dumps(seen | dict(starved=browser.rows("starved"), found=browser.find("2.3"))))
browser.close()
"""


def test_it_shows_jobs_and_a_drain_and_says_what_it_cannot_know(tmp_path):
    if not shutil.which("chromium"):
        pytest.skip("Chromium is not installed")
    with real_pool(OURS + SETTINGS) as pool:

        def look():
            return json.loads(pool.run(sys.executable, "-c", LOOK, tmp_path))

        pool.submit("a.ann", 1, "request_gpus = 1")
        pool.until(pool.running, {"a.ann": 1})
        pool.submit("a.ann", 4)
        pool.until(pool.running, {"a.ann": 2})
        pool.wait_for_claims()
        machine = pool.ads("condor_status")[0]["Machine"]
        pool.run("condor_drain", "-graceful", "-reason", "a new disk", machine)
        pool.submit("b.bo", 1)
        pool.until(lambda: pool.ads("condor_status", "-constraint", "Draining"))
        pool.cycles(2)
        seen = look()

    assert "not told of held jobs" in seen["text"] and "jobs held" not in seen["tiles"]
    assert (seen["tiles"]["cores in use"], seen["tiles"]["jobs idle"]) == ("2 of 4", "4")
    assert [(row["State"], row["Notes"]) for row in seen["machines"]] == [
        ("draining", "a new disk")
    ]
    # A job that only a drain keeps out could not have run, so its group is owed nothing.
    assert seen["starved"] == [] and "a drain there keeps jobs out" in seen["text"]
    assert sorted(row["State"] for row in seen["gpus"]) == ["draining", "in use"]
    (job,) = seen["found"]
    assert job["State"] == "idle" and "the quota of group a: 2 of 2 in use" in job["Where or why"]
