"""`why --rules`, on a job of four cores whose group has a quota of two."""

import json
from contextlib import closing

import pytest

from tests.support.htcondor_negotiator import ScriptedNegotiator
from tests.support.htcondor_peers import Schedd
from tests.support.saved_pools import Pool, json_of, run

QUOTA = "GROUP_NAMES = a\nGROUP_QUOTA_a = 2\n"
#: Only `strict` keeps a match from taking a group past its quota.
OBSTACLES = {"strict": ["group_quota"], "htcondor": []}


def saved(folder, config=""):
    return Pool(QUOTA + config).slots(3, Cpus=4).idle("a.ann", 1, RequestCpus=4).save(folder)


def assert_explained_under(rules, analysis):
    assert analysis["rules"] == rules
    assert [reason["kind"] for reason in analysis["reasons"]] == OBSTACLES[rules]
    assert bool(analysis["slots"]) == (not OBSTACLES[rules])


@pytest.mark.parametrize("configured", OBSTACLES)
@pytest.mark.parametrize("rules", OBSTACLES)
def test_a_saved_job_is_explained_as_a_cycle_under_those_rules_decides(tmp_path, configured, rules):
    folder = saved(tmp_path, f"NEGOTIATOR_RULES = {configured}")

    analysis = json_of("why", "1.0", "--from", folder, "--rules", rules)

    assert_explained_under(rules, analysis)
    assert_explained_under(configured, json_of("why", "1.0", "--from", folder))
    cycle = json_of("cycle", folder, "--rules", rules, "--why")
    assert analysis["reasons"] == [each for one in cycle["refusals"] for each in one["reasons"]]


def test_the_text_names_the_rules_of_a_pool_that_has_no_configuration(tmp_path):
    (saved(tmp_path) / "condor_config").unlink()
    assert "(htcondor rules)" in run("why", "1", "--from", tmp_path, "-rules", "HTCondor").stdout


def test_a_configuration_that_runs_a_command_can_be_read_under_other_rules(tmp_path):
    folder = saved(tmp_path, "include command : echo NEGOTIATOR_RULES = strict")
    analysis = json_of("why", "1", "--from", folder, "--allow-commands", "--rules", "htcondor")
    assert_explained_under("htcondor", analysis)


def test_rules_do_not_bear_on_a_job_that_runs(tmp_path):
    folder = Pool().running("ann", 1).save(tmp_path)
    analysis = json_of("why", "1.0", "--from", folder, "--rules", "htcondor")
    assert (analysis["status"], analysis["rules"]) == ("running", None)


def test_unknown_rules_are_wrong_usage(tmp_path):
    result = run("why", "1.0", "--from", saved(tmp_path), "--rules", "lax", status=2)
    assert "'lax' is not one of" in result.stderr


def test_a_job_of_an_htcondor_pool_is_explained_under_either_rules(realm, collector, cleanup):
    schedd = Schedd(realm.configuration(), "schedd.example")
    cleanup.callback(schedd.close)
    collector.schedds.append(schedd)
    for number in range(3):
        collector.add_slot(f"slot{number}@node", cpus=4)
    schedd.submit("a.ann@example", 1, cpus=4)
    config = realm.folder / "condor_config"
    config.write_text(QUOTA + "".join(f"{name} = {text}\n" for name, text in realm.knobs.items()))
    why = ["why", "1.0", "--pool", collector.address.endpoint, "--config", config]

    assert_explained_under("htcondor", json_of(*why))
    assert_explained_under("strict", json_of(*why, "--rules", "strict"))


@pytest.mark.parametrize("edit", ["", "GROUP_QUOTA_a = 8", "GROUP_QUOTA_a = ("])
def test_a_running_pool_keeps_its_rules_and_a_later_edit_of_its_file_does_not_count(pool, edit):
    pool.start(config := f"{QUOTA}NUM_CPUS = 8\n")
    pool.sleepers(1, '+AccountingGroup = "a.ann"', "request_cpus = 4")
    pool.configure(config + edit)

    def why(*words):
        return json.loads(pool.run("why", "1.0", "--json", *words).stdout)

    assert_explained_under("htcondor", why("--rules", "htcondor"))
    assert_explained_under("strict", why("--rules", "strict"))
    assert_explained_under("strict", why())
    assert pool.running() == []


def matched(*words):
    return json_of("cycle", *words)["matches"]["a.ann@example"]["count"]


@pytest.fixture
def far_pool(realm, collector, cleanup, monkeypatch):
    """A pool whose negotiator, on another machine, has a quota that our files lack."""
    negotiator = cleanup.enter_context(
        closing(ScriptedNegotiator(realm.configuration(), collector))
    )
    negotiator.knobs |= {"GROUP_NAMES": "a", "GROUP_QUOTA_a": 2}
    schedd = cleanup.enter_context(closing(Schedd(realm.configuration(), "schedd.example")))
    collector.schedds.append(schedd)
    collector.add_slot("slot@node", cpus=4)
    schedd.submit("a.ann@example", 1, cpus=4)
    for name, text in realm.knobs.items():
        monkeypatch.setenv(f"_CONDOR_{name}", str(text))
    (config := realm.folder / "condor_config").write_text("")
    monkeypatch.setenv("CONDOR_CONFIG", str(config))
    return negotiator, config, ["--pool", collector.address.endpoint, "--rules", "strict"]


@pytest.mark.parametrize("has_files", [True, False])
def test_away_from_the_negotiator_its_quotas_count(far_pool, monkeypatch, has_files):
    if not has_files:
        monkeypatch.setenv("CONDOR_CONFIG", "ONLY_ENV")
    *_, words = far_pool
    assert_explained_under("strict", json_of("why", "1.0", *words))
    assert matched(*words) == 0


def test_a_named_file_and_those_on_the_negotiators_machine_are_believed(far_pool, realm, collector):
    _, config, words = far_pool
    assert matched(*words, "--config", config) == 1
    collector.negotiators["cm"]["Machine"] = realm.configuration().get("FULL_HOSTNAME")
    assert matched(*words) == 1


@pytest.mark.parametrize(
    ("knob", "warning"),
    [("NEGOTIATOR_POOL_FILE", "name a copy with --config"), ("PRIORITY_HALFLIFE", "read here")],
)
def test_what_the_negotiator_cannot_tell_draws_a_warning(far_pool, knob, warning):
    negotiator, _, words = far_pool
    negotiator.knobs[knob] = "/etc/pool.yaml"
    assert warning in run("cycle", *words).stderr
