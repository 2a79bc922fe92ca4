"""Schedds and startds that are hard to reach, that hang, or whose jobs are of another kind."""

import re
import sys
from pathlib import Path

import pytest

from tests.e2e.htcondor.real_pool import NEGOTIATOR, OURS, real_pool

pytestmark = pytest.mark.pool

#: Nothing listens there, as if it were the outside of a NAT router.
UNREACHABLE = "TCP_FORWARDING_HOST = 127.0.0.9\nPRIVATE_NETWORK_INTERFACE = 127.0.0.1\n"
BEHIND_CCB = UNREACHABLE + "PRIVATE_NETWORK_NAME = elsewhere\nCCB_ADDRESS = 127.0.0.1:9618\n"
#: Sets an attribute at the startd of this address, as the daemon does to end claims.
TELL_STARTD = """
import os, sys
from negotiator.config.load import load_config
from negotiator.expr import ClassAd
from negotiator.htcondor.site import client_of, config_path
from negotiator.htcondor.startd import Startd
client = client_of(load_config(config_path(os.environ)))
Startd(sys.argv[1], client, None).update_machine_ad(ClassAd({"Told": True}))
"""


def start_host(pool, name, daemons, settings=""):
    """Start another master, which shares no session with the first, as on another host."""
    folder = pool.folder / name
    script = 'for d in log spool execute lock run; do install -d -o daemon "$0/$d"; done'
    pool.run("sh", "-c", script, folder)
    names = "".join(f"{kind}_NAME = {name}\n" for kind in ("MASTER", "SCHEDD", "STARTD"))
    own = (
        f"LOCAL_DIR = {folder}\nLOCK = {folder}/lock\nRUN = {folder}/run\n"
        f"DAEMON_LIST = MASTER {daemons}\nUSE_SHARED_PORT = false\n"
        "SEC_USE_FAMILY_SESSION = false\n"
    )
    (folder / "own.config").write_text(names + own + settings)
    (folder / "config").write_text(
        (pool.folder / "condor_config").read_text()
        + f"LOCAL_CONFIG_FILE = {pool.folder}/extra.config, {folder}/own.config\n"
    )
    pool.run("env", f"CONDOR_CONFIG={folder}/config", "condor_master")
    address = folder / "spool/.schedd_address"
    pool.until(lambda: "SCHEDD" not in daemons or address.exists())
    return "env", f"CONDOR_CONFIG={folder}/config"


def submit_at(pool, host, owner, *lines):
    text = ["cmd = /bin/sleep", "args = 1d", f'+AccountingGroup = "{owner}"', *lines, "queue\n"]
    pool.run(*host, "as-user", "condor_submit", stdin="\n".join(text))


def claimants(pool):
    names = pool.run("condor_status", "-constraint", "DynamicSlot", "-af", "AccountingGroup")
    return sorted(name.partition("@")[0] for name in names.split())


def test_daemons_on_a_private_network_and_behind_ccb():
    with real_pool(OURS + "PRIVATE_NETWORK_NAME = site\nNUM_CPUS = 4\n") as pool:
        hosts = {
            "private": UNREACHABLE,
            "brokered": BEHIND_CCB,
            "shared": BEHIND_CCB + "USE_SHARED_PORT = true\nSHARED_PORT_PORT = 9700\n",
        }
        for name, settings in hosts.items():
            start_host(pool, name, "SCHEDD", settings)
        start_host(pool, "worker", "STARTD", BEHIND_CCB + "START = false\n")
        for name in hosts:
            query = ("-constraint", f'Name == "{name}@pool.example"', "-af", "MyAddress")
            wanted = "PrivAddr" if name == "private" else "CCBID"
            pool.until(lambda q=query, w=wanted: w in pool.run("condor_status", "-schedd", *q))
            pool.submit(name, 1, schedd=f"{name}@pool.example")
        pool.until(lambda: claimants(pool), sorted(hosts))

        # A tool has no command port, and is called back at one of its own.
        report = pool.attempt(NEGOTIATOR, "q", "--pool", "127.0.0.1")
        assert (report.status, report.errors) == (0, "")
        assert report.output.count("1.0") == len(hosts)

        slots = ("condor_status", "-af", "MyAddress", "-constraint")
        startd = pool.until(lambda: pool.run(*slots, 'regexp("CCBID", MyAddress)').strip())
        pool.run(sys.executable, "-c", TELL_STARTD, startd)
        pool.until(lambda: pool.run(*slots, "Told").strip(), startd)


