"""Time `negotiator-daemon` beside HTCondor's own, on a real collector and schedd. Needs root.

`tools.time_htcondor` loads the pool afresh for each run. It reports the daemon's CPU time from its
start to the end of its first cycle. Each figure is the median of the runs, which take turns.
"""

import argparse
import statistics
import sys
from pathlib import Path

from benchmarks.cycle import time_daemon
from benchmarks.pools import RECIPES, make

PROGRAMS = ("condor_negotiator", str(Path(sys.executable).with_name("negotiator-daemon")))


def main() -> None:
    """Print a table with a row for each daemon."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pool", nargs="?", default="medium", choices=RECIPES)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--folder", type=Path, default=Path("build/pools"), help="keeps the pools")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    pool = make(RECIPES[arguments.pool], arguments.folder / f"{arguments.pool}-1")
    runs = [[time_daemon(pool, program) for program in PROGRAMS] for _ in range(arguments.runs)]
    medians = [statistics.median_low(costs) for costs in zip(*runs, strict=True)]
    print("| Daemon | CPU s | Share of HTCondor's | MiB | Matches |\n" + "|---" * 5 + "|")
    for program, (seconds, mib, matches, _) in zip(PROGRAMS, medians, strict=True):
        share = seconds / medians[0].cpu_seconds
        print(f"| `{Path(program).name}` | {seconds:.2f} | {share:.2f} | {mib} | {matches} |")


if __name__ == "__main__":
    main()
