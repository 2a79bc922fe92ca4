"""Room comes free for those who are owed it, on one partitionable slot of four cores.

`CLAIM_WORKLIFE` and `MAXJOBRETIREMENTTIME` have their defaults, and so do the startd's rights.
"""

import re

import pytest

from tests.e2e.htcondor.real_pool import OURS, real_pool

pytestmark = pytest.mark.pool

SETTINGS = f"""
{OURS}
NEGOTIATOR_RULES = strict
NUM_CPUS = 4
MEMORY = 4096
RANK = TARGET.Urgent =?= true
"""
SHORT = "args = $RANDOM_INTEGER(2, 3)"
URGENT = "+Urgent = true"


@pytest.fixture(scope="module")
def shared_pool():
    with real_pool(SETTINGS) as pool:
        pool.until(lambda: pool.ads("condor_status"))
        pool.until(pool.negotiator)
        yield pool


@pytest.fixture
def pool(shared_pool):
    yield shared_pool
    shared_pool.clear()
    assert "Traceback" not in shared_pool.log()
    assert "cannot tell the startd" not in shared_pool.log()


def events(pool, name):
    """Return the submit line for an event log, and a function that counts its evictions."""
    path = pool.folder / "work" / name
    return f"log = {path}", lambda: path.read_text().count("Job was evicted")


def test_a_wide_job_starts_behind_a_stream_of_short_ones_and_none_is_killed(pool):
    log, evictions = events(pool, "stream")
    pool.submit("narrow", 100, SHORT, log)
    pool.until(pool.running, {"narrow": 4})
    pool.submit("wide", 1, "request_cpus = 4")
    pool.until(pool.running, {"wide": 1})
    assert evictions() == 0

    pool.configure("CLAIM_WORKLIFE = 900\n")
    worklife = ("-constraint", "PartitionableSlot", "-af", "CLAIM_WORKLIFE")
    pool.until(lambda: pool.run("condor_status", *worklife).strip(), "900")


def test_a_borrowed_quota_comes_back_and_no_job_is_killed(pool):
    quotas = "GROUP_NAMES = a, b\nGROUP_QUOTA_a = 1\nGROUP_QUOTA_b = 3\n"
    pool.configure(quotas + "GROUP_ACCEPT_SURPLUS = true\n")
    log, evictions = events(pool, "borrowed")
    pool.submit("a.ann", 100, SHORT, log)
    pool.until(pool.running, {"a.ann": 4})
    pool.submit("b.bob", 10)
    pool.until(pool.running, {"a.ann": 1, "b.bob": 3})
    assert evictions() == 0


@pytest.mark.parametrize(
    ("settings", "sizes"),
    [("", [3]), ("", [2, 2]), ("NEGOTIATOR_RULES = htcondor\nALLOW_PSLOT_PREEMPTION = true", [3])],
    ids=["strict", "two-jobs", "htcondor"],
)
def test_several_dynamic_slots_are_preempted_for_one_job(pool, settings, sizes, request):
    pool.configure(settings + "\n")
    log, evictions = events(pool, request.node.callspec.id)
    pool.submit("hog", 4, log)
    pool.until(pool.running, {"hog": 4})
    pool.wait_for_claims()
    matched = re.compile(r"Matched \S+ urgent@example")
    earlier = len(matched.findall(pool.log()))
    pool.submit("urgent", len(sizes), URGENT, f"request_cpus = {sizes[0]}")
    left = {"hog": 4 - sum(sizes)} if sum(sizes) < 4 else {}
    pool.settles_at({"urgent": len(sizes), **left})
    matches = len(matched.findall(pool.log())) - earlier
    assert (evictions(), matches) == (sum(sizes), len(sizes))


def test_a_job_with_retirement_time_left_is_not_preempted_with_others(pool):
    """The startd would kill these at once, since their time to vacate is the longer."""
    pool.configure("MAXJOBRETIREMENTTIME = 300\nNEGOTIATOR_CONSIDER_EARLY_PREEMPTION = true\n")
    pool.submit("hog", 4)
    pool.until(pool.running, {"hog": 4})
    left = ("-constraint", "RetirementTimeRemaining > 0", "-af", "Name")
    pool.until(lambda: len(pool.run("condor_status", *left).split()), 4)
    pool.submit("urgent", 1, URGENT, "request_cpus = 2")
    pool.until(lambda: "LastRejMatchReason" in str(pool.jobs("LastRejMatchReason")))
    pool.settles_at({"hog": 4})
