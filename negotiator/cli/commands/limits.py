"""`negotiator limits`: how much of each limit is in use."""

import click

from negotiator.cli.options import json_option
from negotiator.cli.output import print_json, print_lines
from negotiator.cli.sources import source_options
from negotiator.pools.source import Source


@click.command("limits")
@json_option
@source_options
def command(source: Source, as_json: bool) -> None:
    """Show the limits and their use, as blimits does.

    Concurrency limits and shared resources are among them. A limit that applies to each user,
    queue, project or host has a row for each that uses it.

    \b
    Example:
      negotiator limits --from saved-pool/
    """
    from negotiator.analysis.limits import limit_rows
    from negotiator.matchmaker.caps import limits_of
    from negotiator.reports.limits import limit_lines

    state = source.state()
    rows = limit_rows(limits_of(state.policy, state.ledger), state.policy, state.snapshot)
    if as_json:
        print_json([row._asdict() for row in rows])
    else:
        print_lines(limit_lines(rows))
