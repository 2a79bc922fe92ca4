"""Real jobs on one pool of two schedds and two startds, with our negotiator under the master.

One startd has eight static slots and the other a partitionable slot of eight cores. A test chooses
among them with NEGOTIATOR_SLOT_CONSTRAINT.
"""

import re

import pytest

from tests.e2e.htcondor.real_pool import OURS, real_pool

pytestmark = pytest.mark.pool

SECOND_SCHEDD = "second@pool.example"
SETTINGS = f"""
{OURS}
NUM_CPUS = 8
MEMORY = 8192
RANK = TARGET.Urgent =?= true

STATIC = $(STARTD)
STATIC_ARGS = -local-name STATIC
STATIC.STARTD_NAME = static
STATIC.STARTD_LOG = $(LOG)/StaticStartLog
STATIC.STARTD_ADDRESS_FILE = $(LOG)/.static_address
STATIC.EXECUTE = $(LOCAL_DIR)/execute
STATIC.SLOT_TYPE_1 = cpus=1
STATIC.SLOT_TYPE_1_PARTITIONABLE = false
STATIC.NUM_SLOTS_TYPE_1 = 8
STATIC.STARTD_ATTRS = IsStatic
IsStatic = true

SECOND = $(SCHEDD)
SECOND_ARGS = -local-name SECOND
SECOND.SCHEDD_NAME = second
SECOND.SCHEDD_LOG = $(LOG)/SecondSchedLog
SECOND.SPOOL = $(LOCAL_DIR)/run
SECOND.JOB_QUEUE_LOG = $(LOCAL_DIR)/run/job_queue.log
SECOND.SCHEDD_ADDRESS_FILE = $(LOCAL_DIR)/run/.schedd_address
SECOND.SCHEDD_DAEMON_AD_FILE = $(LOCAL_DIR)/run/.schedd_classad

DAEMON_LIST = $(DAEMON_LIST) STATIC SECOND
"""
STRICT = "NEGOTIATOR_RULES = strict\n"
STATIC = "NEGOTIATOR_SLOT_CONSTRAINT = IsStatic =?= true\n"
PARTITIONABLE = "NEGOTIATOR_SLOT_CONSTRAINT = IsStatic =!= true\n"
TWO_SLOTS = "NEGOTIATOR_SLOT_CONSTRAINT = IsStatic =?= true && SlotID <= 2\n"


@pytest.fixture(scope="module")
def shared_pool():
    with real_pool(SETTINGS) as pool:
        pool.until(lambda: len(pool.ads("condor_status")), 9)
        pool.until(lambda: len(pool.ads("condor_status", "-schedd")), 2)
        pool.until(pool.negotiator)
        yield pool


@pytest.fixture
def pool(shared_pool):
    yield shared_pool
    shared_pool.clear()
    assert "Traceback" not in shared_pool.log()


def test_a_group_at_its_quota_is_skipped_and_keeps_its_usage_through_reconfigs(pool):
    settings = (
        STRICT
        + TWO_SLOTS
        + "GROUP_NAMES = a, b\nGROUP_QUOTA_DYNAMIC_a = 0.5\nGROUP_QUOTA_DYNAMIC_b = 0.5\n"
    )
    pool.configure(settings + "RANK = 0\n")
    for user in ("a.u3", "a.u1", "a.u2"):
        pool.submit(user, 2)
    running = pool.until(pool.running)
    [user] = running
    for _ in range(2):
        ad = pool.settles_at({user: 1})
        assert ad["LastNegotiationCycleSubmittersShareLimit0"] == ""
        assert ad["LastNegotiationCycleGroupsQuotaLimit0"] == "a"
        accounts = pool.accounts()
        assert [accounts[name]["ResourcesUsed"] for name in ("a", f"{user}@example")] == [1, 1]
        pool.configure(settings + "RANK = 0\n")
    assert "Group a - skipping, at or over quota (usage=1)" in pool.log()


def test_autoregroup_runs_both_jobs_of_a_group_whose_quota_is_under_one(pool):
    quotas = "GROUP_NAMES = a, b\nGROUP_QUOTA_DYNAMIC_a = 0.8\nGROUP_QUOTA_DYNAMIC_b = 0.2\n"
    pool.configure(
        STRICT
        + TWO_SLOTS
        + quotas
        + "GROUP_AUTOREGROUP_b = TRUE\nNEGOTIATION_CYCLE_STATS_LENGTH = 100\n"
    )
    pool.submit("b.user", 2)
    pool.until(pool.running, {"b.user": 2})
    ad = pool.cycles(1)
    assert "b.user@example" in [
        value for name, value in ad.items() if "SubmittersShareLimit" in name
    ]


