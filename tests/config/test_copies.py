"""The examples, and a configuration written out, sent to a client, or compared with another."""

import json
from dataclasses import fields
from pathlib import Path

import pytest

from negotiator.config.changes import changes
from negotiator.config.configuration import Configuration
from negotiator.config.export import write_config
from negotiator.config.load import load_config
from negotiator.policy.policy import Policy
from negotiator.policy.rules import HTCONDOR
from negotiator.resreq import request_names
from tests.config.test_pool_file import POOL
from tests.support import ROOT

EXAMPLES = sorted(p for p in (ROOT / "configs").iterdir() if p.suffix != ".service")
AWKWARD = """
    include : more
    SEC_PASSWORD = hidden
    NEGOTIATOR_PRE_JOB_RANK =
    NEGOTIATOR.PREEMPTION_RANK = regexp("$(DOLLAR)(x)$", "$ENV(SITE)")
    HFS_ROUND_ROBIN_RATE = 2
    GROUP_QUOTA_ROUND_ROBIN_RATE =
    STARTD.NUM_CPUS = 3
    """


def values(configuration):
    policy = {field.name: getattr(configuration.policy, field.name) for field in fields(Policy)}
    policy["resource_names"] = request_names(policy["resource_names"]).entries
    return policy, configuration.service, configuration.machine, configuration.htcondor


def assert_copies_agree(configuration, folder):
    (folder / "copy").mkdir()
    written = write_config(configuration, folder / "copy")
    sent = Configuration.from_json(json.loads(json.dumps(configuration.to_json())))
    for copy in (load_config(written, environ={}), sent):
        assert values(copy) == values(configuration)
        assert changes(configuration, copy) == []
    return written


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.name)
def test_an_example_loads_cleanly(path, folder):
    configuration = load_config(path, environ={})
    assert configuration.policy.groups
    assert (configuration.warnings, configuration.ignored) == ((), {})
    assert_copies_agree(configuration, folder)


def test_a_copy_needs_no_other_file_and_holds_nothing_else(load, folder):
    Path("more").write_text("LIC_LIMIT = 3")
    configuration = load(AWKWARD, environ={"SITE": "north"}, default_rules=HTCONDOR)
    Path("more").unlink()
    written = assert_copies_agree(configuration, folder)
    assert written.name == "condor_config"
    assert "hidden" not in written.read_text()


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("pool.yaml", POOL),
        ("pool.yaml", "hosts: [{name: a, cpus: 1, attributes: {a: '1e3', b: 1e30, c: 'TrUe'}}]"),
        ("condor_config", "START @=end\n a &&\n b\n@end"),
    ],
    ids=["every section", "text like a number", "several lines"],
)
def test_a_copy_is_yaml_when_it_has_to_be(load, folder, name, text):
    assert assert_copies_agree(load(text, name), folder).name == "pool.yaml"


def test_changes_are_those_of_expanded_values(load):
    old = load("X = 1\nGROUP_NAMES = a\nGROUP_QUOTA_a = $(X)\nLIC_LIMIT = 3\nOTHER = 1")
    new = load("X = 2\nGROUP_NAMES = a\nGROUP_QUOTA_a = $(X)\nPRIORITY_HALFLIFE = 60\nOTHER = 2")
    assert [str(change) for change in changes(old, new)] == [
        "GROUP_QUOTA_a: 1 -> 2",
        "LIC_LIMIT: 3 -> (not set)",
        "PRIORITY_HALFLIFE: 86400 -> 60",
    ]


def test_changes_in_the_sections_of_a_pool_file(load):
    edited = POOL.replace("slots: 8", "slots: 9").replace("  idle:\n", "").replace("ann bob", "ann")
    assert [str(c) for c in changes(load(POOL, "pool.yaml"), load(edited, "pool.yaml"))] == [
        "user_groups.students: [ann, bob] -> [ann]",
        "queues.idle: {default: false} -> (not set)",
        "limits.one.slots: 8 -> 9",
    ]
