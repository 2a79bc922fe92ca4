import json

import pytest

from negotiator.submit.context import own_name
from tests.support.local_pools import eventually
from tests.support.saved_pools import HALVES, Pool, json_of, run

CHANGES = [
    "GROUP_ACCEPT_SURPLUS = true",
    "GROUP_QUOTA_DYNAMIC_a = 0.75\nGROUP_QUOTA_DYNAMIC_b = 0.25",
    "GROUP_AUTOREGROUP_a = true",
    "NUM_CPUS = 6",
]


@pytest.mark.parametrize("change", CHANGES)
def test_a_preview_is_what_the_pool_then_does(pool, change):
    pool.start(config := f"{HALVES}NUM_CPUS = 4\n")
    pool.sleepers(5, '+AccountingGroup = "a.ann"')
    pool.reaches("1.1", 2)
    pool.configure(config + change)

    preview = json.loads(pool.run("whatif", pool.config, "--json").stdout)
    dry_run = json.loads(pool.run("reconfig", "--dry-run", "--json").stdout)
    assert pool.running() == ["1.0", "1.1"]
    pool.run("reconfig")

    foreseen = [job for job, slot in preview["after"]["pairs"].items() if slot]
    assert foreseen and not preview["before"]["total"]["count"]
    assert dry_run["differences"] == preview["differences"]
    eventually(lambda: len(pool.running()) > 2)
    pool.run("reschedule")
    assert pool.running() == ["1.0", "1.1", *foreseen]


def test_a_preview_keeps_the_settings_that_the_pool_was_started_with(pool):
    pool.start(f"{HALVES}NUM_CPUS = 4\n", overrides={"NUM_CPUS": "2"})

    assert "No setting that is acted on differs" in pool.run("whatif", pool.config).stdout
    assert "NUM_CPUS: 2 -> 3" in pool.run("whatif", pool.config, "--set", "NUM_CPUS=3").stdout


@pytest.mark.parametrize(
    ("member", "line", "said"),
    [(own_name(), "", f"a.{own_name()}@"), ("other", "accounting_group = a", "is not a member")],
)
def test_trial_jobs_are_charged_as_submitted_ones_are(pool, tmp_path, member, line, said):
    pool.configure(f"groups: {{a: {{quota: 100%, members: [{member}]}}}}", "pool.yaml")
    pool.start()
    (file := tmp_path / "job.sub").write_text(f"executable = /bin/true\n{line}\nqueue")

    assert said in pool.run("whatif", "--submit", file, status=int(bool(line))).output


def test_a_full_pool_shows_its_steady_state(tmp_path):
    folder = Pool(HALVES).running("a.ann", 4).running("b.bob", 4).idle("a.ann", 9).save(tmp_path)
    quotas = ["--set=GROUP_QUOTA_DYNAMIC_a=0.75", "--set=GROUP_QUOTA_DYNAMIC_b=0.25"]

    preview = json_of("whatif", *quotas, "--from", folder)

    assert preview["after"]["total"]["count"] == 0
    assert preview["settled"]["before"] == {"a.ann@example": 4, "b.bob@example": 4}
    assert preview["settled"]["after"] == {"a.ann@example": 6, "b.bob@example": 2}


def test_it_names_who_would_be_preempted(tmp_path):
    pool = Pool().running("ann", 4).idle("bob", 2).account("ann@example", Priority=9000.0)
    preempt = ["--set=NEGOTIATOR_CONSIDER_PREEMPTION=true", "--set=PREEMPTION_REQUIREMENTS=true"]

    preview = json_of("whatif", *preempt, "--from", pool.save(tmp_path))

    assert preview["before"]["preemptions"]["ann@example"]["count"] == 0
    assert preview["after"]["preemptions"]["ann@example"] == {"count": 2, "weight": 2}


def test_it_shows_what_an_upgrade_of_htcondor_would_change(tmp_path):
    """Only since 25.8.2 does a claimed slot have `RemoteUserFloor`."""
    pool = Pool(
        "NEGOTIATOR_RULES = htcondor\nNEGOTIATOR.CONDOR_VERSION = 23.9.6\n"
        "NEGOTIATOR_CONSIDER_PREEMPTION = true\nPREEMPTION_REQUIREMENTS = RemoteUserFloor == 0"
    )
    pool.running("ann", 4).idle("bob", 2).account("ann@example", Priority=9000.0)

    preview = json_of("whatif", "--set", "CONDOR_VERSION=25.14.1", "--from", pool.save(tmp_path))

    lost = [preview[when]["preemptions"]["ann@example"]["count"] for when in ("before", "after")]
    assert lost == [0, 2]


def test_it_says_which_jobs_of_a_submission_would_start(tmp_path):
    folder = Pool(HALVES).slots(4, Requirements=True).save(tmp_path)
    file = tmp_path / "job.sub"
    file.write_text("executable = /bin/true\naccounting_group = a\nqueue 3")

    started, waiting = json_of("whatif", "--submit", file, "--from", folder)["submitted"]

    assert (started["jobs"], waiting["jobs"]) == (["1.0", "1.1"], ["1.2"])
    assert [reason["kind"] for reason in waiting["reasons"]] == ["group_quota"]


def test_a_bad_proposal_is_refused(tmp_path):
    folder = Pool(HALVES).slots(1).save(tmp_path)
    result = run("whatif", "--set", "GROUP_QUOTA_DYNAMIC_a=0,25", "--from", folder, status=1)
    assert "0,25" in result.stderr


def test_under_dominant_weights_usage_is_told_in_what_the_pool_has(tmp_path):
    (config := tmp_path / "pool.yaml").write_text(
        "settings: {SLOT_WEIGHT: dominant}\nhosts: [{name: n, cpus: 16, gpus: 4}]\n"
        "groups: {a: {quota: 50%, accept_surplus: true}, b: {quota: 50%, accept_surplus: true}}"
    )
    jobs = [("a", 1)] * 4 + [("b", 0)] * 12
    (tmp_path / "jobs.ads").write_text(
        "\n".join(
            f'ClusterId = {number}\nProcId = 0\nAccountingGroup = "{group}.u"\n'
            f"JobStatus = 1\nRequirements = true\nRequestGPUs = {gpus}\n"
            for number, (group, gpus) in enumerate(jobs, start=1)
        )
    )
    hard = "--set=GROUP_ACCEPT_SURPLUS_a=false"

    lines = run("whatif", config, hard, "--from", tmp_path).stdout.splitlines()

    [whole] = [line for line in lines if line.startswith("(whole pool)")]
    assert whole.endswith("  16 cores, 4 GPUs → 14 cores, 2 GPUs")
    assert "can together weigh more than the pool" in run("cycle", tmp_path).stdout