@pytest.mark.parametrize("slots", [STATIC, PARTITIONABLE], ids=["static", "partitionable"])
def test_quotas_ceilings_and_concurrency_limits_hold(pool, slots):
    quotas = "GROUP_NAMES = a, b\nGROUP_QUOTA_a = 2\nGROUP_QUOTA_b = 6\n"
    pool.configure(STRICT + slots + quotas + "LIC_LIMIT = 3\n")
    pool.run("condor_userprio", "-setceil", "b.capped@example", "2")
    pool.submit("a.ann", 4)
    pool.submit("b.capped", 4)
    pool.submit("b.licensed", 5, "concurrency_limits = lic")
    ad = pool.settles_at({"a.ann": 2, "b.capped": 2, "b.licensed": 3})
    assert ad["LeftoverExcessCpus"] == 0
    reasons = {
        job["AccountingGroup"]: job["LastRejMatchReason"]
        for job in pool.jobs("LastRejMatchReason")
        if job["JobStatus"] == 1 and "LastRejMatchReason" in job
    }
    for user, words in {
        "a.ann": ("quota", "2"),
        "b.capped": ("ceiling", "2"),
        "b.licensed": ("lic", "3"),
    }.items():
        assert all(word in reasons[user] for word in words), reasons


@pytest.mark.parametrize("rollup", [True, False])
def test_cores_that_come_free_after_the_slots_ad_do_not_pass_a_quota(pool, rollup):
    settings = STRICT + PARTITIONABLE + f"ADVERTISE_PSLOT_ROLLUP_INFORMATION = {rollup}\n"
    settings += "GROUP_NAMES = a\nGROUP_QUOTA_a = 3\n"
    pool.configure(settings)
    pool.submit("bob", 4)
    slot = ("-constraint", "PartitionableSlot", "-af", "Cpus", "isList(ChildCpus)")
    pool.until(lambda: pool.run("condor_status", *slot).split(), ["4", str(rollup).lower()])
    pool.until(pool.running, {"bob": 4})
    # The collector hears no more from the startds, so its ad still has four cores free.
    pool.configure(settings + 'COLLECTOR_REQUIREMENTS = MyType =!= "Machine"\n')
    pool.cycles(1)
    pool.run("as-user", "condor_rm", "-all")
    direct = ("condor_status", "-direct", "pool.example", "-af", "Name")
    pool.until(lambda: "slot1_" not in pool.run(*direct))
    pool.submit("a.ann", 8)
    pool.until(pool.running)
    pool.cycles(1)
    assert sum(pool.running().values()) in ([3] if rollup else [1, 2, 3])
    pool.configure(settings)
    pool.wait_for_claims()


def test_jobs_see_the_slots_own_identity_and_start_together(pool):
    pool.configure(STRICT + PARTITIONABLE + "SYSTEM_JOB_MACHINE_ATTRS = AuthenticatedIdentity\n")
    [identity] = set(pool.run("condor_status", "-af", "AuthenticatedIdentity").split())
    earlier = pool.log().count("Matched")
    pool.submit("ann", 3, f'requirements = TARGET.AuthenticatedIdentity == "{identity}"')
    recorded = "MachineAttrAuthenticatedIdentity0"
    pool.until(lambda: [job.get(recorded) for job in pool.jobs(recorded)], [identity] * 3)
    assert pool.log().count("Matched") - earlier == 3
    pool.wait_for_claims()


def test_dynamic_slots_that_come_in_part_are_weighed_as_whole_ones(pool):
    """Without preemption the collector sends only some of their attributes."""
    weighed = "NEGOTIATOR_CONSIDER_PREEMPTION = false\nGROUP_NAMES = a\nGROUP_QUOTA_a = 4\n"
    pool.configure(STRICT + PARTITIONABLE + weighed)
    pool.submit("a.ann", 3, "request_cpus = 2")
    pool.settles_at({"a.ann": 2})
    pool.until(lambda: pool.accounts()["a.ann@example"]["WeightedResourcesUsed"], 4)


def test_without_the_stop_a_schedd_overruns_the_quota_and_that_is_reported(pool):
    before = pool.negotiator()["LeftoverExcessCpus"]
    pool.configure(
        STRICT
        + PARTITIONABLE
        + "GROUP_NAMES = a\nGROUP_QUOTA_a = 2\nNEGOTIATOR_BOUND_LEFTOVERS = false\n"
    )
    earlier_log = pool.log()
    pool.submit("a.ann", 4)
    pool.until(pool.running, {"a.ann": 4})
    # The grant is under the quota if the ads lag behind the queue.
    granted = pool.log().removeprefix(earlier_log).count("Matched")
    assert 1 <= granted <= 2
    pool.until(lambda: pool.negotiator()["LeftoverExcessCpus"] - before, 4 - granted)
    assert "CLAIM_PARTITIONABLE_LEFTOVERS" in pool.log()


