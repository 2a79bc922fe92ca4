"""Follow the daemon's memory over many cycles, in the pool of `benchmarks.steady`. Needs root."""

import argparse
from pathlib import Path

import psutil

from benchmarks.commands import kept_pool
from benchmarks.pools import RECIPES
from benchmarks.steady import OURS, enter_pool, loaded, running

ROWS = 10
#: The percentage of the ads that is sent again between two cycles. With more, jobs would end so
#: fast that the queue ran out.
CHANGED = 4


def main() -> None:
    """Start a pool and run this module again inside it, where it prints a table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pool", nargs="?", default="small", choices=RECIPES)
    parser.add_argument("--rules", default="htcondor")
    parser.add_argument("--cycles", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--folder", type=Path, default=Path("build/pools"), help="keeps the pools")
    asked = parser.parse_args()
    pool, step = kept_pool(asked.pool, asked), asked.cycles // ROWS
    enter_pool("benchmarks.memory", pool, "NEGOTIATOR_MIN_INTERVAL = 0\n")
    print("| Cycles | Matches | MiB |\n" + "|---" * 3 + "|", flush=True)
    with (
        loaded(pool, asked.seed) as startds,
        running(f"{OURS}:{asked.rules}", pool, startds) as negotiator,
    ):
        daemon, matches = psutil.Process(negotiator.process.pid), 0
        for cycle in range(1, asked.cycles + 1):
            startds.churn(CHANGED)
            negotiator.reschedule()
            negotiator.await_cycle()
            matches += negotiator.start_matched_jobs()
            if cycle % step == 0:
                print(f"| {cycle:,} | {matches:,} | {daemon.memory_info().rss >> 20} |", flush=True)


if __name__ == "__main__":
    main()
