"""`negotiator move config`. What HTCondor makes of the files is tested in a real pool."""

import re

import pytest

from negotiator.config.load import load_config
from negotiator.service.move.left_behind import IN_EVERY_POOL
from tests.support import ROOT

POOL_YAML = """
settings:
  UID_DOMAIN: lab
  MACHINE_RESOURCE_GPUs: 2
  PRIORITY_HALFLIFE: 60
  START: Owner != "$(DOLLAR)(x)"
groups:
  vision: {quota: {gpus: 1}, members: [ann]}
  guests: {quota: 25%, accept_surplus: true}
  speech: {quota: 25%, accept_surplus: true, members: [bob]}
queues:
  short: {default: true, max_time: 10m, resreq: "select[maxmem>1GB]"}
limits:
  each_user: {per_user: [all], jobs: 3}
"""


def move(pool, text=POOL_YAML, *words, status=0):
    pool.configure(text, "pool$(x).yaml")
    return pool.run("move", "config", "out", "--config", pool.config, *words, status=status)


def read(pool, name="central-manager.config"):
    return load_config(pool.folder / "out" / name, environ={})


def test_the_daemon_gets_the_policy_of_one_machine_from_the_same_file(pool):
    said = move(pool, POOL_YAML, "--manager", "gpu1.lab").stdout
    assert {path.name for path in pool.folder.iterdir()} == {"out", pool.config.name}
    assert "resreq of the queues short" in said
    assert "condor_token_create -identity condor@gpu1.lab" in said
    policy = read(pool).policy
    assert (policy.rules.name, policy.priority_halflife) == ("strict", 60)
    assert policy.dominant_weights and policy.caps_by_user
    assert [limit.name for limit in policy.limits if limit.kind == "limit"] == ["each_user"]
    pool.configure(POOL_YAML.replace(": 60", ": 70"), pool.config.name)
    assert read(pool).policy.priority_halflife == 70
    late = load_config(None, environ={"_CONDOR_NEGOTIATOR_POOL_FILE": str(pool.config)})
    assert "counts only in the files" in late.warnings[0]


def test_it_prints_all_that_the_manual_says_is_not_carried_over_and_the_reverse(pool):
    page = (ROOT / "docs/several-servers.md").read_text().partition("| What | Instead |")[2]
    rows = re.findall(r"^\| (.*) \| (.*) \|$", page, re.MULTILINE)
    assert rows == list(IN_EVERY_POOL.items())
    said = move(pool).stdout
    assert all(f"  - {what}. {instead}\n" in said for what, instead in rows)


def test_it_names_each_command_that_needs_the_service_of_one_machine():
    files = (ROOT / "negotiator/cli/commands").glob("*.py")
    calling = {path.stem for path in files if "Client.connect(" in path.read_text()}
    only_if_it_runs = {"config", "snapshot"}
    named = set(re.findall("`(.*?)`", " ".join(IN_EVERY_POOL)))
    assert calling - named == {"demo", *only_if_it_runs}


def test_a_server_gets_the_rules_for_jobs_and_not_the_first_machines_hardware(pool):
    move(pool)
    server = read(pool, "execute.config")
    assert server.get("START") == 'Owner != "$(x)"'
    assert (server.get("UID_DOMAIN"), server.get("MACHINE_RESOURCE_GPUs")) == ("lab", None)


def test_the_map_has_the_groups_that_one_machine_would_let_each_user_charge(pool):
    move(pool)
    manager = read(pool)
    listed = manager.get("CLASSAD_USER_MAPDATA_Groups").split("\n")
    assert list(map(str.strip, listed)) == ["* ann vision", "* bob speech,guests"]
    assert '?: "<none>,guests"' in manager.get("JOB_TRANSFORM_Account")


def test_where_a_unix_group_is_a_member_an_unknown_user_gets_no_group(pool):
    said = move(pool, "groups: {staff: {quota: 1, members: ['@root']}}").stdout
    assert "Later changes to the Unix groups root" in said
    assert "* root staff" in read(pool).get("CLASSAD_USER_MAPDATA_Groups")
    assert '?: ""' in read(pool).get("JOB_TRANSFORM_Account")


@pytest.mark.parametrize(
    ("text", "words"),
    [("{}", ["--manager", "a\nALLOW_WRITE = *"]), ("settings: {UID_DOMAIN: 'a *'}", [])],
)
def test_a_name_that_would_be_more_than_a_name_is_refused(pool, text, words):
    assert "is not a host's or a domain's name" in move(pool, text, *words, status=1).stderr
    assert not (pool.folder / "out").exists()


def test_only_its_own_files_are_replaced(pool):
    move(pool)
    move(pool)
    theirs, ours = pool.folder / "out/execute.config", pool.folder / "out/central-manager.config"
    theirs.write_text("START = false\n")
    before = ours.read_text()
    assert "did not write it" in move(pool, "{}", status=1).stderr
    assert (theirs.read_text(), ours.read_text()) == ("START = false\n", before)
