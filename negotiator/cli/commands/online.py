"""`negotiator online`: give a device to jobs again."""

import click

from negotiator.service.local.client import Client


@click.command("online")
@click.argument("device")
def command(device: str) -> None:
    """Undo `offline`.

    \b
    Example:
      negotiator online 3
    """
    with Client.connect() as client:
        click.echo(f"{client.set_offline(device, None)} is online.")
