"""Stacked limits: every one that covers a job applies."""

import json

import pytest

from tests.support.declared_pools import Site
from tests.support.local_fixtures import pool  # noqa: F401

TWO_HOSTS = """
hosts: [{name: "h[1-2]", cpus: 8, memory: 8GB}]
user_groups: {ug1: [ann, bob]}
queues: {normal: {default: true}, short: {}}
resources: {lic: {total: 100}}
"""


def test_a_user_group_on_a_queue_is_held_to_its_slots_and_told_so(pool):  # noqa: F811
    pool.configure(
        """
        hosts: [{name: test01, cpus: 16}]
        user_groups: {ug1: [user1, user2]}
        queues: {normal: {default: true}}
        limits: {ug1_normal: {users: [ug1], queues: [normal], slots: 8}}
        """,
        "pool.yaml",
    )
    pool.start().run("submit", "--user", "user1", "--count", 9, "--", "sleep", "1d")
    pool.run("reschedule")
    (host,), (limit,), why = (
        json.loads(pool.run(*words, "--json").stdout)
        for words in (["hosts"], ["limits"], ["why", 1.8])
    )
    assert len(pool.running()) == 8
    assert (host["max"], host["run"], host["free"]) == (16, 8, 8)
    assert (limit["name"], limit["used"], limit["allowed"]) == ("ug1_normal", 8, 8)
    (reason,) = why["reasons"]
    figures = [reason[key] for key in ("kind", "name", "used", "wanted", "allowed")]
    assert figures == ["limit", "ug1_normal", 8, 1, 8]


@pytest.mark.parametrize(
    ("limit", "flags", "expected"),
    [
        ("users: [ug1], slots: 3", [], 3),
        ("per_user: [ug1], slots: 3", [], 6),
        ("per_user: [all, ~bob], jobs: 1", [], 6),
        ("queues: [short], slots: 1", [], 10),
        ("queues: [short], slots: 1", ["-q", "short"], 1),
        ("per_project: [all], jobs: 2", ["-P", "x"], 2),
        ("per_host: [all], slots: 3", [], 6),
        ("hosts: [h1], slots: 0", [], 8),
        ("slots: 5", ["-n", 2], 2),
        ("jobs: 5", ["-n", 2], 5),
        ("memory: 3GB", ["--mem", "1G"], 3),
        ("per_user: [all], lic: 4", ["-R", "rusage[lic=2]"], 4),
    ],
)
def test_each_kind_of_limit(tmp_path, limit, flags, expected):
    site = Site(tmp_path, f"{TWO_HOSTS}limits: {{cap: {{{limit}}}}}")
    for user in ("ann", "bob"):
        site.submit("--user", user, "--count", 5, *flags)
    assert len(site.started()) == expected


def test_limits_a_quota_and_running_jobs_all_count_and_all_are_listed(tmp_path):
    limits = "limits: {few: {per_user: [all], jobs: 2}, narrow: {users: [ann], slots: 4}}\n"
    site = Site(tmp_path, f"{TWO_HOSTS}{limits}groups: {{g: {{quota: 4}}}}")
    site.submit("-G", "g", "--user", "ann", "--cpus", 2, "--count", 2, on="h1")
    site.submit("-G", "g", "--user", "ann")
    assert site.started() == []
    assert sorted((each["name"], each["used"]) for each in site.why(2)) == [
        ("few", 2),
        ("g", 4),
        ("narrow", 4),
    ]
