"""`pool.yaml`."""

import re
import subprocess
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from negotiator.config.host_ranges import expand_hosts
from negotiator.errors import NegotiatorError
from negotiator.policy.policy import GroupPolicy
from negotiator.policy.site import Consumers, Host, Limit, Queue, Resource

POOL = """
settings: {PRIORITY_HALFLIFE: 2 * $(HOUR), GROUP_AUTOREGROUP: no}
groups:
  physics:
    quota: 60%
    accept_surplus: true
    groups:
      hep: {quota: 12.5 %, priority_factor: 500}
  génie: {quota: 24, autoregroup: yes, members: [staff, zoë]}
resources:
  Matlab: {total: 10}
  mem: {per: slot}
hosts:
  - {name: big, cpus: 16, memory: 1.5GB, disk: 2G, gpus: 2, resources: {tape: 1}}
  - &node {name: "n[09-10]", cpus: 4, memory: 512, features: [fast], attributes: {a: 1.5, b: "2"}}
  - {<<: *node, name: spare, features: }
user_groups:
  staff: [no, students]
  students: ann bob
queues:
  normal: {default: true}
  bench: {features: [fast], resreq: "select[a>1] rusage[Matlab=1]"}
  idle:
limits:
  one: {users: [staff, ~bob], queues: [normal], slots: 8, matlab: 2}
  two: {per_user: [all, ~students], per_host: [fast, BIG], mem: 1GB}
backfill: {reservations: 1}
"""


@pytest.fixture
def load_yaml(load):
    return partial(load, name="pool.yaml")


def test_every_section(load_yaml):
    configuration = load_yaml(POOL)
    policy = configuration.policy
    assert configuration.warnings == ()
    assert (policy.priority_halflife, policy.backfill.reservations) == (7200, 1)
    assert policy.groups == (
        GroupPolicy("physics", 0.6, accept_surplus=True),
        GroupPolicy("physics.hep", 0.125, priority_factor=500),
        GroupPolicy("génie", 24, True, autoregroup=True, members=("ann", "bob", "no", "zoë")),
    )
    assert policy.resources == (Resource("Matlab", 10, "job"), Resource("mem", None, "slot"))
    assert policy.concurrency_limits == {"matlab": 10}
    assert policy.hosts[0] == Host("big", 16, 1536, 2 * 2**20, {"GPUs": 2, "tape": 1})
    assert [(host.name, host.memory, host.features) for host in policy.hosts[1:]] == [
        ("n09", 512, ("fast",)),
        ("n10", 512, ("fast",)),
        ("spare", 512, ()),
    ]
    assert policy.hosts[3].attributes == {"a": 1.5, "b": "2"}
    assert (policy.default_queue, policy.queues[2]) == (Queue("normal", True), Queue("idle"))
    assert policy.limits == (
        Limit(
            "one",
            {"slots": 8, "matlab": 2},
            users=Consumers({"no", "ann", "bob"}, {"bob"}, False, ("staff", "~bob")),
            queues=Consumers({"normal"}, set(), False, ("normal",)),
        ),
        Limit(
            "two",
            {"memory": 1024},
            users=Consumers(None, {"ann", "bob"}, True, ("all", "~students")),
            hosts=Consumers({"n09", "n10", "big"}, set(), True, ("fast", "BIG")),
        ),
    )
    assert [policy.limits[0].users.covers(u) for u in ("ann", "bob", "eve")] == [True, False, False]


def test_a_file_reads_the_same_however_it_was_saved(load_yaml):
    saved = "\ufeff---" + POOL.replace("\n", "  \r\n").rstrip()
    assert load_yaml(saved).to_json() == load_yaml(POOL).to_json()


