"""`why` lists every obstacle, and only real ones."""

import re
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from negotiator.policy.site import Limit
from negotiator.reports.why import short_reasons
from tests.support import ROOT
from tests.support.builder import FITS, Pool, quotas, reasons, won
from tests.support.saved_pools import json_of, run

SNAPSHOT = ROOT / "examples" / "full-pool"


@pytest.mark.parametrize(
    ("jobs", "expected"),
    [
        ("2.2 2.4", {"pool_full", "4 of its 4.5", ("physics.hep", 6, 6)}),
        ("3.2 4.0 4.2", {"2 of its 1.5", ("physics.hep", 6, 6)}),
        ("5.1 5.2", {("physics.astro.u4", 1, 1), ("physics.astro", 1, 1.5)}),
        ("6.2", {"pool_full", ("chemistry", 4, 4)}),
        ("7.1", {("matlab", 1, 1), ("biology", 2, 1.5)}),
        ("8.0", {"job_requirements"}),
    ],
)
def test_the_reasons_in_a_real_pool(jobs, expected):
    for job in jobs.split():
        listed = json_of("why", job, "--from", SNAPSHOT)["reasons"]
        figures = {(str(r["name"]).partition("@")[0], r["used"], r["allowed"]) for r in listed}
        figures.update(re.findall(r"\d+ of its [\d.]+", str(listed)))
        assert expected <= figures | {reason["kind"] for reason in listed}


def test_a_clause_is_named_with_the_nearest_value_that_would_pass():
    said = run("why", "8.0", "--from", SNAPSHOT).stdout
    assert "`TARGET.Memory >= RequestMemory` rejects 3 of 3 slots" in said
    assert "the nearest slot has" in said
    assert "Waiting will not help" in said


def test_the_ceiling_is_blamed_only_once_it_is_the_obstacle():
    full = Pool().account("u", ceiling=4).slots(2, holder="u").slots(2, holder="v").jobs("u", 500)
    assert [reason.kind for reason in reasons(full.cycle(), "u")] == ["pool_full"]
    roomy = Pool().account("u", ceiling=4).slots(4, holder="u").slots(4).jobs("u", 500)
    (refusal,) = roomy.cycle().refusals
    assert len(refusal.jobs) == 500
    assert ["4 of 4" in reason.message for reason in refusal.reasons] == [True]


OBSTACLES = [
    "pool_full",
    "job_requirements",
    "group_quota",
    "ceiling",
    "concurrency_limit",
    "limit",
]


def pool_with(present, cpus, running, hosts):
    """A pool in which `a.u` runs some jobs and has one more, facing these obstacles."""

    def cap(kind):
        return running + cpus - 1 if kind in present else 99

    licences = running + ("concurrency_limit" not in present)
    pool = Pool(
        LIC_LIMIT=licences,
        **quotas(a=cap("group_quota"), surplus=())
        | {"NEGOTIATOR_ALLOW_QUOTA_OVERSUBSCRIPTION": True},
    )
    pool.policy = replace(pool.policy, limits=(Limit("cap", {"slots": cap("limit")}),))
    pool.account("a.u", ceiling=cap("ceiling"))
    pool.slots(running, holder="a.u", ConcurrencyLimits='"lic"')
    pool.slots(hosts, holder="other" if "pool_full" in present else None, Cpus=cpus, Big=True)
    wish = "TARGET.Unicorn" if "job_requirements" in present else "TARGET.Big"
    return pool.jobs(
        "a.u", 1, RequestCpus=cpus, ConcurrencyLimits='"lic"', Requirements=f"{FITS} && {wish}"
    )


@settings(max_examples=120)
@given(st.sets(st.sampled_from(OBSTACLES)), st.integers(1, 3), st.integers(1, 3), st.integers(1, 3))
def test_a_job_starts_once_all_that_is_listed_is_removed(present, cpus, running, hosts):
    if "job_requirements" in present or "limit" in present:
        present -= {"pool_full"}  # Other users' jobs would count against the one limit too.
    outcome = pool_with(present, cpus, running, hosts).cycle(deliverable={})
    listed = {reason.kind for refusal in outcome.refusals for reason in refusal.reasons}
    assert listed == present
    assert won(pool_with(present - listed, cpus, running, hosts).cycle(deliverable={})) == {
        "a.u": 1
    }


def test_a_startds_drain_is_named_to_the_jobs_that_it_keeps_waiting():
    pool = Pool().machine(1).machine(8, State='"Drained"', Requirements="false")
    outcome = pool.jobs("u", 1, RequestCpus=4).jobs("v", 1, RequestCpus=64).cycle()
    ((kept_out,), (too_large,)) = reasons(outcome, "u"), reasons(outcome, "v")
    assert (kept_out.kind, kept_out.lasting) == ("drain", False)
    assert kept_out.message == "it would suit n2, but a drain there keeps jobs out"
    assert (too_large.kind, too_large.lasting) == ("job_requirements", True)


def kept_busy(quota_of_a=4, backlog=9):
    """Return a pool that is full with the jobs of a, beside a group with no quota."""
    groups = {"a": quota_of_a, "z": 0}
    pool = Pool(**quotas(surplus=True, **groups)).slots(4, holder="a.ann")
    return (pool.jobs("a.ann", backlog) if backlog else pool).jobs("u", 1).jobs("z.zoe", 1)


@pytest.mark.parametrize(
    ("user", "cause", "brief"),
    [("u", "in no group", "no quota outside groups"), ("z.zoe", "z has no quota", "quota of z")],
)
def test_a_job_with_no_quota_is_told_that_it_is_passed_over(user, cause, brief):
    outcome = kept_busy().cycle()
    first, second = reasons(outcome, user)
    assert (first.kind, first.lasting, second.kind) == ("group_quota", False, "pool_full")
    assert cause in first.message
    assert "while jobs of a can use" in first.message
    assert f"{brief}, pool full" in [each.words for each in short_reasons(outcome)]


@pytest.mark.parametrize("change", [{"quota_of_a": 3}, {"backlog": 0}])
def test_a_job_in_no_group_that_would_get_a_free_core_is_told_only_of_the_full_pool(change):
    assert [each.kind for each in reasons(kept_busy(**change).cycle(), "u")] == ["pool_full"]


def test_a_bound_in_a_clause_is_not_taken_for_what_the_job_has():
    outcome = Pool().slots(1).jobs("u", 1, Requirements="TARGET.GPUs > 0").cycle()
    (reason,) = outcome.why(outcome.refusals[0].request)
    assert reason.message.endswith("rejects 1 of 1 slots: no slot has that attribute")
