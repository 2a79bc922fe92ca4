"""The options that `start` and `serve` share."""

import os
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import click

from negotiator.cli.options import with_options
from negotiator.cli.output import warn
from negotiator.errors import NegotiatorError
from negotiator.service.local.home import (
    HTTP_KNOB,
    SHARED_HOME,
    Home,
    Options,
    homes_to_try,
    named_home,
    own_home,
    shared_pool_exists,
)

_OPTIONS = (
    click.option(
        "--config",
        type=click.Path(path_type=Path),
        metavar="FILE",
        help="By default the last one given, or pool.yaml or condor_config in the pool's folder.",
    ),
    click.option("--forget-config", is_flag=True, help="Do not reuse the last --config."),
    click.option("--system", is_flag=True, help=f"As root: serve every user, from {SHARED_HOME}."),
    click.option("--http", metavar="[HOST:]PORT", help="Serve a read-only page, and /metrics."),
)


def service_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options to a command, which gets them as `options`."""

    @wraps(command)
    def run(
        *, config: Path | None, forget_config: bool, system: bool, http: str | None, **others: Any
    ) -> None:
        if config and forget_config:
            raise click.UsageError("give either --config or --forget-config")
        overrides = {HTTP_KNOB: http} if http else {}
        home = _shared_home() if system else _private_home()
        options = Options(home, config and config.absolute(), overrides, forget_config)
        command(options=options, **others)

    return with_options(run, _OPTIONS)


def _private_home() -> Home:
    """Return the folder of the user's own pool, or raise if that would hide a shared pool.

    A user's own pool would take that user's commands, and jobs, out of the shared one.
    """
    home = own_home()
    if shared_pool_exists() and not named_home():
        raise NegotiatorError(
            f"this machine has a shared pool, in {SHARED_HOME}, which `negotiator submit` reaches "
            "with no start. If it is stopped, an administrator runs `negotiator start --system`. "
            f"For a pool of your own, which gets no GPUs, set NEGOTIATOR_HOME={home.folder}"
        )
    return home


def _shared_home() -> Home:
    if os.geteuid() != 0:
        raise NegotiatorError("--system needs root, which runs each job as the user who submits it")
    if not homes_to_try()[-1].is_shared:
        warn(["commands reach the shared pool only where NEGOTIATOR_HOME is not set"])
    SHARED_HOME.mkdir(parents=True, exist_ok=True)
    SHARED_HOME.chmod(0o755)  # whatever root's umask is
    return Home(SHARED_HOME)
