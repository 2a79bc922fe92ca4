"""`negotiator shadow`: compare each cycle of HTCondor's negotiator with ours."""

import signal
import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache, partial
from itertools import islice
from math import inf
from pathlib import Path

import click

from negotiator.cli.options import json_option
from negotiator.cli.output import print_json, print_lines, progress, warn
from negotiator.cli.sources import htcondor_options
from negotiator.model.periods import parse_period

_REMEMBERED_WARNINGS = 100


@click.command("shadow")
@htcondor_options
@click.option("--name", metavar="NAME", help="Which negotiator, if the pool has several.")
@click.option("--cycles", type=click.IntRange(1), metavar="N", help="Stop after N cycles.")
@click.option("--for", "period", metavar="TIME", help="Stop after a time such as 90m or 2w.")
@click.option(
    "--save",
    type=click.Path(file_okay=False, path_type=Path),
    default="shadow-differences",
    show_default=True,
    metavar="DIR",
    help="Where to save the cycles that differ.",
)
@click.option(
    "--keep",
    type=click.IntRange(1),
    default=20,
    show_default=True,
    metavar="N",
    help="Keep the latest N of them.",
)
@json_option
def command(
    pool: str | None,
    config: Path | None,
    allow_commands: bool,
    name: str | None,
    cycles: int | None,
    period: str | None,
    save: Path,
    keep: int,
    as_json: bool,
) -> None:
    """Compare each cycle of HTCondor's negotiator with ours, and change nothing.

    It needs only READ rights. Without --cycles or --for it runs until Ctrl-C or SIGTERM, and then
    prints its report.

    \b
    Examples:
      negotiator shadow --pool cm.example.org --for 2h
      negotiator shadow --pool cm.example.org --config pool.config --cycles 200 --json
    """
    if not pool:
        raise click.UsageError("name the pool's collector with --pool")
    seconds = parse_period(f"{period}s" if period.isdecimal() else period) if period else inf
    from negotiator.analysis.shadow.opening import open_pool
    from negotiator.analysis.shadow.totals import Totals
    from negotiator.analysis.shadow.verdict import Shadow
    from negotiator.cli.saved_cycles import SavedCycles
    from negotiator.pools.htcondor.watch import watch
    from negotiator.reports.shadow import differing_line, shadow_json, shadow_lines

    warn_once = lru_cache(_REMEMBERED_WARNINGS)(lambda message: warn([message]))

    def warn_of_new(messages: Sequence[str]) -> None:
        for message in messages:
            warn_once(message)

    opening = partial(open_pool, pool, name, config, allow_commands, warn_of_new)
    shadow, totals, saved = Shadow(), Totals(deque(maxlen=keep)), SavedCycles(save, keep)
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    click.get_current_context().call_on_close(lambda: signal.signal(signal.SIGTERM, previous))
    with suppress(KeyboardInterrupt), progress() as report:
        report("Comparing cycles", 0, cycles)
        for cycle in islice(watch(opening, warn, time.monotonic() + seconds), cycles):
            failures = cycle.readings[-1].queues.failures if cycle.readings else {}
            warn_of_new([f"cannot read schedd {name}: {why}" for name, why in failures.items()])
            verdict, state = shadow.compare(cycle)
            path = saved.save(cycle, state, verdict) if state and verdict.differences else None
            totals.add(verdict, path)
            if verdict.differences:
                warn([differing_line(totals.differing[-1])])
            report("Comparing cycles", totals.results.total(), cycles)
    if as_json:
        print_json(shadow_json(totals))
    else:
        print_lines(shadow_lines(totals))
