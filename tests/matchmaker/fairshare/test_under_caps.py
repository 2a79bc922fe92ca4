"""Shares under ceilings and limits, where the room that a wide job lacks is the cap's."""

import pytest

from tests.support.simulations import DAY, HOUR, held_at, hosts, mean_cores, simulate, stream

CEILING = {"a": {"quota": "50%", "accept_surplus": True, "ceiling": {"cpus": 8}}}
SHARED_CAPS = {
    "ceiling": {"groups": CEILING},
    "quota by resource": {"groups": {"a": {"quota": {"cpus": 8}}}},
    "limit": {
        "groups": {"a": {"quota": "100%"}},
        "limits": {"l": {"slots": 8, "users": ["u", "v"]}},
    },
}


@pytest.mark.parametrize("cap", SHARED_CAPS)
@pytest.mark.parametrize("cpus", [4, 8])
def test_two_users_halve_a_cap_whatever_their_jobs_sizes(tmp_path, cap, cpus):
    load = [stream("a.u", 120), stream("a.v", 120 // cpus, cpus=cpus, start="1h")]
    report, runs = simulate(tmp_path, load, hosts=hosts(2, 16), **SHARED_CAPS[cap])
    assert min(mean_cores(runs, name, DAY, 4 * DAY) for name in ("a.u", "a.v")) > 0.8 * 4
    assert max(held_at(runs, run.start) for run in runs.values()) == 8
    assert min(user["received_of_owed"] for user in report["users"].values()) > 0.8


def test_groups_divide_a_limit_by_their_quotas(tmp_path):
    groups = {n: {"quota": q, "accept_surplus": True} for n, q in (("a", "25%"), ("b", "75%"))}
    load = [stream("a.u", 120), stream("b.v", 60, cpus=4, start="1h")]
    limits = {"all": {"slots": 8}}
    _, runs = simulate(tmp_path, load, hosts=hosts(2, 16), groups=groups, limits=limits)
    assert mean_cores(runs, "a.", DAY, 4 * DAY) > 0.8 * 2
    assert mean_cores(runs, "b.", DAY, 4 * DAY) > 0.8 * 6


@pytest.mark.parametrize(
    "policy",
    [
        {"groups": {"a": {"quota": 8}}},
        {"groups": {"a": {"quota": 32}}, "limits": {"each": {"per_user": ["all"], "slots": 8}}},
    ],
)
def test_under_a_cap_a_wide_job_is_not_overtaken_for_ever_by_its_owners(tmp_path, policy):
    load = [stream("a.u", 8), stream("a.u", 1, cpus=4, start="1m"), stream("a.u", 60, start="2m")]
    _, runs = simulate(tmp_path, load, hosts=hosts(2, 16), **policy)
    assert next(run for run in runs.values() if run.cores == 4).start < 12 * HOUR


def test_a_job_that_never_ends_does_not_keep_a_cap_idle(tmp_path):
    load = [
        stream("a.w", 1, runtime="30d"),
        stream("a.u", 160),
        stream("a.v", 1, cpus=8, start="1h"),
    ]
    _, runs = simulate(tmp_path, load, hosts=hosts(2, 16), groups=CEILING)
    assert mean_cores(runs, "a.", 30 * HOUR, 60 * HOUR) > 0.95 * 8
