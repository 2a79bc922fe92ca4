"""Time one cycle of the real condor_negotiator on a pool that make_pool wrote. Needs root.

Prints one JSON line. cpu_seconds is the negotiator's own user and system time, start-up
(about 0.05 s) included; the collector and the schedd are not in it. phase_user_seconds
comes from the negotiator's statistics, which leave system time out. With --give-up, a cycle
that takes longer is ended: the line then has gave_up, and its time and memory are lower bounds.
With --negotiator, another program takes condor_negotiator's place, and is timed the same way.

The slots exist only in the collector. Their address is a loopback port that never answers,
and the schedd may have one claim request open at a time, so it keeps every match it gets
and starts nothing. Only idle jobs enter the schedd's queue; running jobs are added to the
submitter ads, which is the one place where the negotiator sees them.
"""

import argparse
import json
import os
import socket
import subprocess
import sys
from pathlib import Path

from tools.make_pool.common import STARTD_PORT
from tools.real_pool import (
    LOOPBACK,
    command_in_new_pool,
    pool_folder,
)
from tools.time_htcondor.config import BENCH_CONFIG, NEVER
from tools.time_htcondor.loading import load_jobs, load_priorities, load_slots
from tools.time_htcondor.timing import time_cycle


def measure(pool: Path, program: str, patience: float) -> None:
    """Load a saved pool into the surrounding real one, time a cycle and print the result."""
    with socket.create_server((LOOPBACK, STARTD_PORT)):
        slots = load_slots(pool / "slots.ads")
        idle_jobs = load_jobs(pool / "jobs.ads")
        if (priorities := pool / "userprio.ads").exists():
            load_priorities(priorities)
        result = time_cycle(program, pool_folder() / "log" / "NegotiatorLog", slots, patience)
    print(json.dumps({"pool": pool.name, "slots": slots, "idle_jobs": idle_jobs, **result}))


def main() -> None:
    """Start a pool and run this module again inside it, where it measures."""
    parser = argparse.ArgumentParser(
        prog="python -m tools.time_htcondor",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("pool", type=Path, metavar="POOL_DIR")
    parser.add_argument("--keep", type=Path, metavar="NEW_DIR", help="leave logs and spool here")
    parser.add_argument("--give-up", type=float, default=NEVER, metavar="CPU_SECONDS")
    parser.add_argument("--negotiator", default="condor_negotiator", metavar="PROGRAM")
    arguments = parser.parse_args()
    pool = arguments.pool.resolve()
    if os.environ.get("TIME_HTCONDOR_INSIDE"):
        measure(pool, arguments.negotiator, arguments.give_up)
        return

    for name in ("condor_config", "slots.ads", "jobs.ads"):
        if not (pool / name).is_file() or not (pool / name).stat().st_size:
            parser.error(f"{pool / name} is missing or empty")
    if arguments.keep and arguments.keep.exists():
        parser.error(f"{arguments.keep} already exists")
    config = (pool / "condor_config").read_text() + BENCH_CONFIG
    environment = os.environ | {"TIME_HTCONDOR_INSIDE": "1"}
    with command_in_new_pool(config, "tools.time_htcondor", arguments.keep) as command:
        command += [str(pool), "--give-up", str(arguments.give_up)]
        sys.exit(subprocess.call([*command, "--negotiator", arguments.negotiator], env=environment))


if __name__ == "__main__":
    main()
