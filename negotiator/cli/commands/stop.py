"""`negotiator stop`: stop the service."""

import click

from negotiator.model.text import counted
from negotiator.service.local.client import Client


@click.command("stop")
@click.option("--kill-jobs", is_flag=True, help="End the running jobs too. They stay in the queue.")
def command(kill_jobs: bool) -> None:
    """Stop the service. Running jobs carry on, and the next start collects them.

    \b
    Examples:
      negotiator stop
      negotiator stop --kill-jobs
    """
    with Client.connect() as client:
        running = client.stop(kill_jobs=kill_jobs)
    state = "ended and back in the queue" if kill_jobs else "left running"
    click.echo(f"Stopped, with {counted(running, 'job')} {state}." if running else "Stopped.")
