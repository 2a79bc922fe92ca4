"""`negotiator reconfig`: have the service read its configuration again."""

import click

from negotiator.cli.options import json_option
from negotiator.cli.output import print_json, print_lines, warn
from negotiator.model.text import printable
from negotiator.service.local.client import Client


@click.command("reconfig")
@click.option("--dry-run", is_flag=True, help="Show what it would do, and change nothing.")
@json_option
def command(dry_run: bool, as_json: bool) -> None:
    """Adopt all of the configuration as it now is, or none of it.

    Usage, priorities and running jobs are untouched.

    \b
    Examples:
      negotiator reconfig --dry-run
      negotiator reconfig
    """
    with Client.connect() as client:
        if dry_run:
            from negotiator.cli.preview import preview_reconfig

            preview_reconfig(client, as_json)
            return
        result = client.reconfig()
    warn(result["warnings"])
    if as_json:
        print_json(result)
    else:
        print_lines(map(printable, result["changes"] or ["Nothing changed."]))
