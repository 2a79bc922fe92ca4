"""`negotiator edit`: change what jobs ask for."""

from collections.abc import Sequence

import click

from negotiator.cli.job_actions import chosen_jobs
from negotiator.cli.job_options import flag
from negotiator.cli.options import constraint_option, json_option
from negotiator.cli.output import print_json, warn
from negotiator.errors import NegotiatorError
from negotiator.model.text import counted
from negotiator.service.local.client import Client
from negotiator.submit import options


def _time(text: str) -> dict[str, int]:
    if text.lower() in ("none", "unlimited"):
        return {"time": 0}
    return {
        "more_time" if text.startswith("+") else "time": options.duration(text.removeprefix("+"))
    }


@click.command("edit")
@click.argument("named", nargs=-1, metavar="[JOBS]...")
@flag("--cpus", "N", "Cores.", options.positive_number)
@flag("--mem memory", "SIZE", "Memory, such as 32G; also its limit.", options.mebibytes)
@flag("--gpus", "N", "GPUs.", options.whole_number)
@flag("--time", "TIME", "The time limit: 4h, +30m for that much more, or none.", _time)
@constraint_option
@json_option
def command(
    named: Sequence[str],
    time: dict[str, int] | None,
    constraint: str | None,
    as_json: bool,
    **amounts: int | None,
) -> None:
    """Change the requests of waiting or held jobs, or the time of running ones: all, or none.

    Only an administrator may extend a running job, or pass the pool's maxima. JOBS are clusters
    (12), jobs (12.3) or owners.

    \b
    Examples:
      negotiator edit 12 --mem 64G --gpus 2
      negotiator edit 12.3 --time +2h
      negotiator edit 12 --cpus 4 --constraint 'JobStatus != 2'
    """
    changes = {name: n for name, n in amounts.items() if n is not None} | (time or {})
    if not changes:
        raise click.UsageError("give at least one of --cpus, --mem, --gpus and --time")
    if not (named or constraint):
        raise click.UsageError("name jobs (12, 12.3 or an owner), or give -constraint")
    with Client.connect() as client:
        selection = chosen_jobs(client, named, constraint)
        answer = client.call("edit", selection=selection.to_json(), changes=changes)
    if not answer["edited"]:
        raise NegotiatorError("there is no such job to edit")
    warn(answer["warnings"])
    if as_json:
        print_json({"edited": answer["edited"]})
    else:
        click.echo(f"{counted(answer['edited'], 'job')} edited.")
