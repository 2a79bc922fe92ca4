"""`negotiator userprio`: groups and users, with their quotas, priorities and usage."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from negotiator.cli.account_edits import asked_edit, edit_options, report_edit
from negotiator.cli.listing import Listing, listing_options
from negotiator.cli.options import constraint_option
from negotiator.cli.output import print_csv, print_json, print_lines, warn
from negotiator.cli.sources import PATH, source_options
from negotiator.errors import Location, NegotiatorError, did_you_mean
from negotiator.expr import ClassAd
from negotiator.model.ads import matching, number, string
from negotiator.model.periods import parse_period
from negotiator.model.text import counted, moment, some_of
from negotiator.pools.source import AdKind, Source
from negotiator.reports import usage_history
from negotiator.reports.account_table import VIEWS, account_lines

if TYPE_CHECKING:
    from negotiator.accountant.ledger import Ledger
    from negotiator.pools.htcondor.source import HTCondorSource
    from negotiator.service.local.client import Client

DORMANT_DAYS = 30


@click.command("userprio")
@click.argument("names", nargs=-1)
@click.option("--all", is_flag=True, help="Show every column.")
@click.option("--most", is_flag=True, hidden=True)
@click.option("--quotas", is_flag=True, help="Show the groups' quotas.")
@click.option("--usage", is_flag=True, help="Show present and past usage.")
@click.option("--priority", is_flag=True, help="Show the users' priorities, the best first.")
@click.option(
    "--flat/--hierarchical", help="List the users apart from their groups, or under them."
)
@click.option("--allusers", is_flag=True, help=f"Also those unused for {DORMANT_DAYS} days.")
@click.option("--since", metavar="PERIOD", help="Show usage over the last 12h, 30d, 1y...")
@click.option("--csv", "as_csv", is_flag=True, help="With --since, print CSV.")
@click.option("--name", "negotiator", metavar="NAME", help="With --pool, which negotiator.")
@click.option("--export", type=PATH, metavar="FILE", help="Write HTCondor's Accountantnew.log.")
# Ads are always one to an account, and groups always in order, with their subtrees' sums.
@click.option(
    "--modular", "--grouporder", "--grouprollup", is_flag=True, hidden=True, expose_value=False
)
@edit_options
@constraint_option
@listing_options
@source_options
def command(
    source: Source,
    listing: Listing,
    names: Sequence[str],
    flat: bool,
    allusers: bool,
    since: str | None,
    as_csv: bool,
    negotiator: str | None,
    export: Path | None,
    constraint: str | None,
    **options: Any,
) -> None:
    """Show or change priorities and usage, as condor_userprio does.

    NAMES are groups or users. A group's row sums its subgroups.

    \b
    Examples:
      negotiator userprio -all
      negotiator userprio -quotas --from saved-pool/
      negotiator userprio --since 30d --csv
      negotiator userprio -setfactor physics.ann 2000
    """
    if as_csv and (since is None or listing.raw):
        raise click.UsageError("--csv goes with --since, and with no other form")
    if negotiator:
        if (pool := _htcondor(source)) is None:
            raise click.UsageError("--name goes with --pool")
        pool.negotiator = negotiator
    if edit := asked_edit(options):
        action, arguments = edit
        _client(source, "change accounts").edit_ledger(action, *arguments)
        report_edit(action, arguments)
    elif export:
        _export(source, export)
    elif since is not None:
        if constraint or listing.form not in (None, "json"):
            raise click.UsageError("--since goes only with NAMES, --json and --csv")
        _show_history(source, since, names, "csv" if as_csv else listing.form)
    else:
        views = [view for view in VIEWS if options[view]] or ["most"]
        _show_accounts(source, listing, names, constraint, views, flat=flat, allusers=allusers)


def _show_accounts(
    source: Source,
    listing: Listing,
    names: Sequence[str],
    constraint: str | None,
    views: Sequence[str],
    *,
    flat: bool,
    allusers: bool,
) -> None:
    now = source.now()
    ads = list(source.ads(AdKind.ACCOUNTING))
    named = _named(names, [string(ad, "name") for ad in ads])
    ads_named = (ad for ad in ads if string(ad, "name") in named)
    chosen = list(matching(ads_named, constraint, now))[: listing.limit]
    if listing.raw:
        listing.print(chosen, now)
        return
    active = [ad for ad in chosen if allusers or names or not _is_dormant(ad, now)]
    shown = set(map(id, active))
    users = sum(not ad.flag("isaccountinggroup") for ad in active)
    footer = f"Number of users: {users}"
    if dormant := len(chosen) - len(active):
        footer += f"; -allusers adds {counted(dormant, 'user')} unused for {DORMANT_DAYS} days"
    updated = max((number(ad, "lastupdate") for ad in ads), default=0) or now
    rows = account_lines(ads, views, now, flat=flat, listed=lambda ad: id(ad) in shown)
    print_lines([f"Last Priority Update: {moment(updated)}", *rows, footer])


def _named(names: Sequence[str], accounts: Sequence[str]) -> set[str]:
    """Return the accounts that the names stand for, or all if there is no name.

    A name stands for that account, with or without its domain, or for all under that group.
    """
    named = set() if names else set(accounts)
    for name in names:
        beginnings = (f"{name.lower()}.", f"{name.lower()}@")
        found = {account for account in accounts if f"{account.lower()}.".startswith(beginnings)}
        if not found:
            raise NegotiatorError(f"there is no account named {name}{did_you_mean(name, accounts)}")
        named |= found
    return named


def _is_dormant(ad: ClassAd, now: float) -> bool:
    busy = any(number(ad, name) for name in ("isaccountinggroup", "idlejobs", "resourcesused"))
    return not busy and 0 < number(ad, "lastusagetime") < now - DORMANT_DAYS * 86400


def _show_history(source: Source, period: str, names: Sequence[str], form: str | None) -> None:
    seconds = parse_period(period)
    pool = _htcondor(source)
    keeper = pool.running_negotiator() if pool else _client(source, "keep usage over time")
    history = keeper.usage_history(seconds)
    named = _named(names, [account.name for account in history.accounts])
    history = history._replace(accounts=[each for each in history.accounts if each.name in named])
    if form == "csv":
        print_csv(usage_history.history_csv(history))
    elif form == "json":
        print_json(history.to_json())
    else:
        print_lines(usage_history.history_lines(history))


def _export(source: Source, path: Path) -> None:
    from negotiator.htcondor.accountant_log import read_ledger, unfit_names, write_ledger
    from negotiator.pools.htcondor.two_ledgers import losses

    policy, way_out = source.configuration().policy, "Move it away first, or name another file"
    # The file comes first, since a running negotiator goes on adding usage to it.
    try:
        is_blank = not path.exists() or (path.is_file() and not path.stat().st_size)
        held = None if is_blank else read_ledger(path, policy)
    except NegotiatorError as error:
        raise NegotiatorError(f"{error.cause}. {way_out}", error.location) from None
    ledger = _whole_ledger(source)
    if held and (lost := list(losses(held, ledger, policy, source.now()))):
        cause = f"an export would lose {some_of(lost, 3)}, so the file stays as it is. {way_out}"
        raise NegotiatorError(cause, Location(str(path)))
    write_ledger(path, ledger, policy, source.now())
    unfit = unfit_names(ledger)
    warn(f"'{name}' is left out: HTCondor takes no name with white space" for name in unfit)
    users = counted(len(ledger.submitters.keys() - unfit), "user")
    print_lines([f"Wrote the accounts of {users} to {path}"])


def _whole_ledger(source: Source) -> "Ledger":
    from negotiator.cli.saved_source import SavedSource

    if pool := _htcondor(source):
        return pool.whole_ledger()
    if isinstance(source, SavedSource):
        source.check_one_negotiator()
    return source.state().ledger


def _htcondor(source: Source) -> "HTCondorSource | None":
    from negotiator.pools.htcondor.source import HTCondorSource

    return source if isinstance(source, HTCondorSource) else None


def _client(source: Source, ability: str) -> "Client":
    from negotiator.service.local.source import RunningSource

    if _htcondor(source):
        raise NegotiatorError(f"only the running pool can {ability}; here, use condor_userprio")
    if not isinstance(source, RunningSource):
        raise NegotiatorError(f"only the running pool can {ability}; leave out --from and --pool")
    return source.client
