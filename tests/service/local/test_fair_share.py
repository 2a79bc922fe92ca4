"""Groups, cycles and reconfigs in a running pool."""

import json
import time

import pytest

from tests.support.local_pools import eventually

HALVES = """NUM_CPUS = 2
GROUP_NAMES = a, b
GROUP_QUOTA_DYNAMIC_a = 0.5
GROUP_QUOTA_DYNAMIC_b = 0.5
"""
SIX_JOBS = "universe=vanilla\ncmd=/bin/sleep\nargs=1d\n" + "".join(
    f'+AccountingGroup="a.{user}"\nqueue 2\n' for user in ("u3", "u1", "u2")
)
TREE = """NUM_CPUS = 2
GROUP_NAMES = p{children}
GROUP_QUOTA_DYNAMIC_p = 1
GROUP_ACCEPT_SURPLUS = true
"""


def in_use(pool):
    ads = json.loads(pool.run("userprio", "-all", "--json").stdout)
    return {ad["Name"].partition("@")[0]: n for ad in ads if (n := ad["WeightedResourcesUsed"])}


def test_a_group_at_its_quota_is_skipped_and_reconfigs_keep_its_usage(pool):
    pool.start(HALVES)
    assert "6 job(s) submitted to cluster 1." in pool.submit(SIX_JOBS).stdout
    for _ in range(4):
        pool.run("reschedule")
    [job] = pool.running()
    ad = pool.run("status", "-subsystem", "negotiator", "-l").stdout
    for cycle in range(3):
        assert f'LastNegotiationCycleSubmittersShareLimit{cycle} = ""' in ad
        assert f'LastNegotiationCycleGroupsQuotaLimit{cycle} = "a"' in ad
    assert "Group a - skipping, at or over quota (usage=1)" in pool.home.log.read_text()

    user = pool.job(job)["AccountingGroup"]
    for _ in range(3):
        assert (in_use(pool)["a"], in_use(pool)[user]) == (1, 1)
        assert pool.run("reconfig").stdout == "Nothing changed.\n"
    pool.run("reschedule")
    assert (in_use(pool)["a"], in_use(pool)[user], pool.running()) == (1, 1, [job])


def test_autoregroup_runs_both_jobs_and_lists_the_share_limit(pool):
    quotas = HALVES.replace("0.5", "0.8", 1).replace("0.5", "0.2")
    pool.start(quotas + "GROUP_AUTOREGROUP_b = TRUE\n")
    pool.sleepers(2, '+AccountingGroup="b.user"')
    pool.run("reschedule")
    assert pool.running() == ["1.0", "1.1"]
    ad = pool.client.negotiator()
    limited = [ad.get(f"LastNegotiationCycleSubmittersShareLimit{n}", "") for n in range(3)]
    assert sum(names.startswith("b.user@") for names in limited) == 1


def test_a_policy_that_preempts_in_circles_swaps_a_slot_once_in_an_interval(pool):
    circles = "NEGOTIATOR_RULES = htcondor\nPREEMPTION_REQUIREMENTS = true\n"
    pool.start("NUM_CPUS = 1\n" + circles)
    pool.sleepers(1, '+AccountingGroup="ann"')
    pool.run("reschedule")
    pool.sleepers(1, '+AccountingGroup="ben"')
    eventually(lambda: pool.running() == ["2.0"] and pool.job("1.0")["JobStatus"] == 1)
    pool.run("userprio", "-setfactor", "ben", "1e9")
    pool.run("reschedule")
    assert pool.running() == ["2.0"]
    protected = pool.service.pool.snapshot
    policy, now = pool.service.loop.policy, pool.service.loop.clock()
    assert protected(policy, now).deliverable and not protected(policy, now + 61).deliverable
    pool.run("reschedule")
    assert pool.running() == ["1.0"]


def test_charges_follow_the_time_whatever_cycles_reconfigs_and_restarts_fall_in_it(pool):
    pool.start(HALVES + "PRIORITY_HALFLIFE = 2\n")
    pool.sleepers(6, '+AccountingGroup="a.u1"')
    pool.run("reschedule")
    [lease] = pool.service.pool.inventory.leases()
    for _ in range(3):
        pool.run("reconfig")
        pool.run("reschedule")
    pool.stop()
    pool.start()
    ledger = pool.service.loop.charged_ledger()
    seconds, account = ledger.updated - lease.start, ledger.submitters[lease.submitter]
    assert account.weighted_accumulated_usage == pytest.approx(seconds, abs=1e-5)
    assert account.real_priority == pytest.approx(1 - 0.5 * 0.5 ** (seconds / 2), abs=1e-5)


