"""This machine as the hosts that a pool declares."""

import pytest

from negotiator.config.load import load_config
from negotiator.pools.local.machine import Machine


@pytest.mark.parametrize(
    ("memory", "warnings"),
    [
        ("1G", []),
        ("2G", ["the pool offers 2048 MiB of memory, and this machine has 1024"]),
    ],
)
def test_only_the_memory_that_hosts_state_is_held_against_the_machine(tmp_path, memory, warnings):
    path = tmp_path / "pool.yaml"
    path.write_text(f"hosts: [{{name: a, cpus: 1}}, {{name: b, cpus: 1, memory: {memory}}}]")
    machine = Machine("here", cpus=2, memory=1024, disk=1)
    notice, *others = machine.warnings(load_config(path, environ={}))
    assert "(a, b) are shares of this machine" in notice
    assert others == warnings
