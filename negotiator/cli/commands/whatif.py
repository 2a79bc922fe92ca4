"""`negotiator whatif`: see a change before making it."""

from collections.abc import Sequence
from pathlib import Path

import click

from negotiator.cli.options import html_option, json_option, rules_option
from negotiator.cli.sources import PATH, source_options
from negotiator.pools.source import Source


@click.command("whatif")
@click.argument("new_config", type=PATH, required=False)
@click.option("--set", "settings", metavar="KNOB=VALUE", multiple=True, help="Change a setting.")
@rules_option
@click.option("--submit", type=PATH, metavar="FILE", help="Add the jobs of this submit file.")
@json_option
@html_option
@click.option("--all", "everything", is_flag=True, help="Also show what stays as it is.")
@source_options
def command(
    source: Source,
    new_config: Path | None,
    settings: Sequence[str],
    rules: str | None,
    submit: Path | None,
    as_json: bool,
    html: Path | None,
    everything: bool,
) -> None:
    """Compare the present policy with another, and change nothing.

    It runs the next cycle twice: as things are, and with NEW_CONFIG in place of the pool's
    configuration and with --set, --rules and --submit on top.

    \b
    Examples:
      negotiator whatif next-year.yaml
      negotiator whatif --set GROUP_ACCEPT_SURPLUS=true --from saved-pool/
      negotiator whatif --submit big.sub
    """
    if not (new_config or settings or rules or submit):
        raise click.UsageError("name a change: NEW_CONFIG, --set, --rules or --submit")
    from negotiator.analysis.proposal import proposed_configuration
    from negotiator.cli.preview import preview, show
    from negotiator.config.load import parse_overrides

    allow_commands = click.get_current_context().params["allow_commands"]
    overrides = parse_overrides(settings, rules)
    proposed = proposed_configuration(source, new_config, overrides, allow_commands)
    show(preview(source, proposed, submit), as_json=as_json, html=html, everything=everything)
