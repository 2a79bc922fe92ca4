"""`negotiator cycle`: one negotiation cycle on a saved pool."""

import time
from pathlib import Path
from typing import Any

import click

from negotiator.cli.options import html_option, json_option, rules_option
from negotiator.cli.output import print_json, print_lines, progress, warn
from negotiator.cli.process import keep_until_exit
from negotiator.cli.sources import PATH, open_source, pool_options
from negotiator.config.load import parse_overrides
from negotiator.matchmaker.outcome import Outcome
from negotiator.model.snapshot import Snapshot
from negotiator.reports.cycle_json import cycle_json


@click.command("cycle")
@click.argument("folder", metavar="DIR", type=PATH, required=False)
@rules_option
@json_option
@html_option
@click.option("--why", is_flag=True, help="With --json, add why each idle job stayed idle.")
@click.option("--all", "everything", is_flag=True, help="Cut no list short.")
@pool_options
def command(
    folder: Path | None,
    rules: str | None,
    as_json: bool,
    html: Path | None,
    why: bool,
    everything: bool,
    **pool: Any,
) -> None:
    """Run one cycle on a saved pool, and change nothing.

    DIR holds slots.ads, jobs.ads, and perhaps accounting.ads and condor_config or pool.yaml.

    \b
    Examples:
      negotiator cycle saved-pool/
      negotiator cycle saved-pool/ --rules htcondor --json
      negotiator cycle --pool cm.example.org --html pool.html
    """
    if not (folder or pool["jobs"] or pool["slots"] or pool["pool"]):
        raise click.UsageError("name a saved pool's folder, its --slots and --jobs, or a --pool")
    from negotiator.matchmaker.cycle import run_cycle

    started = time.process_time()
    state = open_source(folder, overrides=parse_overrides([], rules), lean=True, **pool).state()
    loaded = time.process_time()
    with progress() as report:
        outcome = run_cycle(*state, on_phase=lambda phase: report("Matching", 0, None))
    seconds = {"load": loaded - started, "cycle": time.process_time() - loaded}
    keep_until_exit(state, outcome)
    warn(outcome.warnings)
    if html or not as_json:
        _report(outcome, state.snapshot, html, as_text=not as_json, everything=everything)
    if as_json:
        print_json(cycle_json(outcome, state.snapshot, refusals=why) | {"seconds": seconds})


def _report(
    outcome: Outcome, snapshot: Snapshot, html: Path | None, *, as_text: bool, everything: bool
) -> None:
    from negotiator.analysis.summary import summarize
    from negotiator.reports.cycle_text import cycle_lines

    with progress() as report:
        report("Finding why jobs stayed idle", 0, None)
        summary = summarize(outcome, snapshot)
    if html:
        from negotiator.reports.html.cycle import cycle_page

        html.write_text(cycle_page(summary), encoding="utf-8")
    if as_text:
        print_lines(cycle_lines(summary, everything=everything))
