"""`negotiator drain`: keep the machine free of jobs, now or for a set time."""

import time

import click

from negotiator.cli.job_options import flag
from negotiator.cli.output import print_lines, warn
from negotiator.model.maintenance import Drain
from negotiator.model.text import counted, some_of
from negotiator.service.local.client import Client
from negotiator.submit.moments import slurm_moment
from negotiator.submit.options import duration

_MOST_NAMED = 5


@click.command("drain")
@flag("--at start", "WHEN", "Not now, but at 16:00, now+2hours or 2030-01-20T08:00.", slurm_moment)
@flag("--for seconds", "TIME", "End by itself after 4h, 2d...", duration)
@flag("--until end", "WHEN", "End by itself then.", slurm_moment)
@click.option("--reason", metavar="TEXT", help="For why and submit to tell users.")
@click.option("--requeue", is_flag=True, help="When it begins, put running jobs back in the queue.")
@click.option("--cancel", is_flag=True, help="End the drain, or call it off.")
def command(
    start: int | None,
    seconds: int | None,
    end: float | None,
    reason: str | None,
    requeue: bool,
    cancel: bool,
) -> None:
    """Start no jobs, until --cancel or for a set time. Running jobs carry on.

    Before a drain with --at, only jobs whose time limit ends by then are started. A new drain
    replaces the last, and it outlasts a restart.

    \b
    Examples:
      negotiator drain --reason 'a new driver'
      negotiator drain --at 2030-01-20T08:00 --for 4h --requeue
      negotiator drain --cancel
    """
    if cancel and (start or seconds or end or reason or requeue):
        raise click.UsageError("--cancel goes with no other option")
    if seconds and end:
        raise click.UsageError("give either --for or --until")
    ends = (start or time.time()) + seconds if seconds else end
    drain = None if cancel else Drain(start or 0, ends, reason or "by an administrator", requeue)
    with Client.connect() as client:
        in_the_way = client.call("drain", order=drain)
    if drain is None:
        click.echo("The machine starts jobs again.")
        return
    sentence = drain.sentence(time.time())
    print_lines([f"{sentence[0].upper()}{sentence[1:]}."])
    if in_the_way:
        fate = "will go back to the queue" if requeue else "may run on into the drain"
        warn([f"{counted(len(in_the_way), 'job')} {fate}: {some_of(in_the_way, _MOST_NAMED)}"])
