"""Reading the configuration of one machine's service, and changing to a new one."""

import logging
from collections import Counter

from negotiator.config.configuration import Configuration
from negotiator.config.group_knobs import unknown_unix_groups
from negotiator.config.load import load_config
from negotiator.groups.tree import GroupTree
from negotiator.model.snapshot import Snapshot
from negotiator.model.text import counted
from negotiator.policy.policy import Policy
from negotiator.pools.local.machine import Machine
from negotiator.pools.local.pool import LocalPool
from negotiator.service.local.home import Options
from negotiator.service.loop import Loop

log = logging.getLogger(__name__)


def read_configuration(options: Options, machine: Machine) -> Configuration:
    """Read the configuration that the service was started with, and adapt it to the machine."""
    path = options.config or options.home.configuration()
    return machine.adapted(load_config(path, allow_commands=True, overrides=options.overrides))


def configuration_warnings(configuration: Configuration, pool: LocalPool) -> list[str]:
    """Return the warnings about a configuration, and about the machine and GPUs that it uses."""
    with pool.lock:
        withheld = pool.devices.warnings(pool.machine.gpu_ids(configuration))
    unknown = unknown_unix_groups(configuration.knobs, configuration.policy.groups)
    return [*configuration.warnings, *unknown, *pool.machine.warnings(configuration), *withheld]


def reconfigure(pool: LocalPool, loop: Loop) -> dict[str, list[str]]:
    """Adopt the configuration as it now is, and return its `changes` and `warnings`."""
    with pool.lock:
        old = loop.policy
        changes = loop.reconfig()
        moves = _regrouped(pool.snapshot(old, pool.clock()), old, loop.policy)
    for move in moves:
        log.info("%s", move)
    warnings = configuration_warnings(loop.configuration, pool)
    return {"changes": changes + moves, "warnings": warnings}


def _regrouped(snapshot: Snapshot, old: Policy, new: Policy) -> list[str]:
    """Say how many jobs a change of policy moves from each group to another."""
    before, after = GroupTree(old), GroupTree(new)
    running: Counter[tuple[str, str]] = Counter()
    idle: Counter[tuple[str, str]] = Counter()

    def move(submitter: str) -> tuple[str, str]:
        return before.group_of(submitter).name, after.group_of(submitter).name

    running.update(move(claim.submitter) for claim in snapshot.claims if claim.end is None)
    for submitter in snapshot.submitters:
        idle[move(submitter.name)] += sum(len(request.jobs) for request in submitter.requests)
    return [
        f"{running[was, now]} running and {counted(idle[was, now], 'idle job')} of {was} "
        f"now fall to {now}"
        for was, now in sorted(running | idle)
        if was.lower() != now.lower()
    ]
