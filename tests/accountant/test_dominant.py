"""Dominant weights, and quotas and ceilings by resource."""

import pytest

from negotiator.config.load import load_config
from negotiator.errors import NegotiatorError
from tests.support.builder import Pool, reasons, won


def server(rules="strict", **knobs):
    consumption = {
        f"Consumption{name}": f"TARGET.Request{name}" for name in ("Cpus", "Memory", "GPUs")
    }
    return Pool(rules, **knobs).machine(
        64, GPUs=8, MachineResources='"Cpus Memory GPUs"', **consumption
    )


def test_equal_quotas_give_equal_gpus_whatever_the_cores_beside_them():
    halves = {"GROUP_NAMES": "a, b", "GROUP_QUOTA_DYNAMIC_a": 0.5, "GROUP_QUOTA_DYNAMIC_b": 0.5}
    for rules in ("strict", "htcondor"):
        pool = server(rules, SLOT_WEIGHT="dominant", **halves)
        pool.jobs("a.x", 9, RequestGPUs=1).jobs("b.x", 9, RequestGPUs=1, RequestCpus=8)
        assert won(pool.advance()) == {"a.x": 4, "b.x": 4}
        after = pool.cycle()
        assert (after.pool_size, after.groups["a"].usage, after.groups["b"].usage) == (64, 32, 32)


@pytest.mark.parametrize("weight", ["dominant", "Cpus"])
@pytest.mark.parametrize(("cpus", "expected"), [(1, 3), (16, 3), (32, 2)])
def test_a_quota_of_gpus_caps_gpus_and_nothing_else(weight, cpus, expected):
    pool = server(SLOT_WEIGHT=weight, GROUP_NAMES="a", GROUP_RESOURCE_QUOTA_a="gpus=3")
    outcome = pool.jobs("a.x", 9, RequestGPUs=1, RequestCpus=cpus).cycle(deliverable={})
    assert won(outcome) == {"a.x": expected}
    assert outcome.groups["a"].subtree_quota == 24
    if expected == 3:
        (reason,) = reasons(outcome, "a.x")
        assert (reason.kind, reason.name, reason.used, reason.allowed) == ("group_quota", "a", 3, 3)
        assert outcome.groups_quota_limit == ["a"]


def test_ceilings_by_resource_hold_for_a_subtree_and_for_a_user_even_with_surplus():
    pool = server(GROUP_NAMES="a, a.b", GROUP_ACCEPT_SURPLUS=True, GROUP_CEILING_a="gpus=5")
    pool.account("a.x", resource_ceilings={"gpus": 1})
    for name in ("a.x", "a.b.y"):
        pool.jobs(name, 9, RequestGPUs=1)
    outcome = pool.cycle(deliverable={})
    assert won(outcome) == {"a.x": 1, "a.b.y": 4}
    assert [(r.kind, r.name) for r in reasons(outcome, "a.x")] == [
        ("ceiling", "a"),
        ("ceiling", "a.x"),
    ]


def group_of(tmp_path, text):
    (tmp_path / "pool.yaml").write_text(f"groups:\n  a: {text}\n")
    return load_config(tmp_path / "pool.yaml", environ={}).policy.groups[0]


def test_amounts_are_read_from_yaml(tmp_path):
    group = group_of(tmp_path, "{quota: {gpus: 4, memory: 2GB}, ceiling: {cores: 6}}")
    assert (group.resource_quota, group.ceiling) == ({"gpus": 4, "memory": 2048}, {"cpus": 6})


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("{quota: {gpu: 4}}", "did you mean gpus"),
        ("{quota: {gpus: -1}}", "not an amount"),
        ("{quota: {gpus: 4GB}}", "takes no unit"),
        ("{quota: {cpus: 1, cores: 2}}", "given twice"),
        ("{ceiling: 4}", "amounts by resource"),
    ],
)
def test_bad_amounts_are_refused_with_their_line(tmp_path, text, cause):
    with pytest.raises(NegotiatorError, match=f"pool.yaml:2.*{cause}"):
        group_of(tmp_path, text)


def test_an_administrator_sets_and_lifts_a_ceiling_by_resource(pool):
    pool.start("NUM_CPUS = 8\nMACHINE_RESOURCE_GPUs = 4")
    pool.run("userprio", "-setceil", "ann", "gpus=1")
    assert "did you mean gpus" in pool.run("userprio", "-setceil", "ann", "gpu=1", status=1).stderr
    pool.stop()
    pool.start().run("submit", "--user", "ann", "--gpus", 1, "--count", 3, "--", "sleep", "1d")
    pool.run("reschedule")
    assert pool.running() == ["1.0"]
    assert "gpus=1" in pool.run("userprio", "-all").stdout
    assert "1/1" in pool.run("limits").stdout
    pool.run("userprio", "-setceil", "ann", -1)
    pool.run("reschedule")
    assert len(pool.running()) == 3
