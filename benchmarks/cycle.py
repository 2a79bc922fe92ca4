"""Time one cycle beside HTCondor's negotiator, on the same pools in the same run. Needs root.

Ours is the CPU time of the whole `negotiator cycle --rules htcondor --json` command, start-up and
loading included. HTCondor's is what `tools.time_htcondor` reports. In each round HTCondor runs once
and we run three times, and every figure is a median.
"""

import argparse
import json
import statistics
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from benchmarks.measure import measure
from benchmarks.pools import RECIPES, make

QUICK = ("small", "medium", "medium-cp")


class Cost(NamedTuple):
    """What one run cost, and how many matches it made."""

    cpu_seconds: float
    mib: int
    #: None for a cycle that was given up, whose other figures are then lower bounds.
    matches: int | None
    cycle_seconds: float = 0.0


def time_command(pool: Path, rules: str = "htcondor") -> Cost:
    """Return the cost of one `negotiator cycle` command on a saved pool."""
    seconds, mib, report = measure("cycle", pool, "--rules", rules)
    return Cost(seconds, mib, report["total"]["count"], report["seconds"]["cycle"])


def median_of_commands(pool: Path, rules: str = "htcondor", runs: int = 3) -> Cost:
    """Run `negotiator cycle` several times, and return the run of median CPU time."""
    return statistics.median_low(time_command(pool, rules) for _ in range(runs))


def time_daemon(pool: Path, program: str = "condor_negotiator", patience: float = 3600) -> Cost:
    """Return the cost of a daemon's first cycle, which is ended after `patience` CPU seconds."""
    command = [sys.executable, "-m", "tools.time_htcondor", pool, "--give-up", str(patience)]
    command += ["--negotiator", program]
    report = json.loads(subprocess.check_output(command).splitlines()[-1])
    return Cost(report["cpu_seconds"], report["peak_rss_mib"], report.get("matches"))


def compare(pool: Path, rounds: int, patience: float) -> list[Cost]:
    """Return HTCondor's cost, ours, and ours under `strict`."""
    theirs, mine, strict = [], [], []
    for _ in range(rounds):
        theirs.append(time_daemon(pool, patience=patience))
        mine += [time_command(pool) for _ in range(3)]
        strict.append(time_command(pool, "strict"))
    return [statistics.median_low(costs) for costs in (theirs, mine, strict)]


def row(name: str, theirs: Cost, mine: Cost, strict: Cost) -> str:
    """Format one pool's figures as a row of the Markdown table."""
    over = "over " if theirs.matches is None else ""
    cells = [
        f"`{name}`",
        f"{over}{theirs.cpu_seconds:.2f}",
        f"{mine.cpu_seconds:.2f}",
        f"{over}{theirs.cpu_seconds / mine.cpu_seconds:.1f}",
        f"{theirs.matches or 'unfinished'} / {mine.matches}",
        f"{theirs.mib} / {mine.mib}",
        f"{strict.cpu_seconds:.2f}",
        f"{strict.matches}",
    ]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    """Print a table with a row for each pool on the command line."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pools", nargs="*", help=f"all, or any of: {' '.join(RECIPES)}")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--folder", type=Path, default=Path("build/pools"), help="keeps the pools")
    parser.add_argument(
        "--give-up", type=float, default=3600, help="end HTCondor's cycle after these CPU seconds"
    )
    arguments = parser.parse_args()
    names = [*RECIPES] if arguments.pools == ["all"] else arguments.pools or QUICK
    if unknown := set(names) - RECIPES.keys():
        parser.error(f"no such pool: {', '.join(sorted(unknown))}")
    arguments.folder.mkdir(parents=True, exist_ok=True)
    print("| Pool | HTCondor, s | Ours, s | Ratio | Matches | MiB | `strict`, s | Its matches |")
    print("|---" * 8 + "|")
    for name in names:
        pool = make(RECIPES[name], arguments.folder / f"{name}-{arguments.seed}", arguments.seed)
        print(row(name, *compare(pool, arguments.rounds, arguments.give_up)), flush=True)


if __name__ == "__main__":
    main()
