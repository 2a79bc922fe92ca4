"""`negotiator start`: run the service in the background."""

import click

from negotiator.cli.options import json_option
from negotiator.cli.output import print_json, warn
from negotiator.cli.service_options import service_options
from negotiator.service.local.background import start
from negotiator.service.local.home import Options


@click.command("start")
@service_options
@json_option
def command(options: Options, as_json: bool) -> None:
    """Start a pool on this machine, and return when it is ready.

    The pool lives in $NEGOTIATOR_HOME, by default ~/.local/state/negotiator. On a machine that
    has a shared pool, one of your own needs $NEGOTIATOR_HOME, and gives out no GPUs.

    \b
    Examples:
      negotiator start
      negotiator start --config pool.yaml
      sudo negotiator start --system --config /etc/negotiator/pool.yaml
    """
    service = start(options)
    warn(service["warnings"])
    if as_json:
        print_json(service)
    else:
        click.echo(f"The pool in {service['home']} is running, as process {service['pid']}.")
        if service["url"]:
            click.echo(f"Its page is at {service['url']}")
