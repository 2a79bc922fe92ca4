"""`negotiator serve`: run the service in the foreground."""

from typing import Any

import click

from negotiator.cli.output import warn
from negotiator.cli.service_options import service_options
from negotiator.service.local.home import Options


@click.command("serve")
@service_options
def command(options: Options) -> None:
    """Run this machine's pool in the foreground, as under systemd.

    SIGHUP reconfigures it. SIGTERM and Ctrl-C stop it, and leave its jobs running.

    \b
    Example:
      negotiator serve --config pool.yaml
    """
    from negotiator.service.local.service import serve

    def ready(service: dict[str, Any]) -> None:
        warn(service["warnings"])
        click.echo(f"The pool in {service['home']} is running. Its log is {options.home.log}.")

    serve(options, ready)
