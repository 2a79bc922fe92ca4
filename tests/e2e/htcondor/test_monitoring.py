"""Two negotiators under one master, as monitoring and an administrator see them."""

import re
import shutil

import pytest

from negotiator.htcondor.accountant_log import read_ledger
from negotiator.policy.policy import Policy
from tests.e2e.htcondor.real_pool import NEGOTIATOR, OURS, real_pool

pytestmark = pytest.mark.pool

MAIN, GPU = "pool.example", "NEGOTIATOR_GPU@pool.example"
SETTINGS = """
NUM_CPUS = 4
NUM_SLOTS_TYPE_1 = 4
SLOT_TYPE_1 = cpus=1
SLOT_TYPE_1_PARTITIONABLE = false
LIC_LIMIT = 2
NEGOTIATOR_ATTRS = Site
Site = "T1"
NEGOTIATOR_SLOT_CONSTRAINT = SlotID < 4
NEGOTIATOR_JOB_CONSTRAINT = WantGpu =!= true
NEGOTIATOR_GPU = $(NEGOTIATOR)
NEGOTIATOR_GPU_ARGS = -f -local-name NEGOTIATOR_GPU
NEGOTIATOR_GPU_Site = "T2"
NEGOTIATOR_GPU.SPOOL = $(SPOOL)/gpu
NEGOTIATOR_GPU.NEGOTIATOR_SLOT_CONSTRAINT = SlotID == 4
NEGOTIATOR_GPU.NEGOTIATOR_JOB_CONSTRAINT = WantGpu =?= true
VALID_SPOOL_FILES = $(VALID_SPOOL_FILES), gpu
DC_DAEMON_LIST = + NEGOTIATOR_GPU
"""
BOTH = "DAEMON_LIST = $(DAEMON_LIST) NEGOTIATOR_GPU\n"
#: What the default metrics of `condor_gangliad` read in a negotiator's ad.
GANGLIA = [
    *("CondorVersion", "UpdatesLost", "UpdatesTotal", "RecentDaemonCoreDutyCycle"),
    *(f"MonitorSelf{name}" for name in ("Age", "CPUUsage", "ImageSize", "ResidentSetSize")),
    *("MonitorSelfRegisteredSocketCount", "MonitorSelfSecuritySessions"),
    *(f"LastNegotiationCyclePhase{phase}Duration0" for phase in (1, 2, 3, 4)),
    *(
        f"LastNegotiationCycle{name}0"
        for name in (
            *("ActiveSubmitterCount", "CandidateSlots", "Duration", "Matches", "MatchRate"),
            *("MatchRateSustained", "NumIdleJobs", "NumJobsConsidered", "NumSchedulers", "Period"),
            *("Rejections", "SlotShareIter", "TotalSlots", "TrimmedSlots"),
        )
    ),
]


@pytest.fixture(scope="module")
def pool():
    with real_pool(OURS + SETTINGS) as pool:
        (pool.folder / "spool/gpu").mkdir()
        shutil.chown(pool.folder / "spool/gpu", "daemon", "daemon")
        pool.until(pool.negotiator)
        pool.configure(BOTH)
        pool.submit("cpu", 3, "concurrency_limits = lic")
        pool.submit("gpu", 2, "+WantGpu = true")
        pool.until(pool.running, {"cpu": 2, "gpu": 1})
        yield pool


def test_each_ad_has_what_monitoring_reads(pool):
    ads = {ad["Name"]: ad for ad in pool.ads("condor_status", "-negotiator")}
    assert {name: ad["Site"] for name, ad in ads.items()} == {MAIN: "T1", GPU: "T2"}
    assert [name for name in GANGLIA if name not in ads[MAIN]] == []
    assert 0 < ads[MAIN]["RecentDaemonCoreDutyCycle"] < 1
    in_one_ad = ("-long", "-negotiator", "-legacy", "-grouprollup")
    priorities = pool.run("condor_userprio", "-name", MAIN, *in_one_ad)
    assert "ConcurrencyLimit_lic = 2.0" in priorities


def test_each_has_its_log_and_both_write_the_match_log(pool):
    matched = r"^\S+ \S+ {7}Matched \d\.\d (\w+)@example <\S+> preempting none <\S+> slot\d@\S+$"
    logs = {"NegotiatorLog": {"cpu"}, "NegotiatorGpuLog": {"gpu"}, "MatchLog": {"cpu", "gpu"}}
    assert {name: set(re.findall(matched, pool.log(name), re.M)) for name in logs} == logs
    pool.until(lambda: re.search(r"Rejected 1.2 cpu@example <\S+>: .*lic", pool.log("MatchLog")))
    pool.write_settings(BOTH + "NEGOTIATOR_DEBUG = D_FULLDEBUG D_PID\nMAX_NEGOTIATOR_LOG = 1 Kb\n")
    pool.run("condor_reconfig")
    pool.until(lambda: re.search(r"\(pid:\d+\) Submitter cpu@", pool.log("NegotiatorLog.old")))


def test_each_keeps_and_exports_its_own_accounts(pool):
    pool.run("condor_userprio", "-name", GPU, "-setfactor", "vip@example", 7)
    pool.run("condor_preen", "-remove")
    [pid] = (
        ad["NegotiatorPid"] for ad in pool.ads("condor_status", "-negotiator") if ad["Name"] == GPU
    )
    pool.run("kill", "-9", pid)
    pids = ("condor_status", "-negotiator", "-af", "NegotiatorPid")
    pool.until(lambda: str(pid) not in pool.run(*pids).split())
    for name, spool, user in ((MAIN, "spool", "cpu"), (GPU, "spool/gpu", "gpu")):
        export = pool.folder / f"{user}.log"
        pool.run(NEGOTIATOR, "userprio", "--pool", "127.0.0.1", "--name", name, "--export", export)
        for path in (export, pool.folder / spool / "Accountantnew.log"):
            accounts = read_ledger(path, Policy()).submitters
            used = {key for key, each in accounts.items() if each.accumulated_usage}
            assert (used, "vip@example" in accounts) == ({f"{user}@example"}, name == GPU)


def test_condor_who_finds_the_daemon():
    with real_pool(OURS) as pool:
        pid = pool.until(pool.negotiator)["NegotiatorPid"]
        assert re.search(rf"^Negotiator +yes +{pid} ", pool.run("condor_who", "-daemons"), re.M)
