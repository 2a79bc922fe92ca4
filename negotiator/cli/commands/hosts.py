"""`negotiator hosts`: the slots of each host."""

import click

from negotiator.cli.options import json_option
from negotiator.cli.output import print_json, print_lines
from negotiator.cli.sources import source_options
from negotiator.errors import NegotiatorError, did_you_mean
from negotiator.pools.source import PoolState, Source


@click.command("hosts")
@click.argument("names", nargs=-1, metavar="[HOSTS]...")
@json_option
@source_options
def command(source: Source, names: tuple[str, ...], as_json: bool) -> None:
    """Show each host's slots, as bhosts does.

    A slot is a core here, so a job of two slots counts twice.

    \b
    Example:
      negotiator hosts node001 node002
    """
    from negotiator.reports.hosts import host_lines, host_rows

    state = source.state()
    rows = {row.host: row for row in host_rows(state.snapshot, _reserved_cores(state))}
    for name in names:
        if name not in rows:
            raise NegotiatorError(f"there is no host {name}{did_you_mean(name, rows)}")
    shown = [rows[name] for name in names or rows]
    if as_json:
        print_json([row._asdict() for row in shown])
    else:
        print_lines(host_lines(shown))


def _reserved_cores(state: PoolState) -> dict[str, float]:
    """Reservations are made afresh in each cycle, so it takes one to see them."""
    cores: dict[str, float] = {}
    if state.policy.backfill.reservations:
        from negotiator.matchmaker.cycle import run_cycle

        for booking in run_cycle(*state).reservations:
            for host, count in booking.cores.items():
                cores[host] = cores.get(host, 0) + count
    return cores
