"""The mirror, and cycles that are paced by their cost, in a pool with a forwarding collector."""

import json
import sys

import pytest

from tests.e2e.htcondor.real_pool import OURS, real_pool
from tests.support import ROOT

pytestmark = pytest.mark.pool

CHILD = "127.0.0.1:9620"
SETTINGS = f"""
{OURS}
NUM_CPUS = 8
MEMORY = 8192
UPDATE_INTERVAL = 300
UPDATE_OFFSET = 0

CHILD = $(COLLECTOR)
CHILD_ARGS = -f -local-name CHILD -p {CHILD.partition(":")[2]}
CHILD.USE_SHARED_PORT = false
CHILD.COLLECTOR_LOG = $(LOG)/ChildCollectorLog
CHILD.COLLECTOR_ADDRESS_FILE = $(LOG)/.child_address
CHILD.CONDOR_VIEW_HOST = 127.0.0.1:9618
DAEMON_LIST = $(DAEMON_LIST) CHILD

NEGOTIATOR_RULES = strict
NEGOTIATOR_INTERVAL = 600
NEGOTIATOR_MIN_INTERVAL =
NEGOTIATOR_CYCLE_DELAY =
GROUP_NAMES = a
GROUP_QUOTA_a = 3
"""


@pytest.fixture(scope="module")
def pool():
    with real_pool(SETTINGS) as pool:
        pool.until(lambda: pool.ads("condor_status") and pool.negotiator())
        yield pool


def test_cycles_that_follow_each_submission_give_no_quota_twice(pool):
    for user in ("a.u1", "a.u2", "a.u3", "a.u4"):
        cycles = pool.log().count("Finished Negotiation Cycle")
        pool.submit(user, 2)
        pool.until(lambda: pool.log().count("Finished Negotiation Cycle") > cycles)  # noqa: B023
    pool.until(lambda: sum(pool.running().values()), 3)
    pool.submit("other", 1)
    pool.until(lambda: pool.running().get("other"))
    assert sum(pool.running().values()) == 4
    pool.clear()


def test_the_mirror_gives_what_a_full_fetch_does(pool):
    follow = (sys.executable, "-m", "tests.e2e.htcondor.follow", CHILD)
    asked = json.loads(pool.run("env", f"PYTHONPATH={ROOT}", *follow))
    in_full = [change for change, names in asked.items() if names is None]
    assert in_full == ["first", "merge", "collector restart"]
    assert "Traceback" not in pool.log()
