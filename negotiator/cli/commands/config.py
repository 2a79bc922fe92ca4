"""`config get` and `config check`: what a configuration says, and what is wrong with it."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from negotiator.cli.options import json_option
from negotiator.cli.output import print_data, print_json, print_lines, warn
from negotiator.config.configuration import Configuration
from negotiator.config.coverage import ACTED_ON
from negotiator.config.group_knobs import unknown_unix_groups
from negotiator.config.load import load_config, parse_overrides, read_knobs
from negotiator.errors import NegotiatorError, did_you_mean
from negotiator.model.text import counted, printable

_FILE_OPTIONS = (
    click.option(
        "--config",
        "path",
        type=click.Path(path_type=Path),
        metavar="FILE",
        help="An HTCondor configuration or a pool.yaml. Default: the running pool's file, "
        "else that of this machine's HTCondor.",
    ),
    click.option("--allow-commands", is_flag=True, help="Run the file's `include command` lines."),
    click.option("--local-name", metavar="NAME", help="Prefer NAME.KNOB, as that daemon would."),
    click.option(
        "--set",
        "overrides",
        metavar="KNOB=VALUE",
        multiple=True,
        callback=lambda context, option, assignments: parse_overrides(assignments),
        help="Override a knob.",
    ),
    json_option,
)


def _file_options(function: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(_FILE_OPTIONS):
        function = option(function)
    return function


@click.group("config")
def command() -> None:
    """Look up settings, or check a configuration.

    \b
    Example:
      negotiator config check --config pool.yaml
    """


@command.command("get")
@click.argument("names", metavar="KNOB...", nargs=-1, required=True)
@_file_options
def get(names: Sequence[str], path: Path | None, as_json: bool, **options: Any) -> None:
    """Print the expanded value of each knob, as condor_config_val does.

    Without --json, a knob that has no value makes the exit status 1.

    \b
    Example:
      negotiator config get GROUP_NAMES PRIORITY_HALFLIFE --config condor_config
    """
    knobs, _ = read_knobs(path or _usual_file(), **options)
    values = {name: knobs.macros.get(name) for name in names}
    warn(knobs.warnings)
    if as_json:
        print_json(values)
        return
    print_data("".join(f"{value}\n" for name in names if (value := values[name]) is not None))
    if missing := [name for name, value in values.items() if value is None]:
        known = {*ACTED_ON, *map(str.upper, knobs.names())}
        hints = ("" if name.upper() in known else did_you_mean(name, known) for name in missing)
        raise NegotiatorError(f"Not defined: {', '.join(map(str.__add__, missing, hints))}")


@command.command("check")
@_file_options
@click.option(
    "--pool",
    metavar="HOST[:PORT]",
    help="Also say whether this HTCondor pool could switch to this negotiator.",
)
def check(path: Path | None, pool: str | None, as_json: bool, **options: Any) -> None:
    """Validate a configuration, and list its warnings and the settings that are not acted on.

    \b
    Example:
      negotiator config check --config /etc/condor/condor_config
    """
    if pool:
        _check_pool(pool, path, as_json, options)
        return
    path = path or _usual_file()
    if path is None:
        raise click.UsageError("name the file to check with --config")
    configuration = load_config(path, **options)
    _check_what_a_cycle_does_not_need(configuration)
    unknown = unknown_unix_groups(configuration.knobs, configuration.policy.groups)
    configuration = replace(configuration, warnings=(*configuration.warnings, *unknown))
    if as_json:
        print_json(_findings(configuration))
    else:
        _print_findings(configuration)


def _check_pool(pool: str, path: Path | None, as_json: bool, options: dict[str, Any]) -> None:
    from negotiator.htcondor.wire.address import Address
    from negotiator.service.daemon.switch_check import SwitchCheck

    addresses = [Address.parse(word) for word in pool.split(",")]
    configuration, readiness = SwitchCheck(addresses, path, warn, **options).run()
    is_safe = readiness.verdict == "safe"
    if as_json:
        lists = {name: getattr(readiness, name) for name in ("lacking", "blocked", "unknown")}
        verdict = {"checked": readiness.proved, "verdict": readiness.verdict, "safe": is_safe}
        print_json(_findings(configuration) | lists | verdict)
    else:
        _print_findings(configuration, "The configuration")
        print_lines(map(printable, ["", *readiness.lines()]))
    if not is_safe:
        raise click.exceptions.Exit(1)


def _findings(configuration: Configuration) -> dict[str, object]:
    return {
        "rules": configuration.policy.rules.name,
        **_counts(configuration),
        "warnings": configuration.warnings,
        "not_acted_on": configuration.ignored,
    }


def _print_findings(
    configuration: Configuration, unnamed: str = "The default configuration"
) -> None:
    warn(configuration.warnings)
    counts = [counted(count, noun[:-1]) for noun, count in _counts(configuration).items() if count]
    facts = ", ".join([f"{configuration.policy.rules.name} rules", *counts])
    warnings = counted(len(configuration.warnings), "warning")
    lines = [f"{configuration.path or unnamed} is valid: {facts}; {warnings}."]
    if ignored := configuration.ignored:
        lines += ["", "Not acted on:"]
        for name, reason in ignored.items():
            lines.append(f"  {name} ({configuration.knobs.location(name)}): {reason}")
    print_lines(map(printable, lines))


def _usual_file() -> Path | None:
    from negotiator.htcondor.site import config_path
    from negotiator.service.local.client import Client

    try:
        with Client.connect() as client:
            named = client.info()["config"]
    except NegotiatorError:
        return config_path(os.environ)
    return Path(named) if named else None


def _check_what_a_cycle_does_not_need(configuration: Configuration) -> None:
    """Raise if this machine's settings are bad, or if any daemon's knob cannot be expanded."""
    _ = configuration.machine
    for name in configuration.knobs.names():
        configuration.get(name)


def _counts(configuration: Configuration) -> dict[str, int]:
    sections = ("groups", "hosts", "queues", "limits")
    return {name: len(getattr(configuration.policy, name)) for name in sections}
