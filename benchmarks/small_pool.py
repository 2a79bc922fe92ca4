"""What a long history or a long queue costs each negotiator, in a real pool of one host.

    python -m benchmarks.small_pool past-users | distinct-requests

It needs root. Either the pool is idle and has 10,000 past users, or it is full and one user has
5,000 idle jobs of which no two are alike.
"""

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import psutil

from tools.real_pool import command_in_new_pool, pool_folder, run, wait_for, write_to_spool

USERS, REQUESTS, CYCLES, EDITS = 10_000, 5000, 20, 100
#: Our daemon puts off some writes after an edit, and they belong to its cost.
SETTLE_SECONDS = 5
SETTINGS = """
DAEMON_LIST = MASTER COLLECTOR SCHEDD STARTD
NEGOTIATOR_UPDATE_INTERVAL = 300
NEGOTIATOR_CONSIDER_PREEMPTION = false
MAX_NEGOTIATOR_LOG = 0
NUM_CPUS = 2
"""
JOB = "cmd = /bin/sleep\nargs = 1d\nrequest_memory = 64\nrequest_disk = 1000\n"
NEGOTIATORS = {
    "condor_negotiator": "",
    "negotiator-daemon": f"NEGOTIATOR = {Path(sys.executable).with_name('negotiator-daemon')}\n",
}


def accountant_log() -> Iterator[str]:
    """Yield the lines of a log whose users last ran a job months ago."""
    now = int(time.time())
    yield f"107 1 CreationTimestamp {now}\n101 Accountant. * *\n"
    yield f"103 Accountant. LastUpdateTime {now}\n"
    past = {"Priority": 0.5, "PriorityFactor": 1000.0, "AccumulatedUsage": 1e6}
    past |= {"ResourcesUsed": 0, "BeginUsageTime": now - 10**8, "LastUsageTime": now - 10**7}
    for user in range(USERS):
        yield f"101 Customer.u{user}@example * *\n"
        yield from (f"103 Customer.u{user}@example {name} {past[name]}\n" for name in past)


def cycles() -> int:
    """Return how many cycles have ended."""
    log = pool_folder() / "log/NegotiatorLog"
    return log.read_text().count("Finished Negotiation Cycle") if log.exists() else 0


def start_negotiator() -> psutil.Process:
    """Start the negotiator of the surrounding pool, and return it once it has run a few cycles."""
    with (pool_folder() / "extra.config").open("a") as config:
        config.write("DAEMON_LIST = $(DAEMON_LIST) NEGOTIATOR\n")
    run("condor_reconfig")
    await_cycles(3)
    [daemon] = (each for each in psutil.process_iter() if "negotiator" in _program(each))
    return daemon


def await_cycles(count: int = CYCLES) -> None:
    """Wait until so many more cycles have ended."""
    last = cycles() + count
    wait_for("cycles", lambda: cycles() >= last, 300)


def report(
    daemon: psutil.Process, task: str, count: int, work: Callable[[], object], settle: float = 0
) -> None:
    """Print what some work, which does a task so many times, costs the negotiator for each."""
    cpu, wall = sum(daemon.cpu_times()[:2]), time.monotonic()
    work()
    wall = time.monotonic() - wall
    time.sleep(settle)
    cpu = sum(daemon.cpu_times()[:2]) - cpu
    print(f"  {task:34}{1000 * cpu / count:8.1f} ms of CPU{1000 * wall / count:9.0f} ms wall")


def time_past_users() -> None:
    """Time idle cycles and `condor_userprio`, with a long accountant log."""

    def set_factors() -> None:
        for user in range(EDITS):
            run("condor_userprio", "-setfactor", f"u{user}@example", "5")

    write_to_spool("Accountantnew.log", accountant_log())
    daemon = start_negotiator()
    report(daemon, "an idle cycle", CYCLES, await_cycles)
    report(daemon, "-setfactor", EDITS, set_factors, SETTLE_SECONDS)
    listing = "-negotiator", "-allusers"
    report(daemon, " ".join(listing), 1, lambda: run("condor_userprio", *listing))


def time_distinct_requests() -> None:
    """Time the cycles of a full pool, in which each idle job is a request of its own."""
    daemon = start_negotiator()
    run("as-user", "condor_submit", stdin=f"{JOB}queue 2")
    wait_for("a full pool", lambda: len(run("condor_q", "-all", "-run", "-af", "1").split()) == 2)
    unlike = 'accounting_group_user = big\nrequirements = Machine =!= "bad$(Process)"\n'
    run("as-user", "condor_submit", stdin=f"{JOB}{unlike}queue {REQUESTS}")
    await_cycles(5)
    report(daemon, "a cycle", CYCLES, await_cycles)


CASES = {"past-users": time_past_users, "distinct-requests": time_distinct_requests}


def _program(process: psutil.Process) -> str:
    """Return the names on a command line, which may begin with a loader or an interpreter."""
    return " ".join(Path(word).name for word in process.cmdline())


def main() -> None:
    """Measure each negotiator in a pool of its own."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", choices=CASES)
    case = parser.parse_args().case
    if "POOL_DIR" in os.environ:
        CASES[case]()
        return
    for name, setting in NEGOTIATORS.items():
        print(name, flush=True)
        with command_in_new_pool(SETTINGS + setting, "benchmarks.small_pool") as command:
            subprocess.run([*command, case], check=True)


if __name__ == "__main__":
    main()
