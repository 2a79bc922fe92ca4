"""`negotiator submit`."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import click

from negotiator.cli.job_options import flag, job_options
from negotiator.cli.options import pool_option
from negotiator.cli.receipts import print_receipts
from negotiator.cli.submitting import submit
from negotiator.errors import NegotiatorError
from negotiator.service.connect import connect
from negotiator.service.schedd import Build
from negotiator.submit.arrays import read_array
from negotiator.submit.context import STDIN, read_input
from negotiator.submit.options import JobOptions
from negotiator.submit.scripts.directives import Directives
from negotiator.submit.scripts.script import is_script
from negotiator.submit.scripts.slurm import SLURM, read_export


class _WithCommandLine(click.Command):
    """Keeps the words after `--` apart, which click would mix with the other arguments."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Parse the words before `--`, and pass those after it to the command as `words`."""
        end = args.index("--") if "--" in args else len(args)
        rest = super().parse_args(ctx, args[:end])
        ctx.params["words"] = args[end + 1 :] if end < len(args) else None
        return rest


@click.command("submit", cls=_WithCommandLine)
@click.argument("files", nargs=-1, metavar="[FILE [ARGUMENT]... | -- COMMAND...]")
@job_options
@click.option("--count", type=click.IntRange(1), metavar="N", help="Make N jobs.")
@flag("--array", "INDEXES", "Make an array, such as 1-100 or 1-100%10.", read_array)
@flag("--export", "LIST", "The variables that it gets, as for sbatch.", read_export)
@click.option("--wrap", metavar="LINE", help="Run LINE in a shell, as sbatch does.")
@click.option("--wait", is_flag=True, default=None, help="Wait, and exit as the jobs did.")
@click.option("--commands", metavar="FILE", help="Make a job of each line of FILE.")
@click.option("--hold", is_flag=True, default=None, help="Queue the jobs on hold.")
@click.option("-a", "--append", multiple=True, metavar="NAME=VALUE", help="Add to a submit file.")
@click.option("--dry-run", is_flag=True, help="Print each job's ad, and submit nothing.")
@click.option("--config", type=click.Path(path_type=Path), metavar="FILE", help="For --dry-run.")
@click.option("--allow-commands", is_flag=True, help="Run that file's `include command` lines.")
@click.option("--terse", is_flag=True, help="Print each cluster's first and last job.")
@click.option("--parsable", is_flag=True, help="Print only the cluster, as --after takes it.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@pool_option
def command(
    files: Sequence[str],
    words: Sequence[str] | None,
    options: JobOptions,
    export: dict[str, Any] | None,
    wrap: str | None,
    commands: str | None,
    append: Sequence[str],
    dry_run: bool,
    config: Path | None,
    allow_commands: bool,
    terse: bool,
    parsable: bool,
    as_json: bool,
    pool: str | None,
) -> None:
    """Queue jobs: all of them, or none.

    FILE is an HTCondor submit file, or a script with #SBATCH, #BSUB or #PBS lines. Without one,
    standard input is read. Flags override what the file says.

    A COMMAND keeps your folder and environment, and writes to negotiator-CLUSTER.INDEX.out.
    Each job finds its index in $NEGOTIATOR_JOB_INDEX.

    \b
    Examples:
      negotiator submit --gpus 2 --cpus 8 --mem 32G --time 4h -- python train.py
      negotiator submit -n 16 -R 'span[ptile=4] rusage[mem=2GB]' -- ./solver
      negotiator submit --dry-run analysis.sub
    """
    if config and not dry_run:
        raise click.UsageError("--config goes with --dry-run; a running pool has its own")
    build = _builder(files, words, commands, wrap, replace(options, **export or {}), append)
    if dry_run:
        from negotiator.cli.dry_run import print_jobs

        print_jobs(build, pool, config, allow_commands, as_json)
        return
    print_receipt = partial(print_receipts, as_json=as_json, terse=terse, parsable=parsable)
    with connect(pool) as schedd:
        sys.exit(submit(schedd, build, print_receipt))


def _builder(
    files: Sequence[str],
    words: Sequence[str] | None,
    commands: str | None,
    wrap: str | None,
    options: JobOptions,
    append: Sequence[str],
) -> Build:
    """Return a function that makes the jobs from whichever input was given.

    The input is read now, before the pool is kept waiting for it.
    """
    if bool(files) + (words is not None) + bool(commands) + (wrap is not None) > 1:
        raise click.UsageError("give only one of FILE, --commands, --wrap and -- COMMAND")
    if words is not None and not (words and words[0]):
        raise click.UsageError("a command must follow --")
    build: Build
    if words:
        from negotiator.submit.command_line import from_command

        build = partial(from_command, words, options=options)
    elif wrap is not None:
        from negotiator.submit.command_line import from_script, wrapped

        given = Directives(SLURM, "--wrap", {"name": "wrap"})
        build = partial(from_script, wrapped(wrap), None, (), options=options, given=given)
    elif commands:
        from negotiator.submit.command_line import from_command_list

        text, source = _read(commands)
        build = partial(from_command_list, text, source, options=options)
    else:
        name, *rest = files or ["-"]
        text, source = _read(name)
        if not is_script(text):
            return _submit_file_builder(text, source, options, [*rest, *append])
        from negotiator.submit.command_line import from_script

        path = None if name == "-" else Path(name)
        build = partial(from_script, text, path, rest, options=options)
    if append:
        raise click.UsageError("--append is for submit files")
    return build


def _submit_file_builder(
    text: str, source: str, options: JobOptions, assignments: Sequence[str]
) -> Build:
    from negotiator.submit.submit_file import SubmitFile

    if options.count or options.array:
        name = "--count" if options.count else "--array"
        raise click.UsageError(f"{name} is for commands; a submit file has its queue statement")
    if options.keep_environment is not None:
        raise click.UsageError("--export is for commands; a submit file has getenv and environment")
    if stray := [word for word in assignments if "=" not in word]:
        raise click.UsageError(f"{stray[0]} is not NAME=VALUE; to run a command, put -- before it")
    return SubmitFile(text, source, options, assignments)


def _read(name: str) -> tuple[str, str]:
    if name == "-" and sys.stdin.isatty():
        click.echo("Reading from standard input; end with Ctrl-D.", err=True)
    try:
        return read_input(name, Path()), STDIN if name == "-" else name
    except NegotiatorError as error:
        from shutil import which

        hint = "; to run a command, put -- before it" if which(name) else ""
        raise NegotiatorError(error.cause + hint, error.location) from None
