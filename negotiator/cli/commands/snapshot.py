"""`negotiator snapshot`: save a pool as files."""

from pathlib import Path

import click

from negotiator.cli.output import warn
from negotiator.cli.sources import htcondor_options


@click.command("snapshot")
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path), metavar="DIR")
@htcondor_options
def command(folder: Path, pool: str | None, config: Path | None, allow_commands: bool) -> None:
    """Save the pool in DIR, so that `cycle DIR` decides as it does.

    \b
    Examples:
      negotiator snapshot monday/
      negotiator snapshot monday/ --pool cm.example.org
    """
    from negotiator.service.local.saving import save_running_pool, save_source

    if pool:
        from negotiator.pools.htcondor.source import connect

        save_source(connect(pool, config, warn=warn, allow_commands=allow_commands), folder)
    elif config:
        raise click.UsageError("--config goes with --pool; a running pool has its own")
    else:
        from negotiator.service.local.client import Client

        with Client.connect() as client:
            save_running_pool(client, folder)
    click.echo(f"Saved the pool in {click.format_filename(folder)}.")
