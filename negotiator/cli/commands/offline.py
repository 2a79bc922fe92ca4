"""`negotiator offline`: keep a device from jobs."""

import click

from negotiator.service.local.client import Client


@click.command("offline")
@click.argument("device")
@click.option("--reason", default="by an administrator", metavar="TEXT", help="For why and status.")
def command(device: str, reason: str) -> None:
    """Give a device to no new job, until `online`. A job that has it runs on.

    DEVICE is its number in `status`, or the beginning of its id.

    \b
    Example:
      negotiator offline 3 --reason 'the fan is broken'
    """
    with Client.connect() as client:
        click.echo(f"{client.set_offline(device, reason)} is offline.")
