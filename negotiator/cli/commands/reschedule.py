"""`negotiator reschedule`: run a cycle now."""

import click

from negotiator.model.text import counted
from negotiator.service.local.client import Client


@click.command("reschedule")
def command() -> None:
    """Run a cycle now, and return when its jobs have started.

    \b
    Example:
      negotiator reschedule
    """
    with Client.connect() as client:
        click.echo(f"The cycle matched {counted(client.reschedule(), 'job')}.")
