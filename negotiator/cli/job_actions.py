"""What `rm`, `hold` and `release` share: they differ in a word."""

import time
from collections.abc import Sequence

import click

from negotiator.cli.options import constraint_option, json_option, pool_option
from negotiator.cli.output import print_json
from negotiator.errors import NegotiatorError
from negotiator.model.ads import matching
from negotiator.model.autoclusters import job_id
from negotiator.model.text import counted
from negotiator.service.connect import connect
from negotiator.service.local.selection import EVERY_JOB, Selection
from negotiator.service.schedd import Schedd


def job_action(name: str, action: str, done: str, help: str) -> click.Command:
    """Return the command `name`, which has the pool do `action` to jobs and says `done`."""

    @click.command(name, help=help)
    @click.argument("named", nargs=-1, metavar="[JOBS]...")
    @click.option("--all", "every", is_flag=True, help="Every job of yours.")
    @click.option("--reason", metavar="TEXT", help="Kept in the jobs' ads and logs.")
    @constraint_option
    @json_option
    @pool_option
    def command(
        named: Sequence[str],
        every: bool,
        reason: str | None,
        constraint: str | None,
        as_json: bool,
        pool: str | None,
    ) -> None:
        if not (named or every or constraint):
            raise click.UsageError("name jobs (12, 12.3 or an owner), or give -all or -constraint")
        if named and every:
            raise click.UsageError("give either -all or the jobs")
        with connect(pool) as schedd:
            changed = schedd.act(action, chosen_jobs(schedd, named, constraint, every), reason)
        if not changed and not every:
            raise NegotiatorError(f"there is no such job to {action}")
        if as_json:
            print_json({done: changed})
        else:
            click.echo(f"{counted(changed, 'job')} {done}.")

    return command


def chosen_jobs(
    schedd: Schedd, named: Sequence[str], constraint: str | None, every: bool = False
) -> Selection:
    """Return the jobs that a command's words and its constraint pick."""
    selection = Selection.parse(named) if named else _default_selection(schedd, every)
    return _narrowed(schedd, selection, constraint) if constraint else selection


def _default_selection(schedd: Schedd, every: bool) -> Selection:
    """Return the jobs to act on when none is named: the caller's own, as a rule.

    An administrator's constraint applies to everyone's jobs, but nobody's -all does.
    """
    return EVERY_JOB if schedd.info()["administrator"] and not every else schedd.own_jobs()


def _narrowed(schedd: Schedd, selection: Selection, constraint: str) -> Selection:
    jobs = frozenset(map(job_id, matching(schedd.jobs(selection), constraint, time.time())))
    if not jobs:
        raise NegotiatorError("no job matches the constraint")
    return Selection(jobs=jobs)