def test_the_file_wins_over_what_it_includes(load_yaml, folder):
    (folder / "etc").mkdir()
    (folder / "etc/site").write_text(
        "GROUP_NAMES = A, b\nGROUP_QUOTA_a = 5\nGROUP_QUOTA_b = 6\nGROUP_AUTOREGROUP_a = true\n"
        "NEGOTIATOR.PRIORITY_HALFLIFE = 10\n"
    )
    text = """
        include: site
        settings: {PRIORITY_HALFLIFE: 2 * $(PRIORITY_HALFLIFE)}
        groups: {a: {quota: 50%}, c: {quota: 1}}
        """
    policy = load_yaml(text, name="etc/pool.yaml").policy
    assert policy.priority_halflife == 20
    assert policy.groups == (
        GroupPolicy("A", 0.5, autoregroup=True),
        GroupPolicy("b", 6, static=True),
        GroupPolicy("c", 1, static=True),
    )


HOST = "hosts: [{name: a, cpus: 1, features: [fast]}]\n"
ALIASES = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("group: {}", "1:1: group: there is no such key (did you mean groups?)"),
        ("groups:\n  a: {}\n  a: {}", "3:3: a is repeated; it is on line 2"),
        ("groups:\n  a: {}\n  A: {}", "3:3: groups.A: it repeats a"),
        ("groups:\n  a:\n    quota: 0,25", "3:5: groups.a.quota: '0,25' is not a number"),
        ("groups:\n  a: {quota: 0,25}", "2:14: quota: inside { } the comma splits '0,25'"),
        ("settings: {GROUP_NAMES: a, b}", "1:25: GROUP_NAMES: inside { } the comma splits 'a,b'"),
        ("groups: {a: {quota: 120%}}", "1:14: groups.a.quota: a share cannot be more than 100%"),
        ("groups: {a: {autoregroup: maybe}}", "it must be true or false, but is 'maybe'"),
        ("groups: {a: {members: }}", "the list is empty"),
        ("groups:\n\ta: {}", "2:1: YAML does not allow a tab"),
        ("settings:\n  NUM_CPUS: two", "2:3: NUM_CPUS: 'two' is not a number"),
        ("settings: {PRIORITY_HALFLIVE: 1}", "did you mean PRIORITY_HALFLIFE?"),
        ("settings: {START: !Busy }", "put quotes around a value that starts with !"),
        ("include: absent", "1:1: cannot read absent"),
        ("hosts: [{name: a, cpu: 1}]", "1:19: hosts.cpu: there is no such key (did you mean cpus?"),
        ("hosts: [{name: a}]", "hosts.cpus: it is missing"),
        ("hosts: [{name: a, cpus: 1, memory: 8XB}]", "'8XB' is not a size"),
        ("hosts: [{name: n[1-2], cpus: 1}]", "put quotes around a value with brackets"),
        ("hosts: [{name: 'n[1-1000000000]', cpus: 1}]", "limit of 100,000 hosts"),
        ("hosts: [{name: 'n[1-2]', cpus: 1}, {name: N2, cpus: 1}]", "N2 is declared twice"),
        ("hosts: [{name: a, cpus: 1, features: [State]}]", "already has a meaning"),
        ("hosts: [{name: a, cpus: 1, features: [x], attributes: {x: 1}}]", "x is a number here"),
        ("resources: {matlab: {per: job}}", "it needs a total"),
        ("user_groups: {a: [b], b: [a]}", "groups contain each other"),
        ("queues: {a: {default: true}, b: {default: true}}", "a is the default queue already"),
        (HOST + "queues: {a: {features: [fats]}}", "2:25: queues.a.features: no host has the"),
        ("queues: {a: {resreq: 'select[mem>]'}}", "1:14: queues.a.resreq: "),
        ("limits: {a: {queues: [x], slots: 1}}", "1:23: limits.a.queues: there is no queue x"),
        (HOST + "limits: {a: {hosts: [b], slots: 1}}", "there is no host b"),
        ("limits: {a: {users: ['*'], jobs: 1}}", "'*' is not a name, ~name or all"),
        ("limits: {a: {users: [all, '!ann'], jobs: 1}}", "'!ann' is not a name, ~name or all"),
        ("limits: {a: {users: [all, -ann], jobs: 1}}", "'-ann' is not a name, ~name or all"),
        ("limits: {a: {users: ann; bob, jobs: 1}}", "'ann;' is not a name, ~name or all"),
        ("limits: {a: {users: [All], jobs: 1}}", "write all in lower case"),
        ("limits: {a: {jobs: 1.000}}", "'1.000' is ambiguous"),
        ("hosts:\n- name: a\n  cpus: 1\n  attributes:\n    ghz: 2,5", "'2,5' is ambiguous"),
        ("limits: {a: {matlab: 1}}", "neither a key of a limit nor a declared resource"),
        ("limits: {a: {user: [x], slots: 1}}", "there is no such key (did you mean users?)"),
        ("limits: {a: {users: [x]}}", "it caps nothing"),
        ("limits: {a: {users: [x], per_user: [y], jobs: 1}}", "users or per_user, not both"),
        ("backfill: {reservations: -1}", "greater than or equal to 0"),
        ("- a", "the file must be keys with values"),
        ("hosts:\n---\nqueues: {}", "a second YAML document"),
        ("a: &a [*a]", "no anchor &a"),
        pytest.param("a: " + "[" * 200 + "]" * 200, "limit of 120", id="nesting"),
        pytest.param(ALIASES, "limit of 1,000,000 values", id="aliases"),
    ],
)
def test_a_mistake_is_named_with_its_place(refusal, text, message):
    found = refusal(text, "pool.yaml")
    assert found.startswith("pool.yaml:")
    assert message in found


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("groups: {a: {quota: 0.6}}", "for a share write 60%"),
        ("settings: {LIC_LIMIT: 3}\nresources: {lic: {total: 2}}", "the resource lic has a total"),
        ("user_groups: {ug1: [a]}\nlimits: {a: {users: [ug2], jobs: 1}}", "did you mean ug1?"),
    ],
)
def test_a_doubtful_entry_draws_a_warning(load_yaml, text, warning):
    (found,) = load_yaml(text).warnings
    assert warning in found