def test_a_latin_1_account_runs_beside_a_job_of_absurd_size(pool):
    jose = "jos\udce9"
    pool.configure(STRICT + PARTITIONABLE)
    pool.submit("absurd", 1, f"request_cpus = {2**53}")
    pool.submit(jose, 1, '+Note = "caf\udce9"', 'requirements = Note == "caf\udce9"')
    pool.until(pool.running, {jose: 1})
    pool.run("condor_userprio", "-setfactor", f"{jose}@example", 7)
    assert pool.accounts()[f"{jose}@example"]["PriorityFactor"] == 7
    logged = (pool.folder / "spool/Accountantnew.log").read_bytes()
    assert b"Customer.jos\xe9@example PriorityFactor 7.0" in logged
    pool.wait_for_claims()


def test_a_schedd_that_deny_client_names_gets_no_claim(pool):
    pool.configure("NEGOTIATOR.DENY_CLIENT = submit-side@matchsession\n")
    pool.submit("ann", 1)
    pool.until(lambda: pool.negotiator()["LastNegotiationCycleSubmittersFailed0"], "ann@example")
    assert not pool.running()
    pool.configure("")
    pool.until(pool.running, {"ann": 1})


def test_jobs_are_preempted_by_priority_and_by_rank(pool):
    pool.configure(
        TWO_SLOTS + "PREEMPTION_REQUIREMENTS = RemoteUserPrio > SubmitterUserPrio * 10\n"
    )
    pool.run("condor_userprio", "-setfactor", "hog@example", "1000000")
    pool.submit("hog", 2)
    pool.until(pool.running, {"hog": 2})
    pool.submit("fair", 2)
    pool.until(pool.running, {"fair": 2})
    pool.submit("urgent", 1, "+Urgent = true")
    pool.until(pool.running, {"fair": 1, "urgent": 1})


def test_a_drained_host_goes_to_the_wide_job_whose_group_sorts_first(pool):
    groups = "GROUP_NAMES = narrow, wide\nGROUP_QUOTA_narrow = 4\nGROUP_QUOTA_wide = 4\n"
    groups += "GROUP_ACCEPT_SURPLUS = true\n"
    pool.configure(PARTITIONABLE + groups + 'GROUP_SORT_EXPR = AccountingGroup == "wide" ? 1 : 2\n')
    pool.submit("narrow.ann", 3)
    pool.until(pool.running, {"narrow.ann": 3})
    pool.submit("wide.bob", 1, "request_cpus = 8")
    pool.settles_at({"narrow.ann": 3})
    pool.run("condor_drain", "-fast", "-resume-on-completion", "pool.example")
    pool.until(pool.running, {"wide.bob": 1})


@pytest.mark.parametrize("rules", ["htcondor", "strict"])
def test_a_job_that_the_startd_refuses_is_named_and_makes_way(pool, rules):
    no_dynamic_slot_takes_it = "START = TARGET.Odd =!= true || PartitionableSlot =?= true\n"
    pool.configure(f"NEGOTIATOR_RULES = {rules}\n{PARTITIONABLE}{no_dynamic_slot_takes_it}")
    pool.run("condor_userprio", "-setfactor", f"odd-{rules}@example", 1)
    pool.submit(f"odd-{rules}", 30, "+Odd = true")
    pool.submit("zed", 4)
    pool.until(lambda: f"of odd-{rules}@example is set aside" in pool.log())
    pool.until(pool.running, {"zed": 4})
    pool.until(lambda: "came to no claim" in str(pool.jobs("LastRejMatchReason")))


def test_two_schedds_share_two_startds_and_a_dead_one_costs_only_its_own(pool):
    pool.configure(
        STRICT + 'Site = "here"\nNEGOTIATOR_MATCH_EXPRS = Site\nNEGOTIATOR_TIMEOUT = 2\n'
    )
    pool.submit("ann", 2, "requirements = IsStatic", '+Where = "$$(Name)"')
    pool.submit("ann", 2, "requirements = IsStatic =!= true", schedd=SECOND_SCHEDD)
    pool.submit("bob", 2, "requirements = IsStatic", schedd=SECOND_SCHEDD)
    pool.submit("bob", 1, "requirements = false", schedd=SECOND_SCHEDD)
    pool.until(pool.running, {"ann": 4, "bob": 2})
    jobs = [
        job
        for job in pool.jobs(
            "MATCH_EXP_Where", "NegotiatorMatchExprSite", "MATCH_EXP_NegotiatorMatchExprSite"
        )
        if job["JobStatus"] == 2
    ]
    assert sum("@static@" in job.get("MATCH_EXP_Where", "") for job in jobs) == 2
    assert pool.cycles(1)["LastNegotiationCycleSubmittersFailed0"] == ""

    [pid] = re.findall(
        r"(\d+)/cmdline", pool.run("sh", "-c", "grep -l '[S]ECOND' /proc/[0-9]*/cmdline; true")
    )
    pool.run("kill", "-STOP", pid)
    try:
        pool.submit("cyd", 1)
        pool.until(lambda: "cyd" in pool.run("condor_status", "-claimed", "-af", "AccountingGroup"))
        assert pool.cycles(1)["LastNegotiationCycleSubmittersFailed0"] == "bob@example"
    finally:
        pool.run("kill", "-CONT", pid)