def test_a_failed_reconfig_changes_nothing(pool):
    pool.start(HALVES)
    pool.sleepers(2, '+AccountingGroup="a.u1"')
    pool.configure(HALVES.replace("0.5", "1.0", 1).replace("0.5", "0,25"))
    assert f"{pool.config}:4: GROUP_QUOTA_DYNAMIC_b" in pool.run("reconfig", status=1).stderr
    pool.run("reschedule")
    assert pool.running() == ["1.0"]
    pool.run("rm", "-all")
    pool.finish()
    assert in_use(pool) == {}

    pool.configure(HALVES + "GROUP_NAMES = a, b, physics\nGROUP_QUOTA_phisics = 1\n")
    assert "did you mean" in pool.run("reconfig").stderr


def test_a_reconfig_says_what_changed_and_starts_what_now_fits(pool):
    pool.start("NUM_CPUS = 1")
    pool.sleepers(2)
    pool.configure("NUM_CPUS = 2")
    assert pool.run("reconfig").stdout == "NUM_CPUS: 1 -> 2\n"
    eventually(lambda: pool.running() == ["1.0", "1.1"])


@pytest.mark.parametrize("children", ["", ", p.y"], ids=["removed", "renamed"])
def test_a_group_that_leaves_the_configuration_keeps_its_past(pool, children):
    pool.start(TREE.format(children=", p.x"))
    pool.sleepers(3, '+AccountingGroup="p.x.u"')
    pool.run("reschedule")
    for name in ("p.x", "p.x.u"):
        pool.run("userprio", "-setaccum", name, 360_000)
    pool.run("userprio", "-setfactor", "p.x.u", 77)
    pool.configure(TREE.format(children=children))
    assert "2 running and 1 idle job of p.x now fall to p" in pool.run("reconfig").stdout
    row = next(r for r in pool.run("userprio", "-usage").stdout.splitlines() if r.split()[0] == "p")
    assert row.split()[1] == "2"
    assert float(row.split()[2]) == pytest.approx(100, abs=0.1)
    if children:
        pool.client.edit_ledger("rename", "p.x", "p.y")
        carried = pool.account("p.y.u")
        assert (carried["PriorityFactor"], carried["WeightedAccumulatedUsage"] // 1000) == (77, 360)


def test_starting_its_own_matches_triggers_no_cycle(pool):
    pool.start("NUM_CPUS = 1")
    eventually(lambda: pool.service.loop.cycles)
    pool.script("echo up > started; exec sleep 1d")
    pool.lines("started")
    time.sleep(0.1)
    assert [cycle.counts["Matches"] for cycle in pool.service.loop.cycles] == [1, 0]


def test_cycles_come_at_the_interval_unasked(pool):
    pool.start("NEGOTIATOR_INTERVAL = 1\nNEGOTIATOR_MIN_INTERVAL = 1000")
    assert eventually(lambda: len(pool.service.loop.cycles) >= 2)


@pytest.mark.parametrize("rules", ["strict", "htcondor"])
def test_the_machines_settings_make_its_slot(pool, rules):
    pool.start(
        f"NEGOTIATOR_RULES = {rules}\nNUM_CPUS = 64\nMEMORY = 1000\nSTART = Banned =!= true\n"
        "MACHINE_RESOURCE_Dongles = d1, d2\n"
    )
    pool.sleepers(1, "+Banned = true")
    assert "no slot could ever match" in pool.sleepers(1, "request_memory = 1001").stderr
    pool.script("echo $_CONDOR_AssignedDongles >> got; exec sleep 1d", "request_dongles=1", count=3)
    pool.run("reschedule")
    assert pool.running() == ["3.0", "3.1"]
    assert sorted(pool.lines("got", 2)) == ["d1", "d2"]


def test_a_snapshot_repeats_the_pools_decisions(pool):
    pool.start(HALVES.replace("= 2", "= 8"))
    pool.sleepers(1, '+AccountingGroup="a.u1"')
    pool.run("reschedule")
    pool.service.pool.draining = True
    pool.submit(SIX_JOBS)
    pool.run("userprio", "-setfactor", "a.u2", 10)
    for _ in range(2):
        pool.run("snapshot", "saved")
    matches = pool.service.loop.cycle().matches
    saved = json.loads(pool.run("cycle", "saved", "--json").stdout)
    assert len(matches) == 3
    assert {job for job, slot in saved["pairs"].items() if slot} == {str(m.job) for m in matches}
    assert "would replace condor_config" in pool.run("snapshot", ".", status=1).stderr


def test_a_client_can_rebuild_the_pool_and_gets_the_same_cycle(pool):
    from negotiator.matchmaker.cycle import run_cycle
    from negotiator.service.local.remote_state import pool_state

    pool.start(HALVES.replace("= 2", "= 8"))
    pool.sleepers(1, '+AccountingGroup="a.u4"')
    pool.run("reschedule")
    pool.service.pool.draining = True
    pool.submit(SIX_JOBS)
    tried = [match.job for match in run_cycle(*pool_state(pool.client)).matches]
    assert tried == [match.job for match in pool.service.loop.cycle().matches] != []
