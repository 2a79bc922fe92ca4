"""`negotiator cycle`: one negotiation cycle on a saved pool."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from negotiator.cli.options import html_option, json_option, rules_option
from negotiator.cli.output import print_json, print_lines, progress, warn
from negotiator.cli.process import keep_until_exit, spare_numpy_threads
from negotiator.cli.sources import PATH, open_source, pool_options
from negotiator.config.load import parse_overrides
from negotiator.matchmaker.outcome import Outcome
from negotiator.model.snapshot import Snapshot
from negotiator.pools.source import JobRun, PoolState, Source
from negotiator.reports.cycle_json import cycle_json

if TYPE_CHECKING:
    from negotiator.analysis.summary import Summary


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
    spare_numpy_threads()
    from negotiator.matchmaker.cycle import run_cycle

    started = time.process_time()
    lean = not (html and pool["pool"])  # A collector's slots cannot be loaded further afterwards.
    source = open_source(folder, overrides=parse_overrides([], rules), lean=lean, **pool)
    queue = _queue(source) if html else None
    state = source.state()
    del source  # It holds the text of the files.
    loaded = time.process_time()
    with progress() as report:
        outcome = run_cycle(*state, on_phase=lambda phase: report("Matching", 0, None))
    seconds = {"load": loaded - started, "cycle": time.process_time() - loaded}
    keep_until_exit(state, outcome)
    warn(outcome.warnings)
    if html or not as_json:
        summary = _summarize(outcome, state.snapshot)
        if html:
            html.write_text(_page(summary, state, queue), encoding="utf-8")
        if not as_json:
            from negotiator.reports.cycle_text import cycle_lines

            print_lines(cycle_lines(summary, everything=everything))
    if as_json:
        print_json(cycle_json(outcome, state.snapshot, refusals=why) | {"seconds": seconds})


def _queue(source: Source) -> list[JobRun]:
    """Load what only the page reads, and return the jobs. That comes first: a pipe is read once."""
    from negotiator.analysis.job_list import queue_of
    from negotiator.analysis.machines import MACHINE_ATTRIBUTES

    source.load_in_slots(MACHINE_ATTRIBUTES)
    return queue_of(source)


def _summarize(outcome: Outcome, snapshot: Snapshot) -> "Summary":
    from negotiator.analysis.summary import summarize

    with progress() as report:
        report("Finding why jobs stayed idle", 0, None)
        return summarize(outcome, snapshot)


def _page(summary: "Summary", state: PoolState, queue: list[JobRun] | None) -> str:
    from negotiator.analysis.overview import overview
    from negotiator.reports.html.cycle import cycle_page

    return cycle_page(overview(summary, state.policy, state.snapshot, queue))
