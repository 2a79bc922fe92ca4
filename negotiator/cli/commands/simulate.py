"""`negotiator simulate`: run a workload in virtual time."""

import csv
import gc
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from negotiator.analysis.simulation.workload import GroupMapping, Workload
from negotiator.cli.options import html_option, json_option, rules_option
from negotiator.cli.output import print_json, print_lines, progress, warn
from negotiator.cli.process import spare_numpy_threads
from negotiator.cli.sources import PATH
from negotiator.config.configuration import Configuration
from negotiator.config.load import load_config, parse_overrides
from negotiator.errors import NegotiatorError, did_you_mean
from negotiator.expr import ClassAd

if TYPE_CHECKING:
    from negotiator.analysis.simulation.results import SimulationSummary

#: KiB or MiB, for a machine of which a configuration does not say how much it has.
_PLENTY = 2**30
_OBJECTS_BETWEEN_COLLECTIONS = 100_000


@click.command("simulate")
@click.argument("trace", type=PATH)
@click.option("--config", "configs", type=PATH, multiple=True, metavar="FILE", help="A policy.")
@click.option("--set", "settings", metavar="KNOB=VALUE", multiple=True, help="Change a setting.")
@rules_option
@click.option("--map-user", multiple=True, metavar="USER=GROUP", help="Charge a user to a group.")
@click.option("--map-group", multiple=True, metavar="OLD=GROUP", help="Or a group of the trace.")
@click.option("--schedule", type=PATH, metavar="CSV", help="Write when each job ran.")
@html_option
@json_option
@click.option("--all", "everything", is_flag=True, help="Cut no list short.")
@click.option("--allow-commands", is_flag=True, help="Run a policy's `include command` lines.")
def command(
    trace: Path,
    configs: Sequence[Path],
    settings: Sequence[str],
    rules: str | None,
    map_user: Sequence[str],
    map_group: Sequence[str],
    schedule: Path | None,
    html: Path | None,
    as_json: bool,
    everything: bool,
    allow_commands: bool,
) -> None:
    """Play a workload through virtual time, with the real cycle.

    TRACE is in the Standard Workload Format, or the output of `sacct --parsable2`, of
    `condor_history -long` or of our `history -long` (any of them perhaps gzipped), or a YAML
    description of a load. The pool is the policy's `hosts`, or one machine of NUM_CPUS or of the
    trace's MaxProcs. Several --config options are compared side by side.

    \b
    Examples:
      negotiator simulate trace.swf.gz --config pool.yaml --map-group 1=physics
      negotiator simulate load.yaml --config now.yaml --config next.yaml --html both.html
    """
    spare_numpy_threads()
    from negotiator.analysis.simulation.results import summarize_simulation
    from negotiator.analysis.simulation.simulate import simulate
    from negotiator.analysis.simulation.traces import read_workload
    from negotiator.reports.simulation import simulation_json
    from negotiator.reports.simulation_text import simulation_lines

    if schedule and len(configs) > 1:
        raise click.UsageError("--schedule goes with one --config")
    for output in filter(None, (schedule, html)):  # Better now than after the wait.
        if not output.parent.is_dir():
            raise NegotiatorError(f"{output}: there is no folder {output.parent}")
    overrides = parse_overrides(settings, rules)
    workload = read_workload(trace)
    warn(workload.warnings)
    accounts = GroupMapping(
        _mapping(map_user, "u", {job.user for job in workload.jobs}),
        _mapping(map_group, "g", {job.group for job in workload.jobs}),
    )
    paths: Sequence[Path | None] = configs or [None]
    pools = [
        (str(path or "the defaults"), *_pool(path, overrides, allow_commands, workload, accounts))
        for path in paths
    ]
    simulations = []
    with progress() as report, _rare_garbage_collection():
        for label, configuration, hosts in pools:

            def advance(done: int, label: str = label) -> None:
                report(f"Playing under {label}", done, len(workload.jobs))

            result = simulate(workload, accounts, configuration, hosts, advance)
            simulations.append(summarize_simulation(label, result))
    _write(simulations, trace, schedule, html)
    if as_json:
        documents = list(map(simulation_json, simulations))
        print_json(documents if len(documents) > 1 else documents[0])
    else:
        print_lines(simulation_lines(simulations, everything=everything))


@contextmanager
def _rare_garbage_collection() -> Iterator[None]:
    """Make the garbage collector run seldom during the block.

    By default it runs several times a cycle, and finds the cycle's objects still in use. Outside
    the block it is off, as in any brief command.
    """
    thresholds, was_on = gc.get_threshold(), gc.isenabled()
    if not was_on:
        gc.freeze()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    gc.enable()
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
        if not was_on:
            gc.disable()


def _mapping(assignments: Sequence[str], prefix: str, known: set[str]) -> dict[str, str]:
    """Read `NAME,...=GROUP` options. A trace's user 4 is `u4`, and may be written either way."""
    mapping = {}
    for assignment in assignments:
        names, _, group = assignment.rpartition("=")
        if not (names and group):
            raise click.UsageError(f"{assignment} is not NAME=GROUP")
        for written in names.split(","):
            name = written if written in known else prefix + written
            if name not in known:
                raise NegotiatorError(f"the trace has no {written}{did_you_mean(written, known)}")
            mapping[name] = group
    return mapping


def _pool(
    path: Path | None,
    overrides: Mapping[str, str],
    allow_commands: bool,
    workload: Workload,
    accounts: GroupMapping,
) -> tuple[Configuration, list[ClassAd]]:
    """Return the pool that a service would make of the file."""
    from negotiator.pools.local.machine import GPUS, Machine
    from negotiator.pools.local.nvml import Properties

    configuration = load_config(path, allow_commands=allow_commands, overrides=overrides)
    cores = configuration.machine.cpus or workload.machine_cores or 0
    if not (cores or configuration.policy.hosts):
        raise NegotiatorError("there is no pool to play on: give a --config with hosts or NUM_CPUS")
    of_hosts = sum(host.resources.get(GPUS, 0) for host in configuration.policy.hosts)
    gpus: list[Properties] = [{"Id": str(n), "DeviceIndex": n} for n in range(of_hosts)]
    machine = Machine("simulated", cores, _PLENTY, _PLENTY, gpus)
    configuration = machine.adapted(configuration)
    warn(configuration.warnings)
    declared = {group.name.lower() for group in configuration.policy.groups}
    charged = {accounts.submitter(job).rpartition(".")[0] for job in workload.jobs}
    if declared and (unknown := sorted(n for n in charged if n and n.lower() not in declared)):
        warn([f"{path}: groups such as {unknown[0]} are not declared; --map-group maps them"])
    return configuration, machine.host_ads(configuration)


def _write(
    simulations: Sequence["SimulationSummary"],
    trace: Path,
    schedule: Path | None,
    html: Path | None,
) -> None:
    if schedule:
        from negotiator.reports.simulation import schedule_rows

        with schedule.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, lineterminator="\n").writerows(schedule_rows(simulations[0].result))
    if html:
        from negotiator.reports.html.simulation import simulation_page

        html.write_text(simulation_page(trace.name, simulations), encoding="utf-8")
