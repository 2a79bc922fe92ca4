"""`negotiator hosts`: the slots of each host."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from negotiator.cli.options import json_option
from negotiator.cli.output import print_json, print_lines, warn
from negotiator.cli.sources import source_options
from negotiator.errors import NegotiatorError, did_you_mean
from negotiator.pools.source import PoolState, Source

if TYPE_CHECKING:
    from negotiator.matchmaker.outcome import Reservation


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
    from negotiator.analysis.hosts import HOST_ATTRIBUTES, host_rows
    from negotiator.reports.hosts import host_lines

    source.load_in_slots(HOST_ATTRIBUTES)
    state = source.state()
    rows = {row.host: row for row in host_rows(state.snapshot, _reservations(state))}
    for name in names:
        if name not in rows:
            raise NegotiatorError(f"there is no host {name}{did_you_mean(name, rows)}")
    shown = [rows[name] for name in names or rows]
    if source.is_one_machine:
        from negotiator.pools.local.machine import shares_notice

        warn(shares_notice(state.policy.hosts))
    if as_json:
        print_json([row._asdict() for row in shown])
    else:
        print_lines(host_lines(shown))


def _reservations(state: PoolState) -> Sequence["Reservation"]:
    """Return the pool's reservations. They are made afresh in each cycle, so this runs one."""
    if not state.policy.holds_room:
        return ()
    from negotiator.matchmaker.cycle import reservations_of

    return reservations_of(*state)
