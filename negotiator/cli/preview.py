"""What `whatif` and `reconfig --dry-run` share: running a comparison, and printing it."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from negotiator.analysis.comparison import Comparison
from negotiator.analysis.whatif import compare_scenarios, prepare_change
from negotiator.cli.output import print_json, print_lines, progress, warn
from negotiator.config.configuration import Configuration
from negotiator.pools.source import Source
from negotiator.reports.comparison_json import comparison_json
from negotiator.reports.comparison_text import comparison_lines

if TYPE_CHECKING:
    from negotiator.service.local.client import Client


def preview(source: Source, proposed: Configuration, submit_file: Path | None = None) -> Comparison:
    """Compare the next cycle with and without a change, showing warnings and progress."""
    change = prepare_change(source, proposed, submit_file, warn)
    with progress() as report:
        comparison = compare_scenarios(change, partial(report, "Matching before and after"))
    warn(comparison.after.summary.outcome.warnings)
    return comparison


def show(
    comparison: Comparison, *, as_json: bool, html: Path | None = None, everything: bool = False
) -> None:
    """Print a comparison as text or JSON, and also write its web page if `html` names a file."""
    if html:
        from negotiator.reports.html.comparison import comparison_page

        html.write_text(comparison_page(comparison), encoding="utf-8")
    if as_json:
        print_json(comparison_json(comparison))
    else:
        print_lines(comparison_lines(comparison, everything=everything))


def preview_reconfig(client: "Client", as_json: bool) -> None:
    """Show what a reconfig would do. The service reads its files, as it would then."""
    from negotiator.service.local.source import RunningSource

    show(preview(RunningSource(client), client.next_configuration()), as_json=as_json)
