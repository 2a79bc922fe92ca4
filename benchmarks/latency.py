"""Time a lone job from `condor_submit` to its match, under `strict` in a full pool. Needs root.

The pool is that of `benchmarks.steady`, but the schedd asks for the cycles, and the intervals and
delays are HTCondor's defaults or not set. Each job has a free slot that takes no other job.
"""

import argparse
import os
import re
import sys
import time
from pathlib import Path

from benchmarks.pools import RECIPES, make
from benchmarks.steady import OURS, Negotiator, enter_pool, loaded, running
from tools.real_pool import pool_folder, run
from tools.time_htcondor.startds import Startds

DEFAULTS = """
NEGOTIATOR_INTERVAL = 60
NEGOTIATOR_MIN_INTERVAL =
NEGOTIATOR_CYCLE_DELAY =
SCHEDD_MIN_INTERVAL = 5
SCHEDD_SEND_RESCHEDULE = true
NEGOTIATOR_SUBMITTER_CONSTRAINT = CountsRunningJobs =?= true || regexp("^lone", Name)
"""
#: A startd sends each of its ads this often.
UPDATE_INTERVAL = 300
PATIENCE = 120
#: Until the negotiator has spent this much, its cycle is taken not to have begun.
IDLE_CPU_SECONDS = 0.05
JOB = """
cmd = /bin/true
should_transfer_files = yes
requirements = TARGET.Arch isnt undefined && TARGET.OpSys isnt undefined
+AccountingGroup = "lone{0}"
+Lone = {0}
queue
"""


def time_job(number: int, negotiator: Negotiator, startds: Startds) -> tuple[float, ...]:
    """Return the seconds to a new job's cycle and to its match, and each daemon's CPU seconds."""
    startds.add_static(f"slot1@lone{number}", f"TARGET.Lone =?= {number}")
    before = negotiator.once_quiet()
    with (pool_folder() / "log" / "NegotiatorLog").open() as log:
        log.seek(0, os.SEEK_END)
        began, news, to_cycle = time.monotonic(), "", 0.0
        run("as-user", "condor_submit", stdin=JOB.format(number))
        while not re.search(rf"Matched \S+ lone{number}@", news):
            if time.monotonic() > began + PATIENCE:
                sys.exit(f"job {number} was not matched in {PATIENCE} s")
            time.sleep(0.02)
            news += log.read()
            if negotiator.cpu_seconds()[0] < before[0] + IDLE_CPU_SECONDS:
                to_cycle = time.monotonic() - began
    spent = (new - old for new, old in zip(negotiator.cpu_seconds(), before, strict=True))
    return to_cycle, time.monotonic() - began, *spent


def main() -> None:
    """Start a pool and run this module again inside it, where it prints a row for each job."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pool", nargs="?", default="medium", choices=RECIPES)
    parser.add_argument("--jobs", type=int, default=5)
    parser.add_argument("--apart", type=float, default=20, metavar="SECONDS")
    parser.add_argument("--folder", type=Path, default=Path("build/pools"), help="keeps the pools")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    pool = make(RECIPES[arguments.pool], arguments.folder / f"{arguments.pool}-1")
    enter_pool("benchmarks.latency", pool, DEFAULTS)
    print("| To its cycle, s | To the match, s | Our CPU s | Collector | Schedd |")
    print("|---" * 5 + "|", flush=True)
    with loaded(pool, seed=1) as startds, running(f"{OURS}:strict", pool, startds) as negotiator:
        for number in range(arguments.jobs):
            negotiator.start_matched_jobs()
            time.sleep(arguments.apart)
            startds.churn(100 * arguments.apart / UPDATE_INTERVAL)
            figures = time_job(number, negotiator, startds)
            print(f"| {' | '.join(f'{each:.2f}' for each in figures)} |", flush=True)


if __name__ == "__main__":
    main()
