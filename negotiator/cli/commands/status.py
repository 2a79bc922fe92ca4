"""`negotiator status`: the slots, the submitters or the negotiator."""

from collections.abc import Sequence

import click

from negotiator.cli.listing import Listing, listing_options
from negotiator.cli.options import constraint_option
from negotiator.cli.output import print_lines
from negotiator.cli.sources import source_options
from negotiator.expr import ClassAd, quote
from negotiator.model import attributes as attr
from negotiator.model.ads import all_of
from negotiator.model.devices import GPU_FAULTS
from negotiator.pools.source import AdKind, Source
from negotiator.reports.devices import device_lines
from negotiator.reports.negotiator_ad import negotiator_lines
from negotiator.reports.slots import (
    ORDER_ATTRIBUTES,
    SLOT_ATTRIBUTES,
    machine_lines,
    slot_lines,
    slot_order,
    total_lines,
)
from negotiator.reports.submitters import submitter_lines

_SUBSYSTEMS = {"startd": AdKind.SLOT, **{kind.value: kind for kind in AdKind if kind != "job"}}


@click.command("status")
@click.argument("names", nargs=-1)
@click.option("--negotiator", is_flag=True, help="Show the negotiator and its last cycles.")
@click.option("--submitters", is_flag=True, help="Show the submitters.")
@click.option(
    "--subsystem",
    type=click.Choice(list(_SUBSYSTEMS), case_sensitive=False),
    metavar="NAME",
    help="Show the ads of startd, negotiator, submitter or accounting.",
)
@click.option("--available", is_flag=True, help="Only the slots that are unclaimed.")
@click.option("--claimed", "--run", is_flag=True, help="Only the slots that are claimed.")
@click.option("--compact", is_flag=True, help="A row for each machine.")
@click.option("--gpus", is_flag=True, help="A row for each GPU, with its job, user and load.")
@click.option("--total", "--totals", is_flag=True, help="Only the totals.")
@constraint_option
@listing_options
@source_options
def command(
    source: Source,
    listing: Listing,
    names: Sequence[str],
    negotiator: bool,
    submitters: bool,
    subsystem: str | None,
    available: bool,
    claimed: bool,
    compact: bool,
    gpus: bool,
    total: bool,
    constraint: str | None,
) -> None:
    """Show a pool's slots, as condor_status does.

    NAMES are slots or machines.

    \b
    Examples:
      negotiator status --from saved-pool/
      negotiator status -constraint 'GPUs > 0' -af Name GPUs
      negotiator status -subsystem negotiator -l
    """
    kind = _kind(negotiator, submitters, subsystem)
    constraints = [
        constraint,
        " || ".join(f"Name == {name} || Machine == {name}" for name in map(quote, names)),
        'State == "Unclaimed"' if available else None,
        'State == "Claimed"' if claimed else None,
    ]

    def ask(projection: Sequence[str] | None) -> list[ClassAd]:
        return list(source.ads(kind, all_of(constraints), projection))

    if kind is AdKind.SLOT:
        also = (*ORDER_ATTRIBUTES, "ClusterId", "ProcId")  # `-af:j` shows the last two.
        ads = listing.fetch(ask, also) if listing.raw else ask(SLOT_ATTRIBUTES)
        ads.sort(key=slot_order)
    else:
        ads = ask(None)
    ads = ads[: listing.limit]
    if listing.raw or kind is AdKind.ACCOUNTING:
        listing.print(ads, source.now())
    elif kind is AdKind.NEGOTIATOR:
        print_lines(negotiator_lines(ads))
    elif kind is AdKind.SUBMITTER:
        print_lines(submitter_lines(ads))
    elif gpus:
        print_lines(device_lines(ads))
    elif total:
        print_lines(total_lines(ads))
    else:
        rows = machine_lines(ads) if compact else slot_lines(ads, source.now())
        if any(
            GPU_FAULTS in ad or (attr.spelling(attr.ASSIGNS_DEVICES) in ad and "detectedgpus" in ad)
            for ad in ads
        ):
            rows += ["", *device_lines(ads)]
        print_lines([*rows, "", *total_lines(ads)])


def _kind(negotiator: bool, submitters: bool, subsystem: str | None) -> AdKind:
    kinds = {_SUBSYSTEMS[subsystem]} if subsystem else set()
    kinds |= {AdKind.NEGOTIATOR} if negotiator else set()
    kinds |= {AdKind.SUBMITTER} if submitters else set()
    if len(kinds) > 1:
        raise click.UsageError("give only one of --negotiator, --submitters and --subsystem")
    return kinds.pop() if kinds else AdKind.SLOT
