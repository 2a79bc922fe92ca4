"""`negotiator report`: what each user asked for and used, between two dates."""

import time
from collections.abc import Sequence
from dataclasses import asdict
from datetime import date, datetime, timedelta

import click

from negotiator.analysis.efficiency import efficiency
from negotiator.cli.job_options import flag
from negotiator.cli.options import json_option
from negotiator.cli.output import print_csv, print_json, print_lines, warn
from negotiator.errors import NegotiatorError
from negotiator.model.periods import parse_period
from negotiator.model.text import moment
from negotiator.reports.efficiency import efficiency_csv, efficiency_lines
from negotiator.service.local.client import Client
from negotiator.service.local.selection import Selection

_USUAL_PERIOD = "30d"


def _moment(text: str) -> float:
    """Read `2030-01-20`, `2030-01-20T08:00`, or a period such as `7d` for that long ago."""
    try:
        if text[-1:].isalpha() and "-" not in text:
            return time.time() - parse_period(text)
        return datetime.fromisoformat(text).timestamp()
    except (ValueError, OverflowError):
        raise NegotiatorError("expected 2030-01-20, 2030-01-20T08:00, or 7d for then") from None


def _last_moment(text: str) -> float:
    """Read as `_moment` does, but take a date for the end of that day."""
    try:
        return _moment(str(date.fromisoformat(text) + timedelta(days=1)))
    except (ValueError, OverflowError):
        return _moment(text)


@click.command("report")
@click.argument("named", nargs=-1, metavar="[JOBS]...")
@flag("--since start", "WHEN", f"A date, or how long ago. Default: {_USUAL_PERIOD}.", _moment)
@flag("--until end", "WHEN", "The same. A date is included. Default: now.", _last_moment)
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV.")
@json_option
def command(
    named: Sequence[str], start: float | None, end: float | None, as_csv: bool, as_json: bool
) -> None:
    """Show what each user's jobs asked for and what they used, between two dates.

    JOBS are owners, clusters (12) or jobs (12.3). Without them, it covers everyone.

    \b
    Examples:
      negotiator report --since 2030-01-01 --until 2030-01-31
      negotiator report ann --since 7d --csv
    """
    now = time.time()
    end = now if end is None else end
    start = end - parse_period(_USUAL_PERIOD) if start is None else start
    if start >= end:
        raise click.UsageError("--since must be before --until")
    if as_csv and as_json:
        raise click.UsageError("give either --csv or --json")
    with Client.connect() as client:
        queued, past = list(client.queued_jobs()), list(client.past_jobs())
        is_full = len(past) >= client.configuration().service.history_limit
    oldest = past[-1].ad().number("enteredcurrentstatus", now) if past else now
    if is_full and oldest > start:
        warn([f"jobs that left before {moment(oldest)} may be missing; see MAX_HISTORY_JOBS"])
    # A job that has left meanwhile is in both.
    jobs = Selection.parse(named).among({job.id: job for job in (*queued, *past)}.values())
    rows = efficiency((job.ad() for job in jobs), start, end, now)
    if as_json:
        print_json({"start": start, "end": end, "users": list(map(asdict, rows))})
    elif as_csv:
        print_csv(efficiency_csv(rows))
    else:
        print_lines(efficiency_lines(rows, start, end))
