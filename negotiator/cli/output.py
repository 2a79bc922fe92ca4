"""Results go to standard output; warnings and progress go to standard error."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice

import click

from negotiator.model.text import printable, without_controls

_LINES_PER_WRITE = 1000

ProgressReport = Callable[[str, float, float | None], None]


def print_lines(lines: Iterable[str]) -> None:
    """Print each as one line, whatever users' text it holds."""
    rest = map(printable, lines)
    while chunk := list(islice(rest, _LINES_PER_WRITE)):
        click.echo("\n".join(chunk))


def print_data(text: str) -> None:
    """Print text whose line ends and tabs are the caller's, and none of them a user's.

    A program gets the very bytes of names that are not UTF-8, which a terminal could not show.
    """
    text = (printable if sys.stdout.isatty() else without_controls)(text, "\n\t")
    click.echo(text.encode(errors="surrogateescape"), nl=False)


def print_json(value: object) -> None:
    """Print a value as JSON: indented at a terminal, and else one line, which is much quicker."""
    click.echo(json.dumps(value, indent=2 if sys.stdout.isatty() else None))


def print_csv(rows: Iterable[Iterable[object]]) -> None:
    """Print rows as CSV, with Unix line ends."""
    import csv

    csv.writer(sys.stdout, lineterminator="\n").writerows(rows)


def warn(messages: Iterable[object]) -> None:
    """Print each message as one line of warning on standard error."""
    for message in messages:
        click.echo(f"Warning: {printable(str(message))}", err=True)


@contextmanager
def progress() -> Iterator[ProgressReport]:
    """Give a function of (step, done, total) that draws a bar, if there is a terminal to see it."""
    if not sys.stderr.isatty():
        yield lambda step, done, total: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskID, TextColumn, TimeElapsedColumn

    columns = (TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn())
    console = Console(stderr=True)
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as display:
        steps: dict[str, TaskID] = {}

        def report(step: str, done: float, total: float | None) -> None:
            if step not in steps:
                steps[step] = display.add_task(printable(step), total=total)
            display.update(steps[step], completed=done, total=total)

        yield report
