"""Jobs of several parts, from the command line to their hosts."""

from itertools import permutations

import pytest

from tests.support.declared_pools import Site
from tests.support.local_fixtures import pool  # noqa: F401


def hosts_by_part(node, job="1.0"):
    parts = {}
    for entry in node.cycle()["placements"][job]:
        parts.setdefault(entry["part"], {})[entry["host"]] = entry["slots"]
    return parts


def test_each_part_is_compared_with_its_own_hosts(tmp_path):
    text = """
    hosts:
      - {name: "s[01-23]", cpus: 2, features: [singlecore]}
      - {name: "d[001-337]", cpus: 4, features: [dualcore]}
    """
    node = Site(tmp_path, text).submit("-l", "nodes=5:singlecore:ppn=2+333:dualcore:ppn=4")
    single, dual = hosts_by_part(node).values()
    assert [(host[0], slots) for host, slots in single.items()] == [("s", 2)] * 5
    assert [(host[0], slots) for host, slots in dual.items()] == [("d", 4)] * 333


def test_a_queues_feature_reaches_every_part(tmp_path):
    text = """
    hosts:
      - {name: "s[1-9]", cpus: 2, features: [singlecore]}
      - {name: "d[1-9]", cpus: 4, features: [dualcore]}
      - {name: "bs[1-5]", cpus: 8, features: [singlecore, bench]}
      - {name: "bd[1-5]", cpus: 8, features: [dualcore, bench]}
    queues: {bench: {features: [bench]}}
    """
    node = Site(tmp_path, text).submit("-q", "bench", "-l", "nodes=5:dualcore+5:singlecore")
    kinds = [[host[:2] for host in hosts] for hosts in hosts_by_part(node).values()]
    assert kinds == [["bd"] * 5, ["bs"] * 5]


@pytest.mark.parametrize(
    "hosts", list(permutations(["{name: h1, cpus: 1, gpus: 1}", "{name: h2, cpus: 1}"]))
)
@pytest.mark.parametrize("parts", list(permutations(["1:ncpus=1", "1:ncpus=1:ngpus=1"])))
def test_the_order_of_parts_and_hosts_does_not_decide(tmp_path, hosts, parts):
    node = Site(tmp_path, f"hosts: [{', '.join(hosts)}]").submit("-l", f"select={'+'.join(parts)}")
    assert hosts_by_part(node)[parts.index("1:ncpus=1")] == {"h2": 1}
    node.submit(on="h2")
    assert node.started() == []
    (reason,) = node.why(1)
    assert [reason[key] for key in ("kind", "wanted", "allowed", "lasting")] == [
        "placement",
        2,
        1,
        False,
    ]


def test_a_running_pool_starts_the_command_once_and_tells_it_its_hosts(pool):  # noqa: F811
    pool.configure('hosts: [{name: "h[1-2]", cpus: 2}]', "pool.yaml")
    line = "echo $LSB_MCPU_HOSTS $(cat $PBS_NODEFILE) >> told"
    pool.start().run("submit", "-n", 4, "-R", "span[ptile=2]", "--", line)
    pool.finish()
    assert pool.lines("told") == ["h1 2 h2 2 h1 h1 h2 h2"]


def test_a_selection_that_no_pool_could_meet_is_told_in_the_users_words(tmp_path):
    text = """
    hosts: [{name: n1, cpus: 4, attributes: {rack: 1}}]
    resources: {matlab: {total: 2}}
    """
    node = Site(tmp_path, text).submit("-R", "select[matlab>4]").submit("-R", "select[rack>1]")
    assert "`matlab > 4` rejects 1 of 1 slots: the pool has 2 matlab in all" in str(node.why("1.0"))
    assert "the nearest slot has 1" in (told := str(node.why("2.0"))) and "may change" not in told