@pytest.mark.skipif(not Path("/proc/net/if_inet6").exists(), reason="the kernel has no IPv6")
def test_a_schedd_is_called_at_the_address_that_its_list_prefers():
    both = "ENABLE_IPV4 = true\nENABLE_IPV6 = true\nNETWORK_INTERFACE = lo\nPREFER_IPV4 = false\n"
    ours = "".join(f"NEGOTIATOR.{line}\n" for line in both.splitlines())
    with real_pool(OURS + ours) as pool:
        submit_at(pool, start_host(pool, "dual", "SCHEDD", both), "ann")
        pool.until(lambda: claimants(pool), ["ann"])
        address = pool.run("condor_status", "-submitters", "-af", "ScheddIpAddr")
        assert re.match(r"<127\.0\.0\.1:\d+\?addrs=\[--1\]", address)
        log = (pool.folder / "dual/log/SchedLog").read_text()
        assert re.search(r"(?i)negotiat.*(<\[|host=)::1", log)


def test_hung_schedds_do_not_hold_up_a_healthy_one():
    with real_pool(OURS + "NEGOTIATOR_TIMEOUT = 0\n") as pool:
        host = start_host(pool, "hung", "SCHEDD")
        submit_at(pool, host, "bob", "requirements = false")
        pool.until(lambda: pool.negotiator().get("LastNegotiationCycleRejections0"))
        log = (pool.folder / "hung/log/MasterLog").read_text()
        pid = re.search(r'condor_schedd", pid and pgroup = (\d+)', log)[1]

        pool.run("sh", "-c", f"kill -STOP {pid}")
        pool.submit("ann", 1)
        pool.until(lambda: claimants(pool), ["ann"])
        ad = pool.cycles()
        assert ad["LastNegotiationCycleScheddsOutOfTime0"] == "hung@pool.example"
        assert ad["LastNegotiationCycleSubmittersFailed0"] == "bob@example"

        pool.run("sh", "-c", f"kill -CONT {pid}")
        pool.until(lambda: pool.negotiator()["LastNegotiationCycleScheddsOutOfTime0"], "")


def test_flocked_jobs_and_parallel_jobs_run():
    # Static slots, since 23.9.6's dedicated scheduler loses a claim id, under any negotiator, when
    # cycles a second apart give it the same partitionable slot.
    dedicated = (
        "SLOT_TYPE_1 = cpus=1\nSLOT_TYPE_1_PARTITIONABLE = false\nNUM_SLOTS_TYPE_1 = 4\n"
        'DedicatedScheduler = "DedicatedScheduler@pool.example"\n'
        "STARTD_ATTRS = DedicatedScheduler\nRANK = Scheduler =?= $(DedicatedScheduler)\n"
        "NEGOTIATOR_CONSIDER_PREEMPTION = false\n"
    )
    with real_pool(OURS + dedicated + "FLOCK_FROM = 127.0.0.1\nNUM_CPUS = 4\n") as pool:
        other_pool = start_host(
            pool,
            "other",
            "COLLECTOR SCHEDD",
            "COLLECTOR_HOST = 127.0.0.1:9700\nFLOCK_TO = 127.0.0.1:9618\nMIN_FLOCK_LEVEL = 1\n",
        )
        submit_at(pool, other_pool, "guest")
        running = (*other_pool, "condor_q", "-allusers", "-run", "-af", "RemotePool")
        pool.until(lambda: pool.run(*running).strip(), "127.0.0.1:9618")
        pool.submit("wide", 1, "universe = parallel", "machine_count = 3")
        pool.until(lambda: pool.running().get("wide"))
        used = {"wide@example": 3, "guest@example": 1}
        pool.until(
            lambda: {
                name: ad["WeightedResourcesUsed"]
                for name, ad in pool.accounts().items()
                if name in used
            },
            used,
        )
        check = pool.attempt(NEGOTIATOR, "config", "check", "--pool", "127.0.0.1")
        assert "Switching is" in check.output
        assert "Lacking" not in check.output + pool.log()