def test_without_declared_hosts_the_pool_checks_the_hosts_of_limits(load_yaml):
    configuration = load_yaml("limits: {a: {hosts: [alpha], slots: 1}}")
    configuration.require_hosts(["alpha"])
    with pytest.raises(NegotiatorError, match=r"pool.yaml:1:22: .* there is no host alpha"):
        configuration.require_hosts(["beta"])


def test_host_ranges():
    assert expand_hosts("r[1-2]n[09-10,7].x") == [
        f"r{rack}n{node}.x" for rack in "12" for node in ("09", "10", "7")
    ]
    for pattern in ("n[2-1]", "n[1-2", "n[]", "n[a-b]", "a b", ""):
        with pytest.raises(NegotiatorError):
            expand_hosts(pattern)


def test_htcondors_syntax_needs_no_heavy_library():
    Path("condor_config").write_text("GROUP_NAMES = a\nGROUP_QUOTA_a = 1\n")
    script = (
        "import sys, pathlib; from negotiator.config.load import load_config;"
        "load_config(pathlib.Path('condor_config'));"
        "print({'yaml', 'pydantic', 'numpy', 'psutil'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


JUNK = [
    "",
    "[]",
    "{}",
    "~",
    "-1",
    "1e99",
    "x",
    "[[x]]",
    "{x: y}",
    "*node",
    "'$('",
    "all",
    "é",
    "1,5",
]


@settings(max_examples=150, suppress_health_check=list(HealthCheck))
@given(st.data())
def test_any_damage_gives_a_configuration_or_our_own_error(load_yaml, data):
    word = data.draw(st.sampled_from(list(re.finditer(r'\[[^]]*\]|"[^"]*"|[\w.%]+', POOL))))
    text = POOL[: word.start()] + data.draw(st.sampled_from(JUNK)) + POOL[word.end() :]
    with suppress(NegotiatorError):
        assert all(limit.caps for limit in load_yaml(text).policy.limits)
