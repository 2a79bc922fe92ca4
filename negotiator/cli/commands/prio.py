"""`negotiator prio`: reorder your own jobs."""

import re
from collections.abc import Sequence

import click

from negotiator.cli.options import json_option
from negotiator.cli.output import print_json
from negotiator.errors import NegotiatorError
from negotiator.model.text import counted
from negotiator.service.local.client import Client
from negotiator.service.local.selection import Selection


@click.command("prio", context_settings={"ignore_unknown_options": True})
@click.argument("words", nargs=-1, metavar="[+N | -N] [JOBS]...")
@click.option("-p", "--priority", type=int, metavar="N", help="Set the priority to N.")
@click.option("--all", "every", is_flag=True, help="Every job of yours.")
@json_option
def command(words: Sequence[str], priority: int | None, every: bool, as_json: bool) -> None:
    """Change the order of your jobs, as condor_prio does. The highest priority goes first.

    It has no effect on other users' shares. JOBS are clusters (12), jobs (12.3) or owners.

    \b
    Examples:
      negotiator prio -p 10 12.3
      negotiator prio +5 12
    """
    steps = [word for word in words if re.fullmatch(r"[-+][0-9]{1,10}", word)]
    named = [word for word in words if word not in steps]
    if unknown := [word for word in named if word.startswith("-")]:
        raise click.NoSuchOption(unknown[0])
    if len(steps) + (priority is not None) != 1:
        raise click.UsageError("give one of -p N, +N and -N")
    if bool(named) == every:
        raise click.UsageError("name jobs (12, 12.3 or an owner), or give -all")
    with Client.connect() as client:
        selection = Selection.parse(named) if named else client.own_jobs()
        amount = int(steps[0]) if priority is None else priority
        changed = client.prioritize(selection, amount, relative=priority is None)
    if named and not changed:
        raise NegotiatorError("there is no such job in the queue")
    if as_json:
        print_json({"changed": changed})
    else:
        click.echo(f"The priority of {counted(changed, 'job')} was changed.")
